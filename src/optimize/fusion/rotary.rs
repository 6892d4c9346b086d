//! Fuses a rotary position embedding that is spelled `x * cos + concat(-second half, first half) * sin`.

use cameo_kernels::elementwise::activation::Activation;

use crate::graph::VariableId;
use crate::ops::{Concat, Slice, Split, call};
use crate::optimize::rewrite::pattern::{Match, Pattern, Var, node, one_of, op, unary, var};
use crate::optimize::rewrite::{Fusion, Rewriter, SWAP_SEQUENCE_AND_HEADS, Transposed};
use crate::tensor::DType;

pub const ROTARY: Fusion = Fusion { name: "rotary embedding", pattern, replace: fuse };

const X: Var = Var(0);
const COSINES: Var = Var(1);
const SINES: Var = Var(2);
const HALVES: [Var; 2] = [Var(3), Var(4)];
const ROTATED: Var = Var(5);

fn pattern() -> Pattern {
    let [first, second] = HALVES.map(|half| one_of([op::<Slice>([var(X)]), op::<Split>([var(X)])]).bind(half));
    let rotated =
        node(|_, node| node.is::<Concat>() && node.inputs.len() == 2, [unary(Activation::Negative, second), first]);
    var(X) * var(COSINES) + rotated.bind(ROTATED) * var(SINES)
}

fn fuse(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let (x, output) = (found[X], graph.fact(found.output()));
    let has_heads = output.rank() == Some(4) && graph.fact(x).rank() == Some(4);
    graph.require(has_heads && output.dtype() == DType::F32, "it is not float32 of four dims")?;
    let joins_last_axis = is_last(found.node(ROTATED).downcast::<Concat>()?.axis);
    let swaps_halves = joins_last_axis && [0, 1].into_iter().all(|half| is_half(graph, found, half) == Some(true));
    graph.require(swaps_halves, "its parts are not known to be the two halves of the last axis")?;
    let width = graph.dims(x)?.last();
    let table_rank = |table| graph.dims(found[table]).filter(|dims| dims.last() == width).map(<[_]>::len);
    let (cosine_rank, sine_rank) = graph
        .require_some(table_rank(COSINES).zip(table_rank(SINES)), "its tables are not known to be as wide as a head")?;

    // Before the heads are transposed, so that attention can read them as BSHD. All layers share the tables.
    let bshd = Transposed::of(graph, x).filter(|found| found.order == SWAP_SEQUENCE_AND_HEADS);
    graph.build(found.root, |body| {
        let [cosines, sines] = [(COSINES, cosine_rank), (SINES, sine_rank)].map(|(table, rank)| {
            let table = body.wire(found[table]);
            if rank == 4 { table } else { table.unsqueeze(Vec::from_iter(0..4 - rank as i64)) }
        });
        let Some(bshd) = bshd else { return call!(RotateHalf(body.wire(x), cosines, sines)).id };
        let [cosines, sines] = [cosines, sines].map(|table| table.transpose(SWAP_SEQUENCE_AND_HEADS));
        call!(RotateHalf(body.wire(bshd.source), cosines, sines)).transpose(SWAP_SEQUENCE_AND_HEADS).id
    })
}

/// Whether part number `half` of the match is that half of the last axis of `x`. `None` if that is not known.
fn is_half(graph: &Rewriter, found: &Match, half: usize) -> Option<bool> {
    let (node, id) = (found.node(HALVES[half]), found[HALVES[half]]);
    let len = graph.dims(id)?.get(3)?.fixed()?;
    let lies_there = match node.downcast::<Split>() {
        Some(split) => is_last(split.axis) && node.outputs.len() == 2 && node.outputs[half] == id,
        None => {
            let only_int = |input| graph.only_int(node.input(input)?);
            let starts = [half as i64, half as i64 - 2].map(|halves| halves.checked_mul(len));
            let step = if node.input(Slice::STEPS).is_some() { only_int(Slice::STEPS)? } else { 1 };
            starts.contains(&Some(only_int(Slice::STARTS)?)) && is_last(only_int(Slice::AXES)?) && step == 1
        }
    };
    Some(lies_there && graph.dims(found[X])?.get(3)?.is(len.checked_mul(2)?))
}

fn is_last(axis: i64) -> bool {
    matches!(axis, 3 | -1)
}
