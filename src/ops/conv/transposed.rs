//! `ConvTranspose`. In general, a 1×1 convolution computes each input pixel's window, and col2im sums the windows.

use super::convolution::Conv;
use super::geometry::{Geometry, Padding};
use super::{polyphase, with_channels_last};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::decomposed("ConvTranspose", 1, conv_transpose).inputs(2, 3)];

fn conv_transpose<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([images, weights], groups) = (node.first(), node.positive("group", Some(1))? as i64);
    let (rank, channels) = (weights.rank().or_else(|_| images.rank())?, weights.known_dim(0));
    ensure!(rank >= 3, ShapeMismatch, "its weights have {rank} dims, and must have 3 or more");
    ensure!(
        !images.known_dim(1).differs(&channels) && channels.fixed().is_none_or(|channels| channels % groups == 0),
        ShapeMismatch,
        "weights for {channels} channels in {groups} groups do not fit {} channels",
        images.known_dim(1)
    );
    let (attributes, kernel) = (node.take_unread(), call!(Shape(weights), start = 2));
    let (taps, group_count) = (call!(ReduceProd(kernel)), node.body.list(&[groups]));
    let (group_inputs, group_outputs) = (weights.dim(0) / group_count, weights.dim(1));
    let by_group = weights.reshape_to(&[group_count, group_inputs, group_outputs, taps]);

    if let Some(dims) = weights.fact().fixed_dims() {
        let geometry = Geometry::read(node)?;
        geometry.check_axes(rank - 2)?;
        geometry.check_kernel(&dims_of(&dims[2..]))?;
        if let Some(attributes) = as_plain_convolution(node, &geometry, &dims[2..])? {
            let flipped = call!(Slice(by_group.transpose([0, 2, 1, 3]), [-1], [i64::MIN], [3], [-1]));
            let weights = flipped.reshape_to(&[group_count * group_outputs, group_inputs, kernel]);
            return node.body.node(OpType::Conv, &[Some(images), Some(weights), node.optional(2)], attributes).done();
        }
        if let Some(result) = polyphase::lower(node, &geometry, &dims)? {
            return result.done();
        }
    }
    with_channels_last(images, rank, |images| {
        let is_depthwise = channels.is(groups) && weights.known_dim(1).is(1) && images.known_dim(-1).is(groups);
        let (windows, groups) = if is_depthwise {
            let products = images.unsqueeze([-2]) * by_group.reshape_to(&[group_count, taps]).transpose([1, 0]);
            (products.reshape_to(&[call!(Shape(images), end = -1), taps * group_count]), 1)
        } else {
            let dims = [group_count * taps * group_outputs, group_inputs, node.body.list(&vec![1i64; rank - 2])];
            let weights = by_group.transpose([0, 3, 2, 1]).reshape_to(&dims);
            (node.body.apply(Conv::with_groups(groups as usize), &[Some(images), Some(weights)]), groups)
        };
        node.body.node(OpType::Fold, &[Some(windows), Some(kernel), node.optional(2)], attributes.with("group", groups))
    })?
    .done()
}

/// With strides of 1, a transposed convolution equals a convolution with flipped weights, which needs no memory for the
/// windows. Returns that convolution's attributes, or `None` if it does not apply or would need negative pads.
fn as_plain_convolution(node: &Decomposition, geometry: &Geometry, kernel: &[usize]) -> Result<Option<Attributes>> {
    let is_equivalent = matches!(geometry.padding, Padding::Explicit | Padding::Valid)
        && (0..kernel.len()).all(|axis| geometry.stride(axis) == 1)
        && node.list::<i64>("output_shape")?.is_empty()
        && node.list::<i64>("output_padding")?.iter().all(|&pixels| pixels == 0);
    let pad = |(side, axis): (usize, usize)| {
        let full_pad = kernel[axis].checked_sub(1)?.checked_mul(geometry.dilation(axis))?;
        i64::try_from(full_pad.checked_sub(geometry.pads(axis)[side])?).ok()
    };
    let sides = (0..2).flat_map(|side| (0..kernel.len()).map(move |axis| (side, axis)));
    let Some(pads) = sides.map(pad).collect::<Option<Vec<_>>>().filter(|_| is_equivalent) else { return Ok(None) };
    let attributes = Attributes::default().with("pads", pads).with("group", node.get_or("group", 1i64)?);
    Ok(Some(attributes.with("dilations", geometry.per_axis(kernel.len(), Geometry::dilation))))
}
