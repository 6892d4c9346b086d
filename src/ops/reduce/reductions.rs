//! The Reduce operators: ReduceSum, ReduceMean, ReduceMax and the rest.

use cameo_kernels::reduce::reduction::Reduction;
use cameo_kernels::threads::ParallelContext;

use crate::ops::layout::copy_strided;
use crate::ops::prelude::*;

const fn reduction(schema: Schema) -> Schema {
    schema.types(Types::NUMBERS).linear_time().inputs(1, 2).same_type_inputs(1).attributes_as_inputs(&[("axes", 1)])
}

pub const SCHEMAS: &[Schema] = &[
    reduction(Schema::native("ReduceSum", 1, |reader| Reduce::read(reader, ReduceKind::Sum))),
    reduction(Schema::native("ReduceMean", 1, |reader| Reduce::read(reader, ReduceKind::Mean))),
    reduction(Schema::native("ReduceProd", 1, |reader| Reduce::read(reader, ReduceKind::Product))),
    reduction(Schema::native("ReduceMax", 1, |reader| Reduce::read(reader, ReduceKind::Max)))
        .types(Types::NUMBERS.and(Types::BOOL)),
    reduction(Schema::native("ReduceMin", 1, |reader| Reduce::read(reader, ReduceKind::Min)))
        .types(Types::NUMBERS.and(Types::BOOL)),
    reduction(Schema::decomposed("ReduceL1", 1, |node| reduce_sum(node, call!(Abs(node.input(0)))).done())),
    reduction(Schema::native("ReduceSumSquare", 1, |reader| Reduce::read(reader, ReduceKind::Squares))),
    reduction(Schema::decomposed("ReduceL2", 1, |node| {
        compute_as_float(node, |x| {
            Ok(call!(Sqrt(node.body.node(OpType::ReduceSumSquare, &[Some(x), node.optional(1)], node.take_unread()))))
        })
    })),
    reduction(Schema::decomposed("ReduceLogSum", 1, |node| {
        compute_as_float(node, |x| Ok(call!(Log(reduce_sum(node, x)))))
    })),
    reduction(Schema::decomposed("ReduceLogSumExp", 1, |node| compute_as_float(node, |x| log_sum_exp(node, x)))),
];

fn reduce_sum<'a>(node: &Decomposition<'a>, terms: Wire<'a>) -> Wire<'a> {
    node.body.node(OpType::ReduceSum, &[Some(terms), node.optional(1)], node.take_unread())
}

/// Applies `compute` to the input, going through f64 if the input is an integer.
fn compute_as_float<'a>(
    node: &Decomposition<'a>,
    compute: impl Fn(Wire<'a>) -> Result<Wire<'a>>,
) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    compute(if Types::INTEGERS.has(x.dtype()) { x.cast(DType::F64) } else { x })?.cast(x.dtype()).done()
}

fn log_sum_exp<'a>(node: &Decomposition<'a>, x: Wire<'a>) -> Result<Wire<'a>> {
    let attributes = node.take_unread();
    let largest =
        node.body.node(OpType::ReduceMax, &[Some(x), node.optional(1)], attributes.clone().with("keepdims", true));
    let shift = call!(Where(call!(IsInf(largest)), x.like(0.0), largest));
    let total = node.body.node(OpType::ReduceSum, &[Some(call!(Exp(x - shift))), node.optional(1)], attributes);
    Ok(call!(Log(total)) + shift.reshape_to(&[total.shape()]))
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReduceKind {
    Sum,
    Squares,
    Mean,
    Product,
    Max,
    Min,
}

pub struct Reduce {
    pub kind: ReduceKind,
    pub keep_dims: bool,
    /// Whether an empty list of axes reduces nothing, rather than everything.
    noop_with_empty_axes: bool,
}

impl Reduce {
    fn read(reader: &AttributeReader, kind: ReduceKind) -> Built {
        built(Reduce {
            kind,
            keep_dims: reader.get_or("keepdims", true)?,
            noop_with_empty_axes: reader.get_or("noop_with_empty_axes", false)?,
        })
    }

    /// Whether each axis is reduced.
    fn reduced(&self, axes: Option<List<i64>>, rank: usize) -> Result<List<bool>> {
        let axes = axes.unwrap_or_default();
        let mut reduced: List<bool> = smallvec![axes.is_empty() && !self.noop_with_empty_axes; rank];
        axes.iter().try_for_each(|&axis| resolve_axis(axis, rank).map(|axis| reduced[axis] = true))?;
        Ok(reduced)
    }

    fn kernel(&self) -> Option<Reduction> {
        match self.kind {
            ReduceKind::Sum | ReduceKind::Mean => Some(Reduction::Sum),
            ReduceKind::Squares => Some(Reduction::SumOfSquares),
            ReduceKind::Max => Some(Reduction::Max),
            ReduceKind::Min => Some(Reduction::Min),
            ReduceKind::Product => None,
        }
    }

    /// Reduces the middle axis of `[outer, len, inner]`.
    fn reduce_f32(&self, cx: &Context, kernel: Reduction, input: &[f32], inner: usize, output: &mut [f32]) {
        /// With fewer columns than this, a thread would use only part of each cache line that it fetches.
        const MIN_COLUMNS: usize = 64;
        let (isa, parallel, len) = (cx.isa(), cx.parallel(), input.len() / output.len());
        let task = (TASK_ELEMENTS / len.max(1)).max(1).next_multiple_of(inner.min(MIN_COLUMNS));
        parallel.for_each_chunk(output, task, &|start, chunk| {
            if inner == 1 {
                kernel.of_rows(isa, parallel, &input[start * len..][..chunk.len() * len], chunk);
            } else {
                let (head, rest) = chunk.split_at_mut(chunk.len().min(inner - start % inner));
                let mut column = start % inner * usize::from(len > 0);
                for (results, block) in [head].into_iter().chain(rest.chunks_mut(inner)).zip(start / inner..) {
                    let matrix = &input[block * len * inner..][..len * inner];
                    kernel.of_columns(isa, parallel, &matrix[std::mem::take(&mut column)..], inner, results);
                }
            }
            if self.kind == ReduceKind::Mean {
                chunk.iter_mut().for_each(|result| *result /= len as f32);
            }
        });
    }

    /// Reduces `rows`, each as long as `results`, element by element into `results`.
    fn combine<T: Number>(&self, parallel: ParallelContext, rows: &[T], results: &mut [T]) {
        fn fold<T: Number>(
            parallel: ParallelContext,
            rows: &[T],
            results: &mut [T],
            start: T,
            step: impl Fn(T, T) -> T,
        ) {
            if let [result] = results {
                *result =
                    parallel.cancellable_ranges(rows.len()).flat_map(|part| &rows[part]).copied().fold(start, step);
            } else {
                results.fill(start);
                parallel
                    .until_cancelled(rows.chunks_exact(results.len()), results.len())
                    .for_each(|row| results.iter_mut().zip(row).for_each(|(to, &x)| *to = step(*to, x)));
            }
        }
        match self.kind {
            ReduceKind::Sum => fold(parallel, rows, results, T::ZERO, T::plus),
            ReduceKind::Squares => fold(parallel, rows, results, T::ZERO, |sum, x| sum.plus(x.times(x))),
            ReduceKind::Product => fold(parallel, rows, results, T::ONE, T::times),
            ReduceKind::Max => fold(parallel, rows, results, T::LOWEST, T::larger),
            ReduceKind::Min => fold(parallel, rows, results, T::HIGHEST, T::smaller),
            // In double precision, where a sum of narrow integers does not wrap.
            ReduceKind::Mean => {
                let (width, count) = (results.len(), (rows.len() / results.len()) as f64);
                for (column, to) in parallel.until_cancelled(results.iter_mut().enumerate(), rows.len() / width) {
                    let terms =
                        parallel.cancellable_ranges(rows.len() / width).flatten().map(|row| rows[row * width + column]);
                    *to = T::from_f64(terms.map(T::to_f64).sum::<f64>() / count);
                }
            }
        }
    }
}

/// Calls `combine` with each `[len, inner]` block of the input, and the `inner` output elements that it reduces to.
fn for_each_block<T: Stored>(
    cx: &Context,
    input: TensorRef,
    output: TensorMut,
    inner: usize,
    combine: impl Fn(&[T], &mut [T]) + Sync,
) {
    let (input, output) = (input.stored::<T>(), output.stored::<T>());
    let len = input.len() / output.len();
    cx.parallel().for_each_chunk(
        output,
        (TASK_ELEMENTS / len.max(1)).max(1).next_multiple_of(inner),
        &|start, chunk| {
            for (results, i) in chunk.chunks_mut(inner).zip((start..).step_by(inner)) {
                combine(&input[i * len..][..inner * len], results);
            }
        },
    );
}

impl AnyLayout for Reduce {
    fn on_source(&self, inputs: &Facts, order: &[i64]) -> Option<Relayout> {
        let axes = source_axes(order, &inputs.optional_ints(1).ok()??).filter(|axes| !axes.is_empty())?;
        let order = order_without(order, if self.keep_dims { &[] } else { &axes });
        Some(Relayout::with_axes_input(1, axes, &order))
    }

    fn prefers_channels_last(&self) -> bool {
        true
    }
}

impl Operator for Reduce {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let dims = inputs.dims(0)?;
        let axes = match inputs.optional_ints(1) {
            Err(InferError::Unknown) if self.keep_dims => return output_dims(dims.iter().map(|_| Dim::Unknown)),
            axes => axes?,
        };
        let output_dim = |(dim, reduced): (&Dim, bool)| {
            if reduced { self.keep_dims.then_some(Dim::Fixed(1)) } else { Some(dim.clone()) }
        };
        output_dims(dims.iter().zip(self.reduced(axes, dims.len())?).filter_map(output_dim))
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        let whole_product = self.kind == ReduceKind::Product && !self.noop_with_empty_axes;
        if whole_product { Ok(smallvec![product(&inputs.short_list(0)?)]) } else { Err(InferError::Unknown) }
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        self.kernel().map(|_| self as _)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (mut input, output) = (cx.input(0), cx.output(0)?);
        let reduced = self.reduced(cx.optional(1).map(TensorRef::ints).transpose()?, input.rank())?;
        // View the input as `[outer, reduced, inner]`, ignoring axes of size 1.
        let axes: List<usize> = (0..input.rank()).filter(|&axis| input.dims[axis] != 1).collect();
        let after_outer: &[usize] = &axes[axes.iter().position(|&axis| reduced[axis]).unwrap_or(0)..];
        let inner_axes = &after_outer[after_outer.iter().take_while(|&&axis| reduced[axis]).count()..];
        let mut inner = inner_axes.iter().map(|&axis| input.dims[axis]).product();
        if inner_axes.iter().any(|&axis| reduced[axis]) {
            // The reduced axes are not adjacent, so they are first moved to the end.
            let order: List<usize> = axes
                .iter()
                .filter(|&&axis| !reduced[axis])
                .chain(axes.iter().filter(|&&axis| reduced[axis]))
                .copied()
                .collect();
            let strides = row_major(input.dims);
            let (dims, strides): (Shape, Strides) = order.iter().map(|&axis| (input.dims[axis], strides[axis])).unzip();
            let moved = cx.scratch::<u8>(input.stored::<u8>().len())?;
            let target = TensorMut { dtype: input.dtype, dims: input.dims, data: crate::tensor::DataMut::Bytes(moved) };
            copy_strided(cx.resources, input, 0, &Walk::new(&dims, [&strides]), target)?;
            (input.data, inner) = (crate::tensor::Data::Bytes(moved), 1);
        }
        match (input.dtype, self.kernel()) {
            (DType::F32, Some(kernel)) => self.reduce_f32(cx, kernel, input.values()?, inner, output.values()?),
            (DType::Bool, _) => for_each_block::<u8>(cx, input, output, inner, |rows, results| {
                self.combine(cx.parallel(), rows, results);
                results.iter_mut().for_each(|result| *result = (*result).min(1));
            }),
            (dtype, _) => {
                with_type!(dtype, T in numbers => for_each_block::<T>(cx, input, output, inner, |rows, results| {
                    self.combine(cx.parallel(), rows, results)
                }))
            }
        }
        Ok(())
    }
}
