//! Parallel loops: spreading a kernel's tasks over threads.

use std::ops::Range;

use super::disjoint::Disjoint;
use super::log::TaskLog;
use super::pool::ThreadPool;
use crate::host::FloatMode;

/// The thread pool that a kernel may use, and its cancellation callback.
///
/// How work is split never changes a result: each output is computed the same way on any thread, in the caller's
/// floating-point mode.
#[derive(Clone, Copy, Default)]
pub struct ParallelContext<'a> {
    pool: Option<&'a ThreadPool>,
    /// Of the pool's threads, how many to use.
    threads: usize,
    cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
    log: Option<&'a TaskLog>,
}

impl<'a> ParallelContext<'a> {
    /// Runs on the calling thread and the workers of `pool`. The default context uses only the calling thread.
    pub fn new(pool: &'a ThreadPool) -> Self {
        ParallelContext { pool: Some(pool), threads: pool.size(), ..Self::default() }
    }

    /// Skips the remaining tasks once `cancelled` returns true, leaving outputs incomplete. The callback must keep
    /// returning true from then on, so that the caller can check it too.
    pub fn with_cancellation(self, cancelled: &'a (dyn Fn() -> bool + Sync)) -> Self {
        ParallelContext { cancelled: Some(cancelled), ..self }
    }

    /// Records the tasks that are spread over threads.
    pub fn with_log(self, log: &'a TaskLog) -> Self {
        ParallelContext { log: Some(log), ..self }
    }

    /// A single-threaded copy of this context, for use inside a task.
    pub fn serial(self) -> Self {
        ParallelContext { pool: None, threads: 1, ..self }
    }

    /// A copy with only as many threads as get `min_share` of `work` each.
    pub fn sized_to(self, work: usize, min_share: usize) -> Self {
        ParallelContext { threads: self.threads.min(work / min_share), ..self }
    }

    /// Whether the run has been cancelled.
    #[inline]
    pub fn is_cancelled(self) -> bool {
        self.cancelled.is_some_and(|cancelled| cancelled())
    }

    /// The number of threads, including the calling thread.
    pub fn threads(self) -> usize {
        self.threads.max(1)
    }

    /// Calls `task(index, thread)` for each index in `0..count`. Concurrent calls get different values of `thread`, all
    /// less than [`ParallelContext::threads`].
    pub fn for_each(self, count: usize, task: &(dyn Fn(usize, usize) + Sync)) {
        let threads = self.threads().min(count);
        if let Some(log) = self.log.filter(|_| threads > 1) {
            return ParallelContext { log: None, ..self }.for_each(count, &log.recording(threads, task));
        }
        let work = |tasks: Range<usize>, thread| {
            tasks.take_while(|_| !self.is_cancelled()).for_each(|index| task(index, thread))
        };
        // Each thread starts on its own part, so that successive kernels find the same rows in the same core's cache.
        match (self.pool, threads) {
            (Some(pool), 2..) => {
                let flushes = FloatMode::flushes();
                pool.run(count, threads, &|tasks, thread| {
                    let _mode = FloatMode::new(flushes);
                    work(tasks, thread)
                })
            }
            _ => work(0..count, 0),
        }
    }

    /// Says which weights a later loop will read, so that idle workers can fetch them.
    pub fn set_next_weights(self, weights: &[u8]) {
        self.pool.iter().for_each(|pool| pool.set_next_weights(weights));
    }

    /// Calls `task(start, chunk)` for each chunk of `len` items of `data`; the last may be shorter.
    pub fn for_each_chunk<T: Send>(self, data: &mut [T], len: usize, task: &(dyn Fn(usize, &mut [T]) + Sync)) {
        self.for_each_chunk_with(data, len, &mut [(); 0], &|start, chunk, _| task(start, chunk));
    }

    /// Like [`ParallelContext::for_each_chunk`], with per-thread scratch memory: `scratch` is split into
    /// [`ParallelContext::threads`] equal parts.
    pub fn for_each_chunk_with<T: Send, U: Send>(
        self,
        data: &mut [T],
        len: usize,
        scratch: &mut [U],
        task: &ChunkTask<T, U>,
    ) {
        let total = data.len();
        let len = len.max(1);
        let scratch_len = scratch.len() / self.threads();
        let (data, scratch) = (Disjoint::new(data), Disjoint::new(scratch));
        self.for_each(total.div_ceil(len), &|index, thread| {
            let start = index * len;
            // SAFETY: each index is visited once, and concurrent calls have different thread indices.
            let (chunk, scratch) = unsafe {
                (data.slice(start, len.min(total - start)), scratch.slice(thread * scratch_len, scratch_len))
            };
            task(start, chunk, scratch);
        });
    }
}

/// A task that takes the offset of its chunk, the chunk, and scratch memory.
pub type ChunkTask<'a, T, U> = dyn Fn(usize, &mut [T], &mut [U]) + Sync + 'a;

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn assert_each_item_visited_once(parallel: ParallelContext, len: usize) {
        let mut data = vec![0; len];
        parallel.for_each_chunk(&mut data, 3, &|start, chunk| {
            chunk.iter_mut().zip(start..).for_each(|(item, index)| *item += index + 1);
        });
        assert_eq!(data, (1..=len).collect::<Vec<_>>());
    }

    #[test]
    fn every_task_runs_once_for_any_pool_size() {
        for size in [1, 2, 3, 20] {
            let pool = ThreadPool::new(size).unwrap();
            (0..200)
                .chain([5000, 50_000])
                .for_each(|len| assert_each_item_visited_once(ParallelContext::new(&pool), len));
        }
    }

    #[test]
    fn several_callers_share_a_pool() {
        let pool = ThreadPool::new(3).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let _awake = pool.keep_awake();
                    (0..2000).for_each(|round| assert_each_item_visited_once(ParallelContext::new(&pool), round % 50));
                });
            }
        });
    }

    #[test]
    fn pools_that_share_workers_can_be_created_and_dropped_concurrently() {
        std::thread::scope(|scope| {
            for caller in 0..4 {
                scope.spawn(move || {
                    for round in 0..100 {
                        let pool = ThreadPool::new(2 + (caller + round) % 4).unwrap();
                        (0..20).for_each(|len| assert_each_item_visited_once(ParallelContext::new(&pool), 5 * len));
                    }
                });
            }
        });
    }

    #[test]
    fn parallel_loops_can_be_nested() {
        let pool = ThreadPool::new(4).unwrap();
        (0..200).for_each(|len| {
            ParallelContext::new(&pool)
                .for_each(2, &|_, _| assert_each_item_visited_once(ParallelContext::new(&pool), len))
        });
    }

    #[test]
    fn a_worker_panic_reaches_the_caller_and_the_pool_stays_usable() {
        let pool = ThreadPool::new(2).unwrap();
        // Bypasses the panic hook: a backtrace makes too many allocations to give each one guard pages.
        let fail = || resume_unwind(Box::new("from a worker"));
        // Retries, since another test may be occupying the shared worker.
        let attempt = || {
            let task = |_, thread| if thread == 0 { std::thread::yield_now() } else { fail() };
            catch_unwind(AssertUnwindSafe(|| ParallelContext::new(&pool).for_each(100, &task))).err()
        };
        let panic = std::iter::repeat_with(attempt).flatten().next().unwrap();
        assert_eq!(panic.downcast_ref::<&str>(), Some(&"from a worker"));
        assert_each_item_visited_once(ParallelContext::new(&pool), 100);
    }

    #[test]
    fn cancellation_skips_the_remaining_tasks() {
        for size in [1, 2] {
            let (pool, done) = (ThreadPool::new(size).unwrap(), AtomicUsize::new(0));
            let cancelled = || done.load(Ordering::SeqCst) >= 5;
            ParallelContext::new(&pool)
                .with_cancellation(&cancelled)
                .for_each(1000, &|_, _| _ = done.fetch_add(1, Ordering::SeqCst));
            assert!((5..5 + size).contains(&done.into_inner()));
        }
    }
}
