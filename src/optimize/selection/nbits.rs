//! Gives MatMulNBits int8 activations, where its `accuracy_level` or the option `precision` allows that.

use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{GenericMatMulNBits, PackedMatMulNBits, QuantizeRows};
use crate::optimize::rewrite::{Precision, Rewriter};

/// It must come before any epilogue is fused.
pub fn select(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let generic = node.downcast::<GenericMatMulNBits>();
    let (blocks, inputs) = match (node.downcast::<PackedMatMulNBits>(), generic) {
        (Some(packed), _) => (packed.blocks, node.inputs.clone()),
        (_, Some(generic)) if node.inputs.len() <= 4 => {
            (generic.0, vec![node.input(0), node.input(1), None, None, node.input(2), node.input(3)])
        }
        _ => return None,
    };
    let is_allowed = blocks.allows_int8 || graph.context.precision == Precision::Int8;
    // Where pairs of products saturate, exact sums of 8-bit weights cost more than floats.
    let is_faster = matches!(blocks.bits, 2 | 4) || (blocks.bits == 8 && !graph.context.resources.isa.int8_saturates());
    let has_weights = graph.fact(inputs[1]?).constant().is_some_and(|weights| weights.bytes() > 0);
    (is_allowed && is_faster && has_weights).then_some(())?;
    graph.context.report.borrow_mut().note_layer(&node.origin, None);
    graph.build(node, |body| {
        let ((operator, format), mut inputs) = (PackedMatMulNBits::with_int8_input(blocks), body.wires(&inputs));
        inputs[0] = Some(body.apply(QuantizeRows(format), &inputs[..1]));
        let result = body.apply(operator, &inputs);
        if generic.is_some() { result.transpose([1, 0]).id } else { result.id }
    })
}
