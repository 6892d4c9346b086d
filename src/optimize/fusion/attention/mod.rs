//! Fuses MatMul, Softmax and MatMul into scaled dot-product attention (SDPA).

mod operand;
mod scores;

use cameo_kernels::attention::Undefined;
use operand::Operand;
use scores::{Scores, unscaled};

use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{BatchedMatMul, HeadLayout, Instance, IsNan, Reshape, Sdpa, Softmax, Where, Wire, call, resolve_axis};
use crate::optimize::rewrite::pattern::{Match, Op, Pattern, Var, one_of, op, scalar, var};
use crate::optimize::rewrite::{Fusion, Rewriter, SWAP_SEQUENCE_AND_HEADS, Transposed};
use crate::tensor::DType;

pub const ATTENTION: Fusion = Fusion { name: "attention", pattern, replace: fuse };

const SOFTMAX: Op<Softmax> = Op::new(0);
const SCORES: Var = Var(1);
const NAN_GUARD: Var = Var(2);
const RESHAPED: Var = Var(3);
const WEIGHTS: Var = Var(4);
const VALUES: Var = Var(5);

fn pattern() -> Pattern {
    let softmax = || SOFTMAX.of_if(|softmax| !softmax.logarithm, [var(SCORES)]);
    // How PyTorch gives zeros for a query that may see no key.
    let without_nan = op::<Where>([op::<IsNan>([softmax()]), scalar(0.0), softmax()]).bind(NAN_GUARD);
    let weights = one_of([softmax(), without_nan]);
    op::<BatchedMatMul>([one_of([weights.clone(), op::<Reshape>([weights]).bind(RESHAPED)]).bind(WEIGHTS), var(VALUES)])
}

fn fuse(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let output = graph.fact(found.output());
    graph.require(output.dtype() == DType::F32, "it is not float32")?;
    let rank = output.rank().filter(|&rank| matches!(rank, 3 | 4) && graph.fact(found[WEIGHTS]).rank() == Some(rank));
    let rank = graph.require_some(rank, "it is not known to have three or four dims")?;
    graph.require(graph.is_read_once(found[WEIGHTS]), "other nodes read the attention weights")?;
    let scores = scores_of(graph, found)?;

    let (queries, query_scale) = unscaled(graph, scores.matmul.input(0)?);
    let (keys, key_scale) = unscaled(graph, scores.matmul.input(1)?);
    let scale = (scores.scale * query_scale * key_scale) as f32;
    graph.require(scale.is_normal(), "its scale is too large or too small for float32")?;
    let operands = Operands::of(graph, [queries, keys, found[VALUES]], rank, &scores, found[WEIGHTS]);
    let Operands { operands, split_heads, repeated_heads } = graph
        .require_some(operands, "its queries, keys and values differ in rank, or in how their heads are batched")?;

    let has_bias = scores.has_bias(graph);
    graph.build(found.root, |body| {
        let [queries, keys, values] =
            operands.each_ref().map(|operand| operand.wire(*body, |x| to_rank_4(x, split_heads)));
        // The heads are nearly always joined next, by a Transpose that cancels the one after a BSHD output.
        let output_layout = if rank == 4 || split_heads.is_some() { HeadLayout::Bshd } else { HeadLayout::Bhsd };
        let sdpa = Sdpa {
            layouts: [queries.1, keys.1, values.1, output_layout],
            scale: Some(scale),
            softcap: scores.softcap as f32,
            undefined: if found.has(NAN_GUARD) { Undefined::ZeroWeights } else { Undefined::Nan },
            broadcasts: split_heads.is_none(),
            heads: repeated_heads,
            bf16: false,
        };
        let [mask, replaced, bias] = scores.masks(body, queries.0, has_bias, |term| to_rank_4(term, split_heads));
        let output =
            body.apply(sdpa, &[Some(queries.0), Some(keys.0), Some(values.0), mask, None, None, None, replaced, bias]);
        let [batch, length, heads, width] = [0, 1, 2, 3].map(|axis| output.dim(axis));
        match (rank, split_heads) {
            (4, _) => output.transpose(SWAP_SEQUENCE_AND_HEADS).id,
            (_, Some(_)) => output.transpose(SWAP_SEQUENCE_AND_HEADS).reshape_to(&[batch * heads, length, width]).id,
            (_, None) => call!(Squeeze(output, [0])).id,
        }
    })
}

/// Has an attention that is already fused read its operands in BSHD, where a Transpose made them of that.
pub fn absorb_transposes(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (mut sdpa, mut inputs) = (*node.downcast::<Sdpa>()?, node.inputs.clone());
    for (input, layout) in
        inputs.iter_mut().zip(&mut sdpa.layouts[..3]).filter(|(_, layout)| **layout == HeadLayout::Bhsd)
    {
        if let Some(found) = Transposed::of(graph, (*input)?).filter(|found| found.order == SWAP_SEQUENCE_AND_HEADS) {
            (*input, *layout) = (Some(found.source), HeadLayout::Bshd);
        }
    }
    (inputs != node.inputs).then(|| graph.copy(&node.with_operator(Instance::new(sdpa)), &inputs))?
}

/// What the match's Softmax is of.
fn scores_of(graph: &Rewriter, found: &Match) -> Option<Scores> {
    let (_, softmax) = found.get(SOFTMAX);
    let rank = graph.fact(found[SCORES]).rank()?;
    let keeps_rank = !found.has(NAN_GUARD) || graph.fact(found[NAN_GUARD]).rank() == Some(rank);
    let is_last_axis = resolve_axis(softmax.axis, rank).is_ok_and(|axis| axis + 1 == rank);
    graph.require(keeps_rank && is_last_axis, "its Softmax is not along the last axis")?;
    let scores = Scores::of(graph, found[SCORES]);
    let scores =
        graph.require_some(scores, "its scores are more than a MatMul that is scaled, capped, biased or masked")?;
    let scores = if found.has(RESHAPED) { scores.reshaped(graph, found[WEIGHTS]) } else { Some(scores) };
    graph.require_some(scores, "a Reshape of its weights does more than merge the batch and the heads")
}

/// The queries, keys and values, without the nodes that only arrange their heads.
struct Operands {
    operands: [Operand; 3],
    /// The count of heads, where an older exporter has merged them with the batch, and they are split off again.
    split_heads: Option<i64>,
    /// The count of heads that the keys and values were repeated to, as in grouped-query attention.
    repeated_heads: Option<usize>,
}

impl Operands {
    fn of(
        graph: &Rewriter,
        ids: [VariableId; 3],
        rank: usize,
        scores: &Scores,
        weights: VariableId,
    ) -> Option<Operands> {
        let [queries, keys, values] = ids.map(|id| Operand::of(graph, id, rank));
        let mut operands = [queries?, keys?.with_matrices_transposed(), values?];

        // The heads can be split off only where nothing broadcasts.
        let dims = graph.dims(weights)?;
        let has_whole_batch = |id: VariableId| graph.dims(id).is_some_and(|own| own[0] == dims[0]);
        let can_split = dims == graph.dims(scores.matmul.outputs[0])?
            && ids.into_iter().all(has_whole_batch)
            && scores.can_split(graph, &dims[0]);
        let split_heads = scores.heads.or_else(|| Some(operands[0].unflattened(graph)?.1)).filter(|_| can_split);
        if scores.heads.is_some() && split_heads.is_none() {
            return None;
        }
        for operand in &mut operands {
            if let Some((whole, _)) = operand.unflattened(graph).filter(|&(_, heads)| Some(heads) == split_heads) {
                *operand = whole;
            }
        }

        let mut repeated_heads = None;
        if let [Some((keys, [groups, copies])), Some((values, same))] = [1, 2].map(|at| operands[at].unrepeated(graph))
            && [groups, copies] == same
            && split_heads.is_none()
        {
            (operands[1], operands[2]) = (keys, values);
            repeated_heads = Some(usize::try_from(groups.checked_mul(copies)?).ok()?);
        }
        Some(Operands { operands, split_heads, repeated_heads })
    }
}

/// A batch of matrices with this many heads split off, or else as the heads of one item.
fn to_rank_4(x: Wire, heads: Option<i64>) -> Wire {
    let Some(heads) = heads.map(|heads| x.body.list(&[heads])) else { return x.unsqueeze([0]) };
    x.reshape_to(&[x.dim(0) / heads, heads, x.dim(1), x.dim(2)])
}
