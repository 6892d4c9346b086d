//! Makes the Transposes that did not cancel cheaper.

use super::conv_chain::{as_chain, may_be_large};
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{ConvChain, call, channels_last_order};
use crate::optimize::rewrite::{Rewriter, Transposed};

/// One that moves only dims of 1 needs no copy.
pub fn as_view(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let Transposed { source, order } = Transposed::by(graph, node)?;
    let dims = graph.dims(source)?;
    let is_unit = |axis: i64| dims[axis as usize].is(1);
    let (from, to): (Vec<i64>, Vec<i64>) = order.iter().copied().zip(0..).filter(|&(axis, _)| is_unit(axis)).unzip();
    if from.is_empty() || !order.iter().filter(|&&axis| !is_unit(axis)).is_sorted() {
        return None;
    }
    graph.build(node, |body| call!(Squeeze(body.wire(source), from)).unsqueeze(to).id)
}

/// A chain of convolutions transposes its large input or output itself, a band at a time.
pub fn into_chain(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let suits = |images: VariableId| {
        let has_channels = graph.dims(images).and_then(|dims| dims.last()?.fixed()).is_some_and(|count| count > 1);
        has_channels && graph.is_read_once(images) && may_be_large(graph, images)
    };
    let (chain, inputs) = if let Some(found) = Transposed::by(graph, node) {
        let (chain, inputs) = as_chain(graph, graph.producer(found.source)?)?;
        let applies = found.is_to_channels_first() && suits(found.source) && !chain.transposes_output;
        applies.then_some((ConvChain { transposes_output: true, ..chain }, inputs))?
    } else {
        let (chain, mut inputs) = as_chain(graph, node)?;
        let Transposed { source, order } = Transposed::of(graph, node.input(0).filter(|&images| suits(images))?)?;
        inputs[0] = Some(source);
        let applies = order == channels_last_order(order.len()) && chain.prologue.is_none();
        applies.then_some((ConvChain { transposes_input: true, ..chain }, inputs))?
    };
    graph.build(node, |body| body.apply(chain, &body.wires(&inputs)).id)
}
