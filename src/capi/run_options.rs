//! Run options: cancellation and timeouts.

use std::ffi::c_void;
use std::time::Duration;

use super::arguments::{Out, delete, exclusive, shared};
use super::context::Context;
use super::error::{cameo_error, guard};
use super::view::cameo_release_callback;
use crate::error::bail;
use crate::runtime::RunOptions;

/// Cancellation and a timeout for a run, a load or a build. Create one for each request, so that a late
/// cancel cannot hit the next request.
pub struct cameo_run_options(pub(super) RunOptions);

/// Returns whether to cancel the call that asks. It must not throw or longjmp, or use the model that is running.
pub type cameo_abort_callback = Option<unsafe extern "C" fn(context: *mut c_void) -> bool>;

/// NULL means no timeout and no cancellation.
pub(super) unsafe fn or_default<'a>(options: *const cameo_run_options) -> &'a RunOptions {
    static NONE: RunOptions = RunOptions::new();
    options.as_ref().map_or(&NONE, |options| &options.0)
}

/// Creates options with no timeout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_run_options(out: *mut *mut cameo_run_options) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_run_options(RunOptions::default())))
}

/// Sets the timeout of each call that uses these options, measured from the call's start. 0 removes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_run_options_set_timeout(
    options: *mut cameo_run_options,
    microseconds: u64,
) -> *mut cameo_error {
    guard(|| {
        let timeout = (microseconds > 0).then(|| Duration::from_micros(microseconds));
        exclusive(options, "options").map(|options| options.0.set_timeout(timeout))
    })
}

/// Has each call that uses these options ask `should_abort` about every 50 ms, on the calling thread. If it
/// returns true, that call fails with CANCELLED. This suits hosts that must poll for signals.
///
/// If `release` is not NULL, it is called once with `context`, when the callback is replaced or the options
/// are deleted. It is not called if this call fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_run_options_set_abort_callback(
    options: *mut cameo_run_options,
    should_abort: cameo_abort_callback,
    release: cameo_release_callback,
    context: *mut c_void,
) -> *mut cameo_error {
    guard(|| {
        let options = &mut exclusive(options, "options")?.0;
        let Some(should_abort) = should_abort else { bail!(NullArgument, "the argument `should_abort` is NULL") };
        let context = Context::new(context, release);
        options.set_abort_callback(move || should_abort(context.pointer()));
        Ok(())
    })
}

/// Makes every call that uses these options, now or later, fail with CANCELLED. Safe to call from any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_run_options_cancel(options: *const cameo_run_options) -> *mut cameo_error {
    guard(|| shared(options, "options").map(|options| options.0.cancel()))
}

/// Frees run options. No call may still be using them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_run_options(options: *mut cameo_run_options) {
    delete(options);
}
