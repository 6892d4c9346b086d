//! Messages as a callback.

use std::ffi::{c_char, c_void};

use super::arguments::{exclusive, to_c_string};
use super::error::{cameo_error, guard};
use super::model_builder::cameo_model_builder;
use super::view::cameo_release_callback;
use crate::error::bail;
use crate::model::LogLevel;

/// How much a message matters: the more, the higher. Later versions may add levels.
pub type cameo_log_level = i32;
/// What was chosen or done.
pub const CAMEO_LOG_INFO: cameo_log_level = 20;
/// Something works otherwise than it was asked to.
pub const CAMEO_LOG_WARNING: cameo_log_level = 30;

/// Takes one line for people to read, which lives until it returns. It is called on the thread that
/// builds or runs a model, so clones may call it at the same time. It must not throw or jump out.
pub type cameo_log_callback =
    Option<unsafe extern "C" fn(context: *mut c_void, level: cameo_log_level, message: *const c_char)>;

struct Logger {
    log: unsafe extern "C" fn(*mut c_void, cameo_log_level, *const c_char),
    release: cameo_release_callback,
    context: *mut c_void,
}

// SAFETY: the header says that any thread may call them.
unsafe impl Send for Logger {}
// SAFETY: likewise, and at the same time.
unsafe impl Sync for Logger {}

impl Logger {
    unsafe fn say(&self, level: LogLevel, message: &str) {
        let level = match level {
            LogLevel::Info => CAMEO_LOG_INFO,
            LogLevel::Warning => CAMEO_LOG_WARNING,
        };
        (self.log)(self.context, level, to_c_string(message).as_ptr());
    }
}

impl Drop for Logger {
    fn drop(&mut self) {
        // SAFETY: the caller gave it for this context, which nothing uses any longer.
        self.release.inspect(|release| unsafe { release(self.context) });
    }
}

/// Sends to `log` the messages of the models that are built from here on, which are otherwise
/// dropped. Errors are returned, not logged.
///
/// `release`, unless NULL, is called once with `context`, when neither this builder nor any model
/// has the callback any longer; never if this call fails.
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
        let logger = Logger { log, release, context };
        builder.set_log_callback(move |level, message| logger.say(level, message));
        Ok(())
    })
}
