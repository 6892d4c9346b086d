//! Custom operators, implemented by C callbacks.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, OnceLock};

use super::arguments::{Out, dynamic_dims, exclusive, item, per_dim, shared, text};
use super::dtype::cameo_dtype;
use super::error::{call_back, cameo_error, guard};
use super::node::{cameo_node, or_null};
use super::port::cameo_port;
use super::profile_table::cameo_profile_table_builder;
use super::tensor::{cameo_tensor, tensor_of};
use super::view::cameo_release_callback;
use crate::error::{Result, bail};
use crate::graph::Port;
use crate::ops::{CustomCall, CustomKernel, CustomNode};
use crate::tensor::{DType, shape_from_signed};

/// Receives the types and dims that a custom operator infers for a node's outputs. A callback borrows it; do
/// not delete it.
pub struct cameo_inference {
    outputs: Vec<Port>,
}

/// One run of a custom operator's node. A callback borrows the call and everything obtained from it; do not
/// delete them.
pub struct cameo_call {
    /// Valid for the whole callback. The lifetime is `'static` only because C cannot express the real one.
    call: *mut CustomCall<'static>,
    inputs: Vec<Option<cameo_tensor>>,
}

/// Checks a node, and sets each output's type and any known dims. It is called at least once for each node
/// when a profile table is built.
///
/// It returns NULL on success, or an error from cameo_make_error or from any failed call. The library takes
/// ownership of the error. The callback must not throw or longjmp.
pub type cameo_infer_callback = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        node: *const cameo_node,
        inference: *mut cameo_inference,
    ) -> *mut cameo_error,
>;

/// Computes a node, and must allocate or set each output exactly once. It is called on the thread that runs
/// the model, so clones may call it concurrently. It returns under the same rules as cameo_infer_callback,
/// and must not use the running model.
pub type cameo_run_callback = Option<
    unsafe extern "C" fn(context: *mut c_void, node: *const cameo_node, call: *mut cameo_call) -> *mut cameo_error,
>;

struct Callbacks {
    infer: unsafe extern "C" fn(*mut c_void, *const cameo_node, *mut cameo_inference) -> *mut cameo_error,
    run: unsafe extern "C" fn(*mut c_void, *const cameo_node, *mut cameo_call) -> *mut cameo_error,
    /// Set only once the operator has been added.
    release: OnceLock<cameo_release_callback>,
    context: *mut c_void,
}

// SAFETY: the header says that the callbacks may be called from any thread.
unsafe impl Send for Callbacks {}
// SAFETY: the header says that the callbacks may be called concurrently.
unsafe impl Sync for Callbacks {}

impl Drop for Callbacks {
    fn drop(&mut self) {
        if let Some(Some(release)) = self.release.get() {
            // SAFETY: the caller supplied `release` for this context, which is no longer in use.
            unsafe { release(self.context) }
        }
    }
}

impl Callbacks {
    unsafe fn prepare(self: Arc<Self>, node: &CustomNode, outputs: &mut [Port]) -> Result<CustomKernel> {
        let node = cameo_node::new(node, outputs.len());
        let mut inference = cameo_inference { outputs: outputs.into() };
        call_back(|| (self.infer)(self.context, &node, &mut inference))?;
        outputs.clone_from_slice(&inference.outputs);
        Ok(Box::new(move |call| {
            let inputs = call.inputs().iter().map(|input| input.cloned().map(Into::into)).collect();
            let mut call = cameo_call { call: std::ptr::from_mut(call).cast(), inputs };
            call_back(|| (self.run)(self.context, &node, &mut call))
        }))
    }
}

/// Registers a custom operator on tensors, which overrides any built-in operator with the same domain and
/// name. Use "" for the standard domain. The operator's nodes are never constant-folded or merged.
///
/// If `release` is not NULL, it is called once with `context`, by the call that deletes the last of this
/// builder and the tables, builders and models that use the operator. It is not called if this call fails.
///
/// Errors: ALREADY_EXISTS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_profile_table_builder_add_operator(
    builder: *mut cameo_profile_table_builder,
    domain: *const c_char,
    op_type: *const c_char,
    infer: cameo_infer_callback,
    run: cameo_run_callback,
    release: cameo_release_callback,
    context: *mut c_void,
) -> *mut cameo_error {
    guard(|| {
        let Some((infer, run)) = infer.zip(run) else { bail!(NullArgument, "the argument `infer` or `run` is NULL") };
        let callbacks = Arc::new(Callbacks { infer, run, release: OnceLock::new(), context });
        let builder = &mut exclusive(builder, "builder")?.0;
        let held = callbacks.clone();
        builder.add_operator(text(domain, "domain")?, text(op_type, "op_type")?, move |node, outputs| {
            held.clone().prepare(node, outputs)
        })?;
        callbacks.release.get_or_init(|| release);
        Ok(())
    })
}

unsafe fn output_of<'a>(inference: *mut cameo_inference, index: usize) -> Result<&'a mut Port> {
    let outputs = &mut exclusive(inference, "inference")?.outputs;
    item(outputs, index, "output")?;
    Ok(&mut outputs[index])
}

/// Sets an output's element type. This is required for every output.
///
/// Errors: OUT_OF_RANGE; INVALID_ARGUMENT for an unknown type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_inference_set_dtype(
    inference: *mut cameo_inference,
    output: usize,
    dtype: cameo_dtype,
) -> *mut cameo_error {
    guard(|| {
        output_of(inference, output)?.ty = Some(DType::from_number(dtype.into())?.into());
        Ok(())
    })
}

/// Sets an output's dims. A dim of -1 is dynamic. Without this call the output's rank is unknown.
///
/// Errors: OUT_OF_RANGE; INVALID_ARGUMENT for a dim under -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_inference_set_dims(
    inference: *mut cameo_inference,
    output: usize,
    dims: *const i64,
    rank: usize,
) -> *mut cameo_error {
    guard(|| {
        output_of(inference, output)?.dims = Some(dynamic_dims(dims, rank)?);
        Ok(())
    })
}

/// Copies a port's type and dims to an output, as far as they are known.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_inference_set_like(
    inference: *mut cameo_inference,
    output: usize,
    port: *const cameo_port,
) -> *mut cameo_error {
    guard(|| {
        *output_of(inference, output)? = shared(port, "port")?.port.clone();
        Ok(())
    })
}

/// Gets an input, in row-major order; NULL if it is omitted. The tensor may be a view of the caller's memory.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_call_get_input(
    call: *const cameo_call,
    index: usize,
    out: *mut *const cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(or_null(item(&shared(call, "call")?.inputs, index, "input")?.as_ref())))
}

/// Allocates a zero-filled output, and gets its address and size in bytes. The callback must write the
/// elements there, in row-major order, before it returns.
///
/// Errors: OUT_OF_RANGE; ALREADY_EXISTS; INVALID_ARGUMENT for strings, or for dims that are not as
/// they were inferred; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_call_allocate_output(
    call: *mut cameo_call,
    output: usize,
    dims: *const i64,
    rank: usize,
    data: *mut *mut c_void,
    size: *mut usize,
) -> *mut cameo_error {
    guard(|| {
        let (data, size) = (Out::new(data, "data")?, Out::new(size, "size")?);
        let dims = shape_from_signed(per_dim(dims, rank, "dims")?)?;
        let bytes = (*exclusive(call, "call")?.call).allocate_output_bytes(output, &dims)?;
        size.set(bytes.len()).and(data.set(bytes.as_mut_ptr().cast()))
    })
}

/// Sets an output to a tensor, which is copied only if it is a view. The caller still owns the handle.
///
/// Errors: OUT_OF_RANGE; ALREADY_EXISTS; INVALID_ARGUMENT if its type or dims are not as they were
/// inferred; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_call_set_output(
    call: *mut cameo_call,
    output: usize,
    tensor: *const cameo_tensor,
) -> *mut cameo_error {
    guard(|| (*shared(call, "call")?.call).set_output(output, tensor_of(tensor)?))
}

/// Checks for cancellation. A long-running callback can stop early by returning the error from this call.
///
/// Errors: CANCELLED once the run has been cancelled or has passed its timeout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_call_check_interruption(call: *const cameo_call) -> *mut cameo_error {
    guard(|| (*shared(call, "call")?.call).check_interruption())
}
