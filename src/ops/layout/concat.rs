//! Concat and Split.

use super::{copy_strided, data_movement};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    data_movement("Concat", 4, |reader| built(Concat { axis: reader.required("axis")? }))
        .inputs(1, MANY)
        .same_type_inputs(MANY)
        .copies(),
    data_movement("Split", 1, Split::read).copies().inputs(1, 2).outputs(MANY).attributes_as_inputs(&[("split", 1)]),
];

#[derive(PartialEq)]
pub struct Concat {
    pub axis: i64,
}

/// The dims of tensors concatenated along `axis`. A part that is `None` has an unknown rank.
///
/// Parts that are empty along `axis` need not match the others, because exporters create empty caches with arbitrary
/// dims. If all parts are empty, the first one gives the dims.
pub fn concat_dims<'a>(parts: impl Iterator<Item = Option<&'a [Dim]>> + Clone, axis: i64) -> Inferred<Dims> {
    let known = parts.clone().flatten();
    let first = known.clone().next().ok_or(InferError::Unknown)?;
    let axis = resolve_axis(axis, first.len())?;
    let mismatch = |a, b| {
        error!(ShapeMismatch, "dims {} and {} cannot be joined along axis {axis}", DisplayDims(a), DisplayDims(b))
    };
    if let Some(dims) = known.clone().find(|dims| dims.len() != first.len()) {
        return Err(mismatch(first, dims).into());
    }
    let others = (0..first.len()).filter(|&other| other != axis);
    let mut non_empty = known.filter(|dims| dims[axis].fixed().is_some_and(|size| size > 0));
    let reference = non_empty.next();
    let mut joined: Dims = reference.unwrap_or(first).iter().cloned().collect();
    if let Some(reference) = reference {
        for dims in non_empty {
            for other in others.clone() {
                joined[other] = joined[other].unify(&dims[other]).ok_or_else(|| mismatch(reference, dims))?;
            }
        }
    } else {
        // Which parts are empty is only known at run time, so keep only the dims that all of them share.
        for part in parts.clone().filter(|part| part.is_none_or(|dims| !dims[axis].is(0))) {
            for other in others.clone() {
                if part.is_none_or(|dims| dims[other] != joined[other]) {
                    joined[other] = Dim::Unknown;
                }
            }
        }
    }
    joined[axis] = parts.fold(Dim::Fixed(0), |sum, part| &sum + part.map_or(Dim::Unknown, |dims| dims[axis].clone()));
    Ok(joined)
}

/// Concatenates the parts into `output`. Their dims must have passed [`concat_dims`].
pub fn concat_into<'a>(
    resources: Resources,
    parts: impl Iterator<Item = TensorRef<'a>> + Clone + Sync,
    axis: usize,
    output: TensorMut,
) -> Result<()> {
    let outer: usize = output.dims[..axis].iter().product();
    let width = output.len() / outer.max(1);
    with_stored!(output.dtype, T => {
        // A task is several whole rows, or part of a single row. It visits every part, so it must be large enough to
        // pay for that.
        let min_task = TASK_ELEMENTS.max(64 * parts.size_hint().1.unwrap_or(0));
        let task = if outer == 1 { min_task } else { (min_task / 4).next_multiple_of(width.max(1)) };
        resources.parallel.for_each_chunk(output.stored::<T>(), task, &|start, rows| {
            let first_row = start / width;
            let skipped = start % width;
            let mut column = 0;
            for part in parts.clone().map(TensorRef::stored::<T>).filter(|part| !part.is_empty()) {
                let len = part.len() / outer;
                let (first, end) = (column.max(skipped), (column + len).min(skipped + rows.len()));
                let row_pairs = rows.chunks_mut(width).zip(part[first_row * len..].chunks_exact(len));
                if len == 1 && outer > 1 {
                    let pairs = rows.chunks_exact_mut(width).zip(&part[first_row..]);
                    pairs.for_each(|(row, from)| row[column].clone_from(from));
                } else if first < end {
                    for (row, from) in row_pairs {
                        row[first - skipped..end - skipped].clone_from_slice(&from[first - column..end - column]);
                    }
                }
                column += len;
            }
        });
    });
    Ok(())
}

impl AnyLayout for Concat {
    fn on_source(&self, _inputs: &Facts, order: &[i64]) -> Option<Relayout> {
        Some(Relayout::with_operator(Concat { axis: source_axes(order, &[self.axis])?[0] }, order))
    }

    fn prefers_channels_last(&self) -> bool {
        true
    }
}

impl Operator for Concat {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        output_dims(concat_dims((0..inputs.len()).map(|input| inputs.dims(input).ok()), self.axis)?)
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        Ok((0..inputs.len())
            .map(|input| inputs.short_list(input))
            .collect::<Inferred<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        Some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (output, inputs) = (cx.output(0)?, cx.inputs());
        let parts = (0..inputs.sources.len()).filter_map(|input| Some(inputs.value(input)?.as_tensor().ok()?.dense()));
        concat_into(cx.resources, parts, resolve_axis(self.axis, output.dims.len())?, output)
    }
}

#[derive(PartialEq)]
pub struct Split {
    pub axis: i64,
    /// Whether the last part may be smaller than the others when no sizes are given.
    uneven: bool,
}

impl Split {
    fn read(reader: &AttributeReader) -> Built {
        let count = reader.get_or("num_outputs", reader.outputs)?;
        ensure!(count == reader.outputs, InvalidModel, "it has {} outputs, but num_outputs is {count}", reader.outputs);
        built(Split { axis: reader.get_or("axis", 0)?, uneven: reader.opset >= 18 })
    }

    fn sizes(&self, whole: &Dim, inputs: &Facts) -> Inferred<Dims> {
        let count = inputs.outputs;
        match inputs.has(1).then(|| inputs.list(1)) {
            Some(Err(InferError::Unknown)) => Ok(smallvec![Dim::Unknown; count]),
            Some(sizes) if !matches!(&sizes, Ok(sizes) if sizes.is_empty()) => sizes,
            _ if !self.uneven => Ok(smallvec![whole.div_floor(count as i64); count]),
            _ => {
                let part = whole.div_ceil(count as i64);
                Ok((0..count).map(|i| (whole - &part * i).at_least_zero().min(&part)).collect())
            }
        }
    }
}

/// Copies the part of `input` that starts at `first` along `axis`, and has the dims of `output`.
pub fn copy_part(resources: Resources, input: TensorRef, axis: usize, first: usize, output: TensorMut) -> Result<()> {
    let strides = row_major(input.dims);
    copy_strided(resources, input, first * strides[axis] as usize, &Walk::new(output.dims, [&strides]), output)
}

impl AnyLayout for Split {
    fn on_source(&self, _inputs: &Facts, order: &[i64]) -> Option<Relayout> {
        Some(Relayout::with_operator(Split { axis: source_axes(order, &[self.axis])?[0], ..*self }, order))
    }
}

impl Operator for Split {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let dims = inputs.own_dims(0)?;
        let axis = resolve_axis(self.axis, dims.len())?;
        let sizes = self.sizes(&dims[axis], inputs)?;
        let total = sizes.iter().fold(Dim::Fixed(0), |total, size| total + size);
        let fits = sizes.len() == inputs.outputs && !total.differs(&dims[axis]);
        ensure!(
            fits,
            ShapeMismatch,
            "a size of {} cannot be split into {} parts of {}",
            dims[axis],
            inputs.outputs,
            DisplayDims(&sizes)
        );
        let part = |size: Dim| {
            let mut part = dims.clone();
            part[axis] = size;
            Some(part)
        };
        Ok(sizes.into_iter().map(part).collect())
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        Some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, mut first) = (cx.input(0), 0);
        let axis = resolve_axis(self.axis, input.rank())?;
        for output in 0..cx.output_count() {
            let output = cx.output(output)?;
            let size = output.dims[axis];
            copy_part(cx.resources, input, axis, first, output)?;
            first += size;
        }
        Ok(())
    }
}
