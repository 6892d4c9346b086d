//! Loads and inspects model data.

use std::ffi::{CString, c_char, c_void};

use super::arguments::{Out, array, delete, file_path, item, shared, to_c_string};
use super::error::{cameo_error, guard};
use super::port::{Ports, cameo_port};
use super::run_options::{cameo_run_options, or_default};
use crate::model::ModelData;

/// A model's graph and weights. It can be inspected even if Cameo cannot run the model.
pub struct cameo_model_data {
    pub(super) data: ModelData,
    ports: Ports,
    overridable_inputs: Vec<cameo_port>,
    metadata: Vec<[CString; 2]>,
}

impl From<ModelData> for cameo_model_data {
    fn from(data: ModelData) -> Self {
        let metadata = data.metadata().iter().map(|(key, value)| [to_c_string(key), to_c_string(value)]).collect();
        let overridable_inputs = data.overridable_inputs().map(Into::into).collect();
        cameo_model_data { ports: Ports::new(data.inputs(), data.outputs()), overridable_inputs, metadata, data }
    }
}

/// Reads an ONNX file. The file stays open, and its large weights are read each time a model is built.
/// External data must be under the file's folder or, if the file is a symlink, under its target's folder.
///
/// Errors: NOT_FOUND; PERMISSION_DENIED; INVALID_ARGUMENT if it is damaged or not a model;
/// RESOURCE_EXHAUSTED if it passes a limit; UNIMPLEMENTED for an unknown element type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_model_data_from_onnx(
    path: *const c_char,
    out: *mut *mut cameo_model_data,
) -> *mut cameo_error {
    cameo_make_model_data_from_onnx_with_options(path, std::ptr::null(), out)
}

/// Like cameo_make_model_data_from_onnx, with cancellation and a timeout from `options`, which may be NULL.
///
/// Errors: also CANCELLED; DEADLINE_EXCEEDED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_model_data_from_onnx_with_options(
    path: *const c_char,
    options: *const cameo_run_options,
    out: *mut *mut cameo_model_data,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(ModelData::open_with(file_path(path, "path")?, or_default(options))?.into()))
}

/// Reads an ONNX model from memory, which is copied. `folder` holds the model's external data, and may be
/// NULL if there is none.
///
/// Errors: as cameo_make_model_data_from_onnx.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_model_data_from_onnx_bytes(
    bytes: *const c_void,
    size: usize,
    folder: *const c_char,
    out: *mut *mut cameo_model_data,
) -> *mut cameo_error {
    cameo_make_model_data_from_onnx_bytes_with_options(bytes, size, folder, std::ptr::null(), out)
}

/// Like cameo_make_model_data_from_onnx_bytes, with cancellation and a timeout from `options`, which may be
/// NULL.
///
/// Errors: also CANCELLED; DEADLINE_EXCEEDED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_model_data_from_onnx_bytes_with_options(
    bytes: *const c_void,
    size: usize,
    folder: *const c_char,
    options: *const cameo_run_options,
    out: *mut *mut cameo_model_data,
) -> *mut cameo_error {
    guard(|| {
        let folder = if folder.is_null() { None } else { Some(file_path(folder, "folder")?) };
        let (out, bytes) = (Out::new(out, "out")?, array(bytes.cast(), size, "bytes")?);
        out.give(ModelData::from_bytes_with(bytes, folder, or_default(options))?.into())
    })
}

/// Gets the number of declared inputs, excluding those that have an initializer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_get_input_count(
    data: *const cameo_model_data,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(data, "data")?.ports.inputs.len()))
}

/// Gets the port of the declared input at `index`.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_get_input_port(
    data: *const cameo_model_data,
    index: usize,
    out: *mut *const cameo_port,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(item(&shared(data, "data")?.ports.inputs, index, "input")?))
}

/// Gets the number of inputs that have an initializer. Each is a constant, unless it is given a profile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_get_overridable_input_count(
    data: *const cameo_model_data,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(data, "data")?.overridable_inputs.len()))
}

/// Gets the port of the overridable input at `index`.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_get_overridable_input_port(
    data: *const cameo_model_data,
    index: usize,
    out: *mut *const cameo_port,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(item(&shared(data, "data")?.overridable_inputs, index, "overridable input")?))
}

/// Gets the number of declared outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_get_output_count(
    data: *const cameo_model_data,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(data, "data")?.ports.outputs.len()))
}

/// Gets the port of the declared output at `index`.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_get_output_port(
    data: *const cameo_model_data,
    index: usize,
    out: *mut *const cameo_port,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(item(&shared(data, "data")?.ports.outputs, index, "output")?))
}

/// Gets the number of metadata entries. The model's own entries come first, then whichever of these header
/// fields are set: "onnx.producer_name", "onnx.producer_version", "onnx.domain", "onnx.model_version",
/// "onnx.doc_string", "onnx.graph_name" and "onnx.graph_doc_string".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_get_metadata_count(
    data: *const cameo_model_data,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(data, "data")?.metadata.len()))
}

/// Gets the metadata entry at `index`.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_get_metadata(
    data: *const cameo_model_data,
    index: usize,
    key: *mut *const c_char,
    value: *mut *const c_char,
) -> *mut cameo_error {
    guard(|| {
        let entry = item(&shared(data, "data")?.metadata, index, "metadata entry")?;
        let (key, value) = (Out::new(key, "key")?, Out::new(value, "value")?);
        key.set(entry[0].as_ptr()).and(value.set(entry[1].as_ptr()))
    })
}

/// Frees model data. The file is closed once every table and builder made from the data is freed too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_model_data(data: *mut cameo_model_data) {
    delete(data);
}
