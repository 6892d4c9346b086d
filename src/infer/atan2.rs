//! Finding atan2, which ONNX lacks.
//!
//! Exporters spell it as `Atan(Div(y, x))` with corrections for the quadrant. That is NaN at the origin, where the source
//! model's atan2 is 0, and a spectrum's empty bins lie there. This is part of lowering, so that it holds without the optimizer.

use std::collections::HashMap;
use std::sync::Arc;

use super::{TypedGraph, build};
use crate::error::Result;
use crate::graph::{Graph, Node, Origin, STANDARD, VariableId};
use crate::ops::call;

const COMPARISONS: &[&str] = &["Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Sign"];
const CORRECTIONS: &[&str] = &["Add", "Sub", "Where"];

pub struct Atan2 {
    y: VariableId,
    x: VariableId,
}

/// What is known of a variable, from the nodes around it.
#[derive(Clone, Copy, Default)]
struct Context {
    /// The variable that it is a copy or a cast of.
    source: Option<VariableId>,
    /// Its dividend and divisor.
    quotient: Option<[VariableId; 2]>,
    is_from_spectrum: bool,
    is_compared: bool,
    is_corrected: bool,
}

fn is_among(node: &Node, op_types: &[&str]) -> bool {
    node.domain == STANDARD && op_types.contains(&node.op_type.as_str())
}

/// By the output of its Atan. A quotient counts if it comes from a Fourier transform, or has the corrections.
#[inline(never)]
pub fn find_atan2(graph: &Graph) -> HashMap<VariableId, Atan2> {
    let mut atans = graph.nodes.iter().filter(|node| is_among(node, &["Atan"])).peekable();
    if atans.peek().is_none() {
        return HashMap::new();
    }
    let contexts = contexts_of(graph);
    let context = |id: VariableId| contexts[contexts[id.0].source.unwrap_or(id).0];
    let as_atan2 = |atan: &Node| {
        let (angle, [y, x]) = (*atan.outputs.first()?, context((*atan.inputs.first()?)?).quotient?);
        let is_phase = context(y).is_from_spectrum && context(x).is_from_spectrum;
        (is_phase || (context(x).is_compared && context(angle).is_corrected)).then_some((angle, Atan2 { y, x }))
    };
    atans.filter_map(as_atan2).collect()
}

fn contexts_of(graph: &Graph) -> Vec<Context> {
    let mut contexts = vec![Context::default(); graph.variables.len()];
    for node in &graph.nodes {
        let inputs: Vec<_> = node.inputs.iter().flatten().map(|&id| contexts[id.0].source.unwrap_or(id)).collect();
        let mut made = Context { is_from_spectrum: is_among(node, &["DFT", "STFT"]), ..Context::default() };
        for input in &inputs {
            let context = &mut contexts[input.0];
            made.is_from_spectrum |= context.is_from_spectrum;
            context.is_compared |= is_among(node, COMPARISONS);
            context.is_corrected |= is_among(node, CORRECTIONS);
        }
        match node.inputs[..] {
            [Some(_), ..] if is_among(node, &["Cast", "CastLike", "Identity"]) => made.source = Some(inputs[0]),
            [Some(y), Some(x)] if is_among(node, &["Div"]) => made.quotient = Some([y, x]),
            _ => {}
        }
        node.outputs.iter().for_each(|output| contexts[output.0] = made);
    }
    contexts
}

impl Atan2 {
    /// `angle`, with 0 where both operands are 0. `variables` has what the model's variables became.
    #[inline(never)]
    pub fn define_at_origin(
        &self,
        typed: &mut TypedGraph,
        origin: &Arc<Origin>,
        variables: &[Option<VariableId>],
        angle: VariableId,
    ) -> Result<VariableId> {
        let operands = [self.y, self.x].map(|id| variables[id.0].expect("the Div was lowered before its Atan"));
        build(typed, origin, |body| {
            let [y_is_zero, x_is_zero] = operands.map(|id| call!(Equal(body.wire(id), body.wire(id).like(0.0))));
            let angle = body.wire(angle);
            Ok(call!(Where(call!(And(y_is_zero, x_is_zero)), angle.like(0.0), angle)).id)
        })
    }
}
