//! Log messages. Errors are returned, never logged.

use std::fmt;
use std::sync::Arc;

/// The severity of a log message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogLevel {
    /// Reports a choice or an action.
    Info,
    /// Something is not working as requested.
    Warning,
}

type Sink = dyn Fn(LogLevel, &str) + Send + Sync;

/// The destination of log messages. The default discards them.
#[derive(Clone, Default)]
pub struct Log(Option<Arc<Sink>>);

impl Log {
    pub fn to(sink: impl Fn(LogLevel, &str) + Send + Sync + 'static) -> Self {
        Log(Some(Arc::new(sink)))
    }

    pub fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    pub fn emit(&self, level: LogLevel, message: fmt::Arguments) {
        self.0.iter().for_each(|sink| sink(level, &message.to_string()));
    }
}
