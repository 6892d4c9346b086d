//! Summing overlapping windows into an image.

use std::ops::Range;

use cameo_kernels::conv::window::Axis;
use cameo_kernels::threads::CancellationCheck;

use super::channels_last_order;
use super::geometry::{Geometry, Padding, parts};
use crate::ops::inverse_order;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Col2Im", 18, col2im).of(Types::NUMBERS).inputs(3, 3).alike(1),
    Schema::native("Fold", 1, Fold::read).of(Types::NUMBERS).inputs(2, 4).alike(1).within(PRIVATE),
];

fn col2im<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([columns, size, kernel], attributes) = (node.first(), node.take_unread());
    let count = size.known_dim(0).fixed().or(kernel.known_dim(0).fixed());
    let count =
        count.ok_or_else(|| error!(Unsupported, "the length of its image_shape must be known before the run"))?;
    ensure!((1..crate::limits::MAX_DIMS as i64).contains(&count), ShapeMismatch, "it cannot have {count} spatial dims");
    let (count, geometry) = (count as usize, Geometry::read(node)?);
    geometry.expect_axes(count)?;
    let [strides, dilations, pads] = [Geometry::stride, Geometry::dilation, Geometry::both_pads]
        .map(|number| node.body.list(&geometry.listed(count, number)));
    let stops = (size + pads - (kernel - 1.0) * dilations - 1.0 + strides) / strides;
    let (batch, taps) = (columns.dim(0), call!(ReduceProd(kernel)));
    let by_tap = columns.reshape_to(&[batch, columns.dim(1) / taps, taps, columns.dim(2)]).transpose([0, 3, 2, 1]);
    let inputs = [Some(by_tap.reshape_to(&[batch, stops, columns.dim(1)])), Some(kernel), None, Some(size)];
    node.body.node(OpType::Fold, &inputs, attributes).transpose(inverse_order(&channels_last_order(count + 2))).done()
}

/// Takes windows of `[batch, stops…, groups × taps × channels of a group]`, the dims of the kernel, and
/// optionally a bias and the size of the image. It gives the image with its channels last.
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
            output_padding: super::geometry::steps(reader, "output_padding", 0)?,
            output_shape,
        })
    }

    fn covered(&self, axis: usize, stops: &Dim, kernel: &Dim) -> Result<Dim> {
        let size = self.geometry.covered(axis, stops, kernel)? + self.output_padding.get(axis).copied().unwrap_or(0);
        let overflows = stops.fixed().and(kernel.fixed()).is_some() && size.fixed().is_none();
        ensure!(!overflows, LimitExceeded, "{stops} strides are too far to count");
        Ok(size)
    }

    /// How the windows were taken from the image: its `input` is the size of the image.
    fn axis(&self, axis: usize, size: usize, stops: usize, kernel: usize) -> Result<Axis> {
        let covered = self.covered(axis, &stops.into(), &kernel.into())?;
        let excess = (covered - size).at_least_zero().fixed().unwrap_or(0) as usize;
        let pad_before = match self.geometry.padding {
            Padding::SameUpper => excess / 2,
            Padding::SameLower => excess.div_ceil(2),
            Padding::Stated | Padding::None => self.geometry.pads(axis)[0],
        };
        let (stride, dilation) = (self.geometry.stride(axis), self.geometry.dilation(axis));
        Ok(Axis { input: size, output: stops, kernel, stride, dilation, pad_before, pad_after: 0 })
    }

    fn sum<T: Number>(&self, cx: &mut Context) -> Result<()> {
        let (windows, bias, output) = (cx.values::<T>(0)?, cx.optional_values::<T>(Fold::BIAS)?, cx.output(0)?);
        let ((_, stops, &window_len), (_, size, &channels)) = (parts(cx.dims(0)), parts(output.dims));
        let (kernel, parallel) = (cx.input(1).ints()?, cx.parallel());
        let axes = (0..size.len()).map(|axis| self.axis(axis, size[axis], stops[axis], kernel[axis] as usize));
        let axes = axes.collect::<Result<List<_>>>()?;
        let (across, outer) = axes.split_last().expect("there is a spatial dim");
        let (group_len, width) = (window_len / self.groups, channels / self.groups);
        // Then the taps of a line of a window lie side by side in the image too.
        let adjacent = self.groups == 1 && across.dilation == 1;
        let add_line = |line: usize, part: &Axis, sums: &mut [T], check: &mut CancellationCheck| {
            for_each_window(outer, line, &mut |outer_tap, outer_stop| {
                for stop in stops_on(part).take_while(|_| check.should_continue(part.kernel.min(part.input) * channels))
                {
                    let taps = part.taps_on_input(stop);
                    let window = &windows[(outer_stop * part.output + stop) * window_len..];
                    let together = if adjacent { taps.len().max(1) } else { 1 };
                    for tap in taps.step_by(together) {
                        let (to, from) = (part.place(stop, tap) * channels, (outer_tap * part.kernel + tap) * width);
                        for group in 0..self.groups {
                            let sums = &mut sums[to + group * width..][..together * width];
                            let terms = &window[from + group * group_len..];
                            sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = sum.plus(term));
                        }
                    }
                }
            });
        };
        parallel.for_each_chunk(output.values::<T>()?, (TASK / 4).next_multiple_of(channels), &|start, chunk| {
            match bias {
                Some(bias) => chunk.chunks_exact_mut(channels).for_each(|pixel| pixel.copy_from_slice(bias)),
                None => chunk.fill(T::ZERO),
            }
            let (first, end) = (start / channels, (start + chunk.len()) / channels);
            let check = &mut parallel.cancellation_check();
            for line in first / across.input..end.div_ceil(across.input) {
                let (from, to) = (first.max(line * across.input), end.min((line + 1) * across.input));
                add_line(
                    line,
                    &part_of(across, from % across.input, to - from),
                    &mut chunk[(from - first) * channels..],
                    check,
                );
            }
        });
        Ok(())
    }
}

/// The axis with all but `len` pixels from `first` on counted as padding.
fn part_of(axis: &Axis, first: usize, len: usize) -> Axis {
    Axis { input: len, pad_before: axis.pad_before + first, ..*axis }
}

/// The stops whose windows reach over the image.
fn stops_on(axis: &Axis) -> Range<usize> {
    let first = axis.pad_before.saturating_sub((axis.kernel - 1) * axis.dilation).div_ceil(axis.stride);
    first..(axis.pad_before + axis.input).div_ceil(axis.stride).min(axis.output)
}

/// Calls `visit(tap, stop)` for each tap that falls on a pixel. Pixels and stops are numbered through the batch.
fn for_each_window(axes: &[Axis], pixel: usize, visit: &mut dyn FnMut(usize, usize)) {
    let Some((axis, outer)) = axes.split_last() else { return visit(0, pixel) };
    let part = part_of(axis, pixel % axis.input, 1);
    for_each_window(outer, pixel / axis.input, &mut |outer_tap, outer_stop| {
        for stop in stops_on(&part) {
            part.taps_on_input(stop)
                .for_each(|tap| visit(outer_tap * axis.kernel + tap, outer_stop * axis.output + stop));
        }
    });
}

impl Operator for Fold {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ((batch, stops, window_len), kernel) = (parts(inputs.dims(0)?), inputs.list(1)?);
        let (count, stated) = (stops.len(), inputs.has(Fold::SIZE).then(|| inputs.list(Fold::SIZE)).transpose()?);
        self.geometry.expect_axes(count)?;
        self.geometry.expect_kernel(&kernel)?;
        // Some exporters put the batch and the channels into `output_shape`.
        let fits = kernel.len() == count
            && stated.as_ref().is_none_or(|size| size.len() == count)
            && [0, count].contains(&self.output_padding.len())
            && [0, count, count + 2].contains(&self.output_shape.len());
        ensure!(fits, ShapeMismatch, "its kernel, output_padding and output shape must be for {count} spatial dims");
        let mut dims: Dims = smallvec![batch.clone()];
        for axis in 0..count {
            let covered = self.covered(axis, &stops[axis], &kernel[axis])?;
            dims.push(match (&stated, self.geometry.padding) {
                (Some(size), _) => size[axis].clone(),
                (None, Padding::Stated | Padding::None) => covered,
                _ if self.output_shape.is_empty() => &stops[axis] * self.geometry.stride(axis),
                _ => self.output_shape[self.output_shape.len() - count + axis].into(),
            });
        }
        dims.push(window_len.div_exact(&product(&kernel)));
        inputs.expect_dims(Fold::BIAS, &dims[count + 1..])?;
        one(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in numbers => self.sum::<T>(cx))
    }
}
