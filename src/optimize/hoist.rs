//! Moving a Gather or a Slice up through nodes that work row by row, so that no dropped row is computed.

use std::collections::HashMap;

use super::layout::transposed;
use super::rewrite::{Rewriter, int_attribute};
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{Dim, FusedEpilogue, Wire, axis_within, call, product};

/// A variable, and the axis along which only some of it is needed.
type Part = (VariableId, usize);

/// A node that can work on the needed rows alone.
struct Step {
    node: TypedNode,
    axis: usize,
    /// For each input, the axis of those rows, unless all of it is needed.
    input_axes: Vec<Option<usize>>,
    /// Of a Reshape, its new second input.
    target: Option<Vec<i64>>,
}

pub fn hoist_selections(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let root = (node.input(0)?, selected_axis(graph, node)?);
    let steps = steps_before(graph, root);
    steps.iter().find(|step| step.node.is("Linear") || step.node.is("PackedMatMulNBits"))?;
    let drops_axis = graph.fact(node.outputs[0]).rank() != graph.fact(root.0).rank();
    graph.build(node, |body| {
        let input = |input| node.input(input).map(|id| body.wire(id));
        let select = |(id, axis): Part| match node.schema.name {
            "Gather" => call!(Gather(body.wire(id), input(1).map(|indices| indices.reshape([-1]))), axis = axis),
            _ => call!(Slice(body.wire(id), input(1), input(2), [axis as i64], input(4))),
        };
        let mut parts: HashMap<Part, Wire> = HashMap::new();
        for Step { node, axis, input_axes, target } in steps.into_iter().rev() {
            let mut operand = |id, axis: Option<usize>| {
                axis.map_or(body.wire(id), |axis| *parts.entry((id, axis)).or_insert_with(|| select((id, axis))))
            };
            let inputs: Vec<_> =
                node.inputs.iter().zip(input_axes).map(|(&id, axis)| Some(operand(id?, axis))).collect();
            let result = match (target, inputs[0]) {
                (Some(target), Some(input)) => input.reshape(target),
                _ => body.node(node.schema.name, &inputs, node.attributes),
            };
            parts.insert((node.outputs[0], axis), result);
        }
        if drops_axis { call!(Squeeze(parts[&root], [root.1 as i64])) } else { parts[&root] }.id
    })
}

/// The one axis along which the node keeps some of its input, and no more than there is.
fn selected_axis(graph: &Rewriter, node: &TypedNode) -> Option<usize> {
    let dims = graph.dims(node.input(0)?)?;
    let axis = match node.schema.name {
        "Gather" if matches!(graph.dims(node.input(1)?)?, [] | [Dim::Fixed(1)]) => int_attribute(node, "axis", 0),
        "Slice" => <[i64; 1]>::try_from(graph.ints(node.input(3)?)?).ok()?[0],
        _ => return None,
    };
    axis_within(axis, dims.len()).ok().filter(|&axis| !dims[axis].is(1))
}

/// The nodes whose outputs are needed for `root` alone, each before those that it reads.
fn steps_before(graph: &Rewriter, root: Part) -> Vec<Step> {
    let (mut steps, mut reads, mut pending) = (Vec::new(), HashMap::<Part, usize>::new(), vec![root]);
    while let Some(part) = pending.pop() {
        let reads = reads.entry(part).or_default();
        *reads += 1;
        if let Some(step) = (graph.readers(part.0) == Some(*reads)).then(|| step_to(graph, part)).flatten() {
            pending.extend(step.node.inputs.iter().zip(&step.input_axes).filter_map(|(&id, &axis)| id.zip(axis)));
            steps.push(step);
        }
    }
    steps
}

fn step_to(graph: &Rewriter, (id, axis): Part) -> Option<Step> {
    let (node, dims) = (graph.producer(id).filter(|node| node.outputs.len() == 1)?, graph.dims(id)?);
    let (mut input_axes, mut target, before) = (vec![None; node.inputs.len()], None, graph.dims(node.input(0)?)?);
    // The axis of an input that broadcasts, if it is plain whether it does so along the rows.
    let aligned = |input: usize, from_end: usize| {
        let Some(id) = node.input(input) else { return Some(None) };
        let own = graph.dims(id)?;
        let at = own.len().checked_sub(from_end).filter(|&at| !own[at].is(1));
        at.is_none_or(|at| own[at] == dims[axis]).then_some(at)
    };
    let row_axis = |switch| if int_attribute(node, switch, 0) == 0 { 2 } else { 1 };
    match node.schema.name {
        _ if node.schema.elementwise => {
            input_axes =
                (0..node.inputs.len()).map(|input| aligned(input, dims.len() - axis)).collect::<Option<_>>()?;
        }
        "Linear" | "PackedMatMulNBits" if axis + 1 < dims.len() && node.input(FusedEpilogue::RESIDUAL).is_none() => {
            input_axes[0] = Some(axis)
        }
        "LayerNorm" if axis < axis_within(int_attribute(node, "axis", -1), dims.len()).ok()? => {
            input_axes[0] = Some(axis)
        }
        "Transpose" => input_axes[0] = Some(transposed(graph, id)?.order[axis] as usize),
        "Sdpa" if axis == row_axis("output_bshd") && (4..7).all(|input| node.input(input).is_none()) => {
            input_axes[0] = Some(Some(row_axis("queries_bshd")).filter(|&at| before.get(at) == dims.get(axis))?);
            for mask in [3, 7].into_iter().filter(|&mask| mask < node.inputs.len()) {
                input_axes[mask] = aligned(mask, 2)?;
            }
        }
        "Reshape" => {
            let (source_axis, spelled) = through_reshape(before, dims, axis)?;
            (input_axes[0], target) = (Some(source_axis), Some(spelled));
        }
        _ => return None,
    }
    Some(Step { node: node.clone(), axis, input_axes, target })
}

/// The axis of `before` that a Reshape keeps as `axis` of `after`, and its target for any size of that axis.
fn through_reshape(before: &[Dim], after: &[Dim], axis: usize) -> Option<(usize, Vec<i64>)> {
    let same = |at: usize| product(&before[..at]) == product(&after[..axis]) && before[at] == after[axis];
    let source_axis =
        (0..before.len()).find(|&at| same(at) && product(&before[at + 1..]) == product(&after[axis + 1..]))?;
    let spell = |(at, dim): (usize, &Dim)| match dim {
        _ if at == axis => Some(if axis == source_axis { 0 } else { -1 }),
        Dim::Fixed(size @ 1..) => Some(*size),
        _ => (at != source_axis && before.get(at) == Some(dim)).then_some(0),
    };
    Some((source_axis, after.iter().enumerate().map(spell).collect::<Option<_>>()?))
}
