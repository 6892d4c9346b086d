//! Channels last throughout.
//!
//! Each convolution and pool comes between two transpositions. This pass moves a transposition
//! down past the nodes that can work in either layout, until it meets its inverse.

mod groups;

use std::collections::HashSet;

use super::rewrite::{Rewriter, int_attribute, rewrite_outputs};
use crate::graph::{Attribute, Attributes, VariableId};
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{Wire, axes_within, axis_within, call, inverse_order};

/// The operators beside the element-wise ones that [`sink`] can pass.
const PASSABLE: [&str; 13] = [
    "Concat",
    "Gather",
    "LogSoftmax",
    "LayerNorm",
    "Pad",
    "ReduceMax",
    "ReduceMean",
    "ReduceSum",
    "Reshape",
    "Resize",
    "Slice",
    "Softmax",
    "Split",
];

/// A variable that is `source`, transposed.
pub struct Transposed {
    pub source: VariableId,
    pub order: Vec<i64>,
}

impl Transposed {
    /// The one order that does this transposition and then another.
    fn followed_by(&self, order: &[i64]) -> Vec<i64> {
        order.iter().map(|&axis| self.order[axis as usize]).collect()
    }

    /// Where axes of the variable are in its source.
    fn source_axes(&self, axes: &[i64]) -> Option<Vec<i64>> {
        Some(axes_within(axes, self.order.len()).ok()?.iter().map(|&axis| self.order[axis]).collect())
    }
}

fn as_transposition(node: &TypedNode) -> Option<Transposed> {
    let Some(Attribute::Ints(order)) = node.attributes.get("perm").filter(|_| node.is("Transpose")) else {
        return None;
    };
    let order = axes_within(order, order.len()).ok()?.iter().map(|&axis| axis as i64).collect();
    Some(Transposed { source: node.input(0)?, order })
}

/// Not where the source's rank is unknown: that transposition must stay, since later nodes rely on its check.
pub fn transposed(graph: &Rewriter, id: VariableId) -> Option<Transposed> {
    as_transposition(graph.producer(id)?).filter(|found| graph.fact(found.source).rank().is_some())
}

fn transpose(wire: Wire, order: Vec<i64>) -> VariableId {
    if order.is_sorted() { wire.id } else { wire.transpose(order).id }
}

pub fn sink_transpositions(graph: &mut TypedGraph) {
    let wanted = wanted_channels_last(graph);
    rewrite_outputs(graph, |graph, node| {
        let is_wanted = node.outputs.iter().any(|output| wanted.contains(output));
        match node.schema.name {
            "Split" if is_wanted => along_axis(graph, node, 0),
            _ if node.outputs.len() == 1 => Some(vec![sink(graph, node, is_wanted)?]),
            _ => None,
        }
    });
}

/// The variables from which passable nodes lead to a transposition that moves the channels.
fn wanted_channels_last(graph: &mut TypedGraph) -> HashSet<VariableId> {
    let (nodes, mut wanted) = (graph.take_needed_nodes(), HashSet::new());
    for node in nodes.iter().rev() {
        let moves_channels =
            as_transposition(node).is_some_and(|found| matches!(found.order[..], [0, second, ..] if second > 1));
        let is_passable = node.schema.elementwise || PASSABLE.contains(&node.schema.name);
        if moves_channels || is_passable && node.outputs.iter().any(|output| wanted.contains(output)) {
            wanted.extend(node.inputs.iter().flatten());
        }
    }
    nodes.into_iter().for_each(|node| graph.push(node));
    wanted
}

/// Steps that gain nothing by themselves are taken only if the result `is_wanted` with its channels last.
fn sink(graph: &mut Rewriter, node: &TypedNode, is_wanted: bool) -> Option<VariableId> {
    if let Some(second) = as_transposition(node) {
        let first = transposed(graph, second.source).filter(|first| first.order.len() == second.order.len())?;
        return graph.build(node, |body| transpose(body.wire(first.source), first.followed_by(&second.order)));
    }
    match node.schema.name {
        _ if node.schema.elementwise => past_all_inputs(graph, node, None, is_wanted),
        "Concat" => past_all_inputs(graph, node, Some(int_attribute(node, "axis", 0)), is_wanted),
        "ReduceMean" | "ReduceSum" | "ReduceSumSquare" | "ReduceMax" | "ReduceMin" => past_reduction(graph, node),
        "ArgMax" | "ArgMin" if int_attribute(node, "axis", 0) == 1 => past_reduction(graph, node),
        "Softmax" | "LogSoftmax" if node.opset >= 13 && (is_wanted || int_attribute(node, "axis", -1) == 1) => {
            along_axis(graph, node, -1)?.pop()
        }
        "Pad" => past_listed_axes(graph, node),
        "Shape" => dims_of_source(graph, node),
        _ if !is_wanted => None,
        "Gather" if graph.fact(node.input(1)?).rank() == Some(1) => along_axis(graph, node, 0)?.pop(),
        "Slice" => past_listed_axes(graph, node),
        "Resize" => past_resizing(graph, node),
        "LayerNorm" => groups::past_normalization(graph, node),
        "Reshape" => groups::past_normalization(graph, node).or_else(|| groups::past_reshape(graph, node)),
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
    Cheaply(VariableId, usize),
    /// By a transposition that takes time.
    Dearly(VariableId, usize),
}

fn moved(graph: &Rewriter, id: VariableId, order: &[i64]) -> Option<Moved> {
    let dims = graph.dims(id)?;
    let missing = order.len().checked_sub(dims.len())?;
    let long_dims = dims.iter().skip(usize::from(missing == 0)).filter(|dim| !dim.is(1)).count();
    Some(match transposed(graph, id) {
        Some(found) if found.order == order => Moved::As(found.source),
        _ if dims.iter().all(|dim| dim.is(1)) => Moved::As(id),
        _ if long_dims <= 1 || graph.fact(id).constant().is_some() => Moved::Cheaply(id, missing),
        _ => Moved::Dearly(id, missing),
    })
}

fn past_all_inputs(graph: &mut Rewriter, node: &TypedNode, axis: Option<i64>, is_wanted: bool) -> Option<VariableId> {
    let order = node.inputs.iter().flatten().find_map(|&id| from_channels_last(graph, id))?.order;
    let inputs: Vec<Option<Moved>> = node
        .inputs
        .iter()
        .map(|input| input.map_or(Some(None), |id| moved(graph, id, &order).map(Some)))
        .collect::<Option<_>>()?;
    // One transposition is paid for by that of the result, which then cancels.
    if inputs.iter().filter(|input| matches!(input, Some(Moved::Dearly(..)))).count() > usize::from(is_wanted) {
        return None;
    }
    let attributes = match axis {
        Some(axis) => node.attributes.clone().with("axis", order[axis_within(axis, order.len()).ok()?]),
        None => node.attributes.clone(),
    };
    graph.build(node, |body| {
        let wire = |input: &Moved| match *input {
            Moved::As(id) => body.wire(id),
            Moved::Cheaply(id, 0) | Moved::Dearly(id, 0) => body.wire(id).transpose(inverse_order(&order)),
            Moved::Cheaply(id, missing) | Moved::Dearly(id, missing) => {
                body.wire(id).unsqueeze((0..missing as i64).collect::<Vec<_>>()).transpose(inverse_order(&order))
            }
        };
        let inputs: Vec<_> = inputs.iter().map(|input| input.as_ref().map(wire)).collect();
        transpose(body.node(node.schema.name, &inputs, attributes), order.clone())
    })
}

/// The node again, on the source of its first input and with each output in that order. `list` replaces one more input.
fn again(
    graph: &mut Rewriter,
    node: &TypedNode,
    Transposed { source, order }: Transposed,
    attributes: Attributes,
    list: Option<(usize, Vec<i64>)>,
) -> Option<Vec<VariableId>> {
    graph.build(node, |body| {
        let mut inputs: Vec<_> = node.inputs.iter().map(|input| input.map(|id| body.wire(id))).collect();
        inputs[0] = Some(body.wire(source));
        if let Some((input, list)) = list {
            inputs.resize(inputs.len().max(input + 1), None);
            inputs[input] = Some(body.list(&list));
        }
        let outputs = body.nodes(node.schema.name, &inputs, attributes, node.outputs.len());
        outputs.into_iter().map(|output| transpose(output, order.clone())).collect()
    })
}

/// Past a node that keeps the rank, and whose attribute names its axis.
fn along_axis(graph: &mut Rewriter, node: &TypedNode, default: i64) -> Option<Vec<VariableId>> {
    let found = from_channels_last(graph, node.input(0)?)?;
    let axis = found.source_axes(&[int_attribute(node, "axis", default)])?[0];
    // Before opset 18 a split into unequal parts is an error, which the newest would let pass.
    let whole = graph.dims(found.source)?[axis as usize].fixed();
    let is_even = whole.is_some_and(|whole| whole % node.outputs.len() as i64 == 0);
    if node.is("Split") && node.opset < 18 && node.input(1).is_none() && !is_even {
        return None;
    }
    again(graph, node, found, node.attributes.clone().with("axis", axis), None)
}

fn past_reduction(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (mut found, has_list) = (from_channels_last(graph, node.input(0)?)?, node.schema.name.starts_with("Reduce"));
    let axes = if has_list { graph.ints(node.input(1)?)? } else { vec![int_attribute(node, "axis", 0)] };
    let axes = found.source_axes(&axes).filter(|axes| !axes.is_empty())?;
    if int_attribute(node, "keepdims", 1) == 0 {
        found.order.retain(|axis| !axes.contains(axis));
        found.order.iter_mut().for_each(|axis| *axis -= axes.iter().filter(|&gone| gone < axis).count() as i64);
    }
    let attributes = node.attributes.clone();
    let (attributes, list) =
        if has_list { (attributes, Some((1, axes))) } else { (attributes.with("axis", axes[0]), None) };
    again(graph, node, found, attributes, list)?.pop()
}

/// Past `Pad` or `Slice`, whose input 3 lists the axes that their other lists are for.
fn past_listed_axes(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let found = from_channels_last(graph, node.input(0)?)?;
    let axes = match node.input(3) {
        Some(axes) => found.source_axes(&graph.ints(axes)?)?,
        None if node.is("Pad") => found.order.clone(),
        None => found.order.get(..*graph.fact(node.input(1)?).fixed_dims()?.first()?)?.to_vec(),
    };
    again(graph, node, found, node.attributes.clone(), Some((3, axes)))?.pop()
}

fn past_resizing(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let found = from_channels_last(graph, node.input(0)?)?;
    let axes = match node.attributes.get("axes") {
        Some(Attribute::Ints(axes)) if !axes.is_empty() => found.source_axes(axes)?,
        _ => found.order.clone(),
    };
    again(graph, node, found, node.attributes.clone().with("axes", axes), None)?.pop()
}

/// A transposition that is only asked for its dims need not run.
fn dims_of_source(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let Transposed { source, order } = transposed(graph, node.input(0)?)?;
    graph.fact(source).rank()?;
    let (start, end) = (int_attribute(node, "start", 0), int_attribute(node, "end", i64::MAX));
    graph.build(node, |body| call!(Gather(body.wire(source).shape(), body.list(&order).slice(0, [start], [end]))).id)
}
