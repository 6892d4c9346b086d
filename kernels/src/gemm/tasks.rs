//! Splitting a GEMM's output into tasks for the threads.

use std::ops::Range;

use super::lhs::even_size;
use super::panels::Tile;
use crate::threads::ParallelContext;

/// The most rows of a task. A block of K of so many stays in the L2 cache.
pub(super) const MAX_TASK_ROWS: usize = 192;
/// Up to so many rows, the time goes to fetching the weights, so no two threads may fetch the same.
pub(super) const FETCH_BOUND_ROWS: usize = 32;
/// The multiply-adds that make one more thread worth its cost.
const MIN_THREAD_WORK: usize = 1 << 16;
/// Multiply-adds in a task at most, so that no thread is left long with the last one.
const MAX_TASK_WORK: usize = 1 << 28;

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub m: usize,
    pub k: usize,
    pub n: usize,
}

impl Sizes {
    #[inline]
    pub fn threads_worth_waking(self, parallel: ParallelContext) -> ParallelContext {
        parallel.sized_to((self.m * self.n).saturating_mul(self.k), MIN_THREAD_WORK)
    }

    /// Calls `task(rows, panels)` for parts of the output that do not overlap.
    pub fn for_each_task(
        self,
        parallel: ParallelContext,
        tile: Tile,
        task: &(dyn Fn(Range<usize>, Range<usize>) + Sync),
    ) {
        let (m, panels, [task_rows, task_panels]) =
            (self.m, tile.panel_count(self.n), self.task_size(parallel.threads(), tile));
        let column_tasks = panels.div_ceil(task_panels);
        parallel.for_each(m.div_ceil(task_rows) * column_tasks, &|number, _| {
            let (row, panel) = (number / column_tasks * task_rows, number % column_tasks * task_panels);
            task(row..m.min(row + task_rows), panel..panels.min(panel + task_panels));
        });
    }

    /// The rows and panels of a task: as many as the cache holds, but few enough to share the work evenly.
    fn task_size(self, threads: usize, tile: Tile) -> [usize; 2] {
        let (m, panels) = (self.m, tile.panel_count(self.n));
        if threads == 1 && m <= MAX_TASK_ROWS && (m * self.n).saturating_mul(self.k) <= MAX_TASK_WORK {
            return [m, panels];
        }
        if threads > 1 && m <= FETCH_BOUND_ROWS && panels >= threads {
            // A thread still reads its panels in order, and one that has prefetched its own steals the last of another's.
            return [m, panels.div_ceil(32 * threads)];
        }
        let wanted = if threads == 1 { 1 } else { 4 * threads };
        let mut task_rows = even_size(m, MAX_TASK_ROWS / tile.rows * tile.rows, tile.rows);
        let column_tasks = wanted.div_ceil(m.div_ceil(task_rows)).min(panels);
        if m.div_ceil(task_rows) * column_tasks < wanted {
            task_rows = m.div_ceil(wanted.div_ceil(column_tasks)).next_multiple_of(tile.rows);
        }
        let max_panels = MAX_TASK_WORK / (task_rows * tile.columns).saturating_mul(self.k.max(1));
        [task_rows, panels.div_ceil(column_tasks).min(max_panels.max(1))]
    }
}
