//! A model's metadata.

use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;

use ort_sys::OrtModelMetadata;

use super::Session;
use crate::allocator::Allocator;
use crate::boundary::{Out, handles};
use crate::pairs::Pairs;
use crate::status::Result;

/// The keys under which Cameo lists the fields of a file's header, after the model's own entries.
const FIELDS: [&CStr; 7] = [
    c"onnx.producer_name",
    c"onnx.domain",
    c"onnx.doc_string",
    c"onnx.graph_name",
    c"onnx.graph_doc_string",
    c"onnx.model_version",
    c"onnx.producer_version",
];
pub const PRODUCER: usize = 0;
pub const DOMAIN: usize = 1;
pub const DESCRIPTION: usize = 2;
pub const GRAPH_NAME: usize = 3;
pub const GRAPH_DESCRIPTION: usize = 4;
const VERSION: usize = 5;

#[derive(Clone)]
pub struct Metadata {
    header: Arc<Pairs>,
    custom: Arc<Pairs>,
}

handles!(Metadata: OrtModelMetadata);

impl Metadata {
    pub(super) fn new(entries: Vec<(CString, CString)>) -> Self {
        let (mut header, mut custom) = (Pairs::default(), Pairs::default());
        for (key, value) in entries {
            if FIELDS.contains(&&*key) { &mut header } else { &mut custom }.set(&key, &value);
        }
        Metadata { header: header.into(), custom: custom.into() }
    }
}

pub fn of_session(session: &Session, out: Out<*mut OrtModelMetadata>) -> Result {
    out.give(session.core.metadata.clone())
}

pub fn field<const FIELD: usize>(metadata: &Metadata, allocator: Allocator, out: Out<*mut c_char>) -> Result {
    allocator.give_text(metadata.header.get(FIELDS[FIELD]).unwrap_or_default(), out)
}

/// A model without one has the API's number for none.
pub fn version(metadata: &Metadata, out: Out<i64>) -> Result {
    out.set(metadata.header.get(FIELDS[VERSION]).and_then(|text| text.to_str().ok()?.parse().ok()).unwrap_or(i64::MAX))
}

pub fn look_up(metadata: &Metadata, allocator: Allocator, key: &CStr, out: Out<*mut c_char>) -> Result {
    match metadata.custom.get(key) {
        Some(value) => allocator.give_text(value, out),
        None => out.set(std::ptr::null_mut()),
    }
}

pub fn keys(metadata: &Metadata, allocator: Allocator, keys: Out<*mut *mut c_char>, count: Out<i64>) -> Result {
    keys.set(allocator.copy_texts(metadata.custom.iter().map(|(key, _)| key))?)?;
    count.set(metadata.custom.iter().len() as i64)
}
