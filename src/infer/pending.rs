//! A node that is about to be added to a typed graph.

use std::sync::Arc;

use super::{Action, TypedNode};
use crate::graph::{Attributes, Origin, VariableId};
use crate::ops::{OpType, Schema, registry};

/// A node that has not been checked against its schema yet.
#[derive(Clone)]
pub struct PendingNode {
    pub origin: Arc<Origin>,
    pub schema: &'static Schema,
    pub opset: i64,
    pub attributes: Attributes,
    pub inputs: Vec<Option<VariableId>>,
    pub outputs: usize,
}

impl PendingNode {
    /// A node of the newest opset that has `op_type`.
    pub fn newest(
        origin: &Arc<Origin>,
        op_type: OpType,
        inputs: Vec<Option<VariableId>>,
        attributes: Attributes,
        outputs: usize,
    ) -> Self {
        let (schema, opset) = registry::newest(op_type);
        PendingNode { origin: origin.clone(), schema, opset, attributes, inputs, outputs }
    }

    /// A node whose operator is constructed directly.
    pub fn without_attributes(
        origin: &Arc<Origin>,
        schema: &'static Schema,
        inputs: Vec<Option<VariableId>>,
        outputs: usize,
    ) -> Self {
        PendingNode {
            origin: origin.clone(),
            schema,
            opset: schema.since,
            attributes: Attributes::default(),
            inputs,
            outputs,
        }
    }

    pub fn into_node(self, action: Action, outputs: Vec<VariableId>) -> TypedNode {
        let PendingNode { origin, schema, inputs, .. } = self;
        TypedNode { origin, schema, action, inputs, outputs }
    }
}
