//! The clones of one model that runs borrow, each with working memory of its own.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::boundary::lock;
use crate::engine::Model;
use crate::status::Result;

/// A clone is freed once so many runs, or so much time, have gone by without it.
const MAX_IDLE_RUNS: u64 = 16;
const MAX_IDLE_TIME: Duration = Duration::from_secs(1);

pub struct Clones {
    /// It never runs, so that it can be cloned at any time.
    original: Model,
    pool: Mutex<Pool>,
}

#[derive(Default)]
struct Pool {
    /// The last is the most recently used.
    idle: Vec<Idle>,
    runs: u64,
}

struct Idle {
    model: Model,
    since_run: u64,
    since: Instant,
}

impl Clones {
    pub fn new(original: Model) -> Self {
        Clones { original, pool: Mutex::default() }
    }

    pub fn original(&self) -> &Model {
        &self.original
    }

    pub fn lend<T>(&self, frees_memory: bool, task: impl FnOnce(&mut Model) -> Result<T>) -> Result<T> {
        let idle = lock(&self.pool).idle.pop();
        let mut model = idle.map_or_else(|| self.original.try_clone(), |idle| Ok(idle.model))?;
        let outcome = task(&mut model);
        // The client may free its tensors from now on.
        if frees_memory { model.reset() } else { model.clear() }?;
        let stale = lock(&self.pool).put(model);
        drop(stale);
        outcome
    }
}

impl Pool {
    /// Returns the clones that have been idle for too long, to be freed outside the lock.
    fn put(&mut self, model: Model) -> Vec<Idle> {
        let (since_run, since) = (self.runs + 1, Instant::now());
        let is_stale = |idle: &Idle| since_run - idle.since_run > MAX_IDLE_RUNS || since - idle.since > MAX_IDLE_TIME;
        let stale = self.idle.drain(..self.idle.partition_point(is_stale)).collect();
        self.idle.push(Idle { model, since_run, since });
        self.runs = since_run;
        stale
    }
}
