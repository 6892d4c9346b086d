//! Splitting a GEMM's output into tasks for the threads.

use std::ops::Range;

use super::lhs::even_size;
use super::panels::Tile;
use crate::threads::ParallelContext;

/// The most rows of a task. A block of K of so many stays in the L2 cache.
pub(super) const MAX_TASK_ROWS: usize = 192;
/// Up to so many rows, the time goes to fetching the weights, so no two threads may fetch the same.
pub(super) const FETCH_BOUND_ROWS: usize = 32;
/// Multiply-adds under which waking another thread costs more than it saves.
const MIN_PARALLEL_WORK: usize = 1 << 17;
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
        if (self.m * self.n).saturating_mul(self.k) < MIN_PARALLEL_WORK { parallel.serial() } else { parallel }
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
        let one_task_each = threads == 1 || (m <= FETCH_BOUND_ROWS && panels >= threads);
        let wanted = if one_task_each { threads } else { 4 * threads };
        let mut task_rows = even_size(m, MAX_TASK_ROWS / tile.rows * tile.rows, tile.rows);
        let column_tasks = wanted.div_ceil(m.div_ceil(task_rows)).min(panels);
        if m.div_ceil(task_rows) * column_tasks < wanted {
            task_rows = m.div_ceil(wanted.div_ceil(column_tasks)).next_multiple_of(tile.rows);
        }
        let max_panels = MAX_TASK_WORK / (task_rows * tile.columns).saturating_mul(self.k.max(1));
        [task_rows, panels.div_ceil(column_tasks).min(max_panels.max(1))]
    }
}
