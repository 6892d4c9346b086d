//! What becomes of a tile's sums, while they are still in registers.

use crate::simd::multiplier::{Multiplier, Vector};
use crate::simd::{Simd, Words};

const LINE: usize = 64 / size_of::<f32>();

/// Each pointer is to the first row and the first column of a strip of tiles. What is absent is skipped.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub output: *mut f32,
    /// Between the rows of the output, and of the residual.
    pub stride: usize,
    /// Whether the output holds the sums of earlier blocks of depth.
    pub accumulate: bool,
    /// These three are of [`Integers`](super::Integers).
    pub offsets: Option<*const f32>,
    pub corrections: Option<(*const f32, *const f32)>,
    pub factors: Option<*const f32>,
    pub bias: Option<*const f32>,
    pub residual: Option<*const f32>,
    pub bounds: Option<(f32, f32)>,
}

impl Ending {
    /// Asks for a tile's lines, so that they arrive while its sums are made. Stores do not hold up a `short` tile
    /// as long as asking for their lines would.
    #[inline(always)]
    pub(super) fn prefetch<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
        &self,
        s: S,
        first_row: usize,
        short: bool,
    ) {
        for matrix in [(!short).then_some(self.output.cast_const()), self.residual].into_iter().flatten() {
            for row in 0..HEIGHT {
                for line in 0..(VECTORS * S::LANES).div_ceil(LINE) {
                    s.prefetch(matrix.wrapping_add((first_row + row) * self.stride + line * LINE).cast());
                }
            }
        }
    }

    /// Adds what is to be added, and stores. The last vector of a row has `tail` lanes.
    ///
    /// # Safety
    /// The tile's rows and columns must be readable at each pointer, and writable in the output.
    #[inline(always)]
    pub(super) unsafe fn finish<M: Multiplier, const HEIGHT: usize, const VECTORS: usize>(
        &self,
        m: M,
        mut sums: [[Vector<M>; VECTORS]; HEIGHT],
        first_row: usize,
        tail: usize,
    ) {
        let (s, stride, output) = (m.simd(), self.stride, self.output.wrapping_add(first_row * self.stride));
        let lanes = |vector: usize| if vector + 1 == VECTORS { tail } else { M::Simd::LANES };
        // Sets each sum to a function of itself and of its place in a matrix.
        macro_rules! combine {
            ($matrix:expr, $stride:expr, |$sum:ident, $term:ident, $row:ident| $value:expr) => {
                for ($row, sums) in sums.iter_mut().enumerate() {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        let at = $row * $stride + vector * M::Simd::LANES;
                        let ($sum, $term) = (*sum, s.load_some($matrix.add(at), lanes(vector)));
                        *sum = $value;
                    }
                }
            };
        }
        // SAFETY: the caller's promise.
        unsafe {
            if self.accumulate {
                combine!(output, stride, |sum, term, row| if M::INTEGER {
                    s.add_words(sum, term)
                } else {
                    s.add(sum, term)
                });
            }
            if let Some(offsets) = self.offsets.filter(|_| M::INTEGER) {
                combine!(offsets, 0, |sum, offset, row| s.add_words(sum, offset));
            }
            if let Some((of_rows, of_columns)) = self.corrections.filter(|_| M::INTEGER) {
                combine!(of_columns, 0, |sum, factor, row| {
                    s.add_words(sum, s.mul_words(s.splat(*of_rows.add(first_row + row)), factor))
                });
            }
            if let Some(factors) = self.factors.filter(|_| M::INTEGER) {
                combine!(factors, 0, |sum, factor, row| s.mul(s.words_to_floats(sum), factor));
            }
            if let Some(bias) = self.bias {
                combine!(bias, 0, |sum, term, row| s.add(sum, term));
            }
            if let Some(residual) = self.residual {
                combine!(residual.add(first_row * stride), stride, |sum, term, row| s.add(sum, term));
            }
            if let Some((low, high)) = self.bounds {
                for sum in sums.as_flattened_mut() {
                    *sum = s.max(s.splat(low), *sum);
                }
                if high != f32::INFINITY {
                    for sum in sums.as_flattened_mut() {
                        *sum = s.min(s.splat(high), *sum);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                for (vector, sum) in sums.into_iter().enumerate() {
                    s.store_some(output.add(row * stride + vector * M::Simd::LANES), lanes(vector), sum);
                }
            }
        }
    }
}
