//! A model's graph and weights, before anything is decided about running it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;

use crate::error::Result;
use crate::graph::{Document, PRIVATE, Port, domain_name};
use crate::onnx::{self, ModelDataBuilder, Store};
use crate::ops::registry;
use crate::runtime::RunOptions;
use crate::stack::with_room;

/// A checked graph, and the way to its weights. Clones are cheap, and count as the same data.
#[derive(Clone)]
pub struct ModelData {
    pub(super) document: Arc<Document>,
    pub(super) store: Arc<Store>,
    inputs: Arc<[Port]>,
}

/// How often a model uses an operator.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperatorUse {
    /// Its domain; `ai.onnx` for the standard's.
    pub domain: String,
    /// Its name.
    pub op_type: String,
    /// The version of its domain that the model imports.
    pub opset: i64,
    /// The nodes that use it.
    pub count: usize,
    /// Whether this build has it.
    pub supported: bool,
}

impl ModelDataBuilder {
    /// Checks the graph's names and order. Its nodes are checked when a profile table is built.
    pub fn build(&self) -> Result<ModelData> {
        with_room(|| self.read()).map(ModelData::new)
    }
}

impl ModelData {
    /// Reads an ONNX file. It stays open, and large weights are read only when a model is built.
    pub fn open(path: impl AsRef<Path>) -> Result<ModelData> {
        ModelData::open_with(path, &RunOptions::default())
    }

    /// As [`ModelData::open`], unless `options` end it first.
    pub fn open_with(path: impl AsRef<Path>, options: &RunOptions) -> Result<ModelData> {
        options
            .control("load", ParallelContext::default(), |parallel| with_room(|| onnx::open(path.as_ref(), parallel)))
            .map(ModelData::new)
    }

    /// Copies an ONNX model from memory. Its external data, if it has any, is looked for in `folder`.
    pub fn from_bytes(bytes: &[u8], folder: Option<&Path>) -> Result<ModelData> {
        ModelData::from_bytes_with(bytes, folder, &RunOptions::default())
    }

    /// As [`ModelData::from_bytes`], unless `options` end it first.
    pub fn from_bytes_with(bytes: &[u8], folder: Option<&Path>, options: &RunOptions) -> Result<ModelData> {
        let read = |parallel: ParallelContext| with_room(|| onnx::from_bytes(bytes, folder, parallel));
        options.control("load", ParallelContext::default(), read).map(ModelData::new)
    }

    fn new((document, store): (Document, Arc<Store>)) -> Self {
        let ports = document.graph.inputs.iter().zip(&document.inputs);
        let inputs = ports
            .filter(|(id, _)| document.graph.variables[id.0].constant.is_none())
            .map(|(_, port)| port.clone())
            .collect();
        ModelData { document: Arc::new(document), store, inputs }
    }

    /// The inputs that it declares, without those that have an initializer.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The inputs that have an initializer. Each is a constant, unless it is given a profile.
    pub fn overridable_inputs(&self) -> impl Iterator<Item = &Port> {
        let Document { graph, inputs, .. } = &*self.document;
        graph.inputs.iter().zip(inputs).filter(|(id, _)| graph.variables[id.0].constant.is_some()).map(|(_, port)| port)
    }

    /// The outputs that it declares. Their types and dims are only what its exporter believed.
    pub fn outputs(&self) -> &[Port] {
        &self.document.outputs
    }

    /// Its keys and values. Those of the file's header, such as `onnx.producer_name`, come last.
    pub fn metadata(&self) -> &[(String, String)] {
        &self.document.metadata
    }

    /// The operators that its declared outputs depend on, by domain and name.
    pub fn operators(&self) -> Vec<OperatorUse> {
        let (graph, mut counts) = (&self.document.graph, BTreeMap::new());
        graph.visit_nodes(&graph.outputs, &mut |node| {
            *counts.entry((&node.domain, &node.op_type, node.opset)).or_insert(0) += 1
        });
        let describe = |((domain, op_type, opset), count): ((&String, &String, i64), usize)| OperatorUse {
            domain: domain_name(domain).into(),
            op_type: op_type.clone(),
            opset,
            count,
            supported: registry::find(domain, op_type, opset).is_some(),
        };
        counts.into_iter().filter(|((domain, ..), _)| *domain != PRIVATE).map(describe).collect()
    }
}
