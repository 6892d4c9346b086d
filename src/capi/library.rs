//! Facts about the library itself.

use std::ffi::{CStr, c_char};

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
