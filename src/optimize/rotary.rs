//! Rotary embeddings, where they are spelled `x · cos + (-second half, first half) · sin`.

use super::attention::SWAP_SEQUENCE_AND_HEADS;
use super::layout::transposed;
use super::rewrite::{Rewriter, either_way, int_attribute};
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{axis_within, call};
use crate::tensor::DType;

pub fn fuse_rotary(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let output = graph.fact(node.outputs[0]);
    if !node.is("Add") || output.dtype() != DType::F32 || output.rank() != Some(4) {
        return None;
    }
    let operands @ [x, ..] = either_way(node).find_map(|(straight, crossed)| {
        let (x, sines) = either_way(graph.made_by(crossed, "Mul")?).find_map(|(a, b)| Some((swapped(graph, a)?, b)))?;
        let (_, cosines) = either_way(graph.made_by(straight, "Mul")?).find(|&(factor, _)| factor == x)?;
        Some([x, cosines, sines])
    })?;
    let width = graph.dims(x)?.last();
    let ranks = operands.map(|id| graph.dims(id).filter(|dims| dims.last() == width).map(<[_]>::len));
    let [Some(4), Some(cosine_rank), Some(sine_rank)] = ranks else { return None };
    // Before the heads are transposed, so that attention can read them by token. All layers share the tables.
    let bshd = transposed(graph, x).filter(|found| found.order == SWAP_SEQUENCE_AND_HEADS);
    graph.build(node, |body| {
        let [cosines, sines] = [(operands[1], cosine_rank), (operands[2], sine_rank)].map(|(id, rank)| {
            let table = body.wire(id);
            if rank == 4 { table } else { table.unsqueeze((0..4 - rank as i64).collect::<Vec<_>>()) }
        });
        let Some(found) = bshd else { return call!(RotateHalf(body.wire(x), cosines, sines)).id };
        let [cosines, sines] = [cosines, sines].map(|table| table.transpose(SWAP_SEQUENCE_AND_HEADS));
        call!(RotateHalf(body.wire(found.source), cosines, sines)).transpose(SWAP_SEQUENCE_AND_HEADS).id
    })
}

/// The `x` of which `id` is the negated second half and then the first.
fn swapped(graph: &Rewriter, id: VariableId) -> Option<VariableId> {
    let joined = graph.made_by(id, "Concat").filter(|node| is_last(int_attribute(node, "axis", 0)))?;
    let [Some(negated), Some(first)] = joined.inputs[..] else { return None };
    let x = half_of(graph, first, 0)?;
    (half_of(graph, graph.made_by(negated, "Neg")?.input(0)?, 1)? == x).then_some(x)
}

/// The `x` whose rows `id` is this half of.
fn half_of(graph: &Rewriter, id: VariableId, half: usize) -> Option<VariableId> {
    let node = graph.producer(id)?;
    let (x, len) = (node.input(0)?, graph.dims(id)?.get(3)?.fixed()?);
    let single = |input| <[i64; 1]>::try_from(graph.ints(node.input(input)?)?).ok().map(|[value]| value);
    let fits = match node.schema.name {
        "Split" => is_last(int_attribute(node, "axis", 0)) && node.outputs.len() == 2 && node.outputs[half] == id,
        "Slice" => {
            let starts_there =
                [0, 2].map(|from_end| (half as i64 - from_end).checked_mul(len)).contains(&Some(single(1)?));
            starts_there && is_last(single(3)?) && (node.input(4).is_none() || single(4)? == 1)
        }
        _ => false,
    };
    (fits && graph.dims(x)?.get(3)?.is(len.checked_mul(2)?)).then_some(x)
}

fn is_last(axis: i64) -> bool {
    axis_within(axis, 4).is_ok_and(|axis| axis == 3)
}
