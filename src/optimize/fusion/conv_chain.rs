//! Fuses convolutions and pools that would pass large images through memory, and fuses an activation into the copy that
//! pads the convolution after it.

use cameo_kernels::Isa;
use cameo_kernels::conv::chain::{BAND_LEN, MIN_WINOGRAD_LEN};
use cameo_kernels::conv::window::MAX_AXES;
use cameo_kernels::conv::{InputTransform, Winograd2d};

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{Conv, ConvChain, Facts, FusedEpilogue, Instance, Pool, Stage, product};
use crate::optimize::rewrite::pattern::{Match, Op, Pattern, Var, any_unary, node, one_of, op_if, var};
use crate::optimize::rewrite::{Fusion, Rewriter};
use crate::tensor::DType;

pub const INPUT_ACTIVATION: Fusion = Fusion {
    name: "an activation into the Conv after it",
    pattern: || CONV.of_if(copies_its_input, [any_unary(var(X)).bind(BEFORE)]),
    replace: fuse_input_activation,
};

pub const CHAIN: Fusion = Fusion { name: "a chain of convolutions", pattern: chain_pattern, replace: fuse_chain };

const CONV: Op<Conv> = Op::new(0);
const BEFORE: Var = Var(1);
const X: Var = Var(2);

fn copies_its_input(conv: &Conv) -> bool {
    conv.geometry.has_explicit_padding() && conv.groups == 1 && conv.input_transform == InputTransform::Identity
}

fn fuse_input_activation(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let (node, conv) = found.get(CONV);
    let has_copy = match conv.winograd_tile {
        Some(_) => graph.fact(found.output()).rank() == Some(3),
        None => as_stage(graph, node).is_some(),
    };
    if !has_copy || !graph.is_read_once(found[BEFORE]) {
        return None;
    }
    let input_transform = InputTransform::Activation(graph.activation_of(found.node(BEFORE))?);
    let fused = node.with_operator(Instance::new(Conv { input_transform, ..conv.clone() }));
    graph.copy(&fused, &[&[Some(found[X])], &node.inputs[1..]].concat())
}

fn chain_pattern() -> Pattern {
    let open_chain = op_if::<ConvChain>(|chain| chain.stages.len() < ConvChain::MAX_STAGES, []);
    node(is_link, [one_of([open_chain, node(is_link, [])]).bind(BEFORE)])
}

fn fuse_chain(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let (before, between) = (found.node(BEFORE), found[BEFORE]);
    if !may_be_large(graph, between) || !graph.is_read_once(between) {
        return None;
    }
    let (mut chain, mut inputs) = as_chain(graph, before)?;
    let stage = as_stage(graph, found.root)?;
    // Each thread would compute whole tiles again for windows that overlap.
    let has_winograd =
        chain.stages.iter().any(|stage| matches!(stage, Stage::Conv(conv) if conv.winograd_tile.is_some()));
    let reads_once = match &stage {
        Stage::Conv(conv) => {
            let is_pointwise = graph.dims(found.root.input(1)?)?.iter().skip(2).all(|taps| taps.is(1));
            is_pointwise && conv.geometry.max_stride() == 1 && !conv.geometry.has_explicit_padding()
        }
        Stage::Pool(pool) => pool.has_adjacent_windows(),
    };
    if has_winograd && !reads_once {
        return None;
    }
    inputs.extend(&found.root.inputs[1..]);
    chain.stages.push(stage);
    graph.build(found.root, |body| body.apply(chain, &body.wires(&inputs)).id)
}

/// Whether one of these images may not fit in the cache.
pub fn may_be_large(graph: &TypedGraph, images: VariableId) -> bool {
    may_exceed(graph, images, BAND_LEN)
}

fn may_exceed(graph: &TypedGraph, images: VariableId, limit: usize) -> bool {
    let len = graph.fact(images).dims.as_deref().and_then(|dims| dims.get(1..)).map(product);
    len.is_some_and(|len| len.fixed().is_none_or(|len| len as usize > limit))
}

/// Whether the images of a Winograd convolution may be large, and its weights are not.
fn winograd_suits_bands(graph: &TypedGraph, node: &TypedNode, tile: usize) -> Option<bool> {
    let &[outputs, inputs, 3, 3] = graph.fact(node.input(1)?).constant()?.dims() else { return None };
    let is_large =
        [node.input(0)?, node.outputs[0]].into_iter().any(|images| may_exceed(graph, images, MIN_WINOGRAD_LEN));
    Some(is_large && Winograd2d { isa: Isa::best(), inputs, outputs, tile }.has_cached_weights())
}

fn is_link(graph: &TypedGraph, node: &TypedNode) -> bool {
    as_stage(graph, node).is_some() && has_plain_residual(graph, node)
}

/// A chain, or a node that could be one on its own, and its inputs as a chain's.
pub fn as_chain(graph: &TypedGraph, node: &TypedNode) -> Option<(ConvChain, Vec<Option<VariableId>>)> {
    let chain = match node.downcast::<ConvChain>() {
        Some(chain) => chain.clone(),
        None if is_link(graph, node) => ConvChain { stages: vec![as_stage(graph, node)?], ..ConvChain::default() },
        None => return None,
    };
    let mut inputs = node.inputs.clone();
    inputs.resize(inputs.len().max(1 + chain.stages.len() * ConvChain::STAGE_INPUTS), None);
    Some((chain, inputs))
}

/// Its operator, if it is a convolution or a pool that the chain's kernel runs.
fn as_stage(graph: &TypedGraph, node: &TypedNode) -> Option<Stage> {
    let stage = match (node.downcast::<Conv>(), node.downcast::<Pool>()) {
        (Some(conv), _)
            if conv.winograd_tile.is_none_or(|tile| winograd_suits_bands(graph, node, tile) == Some(true)) =>
        {
            Stage::Conv(conv.clone())
        }
        (_, Some(pool)) if pool.has_kernel() => Stage::Pool(pool.clone()),
        _ => return None,
    };
    let output = graph.fact(node.outputs[0]);
    (node.outputs.len() == 1 && output.dtype() == DType::F32 && output.rank()? <= 2 + MAX_AXES).then_some(stage)
}

/// Whether it has no residual, or one that is known not to broadcast in either direction.
fn has_plain_residual(graph: &TypedGraph, node: &TypedNode) -> bool {
    let (Some(residual), Some(operator)) = (node.input(FusedEpilogue::RESIDUAL), node.operator()) else { return true };
    let operands = graph.facts_of(&node.inputs[..FusedEpilogue::BIAS]);
    let without_residual = operator.infer(&Facts::new(&operands, 1)).ok().and_then(|mut dims| dims.swap_remove(0));
    let dims = &graph.fact(residual).dims;
    *dims == graph.fact(node.outputs[0]).dims && *dims == without_residual
}
