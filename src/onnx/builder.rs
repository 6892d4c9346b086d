//! Builds a model through API calls. The result is a proto, so it goes through the same checks as a file.

use std::collections::HashSet;
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;
use prost::bytes::Bytes;

use super::proto::{self, kind};
use super::tensors::tensor_to_proto;
use super::{Store, TensorReader, read_document};
use crate::error::{Result, ensure, error};
use crate::graph::Document;
use crate::limits::MAX_NESTING;
use crate::tensor::{DType, Tensor, checked_count};

/// Builds a graph node by node. The nodes may be added in any order.
#[derive(Clone, Debug)]
pub struct ModelDataBuilder {
    graph: proto::Graph,
    opsets: Vec<proto::Opset>,
    /// The names of all inputs, parameters and node outputs so far.
    defined: HashSet<String>,
    /// The attribute names of the last node.
    attributes: HashSet<String>,
    /// The nesting depth of the subgraphs.
    depth: usize,
}

/// The value of a node's attribute.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum AttributeValue<'a> {
    /// An integer.
    Int(i64),
    /// A float.
    Float(f32),
    /// A string.
    String(&'a str),
    /// A list of integers.
    Ints(&'a [i64]),
    /// A list of floats.
    Floats(&'a [f32]),
    /// A list of strings.
    Strings(&'a [&'a str]),
    /// A tensor.
    Tensor(&'a Tensor),
    /// A subgraph. It may read variables of the enclosing graphs, and uses the outermost graph's opsets.
    Graph(&'a ModelDataBuilder),
}

fn bytes(text: &str) -> Bytes {
    text.to_owned().into()
}

fn all_bytes(texts: &[&str]) -> Vec<Bytes> {
    texts.iter().copied().map(bytes).collect()
}

impl ModelDataBuilder {
    /// Creates an empty graph that imports version `opset` of the standard domain.
    pub fn new(opset: i64) -> Result<Self> {
        let mut builder = ModelDataBuilder {
            graph: proto::Graph::default(),
            opsets: Vec::new(),
            defined: HashSet::new(),
            attributes: HashSet::new(),
            depth: 0,
        };
        builder.set_opset("", opset)?;
        Ok(builder)
    }

    /// Sets a domain's opset version. The default is 1.
    pub fn set_opset(&mut self, domain: &str, version: i64) -> Result<&mut Self> {
        ensure!(version > 0, InvalidArgument, "an opset cannot be {version}");
        let domain = if domain == "ai.onnx" { "" } else { domain };
        self.opsets.retain(|opset| opset.domain != domain);
        self.opsets.push(proto::Opset { domain: bytes(domain), version });
        Ok(self)
    }

    /// Defines all the names, or none on failure. An empty name is an omitted output.
    fn define(&mut self, names: &[&str]) -> Result<()> {
        let mut fresh = HashSet::new();
        for &name in names.iter().filter(|name| !name.is_empty()) {
            let unique = !self.defined.contains(name) && fresh.insert(name.to_owned());
            ensure!(unique, DuplicateName, "the variable {name:?} is already defined");
        }
        self.defined.extend(fresh);
        Ok(())
    }

    fn define_named(&mut self, name: &str) -> Result<()> {
        ensure!(!name.is_empty(), InvalidArgument, "an input or a parameter needs a name");
        self.define(&[name])
    }

    /// Declares the next input. A dim of `None` is dynamic.
    pub fn add_input(&mut self, name: &str, dtype: DType, dims: &[Option<usize>]) -> Result<&mut Self> {
        checked_count(&dims.iter().map(|dim| dim.unwrap_or(1)).collect::<Vec<_>>())?;
        self.define_named(name)?;
        let dim = dims.iter().map(|dim| proto::Dimension { value: dim.map(|dim| dim as i64), ..Default::default() });
        let shape = Some(proto::TensorShape { dim: dim.collect() });
        let ty =
            proto::Type { tensor: Some(proto::TensorType { elem_type: dtype as i32, shape }), ..Default::default() };
        self.graph.input.push(proto::ValueInfo { name: bytes(name), ty: Some(ty) });
        Ok(self)
    }

    /// Declares the next output. Its type and dims are inferred.
    pub fn add_output(&mut self, name: &str) -> &mut Self {
        self.graph.output.push(proto::ValueInfo { name: bytes(name), ty: None });
        self
    }

    /// Adds an initializer that is a copy of `value`.
    pub fn add_parameter(&mut self, name: &str, value: &Tensor) -> Result<&mut Self> {
        let initializer = tensor_to_proto(name, value)?;
        self.define_named(name)?;
        self.graph.initializer.push(initializer);
        Ok(self)
    }

    /// Adds a node. Use `""` for the standard domain, and as the name of an omitted input or output.
    pub fn add_node(&mut self, domain: &str, op_type: &str, inputs: &[&str], outputs: &[&str]) -> Result<&mut Self> {
        self.define(outputs)?;
        self.attributes = HashSet::new();
        self.graph.node.push(proto::Node {
            domain: bytes(domain),
            op_type: bytes(op_type),
            input: all_bytes(inputs),
            output: all_bytes(outputs),
            ..Default::default()
        });
        Ok(self)
    }

    /// Adds a copy of `value` as an attribute of the last node.
    pub fn add_attribute(&mut self, name: &str, value: AttributeValue) -> Result<&mut Self> {
        let node = self.graph.node.last_mut().ok_or_else(|| error!(NoNode, "no node has been added for {name:?}"))?;
        ensure!(!self.attributes.contains(name), DuplicateName, "the node already has the attribute {name:?}");
        let of_kind = |kind| proto::Attribute { name: bytes(name), kind, ..Default::default() };
        node.attribute.push(match value {
            AttributeValue::Int(value) => proto::Attribute { int: Some(value), ..of_kind(kind::INT) },
            AttributeValue::Float(value) => proto::Attribute { float: Some(value), ..of_kind(kind::FLOAT) },
            AttributeValue::String(text) => proto::Attribute { string: Some(bytes(text)), ..of_kind(kind::STRING) },
            AttributeValue::Ints(values) => proto::Attribute { ints: values.into(), ..of_kind(kind::INTS) },
            AttributeValue::Floats(values) => proto::Attribute { floats: values.into(), ..of_kind(kind::FLOATS) },
            AttributeValue::Strings(texts) => proto::Attribute { strings: all_bytes(texts), ..of_kind(kind::STRINGS) },
            AttributeValue::Tensor(tensor) => {
                proto::Attribute { tensor: Some(tensor_to_proto("", tensor)?.into()), ..of_kind(kind::TENSOR) }
            }
            AttributeValue::Graph(inner) => {
                ensure!(inner.depth + 1 < MAX_NESTING, LimitExceeded, "graphs are nested more than {MAX_NESTING} deep");
                self.depth = self.depth.max(inner.depth + 1);
                proto::Attribute { graph: Some(inner.graph.clone().into()), ..of_kind(kind::GRAPH) }
            }
        });
        self.attributes.insert(name.into());
        Ok(self)
    }

    pub(crate) fn read(&self) -> Result<(Document, Arc<Store>)> {
        let model =
            proto::Model { graph: Some(self.graph.clone()), opset_import: self.opsets.clone(), ..Default::default() };
        let document = read_document(&model, &TensorReader::default(), ParallelContext::default())?;
        let empty_store = Store::copy_of(&[], ParallelContext::default())?;
        Ok((document, Arc::new(empty_store)))
    }
}
