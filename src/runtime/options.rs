//! Cancellation and timeouts for a run, a load or a build.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cameo_kernels::threads::ParallelContext;

use crate::error::{Error, Result, error};

/// The time between two calls of an abort callback. One may have to wait for a lock, such as Python's.
pub(crate) const ABORT_INTERVAL: Duration = Duration::from_millis(50);

/// Cancellation and a timeout for a run, a load or a build. The options are separate from the model, so that a late
/// cancel cannot hit the next request.
#[derive(Debug, Default)]
pub struct RunOptions {
    cancelled: AtomicBool,
    timeout: Option<Duration>,
    abort: Option<AbortCallback>,
}

struct AbortCallback(Box<dyn Fn() -> bool + Send + Sync + UnwindSafe + RefUnwindSafe>);

impl fmt::Debug for AbortCallback {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("AbortCallback")
    }
}

impl RunOptions {
    pub(crate) const fn new() -> Self {
        RunOptions { cancelled: AtomicBool::new(false), timeout: None, abort: None }
    }

    /// Sets the timeout of each call that uses these options. `None` removes it.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Has each call that uses these options ask `should_abort` about every 50 ms, on the calling thread. If it returns
    /// true, that call is cancelled.
    pub fn set_abort_callback(
        &mut self,
        should_abort: impl Fn() -> bool + Send + Sync + UnwindSafe + RefUnwindSafe + 'static,
    ) {
        self.abort = Some(AbortCallback(Box::new(should_abort)));
    }

    /// Cancels every call that uses these options, now or later. Safe to call from any thread.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Asks the abort callback now, for a call that is too short to do so later but is one of a long series.
    pub(crate) fn should_abort(&self) -> bool {
        self.abort.as_ref().is_some_and(|AbortCallback(should_abort)| should_abort())
    }

    /// Applies the options to a call that starts now, on this thread.
    pub(crate) fn start(&self) -> StopCondition<'_> {
        StopCondition {
            options: self,
            start: (self.timeout.is_some() || self.abort.is_some()).then(Instant::now),
            caller: thread_id(),
            last_asked_ms: AtomicU64::new(0),
            aborted: AtomicBool::new(false),
        }
    }

    /// Runs `work`, a "load" or a "build", with a parallel context that these options can cancel.
    pub(crate) fn run_cancellable<T>(
        &self,
        task: &str,
        parallel: ParallelContext,
        work: impl FnOnce(ParallelContext) -> Result<T>,
    ) -> Result<T> {
        let stop = self.start();
        let outcome = work(parallel.with_cancellation(&|| stop.is_met()));
        // Even a success may be incomplete: an If defers a branch's error, including a cancellation, until the branch
        // is taken.
        if stop.is_met() { Err(stop.error(task)) } else { outcome }
    }
}

/// Unlike `std::thread::current`, this leaves no destructor on the host's thread.
fn thread_id() -> usize {
    thread_local!(static MARKER: u8 = const { 0 });
    MARKER.with(|marker| std::ptr::from_ref(marker).addr())
}

/// Tells when one call must stop.
pub(crate) struct StopCondition<'a> {
    options: &'a RunOptions,
    /// `None` if the options need no clock.
    start: Option<Instant>,
    caller: usize,
    last_asked_ms: AtomicU64,
    aborted: AtomicBool,
}

impl StopCondition<'_> {
    /// Once true, it stays true.
    pub fn is_met(&self) -> bool {
        let RunOptions { timeout, abort, .. } = self.options;
        let Some(start) = self.start.filter(|_| !self.is_cancelled()) else { return self.is_cancelled() };
        let abort = abort.as_ref().filter(|_| thread_id() == self.caller);
        if timeout.is_none() && abort.is_none() {
            return false;
        }
        let elapsed = start.elapsed();
        if let Some(AbortCallback(should_abort)) = abort
            && elapsed >= Duration::from_millis(self.last_asked_ms.load(Relaxed)) + ABORT_INTERVAL
        {
            self.aborted.store(should_abort(), Relaxed);
            self.last_asked_ms.store(start.elapsed().as_millis() as u64, Relaxed);
        }
        self.is_cancelled() || timeout.is_some_and(|timeout| elapsed >= timeout)
    }

    fn is_cancelled(&self) -> bool {
        self.options.cancelled.load(Relaxed) || self.aborted.load(Relaxed)
    }

    /// The error for a "run", "load", "build" or "request" that was stopped.
    pub fn error(&self, task: &str) -> Error {
        if self.is_cancelled() {
            error!(Cancelled, "the {task} was cancelled")
        } else {
            error!(Timeout, "the {task} passed its timeout of {:?}", self.options.timeout.unwrap_or_default())
        }
    }
}
