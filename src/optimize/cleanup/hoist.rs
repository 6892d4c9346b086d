//! Moving a Gather or a Slice up through nodes that work row by row, so that no dropped row is computed.

use std::collections::HashMap;

use crate::graph::VariableId;
use crate::infer::{Editor, TypedNode};
use crate::ops::{
    Dim, Gather, Linear, PackedMatMulNBits, Reshape, RowAxes, Slice, Wire, broadcast_row_axis, call, product,
    resolve_axis,
};
use crate::optimize::rewrite::Rewriter;

/// A variable, and the axis along which only some rows of it are needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Rows {
    id: VariableId,
    axis: usize,
}

/// A node that can work on the needed rows alone.
struct Step {
    node: TypedNode,
    output: Rows,
    input_axes: RowAxes,
    /// Of a Reshape, its new target.
    target: Option<Vec<i64>>,
}

pub fn hoist_selection(graph: &mut Rewriter, selection: &TypedNode) -> Option<VariableId> {
    let axis = selected_axis(graph, selection)?;
    hoist_along(graph, selection, axis)
}

/// For a Gather or a Slice that is known to keep few of the rows along `axis`.
pub fn hoist_along(graph: &mut Rewriter, selection: &TypedNode, axis: usize) -> Option<VariableId> {
    let root = Rows { id: selection.input(0)?, axis };
    let steps = steps_before(graph, root);
    // Only a GEMM with weights saves enough to pay for selecting from each input.
    steps.iter().find(|step| step.node.is::<Linear>() || step.node.is::<PackedMatMulNBits>())?;
    let drops_axis = graph.fact(selection.outputs[0]).rank() != graph.fact(root.id).rank();
    graph.build(selection, |body| {
        let mut selected: HashMap<Rows, Wire> = HashMap::new();
        for Step { node, output, input_axes, target } in steps.into_iter().rev() {
            let mut input = |number: usize| match (node.input(number)?, input_axes.get(number).copied().flatten()) {
                (id, Some(axis)) => {
                    let rows = Rows { id, axis };
                    Some(*selected.entry(rows).or_insert_with(|| select(body, selection, rows)))
                }
                (id, None) => Some(body.wire(id)),
            };
            let inputs: Vec<_> = (0..node.inputs.len()).map(&mut input).collect();
            let result = match (target, inputs[0]) {
                (Some(target), Some(input)) => input.reshape(target),
                _ => body.copy(&node, &inputs)[0],
            };
            selected.insert(output, result);
        }
        if drops_axis { call!(Squeeze(selected[&root], [root.axis as i64])) } else { selected[&root] }.id
    })
}

/// Does to `rows` what `selection` does to its own input, but keeps the axis.
fn select<'a>(body: Editor<'a>, selection: &TypedNode, Rows { id, axis }: Rows) -> Wire<'a> {
    let input = |input| selection.input(input).map(|id| body.wire(id));
    if selection.is::<Gather>() {
        call!(Gather(body.wire(id), input(1).map(|indices| indices.reshape([-1]))), axis = axis)
    } else {
        call!(Slice(body.wire(id), input(Slice::STARTS), input(Slice::ENDS), [axis as i64], input(Slice::STEPS)))
    }
}

/// The one axis along which the node keeps some of its input, and no more than there is.
fn selected_axis(graph: &Rewriter, node: &TypedNode) -> Option<usize> {
    let axis = match node.downcast::<Gather>() {
        Some(gather) if matches!(graph.dims(node.input(1)?)?, [] | [Dim::Fixed(1)]) => gather.axis,
        None if node.is::<Slice>() => graph.only_int(node.input(Slice::AXES)?)?,
        _ => return None,
    };
    let dims = graph.dims(node.input(0)?)?;
    resolve_axis(axis, dims.len()).ok().filter(|&axis| !dims[axis].is(1))
}

/// The nodes whose outputs are needed for `root` alone, each before those that it reads.
fn steps_before(graph: &Rewriter, root: Rows) -> Vec<Step> {
    let (mut steps, mut reads, mut pending) = (Vec::new(), HashMap::<Rows, usize>::new(), vec![root]);
    while let Some(rows) = pending.pop() {
        let reads = reads.entry(rows).or_default();
        *reads += 1;
        if graph.readers(rows.id) == Some(*reads)
            && let Some(step) = step_to(graph, rows)
        {
            let inputs = step.node.inputs.iter().zip(&step.input_axes);
            pending.extend(inputs.filter_map(|(&id, &axis)| Some(Rows { id: id?, axis: axis? })));
            steps.push(step);
        }
    }
    steps
}

fn step_to(graph: &Rewriter, output: Rows) -> Option<Step> {
    let node = graph.producer(output.id).filter(|node| node.outputs.len() == 1)?;
    let (before, after, axis) = (graph.dims(node.input(0)?)?, graph.dims(output.id)?, output.axis);
    if node.is::<Reshape>() {
        let (source_axis, target) = through_reshape(before, after, axis)?;
        return Some(Step { node: node.clone(), output, input_axes: vec![Some(source_axis)], target: Some(target) });
    }
    let input_axes = graph.query(node, |operator, inputs| {
        let broadcast = |input| broadcast_row_axis(inputs, input, &after[axis], after.len() - axis);
        if node.schema.elementwise {
            (0..inputs.len()).map(broadcast).collect()
        } else {
            operator.row_axes(inputs, after, axis)
        }
    })?;
    Some(Step { node: node.clone(), output, input_axes, target: None })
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
