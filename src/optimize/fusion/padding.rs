//! Fuses a Pad of zeros into the Conv after it.

use crate::graph::VariableId;
use crate::ops::{Conv, Instance, Pad};
use crate::optimize::rewrite::pattern::{Match, Op};
use crate::optimize::rewrite::{Fusion, Rewriter};

pub const PAD_INTO_CONV: Fusion = Fusion { name: "Pad into Conv", pattern: || CONV.of([PAD.of([])]), replace: fuse };

const CONV: Op<Conv> = Op::new(0);
const PAD: Op<Pad> = Op::new(1);

fn fuse(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let ((conv_node, conv), (pad_node, pad)) = (found.get(CONV), found.get(PAD));
    let pads = graph.query(pad_node, |_, inputs| pad.zero_padding(inputs));
    let pads = graph.require_some(pads, "it does not pad with zeros, or by constant amounts")?;
    let spatial = if let [[0, 0], spatial @ .., [0, 0]] = &pads[..] { Some(spatial) } else { None };
    let spatial = graph.require_some(spatial, "it pads the batch or the channels")?;
    let geometry =
        graph.require_some(conv.geometry.with_added_padding(spatial), "it crops, or the Conv has auto_pad")?;

    let padded_conv = conv_node.with_operator(Instance::new(Conv { geometry, ..conv.clone() }));
    graph.copy(&padded_conv, &[&pad_node.inputs[..1], &conv_node.inputs[1..]].concat())
}
