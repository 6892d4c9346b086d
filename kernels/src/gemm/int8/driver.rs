//! The loops around an int8 microkernel. Each task sums a few tiles at a time in a [`Stage`], and then finishes them.

use std::ops::Range;

use super::stage::{STAGE_ROWS, Stage, Staged};
use crate::gemm::epilogue::Epilogue;
use crate::gemm::lhs::{KBlock, Lhs, MAX_SEGMENTS, even_size};
use crate::gemm::microkernel::Strip;
use crate::gemm::panels::Tile;
use crate::gemm::tasks::{FETCH_BOUND_ROWS, MAX_TASK_ROWS, Sizes};
use crate::simd::{Isa, Simd, dispatch};
use crate::threads::{Disjoint, ParallelContext};

/// The steps that all tiles of a stage take before any goes on, so that those rows of the panel stay in the L1 cache.
pub(super) const BLOCK_STEPS: usize = 96;

/// Several GEMMs that read the same rows, as the groups of a convolution do. Their outputs lie side by side.
#[derive(Clone, Copy)]
pub(crate) struct Groups {
    pub count: usize,
    /// Between the starts of their LHS.
    pub lhs_stride: usize,
}

impl Groups {
    pub const ONE: Groups = Groups { count: 1, lhs_stride: 0 };
}

pub(super) struct Driver<'a> {
    pub isa: Isa,
    pub parallel: ParallelContext<'a>,
    pub tile: Tile,
    pub lhs: &'a Lhs<'a, u8>,
    /// Of four bytes, in each segment of the LHS.
    pub steps: usize,
    /// Like [`BLOCK_STEPS`].
    pub block_steps: usize,
    pub groups: Groups,
    /// The columns of each group.
    pub n: usize,
    /// The panels of each group in turn.
    pub rhs: &'a [u32],
    /// Of each panel, with any that follow its weights.
    pub panel_rows: usize,
    /// Of a weight.
    pub bits: usize,
    /// Whether to pass the sum of each LHS row to the epilogue.
    pub sums_rows: bool,
}

/// A strip's `column` counts the panels of all groups, as if each were full.
pub(super) type Kernel<'k, A> = dyn Fn(&Strip<u8, u32, A>) + Sync + 'k;
/// It also gets the sums of the block's LHS rows, if they were asked for.
pub(super) type Finish<'k> = dyn Fn(Staged, &[i32]) + Sync + 'k;

struct Panel {
    rhs: *const u32,
    group: usize,
    column: usize,
    columns: usize,
    width: usize,
}

impl Driver<'_> {
    /// Each block that it passes to `finish` lies within the output, and no two overlap.
    pub fn run<A>(&self, kernel: &Kernel<A>, finish: &Finish) {
        let (m, panels) = (self.lhs.rows.len(), self.groups.count * self.tile.panel_count(self.n));
        if m == 0 || panels == 0 {
            return;
        }
        let last_group = &self.lhs.data[(self.groups.count - 1) * self.groups.lhs_stride..];
        assert!(Lhs { data: last_group, run: self.lhs.run.max(4 * self.steps), ..*self.lhs }.is_in_bounds());
        assert_eq!(self.rhs.len(), self.groups.count * self.tile.padded(self.n) * self.panel_rows);
        assert!(self.rows_of(self.all_steps()) <= self.panel_rows);
        // A byte costs a quarter of what a float does.
        let sizes = Sizes { m, k: self.all_steps(), n: panels * self.tile.columns };
        let parallel = sizes.threads_worth_waking(self.parallel);
        sizes.for_each_task(parallel, self.tile, &|rows, own| self.run_task(kernel, finish, rows, own, panels));
    }

    /// Like [`Driver::run`], for float sums, which it passes through `epilogue` to the row-major `output`.
    pub fn run_to_floats(&self, kernel: &Kernel<f32>, epilogue: &Epilogue, output: &mut [f32]) {
        let (isa, n) = (self.isa, self.n);
        assert!(self.groups.count == 1 && output.len() == self.lhs.rows.len() * n && epilogue.covers(n, output.len()));
        let output = Disjoint::new(output);
        self.run(kernel, &|block, _| {
            let target = output.as_ptr().wrapping_add(block.row * n + block.column);
            // SAFETY: the block lies within the output, whose size was checked, and is this task's alone.
            dispatch!(isa, |s| unsafe {
                block.store_floats(
                    s,
                    isa,
                    (epilogue, n),
                    (target, n),
                    #[inline(always)]
                    |sums, _| s.load(sums.cast()),
                )
            })
        });
    }

    fn all_steps(&self) -> usize {
        self.lhs.segments.len() * self.steps
    }

    fn rows_of(&self, steps: usize) -> usize {
        steps * self.bits / 8
    }

    fn panel(&self, number: usize) -> Panel {
        let per_group = self.tile.panel_count(self.n);
        let (group, number) =
            if self.groups.count == 1 { (0, number) } else { (number / per_group, number % per_group) };
        let first = number * self.tile.columns;
        let start = (group * self.tile.padded(self.n) + first) * self.panel_rows;
        let columns = self.tile.columns.min(self.n - first);
        let rhs = self.rhs[start..].as_ptr();
        Panel { rhs, group, column: group * self.n + first, columns, width: self.tile.padded(columns) }
    }

    fn run_task<A>(&self, kernel: &Kernel<A>, finish: &Finish, rows: Range<usize>, panels: Range<usize>, all: usize) {
        let (mut row_starts, mut row_sums, mut segment_starts) =
            ([0; MAX_TASK_ROWS], [0; MAX_TASK_ROWS], [0; MAX_SEGMENTS]);
        let row_starts = &mut row_starts[..rows.len()];
        self.lhs.rows.fill(rows.start, row_starts);
        let stage_rows = even_size(rows.len(), STAGE_ROWS / self.tile.rows * self.tile.rows, self.tile.rows);
        let stages = rows.len().div_ceil(stage_rows);
        let k_blocks = Lhs { run: self.steps, ..*self.lhs }.k_blocks(self.block_steps);
        let (mut stage, mut check, mut summed_group) = (Stage::new(), self.parallel.cancellation_check(), None);

        for number in panels.clone() {
            let Panel { rhs, group, column, columns, width } = self.panel(number);
            let lhs = &self.lhs.data[group * self.groups.lhs_stride..];
            if self.sums_rows && summed_group.replace(group) != Some(group) {
                self.sum_rows(lhs, row_starts, &mut row_sums);
            }
            let is_last = number + 1 == all && rows.len() <= FETCH_BOUND_ROWS;
            let next = if is_last { rhs } else { self.panel(if number + 1 < all { number + 1 } else { 0 }).rhs };

            for (index, row_starts) in row_starts.chunks(stage_rows).enumerate() {
                let mut k_start = 0;
                for KBlock { segments, part } in k_blocks.clone() {
                    let steps = segments.len() * part.len();
                    if !check.should_continue(steps * row_starts.len() * 4) {
                        return;
                    }
                    let segment_starts = &mut segment_starts[..segments.len()];
                    self.lhs.segments.fill(segments.start, segment_starts);
                    // Each stage prefetches its share of the next panel.
                    let (offset, share) = (self.rows_of(k_start) * width, self.rows_of(steps) * width / stages);
                    kernel(&Strip {
                        lhs: lhs.as_ptr().wrapping_add(4 * part.start),
                        row_starts,
                        segments: segment_starts,
                        run: part.len(),
                        rhs: rhs.wrapping_add(offset),
                        next_rhs: next.wrapping_add(offset + index * share).cast(),
                        next_bytes: share * size_of::<u32>(),
                        column: number * self.tile.columns,
                        k_start,
                        k: self.all_steps(),
                        columns,
                        output: stage.as_mut_ptr(),
                        stride: width,
                        epilogue: None,
                    });
                    k_start += steps;
                }
                let (first, count) = (index * stage_rows, row_starts.len());
                let block =
                    Staged { sums: stage.as_mut_ptr(), width, row: rows.start + first, rows: count, column, columns };
                finish(block, &row_sums[first..][..count]);
            }
        }
    }

    fn sum_rows(&self, lhs: &[u8], row_starts: &[usize], sums: &mut [i32]) {
        let (segments, run) = (self.lhs.segments, self.lhs.run);
        sums.fill(0);
        for segment in self.parallel.until_cancelled(0..segments.len(), row_starts.len() * run) {
            let mut start = [0];
            segments.fill(segment, &mut start);
            dispatch!(self.isa, |_s| for (sum, row) in sums.iter_mut().zip(row_starts) {
                *sum = lhs[row + start[0]..][..run].iter().fold(*sum, |sum, &value| sum.wrapping_add(value.into()));
            })
        }
    }
}
