//! Run options.

use std::time::Duration;

use super::arguments::{Out, delete, exclusive, shared};
use super::error::{cameo_error, guard};
use crate::runtime::RunOptions;

/// What can end a run, a load or a build early. Make one for each request, so that a late cancel
/// cannot hit the next.
pub struct cameo_run_options(pub(super) RunOptions);

/// NULL stands for options that never end anything.
pub(super) unsafe fn or_default<'a>(options: *const cameo_run_options) -> &'a RunOptions {
    static NONE: RunOptions = RunOptions::new();
    options.as_ref().map_or(&NONE, |options| &options.0)
}

/// Makes options with no timeout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_run_options(out: *mut *mut cameo_run_options) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_run_options(RunOptions::default())))
}

/// Limits the time of each call that has these options, from its start; 0 lifts the limit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_run_options_set_timeout(
    options: *mut cameo_run_options,
    microseconds: u64,
) -> *mut cameo_error {
    guard(|| {
        exclusive(options, "options")
            .map(|options| options.0.set_timeout((microseconds > 0).then(|| Duration::from_micros(microseconds))))
    })
}

/// Ends every call that has these options, now or later, with CANCELLED. Any thread may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_run_options_cancel(options: *const cameo_run_options) -> *mut cameo_error {
    guard(|| shared(options, "options").map(|options| options.0.cancel()))
}

/// Frees run options, which no call may be using.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_run_options(options: *mut cameo_run_options) {
    delete(options);
}
