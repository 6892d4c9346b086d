//! `MatMul` in general: stacks of matrices that broadcast, of any numeric type.

use cameo_kernels::gemm::{self, Epilogue, Lhs};
use cameo_kernels::threads::ParallelContext;

use crate::ops::prelude::*;

/// The dims of a factor's stack, and those of its matrix or vector.
fn stack_and_matrix<T>(dims: &[T]) -> (&[T], &[T]) {
    dims.split_at(dims.len().saturating_sub(2))
}

fn product_dims(inputs: &Facts) -> Inferred<Shapes> {
    let (a, b) = (inputs.dims(0)?, inputs.dims(1)?);
    let ((a_stack, a_matrix), (b_stack, b_matrix)) = (stack_and_matrix(a), stack_and_matrix(b));
    match (a_matrix, b_matrix) {
        ([rows @ .., depth], [other_depth, columns @ ..]) if !depth.differs(other_depth) => {
            one(broadcast(a_stack, b_stack)?.iter().chain(rows).chain(columns).cloned())
        }
        _ => bail!(ShapeMismatch, "dims {} and {} cannot be multiplied", Shown(a), Shown(b)),
    }
}

/// The sizes of one product, and which matrices make each.
struct Products {
    rows: usize,
    depth: usize,
    columns: usize,
    stack: Walk<2>,
}

impl Products {
    fn new(a: &[usize], b: &[usize], output: &[usize]) -> Self {
        let ((a_stack, a_matrix), (b_stack, b_matrix)) = (stack_and_matrix(a), stack_and_matrix(b));
        let rank = a_stack.len().max(b_stack.len());
        Products {
            rows: if let [rows, _] = *a_matrix { rows } else { 1 },
            depth: b_matrix[0],
            columns: if let [_, columns] = *b_matrix { columns } else { 1 },
            stack: Walk::new(&output[..rank], [&broadcast_strides(a_stack, rank), &broadcast_strides(b_stack, rank)]),
        }
    }

    fn factors<'a, T>(&self, product: usize, a: &'a [T], b: &'a [T]) -> (&'a [T], &'a [T]) {
        let (mut found, a_len, b_len) = ([0; 2], self.rows * self.depth, self.depth * self.columns);
        self.stack.for_runs(product..product + 1, |_, offsets| found = offsets.map(|offset| offset as usize));
        (&a[found[0] * a_len..][..a_len], &b[found[1] * b_len..][..b_len])
    }
}

pub struct BatchedMatMul;

impl Operator for BatchedMatMul {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        product_dims(inputs)
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], results: usize) -> usize {
        results.saturating_mul(input_dims[0].last().copied().unwrap_or(0))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let output = cx.output(0)?;
        let products = Products::new(cx.dims(0), cx.dims(1), output.dims);
        match output.dtype {
            DType::F32 => by_kernel(cx, &products, output.values()?),
            dtype => with_type!(dtype, T in integers, f64 => by_loops::<T>(cx, &products, output.values()?)),
        }
    }
}

fn by_kernel(cx: &mut Context, products: &Products, output: &mut [f32]) -> Result<()> {
    /// Multiplications that are worth a task.
    const TASK_WORK: usize = 1 << 16;
    let Products { rows, depth, columns, .. } = *products;
    let (isa, parallel, a, b) = (cx.isa(), cx.parallel(), cx.values(0)?, cx.values(1)?);
    let (packed_len, size) = (gemm::packed_len(isa, depth, columns), rows * columns);
    let multiply = |parallel: ParallelContext, start: usize, results: &mut [f32], storage: &mut [f32]| {
        for (result, product) in results.chunks_mut(size).zip(start / size..) {
            let (a, b) = products.factors(product, a, b);
            let right = gemm::pack(isa, parallel, &gemm::Source::matrix(b, [depth, columns], [columns, 1]), storage);
            gemm::gemm(parallel, &Lhs::new(a, rows, depth, depth), &right, &Epilogue::default(), result, columns);
        }
    };
    if output.len() / size < 2 * parallel.threads() {
        multiply(parallel, 0, output, cx.scratch(packed_len)?);
    } else {
        let (storage, in_task) = (
            cx.scratch(packed_len.saturating_mul(parallel.threads()))?,
            TASK_WORK / size.saturating_mul(depth).max(1) + 1,
        );
        parallel.for_each_chunk_with(output, in_task * size, storage, &|start, results, storage| {
            multiply(parallel.serial(), start, results, storage)
        });
    }
    Ok(())
}

fn by_loops<T: Number>(cx: &Context, products: &Products, output: &mut [T]) -> Result<()> {
    let (a, b, Products { rows, depth, columns, .. }) = (cx.values::<T>(0)?, cx.values::<T>(1)?, products);
    cx.parallel().for_each_chunk(output, *columns, &|start, sums| {
        let (a, b) = products.factors(start / columns / rows, a, b);
        sums.fill(T::ZERO);
        for (&factor, terms) in cx
            .parallel()
            .until_cancelled(a[start / columns % rows * depth..].iter().zip(b.chunks_exact(*columns)), *columns)
        {
            sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = sum.plus(factor.times(term)));
        }
    });
    Ok(())
}
