//! Fuses LayerNorm and RMSNorm where they are spelled out, and then their scale and bias.

use cameo_kernels::elementwise::activation::Activation;

use crate::graph::VariableId;
use crate::ops::{LayerNorm, Reduce, ReduceKind, axes_within, resolve_axis};
use crate::optimize::rewrite::pattern::{Match, Op, Pattern, Var, constant, one_of, scalar, unary, var};
use crate::optimize::rewrite::{Fusion, Rewriter};
use crate::tensor::DType;

pub const LAYER_NORM: Fusion = Fusion { name: "LayerNorm or RMSNorm", pattern: rms_norm_pattern, replace: fuse_norm };

pub const SCALE: Fusion = Fusion {
    name: "a scale into LayerNorm",
    pattern: || NORM.of([]) * constant(PARAMETER),
    replace: |graph, found| fuse_parameter(graph, found, LayerNorm::SCALE),
};

pub const BIAS: Fusion = Fusion {
    name: "a bias into LayerNorm",
    pattern: || NORM.of([]) + constant(PARAMETER),
    replace: |graph, found| fuse_parameter(graph, found, LayerNorm::BIAS),
};

const X: Var = Var(0);
const EPSILON: Var = Var(1);
const AXES: Var = Var(2);
const MEAN: Op<Reduce> = Op::new(3);
const NORM: Op<LayerNorm> = Op::new(4);
const PARAMETER: Var = Var(5);

fn mean(input: Pattern) -> Pattern {
    MEAN.of_if(|reduce| reduce.kind == ReduceKind::Mean, [input, var(AXES)])
}

/// LayerNorm is RMSNorm of `x - mean(x)`.
fn rms_norm_pattern() -> Pattern {
    let deviation = || unary(Activation::Sqrt, mean(var(X) * var(X)) + var(EPSILON));
    let inverse = one_of([unary(Activation::Reciprocal, deviation()), scalar(1.0) / deviation()]);
    one_of([var(X) / deviation(), inverse * var(X)])
}

fn fuse_norm(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let (x, output) = (graph.fact(found[X]), graph.fact(found.output()));
    let epsilon = graph.require_some(graph.fact(found[EPSILON]).single(), "its epsilon is not one constant")? as f32;
    let axis =
        graph.require_some(first_reduced_axis(graph, found), "its mean is not over the last axes, with keepdims")?;
    graph.require(x.dtype() == DType::F32, "it is not float32")?;
    graph.require(x.rank() == output.rank(), "a constant adds dims to it")?;
    let uncentred = before_centring(graph, found[X], axis);
    let norm = LayerNorm { axis: axis as i64, epsilon, centred: uncentred.is_some() };
    graph.build(found.root, |body| body.apply(norm, &[Some(body.wire(uncentred.unwrap_or(found[X])))]).id)
}

/// The `x` of which `centred` is `x - mean(x)`, with the mean over the axes from `axis` on.
fn before_centring(graph: &Rewriter, centred: VariableId, axis: usize) -> Option<VariableId> {
    let found = (var(X) - mean(var(X))).matches(graph, graph.producer(centred)?).pop()?;
    (first_reduced_axis(graph, &found) == Some(axis)).then(|| found[X])
}

/// The axis from which on a match's mean runs over all, if it does and keeps them.
fn first_reduced_axis(graph: &Rewriter, found: &Match) -> Option<usize> {
    let (node, reduce) = found.get(MEAN);
    let rank = graph.fact(node.input(0)?).rank()?;
    let axes = axes_within(&graph.ints(found[AXES])?, rank).ok()?;
    axes.iter().copied().min().filter(|&first| reduce.keep_dims && first + axes.len() == rank)
}

/// Makes the constant this input of the LayerNorm, unless that has it or a later one already.
fn fuse_parameter(graph: &mut Rewriter, found: &Match, input: usize) -> Option<VariableId> {
    let (node, norm) = found.get(NORM);
    let dims = graph.dims(node.outputs[0])?;
    let normalized_axes = dims.len() - resolve_axis(norm.axis, dims.len()).ok()?;
    if node.inputs.len() > input || !graph.is_constant_along(found[PARAMETER], dims, normalized_axes) {
        return None;
    }
    graph.require(graph.is_read_once(node.outputs[0]), "other nodes read the result without it")?;
    graph.build(found.root, |body| {
        let mut inputs = [0, LayerNorm::SCALE, LayerNorm::BIAS].map(|input| node.input(input).map(|id| body.wire(id)));
        inputs[input] = Some(body.wire(found[PARAMETER]).reshape([-1]));
        body.apply(*norm, &inputs).id
    })
}
