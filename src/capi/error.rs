//! Errors, and the barrier that turns panics into them.

use std::ffi::{CString, c_char};

use cameo_kernels::host::StandardFloats;

use super::arguments::{c_string, delete, to_c_string};
use crate::error::{Code, Error, Result};

/// The run was cancelled.
pub const CAMEO_CANCELLED: i32 = 1;
/// An argument, a file or a model is wrong.
#[expect(dead_code, reason = "it is for the header")]
pub const CAMEO_INVALID_ARGUMENT: i32 = 3;
/// The run passed its timeout.
pub const CAMEO_DEADLINE_EXCEEDED: i32 = 4;
/// There is no such file or name.
pub const CAMEO_NOT_FOUND: i32 = 5;
/// A name was given twice.
pub const CAMEO_ALREADY_EXISTS: i32 = 6;
/// A file may not be read.
pub const CAMEO_PERMISSION_DENIED: i32 = 7;
/// Memory or threads were refused, or a limit was passed.
pub const CAMEO_RESOURCE_EXHAUSTED: i32 = 8;
/// The handle is not in a state for this call.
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

/// Calls back, undoes any change to the floating-point mode, and takes over the error.
pub(super) unsafe fn call_back(callback: impl FnOnce() -> *mut cameo_error) -> Result<()> {
    let (_floats, error) = (StandardFloats::enter(), callback());
    if error.is_null() { Ok(()) } else { Err(Box::from_raw(error).error) }
}

/// Runs the body of an export, in the default floating-point mode.
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> *mut cameo_error {
    let _floats = StandardFloats::enter();
    crate::panic::catch(body).map_or_else(give, |()| std::ptr::null_mut())
}

/// Makes an error for a callback to return, with the reason "custom_operator" and a copy of
/// `message`. `code` is any above but INTERNAL; another is taken as INVALID_ARGUMENT. It never gives NULL.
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

/// The kind of failure: one of the codes above, or 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_error_get_code(error: *const cameo_error) -> i32 {
    error.as_ref().map_or(0, |error| error.error.code() as i32)
}

/// What went wrong, and where, for people to read; empty for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_error_get_message(error: *const cameo_error) -> *const c_char {
    error.as_ref().map_or(c"", |error| &error.message).as_ptr()
}

/// A stable name for the cause, such as "output_not_found"; empty for NULL. It is never freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_error_get_reason(error: *const cameo_error) -> *const c_char {
    error.as_ref().map_or(c"", |error| error.error.reason().c_name()).as_ptr()
}

/// Frees an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_error(error: *mut cameo_error) {
    delete(error);
}
