//! Messages, to the client's function or to the standard error.

use std::ffi::{CString, c_void};
use std::fmt;
use std::io::Write;

use ort_sys::{OrtLoggingFunction, OrtLoggingLevel};

use crate::status::c_string;

/// A client's function, and what it wants passed back.
#[derive(Clone, Copy)]
pub struct Sink(pub OrtLoggingFunction, pub *mut c_void);

// SAFETY: the API lets any thread call the function.
unsafe impl Send for Sink {}
// SAFETY: likewise.
unsafe impl Sync for Sink {}

#[derive(Clone)]
pub struct Logger {
    pub id: CString,
    /// The least `OrtLoggingLevel` that is logged.
    pub level: i32,
    pub sink: Option<Sink>,
}

/// What a session or a run changes in the logger above it.
#[derive(Clone)]
pub struct LogSettings {
    /// Empty for no change.
    pub id: CString,
    /// Negative for no change.
    pub level: i32,
    /// Only kept for its getter: nothing is finer than `ORT_LOGGING_LEVEL_VERBOSE`.
    pub verbosity: i32,
    pub sink: Option<Sink>,
}

impl Default for LogSettings {
    fn default() -> Self {
        LogSettings { id: CString::default(), level: -1, verbosity: 0, sink: None }
    }
}

impl LogSettings {
    fn level_under(&self, logger: &Logger) -> i32 {
        if self.level < 0 { logger.level } else { self.level }
    }
}

impl Logger {
    pub fn with(&self, settings: &LogSettings) -> Logger {
        let id = if settings.id.is_empty() { &self.id } else { &settings.id };
        Logger { id: id.clone(), level: settings.level_under(self), sink: settings.sink.or(self.sink) }
    }

    /// As [`Logger::with`], but only if that would log every run.
    pub fn verbose_with(&self, settings: &LogSettings) -> Option<Logger> {
        (settings.level_under(self) == OrtLoggingLevel::ORT_LOGGING_LEVEL_VERBOSE as i32).then(|| self.with(settings))
    }

    pub fn log(&self, level: OrtLoggingLevel, message: fmt::Arguments) {
        if (level as i32) < self.level {
            return;
        }
        match self.sink {
            Some(Sink(function, context)) => {
                let (category, location, message) = (c"cameo", c"", c_string(message.to_string()));
                // SAFETY: the client keeps its function and context valid, and the strings outlive the call.
                unsafe {
                    function(context, level, category.as_ptr(), self.id.as_ptr(), location.as_ptr(), message.as_ptr())
                }
            }
            None => {
                let letter = char::from(b"VIWEF"[level as usize]);
                let _ = writeln!(std::io::stderr(), "[{letter}:cameo:{}] {message}", self.id.to_string_lossy());
            }
        }
    }
}
