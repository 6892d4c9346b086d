//! What lies between the product of queries and keys, and the softmax.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;

use super::operand::split_heads;
use crate::graph::VariableId;
use crate::infer::{Editor, TypedNode};
use crate::ops::{BatchedMatMul, Dim, Reshape, Where, Wire, call};
use crate::optimize::rewrite::magnitude::{is_moderate_factor, is_moderate_term};
use crate::optimize::rewrite::{Rewriter, either_way};

/// How many biases, masks and reshapes there may be, and how many factors in a row.
const MAX_STEPS: usize = 7;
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

/// Terms are summed before they are added. A large positive one could cancel a mask, and the scores with it.
fn may_join(graph: &Rewriter, term: VariableId) -> bool {
    let numbers = graph.fact(term).tensor().and_then(|tensor| tensor.values::<f32>().ok());
    numbers.is_none_or(|numbers| numbers.iter().all(|&x| x <= 0.0 || is_moderate_term(x)))
}

/// What is added to the scores.
struct Term {
    /// The term, or the condition of a `Where`.
    id: VariableId,
    /// A `Where` that puts a hiding number in place of some scores, and which of its inputs they are.
    hiding: Option<(TypedNode, usize)>,
    /// Whether the scores had their batch and heads in one dim then.
    flat: bool,
    /// What the scores were scaled by afterwards.
    factor: f64,
    /// The number of windows of each image, if the term is for one image, and the scores have all windows in their batch.
    windows: Option<i64>,
}

pub struct Scores {
    pub matmul: TypedNode,
    pub scale: f64,
    /// `c` in `c · tanh(score / c)`, or 0.
    pub softcap: f64,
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
            return Some(Scores { matmul: matmul.clone(), scale, softcap: 0.0, heads: None, terms: Vec::new() });
        }
        let (node, steps) = (graph.producer(unscaled)?, steps.checked_sub(1)?);
        if graph.activation_of(node) == Some(Activation::Tanh) {
            let inner = Scores::within(graph, node.input(0)?, steps)?;
            let is_plain = inner.terms.is_empty() && inner.softcap == 0.0 && scale > 0.0;
            return is_plain.then(|| Scores { scale: inner.scale * scale, softcap: scale, ..inner });
        }
        if unscaled != id {
            return Scores::within(graph, unscaled, steps)?.scaled(scale);
        }
        let with_term = |before: VariableId, term: VariableId, hiding: Option<(TypedNode, usize)>| {
            let (mut scores, rank) = (Scores::within(graph, before, steps)?, graph.fact(id).rank());
            let fits = rank == graph.fact(before).rank() && (hiding.is_none() || scores.may_be_hidden(graph));
            scores.terms.push(Term { id: term, hiding, flat: rank == Some(3), factor: 1.0, windows: None });
            fits.then_some(scores)
        };
        match node.arithmetic() {
            Some(Arithmetic::Add) => either_way(node)
                .find_map(|(before, term)| with_term(before, term, None).filter(|_| may_join(graph, term))),
            None if node.is::<Where>() => {
                let low = |input| node.input(input).and_then(|id| graph.fact(id).single());
                let kept = [1, 2].into_iter().find(|kept| low(3 - kept).is_some_and(|low| low <= HIDDEN))?;
                with_term(node.input(kept)?, node.input(0)?, Some((node.clone(), kept)))
            }
            None if node.is::<Reshape>() => Scores::masked_by_window(graph, node, steps)
                .or_else(|| Scores::within(graph, node.input(0)?, steps)?.reshaped(graph, id)),
            _ => None,
        }
    }

    /// Windowed attention, as in Swin, splits the batch into images and their windows to add a mask, and then joins them.
    fn masked_by_window(graph: &Rewriter, joined: &TypedNode, steps: usize) -> Option<Scores> {
        let (sum, dims) = (joined.input(0)?, graph.dims(joined.outputs[0]).filter(|dims| dims.len() == 4)?);
        let add = graph.producer(sum).filter(|node| node.arithmetic() == Some(Arithmetic::Add))?;
        let split_dims @ [images, windows, rest @ ..] = graph.dims(sum)? else { return None };
        either_way(add).find_map(|(split, mask)| {
            let before = graph.input_of::<Reshape>(split)?;
            let fits = (graph.dims(before)?, graph.dims(split)?) == (dims, split_dims)
                && (&(images * windows), rest) == (&dims[0], &dims[1..])
                && matches!(graph.dims(mask)?, [Dim::Fixed(1), own, _, _, _] | [own, _, _, _] if own == windows)
                && may_join(graph, mask);
            let windows = Some(windows.fixed().filter(|&count| fits && count > 0)?);
            let mut scores = Scores::within(graph, before, steps)?;
            scores.terms.push(Term { id: mask, hiding: None, flat: false, factor: 1.0, windows });
            let queries = graph.dims(scores.matmul.input(0)?)?;
            (queries.len() == 4 && queries[0] == dims[0]).then_some(scores)
        })
    }

    /// A mask and a hiding number could add up to -∞, where the number only replaces the mask. So only one term may come
    /// before, as the bias, which is replaced with the score.
    fn may_be_hidden(&self, graph: &Rewriter) -> bool {
        match &self.terms[..] {
            [] => true,
            [bias] => bias.hiding.is_none() && self.is_within_scores(graph, bias),
            _ => false,
        }
    }

    /// Whether a term is known to broadcast to the dims of the product.
    fn is_within_scores(&self, graph: &Rewriter, term: &Term) -> bool {
        let Some((dims, scores)) = graph.dims(term.id).zip(graph.dims(self.matmul.outputs[0])) else { return false };
        let fits = |(dim, whole): (&Dim, &Dim)| dim.is(1) || dim == whole;
        dims.len() <= scores.len() && dims.iter().rev().zip(scores.iter().rev()).all(fits)
    }

    /// The scores times a factor. A hiding number that is scaled may no longer hide.
    fn scaled(mut self, factor: f64) -> Option<Scores> {
        self.terms.iter_mut().for_each(|term| term.factor *= factor);
        let keeps_hiding = self.terms.iter().all(|term| term.hiding.is_none());
        (factor > 0.0 && keeps_hiding).then(|| Scores {
            scale: self.scale * factor,
            softcap: self.softcap * factor,
            ..self
        })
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

    /// Whether the first term is a bias that stays apart from the sum of the others, as ALiBi does from a causal mask.
    pub fn has_bias(&self, graph: &Rewriter) -> bool {
        let [first, rest @ ..] = &self.terms[..] else { return false };
        let is_by_head = |dims: &[Dim]| dims.len() >= 3 && !dims[dims.len() - 3].is(1);
        let is_large = !rest.is_empty() && graph.dims(first.id).is_some_and(is_by_head);
        let is_apart = is_large && first.hiding.is_none() && self.is_within_scores(graph, first);
        is_apart || rest.iter().any(|term| term.hiding.is_some())
    }

    /// The sum of the terms, the one among them that replaces scores, and the bias. `split` gives one that is for each
    /// head of a flat stack its four dims.
    pub fn masks<'a>(
        &self,
        body: Editor<'a>,
        queries: Wire<'a>,
        has_bias: bool,
        split: impl Fn(Wire<'a>) -> Wire<'a>,
    ) -> [Option<Wire<'a>>; 3] {
        let wire = |term: &Term| {
            let wire = term.hiding.as_ref().map_or(body.wire(term.id), |(node, kept)| {
                let mut inputs = [0, 1, 2].map(|input| node.input(input).map(|id| body.wire(id)));
                inputs[*kept] = Some(body.scalar(0f32));
                body.copy(node, &inputs)[0]
            });
            let wire = term.windows.map_or(wire, |windows| {
                let mask = if wire.fact().rank() == Some(5) { call!(Squeeze(wire, [0])) } else { wire };
                call!(Tile(mask, body.concat(&[queries.dim(0) / body.list(&[windows]), body.list(&[1i64; 3])], 0)))
            });
            let wire = if term.factor == 1.0 { wire } else { wire * term.factor };
            if term.flat && wire.fact().rank() == Some(3) && !wire.known_dim(0).is(1) { split(wire) } else { wire }
        };
        let wires: Vec<_> = self.terms.iter().map(wire).collect();
        let replacing = self.terms.iter().position(|term| term.hiding.is_some()).map(|at| wires[at]);
        [wires[usize::from(has_bias)..].iter().copied().reduce(|a, b| a + b), replacing, has_bias.then(|| wires[0])]
    }
}
