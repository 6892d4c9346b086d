//! The graph as the model file describes it: nodes, attributes and subgraphs, before shape inference.

mod attribute;
mod constant;
mod names;
mod port;
mod size;

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::tensor::check_headroom;
pub use attribute::{Attribute, Attributes, Subgraph};
pub use constant::{Constant, Load};
pub use names::NameIndex;
pub use port::{Port, PortList};
pub use size::{Size, SizeTracker};

/// The domain of the standard ONNX operators.
pub const STANDARD: &str = "";
/// The domain of Cameo's internal operators. No model may use it.
pub const PRIVATE: &str = "ai.cameo.private";
/// The private operator that represents a call of one of the model's local functions.
pub const CALL: &str = "Call";

/// A variable's index in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(pub usize);

#[derive(Clone, Debug)]
pub struct Variable {
    /// Empty for an optional output that the model left unnamed.
    pub name: String,
    /// The variable's initializer, if any.
    pub constant: Option<Constant>,
}

/// Each variable is defined once, and the nodes are in topological order.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub variables: Vec<Variable>,
    pub nodes: Vec<Node>,
    pub inputs: Vec<VariableId>,
    pub outputs: Vec<VariableId>,
    /// The declared rank of each input, excluding captures. Empty for a function body.
    pub input_ranks: Vec<Option<usize>>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub origin: Arc<Origin>,
    pub domain: String,
    pub op_type: String,
    /// The opset version that the model imports for `domain`.
    pub opset: i64,
    /// `None` for an omitted optional input.
    pub inputs: Vec<Option<VariableId>>,
    pub outputs: Vec<VariableId>,
    pub attributes: Attributes,
}

/// Identifies a node of the model in messages. Nodes derived from that node share its origin.
#[derive(Debug, Default)]
pub struct Origin {
    /// The node's name, or else that of its first output.
    pub name: String,
    pub op_type: String,
}

/// A loaded model: its graph, declared inputs and outputs, and metadata.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub graph: Graph,
    /// One for each of the graph's inputs.
    pub inputs: PortList,
    /// One for each of the graph's outputs.
    pub outputs: PortList,
    pub metadata: Vec<(String, String)>,
    /// An index of the graph's variables by name, built on the first lookup.
    pub names: OnceLock<NameIndex>,
}

impl Document {
    /// Checks that there is enough memory to traverse the graph, and for the copies of the ports and metadata that an
    /// API handle makes.
    pub fn check_headroom_for_handle(&self) -> Result<()> {
        const COPIES: usize = 4;
        const VARIABLE_BYTES: usize = 32;

        let size_of = |text: &String| 64 + text.len();
        let ports = self.inputs.iter().chain(&self.outputs);
        let ports = ports.map(|port| 2 * size_of(&port.name) + port.dim_names.iter().map(size_of).sum::<usize>());
        let texts: usize = ports.chain(self.metadata.iter().map(|(key, value)| size_of(key) + size_of(value))).sum();
        check_headroom(COPIES * texts + VARIABLE_BYTES * self.graph.variables.len())
    }

    pub fn find(&self, name: &str) -> Option<VariableId> {
        let variables = &self.graph.variables;
        let index = self.names.get_or_init(|| NameIndex::new(variables, |variable| &variable.name));
        index.position(variables, |variable| &variable.name, name).filter(|_| !name.is_empty()).map(VariableId)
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
    pub fn needed_nodes(&self, outputs: &[VariableId]) -> Vec<&Node> {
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

    /// Calls `visit` with each node that `outputs` depend on, including the nodes of subgraphs.
    pub fn visit_nodes<'a>(&'a self, outputs: &[VariableId], visit: &mut impl FnMut(&'a Node)) {
        for node in self.needed_nodes(outputs) {
            visit(node);
            for subgraph in node.attributes.subgraphs() {
                subgraph.graph.visit_nodes(&subgraph.graph.outputs, visit);
            }
        }
    }
}

impl Node {
    /// The node's inputs, and the variables that its subgraphs capture.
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

/// Compares byte by byte: the standard domain is `""`, and libc's `memcmp` is very slow on an empty string's address.
pub fn is_same_domain(a: &[u8], b: &[u8]) -> bool {
    a.iter().eq(b)
}

/// A domain's name in messages.
pub fn domain_name(domain: &str) -> &str {
    if domain == STANDARD { "ai.onnx" } else { domain }
}
