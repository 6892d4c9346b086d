//! The [`Builder`] through which decompositions and passes add nodes to a typed graph.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use super::pending::PendingNode;
use super::{TypedGraph, TypedNode};
use crate::error::{Error, Result};
use crate::graph::{Attributes, Constant, Origin, VariableId};
use crate::ops::{Body, Builder, Fact, Instance, OpType, PrivateOp, Wire, registry};
use crate::tensor::DType;

/// Calls `add_nodes` with a builder whose nodes are named after `origin`. Returns the error of the first node that
/// fails.
#[inline(never)]
pub fn build<T>(graph: &mut TypedGraph, origin: &Arc<Origin>, add_nodes: impl FnOnce(Body) -> Result<T>) -> Result<T> {
    Editor::edit(graph, origin, |editor| add_nodes(editor.body))
}

/// A [`Body`] that can also copy existing nodes of the graph, as passes need to.
#[derive(Clone, Copy)]
pub struct Editor<'a> {
    body: Body<'a>,
    copier: &'a NodeCopier<'a>,
}

/// Adds a copy of a node with other inputs, and returns its outputs.
type NodeCopier<'a> = dyn Fn(&TypedNode, Vec<Option<VariableId>>) -> Vec<VariableId> + 'a;

impl<'a> Editor<'a> {
    /// Like [`build`], but passes an `Editor`.
    pub fn edit<T>(
        graph: &mut TypedGraph,
        origin: &Arc<Origin>,
        add_nodes: impl FnOnce(Editor) -> Result<T>,
    ) -> Result<T> {
        let builder = GraphBuilder { graph: RefCell::new(graph), origin, failure: RefCell::new(None) };
        let result = add_nodes(Editor { body: Body(&builder), copier: &|node, inputs| builder.copy(node, inputs) });
        builder.failure.into_inner().map_or(result, Err)
    }

    /// Adds a node with the same operator as `node` and different inputs.
    pub fn copy(self, node: &TypedNode, inputs: &[Option<Wire<'a>>]) -> Vec<Wire<'a>> {
        (self.copier)(node, Wire::ids(inputs)).into_iter().map(|id| self.wire(id)).collect()
    }
}

impl<'a> Deref for Editor<'a> {
    type Target = Body<'a>;

    fn deref(&self) -> &Body<'a> {
        &self.body
    }
}

struct GraphBuilder<'a> {
    graph: RefCell<&'a mut TypedGraph>,
    origin: &'a Arc<Origin>,
    failure: RefCell<Option<Error>>,
}

impl GraphBuilder<'_> {
    fn copy(&self, node: &TypedNode, inputs: Vec<Option<VariableId>>) -> Vec<VariableId> {
        let operator = node.operator().expect("control flow is not copied").clone();
        let pending = PendingNode::without_attributes(self.origin, node.schema, inputs, node.outputs.len());
        self.attempt(node.outputs.len(), |graph| graph.add_supplied(pending, operator))
    }

    /// Runs `step` unless an earlier one failed. After a failure, returns `count` placeholder variables.
    fn attempt(&self, count: usize, step: impl FnOnce(&mut TypedGraph) -> Result<Vec<VariableId>>) -> Vec<VariableId> {
        let (mut graph, mut failure) = (self.graph.borrow_mut(), self.failure.borrow_mut());
        let outputs =
            if failure.is_none() { step(&mut graph).map_err(|error| *failure = Some(error)).ok() } else { None };
        outputs.unwrap_or_else(|| vec![graph.add_variable(Fact::new(DType::F32.into(), None)); count])
    }
}

impl Builder for GraphBuilder<'_> {
    fn node(
        &self,
        op_type: OpType,
        inputs: Vec<Option<VariableId>>,
        attributes: Attributes,
        outputs: usize,
    ) -> Vec<VariableId> {
        self.attempt(outputs, |graph| graph.add(PendingNode::newest(self.origin, op_type, inputs, attributes, outputs)))
    }

    fn apply(&self, op: PrivateOp, operator: Instance, inputs: Vec<Option<VariableId>>) -> VariableId {
        let pending = PendingNode::without_attributes(self.origin, registry::private(op), inputs, 1);
        self.attempt(1, |graph| graph.add_supplied(pending, operator))[0]
    }

    fn constant(&self, constant: Result<Constant>) -> VariableId {
        self.attempt(1, |graph| Ok(vec![graph.add_constant(constant?)]))[0]
    }

    fn fact(&self, id: VariableId) -> Fact {
        self.graph.borrow().fact(id).clone()
    }
}
