//! Loads an ONNX file into a checked graph, and exports a graph as ONNX for tract.

mod attributes;
mod builder;
#[cfg(feature = "tract")]
pub mod export;
mod external;
mod file;
mod graphs;
mod layout;
mod measure;
mod ports;
mod proto;
mod scope;
mod skim;
mod sniff;
mod tensors;
mod toposort;

use std::path::Path;
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;
use prost::Message;

pub use builder::{AttributeValue, ModelDataBuilder};
pub use file::Store;
use graphs::read_document;
pub use sniff::kind_of;
use tensors::TensorReader;

use crate::error::{Result, check_cancellation, ensure, error};
use crate::graph::Document;
use external::Folder;

/// Reads a model except for its large weights, which are read later from the returned store.
pub fn open(path: &Path, parallel: ParallelContext) -> Result<(Document, Arc<Store>)> {
    let read = || {
        let store = Arc::new(Store::open(path)?);
        Ok((decode(&store, Some(Folder::of_model(path)?), parallel)?, store))
    };
    read().map_err(|error: crate::Error| error.in_file(path))
}

/// Like [`open`], for a model in memory. External data is allowed only if `folder` is given.
pub fn from_bytes(bytes: &[u8], folder: Option<&Path>, parallel: ParallelContext) -> Result<(Document, Arc<Store>)> {
    let store = Arc::new(Store::copy_of(bytes, parallel)?);
    let folder = folder.map(|folder| Folder::at(folder).map_err(|error| error.in_file(folder))).transpose()?;
    Ok((decode(&store, folder, parallel)?, store))
}

fn decode(store: &Arc<Store>, folder: Option<Folder>, parallel: ParallelContext) -> Result<Document> {
    let explain =
        |error| sniff::kind(store).map_or(error, |kind| error!(NotOnnx, "this is not an ONNX model: it is {kind}"));
    let model = parse(store, parallel).map_err(explain)?;
    let document = read_document(&model, &TensorReader::new(Some(store.clone()), folder), parallel)?;
    drop(model);
    store.check_unchanged().and(document.check_headroom_for_handle())?;
    Ok(document)
}

fn parse(store: &Store, parallel: ParallelContext) -> Result<proto::Model> {
    let bytes = skim::skim(store, parallel)?;
    measure::check_decodable(layout::Message::Model, &bytes).and(check_cancellation(parallel))?;
    let model = proto::Model::decode(prost::bytes::Bytes::from(bytes)).map_err(|cause| {
        // prost puts the whole path of fields in front of the cause.
        let cause = cause.to_string();
        error!(InvalidModel, "it is damaged, or not an ONNX model: {}", cause.rsplit(": ").next().unwrap_or_default())
    })?;
    ensure!(
        model.graph.is_some(),
        NotOnnx,
        "it has no graph, so it is incomplete, or a protobuf of another kind, such as a tensor or a TensorFlow model"
    );
    Ok(model)
}
