//! The microkernel for operands whose scales change along K. Each segment of the LHS is one block of
//! [a quantized row](crate::quantize::rows). Its integer sums are exact, and are added to the float output as
//!
//! `(sum + row's term × column's term) × row's scale × column's scale`.

use super::interface::{Microkernel, Strip};
use super::tile::{CACHE_LINE, Prefetch, TileKernel, UNROLL, run_tiles};
use crate::gemm::panels::Tile;
use crate::quantize::linear::in_each_byte;
use crate::quantize::rows::BLOCK_ALIGNMENT;
use crate::simd::{I32, Int8Dot, Integers, Simd};

/// The steps that every block has a multiple of.
const STEPS: usize = BLOCK_ALIGNMENT / 4;

/// With `SIGNED_LHS`, the weights are unsigned, and their terms are zero points. Otherwise the weights are signed and
/// cannot saturate, and their terms are their sums. A byte of the panel holds weights of `8 / BITS` successive steps.
///
/// The rows of its output must be whole vectors.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct BlockwiseKernel<D, const SIGNED_LHS: bool, const BITS: usize>(pub D);

/// The scales and terms of one panel, each with a row for each block of weights.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct BlockTerms {
    pub scales: ColumnScales,
    /// The bytes from these scales to those of the next panel, which are prefetched.
    pub panel_bytes: usize,
    pub terms: ColumnTerms,
    /// A block of weights spans two to this power segments.
    pub span: u32,
    /// Whether the products could saturate.
    pub in_halves: bool,
}

#[derive(Clone, Copy)]
pub(in crate::gemm) enum ColumnScales {
    F32(*const f32),
    /// Only with a signed LHS.
    F16(*const u16),
}

#[derive(Clone, Copy)]
pub(in crate::gemm) enum ColumnTerms {
    Same(f32),
    Matrix(*const f32),
}

impl<D: Int8Dot, const SIGNED_LHS: bool, const BITS: usize> Microkernel for BlockwiseKernel<D, SIGNED_LHS, BITS> {
    type Lhs = u8;
    type Rhs = u32;
    type Acc = f32;
    type Params<'a> = &'a BlockTerms;

    const TILE: Tile = Tile::of::<D::Simd>(match () {
        // Narrow weights are unpacked by each tile, which pays only for a few rows.
        () if BITS < 8 => 4,
        () if Self::keeps_totals(1) => D::TILE_ROWS / 2,
        () => D::TILE_ROWS,
    });

    unsafe fn run(self, strip: &Strip<u8, u32, f32>, terms: &BlockTerms) {
        // SAFETY: the caller's promise.
        unsafe { run_tiles(self, strip, terms) }
    }
}

impl<D: Int8Dot, const SIGNED_LHS: bool, const BITS: usize> TileKernel for BlockwiseKernel<D, SIGNED_LHS, BITS> {
    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    unsafe fn tile<const ROWS: usize, const VECTORS: usize>(
        self,
        strip: &Strip<u8, u32, f32>,
        terms: &BlockTerms,
        first_row: usize,
        row_starts: &[usize; ROWS],
        prefetch: &mut Prefetch,
    ) {
        let (s, lanes, run) = (self.0.simd(), D::Simd::LANES, strip.run);
        let (mut rhs, width, terms) = (strip.rhs, VECTORS * lanes, *terms);
        let first_block = if strip.k_start == 0 { 0 } else { strip.k_start / run };
        // SAFETY: the caller's promise; a block has `run` steps and then its trailer, and the terms have a row for each.
        unsafe {
            let output = strip.output.add(first_row * width);
            let mut totals = [[s.splat(0.0); VECTORS]; ROWS];
            for (at, total) in totals.as_flattened_mut().iter_mut().enumerate() {
                match (const { Self::keeps_totals(ROWS) }, strip.k_start) {
                    (false, 0) => s.store(output.add(at * lanes), *total),
                    (true, 1..) => *total = s.load(output.add(at * lanes)),
                    _ => {}
                }
            }
            let floats = if const { Self::keeps_totals(ROWS) } { totals.as_mut_ptr().cast() } else { output };
            for (block, &segment) in (first_block..).zip(strip.segments) {
                let (lhs, mut sums) = (strip.lhs_rows(row_starts, segment), [[s.splat_i32(0); VECTORS]; ROWS]);
                let mut k = 0;
                loop {
                    if k % UNROLL == STEPS {
                        prefetch.advance(s);
                    }
                    if const { D::SATURATES && SIGNED_LHS && BITS == 8 } && terms.in_halves {
                        for step in 0..STEPS {
                            self.step::<ROWS, VECTORS, true>(&mut sums, &lhs, k, step, rhs);
                        }
                    } else {
                        for step in 0..STEPS {
                            self.step::<ROWS, VECTORS, false>(&mut sums, &lhs, k, step, rhs);
                        }
                    }
                    (k, rhs) = (k + STEPS, rhs.add(STEPS * BITS / 8 * width));
                    if k >= run {
                        break;
                    }
                }
                let at = (block >> terms.span) * width;
                let scales = &self.scales::<VECTORS>(&terms, at);
                // What the instruction takes off unsigned values is made up for in their zero points.
                let offset = D::UNSIGNED_OFFSET as f32;
                match terms.terms {
                    ColumnTerms::Same(term) if SIGNED_LHS => {
                        let term = s.splat(term - offset);
                        self.accumulate(
                            &sums,
                            &lhs,
                            run,
                            scales,
                            floats,
                            #[inline(always)]
                            |sum, of_row, _| s.add(sum, s.mul(of_row, term)),
                        );
                    }
                    ColumnTerms::Same(_) => unreachable!("sums of weights differ"),
                    ColumnTerms::Matrix(terms) => {
                        self.accumulate(
                            &sums,
                            &lhs,
                            run,
                            scales,
                            floats,
                            #[inline(always)]
                            |sum, of_row, vector| {
                                let of_column = s.load(terms.add(at + vector * lanes));
                                match (D::UNSIGNED_OFFSET, SIGNED_LHS) {
                                    (0, _) => s.mul_add(of_row, of_column, sum),
                                    (_, true) => s.mul_add(of_row, s.sub(of_column, s.splat(offset)), sum),
                                    (_, false) => s.mul_add(s.add(of_row, s.splat(offset)), of_column, sum),
                                }
                            },
                        );
                    }
                }
            }
            if const { Self::keeps_totals(ROWS) } {
                for (at, &total) in totals.as_flattened().iter().enumerate() {
                    s.store(output.add(at * lanes), total);
                }
            }
        }
    }
}

type F32<D> = <<D as Int8Dot>::Simd as Simd>::F32;

impl<D: Int8Dot, const SIGNED_LHS: bool, const BITS: usize> BlockwiseKernel<D, SIGNED_LHS, BITS> {
    /// Whether the float totals stay in registers too, in a tile of half the height. That pays for the short blocks of
    /// MatMulNBits, where there are 32 registers.
    const fn keeps_totals(rows: usize) -> bool {
        SIGNED_LHS && D::Simd::TILE_VECTORS == 4 && rows <= D::TILE_ROWS / 2
    }

    /// # Safety
    /// The panel must have a row of scales from `at` on.
    #[inline(always)]
    unsafe fn scales<const VECTORS: usize>(self, terms: &BlockTerms, at: usize) -> [F32<D>; VECTORS] {
        let (s, lanes) = (self.0.simd(), D::Simd::LANES);
        let mut scales = [s.splat(0.0); VECTORS];
        // SAFETY: the caller's promise.
        unsafe {
            let (row, bytes) = match terms.scales {
                ColumnScales::F16(all) if SIGNED_LHS => {
                    for (vector, scales) in scales.iter_mut().enumerate() {
                        *scales = s.load_f16(all.add(at + vector * lanes));
                    }
                    (all.add(at).cast::<u8>(), 2 * VECTORS * lanes)
                }
                ColumnScales::F16(_) => unreachable!("rounded weights have float32 scales"),
                ColumnScales::F32(all) => {
                    for (vector, scales) in scales.iter_mut().enumerate() {
                        *scales = s.load(all.add(at + vector * lanes));
                    }
                    (all.add(at).cast(), 4 * VECTORS * lanes)
                }
            };
            for line in (0..if BITS < 8 { bytes } else { 0 }).step_by(CACHE_LINE) {
                s.prefetch(row.wrapping_add(terms.panel_bytes + line));
            }
        }
        scales
    }

    /// Adds the products of step `k + step`. The weights of step `k` start at `rhs`.
    ///
    /// # Safety
    /// That step of each LHS row and of the panel must be readable.
    #[inline(always)]
    unsafe fn step<const ROWS: usize, const VECTORS: usize, const IN_HALVES: bool>(
        self,
        sums: &mut [[I32<D>; VECTORS]; ROWS],
        lhs: &[*const u8; ROWS],
        k: usize,
        step: usize,
        rhs: *const u32,
    ) {
        let (s, lanes) = (self.0.simd(), D::Simd::LANES);
        let mut weights = [s.splat_i32(0); VECTORS];
        // SAFETY: the caller's promise.
        unsafe {
            for (vector, weights) in weights.iter_mut().enumerate() {
                let packed = s.load_i32(rhs.add((step * BITS / 8 * VECTORS + vector) * lanes).cast(), lanes);
                *weights = s.and_i32(s.shift_right_i32(packed, step * BITS % 8), in_each_byte(u8::MAX >> (8 - BITS)));
            }
            for (sums, row) in sums.iter_mut().zip(lhs) {
                let values = s.splat_i32(row.add(4 * (k + step)).cast::<i32>().read_unaligned());
                for (sum, &weights) in sums.iter_mut().zip(&weights) {
                    let (unsigned, signed) = if SIGNED_LHS { (weights, values) } else { (values, weights) };
                    *sum = if IN_HALVES {
                        self.0.exact_dot(unsigned, signed, *sum)
                    } else {
                        self.0.dot(unsigned, signed, *sum)
                    };
                }
                for &sum in &*sums {
                    self.0.schedule_barrier(sum);
                }
            }
        }
    }

    /// Scales one block's sums and adds them to the output. `correct(sum, row's term, vector)` takes off zero points.
    ///
    /// # Safety
    /// Each LHS row must have a trailer after `run` steps, and the tile be writable at `output`.
    #[inline(always)]
    unsafe fn accumulate<const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &[[I32<D>; VECTORS]; ROWS],
        lhs: &[*const u8; ROWS],
        run: usize,
        scales: &[F32<D>; VECTORS],
        output: *mut f32,
        correct: impl Fn(F32<D>, F32<D>, usize) -> F32<D>,
    ) {
        let (s, lanes) = (self.0.simd(), D::Simd::LANES);
        for row in 0..ROWS {
            // SAFETY: the caller's promise.
            unsafe {
                let [scale, term] = lhs[row].add(4 * run).cast::<[f32; 2]>().read_unaligned();
                for (vector, &sum) in sums[row].iter().enumerate() {
                    let total = output.add((row * VECTORS + vector) * lanes);
                    let centred = correct(s.i32_to_f32(sum), s.splat(term), vector);
                    let scale = s.mul(s.splat(scale), scales[vector]);
                    s.store(total, s.mul_add(centred, scale, s.load(total)));
                }
            }
        }
    }
}
