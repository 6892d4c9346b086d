//! `DeformConv`: samples the input at each tap's offset position, and then applies the weights as a 1×1 convolution.

use super::convolution::Conv;
use super::geometry::{Geometry, Padding};
use super::with_channels_last;
use crate::ops::layout::expect;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::decomposed("DeformConv", 19, deform_conv).inputs(3, 5)];

/// The coordinates of a regular grid, as `[points, axes]`. Along each axis it has `counts` points, `steps` apart.
fn grid<'a>(counts: Wire<'a>, steps: Vec<i64>) -> Wire<'a> {
    let (body, axes) = (counts.body, steps.len() as i64);
    let indices = call!(Range(body.scalar(0i64), call!(ReduceProd(counts), keepdims = false), 1)).unsqueeze([1]);
    let spans: Vec<_> = (1..=axes).map(|inner| call!(ReduceProd(counts.slice(0, [inner], [axes])))).collect();
    call!(Mod(indices / body.concat(&spans, 0), counts)) * body.list(&steps)
}

fn deform_conv<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([images, weights, offsets], geometry) = (node.first(), Geometry::read(node)?);
    let rank = weights.rank().or_else(|_| images.rank())?;
    ensure!(rank >= 3, ShapeMismatch, "its weights have {rank} dims, and must have 3 or more");
    ensure!(geometry.padding == Padding::Explicit, Unsupported, "the attribute \"auto_pad\" is not supported");
    let spatial_rank = rank - 2;
    geometry.check_axes(spatial_rank)?;
    geometry.check_kernel(&(2..rank as i64).map(|axis| weights.known_dim(axis)).collect::<Dims>())?;
    let (groups, offset_groups) = (node.positive("group", Some(1))?, node.positive("offset_group", Some(1))?);
    let [strides, dilations] =
        [Geometry::stride, Geometry::dilation].map(|getter| geometry.per_axis(spatial_rank, getter));
    let [pads, pads_before] = [Geometry::total_pad, |geometry: &Geometry, axis| geometry.pads(axis)[0]]
        .map(|getter| node.body.list(&geometry.per_axis(spatial_rank, getter)));
    let [axes, offset_groups, unit] = [spatial_rank, offset_groups, 1].map(|count| node.body.list(&[count as i64]));

    let (batch, channels) = (images.dim(0), images.dim(1));
    let (size, kernel) = (call!(Shape(images), start = 2), call!(Shape(weights), start = 2));
    let slack = size + pads - (kernel - 1.0) * node.body.list(&dilations) - 1.0;
    let output_size = (slack + node.body.list(&strides)) / node.body.list(&strides);
    let (taps, pixels) = (call!(ReduceProd(kernel)), call!(ReduceProd(output_size)));
    let per_output_pixel = |x: Wire<'a>, name, last| {
        let x = expect(x, name, &[batch, offset_groups * taps * last, output_size]);
        x.reshape_to(&[batch * offset_groups, taps, last, pixels]).transpose([0, 3, 1, 2])
    };
    let [origins, tap_offsets] = [grid(output_size, strides) - pads_before, grid(kernel, dilations)];
    let points = origins.cast(images.dtype()).unsqueeze([1])
        + tap_offsets.cast(images.dtype())
        + per_output_pixel(offsets, "offset", axes);

    with_channels_last(images.reshape_to(&[batch * offset_groups, channels / offset_groups, size]), rank, |images| {
        let samples = call!(ChannelsLastGridSample(images, points), in_pixels = true);
        let samples = node.optional(4).map_or(samples, |mask| samples * per_output_pixel(mask, "mask", unit));
        let windows = samples
            .reshape_to(&[batch, offset_groups, pixels, taps, channels / offset_groups])
            .transpose([0, 2, 1, 4, 3]);
        let weights =
            weights.reshape_to(&[weights.dim(0), weights.dim(1) * taps, node.body.list(&vec![1i64; spatial_rank])]);
        let windows = windows.reshape_to(&[batch, output_size, channels * taps]);
        node.body.apply(Conv::with_groups(groups), &[Some(windows), Some(weights), node.optional(3)])
    })?
    .done()
}
