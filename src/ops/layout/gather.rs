//! Picking elements by their indices, or by a condition.

use num_complex::{Complex32, Complex64};

use super::{expect_within, from_start, indices, mover, pick};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    mover("Gather", 1, |reader| built(Gather { axis: reader.get_or("axis", 0)? })).inputs(2, 2),
    mover("GatherND", 11, |reader| built(GatherNd { batch_dims: reader.get_or("batch_dims", 0)? })).inputs(2, 2),
    Schema::decomposed("Compress", 9, compress).role(Role::Moves).inputs(2, 2).alike(1),
    Schema::native("NonZero", 9, |_| plain_giving(DType::I64, places_dims, non_zero))
        .linear_time()
        .of(Types::NUMBERS.and(Types::BOOL).and(Types::STRING).and(Types::COMPLEX)),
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
        inputs.expect_type(1, Types::INTEGERS)?;
        let (dims, picked) = (inputs.dims(0)?, inputs.dims(1)?);
        let axis = axis_within(self.axis, dims.len())?;
        one(dims[..axis].iter().chain(picked).chain(&dims[axis + 1..]).cloned())
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        let list = inputs.short_list(0)?;
        inputs.ints(1)?.iter().map(|&index| Ok(list[index_within(index, list.len())?].clone())).collect()
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        Some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, indices) = (cx.input(0), indices(cx, 1)?);
        let [_, len, inner] = split_at_axis(input.dims, axis_within(self.axis, input.rank())?);
        expect_within(cx.resources, indices, len)?;
        with_stored!(input.dtype, T => {
            let data = input.stored::<T>();
            cx.parallel().for_each_chunk(cx.output(0)?.stored::<T>(), TASK.next_multiple_of(inner), &|start, chunk| {
                let (first, mut at) = (start / inner / indices.len(), start / inner % indices.len());
                let (head, rest) = chunk.split_at_mut(chunk.len().min((indices.len() - at) * inner));
                let blocks = data[first * len * inner..].chunks_exact(len * inner);
                for (items, block) in [head].into_iter().chain(rest.chunks_mut(indices.len() * inner)).zip(blocks) {
                    let indices = &indices[std::mem::take(&mut at)..];
                    if inner == 1 {
                        pick(block, indices, items);
                    } else {
                        let places = indices.iter().map(|&index| from_start(index, len));
                        items.chunks_exact_mut(inner).zip(places).for_each(|(item, place)| item.clone_from_slice(&block[place * inner..][..inner]));
                    }
                }
            });
        });
        Ok(())
    }
}

/// The dims that each tuple of indices in input 1 leaves of the data in input 0, after those of the tuples.
pub(super) fn tuple_dims(inputs: &Facts, batch_dims: usize) -> Inferred<Dims> {
    inputs.expect_type(1, Types::INTEGERS)?;
    let (dims, picked) = (inputs.dims(0)?, inputs.dims(1)?);
    let refusal = || error!(ShapeMismatch, "indices of dims {} do not fit data of dims {}", Shown(picked), Shown(dims));
    let (depth, tuples) = picked.split_last().filter(|(_, tuples)| tuples.len() >= batch_dims).ok_or_else(refusal)?;
    let rest = dims.get(batch_dims + depth.fixed().ok_or(Unsettled::Unknown)? as usize..).ok_or_else(refusal)?;
    if (0..batch_dims).any(|axis| dims[axis].differs(&tuples[axis])) {
        return Err(refusal().into());
    }
    Ok(tuples.iter().chain(rest).cloned().collect())
}

/// Turns tuples of indices into places in data of these dims, and gives the length of what each picks.
pub(super) fn tuple_places<'a>(cx: &mut Context<'a>, dims: &[usize], batch_dims: usize) -> Result<(&'a [i64], usize)> {
    let indices = cx.input(1);
    let (&depth, tuples) = indices.dims.split_last().expect("the rule checked the rank");
    let (count, in_batch): (usize, usize) = (tuples.iter().product(), tuples[batch_dims..].iter().product());
    let (indexed, rest) = dims[batch_dims..].split_at(depth);
    let (inner, (places, wide)) =
        (rest.iter().product::<usize>(), cx.scratch::<i64>(count + indices.len())?.split_at_mut(count));
    crate::tensor::convert(indices, TensorMut::of(indices.dims, wide))?;
    for (at, place) in cx.parallel().until_cancelled(places.iter_mut().enumerate(), depth) {
        let step = |outer: usize, (&index, &dim): (&i64, &usize)| Result::Ok(outer * dim + index_within(index, dim)?);
        *place = (wide[at * depth..].iter().zip(indexed).try_fold(at / in_batch, step)? * inner) as i64;
    }
    cx.resources.check_cancellation()?;
    Ok((places, inner))
}

fn copy_from_places(cx: &mut Context, places: &[i64], inner: usize) -> Result<()> {
    with_stored!(cx.dtype(0), T => {
        let (data, output) = (cx.input(0).stored::<T>(), cx.output(0)?.stored::<T>());
        cx.parallel().for_each_chunk(output, TASK.next_multiple_of(inner), &|start, chunk| {
            let places = places[start / inner..].iter().map(|&place| place as usize);
            if inner == 1 {
                chunk.iter_mut().zip(places).for_each(|(to, place)| to.clone_from(&data[place]));
            } else {
                chunk.chunks_exact_mut(inner).zip(places).for_each(|(to, place)| to.clone_from_slice(&data[place..][..inner]));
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
        one(tuple_dims(inputs, self.batch_dims)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (places, inner) = tuple_places(cx, cx.dims(0), self.batch_dims)?;
        copy_from_places(cx, places, inner)
    }
}

fn compress<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, condition] = node.first();
    let (x, axis) = node.get::<i64>("axis")?.map_or_else(|| (x.reshape([-1]), 0), |axis| (x, axis));
    let places = call!(NonZero(condition.reshape([-1]).slice(0, [0], x.dim(axis))));
    call!(Gather(x, call!(Squeeze(places, [0]))), axis = axis).done()
}

fn places_dims(inputs: &Facts) -> Inferred<Shapes> {
    one([inputs.dims(0).map_or(Dim::Unknown, |dims| dims.len().into()), Dim::Unknown])
}

fn non_zero(cx: &mut Context) -> Result<()> {
    with_type!(cx.dtype(0), T in numbers, Bool, Text, Complex32, Complex64 => places_of_non_zeros::<T>(cx))
}

fn places_of_non_zeros<T: Element>(cx: &mut Context) -> Result<()> {
    let (dims, values, zero) = (cx.dims(0), cx.values::<T>(0)?, T::default());
    let parallel = cx.parallel();
    let non_zeros = || parallel.cancellable_ranges(values.len()).flatten().filter(|&place| values[place] != zero);
    let count = non_zeros().count();
    cx.resources.check_cancellation()?;
    let places = cx.emit(0, DType::I64, &[dims.len(), count])?.values::<i64>()?;
    non_zeros().enumerate().for_each(|(found, mut place)| {
        for (axis, &dim) in dims.iter().enumerate().rev() {
            (places[axis * count + found], place) = ((place % dim) as i64, place / dim);
        }
    });
    Ok(())
}
