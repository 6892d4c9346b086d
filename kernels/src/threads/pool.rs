//! The workers that one model may use, chosen from those that the process has.

use std::io;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, Weak};

use super::worker::{Job, Worker};
use crate::host::{Affinity, fork, processors};

/// Every worker that some pool still has.
static WORKERS: Mutex<Vec<Weak<Worker>>> = Mutex::new(Vec::new());

/// A fixed set of workers, which other pools may have too. Each ends with the last pool that has it.
pub struct ThreadPool {
    workers: Vec<Arc<Worker>>,
}

/// Until it is dropped, workers that have had a job wait a little for the next instead of sleeping.
pub struct Awake<'a>(&'a ThreadPool);

impl Drop for Awake<'_> {
    fn drop(&mut self) {
        self.0.workers.iter().for_each(|worker| worker.rest(self.0.identity()));
    }
}

impl ThreadPool {
    /// A pool of `size - 1` workers; the caller of a job is the remaining thread.
    ///
    /// It starts workers of its own while processors are left for them, and then shares those that
    /// the fewest pools have. A worker is shared only with threads that are bound to the same processors.
    pub fn new(size: usize) -> io::Result<Self> {
        let mut workers = Vec::new();
        if size > 1 {
            let (affinity, most) = (Affinity::of_this_thread(), processors().max(size) - 1);
            let mut all = fork::lock(&WORKERS);
            all.retain(|worker| worker.strong_count() > 0);
            workers.extend(all.iter().filter_map(Weak::upgrade).filter(|worker| worker.suits(&affinity)));
            for _ in 0..most.saturating_sub(workers.len()).min(size - 1) {
                workers.push(Arc::new(Worker::start(affinity.clone())?));
                all.extend(workers.last().map(Arc::downgrade));
            }
            // Cached, since other threads may drop their pools meanwhile.
            workers.sort_by_cached_key(Arc::strong_count);
            workers.truncate(size - 1);
        }
        Ok(ThreadPool { workers })
    }

    /// The workers and one caller.
    pub fn size(&self) -> usize {
        self.workers.len() + 1
    }

    /// Whether its workers were left behind by a `fork`. It then has no use but to be dropped.
    pub fn is_orphaned(&self) -> bool {
        self.workers.first().is_some_and(|worker| worker.is_left_behind())
    }

    /// Marks a run: a series of jobs with short gaps.
    pub fn keep_awake(&self) -> Awake<'_> {
        Awake(self)
    }

    fn identity(&self) -> usize {
        self.workers.as_ptr().addr()
    }

    /// Calls `work(0)`, and `work(n)` on each worker `n` that is free and arrives before that returns.
    pub(super) fn broadcast(&self, work: &(dyn Fn(usize) + Sync)) {
        if let Err(panic) = Job::share(work, &self.workers, self.identity()) {
            resume_unwind(panic);
        }
    }
}
