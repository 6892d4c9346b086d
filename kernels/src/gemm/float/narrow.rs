//! The GEMM for columns too few to fill a vector, such as a network's last layer has. The vectors run along K.

use std::ops::Range;

use super::gemv::store_row;
use crate::gemm::driver::Gemm;
use crate::gemm::lhs::{Lhs, MAX_SEGMENTS};
use crate::gemm::panels::Tile;
use crate::gemm::tasks::MAX_TASK_ROWS;
use crate::simd::{Simd, dispatch};

const MAX_COLUMNS: usize = 4;
/// The rows that share each load of weights.
const ROWS: usize = 4;
/// The items of a run between two cancellation checks.
const CHECKED_K: usize = 4096;

/// `weights` are column after column.
pub(super) fn run(gemm: &Gemm<f32, f32>, weights: &[f32]) {
    let tile = Tile { rows: ROWS, columns: MAX_COLUMNS, lanes: 1 };
    assert!(gemm.n <= MAX_COLUMNS);
    // SAFETY: no two tasks share a row.
    gemm.for_each_task(tile, &|rows, _| unsafe { run_task(gemm, weights, rows) });
}

/// # Safety
/// Nothing else may use these rows of the output.
unsafe fn run_task(gemm: &Gemm<f32, f32>, weights: &[f32], rows: Range<usize>) {
    let (&Gemm { isa, lhs, k, n, stride, .. }, mut check) = (gemm, gemm.parallel.cancellation_check());
    let (mut starts, mut segments, mut sums) =
        ([0; MAX_TASK_ROWS], [0; MAX_SEGMENTS], [[0.0; MAX_COLUMNS]; MAX_TASK_ROWS]);
    // Rows past the last are read at the start of the data, and dropped.
    lhs.rows.fill(rows.start, &mut starts[..rows.len()]);
    for first in (0..lhs.segments.len()).step_by(MAX_SEGMENTS) {
        let segments = &mut segments[..MAX_SEGMENTS.min(lhs.segments.len() - first)];
        lhs.segments.fill(first, segments);
        for start in (0..lhs.run).step_by(CHECKED_K) {
            let part = start..lhs.run.min(start + CHECKED_K);
            let tiles = starts.as_chunks().0.iter().zip(sums.as_chunks_mut::<ROWS>().0).take(rows.len().div_ceil(ROWS));
            let cost = ROWS * n * segments.len() * part.len().div_ceil(isa.lanes());
            dispatch!(isa, |s| for (starts, sums) in tiles.take_while(|_| check.should_continue(cost)) {
                for column in 0..n {
                    let weights = &weights[column * k + first * lhs.run..];
                    for (sums, sum) in sums.iter_mut().zip(dot(s, lhs, starts, segments, part.clone(), weights)) {
                        sums[column] += sum;
                    }
                }
            });
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        dispatch!(isa, |s| for (row, sums) in rows.clone().zip(&sums) {
            store_row(s, gemm, &sums[..n], row, 0)
        });
        let (height, width) = if stride == n { (1, rows.len() * n) } else { (rows.len(), n) };
        gemm.finish_activation(rows.start * stride, height, width);
    }
}

/// The dot products of one column with the same `part` of these segments of some rows.
#[inline(always)]
fn dot<S: Simd>(
    s: S,
    lhs: &Lhs,
    starts: &[usize; ROWS],
    segments: &[usize],
    part: Range<usize>,
    weights: &[f32],
) -> [f32; ROWS] {
    let (mut sums, run) = ([s.splat(0.0); ROWS], part.len());
    for (segment, weights) in segments.iter().zip(weights.chunks_exact(lhs.run)) {
        let weights = &weights[part.start..][..run];
        let rows: [_; ROWS] = std::array::from_fn(|row| &lhs.data[starts[row] + segment + part.start..][..run]);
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
