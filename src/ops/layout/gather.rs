//! Gather, GatherND, Compress and NonZero: selecting elements by index or by condition.

use num_complex::{Complex32, Complex64};

use super::{check_indices, data_movement, gather_row, indices, resolve_index};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    data_movement("Gather", 1, |reader| built(Gather { axis: reader.get_or("axis", 0)? })).inputs(2, 2),
    data_movement("GatherND", 11, |reader| built(GatherNd { batch_dims: reader.get_or("batch_dims", 0)? }))
        .inputs(2, 2),
    Schema::decomposed("Compress", 9, compress).role(Role::Moves).inputs(2, 2).same_type_inputs(1),
    Schema::native("NonZero", 9, |_| plain_giving(DType::I64, non_zero_dims, non_zero))
        .linear_time()
        .types(Types::NUMBERS.and(Types::BOOL).and(Types::STRING).and(Types::COMPLEX)),
];

#[derive(PartialEq)]
pub struct Gather {
    pub axis: i64,
}

impl AnyLayout for Gather {
    fn on_source(&self, inputs: &Facts, order: &[i64]) -> Option<Relayout> {
        let keeps_rank = inputs.dims(1).ok()?.len() == 1;
        let axis = source_axes(order, &[self.axis])?[0];
        keeps_rank.then(|| Relayout::with_operator(Gather { axis }, order))
    }
}

impl Operator for Gather {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.check_type(1, Types::INTEGERS)?;
        let (dims, index_dims) = (inputs.dims(0)?, inputs.dims(1)?);
        let axis = resolve_axis(self.axis, dims.len())?;
        output_dims(dims[..axis].iter().chain(index_dims).chain(&dims[axis + 1..]).cloned())
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        let list = inputs.short_list(0)?;
        inputs.ints(1)?.iter().map(|&index| Ok(list[index_within(index, list.len())?].clone())).collect()
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        Some(self)
    }

    fn check_when_empty(&self, cx: &mut Context) -> Result<()> {
        let (dims, indices) = (cx.dims(0), indices(cx, 1)?);
        check_indices(cx.resources, indices, dims[resolve_axis(self.axis, dims.len())?])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, indices) = (cx.input(0), indices(cx, 1)?);
        let [_, len, inner] = split_at_axis(input.dims, resolve_axis(self.axis, input.rank())?);
        check_indices(cx.resources, indices, len)?;
        with_stored!(input.dtype, T => {
            let data = input.stored::<T>();
            cx.parallel().for_each_chunk(cx.output(0)?.stored::<T>(), TASK_ELEMENTS.next_multiple_of(inner), &|start, chunk| {
                // Each `[len, inner]` block of the data gives one block of the output. A chunk may start inside one.
                let first_block = start / inner / indices.len();
                let mut first_index = start / inner % indices.len();
                let (head, rest) = chunk.split_at_mut(chunk.len().min((indices.len() - first_index) * inner));
                let blocks = data[first_block * len * inner..].chunks_exact(len * inner);
                for (items, block) in [head].into_iter().chain(rest.chunks_mut(indices.len() * inner)).zip(blocks) {
                    let indices = &indices[std::mem::take(&mut first_index)..];
                    if inner == 1 {
                        gather_row(block, indices, items);
                    } else {
                        let rows = indices.iter().map(|&index| resolve_index(index, len));
                        items
                            .chunks_exact_mut(inner)
                            .zip(rows)
                            .for_each(|(item, row)| item.clone_from_slice(&block[row * inner..][..inner]));
                    }
                }
            });
        });
        Ok(())
    }
}

/// The output dims of GatherND, which are also the dims of ScatterND's updates. Input 0 is the data, and input 1 holds
/// the index tuples.
pub(super) fn nd_gather_dims(inputs: &Facts, batch_dims: usize) -> Inferred<Dims> {
    inputs.check_type(1, Types::INTEGERS)?;
    let (dims, index_dims) = (inputs.dims(0)?, inputs.dims(1)?);
    let mismatch = || {
        error!(
            ShapeMismatch,
            "indices of dims {} do not fit data of dims {}",
            DisplayDims(index_dims),
            DisplayDims(dims)
        )
    };
    let (tuple_len, tuples) =
        index_dims.split_last().filter(|(_, tuples)| tuples.len() >= batch_dims).ok_or_else(mismatch)?;
    let rest = dims.get(batch_dims + tuple_len.fixed().ok_or(InferError::Unknown)? as usize..).ok_or_else(mismatch)?;
    if (0..batch_dims).any(|axis| dims[axis].differs(&tuples[axis])) {
        return Err(mismatch().into());
    }
    Ok(tuples.iter().chain(rest).cloned().collect())
}

/// Converts the index tuples in input 1 to offsets into data with these dims. Also returns the length of the slice that
/// each tuple selects.
pub(super) fn nd_offsets<'a>(cx: &mut Context<'a>, dims: &[usize], batch_dims: usize) -> Result<(&'a [i64], usize)> {
    let indices = cx.input(1);
    let (&tuple_len, tuples) = indices.dims.split_last().expect("shape inference checked the rank");
    let count: usize = tuples.iter().product();
    let tuples_per_batch: usize = tuples[batch_dims..].iter().product();
    let (indexed, rest) = dims[batch_dims..].split_at(tuple_len);
    let inner: usize = rest.iter().product();
    let (offsets, wide) = cx.scratch::<i64>(count + indices.len())?.split_at_mut(count);
    crate::tensor::convert(indices, TensorMut::of(indices.dims, wide))?;
    for (tuple, offset) in cx.parallel().until_cancelled(offsets.iter_mut().enumerate(), tuple_len) {
        let step = |outer: usize, (&index, &dim): (&i64, &usize)| Result::Ok(outer * dim + index_within(index, dim)?);
        *offset =
            (wide[tuple * tuple_len..].iter().zip(indexed).try_fold(tuple / tuples_per_batch, step)? * inner) as i64;
    }
    cx.resources.check_cancellation()?;
    Ok((offsets, inner))
}

fn copy_slices(cx: &mut Context, offsets: &[i64], inner: usize) -> Result<()> {
    with_stored!(cx.dtype(0), T => {
        let (data, output) = (cx.input(0).stored::<T>(), cx.output(0)?.stored::<T>());
        cx.parallel().for_each_chunk(output, TASK_ELEMENTS.next_multiple_of(inner), &|start, chunk| {
            let offsets = offsets[start / inner..].iter().map(|&offset| offset as usize);
            if inner == 1 {
                chunk.iter_mut().zip(offsets).for_each(|(to, offset)| to.clone_from(&data[offset]));
            } else {
                chunk
                    .chunks_exact_mut(inner)
                    .zip(offsets)
                    .for_each(|(to, offset)| to.clone_from_slice(&data[offset..][..inner]));
            }
        });
    });
    Ok(())
}

struct GatherNd {
    batch_dims: usize,
}

impl Operator for GatherNd {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        output_dims(nd_gather_dims(inputs, self.batch_dims)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (offsets, inner) = nd_offsets(cx, cx.dims(0), self.batch_dims)?;
        copy_slices(cx, offsets, inner)
    }
}

fn compress<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, condition] = node.first();
    let (x, axis) = node.get::<i64>("axis")?.map_or_else(|| (x.reshape([-1]), 0), |axis| (x, axis));
    let indices = call!(NonZero(condition.reshape([-1]).slice(0, [0], x.dim(axis))));
    call!(Gather(x, call!(Squeeze(indices, [0]))), axis = axis).done()
}

fn non_zero_dims(inputs: &Facts) -> Inferred<Shapes> {
    output_dims([inputs.dims(0).map_or(Dim::Unknown, |dims| dims.len().into()), Dim::Unknown])
}

fn non_zero(cx: &mut Context) -> Result<()> {
    with_type!(cx.dtype(0), T in numbers, Bool, Text, Complex32, Complex64 => non_zero_indices::<T>(cx))
}

fn non_zero_indices<T: Element>(cx: &mut Context) -> Result<()> {
    let (dims, values, zero) = (cx.dims(0), cx.values::<T>(0)?, T::default());
    let parallel = cx.parallel();
    let count_in = |range: std::ops::Range<usize>| values[range].iter().filter(|&value| *value != zero).count();
    let count = parallel.cancellable_ranges(values.len()).map(count_in).sum();
    cx.resources.check_cancellation()?;
    let indices = cx.allocate_output(0, DType::I64, &[dims.len(), count])?.values::<i64>()?;
    // Each offset is stored, and kept only if its value counts: a branch would be mispredicted.
    let (offsets, mut found) = (&mut indices[..count * dims.len().min(1)], 0);
    for range in parallel.cancellable_ranges(values.len()) {
        for offset in range {
            offsets.get_mut(found).into_iter().for_each(|slot| *slot = offset as i64);
            found += usize::from(values[offset] != zero);
        }
    }
    cx.resources.check_cancellation()?;
    for axis in (1..dims.len()).rev() {
        let (offsets, later) = indices.split_at_mut(count);
        let (pairs, dim) = (offsets.iter_mut().zip(&mut later[(axis - 1) * count..]), dims[axis] as i64);
        for (offset, index) in parallel.until_cancelled(pairs, 8) {
            (*index, *offset) = (*offset % dim, *offset / dim);
        }
    }
    Ok(())
}
