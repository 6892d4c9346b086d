//! Slice, Trilu and ReverseSequence.

use std::ops::Range;

use super::{copy_strided, data_movement, indices};
use crate::limits::MAX_ELEMENTS;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    data_movement("Slice", 1, |_| built(Slice)).copies().inputs(3, 5).attributes_as_inputs(&[
        ("starts", 1),
        ("ends", 2),
        ("axes", 3),
    ]),
    data_movement("Trilu", 14, |reader| built(Trilu { upper: reader.get_or("upper", true)? })).inputs(1, 2),
    data_movement("ReverseSequence", 10, ReverseSequence::read).inputs(2, 2),
];

pub struct Slice;

impl Slice {
    pub const STARTS: usize = 1;
    pub const ENDS: usize = 2;
    pub const AXES: usize = 3;
    pub const STEPS: usize = 4;
}

/// The first index and the length of a slice along a dim of size `dim`.
fn slice_range(dim: i64, start: i64, end: i64, step: i64) -> (i64, i64) {
    let [start, end] = [start, end].map(|bound| if bound < 0 { bound + dim } else { bound });
    let (first, distance) = if step > 0 {
        (start.clamp(0, dim), end.clamp(0, dim) - start.clamp(0, dim))
    } else {
        let first = start.max(0).min(dim - 1);
        (first, first - end.clamp(-1, dim - 1))
    };
    (first, (distance.max(0) as u64).div_ceil(step.unsigned_abs()) as i64)
}

/// The length of a slice, as in [`slice_range`], for dims that may be symbolic.
fn slice_len(dim: &Dim, start: &Dim, end: &Dim, step: i64) -> Dim {
    if let (Some(dim), Some(start), Some(end)) = (dim.fixed(), start.fixed(), end.fixed()) {
        return Dim::Fixed(slice_range(dim, start, end, step).1);
    }
    let clamped = |bound: &Dim| match bound {
        // Exporters write "to the end" as the largest integer.
        Dim::Fixed(bound) if *bound >= MAX_ELEMENTS as i64 => dim.clone(),
        _ if bound.is_never_negative() => bound.min(dim),
        _ if (bound * -1 - 1).is_never_negative() => (dim + bound).at_least_zero(),
        _ => Dim::Unknown,
    };
    if step > 0 { (clamped(end) - clamped(start)).at_least_zero().div_ceil(step) } else { Dim::Unknown }
}

/// Pairs each sliced axis with its step, applying the defaults.
fn axes_and_steps(
    rank: usize,
    count: usize,
    axes: Option<List<i64>>,
    steps: Option<List<i64>>,
) -> Result<List<(usize, i64)>> {
    let axes = axes_within(&axes.unwrap_or_else(|| (0..count as i64).collect()), rank)?;
    let steps = steps.unwrap_or_else(|| smallvec![1; count]);
    ensure!(axes.len() == count && steps.len() == count, ShapeMismatch, "its starts, axes and steps differ in length");
    ensure!(!steps.contains(&0), InvalidValue, "a step is zero");
    Ok(axes.into_iter().zip(steps).collect())
}

impl AnyLayout for Slice {
    fn on_source(&self, inputs: &Facts, order: &[i64]) -> Option<Relayout> {
        let axes = match inputs.optional_ints(Slice::AXES).ok()? {
            Some(axes) => source_axes(order, &axes)?,
            None => order.get(..inputs.dims(Slice::STARTS).ok()?.first()?.fixed()? as usize)?.to_vec(),
        };
        Some(Relayout::with_axes_input(Slice::AXES, axes, order))
    }
}

impl Operator for Slice {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut dims = inputs.own_dims(0)?;
        let mut slice = || {
            let (starts, ends) = (inputs.list(1)?, inputs.list(2)?);
            ensure!(
                starts.len() == ends.len(),
                ShapeMismatch,
                "it has {} starts and {} ends",
                starts.len(),
                ends.len()
            );
            let sliced = axes_and_steps(dims.len(), starts.len(), inputs.optional_ints(3)?, inputs.optional_ints(4)?)?;
            for (i, (axis, step)) in sliced.into_iter().enumerate() {
                dims[axis] = slice_len(&dims[axis], &starts[i], &ends[i], step);
            }
            Inferred::Ok(())
        };
        match slice() {
            Err(InferError::Unknown) => output_dims(dims.iter().map(|_| Dim::Unknown)),
            sliced => sliced.and_then(|()| output_dims(dims)),
        }
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        let (list, steps) = (inputs.short_list(0)?, inputs.optional_ints(4)?.unwrap_or(smallvec![1]));
        let ([start], [end], [step]) = (&inputs.ints(1)?[..], &inputs.ints(2)?[..], &steps[..]) else {
            return Err(InferError::Unknown);
        };
        ensure!(*step != 0, InvalidValue, "a step is zero");
        let (first, count) = slice_range(list.len() as i64, *start, *end, *step);
        Ok((0..count).map(|i| list[(first + i * step) as usize].clone()).collect())
    }

    fn rows_taken(&self, inputs: &Facts) -> Option<Range<usize>> {
        let (dims, starts, ends) = (inputs.dims(0).ok()?, inputs.ints(1).ok()?, inputs.ints(2).ok()?);
        let (axes, steps) = (inputs.optional_ints(3).ok()?, inputs.optional_ints(4).ok()?);
        let [(0, 1)] = axes_and_steps(dims.len(), starts.len(), axes, steps).ok()?[..] else { return None };
        let (first, count) = slice_range(dims[0].fixed()?, starts[0], *ends.first()?, 1);
        Some(first as usize..(first + count) as usize)
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        Some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let input = cx.input(0);
        let (starts, ends) = (cx.input(Slice::STARTS).ints()?, cx.input(Slice::ENDS).ints()?);
        let optional = |input: usize| cx.optional(input).map(TensorRef::ints).transpose();
        let sliced = axes_and_steps(input.rank(), starts.len(), optional(Slice::AXES)?, optional(Slice::STEPS)?)?;
        let mut origin = 0;
        let mut strides = row_major(input.dims);
        for (i, (axis, step)) in sliced.into_iter().enumerate() {
            let (first, count) = slice_range(input.dims[axis] as i64, starts[i], ends[i], step);
            origin += first as usize * strides[axis] as usize;
            strides[axis] *= if count > 1 { step as isize } else { 1 };
        }
        let output = cx.output(0)?;
        copy_strided(cx.resources, input, origin, &Walk::new(output.dims, [&strides]), output)
    }
}

struct Trilu {
    upper: bool,
}

impl Operator for Trilu {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        ensure!(inputs.dims(0)?.len() >= 2, ShapeMismatch, "its input must have at least 2 dims");
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, diagonal) = (cx.input(0), cx.optional(1).map_or(Ok(0), TensorRef::int)?);
        let (height, width) = (input.dims[input.rank() - 2], input.dims[input.rank() - 1]);
        with_stored!(input.dtype, T => {
            let rows = cx.output(0)?.stored::<T>().chunks_mut(width).zip(input.stored::<T>().chunks(width));
            for (row, (to, from)) in cx.parallel().until_cancelled(rows.enumerate(), width) {
                let edge = diagonal.saturating_add((row % height + usize::from(!self.upper)) as i64);
                let edge = edge.clamp(0, width as i64) as usize;
                to.clone_from_slice(from);
                to[if self.upper { 0..edge } else { edge..width }].fill(T::default());
            }
        });
        Ok(())
    }
}

struct ReverseSequence {
    batch_axis: usize,
}

impl ReverseSequence {
    fn read(reader: &AttributeReader) -> Built {
        let axes = (reader.get_or::<usize>("batch_axis", 1)?, reader.get_or::<usize>("time_axis", 0)?);
        ensure!(matches!(axes, (0, 1) | (1, 0)), InvalidModel, "its batch and time axes must be 0 and 1, not {axes:?}");
        built(ReverseSequence { batch_axis: axes.0 })
    }
}

impl Operator for ReverseSequence {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let dims = inputs.dims(0)?;
        ensure!(dims.len() >= 2, ShapeMismatch, "its input must have at least 2 dims");
        inputs.expect_dims(1, &dims[self.batch_axis..][..1])?;
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, lengths) = (cx.input(0), indices(cx, 1)?);
        let [_, second, inner] = split_at_axis(input.dims, 1);
        let steps = input.dims[1 - self.batch_axis];
        ensure!(
            lengths.iter().all(|length| (0..=steps as i64).contains(length)),
            IndexOutOfRange,
            "a length is not within 0 and {steps}"
        );
        with_stored!(input.dtype, T => {
            let items = cx.output(0)?.stored::<T>().chunks_mut(inner);
            for (i, item) in cx.parallel().until_cancelled(items.enumerate(), inner) {
                let mut index = [i / second, i % second];
                let (length, step) = (lengths[index[self.batch_axis]] as usize, &mut index[1 - self.batch_axis]);
                *step = if *step < length { length - 1 - *step } else { *step };
                item.clone_from_slice(&input.stored::<T>()[(index[0] * second + index[1]) * inner..][..inner]);
            }
        });
        Ok(())
    }
}
