//! Gives all of an encoder's variables the same symbols for their batch and their length.

use crate::graph::VariableId;
use crate::infer::{Editor, TypedGraph, TypedNode, build};
use crate::ops::{Dim, Sdpa, ShapeOf, Softmax, call};
use crate::optimize::rewrite::{ByVariable, Rewriter, substitute};

/// A quick test: its first input is a matrix, and each output is at most a matrix and comes after attention.
pub fn may_have_padding(graph: &TypedGraph) -> bool {
    let attended = descendants(graph, |node| node.is::<Softmax>() || node.is::<Sdpa>());
    let is_pooled = |id: &VariableId| graph.fact(*id).rank().is_some_and(|rank| rank <= 2) && attended[id.0];
    let has_attention = graph
        .nodes()
        .iter()
        .any(|node| node.is::<Sdpa>() || (node.is::<Softmax>() && graph.fact(node.outputs[0]).rank() > Some(2)));
    has_attention
        && graph.inputs.first().is_some_and(|&id| graph.fact(id).rank() == Some(2))
        && graph.outputs.iter().all(is_pooled)
}

/// For each variable, whether it comes from a node for which `is_source` holds.
pub(super) fn descendants(graph: &TypedGraph, is_source: impl Fn(&TypedNode) -> bool) -> Vec<bool> {
    let mut found = vec![false; graph.variable_count()];
    for node in graph.nodes() {
        let is_found = is_source(node) || node.inputs.iter().flatten().any(|input| found[input.0]);
        node.outputs.iter().for_each(|output| found[output.0] = is_found);
    }
    found
}

/// A copy in which the inputs that the graph broadcasts with the first one are broadcast at the start. Its dims are inferred
/// again. Exporters take such inputs to be of one size, and use the dims of any of them for all.
pub fn with_common_dims(graph: &TypedGraph) -> Option<TypedGraph> {
    let all_dims = || {
        graph.nodes().iter().flat_map(|node| &node.outputs).filter_map(|&id| graph.fact(id).dims.as_deref()).flatten()
    };
    let covers = |whole: &Dim, part: &Dim| whole.broadcast(part).as_ref() == Some(whole);
    let meet = |(a, b): (&Dim, &Dim)| {
        a == b || (a.fixed().or(b.fixed()).is_none() && all_dims().any(|dim| covers(dim, a) && covers(dim, b)))
    };
    let first = graph.fact(graph.inputs[0]).dims.as_deref()?;
    let is_tied = |&id: &VariableId| {
        graph.fact(id).dims.as_deref().is_some_and(|dims| dims.len() == 2 && dims.iter().zip(first).all(meet))
    };
    let tied = Vec::from_iter(graph.inputs.iter().copied().filter(is_tied));

    let (mut graph, mut replaced) = (graph.clone(), ByVariable::new());
    let nodes = graph.take_needed_nodes();
    let broadcast = build(&mut graph, &nodes.first()?.origin, |body| {
        let grid = tied.iter().map(|&id| body.wire(id)).reduce(|grid, input| call!(Expand(grid, input.shape())));
        Ok(Vec::from_iter(tied.iter().map(|&id| call!(Expand(body.wire(id), grid.map(|grid| grid.shape()))).id)))
    });
    tied.iter().zip(broadcast.ok()?).for_each(|(&old, new)| replaced.set(old, new));
    for mut node in nodes {
        node.operator()?;
        substitute(node.inputs.iter_mut().flatten(), &replaced);
        let copy = Editor::edit(&mut graph, &node.origin, |body| {
            Ok(Vec::from_iter(body.copy(&node, &body.wires(&node.inputs)).iter().map(|wire| wire.id)))
        });
        node.outputs.iter().zip(copy.ok()?).for_each(|(&old, new)| replaced.set(old, new));
    }
    substitute(graph.outputs.iter_mut(), &replaced);
    Some(graph)
}

/// Has a Shape read its dims from the earliest variables that have them, so that it needs none that will be packed.
pub fn reroute_shape(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (input, shape) = (node.input(0)?, node.downcast::<ShapeOf>()?);
    let source = |dim: &Dim| {
        let mut variables = graph.inputs.iter().chain(graph.nodes().iter().flat_map(|node| &node.outputs));
        variables.find_map(|&id| Some((id, graph.dims(id)?.iter().position(|own| own == dim)? as i64)))
    };
    let part = |dim: &Dim| dim.fixed().map(Ok).or_else(|| source(dim).filter(|&(id, _)| id != input).map(Err));
    let parts = shape
        .part(graph.dims(input)?)
        .iter()
        .map(part)
        .collect::<Option<Vec<_>>>()
        .filter(|parts| !parts.is_empty())?;
    graph.build(node, |body| {
        let wire =
            |part: &Result<i64, _>| part.map_or_else(|(id, axis)| body.wire(id).dim(axis), |size| body.list(&[size]));
        body.concat(&Vec::from_iter(parts.iter().map(wire)), 0).id
    })
}
