//! ArgMax and ArgMin.

use std::cmp::Ordering;
use std::ops::Range;

use cameo_kernels::reduce::reduction::Reduction;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::native("ArgMax", 1, |reader| ArgExtreme::read(reader, Ordering::Greater))
        .types(Types::NUMBERS)
        .linear_time(),
    Schema::native("ArgMin", 1, |reader| ArgExtreme::read(reader, Ordering::Less)).types(Types::NUMBERS).linear_time(),
];

/// The most lanes that one kernel call searches. A lane is a 1-D slice along the axis.
const MAX_LANES: usize = 64;

/// ArgMax or ArgMin. A NaN counts as both the maximum and the minimum.
#[derive(PartialEq)]
struct ArgExtreme {
    /// `Greater` for ArgMax, and `Less` for ArgMin.
    wanted: Ordering,
    axis: i64,
    keep_dims: bool,
    select_last_index: bool,
}

impl ArgExtreme {
    fn read(reader: &AttributeReader, wanted: Ordering) -> Built {
        built(ArgExtreme {
            wanted,
            axis: reader.get_or("axis", 0)?,
            keep_dims: reader.get_or("keepdims", true)?,
            select_last_index: reader.get_or("select_last_index", false)?,
        })
    }

    fn find_index<T: Number>(&self, lane: impl Iterator<Item = T>) -> i64 {
        let beats = |value: T, best: T| match value.partial_cmp(&best) {
            Some(order) => order == self.wanted || (order.is_eq() && self.select_last_index),
            None => value.is_nan() && (self.select_last_index || !best.is_nan()),
        };
        (0..).zip(lane).reduce(|best, next| if beats(next.1, best.1) { next } else { best }).map_or(0, |best| best.0)
    }

    /// Searches several adjacent lanes of a `[len, inner]` matrix. A SIMD reduction finds the extreme values, and a
    /// scan then finds their indices.
    fn find_indices_f32(
        &self,
        Resources { isa, parallel, .. }: Resources,
        matrix: &[f32],
        [len, inner]: [usize; 2],
        indices: &mut [i64],
    ) {
        let kernel = if self.wanted.is_gt() { Reduction::Max } else { Reduction::Min };
        let extremes = &mut [0.0; MAX_LANES][..indices.len()];
        let step = if inner == 1 { len } else { 1 };
        if inner == 1 {
            kernel.of_rows(isa, parallel, &matrix[..indices.len() * len], extremes)
        } else {
            kernel.of_columns(isa, parallel, matrix, inner, extremes)
        }
        for (i, (index, &extreme)) in parallel.until_cancelled(indices.iter_mut().zip(&*extremes).enumerate(), len) {
            let lane = &matrix[i * step..];
            let is_extreme = |&index: &usize| lane[index * inner] == extreme || lane[index * inner].is_nan();
            let search = |mut part: Range<usize>| match self.select_last_index {
                true => (len - part.end..len - part.start).rfind(is_extreme),
                false => part.find(is_extreme),
            };
            *index = parallel.cancellable_ranges(len).find_map(search).unwrap_or(0) as i64;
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
        let axis = resolve_axis(self.axis, dims.len())?;
        dims.remove(axis);
        if self.keep_dims {
            dims.insert(axis, Dim::Fixed(1));
        }
        output_dims(dims)
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        // Only a search along the channels benefits from the channels-last layout.
        (self.axis == 1).then_some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, indices) = (cx.input(0), cx.output_values::<i64>(0)?);
        let [_, len, inner] = split_at_axis(input.dims, resolve_axis(self.axis, input.rank())?);
        ensure!(len > 0, ShapeMismatch, "axis {} is empty, so it has no extreme", self.axis);
        if input.dtype == DType::F32 {
            let (resources, values) = (cx.resources, input.values::<f32>()?);
            cx.parallel().for_each_chunk(
                indices,
                (TASK_ELEMENTS / len).max(1).next_multiple_of(inner.min(MAX_LANES)),
                &|mut i, mut rest| {
                    while !rest.is_empty() {
                        let (block, column) = (i / inner * len * inner, i % inner);
                        let (count, end) =
                            if inner == 1 { (rest.len(), values.len()) } else { (inner - column, block + len * inner) };
                        let (indices, later) = rest.split_at_mut(count.min(rest.len()).min(MAX_LANES));
                        self.find_indices_f32(resources, &values[block + column..end], [len, inner], indices);
                        (i, rest) = (i + indices.len(), later);
                    }
                },
            );
            return Ok(());
        }
        let parallel = cx.parallel();
        with_type!(input.dtype, T in integers, f64 => parallel.for_each_chunk(indices, TASK_ELEMENTS / len, &|start, indices| {
            for (index, i) in indices.iter_mut().zip(start..) {
                let block = &input.stored::<T>()[i / inner * len * inner..][..len * inner];
                let rows = parallel.cancellable_ranges(len).flatten();
                *index = self.find_index(rows.map(|row| block[row * inner + i % inner]));
            }
        }));
        Ok(())
    }
}
