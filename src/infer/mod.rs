//! Types and symbolic dims of a whole graph.
//!
//! [`lower`] turns a model's graph into a [`TypedGraph`], a node at a time. Each node is checked,
//! expanded or given its operator, inferred, and folded if its result is already known.

mod add;
mod atan2;
mod budget;
mod builder;
mod control;
mod flex;
mod fold;
mod growth;
mod looping;
mod lower;
mod request;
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
use crate::tensor::expect_room;
use crate::{Error, Result};

/// About what a variable and its node take, and what a copy, a pass or a plan adds for them.
const VARIABLE_BYTES: usize = 1 << 10;
/// Likewise, for each reading of a variable.
const READ_BYTES: usize = 256;

/// A graph of nodes that can run, with what is known of each variable. Constants have no node.
#[derive(Clone, Default)]
pub struct TypedGraph {
    facts: Vec<Fact>,
    /// For each variable, the index of the node that gives it.
    producers: Vec<Option<usize>>,
    nodes: Vec<TypedNode>,
    pub inputs: Vec<VariableId>,
    pub outputs: Vec<VariableId>,
    /// How many folded nodes make little of each large constant, by its identity.
    folded_reads: HashMap<usize, usize>,
    /// How many variables it had when the system last had room for as many again.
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

#[derive(Clone)]
pub enum Action {
    Operator(Instance),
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
    /// `None` for control flow.
    pub fn operator(&self) -> Option<&Instance> {
        if let Action::Operator(operator) = &self.action { Some(operator) } else { None }
    }

    /// Its operator, if that is a `T`.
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

    /// The same node with a changed copy of its operator.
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

    /// How many of its inputs are its own. A subgraph has its own form of a constant that it captures.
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

    pub fn nodes(&self) -> &[TypedNode] {
        &self.nodes
    }

    /// The facts of a node's inputs, as [`Facts`] takes them.
    pub fn facts_of(&self, inputs: &[Option<VariableId>]) -> Vec<Option<&Fact>> {
        inputs.iter().map(|input| input.map(|id| self.fact(id))).collect()
    }

    /// Asks a node's operator something that depends on what is known of its inputs.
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

    /// Checks that the system has the memory for a copy of it, a pass over it, or its plan.
    pub fn expect_room_for_work(&self) -> Result<()> {
        expect_room(2 * self.memory())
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

    /// Checks now and then that it is within the limits and its lists can double, since one node can be expanded into any number.
    fn expect_room_to_grow(&mut self) -> Result<()> {
        const STEP: usize = 256;

        if self.facts.len() >= self.checked_variables + STEP {
            Size { nodes: 0, parts: self.facts.len(), bytes: self.fact_bytes }.expect_within_limits()?;
            expect_room(self.facts.len() * VARIABLE_BYTES)?;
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
