//! The places of the largest or smallest elements along an axis.

use std::cmp::Ordering;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::native("ArgMax", 1, |s| Extreme::read(s, Ordering::Greater)).of(Types::NUMBERS),
    Schema::native("ArgMin", 1, |s| Extreme::read(s, Ordering::Less)).of(Types::NUMBERS),
    Schema::native("TopK", 1, TopK::read).of(Types::NUMBERS).inputs(2, 2).outputs(2).alike(1).formerly(&[("k", 1)]),
];

/// A total order, in which NaN is over everything else, as in NumPy.
pub fn ascending<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

/// Either extreme of values that include NaN is a NaN.
struct Extreme {
    /// How the extreme compares with the rest.
    wanted: Ordering,
    axis: i64,
    keep_dims: bool,
    last_of_equals: bool,
}

impl Extreme {
    fn read(settings: &Settings, wanted: Ordering) -> Built {
        built(Extreme {
            wanted,
            axis: settings.or("axis", 0)?,
            keep_dims: settings.or("keepdims", true)?,
            last_of_equals: settings.or("select_last_index", false)?,
        })
    }

    fn place<T: Number>(&self, lane: impl Iterator<Item = T>) -> i64 {
        let beats = |value: T, best: T| match value.partial_cmp(&best) {
            Some(order) => order == self.wanted || (order.is_eq() && self.last_of_equals),
            None => value.is_nan() && (self.last_of_equals || !best.is_nan()),
        };
        (0..).zip(lane).reduce(|best, next| if beats(next.1, best.1) { next } else { best }).map_or(0, |best| best.0)
    }
}

impl Operator for Extreme {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::I64.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut dims = inputs.own_dims(0)?;
        let axis = axis_within(self.axis, dims.len())?;
        dims.remove(axis);
        if self.keep_dims {
            dims.insert(axis, Dim::Fixed(1));
        }
        one(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, places) = (cx.input(0), cx.results::<i64>(0)?);
        let [_, len, inner] = split_at_axis(input.dims, axis_within(self.axis, input.rank())?);
        ensure!(len > 0, ShapeMismatch, "axis {} is empty, so it has no extreme", self.axis);
        with_type!(input.dtype, T in numbers => cx.team().for_each_chunk(places, TASK / len, &|start, places| {
            for (place, at) in places.iter_mut().zip(start..) {
                let block = &input.stored::<T>()[at / inner * len * inner..][..len * inner];
                *place = self.place(block[at % inner..].iter().step_by(inner).copied());
            }
        }));
        Ok(())
    }
}

struct TopK {
    axis: i64,
    largest: bool,
}

impl TopK {
    fn read(settings: &Settings) -> Built {
        // Sorted is one of the orders that are allowed without it.
        settings.ignore(&["sorted"]);
        built(TopK { axis: settings.or("axis", -1)?, largest: settings.or("largest", true)? })
    }

    /// The places of the first `k` values of a lane, in order. `places` is as long as the lane.
    fn select<'a, T: Number>(&self, value: impl Fn(usize) -> T, k: usize, places: &'a mut [usize]) -> &'a [usize] {
        let order = |a: &usize, b: &usize| {
            let order = ascending(&value(*a), &value(*b));
            (if self.largest { order.reverse() } else { order }).then(a.cmp(b))
        };
        // Few of many are found in one pass, which seldom has to move one.
        if k <= (places.len() / 8).isqrt() {
            let mut found = 0;
            for place in 0..places.len() {
                if found < k || order(&place, &places[k - 1]).is_lt() {
                    let rank = places[..found].partition_point(|kept| order(kept, &place).is_lt());
                    found = k.min(found + 1);
                    places.copy_within(rank..found - 1, rank + 1);
                    places[rank] = place;
                }
            }
        } else {
            places.iter_mut().enumerate().for_each(|(place, to)| *to = place);
            places.select_nth_unstable_by(k - 1, order).0.sort_unstable_by(order);
        }
        &places[..k]
    }

    fn run_as<T: Number>(&self, cx: &mut Context) -> Result<()> {
        let (input, axis) = (cx.values::<T>(0)?, axis_within(self.axis, cx.dims(0).len())?);
        let ([_, len, inner], k) = (split_at_axis(cx.dims(0), axis), cx.input(1).int()? as usize);
        let (values, indices) = (cx.results::<T>(0)?, cx.results::<i64>(1)?);
        let (block, places) = (k * inner, cx.scratch::<usize>(len * cx.team().size())?);
        let lane = |outer: usize, column: usize| &input[outer * len * inner + column..];
        cx.team().for_each_chunk_with(
            indices,
            block * (TASK / (len * inner)).max(1),
            places,
            &|start, chunk, places| {
                for (indices, outer) in chunk.chunks_mut(block).zip(start / block..) {
                    for column in 0..inner {
                        let lane = lane(outer, column);
                        let found = self.select(|place| lane[place * inner], k, places);
                        indices[column..].iter_mut().step_by(inner).zip(found).for_each(|(to, &at)| *to = at as i64);
                    }
                }
            },
        );
        // An interrupted team leaves arbitrary indices.
        cx.resources.go_on()?;
        for (at, (value, &index)) in values.iter_mut().zip(&*indices).enumerate() {
            *value = lane(at / block, at % inner)[index as usize * inner];
        }
        Ok(())
    }
}

impl Operator for TopK {
    fn output_type(&self, output: usize, inputs: &Facts) -> Result<Type> {
        ensure!(inputs.outputs == 2, InvalidModel, "it must have 2 outputs");
        Ok(if output == 0 { inputs.ty(0) } else { DType::I64.into() })
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (mut dims, k) = (inputs.own_dims(0)?, inputs.count(1)?);
        let axis = axis_within(self.axis, dims.len())?;
        let fits = k.fixed().is_none_or(|k| (0..=dims[axis].fixed().unwrap_or(i64::MAX)).contains(&k));
        ensure!(fits, InvalidValue, "k is {k}, and axis {axis} has {} elements", dims[axis]);
        dims[axis] = k;
        one(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in numbers => self.run_as::<T>(cx))
    }
}
