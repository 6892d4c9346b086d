//! The microkernel for uint8 times int8, over any instruction that sums four such products into a 32-bit lane.
//!
//! Its sums are exact. `pmaddubsw` saturates at 16 bits, so the rare rows of a panel that could get there are marked when
//! they are packed, and multiplied in two halves.

use bytemuck::cast_slice_mut;

use super::interface::{Microkernel, Strip};
use super::store::{Int8Terms, store_i32};
use super::tile::{Prefetch, TileKernel, UNROLL, run_tiles};
use crate::gemm::panels::Tile;
use crate::simd::{Integers, Simd};
use crate::threads::{Disjoint, ParallelContext};

/// Two weights of one sign whose sizes add up to more than this can take a sum of products past 16 bits.
const MAX_SAFE_PAIR: i32 = i16::MAX as i32 / u8::MAX as i32;

/// Quantized values, which are `u8` or `i8`.
#[derive(Clone, Copy)]
pub struct Int8Slice<'a> {
    /// Their bits.
    pub bits: &'a [u8],
    /// Whether they are `i8`.
    pub signed: bool,
}

impl Int8Slice<'_> {
    /// What each is XORed with to become signed, or unsigned. That moves it by 128 if it is of the other kind.
    pub(in crate::gemm) fn flip_to(self, signed: bool) -> u8 {
        if self.signed == signed { 0 } else { 0x80 }
    }
}

pub(in crate::gemm) type I32<D> = <<D as Int8Dot>::Simd as Integers>::I32;

/// An instruction for [`Int8Kernel`]. A value of the type proves that the processor has it.
pub(in crate::gemm) trait Int8Dot: Copy + Sync {
    type Simd: Integers;
    /// See [`Integers::DOT_SATURATES`].
    const SATURATES: bool = false;
    /// As many rows as leave registers for the instruction's operands.
    const TILE: Tile = Tile::of::<Self::Simd>(6);

    fn simd(self) -> Self::Simd;

    /// As [`Simd::vectorize`], with the instruction's processor feature.
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R;

    /// As [`Integers::dot_u8_i8`].
    fn dot(self, unsigned: I32<Self>, signed: I32<Self>, sums: I32<Self>) -> I32<Self>;
}

/// What an instruction set can do without an extension for int8.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct BaselineDot<S>(pub S);

impl<S: Integers> Int8Dot for BaselineDot<S> {
    type Simd = S;
    const SATURATES: bool = S::DOT_SATURATES;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    fn dot(self, unsigned: S::I32, signed: S::I32, sums: S::I32) -> S::I32 {
        self.0.dot_u8_i8(unsigned, signed, sums)
    }
}

#[derive(Clone, Copy)]
pub(in crate::gemm) struct Int8Kernel<D>(pub D);

impl<D: Int8Dot> Microkernel for Int8Kernel<D> {
    type Lhs = [u8; 4];
    type Rhs = [i8; 4];
    type Acc = i32;
    /// Row-major. Unsigned ones are made signed.
    type Weights<'a> = Int8Slice<'a>;
    type Params<'a> = &'a Int8Terms<'a>;

    const TILE: Tile = D::TILE;
    const LHS_GROUP: usize = 4;

    /// For each row of each panel, whether it could saturate.
    fn trailer_bytes(k: usize, n: usize) -> usize {
        if D::SATURATES { Self::TILE.panel_count(n).saturating_mul(Self::rhs_rows(k)) } else { 0 }
    }

    fn pack(self, parallel: ParallelContext, weights: Int8Slice, [k, n]: [usize; 2], storage: &mut [u8]) {
        assert!(weights.bits.len() == k * n && storage.len() == self.packed_bytes(k, n));
        let (panels, flags) = storage.split_at_mut(storage.len() - Self::trailer_bytes(k, n));
        let (rows, flags, flip) = (Self::rhs_rows(k), Disjoint::new(flags), weights.flip_to(true));
        parallel.for_each_chunk(cast_slice_mut::<_, u32>(panels), rows * Self::TILE.columns, &|start, panel| {
            let (first, columns) = (start / rows, Self::TILE.columns.min(n - start / rows));
            self.0.vectorize(
                #[inline(always)]
                || {
                    for (row, quads) in panel.chunks_exact_mut(Self::TILE.padded(columns)).enumerate() {
                        quads.fill(0);
                        for k in 4 * row..k.min(4 * row + 4) {
                            for (quad, byte) in quads.iter_mut().zip(&weights.bits[k * n + first..][..columns]) {
                                *quad |= u32::from(byte ^ flip) << (k % 4 * 8);
                            }
                        }
                        if D::SATURATES {
                            // SAFETY: each panel has its own flags.
                            let flag = unsafe { flags.slice(first / Self::TILE.columns * rows + row, 1) };
                            flag[0] = could_saturate(quads).into();
                        }
                    }
                },
            );
        });
    }

    unsafe fn run(self, strip: &Strip<[u8; 4], [i8; 4], i32>, terms: &Int8Terms) {
        // SAFETY: the caller's promise.
        unsafe { run_tiles(self, strip, terms) }
    }
}

#[inline(always)]
fn could_saturate(quads: &[u32]) -> bool {
    let mut largest = 0;
    for &quad in quads {
        let weight = |place: u32| (quad << (24 - 8 * place)) as i32 >> 24;
        largest = largest.max((weight(0) + weight(1)).abs()).max((weight(2) + weight(3)).abs());
    }
    largest > MAX_SAFE_PAIR
}

impl<D: Int8Dot> TileKernel for Int8Kernel<D> {
    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    unsafe fn tile<const ROWS: usize, const VECTORS: usize>(
        self,
        strip: &Strip<[u8; 4], [i8; 4], i32>,
        terms: &Int8Terms,
        first_row: usize,
        row_starts: &[usize; ROWS],
        prefetch: &mut Prefetch,
    ) {
        let (s, width, run) = (self.0.simd(), VECTORS * D::Simd::LANES, strip.run);
        let (mut sums, mut rhs) = ([[s.splat_i32(0); VECTORS]; ROWS], strip.rhs);
        let mut flags = if D::SATURATES {
            &strip.trailer[strip.column / Self::TILE.columns * strip.k + strip.k_start..]
        } else {
            &[]
        };
        strip.prefetch_output::<_, ROWS, VECTORS>(s, first_row);
        // SAFETY: the caller's promise; `k` stays under `run`, and the panel has a row for each.
        unsafe {
            for &segment in strip.segments {
                let (lhs, mut k) = (strip.lhs_rows(row_starts, segment), 0);
                while !D::SATURATES && k + UNROLL <= run {
                    prefetch.advance(s);
                    for step in 0..UNROLL {
                        self.step(&mut sums, &lhs, k + step, rhs.add(step * width), None);
                    }
                    (k, rhs) = (k + UNROLL, rhs.add(UNROLL * width));
                }
                while k < run {
                    if D::SATURATES && k % UNROLL == 0 {
                        prefetch.advance(s);
                    }
                    if D::SATURATES && flags[k] != 0 {
                        // One product alone always fits.
                        self.step(&mut sums, &lhs, k, rhs, Some(0x00ff_00ff));
                        self.step(&mut sums, &lhs, k, rhs, Some(0xff00_ff00));
                    } else {
                        self.step(&mut sums, &lhs, k, rhs, None);
                    }
                    (k, rhs) = (k + 1, rhs.add(width));
                }
                flags = if D::SATURATES { &flags[run..] } else { flags };
            }
            store_i32(s, strip, terms, first_row, sums)
        }
    }
}

impl<D: Int8Dot> Int8Kernel<D> {
    /// Adds the products of item `k` of each LHS row, and a row of the panel. `mask` keeps only some bytes of that.
    ///
    /// # Safety
    /// Those items must be readable, and `VECTORS` vectors at `rhs`.
    #[inline(always)]
    unsafe fn step<const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut [[I32<D>; VECTORS]; ROWS],
        lhs: &[*const [u8; 4]; ROWS],
        k: usize,
        rhs: *const [i8; 4],
        mask: Option<u32>,
    ) {
        let s = self.0.simd();
        let mut weights = [s.splat_i32(0); VECTORS];
        // SAFETY: the caller's promise; panels are aligned as `u32`, or packing would have failed.
        unsafe {
            for (vector, weights) in weights.iter_mut().enumerate() {
                *weights = s.load_i32(rhs.add(vector * D::Simd::LANES).cast(), D::Simd::LANES);
                if let Some(mask) = mask {
                    *weights = s.and_i32(*weights, mask);
                }
            }
            for (sums, row) in sums.iter_mut().zip(lhs) {
                let values = s.splat_i32(i32::from_le_bytes(row.add(k).read()));
                for (sum, &weights) in sums.iter_mut().zip(&weights) {
                    *sum = self.0.dot(values, weights, *sum);
                }
                for &sum in &*sums {
                    s.schedule_barrier(s.bits_as_f32(sum));
                }
            }
        }
    }
}
