//! Dropping nodes that do nothing, and the arithmetic that only computes a Reshape's target.

use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{
    Cast, Contents, Dim, Expand, ExpectDims, GatherElements, Pad, Reshape, Role, Scatter, Slice, product,
};
use crate::optimize::rewrite::{Rewriter, Transposed};
use crate::tensor::{DType, Types};

pub fn simplify(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    if is_identity(graph, node) {
        node.input(0)
    } else if node.is::<Cast>() {
        widened_again(graph, node)
    } else if node.is::<Reshape>() {
        undone_reshape(graph, node).or_else(|| as_transpose(graph, node)).or_else(|| with_constant_target(graph, node))
    } else {
        without_expanded_indices(graph, node)
    }
}

fn is_identity(graph: &Rewriter, node: &TypedNode) -> bool {
    let Some(input) = node.input(0) else { return false };
    let (before, after) = (graph.fact(input), graph.fact(node.outputs[0]));
    let only_reshapes = (node.schema.role == Role::Views && !node.is::<ExpectDims>()) || node.is::<Expand>();
    let is_all = |input: Option<VariableId>, value: i64| {
        input.and_then(|id| graph.ints(id)).is_some_and(|list| list.iter().all(|&item| item == value))
    };
    let steps = node.input(Slice::STEPS);
    let keeps_order = only_reshapes
        || (node.is::<Slice>() && (steps.is_none() || is_all(steps, 1)))
        || (node.downcast::<Pad>() == Some(&Pad::Constant) && is_all(node.input(1), 0));
    (node.is::<Cast>() && before.ty == after.ty) || (keeps_order && before.dims.is_some() && before.dims == after.dims)
}

/// The `f32` result that an operator on 16-bit floats has computed, if `cast` only widens it again for further operators.
fn widened_again(graph: &Rewriter, cast: &TypedNode) -> Option<VariableId> {
    let (narrow, output) = (cast.input(0)?, cast.outputs[0]);
    let is_half = Types::HALVES.has(graph.fact(narrow).dtype());
    graph
        .before_narrowing(narrow)
        .filter(|_| is_half && graph.fact(output).dtype() == DType::F32 && !graph.is_output(output))
}

/// The source of an earlier Reshape, whose dims this one restores.
fn undone_reshape(graph: &Rewriter, reshape: &TypedNode) -> Option<VariableId> {
    let source = graph.input_of::<Reshape>(reshape.input(0)?)?;
    (graph.dims(source)? == graph.dims(reshape.outputs[0])?).then_some(source)
}

/// One Transpose, for a batch of matrices that is flattened, transposed, and restored by this Reshape.
fn as_transpose(graph: &mut Rewriter, reshape: &TypedNode) -> Option<VariableId> {
    let flat = Transposed::of(graph, reshape.input(0)?).filter(|found| found.order == [0, 2, 1])?.source;
    let source = graph.input_of::<Reshape>(flat)?;
    let (batch, matrix) = graph.dims(source)?.split_last_chunk::<2>()?;
    let (restored, swapped) = graph.dims(reshape.outputs[0])?.split_last_chunk::<2>()?;
    if batch != restored || !graph.dims(flat)?.ends_with(matrix) || !swapped.iter().rev().eq(matrix) {
        return None;
    }
    let rows = batch.len() as i64;
    let order: Vec<_> = (0..rows).chain([rows + 1, rows]).collect();
    graph.build(reshape, |body| body.wire(source).transpose(order).id)
}

fn with_constant_target(graph: &mut Rewriter, reshape: &TypedNode) -> Option<VariableId> {
    let (input, Contents::Dims(_)) = (reshape.input(0)?, &graph.fact(reshape.input(1)?).contents) else { return None };
    let target = constant_target(graph.dims(input)?, graph.dims(reshape.outputs[0])?)?;
    graph.build(reshape, |body| body.wire(input).reshape(target).id)
}

/// Lets GatherElements or ScatterElements broadcast its indices itself, in place of the Expand before it.
fn without_expanded_indices(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (gather, scatter) = (node.downcast::<GatherElements>(), node.downcast::<Scatter>());
    let expand = graph.made_by::<Expand>(node.input(1)?)?;
    let (indices, dims) = (expand.input(0), expand.input(1));
    match (gather, scatter, &node.inputs[..]) {
        (Some(gather), _, &[data, _]) => {
            graph.build(node, |body| body.apply(gather.clone(), &body.wires(&[data, indices, dims])).id)
        }
        (_, Some(scatter), &[data, _, updates]) if scatter.is_by_element() => {
            graph.build(node, |body| body.apply(scatter.clone(), &body.wires(&[data, indices, updates, dims])).id)
        }
        _ => None,
    }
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
