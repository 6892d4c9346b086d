//! Layer normalization and its root-mean-square variant, where they are spelled out.

use super::pattern::Pattern::{self, Kept, Number, OneOf, Op, Slot};
use super::rewrite::{Rewriter, either_way, int_attribute};
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{axes_within, axis_within, call};
use crate::tensor::DType;

const X: usize = 0;
const MEAN: usize = 1;
const EPSILON: usize = 2;
const AXES: usize = 3;

const MEAN_SQUARE: Pattern = Kept(MEAN, &Op("ReduceMean", &[Op("Mul", &[Slot(X), Slot(X)]), Slot(AXES)]));
const DEVIATION: Pattern = Op("Sqrt", &[Op("Add", &[MEAN_SQUARE, Slot(EPSILON)])]);
const INVERSE_DEVIATION: Pattern = OneOf(&[Op("Reciprocal", &[DEVIATION]), Op("Div", &[Number(1.0), DEVIATION])]);
const SCALED: Pattern = OneOf(&[Op("Div", &[Slot(X), DEVIATION]), Op("Mul", &[INVERSE_DEVIATION, Slot(X)])]);
const CENTRED: Pattern = Op("Sub", &[Slot(X), Kept(MEAN, &Op("ReduceMean", &[Slot(X), Slot(AXES)]))]);

pub fn fuse_normalization(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let slots = SCALED.find(graph, node)?;
    let (scaled, epsilon, axis) =
        (slots[X]?, graph.fact(slots[EPSILON]?).single()?, first_reduced_axis(graph, slots[MEAN]?)?);
    if graph.fact(scaled).dtype() != DType::F32 || graph.fact(scaled).rank() != graph.fact(node.outputs[0]).rank() {
        return None;
    }
    let centring = graph.producer(scaled).and_then(|node| CENTRED.find(graph, node));
    let uncentred = centring.and_then(|slots| {
        slots[X].filter(|_| slots[MEAN].and_then(|mean| first_reduced_axis(graph, mean)) == Some(axis))
    });
    graph.build(node, |body| {
        call!(
            LayerNorm(body.wire(uncentred.unwrap_or(scaled))),
            axis = axis,
            epsilon = epsilon as f32,
            centred = uncentred.is_some()
        )
        .id
    })
}

/// The axis from which on a reduction runs over all, if it does and keeps them.
fn first_reduced_axis(graph: &Rewriter, reduced: VariableId) -> Option<usize> {
    let node = graph.producer(reduced).filter(|node| int_attribute(node, "keepdims", 1) != 0)?;
    let rank = graph.fact(node.input(0)?).rank()?;
    let axes = axes_within(&graph.ints(node.input(1)?)?, rank).ok()?;
    axes.iter().copied().min().filter(|&first| first + axes.len() == rank)
}

/// Moves a constant factor, and then a constant term, into the normalization before them.
pub fn fuse_affine(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let input = 1 + ["Mul", "Add"].iter().position(|op_type| node.is(op_type))?;
    let (normalize, constant) = either_way(node).find_map(|(normal, constant)| {
        let normalize = graph
            .made_by(normal, "LayerNorm")
            .filter(|node| node.inputs.len() <= input && graph.is_read_once(normal))?;
        let dims = graph.dims(normal)?;
        let trailing = dims.len() - axis_within(int_attribute(normalize, "axis", -1), dims.len()).ok()?;
        graph.is_constant_along(constant, dims, trailing).then(|| (normalize.clone(), constant))
    })?;
    graph.build(node, |body| {
        let mut inputs = [0, 1, 2].map(|input| normalize.input(input).map(|id| body.wire(id)));
        inputs[input] = Some(body.wire(constant).reshape([-1]));
        body.node("LayerNorm", &inputs, normalize.attributes).id
    })
}
