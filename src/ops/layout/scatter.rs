//! The Scatter operators, which write updates into a copy of a tensor at given indices.

use std::ops::Range;

use cameo_kernels::threads::ParallelContext;

use num_complex::{Complex32, Complex64};

use super::elements::{ElementOffsets, Run, element_index_dims};
use super::gather::{nd_gather_dims, nd_offsets};
use super::{indices, resolve_index};
use crate::ops::prelude::*;

const fn scatter(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build)
        .linear_time()
        .types(Types::ALL.without(Types::PACKED))
        .inputs(3, 3)
        .same_type_inputs(1)
}

pub const SCHEMAS: &[Schema] = &[
    scatter("Scatter", 9, |reader| Scatter::read(reader, Some(reader.get_or("axis", 0)?))),
    scatter("ScatterElements", 11, |reader| Scatter::read(reader, Some(reader.get_or("axis", 0)?))),
    Schema::private("BroadcastScatterElements")
        .linear_time()
        .types(Types::ALL.without(Types::PACKED))
        .inputs(4, 4)
        .same_type_inputs(1),
    scatter("ScatterND", 11, |reader| Scatter::read(reader, None)),
    Schema::native("TensorScatter", 24, TensorScatter::read).role(Role::Moves).inputs(2, 3).same_type_inputs(2),
];

#[derive(Clone, Copy, PartialEq)]
enum Reduction {
    Replace,
    Add,
    Mul,
    Max,
    Min,
    Mean,
}

#[derive(Clone, PartialEq)]
pub struct Scatter {
    /// The axis of ScatterElements, or `None` for ScatterND.
    axis: Option<i64>,
    reduction: Reduction,
}

/// When constructed directly, it is the private form, which broadcasts its indices.
impl Buildable for Scatter {
    const OP: PrivateOp = PrivateOp::BroadcastScatterElements;
}

impl Scatter {
    /// True for ScatterElements, false for ScatterND.
    pub fn is_by_element(&self) -> bool {
        self.axis.is_some()
    }

    fn read(reader: &AttributeReader, axis: Option<i64>) -> Built {
        use Reduction::*;
        let choices = [("none", Replace), ("add", Add), ("mul", Mul), ("max", Max), ("min", Min), ("mean", Mean)];
        built(Scatter { axis, reduction: reader.choice("reduction", &choices)? })
    }
}

/// The output offsets that the updates are written to.
#[allow(clippy::large_enum_variant)] // Only one value exists at a time, on the stack.
enum Targets<'a> {
    Elements(ElementOffsets<'a>),
    /// The start offset of each slice, and the length that all slices share.
    Slices(&'a [i64], usize),
}

impl Targets<'_> {
    /// Calls `visit` in order for each contiguous run of the `count` updates, with the output offset of its first
    /// element.
    #[inline]
    fn for_each(&self, parallel: ParallelContext, count: usize, mut visit: impl FnMut(Range<usize>, usize)) {
        match self {
            Targets::Elements(offsets) => parallel.cancellable_ranges(count).for_each(|range| {
                let start = range.start;
                offsets.for_runs(range, |run, offsets| match (start + run.start..start + run.end, offsets) {
                    (run, Run::Contiguous(first)) => visit(run, first),
                    (run, Run::InRow { start: row, len, indices }) => {
                        run.zip(indices).for_each(|(i, &index)| visit(i..i + 1, row + resolve_index(index, len)));
                    }
                    (run, Run::Strided(mut next)) => run.for_each(|i| visit(i..i + 1, next.advance())),
                });
            }),
            Targets::Slices(offsets, len) => {
                parallel
                    .until_cancelled(offsets.iter().enumerate(), *len)
                    .for_each(|(i, &offset)| visit(i * len..(i + 1) * len, offset as usize));
            }
        }
    }
}

/// Copies the data input to the output, unless the operator runs in place.
fn copy_data<T: Stored>(cx: &Context, output: &mut [T]) {
    if let Some(data) = cx.optional(0).map(TensorRef::stored::<T>) {
        cx.parallel().for_each_chunk(output, TASK_ELEMENTS, &|start, chunk| {
            chunk.clone_from_slice(&data[start..][..chunk.len()])
        });
    }
}

fn update<T: Stored>(cx: &Context, output: TensorMut, targets: &Targets, combine: impl Fn(T, T) -> T) -> Result<()> {
    let (updates, output) = (cx.input(2).stored::<T>(), output.stored::<T>());
    copy_data(cx, output);
    targets.for_each(cx.parallel(), updates.len(), |run, offset| {
        output[offset..].iter_mut().zip(&updates[run]).for_each(|(old, new)| *old = combine(old.clone(), new.clone()));
    });
    Ok(())
}

/// Sets each updated element to the mean of its updates and its original value.
fn average<T: Number + Stored>(cx: &Context, output: &mut [T], targets: &Targets) -> Result<()> {
    let updates = cx.values::<T>(2)?;
    copy_data(cx, output);
    let mut sorted = cx.budget().vector(updates.len(), (0, 0))?;
    targets.for_each(cx.parallel(), updates.len(), |run, first| {
        run.zip(first..).for_each(|(i, offset)| sorted[i] = (offset, i))
    });
    cx.resources.check_cancellation()?;
    Sorter { parallel: cx.parallel(), cost: 1, order: <(usize, usize)>::cmp }.sort(&mut sorted);
    for group in cx.parallel().until_cancelled(sorted.chunk_by(|a, b| a.0 == b.0), 1) {
        let element = &mut output[group[0].0];
        *element = mean(group.iter().map(|&(_, update)| updates[update]).chain([*element]));
    }
    Ok(())
}

/// The mean, computed without intermediate overflow. Integers are rounded down.
fn mean<T: Number>(terms: impl Iterator<Item = T> + Clone) -> T {
    let count = terms.clone().count();
    if !T::IS_FLOAT {
        let widened = |x: T| if x < T::ZERO { i128::from(x.to_i64()) } else { i128::from(x.to_i64() as u64) };
        return T::from_i64(terms.map(widened).sum::<i128>().div_euclid(count as i128) as i64);
    }
    let (terms, count) = (terms.map(T::to_f64), count as f64);
    let total: f64 = terms.clone().sum();
    T::from_f64(if total.is_finite() { total / count } else { terms.map(|x| x / count).sum() })
}

impl Operator for Scatter {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        inputs.check_type(2, Types::of(&[inputs.dtype(0)]))?;
        let reducible = match self.reduction {
            Reduction::Replace => Types::ALL,
            Reduction::Mean => Types::NUMBERS,
            Reduction::Add | Reduction::Mul => Types::NUMBERS.and(Types::BOOL).and(Types::COMPLEX),
            Reduction::Max | Reduction::Min => Types::NUMBERS.and(Types::BOOL),
        };
        ensure!(reducible.has(inputs.dtype(0)), Unsupported, "elements of type {} cannot be reduced", inputs.dtype(0));
        Ok(inputs.ty(0))
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let updates = match self.axis {
            Some(axis) => element_index_dims(inputs, axis, 3),
            None => nd_gather_dims(inputs, 0),
        };
        match updates {
            Ok(dims) => inputs.expect_dims(2, &dims)?,
            Err(InferError::Unknown) => {}
            Err(error) => return Err(error),
        }
        same_dims(inputs)
    }

    fn may_overwrite(&self, input: usize) -> bool {
        input == 0
    }

    fn check_when_empty(&self, cx: &mut Context) -> Result<()> {
        let dims = cx.output(0)?.dims;
        let indexed = match self.axis {
            // Without updates, the indices may have been broadcast to nothing.
            Some(_) if cx.dims(2).contains(&0) => return Ok(()),
            Some(axis) => &dims[resolve_axis(axis, dims.len())?..][..1],
            None => &dims[..*cx.dims(1).last().expect("shape inference checked the rank")],
        };
        let pairs = indices(cx, 1)?.iter().zip(indexed.iter().cycle());
        cx.parallel().until_cancelled(pairs, 1).try_for_each(|(&index, &len)| index_within(index, len).map(drop))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let output = cx.output(0)?;
        let targets = &match self.axis {
            Some(axis) => Targets::Elements(ElementOffsets::new(cx, output.dims, axis, cx.dims(2))?),
            None => nd_offsets(cx, output.dims, 0).map(|(offsets, len)| Targets::Slices(offsets, len))?,
        };
        match (self.reduction, cx.dtype(0)) {
            (Reduction::Replace, dtype) => with_stored!(dtype, T => update(cx, output, targets, |_, new: T| new)),
            (Reduction::Mean, dtype) => with_type!(dtype, T in numbers => average::<T>(cx, output.values()?, targets)),
            (reduction, dtype) if Types::COMPLEX.has(dtype) => with_type!(dtype, T in [Complex32, Complex64] => {
                update(cx, output, targets, |a: T, b| if reduction == Reduction::Add { a + b } else { a * b })
            }),
            (Reduction::Add | Reduction::Max, DType::Bool) => {
                update(cx, output, targets, |a: Bool, b| (a.get() || b.get()).into())
            }
            (_, DType::Bool) => update(cx, output, targets, |a: Bool, b| (a.get() && b.get()).into()),
            // The common ones are inlined.
            (Reduction::Add, DType::F32) => update(cx, output, targets, f32::plus),
            (Reduction::Max, DType::F32) => update(cx, output, targets, f32::larger),
            (reduction, dtype) => with_type!(dtype, T in numbers => {
                let combine: fn(T, T) -> T = match reduction {
                    Reduction::Add => T::plus,
                    Reduction::Mul => T::times,
                    Reduction::Max => T::larger,
                    _ => T::smaller,
                };
                update(cx, output, targets, combine)
            }),
        }
    }
}

/// Writes new time steps into a fixed-length cache, at a separate position for each batch item.
struct TensorScatter {
    axis: i64,
    circular: bool,
}

impl TensorScatter {
    fn read(reader: &AttributeReader) -> Built {
        built(TensorScatter {
            axis: reader.get_or("axis", -2)?,
            circular: reader.choice("mode", &[("linear", false), ("circular", true)])?,
        })
    }
}

impl Operator for TensorScatter {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut dims = inputs.own_dims(0)?;
        let axis = resolve_axis(self.axis, dims.len())?;
        ensure!(axis > 0, InvalidModel, "the axis cannot be the batch's");
        dims[axis] = Dim::Unknown;
        inputs.expect_dims(1, &dims)?;
        inputs.expect_dims(2, &dims[..1])?;
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (cache, updates) = (cx.input(0), cx.input(1));
        let starts = cx.optional(2).map(|_| indices(cx, 2)).transpose()?;
        let axis = resolve_axis(self.axis, cache.rank())?;
        let [outer, len, inner] = split_at_axis(cache.dims, axis);
        let steps = updates.dims[axis];
        with_stored!(cache.dtype, T => {
            let output = cx.output(0)?.stored::<T>();
            output.clone_from_slice(cache.stored());
            for (i, item) in updates.stored::<T>().chunks_exact(inner).enumerate() {
                let start = starts.map_or(0, |starts| starts[i / steps / (outer / cache.dims[0])]);
                let position = start.saturating_add((i % steps) as i64);
                let position = if self.circular { position.rem_euclid(len as i64) } else { position };
                ensure!(
                    (0..len as i64).contains(&position),
                    IndexOutOfRange,
                    "the place {position} lies outside a cache of length {len}"
                );
                output[(i / steps * len + position as usize) * inner..][..inner].clone_from_slice(item);
            }
        });
        Ok(())
    }
}
