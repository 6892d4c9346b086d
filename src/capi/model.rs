//! Builds and runs models.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use super::arguments::{Out, delete, exclusive, file_path, item, shared, text};
use super::error::{cameo_error, guard};
use super::model_builder::cameo_model_builder;
use super::model_data::cameo_model_data;
use super::port::{Ports, cameo_port};
use super::run_options::{cameo_run_options, or_default};
use super::tensor::{cameo_tensor, tensor_of};
use super::value::{cameo_value, value_of};
use crate::model::Model;

/// A model that is ready to run, on one thread at a time. It never reads its file again.
pub struct cameo_model {
    pub(super) model: Model,
    ports: Arc<Ports>,
}

impl From<Model> for cameo_model {
    fn from(model: Model) -> Self {
        cameo_model { ports: Arc::new(Ports::new(model.inputs(), model.outputs())), model }
    }
}

/// Builds a model: optimizes the graph, and reads and packs the weights.
///
/// Errors: INVALID_ARGUMENT if the builder's table came from other data; DATA_LOSS if a file has
/// changed since; RESOURCE_EXHAUSTED; UNAVAILABLE as for cameo_check_backend, or for a wrong "device";
/// UNIMPLEMENTED if the backend cannot run the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_build_model(
    builder: *const cameo_model_builder,
    data: *const cameo_model_data,
    out: *mut *mut cameo_model,
) -> *mut cameo_error {
    cameo_build_model_with_options(builder, data, std::ptr::null(), out)
}

/// Like cameo_build_model, with cancellation and a timeout from `options`, which may be NULL.
///
/// Errors: also CANCELLED; DEADLINE_EXCEEDED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_build_model_with_options(
    builder: *const cameo_model_builder,
    data: *const cameo_model_data,
    options: *const cameo_run_options,
    out: *mut *mut cameo_model,
) -> *mut cameo_error {
    guard(|| {
        let (out, builder) = (Out::new(out, "out")?, &shared(builder, "builder")?.0);
        out.give(builder.build_with(&shared(data, "data")?.data, or_default(options))?.into())
    })
}

/// Builds a model from an ONNX file in one call, with its declared inputs and outputs and the
/// default options.
///
/// Errors: those of cameo_make_model_data_from_onnx, cameo_build_profile_table and cameo_build_model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_model_from_onnx(
    path: *const c_char,
    out: *mut *mut cameo_model,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(Model::open(file_path(path, "path")?)?.into()))
}

/// Creates a clone for use on another thread. The clone shares the options, weights and thread pool, but has
/// no buffers, inputs or outputs. It has its own states, which start from their initial values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_clone(model: *const cameo_model, out: *mut *mut cameo_model) -> *mut cameo_error {
    guard(|| {
        let original = shared(model, "model")?;
        Out::new(out, "out")?.give(cameo_model { model: original.model.clone(), ports: original.ports.clone() })
    })
}

/// Gets the number of inputs that a run needs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_get_input_count(model: *const cameo_model, out: *mut usize) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(model, "model")?.ports.inputs.len()))
}

/// Gets the port of the input at `index`.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_get_input_port(
    model: *const cameo_model,
    index: usize,
    out: *mut *const cameo_port,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(item(&shared(model, "model")?.ports.inputs, index, "input")?))
}

/// Gets the number of outputs that a run produces.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_get_output_count(model: *const cameo_model, out: *mut usize) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(model, "model")?.ports.outputs.len()))
}

/// Gets the port of the output at `index`.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_get_output_port(
    model: *const cameo_model,
    index: usize,
    out: *mut *const cameo_port,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(item(&shared(model, "model")?.ports.outputs, index, "output")?))
}

/// Sets an input, which stays set until it is replaced or the model is reset. Nothing is copied: the model
/// takes a reference, and the caller must still delete the handle. An input that no output needs is checked
/// and then ignored.
///
/// Errors: NOT_FOUND; INVALID_ARGUMENT if the type or dims do not fit; FAILED_PRECONDITION if the
/// input has an attached buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_set_input(
    model: *mut cameo_model,
    name: *const c_char,
    tensor: *const cameo_tensor,
) -> *mut cameo_error {
    guard(|| exclusive(model, "model")?.model.set_input(text(name, "name")?, tensor_of(tensor)?.clone()))
}

/// Like cameo_model_set_input, for an input that may be a sequence, a map or an empty optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_set_input_value(
    model: *mut cameo_model,
    name: *const c_char,
    value: *const cameo_value,
) -> *mut cameo_error {
    guard(|| exclusive(model, "model")?.model.set_input(text(name, "name")?, value_of(value)?.clone()))
}

/// Makes later runs write an output into a writable view, in any layout. The model takes a reference to the
/// view. A run fails if the result's dims differ from the view's. A float32 `present` of GroupQueryAttention
/// may be bound to the very view that is its `past`, which is then updated in place.
///
/// Errors: NOT_FOUND; INVALID_ARGUMENT if the tensor is not a writable view, does not fit, or
/// overlaps itself or another input or output; FAILED_PRECONDITION if the output has an attached buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_bind_output(
    model: *mut cameo_model,
    name: *const c_char,
    view: *const cameo_tensor,
) -> *mut cameo_error {
    guard(|| {
        exclusive(model, "model")?.model.bind_shared_output(text(name, "name")?, shared(view, "view")?.tensor.clone())
    })
}

/// Releases the view that is bound to an output, if any, and the result in it.
///
/// Errors: NOT_FOUND; FAILED_PRECONDITION if the output has an attached buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_unbind_output(model: *mut cameo_model, name: *const c_char) -> *mut cameo_error {
    guard(|| exclusive(model, "model")?.model.unbind_output(text(name, "name")?))
}

/// Computes the outputs. `options` may be NULL. After a failure the model stays usable but has no outputs,
/// its states are unchanged, and the contents of attached and bound outputs are unspecified.
///
/// Errors: FAILED_PRECONDITION if an input is not set; INVALID_ARGUMENT or OUT_OF_RANGE if the
/// inputs do not suit a node, or overlap an output; CANCELLED; DEADLINE_EXCEEDED; RESOURCE_EXHAUSTED;
/// those of custom operators.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_run(
    model: *mut cameo_model,
    options: *const cameo_run_options,
) -> *mut cameo_error {
    guard(|| exclusive(model, "model")?.model.run_with(or_default(options)))
}

/// Gets an output of the last run. The caller owns the tensor, and neither later runs nor deleting the model
/// change it. Nothing is copied, unless the output is attached or bound.
///
/// Errors: NOT_FOUND; FAILED_PRECONDITION if there has been no run, or the last one failed;
/// INVALID_ARGUMENT if the output is not a tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_get_output(
    model: *mut cameo_model,
    name: *const c_char,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(exclusive(model, "model")?.model.output(text(name, "name")?)?.into()))
}

/// Like cameo_model_get_output, for a result that the caller wants to modify in place. The output is removed
/// from the model, and returned as a writable view that owns its elements; `data` receives their address. The
/// elements are copied only if something else shares them, such as a constant or another output.
///
/// Errors: also INVALID_ARGUMENT for strings; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_take_output(
    model: *mut cameo_model,
    name: *const c_char,
    out: *mut *mut cameo_tensor,
    data: *mut *mut c_void,
) -> *mut cameo_error {
    guard(|| {
        let (out, data) = (Out::new(out, "out")?, Out::new(data, "data")?);
        let tensor = exclusive(model, "model")?.model.take_output(text(name, "name")?)?;
        data.set(tensor.memory().start.cast_mut().cast()).and(out.give(tensor.into()))
    })
}

/// Like cameo_model_get_output, for an output that may be a sequence, a map or an empty optional.
///
/// Errors: NOT_FOUND; FAILED_PRECONDITION if there has been no run, or the last one failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_get_output_value(
    model: *mut cameo_model,
    name: *const c_char,
    out: *mut *mut cameo_value,
) -> *mut cameo_error {
    guard(|| {
        Out::new(out, "out")?.give(cameo_value(exclusive(model, "model")?.model.output_value(text(name, "name")?)?))
    })
}

/// Gets a state's value. The caller owns the tensor, which is not copied and never changes. Pass it to
/// cameo_model_set_input to restore the state, or to transfer it to a clone.
///
/// Errors: NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_get_state(
    model: *const cameo_model,
    name: *const c_char,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(shared(model, "model")?.model.state(text(name, "name")?)?.into()))
}

/// Keeps only the first `length` entries along an axis of a state, or of every state if `name` is
/// NULL. A negative axis counts from the end. After a failure no state has changed.
///
/// Errors: NOT_FOUND; OUT_OF_RANGE if a state is shorter; INVALID_ARGUMENT if it lacks the axis, or
/// its input has a fixed size there; UNIMPLEMENTED for packed elements; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_truncate_state(
    model: *mut cameo_model,
    name: *const c_char,
    axis: i64,
    length: usize,
) -> *mut cameo_error {
    guard(|| {
        let name = if name.is_null() { None } else { Some(text(name, "name")?) };
        exclusive(model, "model")?.model.truncate_state(name, axis, length)
    })
}

/// Resets every state to its initial value. Other inputs and the outputs are unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_reset_state(model: *mut cameo_model) -> *mut cameo_error {
    guard(|| exclusive(model, "model").map(|model| model.model.reset_state()))
}

/// Releases the model's inputs, bound views and outputs, and resets its states. Attached buffers stay
/// attached. Working memory is kept, so this is suitable after every run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_clear(model: *mut cameo_model) -> *mut cameo_error {
    guard(|| exclusive(model, "model").map(|model| model.model.clear()))
}

/// Like cameo_model_clear, and also returns the working memory to the system, unless it is under 4 MiB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_reset(model: *mut cameo_model) -> *mut cameo_error {
    guard(|| exclusive(model, "model").map(|model| model.model.reset()))
}

/// Frees a model. The weights and the thread pool are freed with the last clone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_model(model: *mut cameo_model) {
    delete(model);
}
