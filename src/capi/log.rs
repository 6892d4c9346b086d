//! The log callback.

use std::ffi::{c_char, c_void};

use super::arguments::{exclusive, to_c_string};
use super::context::Context;
use super::error::{cameo_error, guard};
use super::model_builder::cameo_model_builder;
use super::view::cameo_release_callback;
use crate::error::bail;
use crate::model::LogLevel;

/// The severity of a log message; higher is more severe. Later versions may add levels.
pub type cameo_log_level = i32;
/// Reports a choice or an action.
pub const CAMEO_LOG_INFO: cameo_log_level = 20;
/// Something is not working as requested.
pub const CAMEO_LOG_WARNING: cameo_log_level = 30;

/// Receives one human-readable line, which is valid until the callback returns. It is called on the thread
/// that builds or runs a model, so clones may call it concurrently. It must not throw or longjmp.
pub type cameo_log_callback =
    Option<unsafe extern "C" fn(context: *mut c_void, level: cameo_log_level, message: *const c_char)>;

fn number_of(level: LogLevel) -> cameo_log_level {
    match level {
        LogLevel::Info => CAMEO_LOG_INFO,
        LogLevel::Warning => CAMEO_LOG_WARNING,
    }
}

/// Sends the log messages of models built after this call to `log`. Without a callback they are dropped.
/// Errors are returned, not logged.
///
/// If `release` is not NULL, it is called once with `context`, when neither this builder nor any model uses
/// the callback any more. It is not called if this call fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_builder_set_log_callback(
    builder: *mut cameo_model_builder,
    log: cameo_log_callback,
    release: cameo_release_callback,
    context: *mut c_void,
) -> *mut cameo_error {
    guard(|| {
        let builder = &mut exclusive(builder, "builder")?.0;
        let Some(log) = log else { bail!(NullArgument, "the argument `log` is NULL") };
        let context = Context::new(context, release);
        builder.set_log_callback(move |level, message| {
            log(context.pointer(), number_of(level), to_c_string(message).as_ptr())
        });
        Ok(())
    })
}
