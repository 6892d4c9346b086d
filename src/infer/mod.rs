//! Type and shape inference for a whole graph, with constant folding.
//!
//! [`lower`] converts a model's graph into a [`TypedGraph`], one node at a time. Each node is checked against its
//! schema, then either decomposed or given an operator. Its outputs are inferred, and folded if they are constant.

mod add;
mod atan2;
mod budget;
mod builder;
mod control;
mod flex;
mod fold;
mod in_place_append;
mod loops;
mod lower;
mod pending;
mod scan;
mod unfold;

use std::collections::HashMap;
use std::sync::Arc;

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;

pub use budget::FoldingBudget;
pub use builder::{Editor, build};
pub use lower::{Lowered, lower};

use crate::graph::{Constant, Origin, Size, VariableId};
use crate::ops::{Fact, Facts, Instance, Operator, Schema};
use crate::tensor::check_headroom;
use crate::{Error, Result};

/// Approximate memory for a variable and its node, including what a copy, a pass or a plan adds for them.
const VARIABLE_BYTES: usize = 1 << 10;
/// Approximate memory for each use of a variable, on the same basis as [`VARIABLE_BYTES`].
const READ_BYTES: usize = 256;

/// A graph of runnable nodes, with a [`Fact`] for each variable. Constants have no node.
#[derive(Clone, Default)]
pub struct TypedGraph {
    facts: Vec<Fact>,
    /// For each variable, the index of the node that produces it.
    producers: Vec<Option<usize>>,
    nodes: Vec<TypedNode>,
    pub inputs: Vec<VariableId>,
    pub outputs: Vec<VariableId>,
    /// For each large constant, by identity, the number of folded nodes that load it to produce a small result.
    folded_reads: HashMap<usize, usize>,
    /// The number of variables at the last check that there is memory for as many again.
    checked_variables: usize,
    /// The sum of [`Fact::memory`].
    fact_bytes: usize,
}

#[derive(Clone)]
pub struct TypedNode {
    pub origin: Arc<Origin>,
    pub schema: &'static Schema,
    pub action: Action,
    pub inputs: Vec<Option<VariableId>>,
    pub outputs: Vec<VariableId>,
}

/// What a node does when it runs.
#[derive(Clone)]
pub enum Action {
    Operator(Instance),
    /// The node's inputs are the condition, followed by the captures of each branch. A branch that is invalid for these
    /// inputs holds the error to report if it is taken.
    If(Box<[Result<TypedGraph, Error>; 2]>),
    /// The node's inputs are the trip count, the condition, `carried` initial values, and the body's captures. The body
    /// takes the iteration number in place of the first two. It returns its condition, the loop-carried values and the
    /// scan outputs, which are stacked unless the node's output is a sequence.
    Loop {
        body: Box<TypedGraph>,
        carried: usize,
    },
}

impl TypedNode {
    /// `None` for control flow.
    pub fn operator(&self) -> Option<&Instance> {
        if let Action::Operator(operator) = &self.action { Some(operator) } else { None }
    }

    /// The node's operator, if it is a `T`.
    pub fn downcast<T: Operator>(&self) -> Option<&T> {
        self.operator()?.downcast()
    }

    pub fn is<T: Operator>(&self) -> bool {
        self.downcast::<T>().is_some()
    }

    /// See [`Operator::arithmetic`].
    pub fn arithmetic(&self) -> Option<Arithmetic> {
        self.operator()?.arithmetic()
    }

    /// Whether both nodes give the same outputs for the same inputs, unless they are random.
    pub fn has_same_operator(&self, other: &TypedNode) -> bool {
        let same_schema = (self.schema.domain, self.schema.name) == (other.schema.domain, other.schema.name);
        same_schema && self.operator().zip(other.operator()).is_some_and(|(a, b)| a.equals(b))
    }

    /// A copy of the node with a different operator.
    pub fn with_operator(&self, operator: Instance) -> TypedNode {
        TypedNode { action: Action::Operator(operator), ..self.clone() }
    }

    pub fn input(&self, input: usize) -> Option<VariableId> {
        self.inputs.get(input).copied().flatten()
    }

    pub fn subgraphs(&self) -> Vec<&TypedGraph> {
        match &self.action {
            Action::Operator(_) => Vec::new(),
            Action::If(branches) => branches.iter().flatten().collect(),
            Action::Loop { body, .. } => vec![body],
        }
    }

    /// The number of inputs that are not captures. A subgraph keeps its own copy of each constant that it captures.
    pub fn own_inputs(&self) -> usize {
        match self.action {
            Action::Operator(_) => self.inputs.len(),
            Action::If(_) => 1,
            Action::Loop { carried, .. } => 2 + carried,
        }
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

    pub fn variable_count(&self) -> usize {
        self.facts.len()
    }

    pub fn nodes(&self) -> &[TypedNode] {
        &self.nodes
    }

    /// The facts of a node's inputs, as [`Facts`] takes them.
    pub fn facts_of(&self, inputs: &[Option<VariableId>]) -> Vec<Option<&Fact>> {
        inputs.iter().map(|input| input.map(|id| self.fact(id))).collect()
    }

    /// Calls `query` with the node's operator and the facts of its inputs. Returns `None` for control flow.
    pub fn query<'n, T>(
        &self,
        node: &'n TypedNode,
        query: impl FnOnce(&'n dyn Operator, &Facts) -> Option<T>,
    ) -> Option<T> {
        query(&**node.operator()?, &Facts::new(&self.facts_of(&node.inputs), node.outputs.len()))
    }

    /// See [`Operator::activation`].
    pub fn activation_of(&self, node: &TypedNode) -> Option<Activation> {
        node.schema.elementwise.then(|| self.query(node, |operator, inputs| operator.activation(inputs)))?
    }

    /// Checks that the system has enough memory to copy the graph, run a pass over it, or plan it.
    pub fn check_headroom_for_work(&self) -> Result<()> {
        check_headroom(2 * self.memory())
    }

    fn memory(&self) -> usize {
        let of_node = |node: &TypedNode| node.subgraphs().into_iter().map(TypedGraph::memory).sum::<usize>();
        let nodes: usize = self.nodes.iter().map(|node| node.inputs.len() * READ_BYTES + of_node(node)).sum();
        // Small constants are copied to be compared.
        let copied =
            |fact: &Fact| fact.constant().filter(|constant| constant.small().is_some()).map_or(0, Constant::bytes);
        let variables: usize = self.facts.iter().map(|fact| VARIABLE_BYTES + copied(fact)).sum();
        variables + self.fact_bytes + nodes + self.outputs.len() * READ_BYTES
    }

    /// Periodically checks that the graph is within the limits and that there is memory for it to double, since one
    /// node can decompose into any number of nodes.
    fn check_headroom_to_grow(&mut self) -> Result<()> {
        const STEP: usize = 256;

        if self.facts.len() >= self.checked_variables + STEP {
            Size { nodes: 0, parts: self.facts.len(), bytes: self.fact_bytes }.check_within_limits()?;
            check_headroom(self.facts.len() * VARIABLE_BYTES)?;
            self.checked_variables = self.facts.len();
        }
        Ok(())
    }

    fn add_variable(&mut self, fact: Fact) -> VariableId {
        self.fact_bytes += fact.memory();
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

    /// Removes all nodes, and returns those that the outputs depend on. The variables remain.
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
