//! Both products of a block: numbers that are read where they lie, times rows of a few vectors.

use super::ahead::Ahead;
use crate::simd::Simd;
use crate::simd::multiplier::{Multiplier, Vector};

pub(super) const ROWS: usize = 6;

/// A matrix of words, with any strides.
#[derive(Clone, Copy)]
pub(super) struct Left<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub depth_stride: usize,
}

/// Sets `output` to `left · right`, plus what it held times `kept`.
#[inline(always)]
pub(super) fn multiply<M: Multiplier, const VECTORS: usize>(
    m: M,
    left: Left,
    right: &[[Vector<M>; VECTORS]],
    kept: Option<&[Vector<M>; VECTORS]>,
    mut output: &mut [[Vector<M>; VECTORS]],
    ahead: &mut Ahead,
) {
    let last = |depth| (output.len() - 1) * left.row_stride + depth * left.depth_stride;
    assert!(right.len().checked_sub(1).is_none_or(|depth| last(depth) < left.values.len()));
    let mut start = left.values.as_ptr();
    while !output.is_empty() {
        // No tile of one or two rows is left over, which could not keep the multipliers busy.
        let height =
            if output.len() < 2 * ROWS - 2 && output.len() > ROWS { output.len() / 2 } else { output.len().min(ROWS) };
        let rows = output.split_off_mut(..height).expect("no more rows are taken than are left");
        macro_rules! of_height {
            ($($height:literal)*) => {
                match height {
                    // SAFETY: the assertion above covers each row and depth.
                    $($height => m.vectorize(#[inline(always)] || unsafe {
                        tile::<M, $height, VECTORS>(m, start, left, right, kept, rows)
                    }),)*
                    _ => unreachable!("the height is at most `ROWS`"),
                }
            };
        }
        ahead.step(m.simd());
        of_height!(1 2 3 4 5 6);
        start = start.wrapping_add(height * left.row_stride);
    }
}

/// # Safety
/// `HEIGHT` rows with the strides of `left` must be readable at `start`, as deep as `right` is long.
#[inline(always)]
unsafe fn tile<M: Multiplier, const HEIGHT: usize, const VECTORS: usize>(
    m: M,
    start: *const f32,
    left: Left,
    right: &[[Vector<M>; VECTORS]],
    kept: Option<&[Vector<M>; VECTORS]>,
    output: &mut [[Vector<M>; VECTORS]],
) {
    let output: &mut [_; HEIGHT] = output.try_into().expect("the tile is as high as its output");
    let s = m.simd();
    let mut sums = [[s.splat(0.0); VECTORS]; HEIGHT];
    let (rows, mut at): ([_; HEIGHT], usize) =
        (std::array::from_fn(|row| start.wrapping_add(row * left.row_stride)), 0);
    for vectors in right {
        for (sums, row) in sums.iter_mut().zip(rows) {
            // SAFETY: the caller's promise.
            let value = s.splat(unsafe { row.add(at).read() });
            for (sum, &vector) in sums.iter_mut().zip(vectors) {
                *sum = m.add_products(value, vector, *sum);
            }
        }
        at = at.wrapping_add(left.depth_stride);
    }
    if let Some(kept) = kept {
        for (sums, old) in sums.iter_mut().zip(&*output) {
            for vector in 0..VECTORS {
                sums[vector] = s.mul_add(old[vector], kept[vector], sums[vector]);
            }
        }
    }
    *output = sums;
}
