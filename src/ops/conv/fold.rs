//! `Col2Im` and the private `Fold`: summing overlapping windows into an image.

use std::ops::Range;

use cameo_kernels::conv::window::Axis;
use cameo_kernels::threads::CancellationCheck;

use super::channels_last_order;
use super::geometry::{Geometry, Padding, split_dims};
use crate::ops::inverse_order;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Col2Im", 18, col2im).types(Types::NUMBERS).inputs(3, 3).same_type_inputs(1),
    Schema::native("Fold", 1, Fold::read).types(Types::NUMBERS).inputs(2, 4).same_type_inputs(1).domain(PRIVATE),
];

fn col2im<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([columns, size, kernel], attributes) = (node.first(), node.take_unread());
    let spatial_rank = size.known_dim(0).fixed().or(kernel.known_dim(0).fixed());
    let spatial_rank = spatial_rank
        .ok_or_else(|| error!(Unsupported, "the length of its image_shape must be known before the run"))?;
    ensure!(
        (1..crate::limits::MAX_DIMS as i64).contains(&spatial_rank),
        ShapeMismatch,
        "it cannot have {spatial_rank} spatial dims"
    );
    let (spatial_rank, geometry) = (spatial_rank as usize, Geometry::read(node)?);
    geometry.check_axes(spatial_rank)?;
    let [strides, dilations, pads] = [Geometry::stride, Geometry::dilation, Geometry::total_pad]
        .map(|getter| node.body.list(&geometry.per_axis(spatial_rank, getter)));
    let positions = (size + pads - (kernel - 1.0) * dilations - 1.0 + strides) / strides;
    let (batch, taps) = (columns.dim(0), call!(ReduceProd(kernel)));
    let by_tap = columns.reshape_to(&[batch, columns.dim(1) / taps, taps, columns.dim(2)]).transpose([0, 3, 2, 1]);
    let inputs = [Some(by_tap.reshape_to(&[batch, positions, columns.dim(1)])), Some(kernel), None, Some(size)];
    node.body
        .node(OpType::Fold, &inputs, attributes)
        .transpose(inverse_order(&channels_last_order(spatial_rank + 2)))
        .done()
}

/// Col2im in the channels-last layout. The inputs are windows of
/// `[batch, window positions…, groups × taps × channels per group]`, the kernel dims, and optionally a bias and the
/// image size.
struct Fold {
    geometry: Geometry,
    groups: usize,
    output_padding: Vec<usize>,
    output_shape: Vec<i64>,
}

impl Fold {
    const BIAS: usize = 2;
    const SIZE: usize = 3;

    fn read(reader: &AttributeReader) -> Built {
        let (mut geometry, output_shape) = (Geometry::read(reader)?, reader.list("output_shape")?);
        if !output_shape.is_empty() && geometry.padding != Padding::SameUpper {
            geometry.padding = Padding::SameLower;
        }
        built(Fold {
            geometry,
            groups: reader.positive("group", Some(1))?,
            output_padding: super::geometry::read_sizes(reader, "output_padding", 0)?,
            output_shape,
        })
    }

    fn input_size(&self, axis: usize, positions: &Dim, kernel: &Dim) -> Result<Dim> {
        let size =
            self.geometry.input_size(axis, positions, kernel)? + self.output_padding.get(axis).copied().unwrap_or(0);
        let overflows = positions.fixed().and(kernel.fixed()).is_some() && size.fixed().is_none();
        ensure!(!overflows, LimitExceeded, "{positions} strides are too far to count");
        Ok(size)
    }

    /// The axis of the forward convolution that would produce these windows, so its `input` is the size of the image.
    fn axis(&self, axis: usize, size: usize, positions: usize, kernel: usize) -> Result<Axis> {
        let input_size = self.input_size(axis, &positions.into(), &kernel.into())?;
        let excess = (input_size - size).at_least_zero().fixed().unwrap_or(0) as usize;
        let pad_before = match self.geometry.padding {
            Padding::SameUpper => excess / 2,
            Padding::SameLower => excess.div_ceil(2),
            Padding::Explicit | Padding::Valid => self.geometry.pads(axis)[0],
        };
        let (stride, dilation) = (self.geometry.stride(axis), self.geometry.dilation(axis));
        Ok(Axis { input: size, output: positions, kernel, stride, dilation, pad_before, pad_after: 0 })
    }

    fn sum<T: Number>(&self, cx: &mut Context) -> Result<()> {
        let (windows, bias, output) = (cx.values::<T>(0)?, cx.optional_values::<T>(Fold::BIAS)?, cx.output(0)?);
        let (_, positions, &window_len) = split_dims(cx.dims(0));
        let (_, size, &channels) = split_dims(output.dims);
        let (kernel, parallel) = (cx.input(1).ints()?, cx.parallel());
        let axes = (0..size.len()).map(|axis| self.axis(axis, size[axis], positions[axis], kernel[axis] as usize));
        let axes = axes.collect::<Result<List<_>>>()?;
        let (width_axis, outer) = axes.split_last().expect("there is a spatial dim");
        let (group_len, group_channels) = (window_len / self.groups, channels / self.groups);
        // In this case a window's taps along the width are contiguous in the image too.
        let adjacent = self.groups == 1 && width_axis.dilation == 1;
        let add_row = |row: usize, part: &Axis, sums: &mut [T], check: &mut CancellationCheck| {
            for_each_window(outer, row, &mut |outer_tap, outer_position| {
                for position in overlapping_positions(part)
                    .take_while(|_| check.should_continue(part.kernel.min(part.input) * channels))
                {
                    let taps = part.taps_on_input(position);
                    let window = &windows[(outer_position * part.output + position) * window_len..];
                    let run_taps = if adjacent { taps.len().max(1) } else { 1 };
                    for tap in taps.step_by(run_taps) {
                        let (to, from) = (
                            part.input_index(position, tap) * channels,
                            (outer_tap * part.kernel + tap) * group_channels,
                        );
                        for group in 0..self.groups {
                            let sums = &mut sums[to + group * group_channels..][..run_taps * group_channels];
                            let terms = &window[from + group * group_len..];
                            sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = sum.plus(term));
                        }
                    }
                }
            });
        };
        parallel.for_each_chunk(
            output.values::<T>()?,
            (TASK_ELEMENTS / 4).next_multiple_of(channels),
            &|start, chunk| {
                match bias {
                    Some(bias) => chunk.chunks_exact_mut(channels).for_each(|pixel| pixel.copy_from_slice(bias)),
                    None => chunk.fill(T::ZERO),
                }
                let (first, end) = (start / channels, (start + chunk.len()) / channels);
                let check = &mut parallel.cancellation_check();
                for row in first / width_axis.input..end.div_ceil(width_axis.input) {
                    let (from, to) = (first.max(row * width_axis.input), end.min((row + 1) * width_axis.input));
                    let part = part_of(width_axis, from % width_axis.input, to - from);
                    add_row(row, &part, &mut chunk[(from - first) * channels..], check);
                }
            },
        );
        Ok(())
    }
}

/// Restricts the axis to `len` pixels from `first` on, treating the rest as padding.
fn part_of(axis: &Axis, first: usize, len: usize) -> Axis {
    Axis { input: len, pad_before: axis.pad_before + first, ..*axis }
}

/// The window positions that overlap the image.
fn overlapping_positions(axis: &Axis) -> Range<usize> {
    let first = axis.pad_before.saturating_sub((axis.kernel - 1) * axis.dilation).div_ceil(axis.stride);
    first..(axis.pad_before + axis.input).div_ceil(axis.stride).min(axis.output)
}

/// Calls `visit(tap, position)` for each window position and tap that falls on `pixel`. Pixels and positions are
/// numbered across the batch.
fn for_each_window(axes: &[Axis], pixel: usize, visit: &mut dyn FnMut(usize, usize)) {
    let Some((axis, outer)) = axes.split_last() else { return visit(0, pixel) };
    let part = part_of(axis, pixel % axis.input, 1);
    for_each_window(outer, pixel / axis.input, &mut |outer_tap, outer_position| {
        for position in overlapping_positions(&part) {
            part.taps_on_input(position)
                .for_each(|tap| visit(outer_tap * axis.kernel + tap, outer_position * axis.output + position));
        }
    });
}

impl Operator for Fold {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ((batch, positions, window_len), kernel) = (split_dims(inputs.dims(0)?), inputs.list(1)?);
        let (spatial_rank, explicit_size) =
            (positions.len(), inputs.has(Fold::SIZE).then(|| inputs.list(Fold::SIZE)).transpose()?);
        self.geometry.check_axes(spatial_rank)?;
        self.geometry.check_kernel(&kernel)?;
        // Some exporters put the batch and the channels into `output_shape`.
        let fits = kernel.len() == spatial_rank
            && explicit_size.as_ref().is_none_or(|size| size.len() == spatial_rank)
            && [0, spatial_rank].contains(&self.output_padding.len())
            && [0, spatial_rank, spatial_rank + 2].contains(&self.output_shape.len());
        ensure!(
            fits,
            ShapeMismatch,
            "its kernel, output_padding and output shape must be for {spatial_rank} spatial dims"
        );
        let mut dims: Dims = smallvec![batch.clone()];
        for axis in 0..spatial_rank {
            let input_size = self.input_size(axis, &positions[axis], &kernel[axis])?;
            dims.push(match (&explicit_size, self.geometry.padding) {
                (Some(size), _) => size[axis].clone(),
                (None, Padding::Explicit | Padding::Valid) => input_size,
                _ if self.output_shape.is_empty() => &positions[axis] * self.geometry.stride(axis),
                _ => self.output_shape[self.output_shape.len() - spatial_rank + axis].into(),
            });
        }
        dims.push(window_len.div_exact(&product(&kernel)));
        inputs.expect_dims(Fold::BIAS, &dims[spatial_rank + 1..])?;
        output_dims(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in numbers => self.sum::<T>(cx))
    }
}
