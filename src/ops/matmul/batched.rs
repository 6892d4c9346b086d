//! The general `MatMul`: batches of matrices that broadcast, of any numeric type.

use cameo_kernels::gemm::{self, Epilogue, Lhs};
use cameo_kernels::threads::ParallelContext;

use crate::ops::prelude::*;

/// Splits an operand's dims into its batch dims and the dims of its matrix or vector.
fn split_batch_dims<T>(dims: &[T]) -> (&[T], &[T]) {
    dims.split_at(dims.len().saturating_sub(2))
}

fn matmul_dims(inputs: &Facts) -> Inferred<Shapes> {
    let (a, b) = (inputs.dims(0)?, inputs.dims(1)?);
    let ((a_batch, a_matrix), (b_batch, b_matrix)) = (split_batch_dims(a), split_batch_dims(b));
    match (a_matrix, b_matrix) {
        ([m @ .., k], [other_k, n @ ..]) if !k.differs(other_k) => {
            output_dims(broadcast(a_batch, b_batch)?.iter().chain(m).chain(n).cloned())
        }
        _ => bail!(ShapeMismatch, "dims {} and {} cannot be multiplied", DisplayDims(a), DisplayDims(b)),
    }
}

/// The sizes of each GEMM in the batch, and the walk over the operands' broadcast batch dims.
struct GemmBatch {
    m: usize,
    k: usize,
    n: usize,
    batch: Walk<2>,
}

impl GemmBatch {
    fn new(a: &[usize], b: &[usize], output: &[usize]) -> Self {
        let ((a_batch, a_matrix), (b_batch, b_matrix)) = (split_batch_dims(a), split_batch_dims(b));
        let rank = a_batch.len().max(b_batch.len());
        GemmBatch {
            m: if let [m, _] = *a_matrix { m } else { 1 },
            k: b_matrix[0],
            n: if let [_, n] = *b_matrix { n } else { 1 },
            batch: Walk::new(&output[..rank], [&broadcast_strides(a_batch, rank), &broadcast_strides(b_batch, rank)]),
        }
    }

    /// The LHS and RHS matrices of the GEMM at `index` in the batch.
    fn operands<'a, T>(&self, index: usize, a: &'a [T], b: &'a [T]) -> (&'a [T], &'a [T]) {
        let (mut found, a_len, b_len) = ([0; 2], self.m * self.k, self.k * self.n);
        self.batch.for_runs(index..index + 1, |_, offsets| found = offsets.map(|offset| offset as usize));
        (&a[found[0] * a_len..][..a_len], &b[found[1] * b_len..][..b_len])
    }
}

/// Up to so many multiply-adds, as for a 4 × 4 transform, setting up a kernel takes longer than plain loops do.
const MAX_TINY_WORK: usize = 64;
/// Fewer rows do not pay for packing the RHS.
const MIN_BLOCKED_ROWS: usize = 4;
/// The approximate number of multiplications per task.
const TASK_WORK: usize = 1 << 16;

pub struct BatchedMatMul;

impl Operator for BatchedMatMul {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        matmul_dims(inputs)
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], results: usize) -> usize {
        results.saturating_mul(input_dims[0].last().copied().unwrap_or(0))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let output = cx.output(0)?;
        let gemms = GemmBatch::new(cx.dims(0), cx.dims(1), output.dims);
        match output.dtype {
            DType::F32 if (gemms.m * gemms.n).saturating_mul(gemms.k) > MAX_TINY_WORK => {
                run_f32(cx, &gemms, output.values()?)
            }
            DType::F64 if gemms.m >= MIN_BLOCKED_ROWS && gemms.k * gemms.n > MAX_TINY_WORK => {
                run_f64(cx, &gemms, output.values()?)
            }
            dtype => with_type!(dtype, T in numbers => run_fallback::<T>(cx, &gemms, output.values()?)),
        }
    }
}

fn run_f32(cx: &mut Context, gemms: &GemmBatch, output: &mut [f32]) -> Result<()> {
    let GemmBatch { m, k, n, .. } = *gemms;
    let (isa, parallel, a, b) = (cx.isa(), cx.parallel(), cx.values(0)?, cx.values(1)?);
    let (packed_len, size) = (gemm::packed_len(isa, k, n), m * n);
    let multiply = |parallel: ParallelContext, start: usize, results: &mut [f32], storage: &mut [f32]| {
        for (result, index) in results.chunks_mut(size).zip(start / size..) {
            let (a, b) = gemms.operands(index, a, b);
            let rhs = gemm::pack(isa, parallel, &gemm::Source::matrix(b, [k, n], [n, 1]), storage);
            gemm::gemm(parallel, &Lhs::new(a, m, k, k), &rhs, &Epilogue::default(), result, n);
        }
    };
    if output.len() / size < 2 * parallel.threads() {
        multiply(parallel, 0, output, cx.scratch(packed_len)?);
    } else {
        let storage = cx.scratch(packed_len.saturating_mul(parallel.threads()))?;
        let gemms_per_task = TASK_WORK / size.saturating_mul(k).max(1) + 1;
        parallel.for_each_chunk_with(output, gemms_per_task * size, storage, &|start, results, storage| {
            multiply(parallel.serial(), start, results, storage)
        });
    }
    Ok(())
}

fn run_f64(cx: &Context, gemms: &GemmBatch, output: &mut [f64]) -> Result<()> {
    let (isa, a, b, size) = (cx.isa(), cx.values(0)?, cx.values(1)?, gemms.m * gemms.n);
    let is_batched = output.len() / size >= cx.parallel().threads();
    let [outer, inner] =
        if is_batched { [cx.parallel(), cx.parallel().serial()] } else { [cx.parallel().serial(), cx.parallel()] };
    outer.for_each_chunk(output, size, &|start, result| {
        let (a, b) = gemms.operands(start / size, a, b);
        gemm::gemm_f64(isa, inner, a, b, [gemms.k, gemms.n], result);
    });
    Ok(())
}

fn run_fallback<T: Number>(cx: &Context, gemms: &GemmBatch, output: &mut [T]) -> Result<()> {
    let (a, b, &GemmBatch { m, k, n, .. }) = (cx.values::<T>(0)?, cx.values::<T>(1)?, gemms);
    let task_rows = TASK_WORK / (k * n).max(1) + 1;
    cx.parallel().for_each_chunk(output, task_rows * n, &|start, rows| {
        rows.fill(T::ZERO);
        let (mut index, mut row, mut check) = (start / n / m, start / n % m, cx.parallel().cancellation_check());
        let (mut lhs, mut rhs) = gemms.operands(index, a, b);
        for sums in rows.chunks_exact_mut(n) {
            if row == m {
                (index, row) = (index + 1, 0);
                (lhs, rhs) = gemms.operands(index, a, b);
            }
            for (at, &factor) in lhs[row * k..][..k].iter().enumerate().take_while(|_| check.should_continue(n)) {
                sums.iter_mut().zip(&rhs[at * n..]).for_each(|(sum, &term)| *sum = sum.plus(factor.times(term)));
            }
            row += 1;
        }
    });
    Ok(())
}
