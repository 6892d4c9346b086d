//! Finding the states that can be appended to in place.

use std::sync::Arc;

use super::{TypedGraph, TypedNode, build};
use crate::error::Result;
use crate::graph::VariableId;
use crate::ops::{Append, Body, Concat, Dim, axis_within};

/// Between `[batch, heads, time, size]` and `[batch, time, heads, size]`.
const SWAP_SEQUENCE_AND_HEADS: [i64; 4] = [0, 2, 1, 3];

impl TypedGraph {
    /// If an output is an input with more joined to the end of its memory, has the Concat that
    /// gives it leave room for the next time. Both are given by their position.
    ///
    /// A cache of several heads has such an end once its time comes before its heads. If `may_swap`
    /// allows it, the graph then takes and gives it in that order, and the answer is true.
    pub fn append_in_place(&mut self, input: usize, output: usize, may_swap: bool) -> Result<bool> {
        let Some((concat, axis)) = self.lengthening(self.inputs[input], self.outputs[output]) else { return Ok(false) };
        let dims = self.fact(self.inputs[input]).dims.as_deref().unwrap_or_default();
        let swaps = may_swap && matches!((dims, axis), ([_, heads, Dim::Symbolic(_), _], 2) if !heads.is(1));
        let joined = self.fact(concat.outputs[0]).dims.iter().flatten();
        if joined.take(if swaps { 1 } else { axis }).any(|dim| dim.differs(1)) {
            return Ok(false);
        }
        let swap = |body: Body, id| if swaps { body.wire(id).transpose(SWAP_SEQUENCE_AND_HEADS).id } else { id };
        let (past, nodes, origin) = (self.inputs[input], self.take_needed_nodes(), Arc::clone(&concat.origin));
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
                let added = node.inputs[1..].iter().flatten().map(|&id| swap(body, id));
                let parts: Vec<_> = [stored].into_iter().chain(added).map(|id| Some(body.wire(id))).collect();
                let appended = body.apply(Append { axis: if swaps { 1 } else { axis as i64 } }, &parts);
                Ok((appended.id, swap(body, appended.id)))
            })?;
            self.outputs[output] = appended;
            replaced.push((concat.outputs[0], present));
        }
        self.outputs.iter_mut().for_each(|id| substitute(id, &replaced));
        Ok(swaps)
    }

    /// The Concat that makes `present` of `past` and more, and its axis.
    fn lengthening(&self, past: VariableId, present: VariableId) -> Option<(TypedNode, usize)> {
        let concat = self.producer(present).filter(|node| node.input(0) == Some(past))?;
        let fact = self.fact(present);
        let axis = axis_within(concat.downcast::<Concat>()?.axis, fact.rank()?).ok()?;
        Append::TYPES.has(fact.dtype()).then(|| (concat.clone(), axis))
    }
}
