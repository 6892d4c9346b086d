//! A loaded model's graph and weights, before shapes, outputs or options are chosen.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;

use crate::error::Result;
use crate::graph::{Document, PRIVATE, Port, domain_name};
use crate::onnx::{self, ModelDataBuilder, Store};
use crate::ops::registry;
use crate::runtime::RunOptions;
use crate::stack::with_large_stack;

/// A checked graph, with access to its weights. Clones are cheap, and count as the same model data.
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
    /// The operator's domain; `ai.onnx` for the standard domain.
    pub domain: String,
    /// The operator's name.
    pub op_type: String,
    /// The opset version that the model imports for the domain.
    pub opset: i64,
    /// The number of nodes that use the operator.
    pub count: usize,
    /// Whether this build supports the operator.
    pub supported: bool,
}

impl ModelDataBuilder {
    /// Resolves the graph's names and sorts its nodes. The nodes themselves are checked when a profile table is built.
    pub fn build(&self) -> Result<ModelData> {
        with_large_stack(|| self.read()).map(ModelData::new)
    }
}

impl ModelData {
    /// Reads an ONNX file. The file stays open, and large weights are read only when a model is built.
    pub fn open(path: impl AsRef<Path>) -> Result<ModelData> {
        ModelData::open_with(path, &RunOptions::default())
    }

    /// Like [`ModelData::open`], with cancellation and a timeout from `options`.
    pub fn open_with(path: impl AsRef<Path>, options: &RunOptions) -> Result<ModelData> {
        options
            .run_cancellable("load", ParallelContext::default(), |parallel| {
                with_large_stack(|| onnx::open(path.as_ref(), parallel))
            })
            .map(ModelData::new)
    }

    /// Copies an ONNX model from memory. Any external data is looked up in `folder`.
    pub fn from_bytes(bytes: &[u8], folder: Option<&Path>) -> Result<ModelData> {
        ModelData::from_bytes_with(bytes, folder, &RunOptions::default())
    }

    /// Like [`ModelData::from_bytes`], with cancellation and a timeout from `options`.
    pub fn from_bytes_with(bytes: &[u8], folder: Option<&Path>, options: &RunOptions) -> Result<ModelData> {
        let read = |parallel: ParallelContext| with_large_stack(|| onnx::from_bytes(bytes, folder, parallel));
        options.run_cancellable("load", ParallelContext::default(), read).map(ModelData::new)
    }

    fn new((document, store): (Document, Arc<Store>)) -> Self {
        let ports = document.graph.inputs.iter().zip(&document.inputs);
        let inputs = ports
            .filter(|(id, _)| document.graph.variables[id.0].constant.is_none())
            .map(|(_, port)| port.clone())
            .collect();
        ModelData { document: Arc::new(document), store, inputs }
    }

    /// The declared inputs, excluding those that have an initializer.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The inputs that have an initializer. Each is a constant, unless it is given a profile.
    pub fn overridable_inputs(&self) -> impl Iterator<Item = &Port> {
        let Document { graph, inputs, .. } = &*self.document;
        graph.inputs.iter().zip(inputs).filter(|(id, _)| graph.variables[id.0].constant.is_some()).map(|(_, port)| port)
    }

    /// The declared outputs. Their types and dims come from the exporter, and may be wrong.
    pub fn outputs(&self) -> &[Port] {
        &self.document.outputs
    }

    /// The metadata keys and values. Header fields, such as `onnx.producer_name`, come last.
    pub fn metadata(&self) -> &[(String, String)] {
        &self.document.metadata
    }

    /// The operators that the declared outputs depend on, sorted by domain and name.
    pub fn operators(&self) -> Vec<OperatorUse> {
        let graph = &self.document.graph;
        let mut counts = BTreeMap::new();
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
