//! Finding the states that can be appended to in place.

use std::sync::Arc;

use super::{Action, TypedGraph};
use crate::error::Result;
use crate::graph::Attribute;
use crate::ops::{Recipe, Settings, axis_within, registry};

impl TypedGraph {
    /// If an output is an input with more joined to the end of its memory, has the Concat that
    /// gives it leave room for the next time. Both are given by their position.
    pub fn append_in_place(&mut self, input: usize, output: usize) -> Result<()> {
        let (input, output, (schema, opset)) = (self.inputs[input], self.outputs[output], registry::newest("Append"));
        let (Some(index), Recipe::Native(read)) = (self.producers[output.0], schema.recipe) else { return Ok(()) };
        let (node, fact) = (&mut self.nodes[index], &self.facts[output.0]);
        let (Some(&Attribute::Int(axis)), Some(dims)) = (node.attributes.get("axis"), &fact.dims) else {
            return Ok(());
        };
        if node.is("Concat")
            && node.input(0) == Some(input)
            && schema.types.has(fact.dtype())
            && !dims[..axis_within(axis, dims.len())?].iter().any(|dim| dim.differs(1))
        {
            let operator = Arc::from(read(&Settings::new(schema.name, opset, &node.attributes, 1))?);
            (node.schema, node.opset, node.action) = (schema, opset, Action::Operator(operator));
        }
        Ok(())
    }
}
