//! Sum, minimum and maximum over the rows or the columns of a matrix.

use crate::elementwise::arithmetic::{larger, smaller};
use crate::simd::Simd;
use crate::simd::lanes;
use crate::simd::{Isa, dispatch};
use crate::threads::ParallelContext;

/// Longer rows are reduced in chunks of this size, with a cancellation check between chunks.
const LONG_ROW: usize = 1 << 20;

/// The kind of reduction. Each propagates NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reduction {
    Sum,
    SumOfSquares,
    Max,
    Min,
}

/// Runs `$body` with `$steps` as `(initial value, accumulate one vector, merge two accumulators)`.
macro_rules! with_steps {
    ($reduction:expr, $isa:expr, |$s:ident, $steps:ident| $body:expr) => {
        match $reduction {
            Reduction::Sum => with_steps!(@ $isa, $s, $steps, $body, 0.0, |a, x| $s.add(a, x), $s.add(a, x)),
            Reduction::SumOfSquares => with_steps!(@ $isa, $s, $steps, $body, 0.0, |a, x| $s.mul_add(x, x, a), $s.add(a, x)),
            Reduction::Max => {
                with_steps!(@ $isa, $s, $steps, $body, f32::NEG_INFINITY, |a, x| larger($s, a, x), larger($s, a, x))
            }
            Reduction::Min => {
                with_steps!(@ $isa, $s, $steps, $body, f32::INFINITY, |a, x| smaller($s, a, x), smaller($s, a, x))
            }
        }
    };
    (@ $isa:expr, $s:ident, $steps:ident, $body:expr, $start:expr, |$a:ident, $x:ident| $step:expr, $merge:expr) => {
        dispatch!($isa, |$s| {
            let $steps = ($start, #[inline(always)] |$a, $x| $step, #[inline(always)] |$a, $x| $merge);
            $body
        })
    };
}

impl Reduction {
    /// Reduces each row of `matrix` to one element of `output`.
    pub fn of_rows(self, isa: Isa, parallel: ParallelContext, matrix: &[f32], output: &mut [f32]) {
        let width = matrix.len() / output.len().max(1);
        match width {
            2 => return self.of_tuples::<2>(matrix, output),
            3 => return self.of_tuples::<3>(matrix, output),
            4 => return self.of_tuples::<4>(matrix, output),
            ..=LONG_ROW => return self.of_short_rows(isa, matrix, width, output),
            _ => {}
        }
        for (result, row) in output.iter_mut().zip(matrix.chunks(width)) {
            let totals = parallel.until_cancelled(row.chunks(LONG_ROW), LONG_ROW).map(|part| {
                let mut total = [0.0];
                self.of_short_rows(isa, part, part.len(), &mut total);
                f64::from(total[0])
            });
            *result = totals.reduce(|a, b| self.join(a, b)).unwrap_or_default() as f32;
        }
    }

    fn join(self, a: f64, b: f64) -> f64 {
        match self {
            Reduction::Max if !a.is_nan() && !b.is_nan() => a.max(b),
            Reduction::Min if !a.is_nan() && !b.is_nan() => a.min(b),
            _ => a + b,
        }
    }

    /// For complex numbers, points and boxes, whose rows would leave most of a vector empty.
    fn of_tuples<const WIDTH: usize>(self, matrix: &[f32], output: &mut [f32]) {
        let rows = output.iter_mut().zip(matrix.as_chunks::<WIDTH>().0);
        let pick = |is_better: bool, best: f32, x: f32| if is_better || x.is_nan() { x } else { best };
        match self {
            Reduction::Sum => rows.for_each(|(total, row)| *total = row.iter().fold(0.0, |sum, x| sum + x)),
            Reduction::SumOfSquares => rows.for_each(|(total, row)| *total = row.iter().map(|x| x * x).sum()),
            Reduction::Max => rows.for_each(|(max, row)| *max = row.iter().fold(row[0], |a, &x| pick(x > a, a, x))),
            Reduction::Min => rows.for_each(|(min, row)| *min = row.iter().fold(row[0], |a, &x| pick(x < a, a, x))),
        }
    }

    fn of_short_rows(self, isa: Isa, matrix: &[f32], width: usize, output: &mut [f32]) {
        with_steps!(self, isa, |s, steps| for (index, result) in output.iter_mut().enumerate() {
            let (row, (start, step, merge)) = (&matrix[index * width..][..width], steps);
            if start == 0.0 {
                *result = sum_terms(s, row, 0.0, step) as f32;
            } else {
                let totals = s.fold(row, (start, start), step, merge);
                let sign = -f32::signum(start);
                let has_nan = s.max_of_lanes(s.select(s.equal(totals, totals), s.splat(0.0), s.splat(1.0))) > 0.0;
                *result = if has_nan { f32::NAN } else { sign * s.max_of_lanes(s.mul(totals, s.splat(sign))) };
            }
        })
    }

    /// Reduces each column of `matrix` to one element of `output`. The rows are `stride` apart, and the last may be
    /// shorter than that.
    pub fn of_columns(self, isa: Isa, parallel: ParallelContext, matrix: &[f32], stride: usize, output: &mut [f32]) {
        /// Rows are summed in groups, so that small terms are not lost against a large total.
        const GROUP: usize = 64;
        with_steps!(self, isa, |s, steps| {
            let (start, step, merge) = steps;
            output.fill(start);
            for group in parallel.until_cancelled(matrix.chunks(GROUP * stride), GROUP * output.len()) {
                for (totals, column) in output.chunks_mut(lanes(s)).zip((0..).step_by(lanes(s))) {
                    let total = fold_column(s, &group[column..], stride, totals.len(), (start, step, merge));
                    s.write(totals, merge(s.read(totals), total));
                }
            }
        })
    }
}

/// Folds the first `count` columns over all rows, using four independent accumulators.
#[inline(always)]
fn fold_column<S: Simd>(
    s: S,
    matrix: &[f32],
    stride: usize,
    count: usize,
    (start, step, merge): (f32, impl Fn(S::F32, S::F32) -> S::F32, impl Fn(S::F32, S::F32) -> S::F32),
) -> S::F32 {
    let (rows, mut accumulators) = (matrix.len().div_ceil(stride), [s.splat(start); 4]);
    assert!(count <= S::LANES && (rows - 1) * stride + count <= matrix.len());
    for first in (0..rows).step_by(4) {
        for (index, accumulator) in accumulators.iter_mut().enumerate() {
            if first + index < rows {
                // SAFETY: the assertion above checked that the last row has `count` values.
                *accumulator =
                    step(*accumulator, unsafe { s.load_some(matrix.as_ptr().add((first + index) * stride), count) });
            }
        }
    }
    merge(merge(accumulators[0], accumulators[1]), merge(accumulators[2], accumulators[3]))
}

/// For each column of `matrix`, computes the mean minus the column's first value, and the sum of squared deviations
/// from the mean. Subtracting the first value preserves precision in a nearly constant column.
///
/// The matrix should have few rows, since it is read twice and summed in single precision.
pub fn moments_of_columns(isa: Isa, matrix: &[f32], means: &mut [f32], squares: &mut [f32]) {
    let width = means.len();
    let rows = (matrix.len() / width) as f32;
    dispatch!(isa, |s| for column in (0..width).step_by(lanes(s)) {
        let (values, count) = (&matrix[column..], lanes(s).min(width - column));
        let first = s.read(&values[..count]);
        let sum = (
            0.0,
            #[inline(always)]
            |a, x| s.add(a, s.sub(x, first)),
            #[inline(always)]
            |a, b| s.add(a, b),
        );
        let mean = s.div(fold_column(s, values, width, count, sum), s.splat(rows));
        let squared_deviations = (
            0.0,
            #[inline(always)]
            |a, x| {
                let distance = s.sub(s.sub(x, first), mean);
                s.mul_add(distance, distance, a)
            },
            sum.2,
        );
        s.write(&mut means[column..], mean);
        s.write(&mut squares[column..width], fold_column(s, values, width, count, squared_deviations));
    })
}

/// Sums each block in `f32` vectors and the block totals in `f64`, so that the error does not grow with the length.
#[inline(always)]
pub(crate) fn sum_terms<S: Simd>(
    s: S,
    values: &[f32],
    fill: f32,
    add_term: impl Fn(S::F32, S::F32) -> S::F32 + Copy,
) -> f64 {
    const BLOCK: usize = 2048;
    let mut total = 0.0;
    for block in values.chunks(BLOCK) {
        total += f64::from(s.sum_of_lanes(s.fold(
            block,
            (0.0, fill),
            add_term,
            #[inline(always)]
            |a, b| s.add(a, b),
        )));
    }
    total
}

#[inline(always)]
pub(crate) fn sum_values<S: Simd>(s: S, values: &[f32]) -> f64 {
    sum_terms(
        s,
        values,
        0.0,
        #[inline(always)]
        |sum, x| s.add(sum, x),
    )
}

#[cfg(test)]
mod tests {
    use super::Reduction::*;
    use super::*;
    use crate::testing::{assert_close, on_every_isa, random_floats};

    fn reference<'a>(reduction: Reduction, values: impl Iterator<Item = &'a f32> + Clone) -> f64 {
        let values = values.map(|&x| f64::from(x));
        match reduction {
            _ if values.clone().any(f64::is_nan) => f64::NAN,
            Sum => values.sum(),
            SumOfSquares => values.map(|x| x * x).sum(),
            Max => values.fold(f64::NEG_INFINITY, f64::max),
            Min => values.fold(f64::INFINITY, f64::min),
        }
    }

    #[test]
    fn rows_and_columns_match_the_reference() {
        let sizes = (1..70).map(|width| (width % 9, width)).chain([(49, 64), (130, 35)]);
        for (isa, (rows, width)) in on_every_isa(sizes) {
            let mut matrix = random_floats(rows * width, 3);
            matrix.iter_mut().skip(40).step_by(999).for_each(|value| *value = f32::NAN);
            for reduction in [Sum, SumOfSquares, Max, Min] {
                let mut output = vec![0.0; width];
                let expected = (0..width).map(|index| reference(reduction, matrix.iter().skip(index).step_by(width)));
                reduction.of_columns(isa, ParallelContext::default(), &matrix, width, &mut output);
                assert_close(&output, &expected.collect::<Vec<_>>(), 1e-5, (isa, reduction));
                let mut output = vec![0.0; rows];
                let expected = matrix.chunks(width).map(|row| reference(reduction, row.iter()));
                reduction.of_rows(isa, ParallelContext::default(), &matrix, &mut output);
                assert_close(&output, &expected.collect::<Vec<_>>(), 1e-5, (isa, reduction));
            }
        }
    }

    #[test]
    fn moments_match_the_reference_far_from_zero() {
        for (isa, width) in on_every_isa(1..35) {
            let matrix: Vec<f32> = random_floats(50 * width, 1).iter().map(|x| x + 100.0).collect();
            let (mut means, mut squares) = (vec![0.0; width], vec![0.0; width]);
            moments_of_columns(isa, &matrix, &mut means, &mut squares);
            for index in 0..width {
                let column = matrix.iter().skip(index).step_by(width);
                let mean = reference(Sum, column.clone()) / 50.0;
                let squared_deviations = column.map(|&x| (f64::from(x) - mean).powi(2)).sum();
                assert_close(
                    &[means[index], squares[index]],
                    &[mean - f64::from(matrix[index]), squared_deviations],
                    1e-5,
                    isa,
                );
            }
        }
    }

    #[test]
    fn every_part_of_a_long_row_counts() {
        for (index, outlier) in [(0, -5.0), (LONG_ROW, 5.0), (2 * LONG_ROW, f32::NAN), (3, f32::NAN)] {
            let (mut row, mut total) = (vec![1.0; 2 * LONG_ROW + 1], [0.0]);
            row[index] = outlier;
            for reduction in [Sum, SumOfSquares, Max, Min] {
                reduction.of_rows(Isa::best(), ParallelContext::default(), &row, &mut total);
                assert_close(&total, &[reference(reduction, row.iter())], 0.0, (reduction, index));
            }
        }
    }

    #[test]
    fn a_long_sum_keeps_its_precision() {
        for isa in Isa::available() {
            let mut sum = [0.0];
            Sum.of_rows(isa, ParallelContext::default(), &vec![0.1; 10_000_000], &mut sum);
            assert_close(&sum, &[1e6], 2e-6, isa);
        }
    }
}
