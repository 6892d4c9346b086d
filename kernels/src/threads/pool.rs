//! Worker threads that join whichever caller has a job open.
//!
//! A run is hundreds of jobs of microseconds each, so posting one allocates nothing and, while
//! workers are awake, makes no system call. The caller never waits for a worker to arrive: it
//! does the job itself, and waits only for those that joined.

use std::any::Any;
use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// The name of every worker thread.
pub const WORKER_NAME: &str = "cameo-worker";

/// How long a worker looks for the next job of a run before it sleeps.
const PATIENCE: Duration = Duration::from_micros(500);
/// Spins between offers of the core to another thread, which matter on a crowded machine.
const SPINS: u32 = 200;

// The parts of `Shared::state`.
const JOINED: u64 = (1 << 31) - 1;
const OPEN: u64 = 1 << 31;
const NEXT_JOB: u64 = 1 << 32;

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// A fixed set of threads. Dropping it ends them.
pub struct ThreadPool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    /// Whether a caller has the workers.
    taken: AtomicBool,
}

struct Shared {
    /// The job's number, whether it may still be joined, and the workers that are in it.
    state: AtomicU64,
    /// Written by the caller that has the workers, while the job is closed and nobody is in it.
    job: UnsafeCell<Job<'static>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    runs: AtomicUsize,
    ending: AtomicBool,
}

// SAFETY: `state` orders every access to `job`, and the job itself is `Sync`.
unsafe impl Sync for Shared {}

/// While it lives, workers wait a little for a next job instead of sleeping at once.
pub struct Awake<'a>(&'a Shared);

impl Drop for Awake<'_> {
    fn drop(&mut self) {
        self.0.runs.fetch_sub(1, Relaxed);
    }
}

impl ThreadPool {
    /// Starts `size - 1` workers; the caller of a job is the remaining thread.
    pub fn new(size: usize) -> std::io::Result<Self> {
        let shared = Arc::new(Shared {
            state: AtomicU64::new(0),
            job: UnsafeCell::new(&|_| ()),
            panic: Mutex::new(None),
            runs: AtomicUsize::new(0),
            ending: AtomicBool::new(false),
        });
        let mut pool = ThreadPool { shared, workers: Vec::new(), taken: AtomicBool::new(false) };
        for number in 1..size {
            let shared = Arc::clone(&pool.shared);
            pool.workers.push(thread::Builder::new().name(WORKER_NAME.into()).spawn(move || shared.serve(number))?);
        }
        Ok(pool)
    }

    /// The workers and one caller.
    pub fn size(&self) -> usize {
        self.workers.len() + 1
    }

    /// Marks a run: a series of jobs with short gaps.
    pub fn keep_awake(&self) -> Awake<'_> {
        self.shared.runs.fetch_add(1, Relaxed);
        Awake(&self.shared)
    }

    /// Calls `job(0)`, and `job(n)` on each worker `n` that arrives before that returns. While
    /// another caller has the workers, none does.
    pub(super) fn broadcast(&self, job: Job) {
        if self.taken.swap(true, Acquire) {
            return job(0);
        }
        let shared = &*self.shared;
        // SAFETY: the last job is closed and empty, so nobody reads the cell; and this one is
        // closed and empty again before `job`'s borrow ends.
        unsafe { *shared.job.get() = std::mem::transmute::<Job, Job<'static>>(job) };
        shared.state.fetch_add(NEXT_JOB | OPEN, SeqCst);
        self.workers.iter().for_each(|worker| worker.thread().unpark());

        let outcome = catch_unwind(AssertUnwindSafe(|| job(0)));

        shared.state.fetch_and(!OPEN, SeqCst);
        while !spin_until(|| shared.state.load(Acquire) & JOINED == 0) {}
        let workers_panic = shared.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.taken.store(false, Release);
        if let Some(panic) = outcome.err().or(workers_panic) {
            resume_unwind(panic);
        }
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.shared.ending.store(true, SeqCst);
        for worker in self.workers.drain(..) {
            worker.thread().unpark();
            // A worker catches every panic, so there is no outcome to look at.
            _ = worker.join();
        }
    }
}

impl Shared {
    fn serve(&self, number: usize) {
        let mut last_job = 0;
        while !self.ending.load(SeqCst) {
            let is_new = |state: u64| state & OPEN != 0 && state / NEXT_JOB != last_job;
            match self.state.fetch_update(SeqCst, SeqCst, |state| is_new(state).then_some(state + 1)) {
                Ok(state) => {
                    last_job = state / NEXT_JOB;
                    self.take_part(number);
                }
                Err(_) => self.wait_for(|| is_new(self.state.load(Relaxed))),
            }
        }
    }

    fn take_part(&self, number: usize) {
        // SAFETY: this worker joined while the job was open, and its caller waits until it leaves.
        let job = unsafe { *self.job.get() };
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job(number))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
        self.state.fetch_sub(1, Release);
    }

    /// Returns when `posted` is true, or may be. Every job unparks every worker, so none is missed.
    fn wait_for(&self, posted: impl Fn() -> bool) {
        let start = Instant::now();
        while self.runs.load(Relaxed) > 0 && start.elapsed() < PATIENCE {
            if spin_until(&posted) {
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
