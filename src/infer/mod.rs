//! Types and symbolic dims of a whole graph.
//!
//! [`lower`] turns a model's graph into a [`TypedGraph`], a node at a time. Each node is checked,
//! expanded or given its operator, inferred, and folded if its result is already known.

mod add;
mod builder;
mod control;
mod flex;
mod fold;
mod growth;
mod looping;
mod lower;
mod scan;

use std::sync::Arc;

pub use builder::build;
pub use lower::{Lowered, lower};

use crate::graph::{Attributes, Constant, Origin, VariableId};
use crate::ops::{Fact, Operator, Schema};
use crate::{Error, Result};

/// A graph of nodes that can run, with what is known of each variable. Constants have no node.
#[derive(Clone, Default)]
pub struct TypedGraph {
    facts: Vec<Fact>,
    /// For each variable, the index of the node that gives it.
    producers: Vec<Option<usize>>,
    nodes: Vec<TypedNode>,
    pub inputs: Vec<VariableId>,
    pub outputs: Vec<VariableId>,
}

#[derive(Clone)]
pub struct TypedNode {
    pub origin: Arc<Origin>,
    pub schema: &'static Schema,
    pub opset: i64,
    pub attributes: Attributes,
    pub action: Action,
    pub inputs: Vec<Option<VariableId>>,
    pub outputs: Vec<VariableId>,
}

#[derive(Clone)]
pub enum Action {
    Operator(Arc<dyn Operator>),
    /// The inputs are the condition, then those of each branch. A branch that cannot work with
    /// these inputs is the error that taking it gives.
    If(Box<[Result<TypedGraph, Error>; 2]>),
    /// The inputs are the count, the condition, `carried` first values, and the body's captures.
    /// The body takes the turn's number in place of the first two. It gives its condition, the
    /// carried values, and results, which are stacked unless their output is a sequence.
    Loop {
        body: Box<TypedGraph>,
        carried: usize,
    },
}

impl TypedNode {
    pub fn is(&self, op_type: &str) -> bool {
        self.schema.name == op_type
    }

    pub fn input(&self, input: usize) -> Option<VariableId> {
        self.inputs.get(input).copied().flatten()
    }

    pub fn subgraphs_mut(&mut self) -> Vec<&mut TypedGraph> {
        match &mut self.action {
            Action::Operator(_) => Vec::new(),
            Action::If(branches) => branches.iter_mut().flatten().collect(),
            Action::Loop { body, .. } => vec![body],
        }
    }
}

impl TypedGraph {
    pub fn fact(&self, id: VariableId) -> &Fact {
        &self.facts[id.0]
    }

    pub fn producer(&self, id: VariableId) -> Option<&TypedNode> {
        self.producers[id.0].map(|node| &self.nodes[node])
    }

    pub fn nodes(&self) -> &[TypedNode] {
        &self.nodes
    }

    /// The facts of a node's inputs, as [`Facts`](crate::ops::Facts) takes them.
    pub fn facts_of(&self, inputs: &[Option<VariableId>]) -> Vec<Option<&Fact>> {
        inputs.iter().map(|input| input.map(|id| self.fact(id))).collect()
    }

    fn add_variable(&mut self, fact: Fact) -> VariableId {
        self.facts.push(fact);
        self.producers.push(None);
        VariableId(self.facts.len() - 1)
    }

    pub fn add_constant(&mut self, constant: Constant) -> VariableId {
        self.add_variable(constant.into())
    }

    fn add_input(&mut self, fact: Fact) -> VariableId {
        let id = self.add_variable(fact);
        self.inputs.push(id);
        id
    }

    /// Appends a node whose outputs already have their facts.
    pub fn push(&mut self, node: TypedNode) {
        node.outputs.iter().for_each(|output| self.producers[output.0] = Some(self.nodes.len()));
        self.nodes.push(node);
    }

    /// Drops the nodes that no output depends on, in subgraphs too.
    pub fn prune(&mut self) {
        for mut node in self.take_needed_nodes() {
            node.subgraphs_mut().into_iter().for_each(TypedGraph::prune);
            self.push(node);
        }
    }

    /// Removes all nodes, and gives those that the outputs depend on. The variables stay.
    pub fn take_needed_nodes(&mut self) -> Vec<TypedNode> {
        let mut needed = vec![false; self.facts.len()];
        self.outputs.iter().for_each(|output| needed[output.0] = true);
        self.producers.fill(None);
        let mut nodes = Vec::new();
        for node in std::mem::take(&mut self.nodes).into_iter().rev() {
            if node.outputs.iter().any(|output| needed[output.0]) {
                node.inputs.iter().flatten().for_each(|input| needed[input.0] = true);
                nodes.push(node);
            }
        }
        nodes.reverse();
        nodes
    }
}
