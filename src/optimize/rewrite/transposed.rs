//! Looking through a Transpose.

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::Transpose;

/// Between the BHSD and BSHD layouts: `[batch, heads, sequence, dim]` and `[batch, sequence, heads, dim]`.
pub const SWAP_SEQUENCE_AND_HEADS: [i64; 4] = [0, 2, 1, 3];

/// A variable that is `source`, transposed by `order`.
pub struct Transposed {
    pub source: VariableId,
    pub order: Vec<i64>,
}

impl Transposed {
    /// The output of `node`, if that is a Transpose.
    pub fn by(graph: &TypedGraph, node: &TypedNode) -> Option<Transposed> {
        let order = node.downcast::<Transpose>()?.order(graph.fact(node.outputs[0]).rank()?).ok()?;
        Some(Transposed { source: node.input(0)?, order: order.iter().map(|&axis| axis as i64).collect() })
    }

    /// `None` also where the source's rank is unknown: that Transpose must stay, since later nodes rely on its check.
    pub fn of(graph: &TypedGraph, id: VariableId) -> Option<Transposed> {
        Transposed::by(graph, graph.producer(id)?).filter(|found| graph.fact(found.source).rank().is_some())
    }

    /// As [`Transposed::of`], if it turns a channels-last source into channels-first images.
    pub fn from_channels_last(graph: &TypedGraph, id: VariableId) -> Option<Transposed> {
        Transposed::of(graph, id).filter(Transposed::is_to_channels_first)
    }

    pub fn is_to_channels_first(&self) -> bool {
        let [0, channels, pixels @ ..] = &self.order[..] else { return false };
        !pixels.is_empty() && *channels == pixels.len() as i64 + 1 && pixels.is_sorted()
    }

    /// The one order that does this transposition and then another.
    pub fn followed_by(&self, order: &[i64]) -> Vec<i64> {
        order.iter().map(|&axis| self.order[axis as usize]).collect()
    }
}
