//! Dropping nodes that do nothing, and the arithmetic that only computes a `Reshape`'s dims.

use super::layout::transposed;
use super::rewrite::Rewriter;
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{Contents, Dim, Role, product};

pub fn simplify(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (input, output) = (node.input(0)?, node.outputs[0]);
    if node.is("Cast") && graph.fact(input).ty == graph.fact(output).ty {
        return Some(input);
    }
    if let Some(spread) = without_spread_indices(graph, node) {
        return Some(spread);
    }
    let (before, after) = (graph.dims(input)?, graph.dims(output)?);
    let only_shapes = (node.schema.role == Role::Views && !node.is("ExpectDims")) || node.is("Expand");
    if only_shapes && before == after {
        return Some(input);
    }
    let reshaped = graph.made_by(input, "Reshape").filter(|_| node.is("Reshape")).and_then(|inner| inner.input(0));
    if let Some(source) = reshaped.filter(|&source| graph.dims(source) == Some(after)) {
        return Some(source);
    }
    if let Some(source) = with_matrices_transposed(graph, node) {
        let mut order: Vec<i64> = (0..after.len() as i64).collect();
        order.swap(after.len() - 2, after.len() - 1);
        return graph.build(node, |body| body.wire(source).transpose(order).id);
    }
    if !node.is("Reshape") || !matches!(graph.fact(node.input(1)?).contents, Contents::Dims(_)) {
        return None;
    }
    let target = constant_target(before, after)?;
    graph.build(node, |body| body.wire(input).reshape(target).id)
}

/// Lets an operator on single elements expand its indices itself.
fn without_spread_indices(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let op_type = match node.schema.name {
        "GatherElements" => "BroadcastGatherElements",
        "Scatter" | "ScatterElements" => "BroadcastScatterElements",
        _ => return None,
    };
    let (expand, mut inputs) = (graph.made_by(node.input(1)?, "Expand")?, node.inputs.clone());
    inputs[1] = expand.input(0);
    inputs.push(expand.input(1));
    graph.build(node, |body| body.0.node(op_type, inputs, node.attributes.clone(), 1)[0])
}

/// The dims `after`, with 0 for one that is kept from `before` and -1 for the one that remains.
fn constant_target(before: &[Dim], after: &[Dim]) -> Option<Vec<i64>> {
    let spell = |(axis, dim): (usize, &Dim)| match dim {
        Dim::Fixed(size @ 1..) => *size,
        _ if before.get(axis) == Some(dim) => 0,
        _ => -1,
    };
    let target: Vec<i64> = after.iter().enumerate().map(spell).collect();
    let remaining = target.iter().filter(|&&dim| dim == -1).count();
    // Beside a kept dim, which may be empty, the count of elements might not tell what remains.
    // And where the counts might differ, the run must fail, which with -1 it would not.
    (remaining == 0 || remaining == 1 && !target.contains(&0) && product(before) == product(after)).then_some(target)
}

/// The source of a `Reshape` that only restores the stack of some matrices which were flattened to be transposed.
fn with_matrices_transposed(graph: &Rewriter, node: &TypedNode) -> Option<VariableId> {
    let flat = transposed(graph, node.input(0)?).filter(|found| node.is("Reshape") && found.order == [0, 2, 1])?.source;
    let source = graph.made_by(flat, "Reshape")?.input(0)?;
    let ((stack, matrix), (restored, swapped)) =
        (graph.dims(source)?.split_last_chunk::<2>()?, graph.dims(node.outputs[0])?.split_last_chunk::<2>()?);
    (stack == restored && graph.dims(flat)?.ends_with(matrix) && swapped.iter().rev().eq(matrix)).then_some(source)
}
