//! Joining convolutions and pools that would pass large images through memory, and moving an
//! activation into the copy that pads the convolution after it.

use std::sync::Arc;

use cameo_kernels::conv::chain::{BAND_LEN, MAX_STAGES};
use cameo_kernels::window::MAX_AXES;

use super::rewrite::{Rewriter, int_attribute};
use crate::graph::{Attribute, Attributes, VariableId};
use crate::infer::{Action, TypedNode};
use crate::ops::{Facts, FusedEpilogue, STAGE_INPUTS, product};
use crate::tensor::DType;

/// Whether it is a convolution or a pool that the chain's kernel runs.
fn is_stage(graph: &Rewriter, node: &TypedNode) -> bool {
    let output = graph.fact(node.outputs[0]);
    let served = node.outputs.len() == 1
        && output.dtype() == DType::F32
        && output.rank().is_some_and(|rank| rank <= 2 + MAX_AXES);
    served
        && match node.schema.name {
            "ChannelsLastPool" => node.attributes.get("taken") != Some(&"sum".into()),
            "ChannelsLastConv" => node.attributes.get("winograd_tile").is_none(),
            _ => false,
        }
}

pub fn activate_while_padding(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let is_padded = matches!(node.attributes.get("pads")?, Attribute::Ints(pads) if pads.iter().any(|&pad| pad > 0));
    let copies = node.is("ChannelsLastConv") && is_padded && int_attribute(node, "group", 1) == 1;
    let is_line = node.attributes.get("winograd_tile").is_some() && graph.fact(node.outputs[0]).rank() == Some(3);
    let served = copies && (is_line || is_stage(graph, node));
    let input = node.input(0).filter(|&input| served && graph.is_read_once(input))?;
    let before = graph.producer(input).filter(|_| node.attributes.get("format").is_none())?;
    let Action::Operator(operator) = &before.action else { return None };
    let activation = operator.activation(&Facts::new(&graph.facts_of(&before.inputs), 1))?;
    let inputs: Vec<_> = [before.input(0)].into_iter().chain(node.inputs[1..].iter().copied()).collect();
    graph.remake(node, node.schema.name, &inputs, node.attributes.clone().with("input_activation", activation))
}

pub fn chain_windows(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let is_link = |node: &TypedNode| {
        let fits = |residual| {
            graph.dims(residual) == graph.dims(node.outputs[0])
                && graph.dims(residual) == bare_dims(graph, node).as_deref()
        };
        is_stage(graph, node) && node.input(FusedEpilogue::RESIDUAL).is_none_or(fits)
    };
    let between = node.input(0).filter(|&between| is_link(node) && graph.is_read_once(between))?;
    if product(graph.dims(between)?.get(1..)?).fixed().is_some_and(|len| len as usize <= BAND_LEN) {
        return None;
    }
    let before = graph.producer(between)?;
    let mut stages = match before.attributes.get("stages") {
        Some(Attribute::Nodes(stages)) if stages.len() < MAX_STAGES => stages.to_vec(),
        _ => vec![is_link(before).then(|| (before.schema.name, before.attributes.clone()))?],
    };
    let mut inputs = before.inputs.to_vec();
    inputs.resize(1 + stages.len() * STAGE_INPUTS, None);
    inputs.extend(&node.inputs[1..]);
    stages.push((node.schema.name, node.attributes.clone()));
    graph.remake(node, "ConvChain", &inputs, Attributes::default().with("stages", Attribute::Nodes(Arc::from(stages))))
}

/// The dims of a convolution's result before its residual is added.
fn bare_dims(graph: &Rewriter, node: &TypedNode) -> Option<crate::ops::Dims> {
    let Action::Operator(operator) = &node.action else { return None };
    operator.infer(&Facts::new(&graph.facts_of(&node.inputs[..FusedEpilogue::BIAS]), 1)).ok()?.swap_remove(0)
}
