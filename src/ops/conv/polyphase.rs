//! A strided `ConvTranspose` as a plain convolution, with a set of filters for each phase of the stride.
//!
//! Output pixel `q × stride + p` gets only the taps `p`, `p + stride` and so on. So nothing is summed afterwards, and no
//! memory is needed beyond the size of the output.

use super::geometry::{Geometry, Padding, read_sizes};
use super::{channels_last_order, with_channels_last};
use crate::ops::inverse_order;
use crate::ops::prelude::*;

struct Axis {
    stride: i64,
    /// Those of one phase.
    taps: i64,
    /// The plain convolution's.
    pads: [i64; 2],
    /// The output pixels to drop at each end.
    crops: [i64; 2],
}

impl Axis {
    /// `None` unless all phases have as many taps, since a tap of zero would spread a NaN.
    fn new(geometry: &Geometry, axis: usize, kernel: usize, output_padding: usize) -> Option<Axis> {
        let (stride, [before, after]) = (geometry.stride(axis), geometry.pads(axis));
        let (taps, dropped) = (kernel / stride, [before, after.checked_sub(output_padding)?]);
        (kernel.is_multiple_of(stride) && dropped[0] + dropped[1] < kernel).then(|| Axis {
            stride: stride as i64,
            taps: taps as i64,
            pads: dropped.map(|pixels| (taps - 1 - pixels / stride) as i64),
            crops: dropped.map(|pixels| (pixels % stride) as i64),
        })
    }
}

/// `None` if the method does not apply. `dims` are those of the weights, and must fit `geometry`.
pub fn lower<'a>(node: &Decomposition<'a>, geometry: &Geometry, dims: &[usize]) -> Result<Option<Wire<'a>>> {
    let (groups, output_padding) = (node.positive("group", Some(1))?, read_sizes(node, "output_padding", 0)?);
    let (kernel, is_depthwise) = (&dims[2..], dims[..2] == [groups, 1]);
    let applies = (groups == 1 || is_depthwise)
        && kernel.len() <= cameo_kernels::conv::window::MAX_AXES
        && !dims.contains(&0)
        && geometry.max_dilation() == 1
        && matches!(geometry.padding, Padding::Explicit | Padding::Valid)
        && [0, kernel.len()].contains(&output_padding.len())
        && node.list::<i64>("output_shape")?.is_empty();
    let axis = |axis: usize| Axis::new(geometry, axis, kernel[axis], output_padding.get(axis).copied().unwrap_or(0));
    let Some(axes) = (0..kernel.len()).map(axis).collect::<Option<Vec<_>>>().filter(|_| applies) else {
        return Ok(None);
    };
    let (rank, phases) = (dims.len(), axes.iter().map(|axis| axis.stride).product::<i64>());
    let channels = (groups * dims[1]) as i64;
    let (filters, bias) = (filters(node.input(1), dims, &axes, phases * channels), node.optional(2));
    let pads = Vec::from_iter([0, 1].into_iter().flat_map(|side| axes.iter().map(move |axis| axis.pads[side])));
    let attributes = Attributes::default().with("pads", pads);
    let result = with_channels_last(node.input(0), rank, |images| {
        // Each phase of a depthwise filter needs a channel of its own.
        let copies = Vec::from_iter((1..=rank).map(|axis| if axis == rank { phases } else { 1 }));
        let (images, groups) = if groups == 1 { (images, 1) } else { (call!(Tile(images, copies)), phases * channels) };
        let images = images.transpose(inverse_order(&channels_last_order(rank)));
        let inputs = [Some(images), Some(filters), bias.map(|bias| call!(Tile(bias, [phases])))];
        let by_phase = node.body.node(OpType::Conv, &inputs, attributes.with("group", groups));
        interleave(by_phase.transpose(channels_last_order(rank)), &axes, channels)
    });
    result.map(Some)
}

/// Weights of `[phases × output channels, input channels of a group, taps…]`, with the taps reversed.
fn filters<'a>(weights: Wire<'a>, dims: &[usize], axes: &[Axis], count: i64) -> Wire<'a> {
    let split = axes.iter().flat_map(|axis| [axis.taps, axis.stride]);
    let by_phase = weights.reshape(Vec::from_iter([dims[0] as i64, dims[1] as i64].into_iter().chain(split)));
    let every_other = |first: i64| (first..).step_by(2).take(axes.len());
    let ordered = by_phase.transpose(Vec::from_iter(every_other(3).chain([1, 0]).chain(every_other(2))));
    let taps = axes.iter().map(|axis| axis.taps);
    let flipped = call!(Slice(ordered.reshape([count, -1, taps.clone().product()]), [-1], [i64::MIN], [2], [-1]));
    flipped.reshape(Vec::from_iter([count, -1].into_iter().chain(taps)))
}

/// From `[batch, positions…, phases × channels]` to the output images, channels last.
fn interleave<'a>(by_phase: Wire<'a>, axes: &[Axis], channels: i64) -> Wire<'a> {
    if let [Axis { stride, crops: [0, 0], .. }] = *axes {
        let body = by_phase.body;
        return by_phase.reshape_to(&[by_phase.dim(0), by_phase.dim(1) * body.list(&[stride]), body.list(&[channels])]);
    }
    let strides = Vec::from_iter(axes.iter().map(|axis| axis.stride));
    call!(
        InterleavePhases(by_phase),
        strides = strides,
        crops = Vec::from_iter(axes.iter().flat_map(|axis| axis.crops))
    )
}
