//! Copies a head's keys and values into the layout that the blocked kernel multiplies.

use std::ops::Range;

use super::operands::Matrix;
use crate::simd::{FloatDot, Isa, Simd, with_bf16_dot};
use crate::transpose::copy_rows;

/// Takes a matrix, the rows that are needed, the head size, and a buffer for the copy.
pub(super) type CopyFn = for<'a> fn(Isa, Matrix<'a>, Range<usize>, usize, &'a mut [f32]) -> Matrix<'a>;

/// Makes the rows contiguous, unless `buffer` is empty. Rows with a large stride would compete for a few cache sets.
pub(super) fn contiguous_rows<'a>(
    isa: Isa,
    matrix: Matrix<'a>,
    rows: Range<usize>,
    head_size: usize,
    buffer: &'a mut [f32],
) -> Matrix<'a> {
    if buffer.is_empty() {
        return matrix;
    }
    if !rows.is_empty() {
        let target = (&mut buffer[rows.start * head_size..], head_size);
        copy_rows(isa, (matrix.row(rows.start), matrix.stride), [rows.len(), head_size], target);
    }
    Matrix { values: buffer, stride: head_size }
}

/// Rounds to bf16, and packs each two adjacent elements of a row into a 32-bit word.
pub(super) fn bf16_column_pairs<'a>(
    isa: Isa,
    matrix: Matrix<'a>,
    rows: Range<usize>,
    head_size: usize,
    buffer: &'a mut [f32],
) -> Matrix<'a> {
    let words = head_size.div_ceil(2);
    with_bf16_dot!(isa, |dot| dot.vectorize(
        #[inline(always)]
        || for row in rows {
            dot.pair_row(&matrix.row(row)[..head_size], bytemuck::cast_slice_mut(&mut buffer[row * words..][..words]));
        }
    ));
    Matrix { values: buffer, stride: words }
}

/// Rounds to bf16, and packs each two adjacent elements of a column into a 32-bit word. Rows outside `rows` count as
/// zeros.
pub(super) fn bf16_row_pairs<'a>(
    isa: Isa,
    matrix: Matrix<'a>,
    rows: Range<usize>,
    head_size: usize,
    buffer: &'a mut [f32],
) -> Matrix<'a> {
    with_bf16_dot!(isa, |dot| dot.vectorize(
        #[inline(always)]
        || for word in rows.start / 2..rows.end.div_ceil(2) {
            let [first, second] = [2 * word, 2 * word + 1]
                .map(|row| if rows.contains(&row) { &matrix.row(row)[..head_size] } else { &[] });
            pair_rows(dot, first, second, &mut buffer[word * head_size..][..head_size]);
        }
    ));
    Matrix { values: buffer, stride: head_size }
}

#[inline(always)]
fn pair_rows<D: FloatDot>(dot: D, first: &[f32], second: &[f32], words: &mut [f32]) {
    let s = dot.simd();
    for start in (0..words.len()).step_by(D::Simd::LANES) {
        let (first, second) = (first.get(start..).unwrap_or_default(), second.get(start..).unwrap_or_default());
        s.write(&mut words[start..], dot.pair_across(s.read(first), s.read(second)));
    }
}
