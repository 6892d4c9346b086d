//! The microkernels for float32 and for bf16: broadcast an item of the LHS, and multiply a row of the panel by it.
//!
//! A full tile is 6×64 on AVX-512 and 6×16 on NEON (24 of 32 registers), and 6×16 on AVX2 (12 of 16).

use super::interface::{Microkernel, Packing, Strip};
use super::pack::{Source, pack_bf16, pack_words};
use super::store::store_f32;
use super::tile::{Prefetch, TileKernel, UNROLL, run_tiles};
use crate::gemm::panels::Tile;
use crate::simd::{FloatDot, Simd, Vector};
use crate::threads::ParallelContext;

#[derive(Clone, Copy)]
pub(in crate::gemm) struct FloatKernel<D>(pub D);

impl<D: FloatDot> Microkernel for FloatKernel<D> {
    type Lhs = D::Operand;
    type Rhs = D::Operand;
    type Acc = f32;
    type Params<'a> = ();

    // An emulation need not be fast, and each row costs compile time.
    const TILE: Tile = Tile::of::<D::Simd>(if D::IS_EMULATED { 2 } else { 6 });

    unsafe fn run(self, strip: &Strip<D::Operand, D::Operand, f32>, _: ()) {
        // SAFETY: the caller's promise.
        unsafe { run_tiles(self, strip, ()) }
    }
}

impl<D: FloatDot> Packing for FloatKernel<D> {
    const LHS_GROUP: usize = if D::PAIRED { 2 } else { 1 };

    fn pack(self, parallel: ParallelContext, weights: &Source, storage: &mut [u8]) {
        let pack = if D::PAIRED { pack_bf16 } else { pack_words };
        pack(self.0.simd(), parallel, weights, storage)
    }
}

impl<D: FloatDot> TileKernel for FloatKernel<D> {
    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    unsafe fn tile<const ROWS: usize, const VECTORS: usize>(
        self,
        strip: &Strip<D::Operand, D::Operand, f32>,
        _: (),
        first_row: usize,
        row_starts: &[usize; ROWS],
        prefetch: &mut Prefetch,
    ) {
        let (s, width, run) = (self.0.simd(), VECTORS * D::Simd::LANES, strip.run);
        let (mut sums, mut rhs) = ([[s.splat(0.0); VECTORS]; ROWS], strip.rhs);
        // A narrow tile has too few sums to hide the latency of its multiply-adds, so odd steps get their own.
        let (is_narrow, mut odd_sums) = (const { 2 * VECTORS <= D::Simd::TILE_VECTORS }, sums);
        strip.prefetch_output::<_, ROWS, VECTORS>(s, first_row);
        // SAFETY: the caller's promise; `k` stays under `run`, and the panel has a row for each.
        unsafe {
            for &segment in strip.segments {
                let (lhs, mut k) = (strip.lhs_rows(row_starts, segment), 0);
                while k + UNROLL <= run {
                    prefetch.advance(s);
                    for step in (0..UNROLL).step_by(2) {
                        self.step(&mut sums, &lhs, k + step, rhs.add(step * width));
                        let odd = if is_narrow { &mut odd_sums } else { &mut sums };
                        self.step(odd, &lhs, k + step + 1, rhs.add((step + 1) * width));
                    }
                    (k, rhs) = (k + UNROLL, rhs.add(UNROLL * width));
                }
                while k < run {
                    self.step(&mut sums, &lhs, k, rhs);
                    (k, rhs) = (k + 1, rhs.add(width));
                }
            }
            if is_narrow {
                for (sum, &odd) in sums.as_flattened_mut().iter_mut().zip(odd_sums.as_flattened()) {
                    *sum = s.add(*sum, odd);
                }
            }
            store_f32(s, strip, first_row, sums)
        }
    }
}

impl<D: FloatDot> FloatKernel<D> {
    /// Adds the outer product of item `k` of each LHS row, and a row of the panel.
    ///
    /// # Safety
    /// Those items must be readable, and `VECTORS` vectors at `rhs`.
    #[inline(always)]
    unsafe fn step<const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut [[Vector<D>; VECTORS]; ROWS],
        lhs: &[*const D::Operand; ROWS],
        k: usize,
        rhs: *const D::Operand,
    ) {
        let s = self.0.simd();
        let mut weights = [s.splat(0.0); VECTORS];
        // SAFETY: the caller's promise; an operand is as large as a lane, and as aligned.
        unsafe {
            for (vector, weights) in weights.iter_mut().enumerate() {
                *weights = s.load(rhs.add(vector * D::Simd::LANES).cast());
            }
            for (sums, row) in sums.iter_mut().zip(lhs) {
                let value = s.splat(row.add(k).cast::<f32>().read());
                for (sum, &weights) in sums.iter_mut().zip(&weights) {
                    *sum = self.0.dot(value, weights, *sum);
                }
                for &sum in &*sums {
                    s.schedule_barrier(sum);
                }
            }
        }
    }
}
