//! Element-wise arithmetic on two rows, and sums.

use crate::isa::{Isa, dispatch};
use crate::simd::Simd;

/// One of the four operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
}

impl Arithmetic {
    /// Each operand is as long as `output`, or is one value that stands for all.
    pub fn map(self, isa: Isa, a: &[f32], b: &[f32], output: &mut [f32]) {
        macro_rules! each {
            ($method:ident) => {
                dispatch!(isa, |s| broadcast(
                    s,
                    a,
                    b,
                    output,
                    #[inline(always)]
                    |a, b| s.$method(a, b)
                ))
            };
        }
        match self {
            Arithmetic::Add => each!(add),
            Arithmetic::Sub => each!(sub),
            Arithmetic::Mul => each!(mul),
            Arithmetic::Div => each!(div),
        }
    }
}

#[inline(always)]
fn broadcast<S: Simd>(s: S, a: &[f32], b: &[f32], output: &mut [f32], operation: impl Fn(S::F32, S::F32) -> S::F32) {
    match (a, b) {
        (&[a], &[b]) => s.map(
            [],
            output,
            #[inline(always)]
            |[]| operation(s.splat(a), s.splat(b)),
        ),
        (&[a], b) => s.map(
            [b],
            output,
            #[inline(always)]
            |[b]| operation(s.splat(a), b),
        ),
        (a, &[b]) => s.map(
            [a],
            output,
            #[inline(always)]
            |[a]| operation(a, s.splat(b)),
        ),
        (a, b) => s.map(
            [a, b],
            output,
            #[inline(always)]
            |[a, b]| operation(a, b),
        ),
    }
}

/// The sum of `values`.
pub fn sum(isa: Isa, values: &[f32]) -> f32 {
    dispatch!(isa, |s| sum_with(s, values)) as f32
}

/// Sums blocks in vectors and the blocks in double precision, so that the error does not grow
/// with the length.
#[inline(always)]
pub(crate) fn sum_of<S: Simd>(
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
pub(crate) fn sum_with<S: Simd>(s: S, values: &[f32]) -> f64 {
    sum_of(
        s,
        values,
        0.0,
        #[inline(always)]
        |sum, x| s.add(sum, x),
    )
}

/// Sets `output` to the sum of the rows of `matrix`, which are as long as it is.
pub fn sum_rows(isa: Isa, matrix: &[f32], output: &mut [f32]) {
    /// Rows are summed in groups, which keeps small terms from vanishing beside a large total.
    const GROUP: usize = 64;
    let width = output.len();
    output.fill(0.0);
    if width == 0 {
        return;
    }
    assert!(matrix.len().is_multiple_of(width));
    dispatch!(isa, |s| for group in matrix.chunks(GROUP * width) {
        for column in (0..width).step_by(lanes(s)) {
            let mut sum = s.splat(0.0);
            for row in group.chunks_exact(width) {
                sum = s.add(sum, s.read(&row[column..]));
            }
            let total = s.add(s.read(&output[column..]), sum);
            s.write(&mut output[column..], total);
        }
    })
}

#[inline(always)]
pub(crate) fn lanes<S: Simd>(_: S) -> usize {
    S::LANES
}

#[cfg(test)]
mod tests {
    use super::Arithmetic::*;
    use super::*;
    use crate::testing::{assert_close, noise};

    #[test]
    fn arithmetic_is_exact_with_and_without_broadcasting() {
        let plain = |operation, a: f32, b: f32| match operation {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
        };
        for isa in Isa::available() {
            for (operation, len) in [Add, Sub, Mul, Div].into_iter().flat_map(|op| (0..40).map(move |len| (op, len))) {
                for (a_len, b_len) in [(len, len), (1, len), (len, 1), (1, 1)] {
                    let (a, b, mut output) = (noise(a_len, 1), noise(b_len, 2), vec![f32::NAN; len]);
                    operation.map(isa, &a, &b, &mut output);
                    let expected: Vec<f32> = (0..len).map(|i| plain(operation, a[i % a_len], b[i % b_len])).collect();
                    assert_eq!(output, expected, "{isa:?} {operation:?}");
                }
            }
        }
    }

    #[test]
    fn sums_match_a_plain_loop() {
        for isa in Isa::available() {
            for (rows, width) in [(0, 3), (1, 1), (7, 17), (49, 64), (130, 35)] {
                let (matrix, mut output) = (noise(rows * width, 3), vec![f32::NAN; width]);
                let column = |at| matrix.iter().skip(at).step_by(width).map(|&x| f64::from(x)).sum();
                let expected: Vec<f64> = (0..width).map(column).collect();
                sum_rows(isa, &matrix, &mut output);
                assert_close(&output, &expected, 1e-5, isa);
                assert_close(&[sum(isa, &matrix)], &[expected.iter().sum()], 1e-5, isa);
            }
        }
    }

    #[test]
    fn a_long_sum_keeps_its_precision() {
        for isa in Isa::available() {
            assert_close(&[sum(isa, &vec![0.1; 10_000_000])], &[1e6], 2e-6, isa);
        }
    }
}
