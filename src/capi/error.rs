//! Error handles, and the guard that turns panics into errors.

use std::ffi::{CString, c_char};

use cameo_kernels::host::FloatMode;

use super::arguments::{c_string, delete, to_c_string};
use crate::error::{Code, Error, Result};

/// The run was cancelled.
pub const CAMEO_CANCELLED: i32 = 1;
/// An argument, a file or a model is wrong.
#[expect(dead_code, reason = "it is for the header")]
pub const CAMEO_INVALID_ARGUMENT: i32 = 3;
/// The run exceeded its timeout.
pub const CAMEO_DEADLINE_EXCEEDED: i32 = 4;
/// There is no such file or name.
pub const CAMEO_NOT_FOUND: i32 = 5;
/// A name was given twice.
pub const CAMEO_ALREADY_EXISTS: i32 = 6;
/// There is no permission to read a file.
pub const CAMEO_PERMISSION_DENIED: i32 = 7;
/// The system refused memory or threads, or a limit was exceeded.
pub const CAMEO_RESOURCE_EXHAUSTED: i32 = 8;
/// The handle is in the wrong state for this call.
pub const CAMEO_FAILED_PRECONDITION: i32 = 9;
/// An index is out of range, in a call or in a model's data.
pub const CAMEO_OUT_OF_RANGE: i32 = 11;
/// The model is valid, but Cameo cannot run it.
pub const CAMEO_UNIMPLEMENTED: i32 = 12;
/// A bug in Cameo. The handle stays usable.
#[expect(dead_code, reason = "it is for the header")]
pub const CAMEO_INTERNAL: i32 = 13;
/// A backend cannot be used in this build or on this machine, or the system could not read a file.
pub const CAMEO_UNAVAILABLE: i32 = 14;
/// A file has changed since it was opened.
pub const CAMEO_DATA_LOSS: i32 = 15;

/// Why a call failed.
pub struct cameo_error {
    error: Error,
    message: CString,
}

fn give(error: Error) -> *mut cameo_error {
    Box::into_raw(Box::new(cameo_error { message: to_c_string(error.message()), error }))
}

/// Calls a C callback, undoes any change that it makes to the floating-point mode, and takes ownership of its
/// error.
pub(super) unsafe fn call_back(callback: impl FnOnce() -> *mut cameo_error) -> Result<()> {
    let _floats = FloatMode::standard();
    let error = callback();
    if error.is_null() { Ok(()) } else { Err(Box::from_raw(error).error) }
}

/// Runs the body of an exported function in the default floating-point mode, and catches panics.
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> *mut cameo_error {
    let _floats = FloatMode::standard();
    crate::panic::catch(body).map_or_else(give, |()| std::ptr::null_mut())
}

/// Creates an error for a callback to return, with the reason "custom_operator" and a copy of `message`.
/// `code` may be any code above except INTERNAL; any other value becomes INVALID_ARGUMENT. Never returns
/// NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_error(code: i32, message: *const c_char) -> *mut cameo_error {
    let code = match code {
        CAMEO_CANCELLED => Code::Cancelled,
        CAMEO_DEADLINE_EXCEEDED => Code::DeadlineExceeded,
        CAMEO_NOT_FOUND => Code::NotFound,
        CAMEO_ALREADY_EXISTS => Code::AlreadyExists,
        CAMEO_PERMISSION_DENIED => Code::PermissionDenied,
        CAMEO_RESOURCE_EXHAUSTED => Code::ResourceExhausted,
        CAMEO_FAILED_PRECONDITION => Code::FailedPrecondition,
        CAMEO_OUT_OF_RANGE => Code::OutOfRange,
        CAMEO_UNIMPLEMENTED => Code::Unimplemented,
        CAMEO_UNAVAILABLE => Code::Unavailable,
        CAMEO_DATA_LOSS => Code::DataLoss,
        _ => Code::InvalidArgument,
    };
    guard(|| Err(Error::custom(code, &c_string(message, "message")?.to_string_lossy())))
}

/// Returns the error's code, which is one of those above, or 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_error_get_code(error: *const cameo_error) -> i32 {
    error.as_ref().map_or(0, |error| error.error.code() as i32)
}

/// Returns a human-readable message that says what went wrong and where; empty for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_error_get_message(error: *const cameo_error) -> *const c_char {
    error.as_ref().map_or(c"", |error| &error.message).as_ptr()
}

/// Returns a stable name for the cause, such as "output_not_found"; empty for NULL. The string is never
/// freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_error_get_reason(error: *const cameo_error) -> *const c_char {
    error.as_ref().map_or(c"", |error| error.error.reason().c_name()).as_ptr()
}

/// Frees an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_error(error: *mut cameo_error) {
    delete(error);
}
