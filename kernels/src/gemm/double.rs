//! The GEMM for float64. Few models have one, so it is plain loops that the compiler vectorizes.

use crate::simd::{Isa, Simd, dispatch};
use crate::threads::ParallelContext;

const TILE_ROWS: usize = 6;
/// A tile is two vectors wide, which is as many columns as a vector has lanes of float32.
const MAX_COLUMNS: usize = 16;
/// A panel of so many rows stays in the L1 cache.
const K_BLOCK: usize = 128;
const TASK_ROWS: usize = 16 * TILE_ROWS;

/// Sets `output` to `lhs × rhs`. All are row-major, and `rhs` is `[k, n]`. Each sum is taken in the order of `k`.
pub fn gemm_f64(isa: Isa, parallel: ParallelContext, lhs: &[f64], rhs: &[f64], [k, n]: [usize; 2], output: &mut [f64]) {
    parallel.for_each_chunk(output, TASK_ROWS.saturating_mul(n), &|start, output| {
        output.fill(0.0);
        let lhs = &lhs[start / n * k..][..output.len() / n * k];
        dispatch!(isa, |s| multiply(s, parallel, lhs, rhs, [k, n], output));
    });
}

#[inline(always)]
fn multiply<S: Simd>(
    _: S,
    parallel: ParallelContext,
    lhs: &[f64],
    rhs: &[f64],
    [k, n]: [usize; 2],
    output: &mut [f64],
) {
    let (mut panel, mut check) = ([[0.0; MAX_COLUMNS]; K_BLOCK], parallel.cancellation_check());
    for first in (0..k).step_by(K_BLOCK) {
        let panel = &mut panel[..K_BLOCK.min(k - first)];
        for column in (0..n).step_by(S::LANES) {
            if !check.should_continue(TASK_ROWS * K_BLOCK) {
                return;
            }
            let width = S::LANES.min(n - column);
            for (packed, row) in panel.iter_mut().zip(rhs[first * n..].chunks(n)) {
                copy::<S>(packed, &row[column..], width);
            }
            for (output, lhs) in output.chunks_mut(TILE_ROWS * n).zip(lhs.chunks(TILE_ROWS * k)) {
                let mut sums = [[0.0; MAX_COLUMNS]; TILE_ROWS];
                // A short tile repeats its first row.
                let mut rows = [&lhs[first..][..panel.len()]; TILE_ROWS];
                for (index, (output, lhs)) in output.chunks(n).zip(lhs.chunks(k)).enumerate() {
                    copy::<S>(&mut sums[index], &output[column..], width);
                    rows[index] = &lhs[first..][..panel.len()];
                }
                for (output, sums) in output.chunks_mut(n).zip(&accumulate::<S>(sums, rows, panel)) {
                    copy::<S>(&mut output[column..], sums, width);
                }
            }
        }
    }
}

/// Without a call, where the width is a whole tile's.
#[inline(always)]
fn copy<S: Simd>(to: &mut [f64], from: &[f64], width: usize) {
    if width == S::LANES {
        to[..S::LANES].copy_from_slice(&from[..S::LANES])
    } else {
        to[..width].copy_from_slice(&from[..width])
    }
}

type Sums = [[f64; MAX_COLUMNS]; TILE_ROWS];

#[inline(always)]
fn accumulate<S: Simd>(start: Sums, rows: [&[f64]; TILE_ROWS], panel: &[[f64; MAX_COLUMNS]]) -> Sums {
    let [mut a, mut b, mut c, mut d, mut e, mut f] = start;
    for (index, weights) in panel.iter().enumerate() {
        // Apart, so that each row stays in registers.
        macro_rules! step {
            ($($sums:ident $row:literal),*) => {$(
                let value = rows[$row][index];
                for column in 0..S::LANES {
                    $sums[column] += value * weights[column];
                }
            )*};
        }
        step!(a 0, b 1, c 2, d 3, e 4, f 5);
    }
    [a, b, c, d, e, f]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{on_every_isa, random_floats};

    #[test]
    fn sums_equal_those_taken_in_order() {
        for (isa, [m, k, n]) in
            on_every_isa([[1, 1, 1], [7, 0, 3], [6, 128, 16], [13, 300, 37], [200, 5, 9]].into_iter())
        {
            let [lhs, rhs] = [m * k, k * n].map(|len| Vec::from_iter(random_floats(len, 1).into_iter().map(f64::from)));
            let sum = |at: usize| (0..k).fold(0.0, |sum, i| sum + lhs[at / n * k + i] * rhs[i * n + at % n]);
            let mut output = vec![f64::NAN; m * n];
            gemm_f64(isa, ParallelContext::default(), &lhs, &rhs, [k, n], &mut output);
            assert_eq!(output, Vec::from_iter((0..m * n).map(sum)));
        }
    }
}
