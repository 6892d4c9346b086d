//! Joining element-wise operators on floats, so that only the last one's result reaches memory.

use cameo_kernels::activation::Activation;
use cameo_kernels::arithmetic::Arithmetic;

use super::rewrite::Rewriter;
use crate::graph::{Attribute, Attributes, Link, VariableId};
use crate::infer::{Action, TypedNode};
use crate::ops::{Dim, Facts, MAX_FUSED_INPUTS};
use crate::tensor::DType;

/// Each link makes the node anew, which would take too long for a formula without end.
const MAX_LINKS: usize = 32;

struct FusedElementwise {
    inputs: Vec<Option<VariableId>>,
    links: Vec<Link>,
}

impl FusedElementwise {
    /// The formula that a node is on its own.
    fn of(graph: &Rewriter, node: &TypedNode) -> Option<FusedElementwise> {
        match node.attributes.get("links") {
            Some(Attribute::Links(links)) => {
                Some(FusedElementwise { inputs: node.inputs.clone(), links: links.to_vec() })
            }
            _ => FusedElementwise { inputs: vec![node.input(0)], links: Vec::new() }.then(graph, node, 0),
        }
    }

    /// This formula followed by `node`, whose input number `side` is the formula's value.
    fn then(mut self, graph: &Rewriter, node: &TypedNode, side: usize) -> Option<FusedElementwise> {
        let Action::Operator(operator) = &node.action else { return None };
        let link = match operator.arithmetic() {
            Some(Arithmetic::Mul) if node.input(0) == node.input(1) => Link::Apply(Activation::Square),
            Some(arithmetic) => {
                let other = node.input(1 - side);
                self.inputs.extend((!self.inputs.contains(&other)).then_some(other));
                let input = self.inputs.iter().position(|&input| input == other)?;
                if side == 0 { Link::Left(arithmetic, input) } else { Link::Right(arithmetic, input) }
            }
            None if side == 0 => Link::Apply(operator.activation(&Facts::new(&graph.facts_of(&node.inputs), 1))?),
            None => return None,
        };
        self.links.push(link);
        (self.inputs.len() <= MAX_FUSED_INPUTS && self.links.len() <= MAX_LINKS).then_some(self)
    }
}

pub fn fuse_formulas(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let dims = graph.dims(node.outputs[0]).filter(|_| node.schema.elementwise)?;
    let is_square = node.is("Mul") && node.input(0) == node.input(1);
    let extended = |side: usize| {
        let value = node.input(side).filter(|&value| graph.fact(value).dtype() == DType::F32)?;
        // A value that is yet to be broadcast would be computed many times over.
        let own = graph.dims(value)?.iter().rev().chain(std::iter::repeat(&Dim::Fixed(1)));
        let is_whole = dims.iter().rev().zip(own).all(|(dim, own)| dim.is(1) == own.is(1));
        let is_free = graph.readers(value).is_none_or(|readers| readers <= 1 + usize::from(is_square));
        FusedElementwise::of(graph, graph.producer(value).filter(|_| is_whole && is_free)?)?.then(graph, node, side)
    };
    let FusedElementwise { inputs, links } = extended(0).or_else(|| extended(1))?;
    let attributes = Attributes::default().with("links", Attribute::Links(links.into()));
    graph.build(node, |body| body.0.node("FusedElementwise", inputs, attributes, 1)[0])
}
