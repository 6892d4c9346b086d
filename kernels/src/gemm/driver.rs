//! The loops around a microkernel: tasks for the threads, and blocks for the caches.

use std::ops::Range;

use super::epilogue::Epilogue;
use super::lhs::{K_BLOCK, KBlock, Lhs, MAX_SEGMENTS};
use super::microkernel::{Packing, Strip};
use super::panels::{Panels, Tile};
use super::tasks::{FETCH_BOUND_ROWS, MAX_TASK_ROWS, Sizes};
use crate::elementwise::activation::Block;
use crate::simd::Isa;
use crate::threads::{Disjoint, ParallelContext};

/// One GEMM but for its RHS, with its sizes checked. `L` is the LHS type, and `A` that of the accumulators.
pub(super) struct Gemm<'a, L, A> {
    pub isa: Isa,
    pub parallel: ParallelContext<'a>,
    pub lhs: &'a Lhs<'a, L>,
    /// In weights, of which an item of the LHS may meet several.
    pub k: usize,
    pub n: usize,
    pub epilogue: &'a Epilogue<'a>,
    pub output: Disjoint<'a, A>,
    /// Between the rows of the output.
    pub stride: usize,
    /// Whether the matrix after the RHS in memory is the next to be multiplied by.
    pub rhs_continues: bool,
}

impl<'a, L: Sync, A: Send> Gemm<'a, L, A> {
    /// `None` if the output is empty.
    #[inline]
    pub fn new(
        isa: Isa,
        parallel: ParallelContext<'a>,
        lhs: &'a Lhs<'a, L>,
        [k, n]: [usize; 2],
        epilogue: &'a Epilogue<'a>,
        output: &'a mut [A],
        stride: usize,
    ) -> Option<Self> {
        let m = Some(lhs.rows.len()).filter(|&m| m > 0 && n > 0)?;
        let extent = (m - 1).saturating_mul(stride).saturating_add(n);
        assert!(lhs.is_in_bounds() && n <= stride && extent <= output.len() && epilogue.covers(n, extent));
        let parallel = Sizes { m, k, n }.threads_worth_waking(parallel);
        Some(Gemm { isa, parallel, lhs, k, n, epilogue, output: Disjoint::new(output), stride, rhs_continues: false })
    }

    /// Computes it all. `packed` is what the same microkernel made of the RHS.
    ///
    /// # Safety
    /// `params` must be as the microkernel asks, for these sizes.
    #[inline]
    pub unsafe fn run<'p, M>(&self, kernel: M, packed: &[u8], params: M::Params<'p>)
    where
        M: Packing<Lhs = L, Acc = A, Params<'p>: Sync>,
    {
        assert_eq!(self.lhs.k(), self.k.div_ceil(M::LHS_GROUP));
        let rhs = kernel.panels(self.k, self.n, packed);
        // Not generic over the microkernel, so that a new one does not compile these loops again.
        // SAFETY: `run_task` makes only strips that lie within the checked operands; the rest is the caller's promise.
        self.run_tasks(&rhs, |items| M::rhs_rows(items * M::LHS_GROUP), &|strip| unsafe { kernel.run(strip, params) });
    }

    /// `rhs_rows` gives the rows of a panel that so many items of the LHS meet.
    fn run_tasks<R: Sync>(&self, rhs: &Panels<R>, rhs_rows: fn(usize) -> usize, kernel: &StripKernel<L, R, A>) {
        self.for_each_task(rhs.tile, &|rows, panels| self.run_task(rhs, rhs_rows, kernel, rows, panels));
    }

    /// Calls `task(rows, panels)` for parts of the output that do not overlap.
    pub fn for_each_task(&self, tile: Tile, task: &(dyn Fn(Range<usize>, Range<usize>) + Sync)) {
        Sizes { m: self.lhs.rows.len(), k: self.k, n: self.n }.for_each_task(self.parallel, tile, task);
    }

    /// For each block of K, so that its LHS stays in the cache, runs the microkernel down each panel.
    fn run_task<R>(
        &self,
        rhs: &Panels<R>,
        rhs_rows: fn(usize) -> usize,
        kernel: &StripKernel<L, R, A>,
        rows: Range<usize>,
        panels: Range<usize>,
    ) {
        let (lhs, mut row_starts, mut segment_starts) = (self.lhs, [0; MAX_TASK_ROWS], [0; MAX_SEGMENTS]);
        let row_starts = &mut row_starts[..rows.len()];
        lhs.rows.fill(rows.start, row_starts);

        let (mut k_start, mut check) = (0, self.parallel.cancellation_check());
        for KBlock { segments, part } in lhs.k_blocks(K_BLOCK) {
            let segment_starts = &mut segment_starts[..segments.len()];
            lhs.segments.fill(segments.start, segment_starts);
            let k_end = k_start + segments.len() * part.len();
            let (block_rows, is_last) = (rhs_rows(k_start)..rhs_rows(k_end), k_end == lhs.k());
            let cost = (rows.len() * (k_end - k_start) * rhs.tile.columns) >> rhs.tile.lanes.trailing_zeros();
            for panel in panels.clone() {
                if !check.should_continue(cost) {
                    return;
                }
                let column = panel * rhs.tile.columns;
                let element = rows.start * self.stride + column;
                let strip = Strip {
                    lhs: lhs.data.as_ptr().wrapping_add(part.start),
                    row_starts,
                    segments: segment_starts,
                    run: part.len(),
                    rhs: rhs.address(panel, block_rows.start),
                    next_rhs: self.next_rhs(rhs, panel, &block_rows, rows.len(), &panels).cast(),
                    next_bytes: block_rows.len() * rhs.width_of(panel) * size_of::<R>(),
                    column,
                    k_start,
                    k: lhs.k(),
                    columns: rhs.columns_of(panel),
                    output: self.output.as_ptr().wrapping_add(element),
                    stride: self.stride,
                    epilogue: is_last.then(|| self.epilogue.starting_at(column, element)),
                };
                kernel(&strip);
                if is_last {
                    // SAFETY: the strip has just been written, and by this task alone.
                    unsafe { self.finish_activation(element, rows.len(), strip.columns) }
                }
            }
            k_start = k_end;
        }
    }

    /// The weights that a task of `rows` by `panels` reads after `block_rows` of `panel`, to be prefetched.
    fn next_rhs<R>(
        &self,
        rhs: &Panels<R>,
        panel: usize,
        block_rows: &Range<usize>,
        rows: usize,
        panels: &Range<usize>,
    ) -> *const R {
        if panel + 1 < panels.end {
            rhs.address(panel + 1, block_rows.start)
        } else if block_rows.end < rhs.rows {
            rhs.address(panels.start, block_rows.end)
        } else if self.rhs_continues && panels.end == rhs.count() {
            rhs.data.as_ptr_range().end
        } else if rows > FETCH_BOUND_ROWS || panels.end < rhs.count() {
            rhs.address(panels.end % rhs.count(), 0)
        } else {
            rhs.address(panel, block_rows.start)
        }
    }

    /// Applies the activation to a block of the output, unless it is one that kernels apply in registers.
    ///
    /// # Safety
    /// The block must lie in the output and hold floats, and nothing else may use it.
    pub unsafe fn finish_activation(&self, element: usize, rows: usize, columns: usize) {
        const { assert!(size_of::<A>() == size_of::<f32>()) };
        if let Some(activation) = self.epilogue.activation.split().1 {
            let target = self.output.as_ptr().wrapping_add(element).cast::<f32>();
            // SAFETY: the caller's promise.
            unsafe {
                activation.map_block(self.isa, Block { source: target, target, rows, columns, stride: self.stride })
            }
        }
    }
}

type StripKernel<'k, L, R, A> = dyn Fn(&Strip<L, R, A>) + Sync + 'k;
