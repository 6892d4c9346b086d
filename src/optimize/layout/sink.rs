//! Sinking a Transpose past one node, or into it.

use crate::graph::VariableId;
use crate::infer::{Editor, TypedNode};
use crate::ops::{Relayout, ShapeOf, Wire, call, inverse_order};
use crate::optimize::rewrite::{Rewriter, Transposed};

/// Adds a Transpose, unless it would do nothing.
pub fn transpose(wire: Wire, order: Vec<i64>) -> VariableId {
    if order.is_sorted() { wire.id } else { wire.transpose(order).id }
}

/// Merges two Transposes.
pub fn into_transpose(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let second = Transposed::by(graph, node)?;
    let first = Transposed::of(graph, second.source).filter(|first| first.order.len() == second.order.len())?;
    graph.build(node, |body| transpose(body.wire(first.source), first.followed_by(&second.order)))
}

/// A Transpose that is only asked for its dims need not run.
pub fn into_shape(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let Transposed { source, order } = Transposed::of(graph, node.input(0)?)?;
    let axes = node.downcast::<ShapeOf>()?.part(&order).to_vec();
    graph.build(node, |body| call!(Gather(body.wire(source).shape(), axes)).id)
}

/// Moves a Transpose from the data inputs of a node to its outputs, if the node is element-wise or declares
/// [`AnyLayout`](crate::ops::AnyLayout). `is_wanted` says that its outputs are wanted channels-last.
pub fn past_node(graph: &mut Rewriter, node: &TypedNode, is_wanted: bool) -> Option<Vec<VariableId>> {
    let data = &node.inputs[..node.schema.data_inputs(node.inputs.len())];
    let order = data.iter().flatten().find_map(|&id| Transposed::from_channels_last(graph, id))?.order;
    let Relayout { operator, axes_input, output_order } = relayout(graph, node, &order, is_wanted)?;
    let mut moves = Vec::new();
    for input in data {
        moves.push(if let Some(id) = *input { Some(InputMove::of(graph, id, &order)?) } else { None });
    }
    // One costly Transpose is paid for by that of the output, which then cancels.
    if moves.iter().flatten().filter(|input| input.is_costly()).count() > usize::from(is_wanted) {
        return None;
    }
    let moved = operator.map_or_else(|| node.clone(), |operator| node.with_operator(operator));
    graph.build(node, |body| {
        let mut inputs = body.wires(&node.inputs);
        for (input, how) in inputs.iter_mut().zip(&moves) {
            *input = how.as_ref().map(|how| how.apply(body, &order));
        }
        if let Some((input, axes)) = axes_input {
            inputs.resize(inputs.len().max(input + 1), None);
            inputs[input] = Some(body.list(&axes));
        }
        body.copy(&moved, &inputs).into_iter().map(|output| transpose(output, output_order.clone())).collect()
    })
}

fn relayout(graph: &Rewriter, node: &TypedNode, order: &[i64], is_wanted: bool) -> Option<Relayout> {
    if node.schema.elementwise {
        return Some(Relayout::unchanged(order));
    }
    graph.query(node, |operator, inputs| {
        operator.any_layout().filter(|operator| is_wanted || operator.prefers_channels_last())?.on_source(inputs, order)
    })
}

/// How an input gets into the channels-last layout.
enum InputMove {
    /// This variable has it in that layout already, or it has one element.
    Ready(VariableId),
    /// By a Transpose, once `missing` dims are put in front. It is cheap if it is folded or small.
    Transpose { id: VariableId, missing: usize, is_costly: bool },
}

impl InputMove {
    fn of(graph: &Rewriter, id: VariableId, order: &[i64]) -> Option<InputMove> {
        let dims = graph.dims(id)?;
        let missing = order.len().checked_sub(dims.len())?;
        let without_batch = &dims[usize::from(missing == 0)..];
        let is_costly =
            without_batch.iter().filter(|dim| !dim.is(1)).count() > 1 && graph.fact(id).constant().is_none();
        Some(match Transposed::of(graph, id) {
            Some(found) if found.order == order => InputMove::Ready(found.source),
            _ if dims.iter().all(|dim| dim.is(1)) => InputMove::Ready(id),
            _ => InputMove::Transpose { id, missing, is_costly },
        })
    }

    fn is_costly(&self) -> bool {
        matches!(self, InputMove::Transpose { is_costly: true, .. })
    }

    fn apply<'a>(&self, body: Editor<'a>, order: &[i64]) -> Wire<'a> {
        match *self {
            InputMove::Ready(id) => body.wire(id),
            InputMove::Transpose { id, missing: 0, .. } => body.wire(id).transpose(inverse_order(order)),
            InputMove::Transpose { id, missing, .. } => {
                body.wire(id).unsqueeze(Vec::from_iter(0..missing as i64)).transpose(inverse_order(order))
            }
        }
    }
}
