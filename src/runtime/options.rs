//! Cancellation and timeouts for a run, a load or a build.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cameo_kernels::threads::ParallelContext;

use crate::error::{Error, Result, error};

/// Cancellation and a timeout for a run, a load or a build. The options are separate from the model, so that a late
/// cancel cannot hit the next request.
#[derive(Debug, Default)]
pub struct RunOptions {
    cancelled: AtomicBool,
    timeout: Option<Duration>,
}

impl RunOptions {
    pub(crate) const fn new() -> Self {
        RunOptions { cancelled: AtomicBool::new(false), timeout: None }
    }

    /// Sets the timeout of each call that uses these options. `None` removes it.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Cancels every call that uses these options, now or later. Safe to call from any thread.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// The deadline of a call that starts now.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.timeout.and_then(|timeout| Instant::now().checked_add(timeout))
    }

    pub(crate) fn should_stop(&self, deadline: Option<Instant>) -> bool {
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

    /// Runs `work`, a "load" or a "build", with a parallel context that these options can cancel.
    pub(crate) fn run_cancellable<T>(
        &self,
        task: &str,
        parallel: ParallelContext,
        work: impl FnOnce(ParallelContext) -> Result<T>,
    ) -> Result<T> {
        let deadline = self.deadline();
        let outcome = work(parallel.with_cancellation(&|| self.should_stop(deadline)));
        // Even a success may be incomplete: an If defers a branch's error, including a cancellation, until the branch
        // is taken.
        if self.should_stop(deadline) { Err(self.interruption(task)) } else { outcome }
    }
}
