//! Letting a formula add nodes to a typed graph.

use std::cell::RefCell;
use std::sync::Arc;

use super::TypedGraph;
use super::add::Request;
use crate::error::{Error, Result};
use crate::graph::{Attributes, Constant, Origin, VariableId};
use crate::ops::{Body, Builder, Fact};
use crate::tensor::DType;

/// Calls `formula`, whose nodes are named after `origin`. The first of them to fail is the error.
#[inline(never)]
pub fn build<T>(graph: &mut TypedGraph, origin: &Arc<Origin>, formula: impl FnOnce(Body) -> Result<T>) -> Result<T> {
    let builder = GraphBuilder { graph: RefCell::new(graph), origin, failure: RefCell::new(None) };
    let result = formula(Body(&builder));
    builder.failure.into_inner().map_or(result, Err)
}

struct GraphBuilder<'a> {
    graph: RefCell<&'a mut TypedGraph>,
    origin: &'a Arc<Origin>,
    failure: RefCell<Option<Error>>,
}

impl GraphBuilder<'_> {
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
        op_type: &str,
        inputs: Vec<Option<VariableId>>,
        attributes: Attributes,
        outputs: usize,
    ) -> Vec<VariableId> {
        self.attempt(outputs, |graph| graph.add(Request::newest(self.origin, op_type, inputs, attributes, outputs)))
    }

    fn constant(&self, constant: Result<Constant>) -> VariableId {
        self.attempt(1, |graph| Ok(vec![graph.add_constant(constant?)]))[0]
    }

    fn fact(&self, id: VariableId) -> Fact {
        self.graph.borrow().fact(id).clone()
    }
}
