//! A node on its way into a typed graph.

use std::sync::Arc;

use super::{Action, TypedNode};
use crate::graph::{Attributes, Origin, VariableId};
use crate::ops::{OpType, Schema, registry};

/// A node that is yet to be checked.
#[derive(Clone)]
pub struct Request {
    pub origin: Arc<Origin>,
    pub schema: &'static Schema,
    pub opset: i64,
    pub attributes: Attributes,
    pub inputs: Vec<Option<VariableId>>,
    pub outputs: usize,
}

impl Request {
    pub fn newest(
        origin: &Arc<Origin>,
        op_type: OpType,
        inputs: Vec<Option<VariableId>>,
        attributes: Attributes,
        outputs: usize,
    ) -> Self {
        let (schema, opset) = registry::newest(op_type);
        Request { origin: origin.clone(), schema, opset, attributes, inputs, outputs }
    }

    /// For a node whose operator is supplied.
    pub fn without_attributes(
        origin: &Arc<Origin>,
        schema: &'static Schema,
        inputs: Vec<Option<VariableId>>,
        outputs: usize,
    ) -> Self {
        Request {
            origin: origin.clone(),
            schema,
            opset: schema.since,
            attributes: Attributes::default(),
            inputs,
            outputs,
        }
    }

    pub fn into_node(self, action: Action, outputs: Vec<VariableId>) -> TypedNode {
        let Request { origin, schema, inputs, .. } = self;
        TypedNode { origin, schema, action, inputs, outputs }
    }
}
