//! Facts about the library itself.

use std::ffi::{CStr, c_char};

use super::arguments::text;
use super::error::{cameo_error, guard};
use crate::backend::{Backend, check_backend};

/// The version of the library that is loaded, as "major.minor.patch". It is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn cameo_get_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The instruction set that the kernels use on this machine: "avx512", "avx2", "neon" or "scalar".
/// It is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn cameo_get_instruction_set() -> *const c_char {
    const NAMES: [&CStr; 4] = [c"avx512", c"avx2", c"neon", c"scalar"];
    NAMES.into_iter().find(|name| name.to_bytes() == crate::instruction_set().as_bytes()).unwrap_or_default().as_ptr()
}

/// The values of the option "backend", usable here or not, from index 0; NULL past the last. They are never freed.
#[unsafe(no_mangle)]
pub extern "C" fn cameo_get_backend_name(index: usize) -> *const c_char {
    Backend::ALL.get(index).map_or(std::ptr::null(), |backend| backend.c_name().as_ptr())
}

/// Succeeds if this build and this machine can use a backend. For "cuda" it loads NVIDIA's driver and
/// libraries, which then stay loaded.
///
/// Errors: UNAVAILABLE, naming what is missing; INVALID_ARGUMENT for an unknown name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_check_backend(name: *const c_char) -> *mut cameo_error {
    guard(|| check_backend(text(name, "name")?))
}
