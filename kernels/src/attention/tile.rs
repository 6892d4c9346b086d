//! The microkernel for both GEMMs of a block: an unpacked, strided LHS times an RHS that is a few vectors wide.

use super::prefetch::Prefetcher;
use crate::simd::Simd;
use crate::simd::{FloatDot, Vector};

pub(super) const ROWS: usize = 6;

/// A strided matrix of 32-bit words: floats, or bf16 pairs.
#[derive(Clone, Copy)]
pub(super) struct Lhs<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub k_stride: usize,
}

/// Sets `output` to `lhs × rhs`, plus its previous contents times `rescale`.
#[inline(always)]
pub(super) fn multiply<D: FloatDot, const VECTORS: usize>(
    dot: D,
    lhs: Lhs,
    rhs: &[[Vector<D>; VECTORS]],
    rescale: Option<&[Vector<D>; VECTORS]>,
    mut output: &mut [[Vector<D>; VECTORS]],
    prefetcher: &mut Prefetcher,
) {
    let last = |k| (output.len() - 1) * lhs.row_stride + k * lhs.k_stride;
    assert!(rhs.len().checked_sub(1).is_none_or(|k| last(k) < lhs.values.len()));
    let mut start = lhs.values.as_ptr();
    while !output.is_empty() {
        // Avoids a last tile of one or two rows, which could not keep the FMA units busy.
        let height =
            if output.len() < 2 * ROWS - 2 && output.len() > ROWS { output.len() / 2 } else { output.len().min(ROWS) };
        let rows = output.split_off_mut(..height).expect("no more rows are taken than are left");
        macro_rules! of_height {
            ($($height:literal)*) => {
                match height {
                    // SAFETY: the assertion above covers every row and all of K.
                    $($height => dot.vectorize(#[inline(always)] || unsafe {
                        tile::<D, $height, VECTORS>(dot, start, lhs, rhs, rescale, rows)
                    }),)*
                    _ => unreachable!("the height is at most `ROWS`"),
                }
            };
        }
        prefetcher.step(dot.simd());
        of_height!(1 2 3 4 5 6);
        start = start.wrapping_add(height * lhs.row_stride);
    }
}

/// # Safety
/// `HEIGHT` rows of `rhs.len()` elements, with the strides of `lhs`, must be readable at `start`.
#[inline(always)]
unsafe fn tile<D: FloatDot, const HEIGHT: usize, const VECTORS: usize>(
    dot: D,
    start: *const f32,
    lhs: Lhs,
    rhs: &[[Vector<D>; VECTORS]],
    rescale: Option<&[Vector<D>; VECTORS]>,
    output: &mut [[Vector<D>; VECTORS]],
) {
    let output: &mut [_; HEIGHT] = output.try_into().expect("the tile is as high as its output");
    let s = dot.simd();
    let mut sums = [[s.splat(0.0); VECTORS]; HEIGHT];
    let rows: [_; HEIGHT] = std::array::from_fn(|row| start.wrapping_add(row * lhs.row_stride));
    let mut offset = 0usize;
    for vectors in rhs {
        for (sums, row) in sums.iter_mut().zip(rows) {
            // SAFETY: the caller's promise.
            let value = s.splat(unsafe { row.add(offset).read() });
            for (sum, &vector) in sums.iter_mut().zip(vectors) {
                *sum = dot.dot(value, vector, *sum);
            }
        }
        offset = offset.wrapping_add(lhs.k_stride);
    }
    if let Some(rescale) = rescale {
        for (sums, old) in sums.iter_mut().zip(&*output) {
            for vector in 0..VECTORS {
                sums[vector] = s.mul_add(old[vector], rescale[vector], sums[vector]);
            }
        }
    }
    *output = sums;
}
