//! What Cameo has to say that is no error.

use std::fmt;
use std::sync::Arc;

/// How much a message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogLevel {
    /// What was chosen or done.
    Info,
    /// Something works otherwise than it was asked to.
    Warning,
}

type Sink = dyn Fn(LogLevel, &str) + Send + Sync;

/// Where messages go; by default, nowhere.
#[derive(Clone, Default)]
pub struct Log(Option<Arc<Sink>>);

impl Log {
    pub fn to(sink: impl Fn(LogLevel, &str) + Send + Sync + 'static) -> Self {
        Log(Some(Arc::new(sink)))
    }

    pub fn is_heard(&self) -> bool {
        self.0.is_some()
    }

    pub fn say(&self, level: LogLevel, message: fmt::Arguments) {
        self.0.iter().for_each(|sink| sink(level, &message.to_string()));
    }
}
