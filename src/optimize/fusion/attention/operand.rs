//! Finding the queries, keys and values behind the nodes that only arrange their heads.

use crate::graph::VariableId;
use crate::ops::{Body, Dim, Expand, HeadLayout, Reshape, Role, Wire};
use crate::optimize::rewrite::{Rewriter, SWAP_SEQUENCE_AND_HEADS, Transposed};

/// The count of heads, if `whole` is `flat` with its first dim split into a batch and those.
pub fn split_heads(flat: &[Dim], whole: &[Dim]) -> Option<i64> {
    let ([stack, matrix @ ..], [batch, heads, same @ ..]) = (flat, whole) else { return None };
    heads.fixed().filter(|&count| count > 0 && batch * heads == *stack && matrix == same)
}

/// A tensor as `source` transposed by `order`.
pub struct Operand {
    source: VariableId,
    order: Vec<i64>,
}

impl Operand {
    pub fn of(graph: &Rewriter, id: VariableId, rank: usize) -> Option<Operand> {
        let plain = || Operand { source: id, order: (0..rank as i64).collect() };
        let operand =
            Transposed::of(graph, id).map_or_else(plain, |found| Operand { source: found.source, order: found.order });
        (graph.fact(id).rank() == Some(rank)).then_some(operand)
    }

    pub fn with_matrices_transposed(mut self) -> Operand {
        let rank = self.order.len();
        self.order.swap(rank - 2, rank - 1);
        self
    }

    /// The tensor of four dims that this one of three was flattened from, and its count of heads.
    pub fn unflattened(&self, graph: &Rewriter) -> Option<(Operand, i64)> {
        let whole =
            graph.made_by::<Reshape>(self.source).filter(|_| self.order.len() == 3 && self.order[0] == 0)?.input(0)?;
        let (operand, heads) =
            (Operand::of(graph, whole, 4)?, split_heads(graph.dims(self.source)?, graph.dims(whole)?)?);
        Some((if self.order.is_sorted() { operand } else { operand.with_matrices_transposed() }, heads))
    }

    /// What its heads are copies of, and into how many groups of how many neighbours they fall.
    pub fn unrepeated(&self, graph: &Rewriter) -> Option<(Operand, [i64; 2])> {
        let repeated = graph.made_by::<Reshape>(self.source).filter(|_| self.order.is_sorted())?.input(0)?;
        let spaced = graph.made_by::<Expand>(repeated)?.input(0)?;
        let source = graph.producer(spaced).filter(|node| node.schema.role == Role::Views)?.input(0)?;
        let ([batch, own, length, width], [_, groups, copies, ..]) = (graph.dims(source)?, graph.dims(repeated)?)
        else {
            return None;
        };
        let has = |id, dims: &[&Dim]| graph.dims(id).is_some_and(|own| own.iter().eq(dims.iter().copied()));
        let fits = has(spaced, &[batch, own, &Dim::Fixed(1), length, width])
            && has(repeated, &[batch, groups, copies, length, width])
            && has(self.source, &[batch, &(groups * copies), length, width]);
        fits.then_some((Operand::of(graph, source, 4)?, [groups.fixed()?, copies.fixed()?]))
    }

    /// The tensor in four dims, which `widen` makes of three, and its layout.
    pub fn wire<'a>(&self, body: Body<'a>, widen: impl Fn(Wire<'a>) -> Wire<'a>) -> (Wire<'a>, HeadLayout) {
        let (source, bshd) = (body.wire(self.source), self.order == SWAP_SEQUENCE_AND_HEADS);
        let ordered = if bshd || self.order.is_sorted() { source } else { source.transpose(self.order.clone()) };
        (
            if self.order.len() == 3 { widen(ordered) } else { ordered },
            if bshd { HeadLayout::Bshd } else { HeadLayout::Bhsd },
        )
    }
}
