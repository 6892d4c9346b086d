//! Columns too few to fill a vector, such as a network's last layer has. The vectors run along the depth.

use std::ops::Range;

use super::{Product, ROW_BLOCK, SEGMENT_BLOCK};
use crate::activation::Block;
use crate::isa::dispatch;
use crate::simd::Simd;
use crate::threads::ParallelContext;

/// The most columns of a narrow matrix.
const COLUMNS: usize = 4;
/// The rows that share each load of weights.
const ROWS: usize = 4;
/// A longer run is taken in parts, between which it can be interrupted.
const LONG_RUN: usize = 4096;

impl Product<'_> {
    /// # Safety
    /// The sizes must be as [`gemm`](super::gemm) checks them, and nothing else may use these rows of the output.
    pub(super) unsafe fn narrow_block(&self, parallel: ParallelContext, rows: Range<usize>) {
        let Product { left, right, stride, .. } = *self;
        let (mut starts, mut segments, mut sums) = ([0; ROW_BLOCK], [0; SEGMENT_BLOCK], [[0.0; COLUMNS]; ROW_BLOCK]);
        // Rows past the last are read at the start of the data, and dropped.
        left.rows.fill(rows.start, &mut starts[..rows.len()]);
        let mut check = parallel.cancellation_check();
        for first in (0..left.segments.len()).step_by(SEGMENT_BLOCK) {
            let segments = &mut segments[..SEGMENT_BLOCK.min(left.segments.len() - first)];
            left.segments.fill(first, segments);
            for start in (0..left.run).step_by(LONG_RUN) {
                let part = start..left.run.min(start + LONG_RUN);
                let tiles =
                    starts.as_chunks().0.iter().zip(sums.as_chunks_mut::<ROWS>().0).take(rows.len().div_ceil(ROWS));
                let cost = ROWS * right.columns * segments.len() * part.len().div_ceil(right.lanes);
                dispatch!(right.isa, |s| for (starts, sums) in tiles.take_while(|_| check.should_continue(cost)) {
                    for column in 0..right.columns {
                        let weights = &right.data[column * right.depth + first * left.run..];
                        for (sums, sum) in sums.iter_mut().zip(self.dot(s, starts, segments, part.clone(), weights)) {
                            sums[column] += sum;
                        }
                    }
                });
            }
        }
        dispatch!(right.isa, |s| for (row, sums) in rows.clone().zip(&sums) {
            // SAFETY: the caller's promise.
            unsafe { self.end_row(s, &sums[..right.columns], row, 0) }
        });
        if let Some(activation) = self.epilogue.activation.split().1 {
            let target = self.output.as_ptr().wrapping_add(rows.start * stride);
            let (rows, columns) =
                if stride == right.columns { (1, rows.len() * stride) } else { (rows.len(), right.columns) };
            // SAFETY: the block is what was just written.
            unsafe { activation.map_block(right.isa, Block { source: target, target, rows, columns, stride }) }
        }
    }

    #[inline(always)]
    fn dot<S: Simd>(
        &self,
        s: S,
        starts: &[usize; ROWS],
        segments: &[usize],
        part: Range<usize>,
        weights: &[f32],
    ) -> [f32; ROWS] {
        let (mut sums, run) = ([s.splat(0.0); ROWS], part.len());
        for (segment, weights) in segments.iter().zip(weights.chunks_exact(self.left.run)) {
            let weights = &weights[part.start..][..run];
            let rows: [_; ROWS] =
                std::array::from_fn(|row| &self.left.data[starts[row] + segment + part.start..][..run]);
            for k in (0..run).step_by(S::LANES) {
                for (sum, row) in sums.iter_mut().zip(rows) {
                    *sum = s.mul_add(s.read(&row[k..]), s.read(&weights[k..]), *sum);
                }
            }
        }
        let mut totals = [0.0; ROWS];
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = s.sum_of_lanes(sum);
        }
        totals
    }
}
