//! Model builders, which hold options, attached buffers and states.

use std::ffi::{c_char, c_void};

use super::arguments::{Out, delete, exclusive, shared, text};
use super::error::{cameo_error, guard};
use super::profile_table::cameo_profile_table;
use super::tensor::cameo_tensor;
use crate::model::ModelBuilder;

/// Holds a model's options and the caller's buffers. One builder can build any number of models.
pub struct cameo_model_builder(pub(super) ModelBuilder);

/// Creates a builder with the default options and no buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_model_builder(
    table: *const cameo_profile_table,
    out: *mut *mut cameo_model_builder,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_model_builder(ModelBuilder::new(&shared(table, "table")?.table))))
}

/// Sets an option:
///
/// - "threads": "0" (the default) uses every processor that the process may; "1" uses only the calling thread
/// - "backend": "cpu" (the default), "tract" as an independent reference, or "cuda" for an NVIDIA GPU
///   (experimental)
/// - "device": the GPU's index, "0" by default; see docs/gpu.md
/// - "precision": "f32" (the default); or "bf16" or "int8", to let large GEMMs round their operands where that
///   is faster
/// - "memory_limit": bytes for a model and all its clones, such as "512M"; with "0" (the default), the only
///   limit is the memory available to the process
/// - "optimize": "true" (the default), or "false" to run each node as written in the model
///
/// Errors: INVALID_ARGUMENT for an unknown key or value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_builder_set_option(
    builder: *mut cameo_model_builder,
    key: *const c_char,
    value: *const c_char,
) -> *mut cameo_error {
    guard(|| exclusive(builder, "builder")?.0.set_option(text(key, "key")?, text(value, "value")?).map(drop))
}

/// Makes runs read an input from, or write an output to, the caller's memory, in row-major order. Each model
/// built from this builder borrows the memory until the model is deleted, and accesses it only during a run
/// or when cameo_model_get_output copies it.
///
/// Errors: NOT_FOUND; ALREADY_EXISTS, also for a state; INVALID_ARGUMENT unless the variable's dims are fixed,
/// `size` is exact and `data` is aligned for the elements, or if an output would overlap another buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_builder_attach_external_buffer(
    builder: *mut cameo_model_builder,
    name: *const c_char,
    data: *mut c_void,
    size: usize,
) -> *mut cameo_error {
    guard(|| exclusive(builder, "builder")?.0.attach_external_buffer(text(name, "name")?, data.cast(), size).map(drop))
}

/// Adds a state, such as a KV cache: after each successful run, `output` becomes the next run's `input`,
/// without a copy. The state has the input's name. It starts as `initial`, which is copied if it is a view;
/// the caller still owns that handle. NULL means zeros, and requires an input with fixed dims.
///
/// The input is still listed among the model's ports, but need not be set. Setting it replaces the state,
/// with a copy if the tensor is a view. A run fails if its output does not fit the input.
///
/// Errors: NOT_FOUND, also for an input that no output needs; ALREADY_EXISTS; INVALID_ARGUMENT unless
/// both are tensors and the output and `initial` fit the input; FAILED_PRECONDITION if the input has
/// an attached buffer; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_builder_add_state(
    builder: *mut cameo_model_builder,
    input: *const c_char,
    output: *const c_char,
    initial: *const cameo_tensor,
) -> *mut cameo_error {
    guard(|| {
        let initial = initial.as_ref().map(|initial| &initial.tensor);
        exclusive(builder, "builder")?.0.add_state(text(input, "input")?, text(output, "output")?, initial).map(drop)
    })
}

/// Frees a model builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_model_builder(builder: *mut cameo_model_builder) {
    delete(builder);
}
