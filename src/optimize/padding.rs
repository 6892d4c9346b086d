//! Moving a padding with zeros into the convolution after it.

use super::rewrite::Rewriter;
use crate::graph::{Attribute, VariableId};
use crate::infer::TypedNode;
use crate::ops::axes_within;

pub fn fuse_padding(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let pad = graph.made_by(node.input(0).filter(|_| node.is("ChannelsLastConv"))?, "Pad")?;
    let says =
        |node: &TypedNode, name, default: &str| node.attributes.get(name).is_none_or(|value| *value == default.into());
    let with_zeros =
        says(pad, "mode", "constant") && pad.input(2).is_none_or(|id| graph.fact(id).single() == Some(0.0));
    let (rank, widths) = (graph.fact(pad.input(0)?).rank()?, graph.ints(pad.input(1)?)?);
    let axes =
        pad.input(3).map_or_else(|| Some((0..rank).collect()), |axes| axes_within(&graph.ints(axes)?, rank).ok())?;
    let count = rank.checked_sub(2)?;
    let mut pads = match node.attributes.get("pads") {
        Some(Attribute::Ints(pads)) => pads.to_vec(),
        _ => vec![0; 2 * count],
    };
    if !with_zeros || !says(node, "auto_pad", "NOTSET") || pads.len() != 2 * count || widths.len() != 2 * axes.len() {
        return None;
    }
    for (at, &width) in widths.iter().enumerate().filter(|&(_, &width)| width != 0) {
        let spatial = axes[at % axes.len()].checked_sub(1).filter(|&axis| axis < count && width > 0)?;
        let total = &mut pads[at / axes.len() * count + spatial];
        *total = total.checked_add(width)?;
    }
    let inputs = [pad.input(0)].into_iter().chain(node.inputs[1..].iter().copied()).collect();
    graph.build(node, |body| body.0.node(node.schema.name, inputs, node.attributes.clone().with("pads", pads), 1)[0])
}
