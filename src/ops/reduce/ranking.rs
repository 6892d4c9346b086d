//! The places of the largest or smallest elements along an axis.

use std::cmp::Ordering;
use std::ops::Range;

use cameo_kernels::reduce::reduction::Reduction;
use cameo_kernels::threads::ParallelContext;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::native("ArgMax", 1, |reader| ArgExtreme::read(reader, Ordering::Greater)).of(Types::NUMBERS).linear_time(),
    Schema::native("ArgMin", 1, |reader| ArgExtreme::read(reader, Ordering::Less)).of(Types::NUMBERS).linear_time(),
    Schema::native("TopK", 1, TopK::read)
        .linear_time()
        .of(Types::NUMBERS)
        .inputs(2, 2)
        .outputs(2)
        .alike(1)
        .attributes_as_inputs(&[("k", 1)]),
];

/// A total order, in which NaN is over everything else, as in NumPy.
pub fn ascending<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

/// An integer that sorts as [`ascending`] does. It is `u32::MAX` for NaN alone, and never 0.
#[inline]
pub fn integer_key(value: f32) -> u32 {
    // Adding zero makes -0 and 0 a tie.
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { u32::MAX } else { bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) }
}

/// A number that sorts as [`ascending`] does, or the other way round, and then by place. The place is its lower half.
pub fn sort_key(value: f32, descending: bool, place: u32) -> u64 {
    let rank = integer_key(value);
    u64::from(if descending { !rank } else { rank }) << 32 | u64::from(place)
}

const LANES_AT_ONCE: usize = 64;

/// Either extreme of values that include NaN is a NaN.
#[derive(PartialEq)]
struct ArgExtreme {
    /// How the extreme compares with the rest.
    wanted: Ordering,
    axis: i64,
    keep_dims: bool,
    last_of_equals: bool,
}

impl ArgExtreme {
    fn read(reader: &AttributeReader, wanted: Ordering) -> Built {
        built(ArgExtreme {
            wanted,
            axis: reader.get_or("axis", 0)?,
            keep_dims: reader.get_or("keepdims", true)?,
            last_of_equals: reader.get_or("select_last_index", false)?,
        })
    }

    fn place<T: Number>(&self, lane: impl Iterator<Item = T>) -> i64 {
        let beats = |value: T, best: T| match value.partial_cmp(&best) {
            Some(order) => order == self.wanted || (order.is_eq() && self.last_of_equals),
            None => value.is_nan() && (self.last_of_equals || !best.is_nan()),
        };
        (0..).zip(lane).reduce(|best, next| if beats(next.1, best.1) { next } else { best }).map_or(0, |best| best.0)
    }

    /// For some neighbouring columns of a matrix. Vectors find the extremes, and a search their places.
    fn places_of_floats(
        &self,
        Resources { isa, parallel, .. }: Resources,
        matrix: &[f32],
        [len, inner]: [usize; 2],
        places: &mut [i64],
    ) {
        let kernel = if self.wanted.is_gt() { Reduction::Largest } else { Reduction::Smallest };
        let extremes = &mut [0.0; LANES_AT_ONCE][..places.len()];
        let step = if inner == 1 { len } else { 1 };
        if inner == 1 {
            kernel.of_rows(isa, parallel, &matrix[..places.len() * len], extremes)
        } else {
            kernel.of_columns(isa, parallel, matrix, inner, extremes)
        }
        for (at, (place, &extreme)) in parallel.until_cancelled(places.iter_mut().zip(&*extremes).enumerate(), len) {
            let lane = &matrix[at * step..];
            let is_extreme = |&place: &usize| lane[place * inner] == extreme || lane[place * inner].is_nan();
            let search = |mut part: Range<usize>| match self.last_of_equals {
                true => (len - part.end..len - part.start).rfind(is_extreme),
                false => part.find(is_extreme),
            };
            *place = parallel.cancellable_ranges(len).find_map(search).unwrap_or(0) as i64;
        }
    }
}

impl AnyLayout for ArgExtreme {
    fn on_source(&self, _inputs: &Facts, order: &[i64]) -> Option<Relayout> {
        let axes = source_axes(order, &[self.axis])?;
        let order = order_without(order, if self.keep_dims { &[] } else { &axes });
        Some(Relayout::with_operator(ArgExtreme { axis: axes[0], ..*self }, &order))
    }

    fn prefers_channels_last(&self) -> bool {
        true
    }
}

impl Operator for ArgExtreme {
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

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        // Only a search along the channels gains by having them last.
        (self.axis == 1).then_some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, places) = (cx.input(0), cx.results::<i64>(0)?);
        let [_, len, inner] = split_at_axis(input.dims, axis_within(self.axis, input.rank())?);
        ensure!(len > 0, ShapeMismatch, "axis {} is empty, so it has no extreme", self.axis);
        if input.dtype == DType::F32 {
            let (resources, values) = (cx.resources, input.values::<f32>()?);
            cx.parallel().for_each_chunk(
                places,
                (TASK / len).max(1).next_multiple_of(inner.min(LANES_AT_ONCE)),
                &|mut at, mut rest| {
                    while !rest.is_empty() {
                        let (block, column) = (at / inner * len * inner, at % inner);
                        let (count, end) =
                            if inner == 1 { (rest.len(), values.len()) } else { (inner - column, block + len * inner) };
                        let (places, later) = rest.split_at_mut(count.min(rest.len()).min(LANES_AT_ONCE));
                        self.places_of_floats(resources, &values[block + column..end], [len, inner], places);
                        (at, rest) = (at + places.len(), later);
                    }
                },
            );
            return Ok(());
        }
        with_type!(input.dtype, T in integers, f64 => cx.parallel().for_each_chunk(places, TASK / len, &|start, places| {
            for (place, at) in places.iter_mut().zip(start..) {
                let block = &input.stored::<T>()[at / inner * len * inner..][..len * inner];
                *place = self.place(cx.parallel().cancellable_ranges(len).flatten().map(|row| block[row * inner + at % inner]));
            }
        }));
        Ok(())
    }
}

/// Leaves at the start of `room` the first `k`, in order, of as many items as it is long.
fn keep_first(
    parallel: ParallelContext,
    k: usize,
    room: &mut [u64],
    item: impl Fn(usize) -> u64,
    order: impl Fn(&u64, &u64) -> Ordering + Copy,
) {
    // Whenever enough have gathered they are thinned to `k`, and the last of those bars most that follow.
    let (enough, mut count, mut bar) = (2 * k + 32, 0, None);
    let sorter = Sorter { parallel, cost: 1, order };
    for stretch in parallel.cancellable_ranges(room.len()) {
        for item in stretch.map(&item) {
            if bar.is_none_or(|bar| order(&item, &bar).is_lt()) {
                (room[count], count) = (item, count + 1);
                if count == enough {
                    sorter.select(&mut room[..count], k - 1);
                    (bar, count) = (Some(room[k - 1]), k);
                }
            }
        }
    }
    // Only an interruption leaves fewer.
    if count >= k {
        sorter.select(&mut room[..count], k - 1);
        sorter.sort(&mut room[..k - 1]);
    }
}

struct TopK {
    axis: i64,
    largest: bool,
}

impl TopK {
    fn read(reader: &AttributeReader) -> Built {
        // Sorted is one of the orders that are allowed without it.
        reader.ignore(&["sorted"]);
        built(TopK { axis: reader.get_or("axis", -1)?, largest: reader.get_or("largest", true)? })
    }

    /// The places of the first `k` values of a lane, in order. `places` is as long as the lane.
    fn select<'a, T: Number>(
        &self,
        parallel: ParallelContext,
        value: impl Fn(usize) -> T,
        k: usize,
        places: &'a mut [u64],
    ) -> &'a [u64] {
        if T::DTYPE == DType::F32 && u32::try_from(places.len()).is_ok() {
            let key = |place: usize| sort_key(value(place).to_f64() as f32, self.largest, place as u32);
            keep_first(parallel, k, places, key, u64::cmp);
            parallel
                .cancellable_ranges(k)
                .for_each(|part| places[part].iter_mut().for_each(|key| *key &= u64::from(u32::MAX)));
        } else {
            keep_first(
                parallel,
                k,
                places,
                |place| place as u64,
                |a, b| {
                    let order = ascending(&value(*a as usize), &value(*b as usize));
                    (if self.largest { order.reverse() } else { order }).then(a.cmp(b))
                },
            );
        }
        &places[..k]
    }

    fn run_as<T: Number>(&self, cx: &mut Context) -> Result<()> {
        let (input, axis) = (cx.values::<T>(0)?, axis_within(self.axis, cx.dims(0).len())?);
        let ([_, len, inner], k) = (split_at_axis(cx.dims(0), axis), cx.input(1).int()? as usize);
        let (values, indices) = (cx.results::<T>(0)?, cx.results::<i64>(1)?);
        let (block, places) = (k * inner, cx.scratch::<u64>(len * cx.parallel().threads())?);
        let lane = |outer: usize, column: usize| &input[outer * len * inner + column..];
        let parallel = cx.parallel();
        parallel.for_each_chunk_with(
            indices,
            block * (TASK / (len * inner)).max(1),
            places,
            &|start, chunk, places| {
                for (indices, outer) in chunk.chunks_mut(block).zip(start / block..) {
                    for column in parallel.until_cancelled(0..inner, len) {
                        let lane = lane(outer, column);
                        let found = self.select(parallel, |place| lane[place * inner], k, places);
                        parallel
                            .cancellable_ranges(k)
                            .flatten()
                            .for_each(|at| indices[at * inner + column] = found[at] as i64);
                    }
                }
            },
        );
        // An interrupted team leaves arbitrary indices.
        cx.resources.check_cancellation()?;
        parallel.for_each_chunk(values, TASK, &|start, values| {
            for (value, at) in values.iter_mut().zip(start..) {
                *value = lane(at / block, at % inner)[indices[at] as usize * inner];
            }
        });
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
