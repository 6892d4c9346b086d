//! Fuses chains of element-wise operators on float32, so that only the last one's result reaches memory.
//!
//! A chain has any length and any operators, so this is a walk, not a pattern.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;

use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{Dim, ElementwiseStep, FusedElementwise};
use crate::optimize::rewrite::Rewriter;
use crate::tensor::DType;

/// Each step makes the node anew, which would take quadratic time for a chain without end.
const MAX_STEPS: usize = 32;

/// A [`FusedElementwise`] node that is being put together.
pub struct Chain {
    pub inputs: Vec<Option<VariableId>>,
    pub steps: Vec<ElementwiseStep>,
}

impl Chain {
    /// The chain that a node is on its own.
    pub fn of(graph: &Rewriter, node: &TypedNode) -> Option<Chain> {
        match node.downcast::<FusedElementwise>() {
            Some(fused) => Some(Chain { inputs: node.inputs.clone(), steps: fused.0.clone() }),
            None => Chain { inputs: vec![node.input(0)], steps: Vec::new() }.then(graph, node, 0),
        }
    }

    /// This chain followed by `node`, whose input number `side` is the chain's result.
    fn then(mut self, graph: &Rewriter, node: &TypedNode, side: usize) -> Option<Chain> {
        let step = match (node.arithmetic(), side) {
            _ if is_square(node) => ElementwiseStep::Apply(Activation::Square),
            (Some(arithmetic), 0) => ElementwiseStep::Left(arithmetic, self.add_input(node.input(1))),
            (Some(arithmetic), _) => ElementwiseStep::Right(arithmetic, self.add_input(node.input(0))),
            (None, 0) => ElementwiseStep::Apply(graph.activation_of(node)?),
            (None, _) => return None,
        };
        self.steps.push(step);
        (self.inputs.len() <= FusedElementwise::MAX_INPUTS && self.steps.len() <= MAX_STEPS).then_some(self)
    }

    /// Returns its number.
    fn add_input(&mut self, input: Option<VariableId>) -> usize {
        self.inputs.iter().position(|&known| known == input).unwrap_or_else(|| {
            self.inputs.push(input);
            self.inputs.len() - 1
        })
    }
}

fn is_square(node: &TypedNode) -> bool {
    node.arithmetic() == Some(Arithmetic::Mul) && node.input(0) == node.input(1)
}

pub fn fuse(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let dims = graph.dims(node.outputs[0]).filter(|_| node.schema.elementwise)?;
    let extended = |side: usize| {
        let value = node.input(side).filter(|&value| graph.fact(value).dtype() == DType::F32)?;
        // A value that is yet to be broadcast would be computed many times over.
        let own = graph.dims(value)?.iter().rev().chain(std::iter::repeat(&Dim::Fixed(1)));
        let is_full_size = dims.iter().rev().zip(own).all(|(dim, own)| dim.is(1) == own.is(1));
        let is_read_here_alone = graph.readers(value).is_none_or(|readers| readers <= 1 + usize::from(is_square(node)));
        let before = graph.producer(value).filter(|_| is_full_size && is_read_here_alone)?;
        Chain::of(graph, before)?.then(graph, node, side)
    };
    let Chain { inputs, steps } = extended(0).or_else(|| extended(1))?;
    graph.build(node, |body| body.apply(FusedElementwise(steps), &body.wires(&inputs)).id)
}
