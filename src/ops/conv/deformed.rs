//! Deformable convolution: the taps are sampled where the offsets put them, and one product weighs them.

use super::convolution::Conv;
use super::geometry::{Geometry, Padding};
use super::with_channels_last;
use crate::ops::layout::expect;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::decomposed("DeformConv", 19, deform_conv).inputs(3, 5)];

/// The coordinates of a lattice of `counts` points `steps` apart, as `[points, axes]`.
fn lattice<'a>(counts: Wire<'a>, steps: Vec<i64>) -> Wire<'a> {
    let (body, axes) = (counts.body, steps.len() as i64);
    let numbers = call!(Range(body.scalar(0i64), call!(ReduceProd(counts), keepdims = false), 1)).unsqueeze([1]);
    let spans: Vec<_> = (1..=axes).map(|inner| call!(ReduceProd(counts.slice(0, [inner], [axes])))).collect();
    call!(Mod(numbers / body.concat(&spans, 0), counts)) * body.list(&steps)
}

fn deform_conv<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([images, weights, offsets], geometry) = (node.first(), Geometry::read(node)?);
    let rank = weights.rank().or_else(|_| images.rank())?;
    ensure!(rank >= 3, ShapeMismatch, "its weights have {rank} dims, and must have 3 or more");
    ensure!(geometry.padding == Padding::Stated, Unsupported, "the attribute \"auto_pad\" is not supported");
    let count = rank - 2;
    geometry.expect_axes(count)?;
    geometry.expect_kernel(&(2..rank as i64).map(|axis| weights.known_dim(axis)).collect::<Dims>())?;
    let (groups, sets) = (node.positive("group", Some(1))?, node.positive("offset_group", Some(1))?);
    let [strides, dilations] = [Geometry::stride, Geometry::dilation].map(|number| geometry.listed(count, number));
    let [pads, pads_before] = [Geometry::both_pads, |geometry: &Geometry, axis| geometry.pads(axis)[0]]
        .map(|number| node.body.list(&geometry.listed(count, number)));
    let [axes, sets, unit] = [count, sets, 1].map(|number| node.body.list(&[number as i64]));

    let (batch, channels) = (images.dim(0), images.dim(1));
    let (size, kernel) = (call!(Shape(images), start = 2), call!(Shape(weights), start = 2));
    let room = size + pads - (kernel - 1.0) * node.body.list(&dilations) - 1.0;
    let stops = (room + node.body.list(&strides)) / node.body.list(&strides);
    let (taps, pixels) = (call!(ReduceProd(kernel)), call!(ReduceProd(stops)));
    let by_stop = |x: Wire<'a>, name, last| {
        let x = expect(x, name, &[batch, sets * taps * last, stops]);
        x.reshape_to(&[batch * sets, taps, last, pixels]).transpose([0, 3, 1, 2])
    };
    let [origins, taps_apart] = [lattice(stops, strides) - pads_before, lattice(kernel, dilations)];
    let points = origins.cast(images.dtype()).unsqueeze([1])
        + taps_apart.cast(images.dtype())
        + by_stop(offsets, "offset", axes);

    with_channels_last(images.reshape_to(&[batch * sets, channels / sets, size]), rank, |images| {
        let samples = call!(ChannelsLastSample(images, points), in_pixels = true);
        let samples = node.optional(4).map_or(samples, |mask| samples * by_stop(mask, "mask", unit));
        let windows = samples.reshape_to(&[batch, sets, pixels, taps, channels / sets]).transpose([0, 2, 1, 4, 3]);
        let weights = weights.reshape_to(&[weights.dim(0), weights.dim(1) * taps, node.body.list(&vec![1i64; count])]);
        let windows = windows.reshape_to(&[batch, stops, channels * taps]);
        node.body.apply(Conv::with_groups(groups), &[Some(windows), Some(weights), node.optional(3)])
    })?
    .done()
}
