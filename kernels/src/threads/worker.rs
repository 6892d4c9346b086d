//! A worker thread, which helps any caller that offers it a job.
//!
//! A run is hundreds of jobs of a few microseconds each, so offering a job allocates nothing and makes no system call
//! while the workers are awake. The caller never waits for a worker to start: it works on the job itself, and waits
//! only for the workers that joined.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::host::{Affinity, StandardFloats, fork, without_signals};

/// The name of every worker thread.
pub const WORKER_NAME: &str = "cameo-worker";

/// Rust's default stack size. Setting it explicitly keeps `RUST_MIN_STACK` from being read.
const STACK_BYTES: usize = 2 << 20;
/// How long a worker spins for the next job of a run before it sleeps.
const SPIN_TIMEOUT: Duration = Duration::from_micros(500);
/// The spins between two `yield_now` calls. Yielding matters on an oversubscribed machine.
const SPINS: u32 = 200;

/// A handle to a worker thread. Dropping it stops and joins the thread.
pub(super) struct Worker {
    mailbox: Arc<Mailbox>,
    /// `None` only during `drop`.
    thread: Option<JoinHandle<()>>,
    affinity: Affinity,
    fork_generation: usize,
}

/// The state that callers share with a worker, on its own cache line.
#[derive(Default)]
#[repr(align(64))]
struct Mailbox {
    /// Null, an offered [`Job`], or a job that is tagged as [`joined`].
    job: AtomicPtr<()>,
    /// The pool that made the last offer, while its run lasts; otherwise 0.
    pool_id: AtomicUsize,
    stop_requested: AtomicBool,
}

/// One parallel loop. It lives on the caller's stack.
pub(super) struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    workers: &'a [Arc<Worker>],
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Tags a job's address, to show that the worker is running the job.
fn joined(job: *mut ()) -> *mut () {
    job.map_addr(|address| address | 1)
}

impl Job<'_> {
    /// Runs `work` on this thread and on any of `workers` that join. `pool_id` identifies the calling pool.
    pub(super) fn run(work: &(dyn Fn(usize) + Sync), workers: &[Arc<Worker>], pool_id: usize) -> thread::Result<()> {
        let job = Job { work, workers, panic: Mutex::new(None) };
        let address = (&raw const job).cast_mut().cast();
        for worker in workers {
            if worker.mailbox.job.compare_exchange(null_mut(), address, Release, Relaxed).is_ok() {
                worker.mailbox.pool_id.store(pool_id, Relaxed);
                worker.wake();
            }
        }
        job.execute(0);
        for Mailbox { job: posted, .. } in workers.iter().map(|worker| &*worker.mailbox) {
            if posted.compare_exchange(address, null_mut(), Acquire, Acquire) == Err(joined(address)) {
                while !spin_until(|| posted.load(Acquire) != joined(address)) {}
            }
        }
        job.panic.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }

    fn execute(&self, thread_index: usize) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (self.work)(thread_index))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }
}

impl Worker {
    /// `affinity` must be the calling thread's, which the new thread inherits.
    pub(super) fn start(affinity: Affinity) -> std::io::Result<Worker> {
        let (mailbox, builder) = (Arc::<Mailbox>::default(), thread::Builder::new().name(WORKER_NAME.into()));
        let worker_mailbox = mailbox.clone();
        let thread = without_signals(|| builder.stack_size(STACK_BYTES).spawn(move || worker_mailbox.serve()))?;
        Ok(Worker { mailbox, thread: Some(thread), affinity, fork_generation: fork::generation() })
    }

    /// Whether the thread was started before a `fork`, and so exists only in an ancestor process.
    pub(super) fn is_orphaned(&self) -> bool {
        self.fork_generation != fork::generation()
    }

    pub(super) fn is_reusable_for(&self, affinity: &Affinity) -> bool {
        !self.is_orphaned() && self.affinity == *affinity
    }

    /// Lets the worker sleep, unless another pool has offered it a job since.
    pub(super) fn allow_sleep(&self, pool_id: usize) {
        if self.mailbox.pool_id.load(Relaxed) == pool_id {
            self.mailbox.pool_id.store(0, Relaxed);
        }
    }

    fn wake(&self) {
        self.thread.iter().for_each(|handle| handle.thread().unpark());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.is_orphaned() {
            // After a fork the handle is dangling, or refers to an unrelated thread.
            return std::mem::forget(self.thread.take());
        }
        self.mailbox.stop_requested.store(true, Relaxed);
        self.wake();
        // A worker catches every panic, so the result can be ignored.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Mailbox {
    fn serve(&self) {
        let _floats = StandardFloats::enter();
        while !self.stop_requested.load(Relaxed) {
            let Ok(job) = self.job.fetch_update(Acquire, Relaxed, |job| (!job.is_null()).then(|| joined(job))) else {
                self.wait_for_offer();
                continue;
            };
            // SAFETY: the job was still on offer, so its caller keeps it alive until the tag is cleared.
            let job = unsafe { &*job.cast::<Job>() };
            let index = job.workers.iter().position(|worker| std::ptr::eq(&*worker.mailbox, self));
            job.execute(1 + index.expect("a job is offered only to its own workers"));
            self.job.store(null_mut(), Release);
        }
    }

    /// Waits for a job, but may return spuriously. Every offer unparks the worker, so none is missed.
    fn wait_for_offer(&self) {
        let start = Instant::now();
        while self.pool_id.load(Relaxed) != 0 && start.elapsed() < SPIN_TIMEOUT {
            if spin_until(|| !self.job.load(Relaxed).is_null()) {
                return;
            }
        }
        thread::park();
    }
}

/// Spins for some microseconds until `condition` holds; if it never does, yields the core.
fn spin_until(condition: impl Fn() -> bool) -> bool {
    for _ in 0..SPINS {
        if condition() {
            return true;
        }
        std::hint::spin_loop();
    }
    thread::yield_now();
    false
}
