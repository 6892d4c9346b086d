//! What lies between the product of queries and keys, and the softmax.

use cameo_kernels::elementwise::arithmetic::Arithmetic;

use super::operand::split_heads;
use crate::graph::VariableId;
use crate::infer::{Editor, TypedNode};
use crate::ops::{BatchedMatMul, Dim, Reshape, Where, Wire};
use crate::optimize::rewrite::magnitude::{is_moderate_factor, is_moderate_term};
use crate::optimize::rewrite::{Rewriter, either_way};

/// How many biases, masks and reshapes there may be, and how many factors in a row.
const MAX_STEPS: usize = 5;
/// A score that is this low absorbs whatever is added to it.
const HIDDEN: f64 = -1e30;

/// A variable without the constant factors that it was given last, and their product.
pub fn unscaled(graph: &Rewriter, mut id: VariableId) -> (VariableId, f64) {
    let peel = |id: VariableId| {
        let node = graph.producer(id)?;
        let same_rank = |inner: VariableId| graph.fact(inner).rank() == graph.fact(id).rank();
        let (inner, factor) = match node.arithmetic()? {
            Arithmetic::Mul => {
                either_way(node).find_map(|(inner, factor)| Some((inner, graph.fact(factor).single()?)))?
            }
            Arithmetic::Div => (node.input(0)?, 1.0 / graph.fact(node.input(1)?).single()?),
            _ => return None,
        };
        same_rank(inner).then_some((inner, factor))
    };
    let mut product = 1.0;
    for _ in 0..MAX_STEPS {
        let Some((inner, factor)) = peel(id).filter(|&(_, factor)| is_moderate_factor(factor)) else { break };
        (id, product) = (inner, product * factor);
    }
    (id, product)
}

/// What is added to the scores.
struct Term {
    /// The term, or the condition of a `Where`.
    id: VariableId,
    /// A `Where` that puts a hiding number in place of some scores, and which of its inputs they are.
    hiding: Option<(TypedNode, usize)>,
    /// Whether the scores had their batch and heads in one dim then.
    flat: bool,
}

pub struct Scores {
    pub matmul: TypedNode,
    pub scale: f64,
    /// The count of heads, if the product has them in one dim with the batch, and they are split off later.
    pub heads: Option<i64>,
    terms: Vec<Term>,
}

impl Scores {
    pub fn of(graph: &Rewriter, id: VariableId) -> Option<Scores> {
        Scores::within(graph, id, MAX_STEPS)
    }

    /// If no more than `steps` biases, masks and reshapes lie between the scaled MatMul and `id`.
    fn within(graph: &Rewriter, id: VariableId, steps: usize) -> Option<Scores> {
        let (unscaled, scale) = unscaled(graph, id);
        if let Some(matmul) = graph.made_by::<BatchedMatMul>(unscaled) {
            return Some(Scores { matmul: matmul.clone(), scale, heads: None, terms: Vec::new() });
        }
        let (node, steps) = (graph.producer(id)?, steps.checked_sub(1)?);
        let with_term = |before: VariableId, term: VariableId, hiding: Option<(TypedNode, usize)>| {
            let (mut scores, rank) = (Scores::within(graph, before, steps)?, graph.fact(id).rank());
            // A mask and a hiding number could add up to -∞, where the number only replaces the mask.
            let fits = rank == graph.fact(before).rank() && (hiding.is_none() || scores.terms.is_empty());
            scores.terms.push(Term { id: term, hiding, flat: rank == Some(3) });
            fits.then_some(scores)
        };
        match node.arithmetic() {
            Some(Arithmetic::Add) => {
                // Terms are summed before they are added. A large positive one could cancel a mask, and the scores with it.
                let may_join = |term| {
                    let numbers = graph.fact(term).tensor().and_then(|tensor| tensor.values::<f32>().ok());
                    numbers.is_none_or(|numbers| numbers.iter().all(|&x| x <= 0.0 || is_moderate_term(x)))
                };
                either_way(node).find_map(|(before, term)| with_term(before, term, None).filter(|_| may_join(term)))
            }
            None if node.is::<Where>() => {
                let low = |input| node.input(input).and_then(|id| graph.fact(id).single());
                let kept = [1, 2].into_iter().find(|kept| low(3 - kept).is_some_and(|low| low <= HIDDEN))?;
                with_term(node.input(kept)?, node.input(0)?, Some((node.clone(), kept)))
            }
            None if node.is::<Reshape>() => Scores::within(graph, node.input(0)?, steps)?.reshaped(graph, id),
            _ => None,
        }
    }

    /// If the dims of `id` are those of a product of three, perhaps with the heads split off.
    pub fn reshaped(self, graph: &Rewriter, id: VariableId) -> Option<Scores> {
        let (own, dims) = (graph.dims(self.matmul.outputs[0]).filter(|own| own.len() == 3)?, graph.dims(id)?);
        if own == dims {
            return Some(self);
        }
        let heads = split_heads(own, dims).filter(|&heads| self.heads.is_none_or(|known| known == heads));
        heads.map(|_| Scores { heads, ..self })
    }

    /// Whether each term that was added to flat scores is for all heads of the batch alike, or plainly for each.
    pub fn can_split(&self, graph: &Rewriter, stack: &Dim) -> bool {
        let fits = |dims: &[Dim]| dims.len() < 3 || dims[0].is(1) || dims[0] == *stack;
        self.terms.iter().all(|term| !term.flat || graph.dims(term.id).is_some_and(fits))
    }

    /// The sum of the terms, and the one among them that replaces scores. `split` gives one that is for each head of
    /// a flat stack its four dims.
    pub fn masks<'a>(&self, body: Editor<'a>, split: impl Fn(Wire<'a>) -> Wire<'a>) -> [Option<Wire<'a>>; 2] {
        let wire = |term: &Term| {
            let wire = term.hiding.as_ref().map_or(body.wire(term.id), |(node, kept)| {
                let mut inputs = [0, 1, 2].map(|input| node.input(input).map(|id| body.wire(id)));
                inputs[*kept] = Some(body.scalar(0f32));
                body.copy(node, &inputs)[0]
            });
            if term.flat && wire.fact().rank() == Some(3) && !wire.known_dim(0).is(1) { split(wire) } else { wire }
        };
        let wires: Vec<_> = self.terms.iter().map(wire).collect();
        let replacing = self.terms.iter().position(|term| term.hiding.is_some()).map(|at| wires[at]);
        [wires.into_iter().reduce(|a, b| a + b), replacing]
    }
}
