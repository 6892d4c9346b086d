//! ONNX Runtime's C API, over Cameo's.
//!
//! `table` says which function serves each entry. Those are plain Rust functions, which `boundary`
//! turns into C ones, and which reach Cameo's C API through `engine`.

mod allocator;
mod boundary;
mod device;
mod dtype;
mod engine;
mod environment;
mod logging;
mod memory_info;
mod pairs;
mod session;
mod status;
mod table;
mod type_info;
mod value;

use std::ffi::{c_char, c_int};
use std::io::Write;
use std::ptr;

use ort_sys::{ORT_API_VERSION, OrtApi, OrtApiBase, OrtSessionOptions, OrtStatusPtr};

use boundary::entry;

/// Clients tell by the minor number which tables there are.
const VERSION: &std::ffi::CStr = c"1.32.0";
const API_VERSION: u32 = 32;
const _: () = assert!(ORT_API_VERSION == 31, "`table::Api` adds what `ort-sys` lacks");

/// Each table is the start of the next, so the newest serves for all.
fn get_api(version: u32) -> *const OrtApi {
    if (1..=API_VERSION).contains(&version) {
        return (&raw const table::API).cast();
    }
    // Few clients check for NULL, so this may be all that their user learns.
    let _ = writeln!(
        std::io::stderr(),
        "Cameo serves versions 1 to {API_VERSION} of ONNX Runtime's API, but version {version} was asked for."
    );
    ptr::null()
}

fn get_version() -> *const c_char {
    VERSION.as_ptr()
}

// `exports.c` gives these two their public names: on ELF, once for each symbol version.

#[unsafe(no_mangle)]
static cameo_ort_api_base: OrtApiBase =
    OrtApiBase { GetApi: entry!(GetApi, get_api), GetVersionString: entry!(GetVersionString, get_version) };

#[unsafe(no_mangle)]
static cameo_ort_append_cpu: unsafe extern "system" fn(*mut OrtSessionOptions, c_int) -> OrtStatusPtr =
    entry!(OrtSessionOptionsAppendExecutionProvider_CPU, session::options::accept_hint_value);
