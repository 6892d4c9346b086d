//! Fuses scales, biases, residuals and activations into the GEMM or convolution before them.

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{Dim, FusedEpilogue, TakesEpilogue, Wire, call};
use crate::optimize::rewrite::pattern::{Match, Pattern, Var, any_unary, constant, node, var};
use crate::optimize::rewrite::{Fusion, Rewriter};
use crate::tensor::DType;

pub const SCALE: Fusion =
    Fusion { name: "a scale into the weights", pattern: || gemm() * constant(OPERAND), replace: fuse_scale };
pub const ADD: Fusion =
    Fusion { name: "a bias into MatMul or Conv", pattern: || gemm() + var(OPERAND), replace: fuse_add };
pub const ACTIVATION: Fusion =
    Fusion { name: "an activation into MatMul or Conv", pattern: || any_unary(gemm()), replace: fuse_activation };

const GEMM: Var = Var(0);
const OPERAND: Var = Var(1);

const WEIGHTS: usize = 1;
const BIAS: usize = FusedEpilogue::BIAS;
const RESIDUAL: usize = FusedEpilogue::RESIDUAL;

const READ_ELSEWHERE: &str = "other nodes read the result without it";

/// A node of float32 whose epilogue can take more steps.
fn gemm() -> Pattern {
    node(|graph, node| open_epilogue(graph, node).is_some() && graph.fact(node.outputs[0]).dtype() == DType::F32, [])
        .bind(GEMM)
}

fn open_epilogue<'a>(graph: &TypedGraph, node: &'a TypedNode) -> Option<&'a dyn TakesEpilogue> {
    graph.query(node, |operator, inputs| operator.open_epilogue(inputs))
}

fn fuse_activation(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let (gemm, activation) = (found.node(GEMM), graph.activation_of(found.root)?);
    graph.require(graph.is_read_once(found[GEMM]), READ_ELSEWHERE)?;
    let fused = gemm.with_operator(open_epilogue(graph, gemm)?.with_activation(activation));
    graph.copy(&fused, &gemm.inputs)
}

fn fuse_scale(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let gemm = Some(found.node(GEMM)).filter(|gemm| gemm.input(RESIDUAL).is_none())?;
    let weights = graph.fact(gemm.input(WEIGHTS)?).constant().filter(|weights| weights.dtype() == DType::F32)?;
    channels_of_constant(graph, found)?;
    graph.require(graph.is_read_once(found[GEMM]), READ_ELSEWHERE)?;
    let factors = graph.fact(found[OPERAND]).constant()?;
    for id in [WEIGHTS, BIAS].into_iter().filter_map(|input| gemm.input(input)) {
        let can_scale = graph.context.can_scale(graph.fact(id).constant()?, factors);
        graph.require(can_scale, "the scaled weights could overflow or underflow")?;
    }
    let mut along_channels = vec![1; weights.dims().len()];
    along_channels[open_epilogue(graph, gemm)?.output_channel_axis()] = -1;
    with_inputs(graph, found, |inputs, factors| {
        inputs[WEIGHTS] = inputs[WEIGHTS].map(|weights| weights * factors.reshape(along_channels));
        inputs[BIAS] = inputs[BIAS].map(|bias| bias * factors.reshape([-1]));
    })
}

fn fuse_add(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    match channels_of_constant(graph, found) {
        Some(channels) => fuse_bias(graph, found, channels),
        None => fuse_residual(graph, found),
    }
}

fn fuse_bias(graph: &mut Rewriter, found: &Match, channels: i64) -> Option<VariableId> {
    graph.require(graph.is_read_once(found[GEMM]), READ_ELSEWHERE)?;
    // A bias is added before the residual, and some kernels start their sums from it.
    let is_moderate = graph.context.are_moderate_terms(graph.fact(found[OPERAND]).constant()?);
    graph.require(is_moderate, "it is so large that adding it earlier would change the rounding")?;
    with_inputs(graph, found, |inputs, term| {
        inputs[BIAS] = Some(call!(Expand(term.reshape([-1]), [channels])).plus(inputs[BIAS]));
    })
}

fn fuse_residual(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    // A term that turns out to broadcast is still added rightly, but slowly.
    let (dims, term_dims) = (graph.dims(found[GEMM])?, graph.dims(found[OPERAND])?);
    let is_one = |dims: &[Dim], from_end: usize| dims.iter().rev().nth(from_end).is_none_or(|dim| dim.is(1));
    let may_match =
        (0..dims.len().max(term_dims.len())).all(|from_end| is_one(dims, from_end) == is_one(term_dims, from_end));
    if !may_match || found.node(GEMM).input(RESIDUAL).is_some() || !graph.is_read_once(found[GEMM]) {
        return None;
    }
    with_inputs(graph, found, |inputs, term| inputs[RESIDUAL] = Some(term))
}

/// The number of output channels, if the operand is a constant with a value for each, or one for all.
fn channels_of_constant(graph: &Rewriter, found: &Match) -> Option<i64> {
    let dims = graph.dims(found[GEMM])?;
    dims.last()?.fixed().filter(|_| (0..2).any(|trailing| graph.is_constant_along(found[OPERAND], dims, trailing)))
}

/// Adds the GEMM again, after `change` has been given its inputs and the operand.
fn with_inputs(
    graph: &mut Rewriter,
    found: &Match,
    change: impl for<'a> FnOnce(&mut [Option<Wire<'a>>], Wire<'a>),
) -> Option<VariableId> {
    let gemm = found.node(GEMM);
    graph.build(gemm, |body| {
        let mut inputs = body.wires(&gemm.inputs);
        inputs.resize(inputs.len().max(RESIDUAL + 1), None);
        change(&mut inputs, body.wire(found[OPERAND]));
        body.copy(gemm, &inputs)[0].id
    })
}
