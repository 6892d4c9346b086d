//! Recognizes atan2, which ONNX lacks, and defines it at the origin.
//!
//! Exporters write it as `Atan(Div(y, x))` with corrections for the quadrant. That is NaN at the origin, where the
//! source framework's atan2 is 0, and the empty bins of a spectrum lie exactly there. This is part of lowering so that
//! it also applies when the optimizer is off.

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

/// How a variable is produced and consumed.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// The variable that this one is a copy or a cast of.
    source: Option<VariableId>,
    /// The dividend and divisor, if a Div produces this variable.
    quotient: Option<[VariableId; 2]>,
    is_from_spectrum: bool,
    is_compared: bool,
    is_corrected: bool,
}

fn is_one_of(node: &Node, op_types: &[&str]) -> bool {
    node.domain == STANDARD && op_types.contains(&node.op_type.as_str())
}

/// Finds each atan2, keyed by the output of its Atan. A quotient qualifies if both operands come from a Fourier
/// transform, or if the graph applies the quadrant corrections.
#[inline(never)]
pub fn find_atan2(graph: &Graph) -> HashMap<VariableId, Atan2> {
    let mut atans = graph.nodes.iter().filter(|node| is_one_of(node, &["Atan"])).peekable();
    if atans.peek().is_none() {
        return HashMap::new();
    }
    let usages = find_usages(graph);
    let usage = |id: VariableId| usages[usages[id.0].source.unwrap_or(id).0];
    let as_atan2 = |atan: &Node| {
        let (angle, [y, x]) = (*atan.outputs.first()?, usage((*atan.inputs.first()?)?).quotient?);
        let is_phase = usage(y).is_from_spectrum && usage(x).is_from_spectrum;
        (is_phase || (usage(x).is_compared && usage(angle).is_corrected)).then_some((angle, Atan2 { y, x }))
    };
    atans.filter_map(as_atan2).collect()
}

fn find_usages(graph: &Graph) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); graph.variables.len()];
    for node in &graph.nodes {
        let inputs: Vec<_> = node.inputs.iter().flatten().map(|&id| usages[id.0].source.unwrap_or(id)).collect();
        let mut output_usage = Usage { is_from_spectrum: is_one_of(node, &["DFT", "STFT"]), ..Usage::default() };
        for input in &inputs {
            let usage = &mut usages[input.0];
            output_usage.is_from_spectrum |= usage.is_from_spectrum;
            usage.is_compared |= is_one_of(node, COMPARISONS);
            usage.is_corrected |= is_one_of(node, CORRECTIONS);
        }
        match node.inputs[..] {
            [Some(_), ..] if is_one_of(node, &["Cast", "CastLike", "Identity"]) => {
                output_usage.source = Some(inputs[0])
            }
            [Some(y), Some(x)] if is_one_of(node, &["Div"]) => output_usage.quotient = Some([y, x]),
            _ => {}
        }
        node.outputs.iter().for_each(|output| usages[output.0] = output_usage);
    }
    usages
}

impl Atan2 {
    /// Returns `angle`, replaced by 0 where both operands are 0. `variables` maps the model's variables to those of
    /// `typed`.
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
