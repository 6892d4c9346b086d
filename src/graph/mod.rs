//! Nodes, attributes and subgraphs, as a model states them.

mod attribute;
mod constant;
mod names;
mod port;
mod size;

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::tensor::expect_room;
pub use attribute::{Attribute, Attributes, Subgraph};
pub use constant::{Constant, Load};
pub use names::NameOrder;
pub use port::{Port, PortList};
pub use size::{Size, Tally};

/// The domain of the standard's operators.
pub const STANDARD: &str = "";
/// The domain of the operators that Cameo makes for itself. No model may use it.
pub const PRIVATE: &str = "ai.cameo.private";
/// The private operator that stands for a call of one of the model's functions.
pub const CALL: &str = "Call";

/// A variable's place in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(pub usize);

#[derive(Clone, Debug)]
pub struct Variable {
    /// Empty for an optional output that the model left unnamed.
    pub name: String,
    /// Its initializer.
    pub constant: Option<Constant>,
}

/// Each variable has one source, and each node comes after those that it reads from.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub variables: Vec<Variable>,
    pub nodes: Vec<Node>,
    pub inputs: Vec<VariableId>,
    pub outputs: Vec<VariableId>,
    /// The rank that it declares for each input of its own; none for a function.
    pub input_ranks: Vec<Option<usize>>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub origin: Arc<Origin>,
    pub domain: String,
    pub op_type: String,
    /// The version of its domain that the model imports.
    pub opset: i64,
    /// `None` where an optional one is left out.
    pub inputs: Vec<Option<VariableId>>,
    pub outputs: Vec<VariableId>,
    pub attributes: Attributes,
}

/// How messages name a node of the model, and whatever was made from it.
#[derive(Debug, Default)]
pub struct Origin {
    /// The node's name, or else that of its first output.
    pub name: String,
    pub op_type: String,
}

/// A model's graph, and what it says about itself.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub graph: Graph,
    /// One for each of the graph's inputs.
    pub inputs: PortList,
    /// One for each of the graph's outputs.
    pub outputs: PortList,
    pub metadata: Vec<(String, String)>,
    /// Of the graph's variables, once one has been looked for.
    pub names: OnceLock<NameOrder>,
}

impl Document {
    /// Checks that the system has the memory for a walk over the graph, and for the copies that a handle makes of
    /// its ports and metadata.
    pub fn expect_room_for_handle(&self) -> Result<()> {
        const COPIES: usize = 4;
        const VARIABLE_BYTES: usize = 32;

        let size_of = |text: &String| 64 + text.len();
        let ports = self.inputs.iter().chain(&self.outputs);
        let ports = ports.map(|port| 2 * size_of(&port.name) + port.dim_names.iter().map(size_of).sum::<usize>());
        let texts: usize = ports.chain(self.metadata.iter().map(|(key, value)| size_of(key) + size_of(value))).sum();
        expect_room(COPIES * texts + VARIABLE_BYTES * self.graph.variables.len())
    }

    pub fn find(&self, name: &str) -> Option<VariableId> {
        let variables = &self.graph.variables;
        let order = self.names.get_or_init(|| NameOrder::new(variables, |variable| &variable.name));
        order.position(variables, |variable| &variable.name, name).filter(|_| !name.is_empty()).map(VariableId)
    }
}

impl Graph {
    pub fn add_variable(&mut self, name: String, constant: Option<Constant>) -> VariableId {
        self.variables.push(Variable { name, constant });
        VariableId(self.variables.len() - 1)
    }

    pub fn name(&self, id: VariableId) -> &str {
        &self.variables[id.0].name
    }

    /// The nodes that `outputs` depend on, in order.
    pub fn nodes_behind(&self, outputs: &[VariableId]) -> Vec<&Node> {
        let mut needed = vec![false; self.variables.len()];
        outputs.iter().for_each(|output| needed[output.0] = true);
        let mut nodes = Vec::new();
        for node in self.nodes.iter().rev() {
            if node.outputs.iter().any(|output| needed[output.0]) {
                node.reads().for_each(|input| needed[input.0] = true);
                nodes.push(node);
            }
        }
        nodes.reverse();
        nodes
    }

    /// Calls `visit` with each node that `outputs` depend on, those of subgraphs included.
    pub fn visit_nodes<'a>(&'a self, outputs: &[VariableId], visit: &mut impl FnMut(&'a Node)) {
        for node in self.nodes_behind(outputs) {
            visit(node);
            for subgraph in node.attributes.subgraphs() {
                subgraph.graph.visit_nodes(&subgraph.graph.outputs, visit);
            }
        }
    }
}

impl Node {
    /// Its inputs, and what its subgraphs capture.
    pub fn reads(&self) -> impl Iterator<Item = VariableId> {
        let captures = self.attributes.subgraphs().flat_map(|subgraph| &subgraph.captures);
        self.inputs.iter().flatten().chain(captures).copied()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "node {:?} ({})", self.name, self.op_type)
    }
}

/// The standard's name is empty, and the C library's `memcmp` is very slow on the address of an empty string.
pub fn is_same_domain(a: &[u8], b: &[u8]) -> bool {
    a.iter().eq(b)
}

/// A domain's name in messages.
pub fn domain_name(domain: &str) -> &str {
    if domain == STANDARD { "ai.onnx" } else { domain }
}
