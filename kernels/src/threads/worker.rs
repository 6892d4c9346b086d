//! A worker thread, which sleeps until a [board](super::board) calls it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

use super::board::Mailbox;
use crate::host::{Affinity, FloatMode, fork, without_signals};

/// The name of every worker thread.
pub const WORKER_NAME: &str = "cameo-worker";

/// Rust's default stack size. Setting it explicitly keeps `RUST_MIN_STACK` from being read.
const STACK_BYTES: usize = 2 << 20;

/// A handle to a worker thread. Dropping it stops and joins the thread.
pub(super) struct Worker {
    pub mailbox: Arc<Mailbox>,
    should_stop: Arc<AtomicBool>,
    /// `None` only during `drop`.
    thread: Option<JoinHandle<()>>,
    affinity: Affinity,
    fork_generation: usize,
}

impl Worker {
    /// `affinity` must be the calling thread's, which the new thread inherits.
    pub(super) fn start(affinity: Affinity) -> std::io::Result<Worker> {
        let shared = (Arc::<Mailbox>::default(), Arc::<AtomicBool>::default());
        let ((mailbox, should_stop), builder) = (shared.clone(), thread::Builder::new().name(WORKER_NAME.into()));
        let serve = move || {
            let _floats = FloatMode::standard();
            // Every call unparks the worker, so none is missed.
            while !shared.1.load(Relaxed) {
                shared.0.answer();
                thread::park();
            }
        };
        let thread = without_signals(|| builder.stack_size(STACK_BYTES).spawn(serve))?;
        mailbox.thread.get_or_init(|| thread.thread().clone());
        Ok(Worker { mailbox, should_stop, thread: Some(thread), affinity, fork_generation: fork::generation() })
    }

    /// Whether the thread was started before a `fork`, and so exists only in an ancestor process.
    pub(super) fn is_orphaned(&self) -> bool {
        self.fork_generation != fork::generation()
    }

    pub(super) fn is_reusable_for(&self, affinity: &Affinity) -> bool {
        !self.is_orphaned() && self.affinity == *affinity
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.is_orphaned() {
            // After a fork the handle is dangling, or refers to an unrelated thread.
            return std::mem::forget(self.thread.take());
        }
        self.should_stop.store(true, Relaxed);
        self.thread.iter().for_each(|handle| handle.thread().unpark());
        // A worker catches every panic, so the result can be ignored.
        _ = self.thread.take().map(JoinHandle::join);
    }
}
