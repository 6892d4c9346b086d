//! Keeping images channels-last throughout.
//!
//! Each convolution and pool is lowered between two Transposes. This pass sinks a Transpose past the nodes that can work
//! in any layout, until it meets its inverse.

mod groups;
mod sink;

use std::collections::HashSet;

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{LayerNorm, Reshape, ShapeOf, Transpose};
use crate::optimize::rewrite::{PassContext, Transposed, rewrite_outputs};

pub fn sink_transposes(graph: &mut TypedGraph, context: &PassContext) {
    let wanted = wanted_channels_last(graph);
    rewrite_outputs(graph, context, |graph, node| {
        // A move that gains nothing by itself is made only if another Transpose lies ahead, to cancel this one.
        let is_wanted = node.outputs.iter().any(|output| wanted.contains(output));
        let output = if node.is::<Transpose>() {
            sink::into_transpose(graph, node)
        } else if node.is::<ShapeOf>() {
            sink::into_shape(graph, node)
        } else if is_wanted && node.is::<LayerNorm>() {
            groups::past_group_norm(graph, node)
        } else if is_wanted && node.is::<Reshape>() {
            groups::past_group_norm(graph, node).or_else(|| groups::past_reshape(graph, node))
        } else {
            return sink::past_node(graph, node, is_wanted);
        };
        output.map(|output| vec![output])
    });
}

/// The variables from which a Transpose could sink all the way to one that moves the channels.
fn wanted_channels_last(graph: &mut TypedGraph) -> HashSet<VariableId> {
    let (nodes, mut wanted) = (graph.take_needed_nodes(), HashSet::new());
    for node in nodes.iter().rev() {
        let moves_channels =
            Transposed::by(graph, node).is_some_and(|found| matches!(found.order[..], [0, second, ..] if second > 1));
        if moves_channels || is_passable(node) && node.outputs.iter().any(|output| wanted.contains(output)) {
            wanted.extend(node.inputs.iter().flatten());
        }
    }
    nodes.into_iter().for_each(|node| graph.push(node));
    wanted
}

fn is_passable(node: &TypedNode) -> bool {
    let has_any_layout = node.operator().is_some_and(|operator| operator.any_layout().is_some());
    node.schema.elementwise || has_any_layout || node.is::<Reshape>() || node.is::<LayerNorm>()
}
