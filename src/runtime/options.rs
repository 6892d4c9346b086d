//! Stopping a run early.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Result, bail, ensure};

/// What can end a run early. They are apart from the model, so that a late cancel cannot hit the
/// next request.
#[derive(Debug, Default)]
pub struct RunOptions {
    cancelled: AtomicBool,
    timeout: Option<Duration>,
}

impl RunOptions {
    /// Limits the time of each run that has these options; `None` lifts the limit.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Ends every run that has these options, now or later. Any thread may call it.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// When a run that starts now must end.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.timeout.and_then(|timeout| Instant::now().checked_add(timeout))
    }

    pub(crate) fn is_over(&self, deadline: Option<Instant>) -> bool {
        self.cancelled.load(Ordering::Relaxed) || deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// The error for a run that was interrupted.
    pub(crate) fn interruption(&self) -> Result<()> {
        ensure!(!self.cancelled.load(Ordering::Relaxed), Cancelled, "the run was cancelled");
        bail!(Timeout, "the run passed its timeout of {:?}", self.timeout.unwrap_or_default())
    }
}
