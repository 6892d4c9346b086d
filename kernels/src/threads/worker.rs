//! A thread that joins whichever caller offers it a job.
//!
//! A run is hundreds of jobs of microseconds each, so offering one allocates nothing and, while
//! workers are awake, makes no system call. The caller never waits for a worker to arrive: it
//! does the job itself, and waits only for those that joined.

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

/// Rust's own default. Stating it keeps `RUST_MIN_STACK` from being read.
const STACK_BYTES: usize = 2 << 20;
/// How long a worker looks for the next job of a run before it sleeps.
const PATIENCE: Duration = Duration::from_micros(500);
/// Spins between offers of the core to another thread, which matter on a crowded machine.
const SPINS: u32 = 200;

/// Dropping it ends its thread.
pub(super) struct Worker {
    mailbox: Arc<Mailbox>,
    /// `None` only while it is dropped.
    thread: Option<JoinHandle<()>>,
    affinity: Affinity,
    generation: usize,
}

/// Where callers and a worker meet, on a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Mailbox {
    /// Null, or a [`Job`] that is offered, or one that is [`joined`].
    job: AtomicPtr<()>,
    /// The pool that made the last offer, while its run lasts; otherwise 0.
    pool_id: AtomicUsize,
    ending: AtomicBool,
}

/// It lies on its caller's stack.
pub(super) struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    workers: &'a [Arc<Worker>],
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// A job's address, with the mark that a worker is in it.
fn joined(job: *mut ()) -> *mut () {
    job.map_addr(|address| address | 1)
}

impl Job<'_> {
    /// Does `work` with those of `workers` that join in, for the pool that `pool_id` tells from all others.
    pub(super) fn share(work: &(dyn Fn(usize) + Sync), workers: &[Arc<Worker>], pool_id: usize) -> thread::Result<()> {
        let job = Job { work, workers, panic: Mutex::new(None) };
        let address = (&raw const job).cast_mut().cast();
        for worker in workers {
            if worker.mailbox.job.compare_exchange(null_mut(), address, Release, Relaxed).is_ok() {
                worker.mailbox.pool_id.store(pool_id, Relaxed);
                worker.wake();
            }
        }
        job.take_part(0);
        for Mailbox { job: posted, .. } in workers.iter().map(|worker| &*worker.mailbox) {
            if posted.compare_exchange(address, null_mut(), Acquire, Acquire) == Err(joined(address)) {
                while !spin_until(|| posted.load(Acquire) != joined(address)) {}
            }
        }
        job.panic.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }

    fn take_part(&self, number: usize) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (self.work)(number))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }
}

impl Worker {
    /// `affinity` is that of this thread, which the new one inherits.
    pub(super) fn start(affinity: Affinity) -> std::io::Result<Worker> {
        let (mailbox, builder) = (Arc::<Mailbox>::default(), thread::Builder::new().name(WORKER_NAME.into()));
        let own = mailbox.clone();
        let thread = without_signals(|| builder.stack_size(STACK_BYTES).spawn(move || own.serve()))?;
        Ok(Worker { mailbox, thread: Some(thread), affinity, generation: fork::generation() })
    }

    /// Whether its thread is in a parent of this process.
    pub(super) fn is_left_behind(&self) -> bool {
        self.generation != fork::generation()
    }

    pub(super) fn suits(&self, affinity: &Affinity) -> bool {
        !self.is_left_behind() && self.affinity == *affinity
    }

    /// Lets it sleep, unless another pool has called on it since.
    pub(super) fn rest(&self, pool_id: usize) {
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
        if self.is_left_behind() {
            // The handle names no thread here, or by now another one.
            return std::mem::forget(self.thread.take());
        }
        self.mailbox.ending.store(true, Relaxed);
        self.wake();
        // A worker catches every panic, so there is no outcome to look at.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Mailbox {
    fn serve(&self) {
        let _floats = StandardFloats::enter();
        while !self.ending.load(Relaxed) {
            let Ok(job) = self.job.fetch_update(Acquire, Relaxed, |job| (!job.is_null()).then(|| joined(job))) else {
                self.wait_for_offer();
                continue;
            };
            // SAFETY: the job was still on offer, so its caller keeps it until the mark is gone.
            let job = unsafe { &*job.cast::<Job>() };
            let place = job.workers.iter().position(|worker| std::ptr::eq(&*worker.mailbox, self));
            job.take_part(1 + place.expect("a job is offered only to its own workers"));
            self.job.store(null_mut(), Release);
        }
    }

    /// Returns when there is one, or may be. Every offer unparks the worker, so none is missed.
    fn wait_for_offer(&self) {
        let start = Instant::now();
        while self.pool_id.load(Relaxed) != 0 && start.elapsed() < PATIENCE {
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
