//! A model's thread pool, drawn from the worker threads that the whole process shares.

use std::io;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, Weak};

use super::board::{Board, Work};
use super::worker::Worker;
use crate::host::{Affinity, fork, processors};

/// Every worker that still belongs to some pool.
static WORKERS: Mutex<Vec<Weak<Worker>>> = Mutex::new(Vec::new());

/// A fixed set of workers, which may be shared with other pools. A worker exits when its last pool is dropped.
pub struct ThreadPool {
    workers: Vec<Arc<Worker>>,
    board: Arc<Board>,
}

/// While this guard lives, workers spin briefly after a job instead of sleeping at once.
pub struct KeepAwakeGuard<'a>(&'a ThreadPool);

impl Drop for KeepAwakeGuard<'_> {
    fn drop(&mut self) {
        self.0.board.allow_sleep();
    }
}

impl ThreadPool {
    /// A pool of `size - 1` workers; the caller of a job is the remaining thread.
    ///
    /// New workers are spawned while there are spare processors. After that, the workers with the fewest pools are
    /// reused. A worker is reused only by a thread that has the same CPU affinity.
    pub fn new(size: usize) -> io::Result<Self> {
        let mut workers = Vec::new();
        if size > 1 {
            let affinity = Affinity::of_this_thread();
            let max_workers = processors().max(size) - 1;
            let mut all = fork::lock(&WORKERS);
            all.retain(|worker| worker.strong_count() > 0);
            workers.extend(all.iter().filter_map(Weak::upgrade).filter(|worker| worker.is_reusable_for(&affinity)));
            for _ in 0..max_workers.saturating_sub(workers.len()).min(size - 1) {
                workers.push(Arc::new(Worker::start(affinity.clone())?));
                all.extend(workers.last().map(Arc::downgrade));
            }
            // The keys are cached, since other threads may drop their pools during the sort.
            workers.sort_by_cached_key(Arc::strong_count);
            workers.truncate(size - 1);
        }
        Ok(ThreadPool {
            board: Board::new(workers.iter().map(|worker| worker.mailbox.clone()).collect()).into(),
            workers,
        })
    }

    /// The number of threads, including the caller.
    pub fn size(&self) -> usize {
        self.workers.len() + 1
    }

    /// Whether the pool was inherited through `fork`, so that its threads do not exist. Such a pool can only be
    /// dropped.
    pub fn is_orphaned(&self) -> bool {
        self.workers.first().is_some_and(|worker| worker.is_orphaned())
    }

    /// Keeps workers from sleeping during a run, which is a series of jobs with short gaps.
    pub fn keep_awake(&self) -> KeepAwakeGuard<'_> {
        KeepAwakeGuard(self)
    }

    pub(super) fn set_next_weights(&self, weights: &[u8]) {
        self.board.set_next_weights(weights);
    }

    /// As [`Board::run`].
    pub(super) fn run(&self, tasks: usize, threads: usize, work: &Work) {
        if let Err(panic) = self.board.run(tasks, threads, work) {
            resume_unwind(panic);
        }
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.board.allow_sleep();
    }
}
