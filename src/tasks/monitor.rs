//! The state that the callers of a task share. A task has no thread of its own: one caller at a time takes the model out
//! of the state and runs it for all, while the others wait.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cameo_kernels::host::fork;

use crate::error::{Result, error};

/// How often a caller that waits for another's step looks whether it is cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct Monitor<S> {
    state: Mutex<S>,
    has_model: fn(&S) -> bool,
    stepped: Condvar,
    /// That of the process in which the state was last found usable.
    fork_generation: AtomicUsize,
}

impl<S> Monitor<S> {
    pub fn new(state: S, has_model: fn(&S) -> bool) -> Self {
        Monitor { state: state.into(), has_model, stepped: Condvar::new(), fork_generation: fork::generation().into() }
    }

    pub fn lock(&self) -> Result<MutexGuard<'_, S>> {
        if self.fork_generation.load(Relaxed) == fork::generation() {
            return Ok(self.state.lock().unwrap_or_else(PoisonError::into_inner));
        }
        // The thread that had the lock or the model does not exist in this process.
        let state = self.state.try_lock().ok().filter(|state| (self.has_model)(state));
        let state =
            state.ok_or_else(|| error!(Forked, "the process was forked while another thread was using the model"))?;
        self.fork_generation.store(fork::generation(), Relaxed);
        Ok(state)
    }

    /// Waits until another caller's step ends, or a moment has passed.
    pub fn wait(&self, state: MutexGuard<S>) {
        drop(self.stepped.wait_timeout(state, POLL_INTERVAL));
    }

    /// `put_back` returns the model to the state, with its results.
    pub fn end_step(&self, put_back: impl FnOnce(&mut S)) {
        put_back(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner));
        self.stepped.notify_all();
    }
}
