//! Stopping a run, a load or a build early.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cameo_kernels::threads::ParallelContext;

use crate::error::{Error, Result, error};

/// What can end a run, a load or a build early. They are apart from the model, so that a late cancel
/// cannot hit the next request.
#[derive(Debug, Default)]
pub struct RunOptions {
    cancelled: AtomicBool,
    timeout: Option<Duration>,
}

impl RunOptions {
    pub(crate) const fn new() -> Self {
        RunOptions { cancelled: AtomicBool::new(false), timeout: None }
    }

    /// Limits the time of each call that has these options; `None` lifts the limit.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Ends every call that has these options, now or later. Any thread may call it.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// When a call that starts now must end.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.timeout.and_then(|timeout| Instant::now().checked_add(timeout))
    }

    pub(crate) fn is_over(&self, deadline: Option<Instant>) -> bool {
        self.cancelled.load(Ordering::Relaxed) || deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// The error for a "run", "load" or "build" that was interrupted.
    pub(crate) fn interruption(&self, task: &str) -> Error {
        if self.cancelled.load(Ordering::Relaxed) {
            error!(Cancelled, "the {task} was cancelled")
        } else {
            error!(Timeout, "the {task} passed its timeout of {:?}", self.timeout.unwrap_or_default())
        }
    }

    /// Does a "load" or a "build" on a team that these options interrupt.
    pub(crate) fn control<T>(
        &self,
        task: &str,
        parallel: ParallelContext,
        work: impl FnOnce(ParallelContext) -> Result<T>,
    ) -> Result<T> {
        let deadline = self.deadline();
        let outcome = work(parallel.with_cancellation(&|| self.is_over(deadline)));
        // Even a success may be incomplete: an If keeps the error of a branch until that is taken.
        if self.is_over(deadline) { Err(self.interruption(task)) } else { outcome }
    }
}
