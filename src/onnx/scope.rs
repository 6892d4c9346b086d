//! Resolves variable names while a graph is being read.

use std::collections::HashMap;

use prost::bytes::Bytes;

use super::proto::text;
use crate::error::{Result, bail, ensure};
use crate::graph::{Constant, Graph, VariableId};

/// A graph being read, and its symbol table.
#[derive(Default)]
pub struct Scope {
    pub graph: Graph,
    names: HashMap<Bytes, VariableId>,
    /// The names that a subgraph captures from enclosing graphs; `None` for the main graph and for function bodies.
    pub captures: Option<Vec<Bytes>>,
}

impl Scope {
    pub fn new(is_subgraph: bool) -> Self {
        Scope { captures: is_subgraph.then(Vec::new), ..Scope::default() }
    }

    pub fn define(&mut self, name: &Bytes, constant: Option<Constant>) -> Result<VariableId> {
        let id = self.graph.add_variable(text(name), constant);
        let is_new = name.is_empty() || self.names.insert(name.clone(), id).is_none();
        ensure!(is_new, InvalidModel, "the variable {:?} is defined twice", text(name));
        Ok(id)
    }

    pub fn define_inputs<'a>(&mut self, names: impl Iterator<Item = &'a Bytes>) -> Result<()> {
        self.graph.inputs = names.map(|name| self.define(name, None)).collect::<Result<_>>()?;
        Ok(())
    }

    pub fn initialize(&mut self, name: &Bytes, constant: Result<Constant>) -> Result<()> {
        let constant = constant.map_err(|error| error.context(format_args!("initializer {:?}", text(name))))?;
        match self.names.get(name) {
            // If two initializers have the same name, the last wins, as in other runtimes.
            Some(id) => self.graph.variables[id.0].constant = Some(constant),
            None => drop(self.define(name, Some(constant))?),
        }
        Ok(())
    }

    /// Looks a name up. In a subgraph, an unknown name becomes a capture and an extra input.
    pub fn resolve(&mut self, name: &Bytes) -> Result<VariableId> {
        if let Some(&id) = self.names.get(name) {
            return Ok(id);
        }
        let Some(captures) = &mut self.captures else {
            bail!(InvalidModel, "nothing defines the variable {:?}", text(name))
        };
        captures.push(name.clone());
        let id = self.define(name, None)?;
        self.graph.inputs.push(id);
        Ok(id)
    }
}
