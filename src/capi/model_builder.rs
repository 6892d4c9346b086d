//! Model builders.

use std::ffi::{c_char, c_void};

use super::arguments::{Out, delete, exclusive, shared, text};
use super::error::{cameo_error, guard};
use super::profile_table::cameo_profile_table;
use super::tensor::cameo_tensor;
use crate::model::ModelBuilder;

/// A model's options, and the caller's buffers. It can build any number of models.
pub struct cameo_model_builder(pub(super) ModelBuilder);

/// Makes a builder with the default options, and no buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_model_builder(
    table: *const cameo_profile_table,
    out: *mut *mut cameo_model_builder,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_model_builder(ModelBuilder::new(&shared(table, "table")?.table))))
}

/// Sets an option:
///
/// - "threads": "0" (the default) is as many as the process may use; "1" is the caller's alone
/// - "backend": "cpu" (the default), "tract" for a second opinion, or "cuda" for an NVIDIA GPU (experimental)
/// - "device": the number of the GPU, "0" by default; see docs/gpu.md
/// - "precision": "f32", or "bf16" to let large products round their factors where the processor gains by it
/// - "memory_limit": bytes for a model and all its clones, such as "512M"; "0" (the default) is
///   only what the process can have
/// - "optimize": "true" (the default), or "false" to run each node as the model states it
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

/// Has runs read an input from, or write an output to, the caller's memory, in row-major order.
/// Each model that is built from here borrows the memory until it is deleted, and touches it only
/// during a run, or when cameo_model_get_output copies it.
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

/// Adds a state: each successful run leaves `output` as the next run's `input`, without a copy.
/// The state has the input's name. It starts as `initial`, which is copied if it is a view, and
/// whose handle stays the caller's. NULL means zeros, and needs an input of fixed dims.
///
/// The input stays among the model's ports, but need not be set; setting it replaces the state,
/// with a copy if it is given a view. A run whose output does not fit the input fails.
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
