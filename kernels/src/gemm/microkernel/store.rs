//! Applying the epilogue to a tile's sums while they are still in registers, and storing them.

use super::interface::Strip;
use crate::elementwise::activation::Activation;
use crate::gemm::epilogue::Epilogue;
use crate::simd::Simd;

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

/// Any activation but a clamp is left to the driver.
///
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
        let (output, stride) = (strip.output.add(first_row * strip.stride), strip.stride);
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
