//! The microkernel for float32 times weights of 4, 8 or 16 bits. It widens a piece of a panel to float32, and runs the
//! float32 microkernel on that.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::encoding::{BlockScales, Encoding, PanelScales, for_rows_of_step};
use super::float::FloatKernel;
use super::interface::{Microkernel, Packing, Strip};
use super::pack::Source;
use crate::gemm::panels::Tile;
use crate::simd::{Fma, Integers};
use crate::threads::ParallelContext;

/// The weights that are widened at a time. They lie on the stack, and stay in the L1 cache.
const PIECE_LEN: usize = 8192;

#[repr(align(64))]
struct Piece {
    _weights: [f32; PIECE_LEN],
}

/// If the rows of its LHS have several segments, each must be whole steps.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct DequantizingKernel<S, E>(pub S, pub E);

impl<S: Integers, E: Encoding> Microkernel for DequantizingKernel<S, E> {
    type Lhs = f32;
    type Rhs = u32;
    type Acc = f32;
    type Params<'a> = Option<&'a BlockScales<'a>>;

    const TILE: Tile = FloatKernel::<Fma<S>>::TILE;

    #[inline(never)]
    unsafe fn run(self, strip: &Strip<f32, u32, f32>, scales: Option<&BlockScales>) {
        assert!(strip.segments.len() == 1 || strip.run.is_multiple_of(E::STEP));
        let (mut storage, scales) =
            (MaybeUninit::<Piece>::uninit(), PanelScales::of::<E>(scales, strip.k, strip.column));
        let (widened, width) = (storage.as_mut_ptr().cast::<f32>(), Self::TILE.padded(strip.columns));
        let (piece_rows, row_bytes) = (PIECE_LEN / Self::TILE.columns, width * size_of::<u32>());
        let pieces = || (0..strip.run.max(1)).step_by(piece_rows);
        for (segment, within) in (0..strip.segments.len()).flat_map(|segment| pieces().map(move |at| (segment, at))) {
            let (run, start) = (piece_rows.min(strip.run - within), segment * strip.run + within);
            let (k_start, Strip { row_starts, column, k, columns, output, stride, .. }) =
                (strip.k_start + start, *strip);
            let piece = Strip {
                lhs: strip.lhs.wrapping_add(within),
                segments: &strip.segments[segment..=segment],
                run,
                rhs: widened.cast_const(),
                next_rhs: strip.next_rhs.wrapping_add(E::rows(start) * row_bytes),
                next_bytes: E::rows(run) * row_bytes,
                k_start,
                epilogue: strip.epilogue.filter(|_| start + run == strip.segments.len() * strip.run),
                row_starts,
                column,
                k,
                columns,
                output,
                stride,
            };
            // SAFETY: the caller's promise; blocks of K start on a step, and the storage holds `piece_rows` rows.
            unsafe {
                let source = strip.rhs.add(E::rows(start) * width);
                self.0.vectorize(
                    #[inline(always)]
                    || self.widen(source, scales, k_start..k_start + run, width, widened),
                );
                FloatKernel(Fma(self.0)).run(&piece, ());
            }
        }
    }
}

impl<S: Integers, E: Encoding> Packing for DequantizingKernel<S, E> {
    const LHS_GROUP: usize = 1;

    fn rhs_rows(k: usize) -> usize {
        E::rows(k)
    }

    fn pack(self, parallel: ParallelContext, weights: &Source, storage: &mut [u8]) {
        E::pack(self.0, parallel, weights, storage)
    }
}

impl<S: Integers, E: Encoding> DequantizingKernel<S, E> {
    /// Writes these `rows` of a panel as float32, and those up to the end of their last step.
    ///
    /// # Safety
    /// They must start at `source`, on a step, and as many rows of `width` be writable at `target`.
    #[inline(always)]
    unsafe fn widen(
        self,
        mut source: *const u32,
        scales: PanelScales,
        rows: Range<usize>,
        width: usize,
        mut target: *mut f32,
    ) {
        let s = self.0;
        // SAFETY: the caller's promise.
        unsafe {
            for k in rows.step_by(E::STEP) {
                for column in (0..width).step_by(S::LANES) {
                    let (scale, shift) =
                        if E::QUANTIZED { scales.load(s, width, k, column) } else { (s.splat(1.0), None) };
                    let shift = shift.unwrap_or(s.splat(0.0));
                    for_rows_of_step!(E, |row| {
                        let weights = E::weights(s, source, width, row, column);
                        let weights = if E::QUANTIZED { s.mul(s.add(weights, shift), scale) } else { weights };
                        s.store(target.add(row * width + column), weights)
                    });
                }
                (source, target) = (source.add(E::WORDS * width), target.add(E::STEP * width));
            }
        }
    }
}
