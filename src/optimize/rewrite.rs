//! One walk through a graph, in which a rule may replace each node.
//!
//! A rule sees the graph as rewritten so far, and looks back from the node. What it leaves unused is
//! dropped by the next walk.

use std::ops::Deref;

use crate::graph::{Attribute, Attributes, VariableId};
use crate::infer::{TypedGraph, TypedNode, build};
use crate::ops::{Body, Dim};

/// Something for each of some variables.
pub struct ByVariable<T>(Vec<Option<T>>);

impl<T: Copy> ByVariable<T> {
    pub fn new() -> Self {
        ByVariable(Vec::new())
    }

    fn get(&self, id: VariableId) -> Option<T> {
        *self.0.get(id.0)?
    }

    pub fn set(&mut self, id: VariableId, value: T) {
        self.0.resize(self.0.len().max(id.0 + 1), None);
        self.0[id.0] = Some(value);
    }
}

pub struct Rewriter<'a> {
    graph: &'a mut TypedGraph,
    /// How often each variable is read. It guides the rules, and no result depends on it.
    readers: ByVariable<usize>,
}

/// `rule` gives what stands for a node's output, or `None` to keep the node. It sees only nodes of one output.
pub fn rewrite(graph: &mut TypedGraph, mut rule: impl FnMut(&mut Rewriter, &TypedNode) -> Option<VariableId>) {
    rewrite_outputs(graph, |graph, node| Some(vec![(node.outputs.len() == 1).then(|| rule(graph, node))??]));
}

/// As [`rewrite`], for a rule that sees every node, and gives what stands for each output.
pub fn rewrite_outputs(
    graph: &mut TypedGraph,
    mut rule: impl FnMut(&mut Rewriter, &TypedNode) -> Option<Vec<VariableId>>,
) {
    let (nodes, mut readers, mut replaced) = (graph.take_needed_nodes(), ByVariable::new(), ByVariable::new());
    let reads = nodes.iter().flat_map(|node| node.inputs.iter().flatten());
    reads.chain(&graph.outputs).for_each(|&id| readers.set(id, readers.get(id).unwrap_or(0) + 1));
    let mut rewriter = Rewriter { graph, readers };
    for mut node in nodes {
        substitute(node.inputs.iter_mut().flatten(), &replaced);
        let Some(outputs) = rule(&mut rewriter, &node) else {
            rewriter.graph.push(node);
            continue;
        };
        for (old, new) in node.outputs.into_iter().zip(outputs) {
            let readers = [old, new].map(|id| rewriter.readers(id).unwrap_or(0));
            rewriter.readers.set(new, readers[0] + readers[1]);
            replaced.set(old, new);
        }
    }
    substitute(graph.outputs.iter_mut(), &replaced);
}

pub fn substitute<'a>(ids: impl Iterator<Item = &'a mut VariableId>, replaced: &ByVariable<VariableId>) {
    ids.for_each(|id| *id = replaced.get(*id).unwrap_or(*id));
}

impl Deref for Rewriter<'_> {
    type Target = TypedGraph;

    fn deref(&self) -> &TypedGraph {
        self.graph
    }
}

impl Rewriter<'_> {
    /// Adds the nodes of a formula that is to stand for `node`. If one of them is refused, the rewrite is off.
    pub fn build<T>(&mut self, node: &TypedNode, formula: impl FnOnce(Body) -> T) -> Option<T> {
        build(self.graph, &node.origin, |body| Ok(formula(body))).ok()
    }

    /// How often `id` is read, unless a rule has only just made it.
    pub fn readers(&self, id: VariableId) -> Option<usize> {
        self.readers.get(id)
    }

    /// As [`Rewriter::build`], for a formula of one node.
    pub fn remake(
        &mut self,
        node: &TypedNode,
        op_type: &str,
        inputs: &[Option<VariableId>],
        attributes: Attributes,
    ) -> Option<VariableId> {
        self.build(node, |body| {
            let inputs: Vec<_> = inputs.iter().map(|input| input.map(|id| body.wire(id))).collect();
            body.node(op_type, &inputs, attributes).id
        })
    }

    pub fn is_read_once(&self, id: VariableId) -> bool {
        self.readers(id).is_none_or(|readers| readers <= 1)
    }

    /// The node that gives `id`, if it is of this type.
    pub fn made_by(&self, id: VariableId, op_type: &str) -> Option<&TypedNode> {
        self.producer(id).filter(|node| node.is(op_type))
    }

    pub fn dims(&self, id: VariableId) -> Option<&[Dim]> {
        self.fact(id).dims.as_deref()
    }

    /// The elements of a constant list of integers.
    pub fn ints(&self, id: VariableId) -> Option<Vec<i64>> {
        Some(self.fact(id).tensor()?.ints().ok()?.to_vec())
    }

    /// Whether `id` is a constant that runs along the last dims of `dims`, which are `trailing`, and
    /// adds no dims when it is broadcast to them.
    pub fn is_constant_along(&self, id: VariableId, dims: &[Dim], trailing: usize) -> bool {
        let (Some(own), Some(_)) = (self.dims(id), self.fact(id).constant()) else { return false };
        let expected =
            |from_end: usize| if from_end < trailing { &dims[dims.len() - 1 - from_end] } else { &Dim::Fixed(1) };
        own.len() <= dims.len()
            && (0..dims.len())
                .all(|from_end| own.iter().rev().nth(from_end).unwrap_or(&Dim::Fixed(1)) == expected(from_end))
    }
}

/// A node's integer attribute.
pub fn int_attribute(node: &TypedNode, name: &str, default: i64) -> i64 {
    if let Some(&Attribute::Int(value)) = node.attributes.get(name) { value } else { default }
}

/// The operands of a binary node, in both orders.
pub fn either_way(node: &TypedNode) -> impl Iterator<Item = (VariableId, VariableId)> + use<> {
    node.input(0).zip(node.input(1)).into_iter().flat_map(|(a, b)| [(a, b), (b, a)])
}
