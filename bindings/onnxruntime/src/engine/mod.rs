//! Safe wrappers of the part of Cameo's C API that is needed here.

mod model;
#[rustfmt::skip]
pub mod raw;
mod value;

use std::borrow::Cow;
use std::ffi::CStr;

use ort_sys::OrtErrorCode::*;

pub use model::{InputProfile, Model, ModelData, Port, RunOptions, Step};
use raw::*;
pub use value::{Tensor, Value};

use crate::status::{Error, Result};

/// Calls a function that can fail, and gives the results that follow `=>`, which are its last parameters.
///
/// Its arguments must be live handles, and pointers that are as valid as the function's comment asks.
macro_rules! call {
    ($function:ident($($argument:expr),*) $(=> $($out:ident),+)?) => {{
        $($(let mut $out = Default::default();)+)?
        // SAFETY: the wrappers own their handles, borrow them as the header's `const` says, and pass slices whole.
        let error = unsafe { $function($($argument,)* $($(&raw mut $out),+)?) };
        // SAFETY: it is NULL or ours.
        unsafe { $crate::engine::check(error) }.map(|()| ($($($out),+)?))
    }};
}

/// Declares types that own a handle.
macro_rules! owners {
    ($($visibility:vis $name:ident($raw:ident, $delete:ident);)+) => {$(
        $visibility struct $name(pub(super) *mut $raw);

        // SAFETY: no handle belongs to a thread.
        unsafe impl Send for $name {}
        // SAFETY: a `const` handle may be used from many threads, and only `&mut self` passes another.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this owns the handle.
                unsafe { $delete(self.0) }
            }
        }
    )+};
}

use {call, owners};

owners!(Failure(cameo_error, cameo_delete_error););

/// Translates an error to ONNX Runtime's codes.
///
/// # Safety
/// `error` must be NULL, or the caller's to delete.
unsafe fn check(error: *mut cameo_error) -> Result {
    if error.is_null() {
        return Ok(());
    }
    let Failure(error) = &Failure(error);
    // SAFETY: the message lives as long as the error, and the reason for ever.
    let (code, reason, message) = unsafe {
        let reason = CStr::from_ptr(cameo_error_get_reason(*error)).to_str().unwrap_or_default();
        (cameo_error_get_code(*error), reason, CStr::from_ptr(cameo_error_get_message(*error)).to_bytes())
    };
    let mut error = match (code, reason) {
        // Programs tell a cancelled run from a failed one by these words.
        (CAMEO_CANCELLED, _) => Error::new(ORT_FAIL, "Exiting due to terminate flag being set to true."),
        (_, "file_not_found") => Error::new(ORT_NO_SUCHFILE, message),
        (_, "not_onnx") => Error::new(ORT_INVALID_PROTOBUF, message),
        (_, "invalid_model") => Error::new(ORT_INVALID_GRAPH, message),
        (CAMEO_INVALID_ARGUMENT | CAMEO_NOT_FOUND | CAMEO_FAILED_PRECONDITION | CAMEO_OUT_OF_RANGE, _) => {
            Error::new(ORT_INVALID_ARGUMENT, message)
        }
        (CAMEO_UNIMPLEMENTED, _) => Error::new(ORT_NOT_IMPLEMENTED, message),
        (CAMEO_INTERNAL, _) => Error::new(ORT_RUNTIME_EXCEPTION, message),
        _ => Error::new(ORT_FAIL, message),
    };
    error.reason = reason;
    Err(error)
}

/// # Safety
/// `start` must have `count` items that outlive `'a`, unless that is 0.
unsafe fn lent<'a, T>((start, count): (*const T, usize)) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

pub fn version() -> Cow<'static, str> {
    // SAFETY: it is never freed.
    unsafe { CStr::from_ptr(cameo_get_version()) }.to_string_lossy()
}

pub fn dtype_name(dtype: cameo_dtype) -> Cow<'static, str> {
    // SAFETY: it is NULL, or never freed.
    let name =
        unsafe { Some(cameo_get_dtype_name(dtype)).filter(|name| !name.is_null()).map(|name| CStr::from_ptr(name)) };
    name.map_or("unknown type".into(), CStr::to_string_lossy)
}
