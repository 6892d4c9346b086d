//! Lowering `FlexAttention`, whose subgraphs change the scores and the weights.

use super::TypedGraph;
use super::control::Closure;
use super::lower::Lowering;
use super::request::Request;
use crate::error::{Result, ensure};
use crate::graph::{Attributes, VariableId};
use crate::ops::{AttributeReader, OpType};

impl Lowering<'_> {
    #[inline(never)]
    pub(super) fn flex_attention(
        &self,
        typed: &mut TypedGraph,
        request: &Request,
        reader: &AttributeReader,
        closure: impl Fn(&'static str) -> Result<Closure>,
    ) -> Result<Vec<VariableId>> {
        let modifier = |name| reader.raw(name).map(|_| closure(name)).transpose();
        let (of_scores, of_weights) = (modifier("score_mod")?, modifier("prob_mod")?);
        let add = |typed: &mut TypedGraph, op_type, inputs, attributes| {
            Result::Ok(typed.add(Request::newest(&request.origin, op_type, inputs, attributes, 1))?[0])
        };
        let modify = |typed: &mut TypedGraph, modifier: Option<Closure>, before| {
            let Some(modifier) = modifier else { return Ok(before) };
            modifier.expect_arity(1, 1)?;
            let after = self.apply(typed, &modifier, &[before], &modifier.captures)?[0];
            let (from, to) = (typed.fact(before).ty, typed.fact(after).ty);
            ensure!(from == to, TypeMismatch, "its subgraph turns {from} into {to}");
            Result::Ok(after)
        };
        let scores = add(typed, OpType::FlexScores, request.inputs.clone(), reader.take_unread())?;
        let scores = modify(typed, of_scores, scores)?;
        let weights = add(typed, OpType::Softmax, vec![Some(scores)], Attributes::default())?;
        let weights = modify(typed, of_weights, weights)?;
        Ok(vec![add(
            typed,
            OpType::FlexOutput,
            [&request.inputs[..], &[Some(weights)]].concat(),
            Attributes::default(),
        )?])
    }
}
