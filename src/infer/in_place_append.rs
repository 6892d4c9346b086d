//! Rewrites a graph so that a growing state, such as a KV cache, is appended to in place.

use std::sync::Arc;

use super::{TypedGraph, TypedNode, build};
use crate::error::Result;
use crate::graph::VariableId;
use crate::ops::{Append, Body, Concat, Dim, ExtendCache, HeadLayout, resolve_axis};

/// The permutation between the BHSD and BSHD layouts.
const SWAP_SEQUENCE_AND_HEADS: [i64; 4] = [0, 2, 1, 3];

impl TypedGraph {
    /// If output number `output` is input number `input` with more data concatenated at the end of its memory, replaces
    /// that Concat with an [`Append`], which leaves spare capacity for the next run. [`ExtendCache`] does so in BSHD.
    ///
    /// A multi-head cache grows at the end of its memory only in the BSHD layout. If `may_swap` is set, a BHSD cache is
    /// converted: the graph then takes and returns it as BSHD, and the result is true.
    pub fn append_in_place(&mut self, input: usize, output: usize, may_swap: bool) -> Result<bool> {
        let Some((concat, axis)) = self.find_concat(self.inputs[input], self.outputs[output]) else { return Ok(false) };
        let dims = self.fact(self.inputs[input]).dims.as_deref().unwrap_or_default();
        let is_cache = concat.is::<ExtendCache>();
        let swaps =
            may_swap && matches!((dims, axis), ([_, heads, Dim::Symbolic(_), _], 2) if is_cache || !heads.is(1));
        let joined = self.fact(concat.outputs[0]).dims.iter().flatten();
        if (is_cache && !swaps) || joined.take(if swaps { 1 } else { axis }).any(|dim| dim.differs(1)) {
            return Ok(false);
        }
        let swap = |body: Body, id| if swaps { body.wire(id).transpose(SWAP_SEQUENCE_AND_HEADS).id } else { id };
        let past = self.inputs[input];
        let nodes = self.take_needed_nodes();
        let origin = Arc::clone(&concat.origin);
        if swaps {
            let mut fact = self.fact(past).clone();
            fact.dims.iter_mut().for_each(|dims| dims.swap(1, 2));
            self.inputs[input] = self.add_variable(fact);
        }
        let stored = self.inputs[input];
        let mut replaced = vec![(past, build(self, &origin, |body| Ok(swap(body, stored)))?)];
        let substitute = |id: &mut VariableId, replaced: &[(VariableId, VariableId)]| {
            *id = replaced.iter().find(|(old, _)| old == id).map_or(*id, |&(_, new)| new);
        };
        for mut node in nodes {
            node.inputs.iter_mut().flatten().for_each(|id| substitute(id, &replaced));
            if node.outputs != concat.outputs {
                self.push(node);
                continue;
            }
            let (appended, present) = build(self, &origin, |body| {
                let appended = if is_cache {
                    let inputs = [&node.inputs[..ExtendCache::PAST], &[Some(stored)]].concat();
                    body.apply(ExtendCache(HeadLayout::Bshd), &body.wires(&inputs))
                } else {
                    let added = node.inputs[1..].iter().flatten().map(|&id| swap(body, id));
                    let parts: Vec<_> = [stored].into_iter().chain(added).map(|id| Some(body.wire(id))).collect();
                    body.apply(Append { axis: if swaps { 1 } else { axis as i64 } }, &parts)
                };
                Ok((appended.id, swap(body, appended.id)))
            })?;
            self.outputs[output] = appended;
            replaced.push((concat.outputs[0], present));
        }
        self.outputs.iter_mut().for_each(|id| substitute(id, &replaced));
        Ok(swaps)
    }

    /// The node that computes `present` by extending `past`, and its axis.
    fn find_concat(&self, past: VariableId, present: VariableId) -> Option<(TypedNode, usize)> {
        let concat = self.producer(present)?;
        if concat.is::<ExtendCache>() {
            return (concat.input(ExtendCache::PAST) == Some(past)).then(|| (concat.clone(), 2));
        }
        (concat.input(0) == Some(past)).then_some(())?;
        let fact = self.fact(present);
        let axis = resolve_axis(concat.downcast::<Concat>()?.axis, fact.rank()?).ok()?;
        Append::TYPES.has(fact.dtype()).then(|| (concat.clone(), axis))
    }
}
