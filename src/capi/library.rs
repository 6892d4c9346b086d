//! Queries for the library's version and capabilities.

use std::ffi::{CStr, c_char};

use super::arguments::text;
use super::error::{cameo_error, guard};
use crate::backend::{Backend, check_backend};

/// Returns the version of the loaded library, as "major.minor.patch". The string is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn cameo_get_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Returns the instruction set that the kernels use on this machine: "avx512", "avx2", "neon" or "scalar".
/// The string is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn cameo_get_instruction_set() -> *const c_char {
    const NAMES: [&CStr; 4] = [c"avx512", c"avx2", c"neon", c"scalar"];
    NAMES.into_iter().find(|name| name.to_bytes() == crate::instruction_set().as_bytes()).unwrap_or_default().as_ptr()
}

/// Enumerates the values of the "backend" option from index 0, including those that are not usable here.
/// Returns NULL past the last one. The strings are never freed.
#[unsafe(no_mangle)]
pub extern "C" fn cameo_get_backend_name(index: usize) -> *const c_char {
    Backend::ALL.get(index).map_or(std::ptr::null(), |backend| backend.c_name().as_ptr())
}

/// Succeeds if the backend is usable in this build and on this machine. For "cuda" this loads NVIDIA's driver
/// and libraries, which then stay loaded.
///
/// Errors: UNAVAILABLE, naming what is missing; INVALID_ARGUMENT for an unknown name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_check_backend(name: *const c_char) -> *mut cameo_error {
    guard(|| check_backend(text(name, "name")?))
}
