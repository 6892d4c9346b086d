//! The microkernel for uint8 times int8, over any instruction that sums four such products into a 32-bit lane.
//!
//! A step takes four bytes of each LHS row, and a row of the panel, whose items are four weights of their column. The
//! sums are exact. `pmaddubsw` saturates at 16 bits, so the rare rows of a panel that could get there are marked when they
//! are packed, and multiplied in two halves.

use super::interface::{Microkernel, Strip};
use super::tile::{Prefetch, TileKernel, UNROLL, run_tiles};
use crate::gemm::panels::Tile;
use crate::simd::{I32, Int8Dot, Integers, Simd};

/// The rows of its output must be whole vectors.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct Int8Kernel<D>(pub D);

impl<D: Int8Dot> Microkernel for Int8Kernel<D> {
    type Lhs = u8;
    type Rhs = u32;
    type Acc = i32;
    /// For each step of the strip, whether it could saturate; or nothing, if none could.
    type Params<'a> = &'a [u8];

    const TILE: Tile = Tile::of::<D::Simd>(D::TILE_ROWS);

    unsafe fn run(self, strip: &Strip<u8, u32, i32>, marks: &[u8]) {
        // SAFETY: the caller's promise.
        unsafe { run_tiles(self, strip, marks) }
    }
}

impl<D: Int8Dot> TileKernel for Int8Kernel<D> {
    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    unsafe fn tile<const ROWS: usize, const VECTORS: usize>(
        self,
        strip: &Strip<u8, u32, i32>,
        mut marks: &[u8],
        first_row: usize,
        row_starts: &[usize; ROWS],
        prefetch: &mut Prefetch,
    ) {
        let (s, lanes, run) = (self.0.simd(), D::Simd::LANES, strip.run);
        let (mut sums, mut rhs, width) = ([[s.splat_i32(0); VECTORS]; ROWS], strip.rhs, VECTORS * lanes);
        let has_marks = D::SATURATES && !marks.is_empty();
        // SAFETY: the caller's promise; `k` stays under `run`, and the panel has a row for each.
        unsafe {
            let output = strip.output.add(first_row * width);
            if strip.k_start > 0 {
                for (at, sum) in sums.as_flattened_mut().iter_mut().enumerate() {
                    *sum = s.load_i32(output.add(at * lanes), lanes);
                }
            }
            for &segment in strip.segments {
                let (lhs, mut k) = (strip.lhs_rows(row_starts, segment), 0);
                while !has_marks && k + UNROLL <= run {
                    prefetch.advance(s);
                    for step in 0..UNROLL {
                        self.step::<ROWS, VECTORS, false>(&mut sums, &lhs, k + step, rhs.add(step * width));
                    }
                    (k, rhs) = (k + UNROLL, rhs.add(UNROLL * width));
                }
                while k < run {
                    if has_marks && k % UNROLL == 0 {
                        prefetch.advance(s);
                    }
                    if has_marks && marks[k] != 0 {
                        self.step::<ROWS, VECTORS, true>(&mut sums, &lhs, k, rhs);
                    } else {
                        self.step::<ROWS, VECTORS, false>(&mut sums, &lhs, k, rhs);
                    }
                    (k, rhs) = (k + 1, rhs.add(width));
                }
                marks = if has_marks { &marks[run..] } else { marks };
            }
            for (at, &sum) in sums.as_flattened().iter().enumerate() {
                s.store_i32(output.add(at * lanes), lanes, sum);
            }
        }
    }
}

impl<D: Int8Dot> Int8Kernel<D> {
    /// # Safety
    /// Step `k` of each LHS row must be readable, and `VECTORS` vectors at `rhs`.
    #[inline(always)]
    unsafe fn step<const ROWS: usize, const VECTORS: usize, const IN_HALVES: bool>(
        self,
        sums: &mut [[I32<D>; VECTORS]; ROWS],
        lhs: &[*const u8; ROWS],
        k: usize,
        rhs: *const u32,
    ) {
        let s = self.0.simd();
        let halves: &[u32] = if IN_HALVES { &[0x00ff_00ff, 0xff00_ff00] } else { &[!0] };
        for &half in halves {
            let mut weights = [s.splat_i32(0); VECTORS];
            // SAFETY: the caller's promise.
            unsafe {
                for (vector, weights) in weights.iter_mut().enumerate() {
                    *weights = s.and_i32(s.load_i32(rhs.add(vector * D::Simd::LANES).cast(), D::Simd::LANES), half);
                }
                for (sums, row) in sums.iter_mut().zip(lhs) {
                    let values = s.splat_i32(row.add(4 * k).cast::<i32>().read_unaligned());
                    for (sum, &weights) in sums.iter_mut().zip(&weights) {
                        *sum = self.0.dot(values, weights, *sum);
                    }
                    for &sum in &*sums {
                        self.0.schedule_barrier(sum);
                    }
                }
            }
        }
    }
}
