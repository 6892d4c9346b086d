//! Applying the epilogue to a tile's sums while they are still in registers, and storing them.

use super::interface::Strip;
use crate::elementwise::activation::Activation;
use crate::gemm::epilogue::Epilogue;
use crate::simd::{Integers, Simd};

/// What an int8 GEMM does to its integer sums, in this order. Each list is for the whole GEMM.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct Int8Terms<'a> {
    /// Added to each column.
    pub offsets: &'a [i32],
    /// A factor for each row and one for each column, whose products are added too.
    pub corrections: Option<(&'a [i32], &'a [i32])>,
    /// One for each column. With them the sums become floats, and go on to the epilogue.
    pub scales: Option<&'a [f32]>,
}

/// Runs `$body` for each vector of a tile, with its row, its first column, and the count of its lanes that exist.
macro_rules! for_each_vector {
    ($strip:ident, |$row:ident, $vector:ident, $column:ident, $count:ident| $body:expr) => {{
        let columns = $strip.columns;
        for $row in 0..ROWS {
            for $vector in 0..VECTORS {
                let $column = $vector * S::LANES;
                let $count = if $vector + 1 == VECTORS { columns - $column } else { S::LANES };
                $body;
            }
        }
    }};
}

/// # Safety
/// As for [`TileKernel::tile`](super::tile::TileKernel::tile).
#[inline(always)]
pub(super) unsafe fn store_f32<S: Simd, L, R, const ROWS: usize, const VECTORS: usize>(
    s: S,
    strip: &Strip<L, R, f32>,
    first_row: usize,
    mut sums: [[S::F32; VECTORS]; ROWS],
) {
    // SAFETY: the caller's promise.
    unsafe {
        if strip.k_start > 0 {
            add_matrix(s, strip, strip.output.add(first_row * strip.stride), strip.stride, &mut sums);
        }
        finish_floats(s, strip, first_row, sums)
    }
}

/// # Safety
/// As for [`TileKernel::tile`](super::tile::TileKernel::tile); `terms` must cover the strip's rows and columns.
#[inline(always)]
pub(super) unsafe fn store_i32<S: Integers, L, R, const ROWS: usize, const VECTORS: usize>(
    s: S,
    strip: &Strip<L, R, i32>,
    terms: &Int8Terms,
    first_row: usize,
    mut sums: [[S::I32; VECTORS]; ROWS],
) {
    // SAFETY: the caller's promise.
    unsafe {
        let output = strip.output.add(first_row * strip.stride);
        if strip.k_start > 0 {
            for_each_vector!(strip, |row, vector, column, count| {
                let earlier = s.load_i32(output.add(row * strip.stride + column), count);
                sums[row][vector] = s.add_i32(sums[row][vector], earlier);
            });
        }
        if strip.epilogue.is_some() {
            let offsets = terms.offsets.as_ptr().add(strip.column);
            for_each_vector!(strip, |row, vector, column, count| {
                sums[row][vector] = s.add_i32(sums[row][vector], s.load_i32(offsets.add(column), count));
            });
            if let Some((of_rows, of_columns)) = terms.corrections {
                let (of_rows, of_columns) =
                    (of_rows.as_ptr().add(strip.row + first_row), of_columns.as_ptr().add(strip.column));
                for_each_vector!(strip, |row, vector, column, count| {
                    let correction =
                        s.mul_i32(s.splat_i32(*of_rows.add(row)), s.load_i32(of_columns.add(column), count));
                    sums[row][vector] = s.add_i32(sums[row][vector], correction);
                });
            }
            if let Some(scales) = terms.scales {
                let (scales, mut floats) = (scales.as_ptr().add(strip.column), [[s.splat(0.0); VECTORS]; ROWS]);
                for_each_vector!(strip, |row, vector, column, count| {
                    floats[row][vector] =
                        s.mul(s.i32_to_f32(sums[row][vector]), s.load_some(scales.add(column), count));
                });
                return finish_floats(s, strip, first_row, floats);
            }
        }
        for_each_vector!(strip, |row, vector, column, count| {
            s.store_i32(output.add(row * strip.stride + column), count, sums[row][vector]);
        });
    }
}

/// Applies the strip's epilogue, if it has one, and stores floats. Any activation but a clamp is left to the driver.
///
/// # Safety
/// As for [`store_f32`]; `A` must be as wide as a float.
#[inline(always)]
unsafe fn finish_floats<S: Simd, L, R, A, const ROWS: usize, const VECTORS: usize>(
    s: S,
    strip: &Strip<L, R, A>,
    first_row: usize,
    mut sums: [[S::F32; VECTORS]; ROWS],
) {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(Epilogue { bias, residual, activation }) = &strip.epilogue {
            if let Some(bias) = bias {
                add_matrix(s, strip, bias.as_ptr(), 0, &mut sums);
            }
            if let Some(residual) = residual {
                add_matrix(s, strip, residual.as_ptr().add(first_row * strip.stride), strip.stride, &mut sums);
            }
            if let Activation::Clamp(low, high) = *activation {
                for sum in sums.as_flattened_mut() {
                    *sum = s.max(s.splat(low), *sum);
                }
                if high != f32::INFINITY {
                    for sum in sums.as_flattened_mut() {
                        *sum = s.min(s.splat(high), *sum);
                    }
                }
            }
        }
        let (output, stride) = (strip.output.add(first_row * strip.stride).cast::<f32>(), strip.stride);
        for_each_vector!(strip, |row, vector, column, count| {
            s.store_some(output.add(row * stride + column), count, sums[row][vector]);
        });
    }
}

/// # Safety
/// The tile's rows and columns must be readable at `matrix`.
#[inline(always)]
unsafe fn add_matrix<S: Simd, L, R, A, const ROWS: usize, const VECTORS: usize>(
    s: S,
    strip: &Strip<L, R, A>,
    matrix: *const f32,
    stride: usize,
    sums: &mut [[S::F32; VECTORS]; ROWS],
) {
    for_each_vector!(strip, |row, vector, column, count| {
        // SAFETY: the caller's promise.
        sums[row][vector] = s.add(sums[row][vector], unsafe { s.load_some(matrix.add(row * stride + column), count) });
    });
}
