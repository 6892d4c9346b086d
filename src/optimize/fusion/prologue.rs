//! Fuses a Concat of channels, and element-wise steps by channel, into the convolution or pool that reads them.
//!
//! Either may be missing, and the steps are any formula, so this is a walk, not a pattern.

use super::conv_chain::as_chain;
use super::elementwise::Chain;
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{Concat, ConvChain, Dim, ElementwiseStep, Prologue, resolve_axis};
use crate::optimize::rewrite::Rewriter;

pub fn fuse(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (chain, mut inputs) =
        as_chain(graph, node).filter(|(chain, _)| chain.prologue.is_none() && !chain.transposes_input)?;
    let images = node.input(0)?;
    let Chain { inputs: operands, steps } =
        formula_of(graph, images).unwrap_or(Chain { inputs: vec![Some(images)], steps: Vec::new() });
    let parts = parts_of(graph, operands[0]?).or_else(|| (!steps.is_empty()).then(|| vec![operands[0]]))?;
    inputs[0] = parts[0];
    inputs.extend(parts[1..].iter().chain(&operands[1..]));
    let chain = ConvChain { prologue: Some(Prologue { parts: parts.len(), steps }), ..chain };
    graph.build(node, |body| body.apply(chain, &body.wires(&inputs)).id)
}

/// The steps that give `images` from others of the same dims, if a prologue can do them.
fn formula_of(graph: &Rewriter, images: VariableId) -> Option<Chain> {
    let node = graph.producer(images).filter(|node| node.outputs.len() == 1)?;
    let (mut chain, dims) = (Chain::of(graph, node).filter(|_| graph.is_read_once(images))?, graph.dims(images)?);
    let dims_of = |input: &Option<VariableId>| graph.dims((*input)?);
    let reads = |steps: &[ElementwiseStep], input: usize| steps.iter().any(|step| step.input() == Some(input));
    // A gate may be the left operand.
    if let [ElementwiseStep::Left(arithmetic, 1), ref later @ ..] = chain.steps[..]
        && dims_of(&chain.inputs[0])? != dims
        && !reads(later, 1)
    {
        chain.inputs.swap(0, 1);
        chain.steps[0] = ElementwiseStep::Right(arithmetic, 1);
    }
    let is_by_channel = |input| dims_of(input).is_some_and(|own| Prologue::takes(own, dims, Dim::eq));
    let fits = dims_of(&chain.inputs[0])? == dims && !reads(&chain.steps, 0);
    (fits && chain.inputs[1..].iter().all(is_by_channel)).then_some(chain)
}

/// The tensors whose channels `images` joins.
fn parts_of(graph: &Rewriter, images: VariableId) -> Option<Vec<Option<VariableId>>> {
    let (node, rank) = (graph.made_by::<Concat>(images)?, graph.fact(images).rank()?);
    let is_last_axis = resolve_axis(node.downcast::<Concat>()?.axis, rank).ok()? + 1 == rank;
    let channels = |part: &Option<VariableId>| graph.dims((*part)?)?.last()?.fixed();
    let fits = node.inputs.len() > 1 && node.inputs.iter().all(|part| channels(part).is_some_and(|count| count > 0));
    (is_last_axis && fits && graph.is_read_once(images)).then(|| node.inputs.clone())
}
