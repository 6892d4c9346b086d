//! Parallel loops: spreading a kernel's tasks over threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::disjoint::Disjoint;
use super::pool::ThreadPool;

/// The threads that one kernel call may use, and the signal to give up.
///
/// How work is split never changes a result: each output is computed the same way on any thread.
#[derive(Clone, Copy, Default)]
pub struct ParallelContext<'a> {
    pool: Option<&'a ThreadPool>,
    cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl<'a> ParallelContext<'a> {
    /// The caller and the workers of `pool`. The default team is the caller alone.
    pub fn new(pool: &'a ThreadPool) -> Self {
        ParallelContext { pool: Some(pool), cancelled: None }
    }

    /// Skips the remaining tasks once `interrupted` is true, leaving outputs incomplete. It must
    /// stay true from then on, so that the caller can ask it too.
    pub fn with_cancellation(self, cancelled: &'a (dyn Fn() -> bool + Sync)) -> Self {
        ParallelContext { cancelled: Some(cancelled), ..self }
    }

    /// This team without its workers, for use inside a task.
    pub fn serial(self) -> Self {
        ParallelContext { pool: None, ..self }
    }

    /// Whether it has been told to give up.
    #[inline]
    pub fn is_cancelled(self) -> bool {
        self.cancelled.is_some_and(|cancelled| cancelled())
    }

    /// The threads in the team, the caller's included.
    pub fn threads(self) -> usize {
        self.pool.map_or(1, ThreadPool::size)
    }

    /// Calls `task(index, thread)` for each index under `count`. No two calls that overlap in time
    /// have the same `thread`, which is under [`ParallelContext::threads`].
    pub fn for_each(self, count: usize, task: &(dyn Fn(usize, usize) + Sync)) {
        let should_continue = || !self.is_cancelled();
        let Some(pool) = self.pool.filter(|pool| count > 1 && pool.size() > 1) else {
            return (0..count).take_while(|_| should_continue()).for_each(|index| task(index, 0));
        };
        // Each thread starts on a share of its own, so that successive kernels find the same
        // rows in the same core's cache; then it helps with the other shares.
        let shares = pool.size().min(MAX_SHARES).min(count);
        let taken = [const { Counter(AtomicUsize::new(0)) }; MAX_SHARES];
        pool.broadcast(&|thread| {
            for share in (thread..thread + shares).map(|share| share % shares) {
                let (first, end) = (share * count / shares, (share + 1) * count / shares);
                loop {
                    let index = first + taken[share].0.fetch_add(1, Ordering::Relaxed);
                    if index >= end || !should_continue() {
                        break;
                    }
                    task(index, thread);
                }
            }
        });
    }

    /// Calls `task(start, chunk)` for each chunk of `len` items of `data`; the last may be shorter.
    pub fn for_each_chunk<T: Send>(self, data: &mut [T], len: usize, task: &(dyn Fn(usize, &mut [T]) + Sync)) {
        self.for_each_chunk_with(data, len, &mut [(); 0], &|start, chunk, _| task(start, chunk));
    }

    /// As [`ParallelContext::for_each_chunk`], lending each call one of [`ParallelContext::threads`] equal parts of `scratch`.
    pub fn for_each_chunk_with<T: Send, U: Send>(
        self,
        data: &mut [T],
        len: usize,
        scratch: &mut [U],
        task: &ChunkTask<T, U>,
    ) {
        let (total, len, part) = (data.len(), len.max(1), scratch.len() / self.threads());
        let (data, scratch) = (Disjoint::new(data), Disjoint::new(scratch));
        self.for_each(total.div_ceil(len), &|index, thread| {
            let start = index * len;
            // SAFETY: each index comes once, and each thread number to one call at a time.
            let (chunk, scratch) =
                unsafe { (data.slice(start, len.min(total - start)), scratch.slice(thread * part, part)) };
            task(start, chunk, scratch);
        });
    }
}

/// A task that is given where its chunk starts, the chunk, and scratch memory.
pub type ChunkTask<'a, T, U> = dyn Fn(usize, &mut [T], &mut [U]) + Sync + 'a;

const MAX_SHARES: usize = 16;

/// A counter on a cache line of its own.
#[repr(align(64))]
struct Counter(AtomicUsize);

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    use super::*;

    fn counts_once(parallel: ParallelContext, len: usize) {
        let mut data = vec![0; len];
        parallel.for_each_chunk(&mut data, 3, &|start, chunk| {
            chunk.iter_mut().zip(start..).for_each(|(item, index)| *item += index + 1);
        });
        assert_eq!(data, (1..=len).collect::<Vec<_>>());
    }

    #[test]
    fn every_task_runs_once_whatever_the_size_of_the_team() {
        for size in [1, 2, 3, 20] {
            let pool = ThreadPool::new(size).unwrap();
            (0..200).for_each(|len| counts_once(ParallelContext::new(&pool), len));
        }
    }

    #[test]
    fn several_callers_share_a_pool() {
        let pool = ThreadPool::new(3).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let _awake = pool.keep_awake();
                    (0..2000).for_each(|round| counts_once(ParallelContext::new(&pool), round % 50));
                });
            }
        });
    }

    #[test]
    fn pools_that_share_workers_come_and_go_while_others_work() {
        std::thread::scope(|scope| {
            for caller in 0..4 {
                scope.spawn(move || {
                    for round in 0..100 {
                        let pool = ThreadPool::new(2 + (caller + round) % 4).unwrap();
                        (0..20).for_each(|len| counts_once(ParallelContext::new(&pool), 5 * len));
                    }
                });
            }
        });
    }

    #[test]
    fn a_task_may_share_out_tasks_of_its_own() {
        let pool = ThreadPool::new(4).unwrap();
        (0..200).for_each(|len| {
            ParallelContext::new(&pool).for_each(2, &|_, _| counts_once(ParallelContext::new(&pool), len))
        });
    }

    #[test]
    fn a_workers_panic_reaches_the_caller_and_the_pool_goes_on() {
        let pool = ThreadPool::new(2).unwrap();
        // Past the hook: a backtrace takes more allocations than can each have guard pages.
        let fail = || resume_unwind(Box::new("from a worker"));
        // Another test may have the worker for a while.
        let attempt = || {
            let task = |_, thread| if thread == 0 { std::thread::yield_now() } else { fail() };
            catch_unwind(AssertUnwindSafe(|| ParallelContext::new(&pool).for_each(100, &task))).err()
        };
        let panic = std::iter::repeat_with(attempt).flatten().next().unwrap();
        assert_eq!(panic.downcast_ref::<&str>(), Some(&"from a worker"));
        counts_once(ParallelContext::new(&pool), 100);
    }

    #[test]
    fn an_interrupted_team_skips_the_remaining_tasks() {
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
