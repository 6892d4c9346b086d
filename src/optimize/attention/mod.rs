//! Attention, where it is spelled as two products with a softmax between them.

mod operand;
mod scores;

use super::pattern::Pattern::{self, Number, Op, Slot};
use super::rewrite::{Rewriter, int_attribute};
use crate::graph::{Attributes, VariableId};
use crate::infer::TypedNode;
use crate::ops::{Wire, axis_within, call};
use crate::tensor::DType;
use operand::Operand;
use scores::{MAX_STEPS, Scores, unscaled};

pub const SWAP_SEQUENCE_AND_HEADS: [i64; 4] = [0, 2, 1, 3];
/// How PyTorch gives zeros for a query that may see no key.
const WITHOUT_NAN: Pattern = Op("Where", &[Op("IsNaNNative", &[Slot(0)]), Number(0.0), Slot(0)]);

pub fn fuse_attention(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let output = graph.fact(node.outputs[0]);
    let rank = output
        .rank()
        .filter(|rank| node.is("BatchedMatMul") && output.dtype() == DType::F32 && (3..=4).contains(rank))?;
    let weights =
        node.input(0).filter(|&weights| graph.is_read_once(weights) && graph.fact(weights).rank() == Some(rank))?;
    let (scores, nan_weights_are_zero) = scores_behind(graph, weights)?;
    let ((queries, query_scale), (keys, key_scale)) =
        (unscaled(graph, scores.product.input(0)?), unscaled(graph, scores.product.input(1)?));
    let scale = Some((scores.scale * query_scale * key_scale) as f32).filter(|scale| scale.is_normal())?;
    let mut operands = [
        Operand::of(graph, queries, rank)?,
        Operand::of(graph, keys, rank)?.with_matrices_transposed(),
        Operand::of(graph, node.input(1)?, rank)?,
    ];

    // Older exporters put the batch and the heads in one dim. Where nothing broadcasts, they are split again.
    let (dims, product) = (graph.dims(weights)?, graph.dims(scores.product.outputs[0])?);
    let has_stack = |id: &VariableId| graph.dims(*id).is_some_and(|own| own[0] == dims[0]);
    let splits =
        dims == product && [queries, keys, node.input(1)?].iter().all(has_stack) && scores.can_split(graph, &dims[0]);
    let split = scores.heads.or_else(|| operands[0].unflattened(graph).map(|(_, heads)| heads)).filter(|_| splits);
    if scores.heads.is_some() && split.is_none() {
        return None;
    }
    for operand in &mut operands {
        if let Some((whole, _)) = operand.unflattened(graph).filter(|&(_, heads)| Some(heads) == split) {
            *operand = whole;
        }
    }
    let mut attributes = Attributes::default()
        .with("scale", scale)
        .with("broadcasts", split.is_none())
        .with("nan_weights_are_zero", nan_weights_are_zero);
    if let [Some((keys, [groups, copies])), Some((values, same))] =
        [1, 2].map(|input| operands[input].unrepeated(graph))
        && [groups, copies] == same
        && split.is_none()
    {
        (operands[1], operands[2], attributes) = (keys, values, attributes.with("heads", groups.checked_mul(copies)?));
    }

    graph.build(node, |body| {
        let [queries, keys, values] = operands.each_ref().map(|operand| operand.wire(body, |x| widened(x, split)));
        let attributes = attributes
            .with("queries_bshd", queries.1)
            .with("keys_bshd", keys.1)
            .with("values_bshd", values.1)
            // The heads are nearly always joined next, by a transposition that this one then cancels.
            .with("output_bshd", rank == 4 || split.is_some());
        let [mask, replaced] = scores.masks(body, |term| widened(term, split));
        let inputs = [Some(queries.0), Some(keys.0), Some(values.0), mask, None, None, None, replaced];
        let attended = body.node("Sdpa", &inputs, attributes);
        let [batch, length, heads, width] = [0, 1, 2, 3].map(|axis| attended.dim(axis));
        match (rank, split) {
            (4, _) => attended.transpose(SWAP_SEQUENCE_AND_HEADS).id,
            (_, Some(_)) => attended.transpose(SWAP_SEQUENCE_AND_HEADS).reshape_to(&[batch * heads, length, width]).id,
            (_, None) => call!(Squeeze(attended, [0])).id,
        }
    })
}

/// The scores whose softmax is `weights`, and whether its NaNs are replaced by zeros.
fn scores_behind(graph: &Rewriter, weights: VariableId) -> Option<(Scores, bool)> {
    let unshaped = graph.made_by(weights, "Reshape").and_then(|node| node.input(0));
    let guarded = unshaped.unwrap_or(weights);
    let with_nan = WITHOUT_NAN.find(graph, graph.producer(guarded)?).and_then(|slots| slots[0]);
    let softmax = graph.made_by(with_nan.unwrap_or(guarded), "Softmax")?;
    let (axis, rank) =
        (int_attribute(softmax, "axis", if softmax.opset < 13 { 1 } else { -1 }), graph.fact(guarded).rank()?);
    let id = softmax.input(0).filter(|&id| graph.fact(id).rank() == Some(rank))?;
    let scores =
        Scores::of(graph, id, MAX_STEPS).filter(|_| axis_within(axis, rank).is_ok_and(|axis| axis + 1 == rank))?;
    Some((if unshaped.is_some() { scores.reshaped(graph, weights)? } else { scores }, with_nan.is_some()))
}

/// A stack of matrices as a batch of this many heads, or else as one item.
fn widened(x: Wire, heads: Option<i64>) -> Wire {
    let Some(heads) = heads.map(|heads| x.body.list(&[heads])) else { return x.unsqueeze([0]) };
    x.reshape_to(&[x.dim(0) / heads, heads, x.dim(1), x.dim(2)])
}
