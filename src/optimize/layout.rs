//! Channels last throughout.
//!
//! Each convolution and pool comes between two transpositions. This pass moves a transposition
//! down past the nodes that can work in either layout, until it meets its inverse.

use super::rewrite::{Rewriter, int_attribute};
use crate::graph::{Attribute, VariableId};
use crate::infer::TypedNode;
use crate::ops::{Body, Wire, axes_within, axis_within, inverse_order};

/// A variable that is `source`, transposed.
pub struct Transposed {
    pub source: VariableId,
    pub order: Vec<i64>,
}

fn as_transposition(node: &TypedNode) -> Option<Transposed> {
    let Some(Attribute::Ints(order)) = node.attributes.get("perm").filter(|_| node.is("Transpose")) else {
        return None;
    };
    let order = axes_within(order, order.len()).ok()?.iter().map(|&axis| axis as i64).collect();
    Some(Transposed { source: node.input(0)?, order })
}

pub fn transposed(graph: &Rewriter, id: VariableId) -> Option<Transposed> {
    as_transposition(graph.producer(id)?)
}

fn transpose(wire: Wire, order: Vec<i64>) -> VariableId {
    if order.is_sorted() { wire.id } else { wire.transpose(order).id }
}

pub fn sink_transpositions(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    if let Some(second) = as_transposition(node) {
        let first = transposed(graph, second.source).filter(|first| first.order.len() == second.order.len())?;
        return graph.build(node, |body| {
            transpose(body.wire(first.source), second.order.iter().map(|&axis| first.order[axis as usize]).collect())
        });
    }
    match node.schema.name {
        _ if node.schema.elementwise => past_all_inputs(graph, node, None),
        "Concat" => past_all_inputs(graph, node, Some(int_attribute(node, "axis", 0))),
        "ReduceMean" | "ReduceSum" | "ReduceMax" | "ReduceMin" => past_reduction(graph, node),
        "Pad" => past_padding(graph, node),
        _ => None,
    }
}

/// The transposition that gives `id`, if it moves the last axis to the channels' place.
fn from_channels_last(graph: &Rewriter, id: VariableId) -> Option<Transposed> {
    let moves_channels = |order: &[i64]| {
        order.len() >= 3 && order[1] == order.len() as i64 - 1 && order[0] == 0 && order[2..].is_sorted()
    };
    transposed(graph, id).filter(|found| moves_channels(&found.order))
}

/// How an input gets into the other layout.
enum Moved {
    /// It is there already, or has one element.
    As(VariableId),
    /// By a transposition that is folded or small, once this many dims are put in front.
    Transposing(VariableId, usize),
}

fn moved(graph: &Rewriter, id: VariableId, order: &[i64]) -> Option<Moved> {
    let dims = graph.dims(id)?;
    let missing = order.len().checked_sub(dims.len())?;
    let long_dims = dims.iter().skip(usize::from(missing == 0)).filter(|dim| !dim.is(1)).count();
    match transposed(graph, id) {
        Some(found) if found.order == order => Some(Moved::As(found.source)),
        _ if dims.iter().all(|dim| dim.is(1)) => Some(Moved::As(id)),
        _ => (long_dims <= 1 || graph.fact(id).constant().is_some()).then_some(Moved::Transposing(id, missing)),
    }
}

fn past_all_inputs(graph: &mut Rewriter, node: &TypedNode, axis: Option<i64>) -> Option<VariableId> {
    let order = node.inputs.iter().flatten().find_map(|&id| from_channels_last(graph, id))?.order;
    let inputs: Vec<Option<Moved>> = node
        .inputs
        .iter()
        .map(|input| input.map_or(Some(None), |id| moved(graph, id, &order).map(Some)))
        .collect::<Option<_>>()?;
    let attributes = match axis {
        Some(axis) => node.attributes.clone().with("axis", order[axis_within(axis, order.len()).ok()?]),
        None => node.attributes.clone(),
    };
    graph.build(node, |body| {
        let wire = |input: &Moved| match *input {
            Moved::As(id) => body.wire(id),
            Moved::Transposing(id, missing) => {
                body.wire(id).unsqueeze((0..missing as i64).collect::<Vec<_>>()).transpose(inverse_order(&order))
            }
        };
        let inputs: Vec<_> = inputs.iter().map(|input| input.as_ref().map(wire)).collect();
        transpose(body.node(node.schema.name, &inputs, attributes), order.clone())
    })
}

/// The node again, on `source` and with another list as its second input.
fn with_list<'a>(body: Body<'a>, node: &TypedNode, source: VariableId, list: &[i64]) -> Wire<'a> {
    let inputs = [Some(body.wire(source)), Some(body.list(list)), node.input(2).map(|id| body.wire(id))];
    body.node(node.schema.name, &inputs, node.attributes.clone())
}

fn past_reduction(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let Transposed { source, mut order } = from_channels_last(graph, node.input(0)?)?;
    let axes = axes_within(&graph.ints(node.input(1)?)?, order.len()).ok().filter(|axes| !axes.is_empty())?;
    let axes: Vec<i64> = axes.iter().map(|&axis| order[axis]).collect();
    if int_attribute(node, "keepdims", 1) == 0 {
        order.retain(|axis| !axes.contains(axis));
        order.iter_mut().for_each(|axis| *axis -= axes.iter().filter(|&gone| gone < axis).count() as i64);
    }
    graph.build(node, |body| transpose(with_list(body, node, source, &axes), order))
}

fn past_padding(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let Transposed { source, order } = from_channels_last(graph, node.input(0)?)?;
    let pads = graph.ints(node.input(1)?).filter(|pads| node.input(3).is_none() && pads.len() == 2 * order.len())?;
    let pads: Vec<i64> = pads
        .chunks(order.len())
        .flat_map(|half| inverse_order(&order).into_iter().map(|axis| half[axis as usize]))
        .collect();
    graph.build(node, |body| transpose(with_list(body, node, source, &pads), order))
}
