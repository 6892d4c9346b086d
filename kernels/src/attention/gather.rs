//! Copying a head's keys and values into the form in which they are multiplied.

use std::ops::Range;

use super::operands::Matrix;
use crate::simd::Simd;
use crate::simd::{FloatDot, with_bf16_dot};
use crate::simd::{Isa, dispatch};

/// Takes a matrix, the rows of it that are needed, its width, and room for the copy.
pub(super) type Form = for<'a> fn(Isa, Matrix<'a>, Range<usize>, usize, &'a mut [f32]) -> Matrix<'a>;

/// The rows side by side, if there is any room: far apart, they would share a few sets of the cache.
pub(super) fn rows<'a>(
    isa: Isa,
    matrix: Matrix<'a>,
    rows: Range<usize>,
    width: usize,
    room: &'a mut [f32],
) -> Matrix<'a> {
    if room.is_empty() {
        return matrix;
    }
    dispatch!(isa, |s| for row in rows {
        s.map(
            [&matrix.row(row)[..width]],
            &mut room[row * width..][..width],
            #[inline(always)]
            |[x]| x,
        );
    });
    Matrix { values: room, stride: width }
}

/// Words of two bf16 that are neighbours in a row.
pub(super) fn pairs_of_columns<'a>(
    isa: Isa,
    matrix: Matrix<'a>,
    rows: Range<usize>,
    width: usize,
    room: &'a mut [f32],
) -> Matrix<'a> {
    let words = width.div_ceil(2);
    with_bf16_dot!(isa, |dot| dot.vectorize(
        #[inline(always)]
        || for row in rows {
            dot.pair_row(&matrix.row(row)[..width], bytemuck::cast_slice_mut(&mut room[row * words..][..words]));
        }
    ));
    Matrix { values: room, stride: words }
}

/// Words of two bf16 that are neighbours in a column. A row that is not needed counts as zeros.
pub(super) fn pairs_of_rows<'a>(
    isa: Isa,
    matrix: Matrix<'a>,
    rows: Range<usize>,
    width: usize,
    room: &'a mut [f32],
) -> Matrix<'a> {
    with_bf16_dot!(isa, |dot| dot.vectorize(
        #[inline(always)]
        || for word in rows.start / 2..rows.end.div_ceil(2) {
            let [first, second] =
                [2 * word, 2 * word + 1].map(|row| if rows.contains(&row) { &matrix.row(row)[..width] } else { &[] });
            pair_rows(dot, first, second, &mut room[word * width..][..width]);
        }
    ));
    Matrix { values: room, stride: width }
}

#[inline(always)]
fn pair_rows<D: FloatDot>(dot: D, first: &[f32], second: &[f32], words: &mut [f32]) {
    let s = dot.simd();
    for start in (0..words.len()).step_by(D::Simd::LANES) {
        let (first, second) = (first.get(start..).unwrap_or_default(), second.get(start..).unwrap_or_default());
        s.write(&mut words[start..], dot.pair_across(s.read(first), s.read(second)));
    }
}
