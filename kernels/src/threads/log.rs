//! A record of when each task of a run's parallel loops ran, for profiles.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Later tasks are not recorded, since a model's loop may have any number.
const MAX_TASKS: usize = 1 << 17;

/// One task of a parallel loop.
#[derive(Clone, Copy, Debug)]
pub struct TaskTime {
    /// Its loop's number, from 0 on.
    pub parallel_loop: usize,
    /// How many threads that loop could use.
    pub threads: usize,
    /// Its number in the loop.
    pub index: usize,
    /// The thread that ran it; 0 is the caller.
    pub thread: usize,
    /// When it began.
    pub start: Instant,
    /// How long it took.
    pub duration: Duration,
}

/// Collects the tasks of the loops that use more than one thread.
#[derive(Default)]
pub struct TaskLog {
    loops: AtomicUsize,
    tasks: Mutex<Vec<TaskTime>>,
}

impl TaskLog {
    /// `task`, with each call recorded as a task of a new loop.
    pub(super) fn recording(&self, threads: usize, task: impl Fn(usize, usize)) -> impl Fn(usize, usize) {
        let parallel_loop = self.loops.fetch_add(1, Ordering::Relaxed);
        move |index, thread| {
            let start = Instant::now();
            task(index, thread);
            let time = TaskTime { parallel_loop, threads, index, thread, start, duration: start.elapsed() };
            let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
            if tasks.len() < MAX_TASKS && tasks.try_reserve(1).is_ok() {
                tasks.push(time);
            }
        }
    }

    /// Removes and returns what has been recorded.
    pub fn take(&self) -> Vec<TaskTime> {
        std::mem::take(&mut self.tasks.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
