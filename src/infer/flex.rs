//! Lowering of `FlexAttention`, whose subgraphs modify the attention scores and weights.

use super::TypedGraph;
use super::control::Closure;
use super::lower::Lowering;
use super::pending::PendingNode;
use crate::error::{Result, ensure};
use crate::graph::{Attributes, VariableId};
use crate::ops::{AttributeReader, OpType};

impl Lowering<'_> {
    #[inline(never)]
    pub(super) fn lower_flex_attention(
        &self,
        typed: &mut TypedGraph,
        pending: &PendingNode,
        reader: &AttributeReader,
        closure: impl Fn(&'static str) -> Result<Closure>,
    ) -> Result<Vec<VariableId>> {
        let modifier = |name| reader.raw(name).map(|_| closure(name)).transpose();
        let (score_mod, prob_mod) = (modifier("score_mod")?, modifier("prob_mod")?);
        let add = |typed: &mut TypedGraph, op_type, inputs, attributes| {
            Result::Ok(typed.add(PendingNode::newest(&pending.origin, op_type, inputs, attributes, 1))?[0])
        };
        let modify = |typed: &mut TypedGraph, modifier: Option<Closure>, before| {
            let Some(modifier) = modifier else { return Ok(before) };
            modifier.check_arity(1, 1)?;
            let after = self.inline_closure(typed, &modifier, &[before], &modifier.captures)?[0];
            let (from, to) = (typed.fact(before).ty, typed.fact(after).ty);
            ensure!(from == to, TypeMismatch, "its subgraph turns {from} into {to}");
            Result::Ok(after)
        };
        let scores = add(typed, OpType::FlexScores, pending.inputs.clone(), reader.take_unread())?;
        let scores = modify(typed, score_mod, scores)?;
        let weights = add(typed, OpType::Softmax, vec![Some(scores)], Attributes::default())?;
        let weights = modify(typed, prob_mod, weights)?;
        Ok(vec![add(
            typed,
            OpType::FlexOutput,
            [&pending.inputs[..], &[Some(weights)]].concat(),
            Attributes::default(),
        )?])
    }
}
