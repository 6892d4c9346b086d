//! Element-wise arithmetic on two operands, and weighted sums of rows.

use crate::simd::{Isa, dispatch};
use crate::simd::{Simd, lanes};

/// A binary element-wise operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    /// The maximum. Propagates NaN.
    Max,
    /// The minimum. Propagates NaN.
    Min,
    /// PReLU: `a * b` where `a` is negative, and `a` elsewhere.
    PRelu,
}

/// One operand of a row-wise operation, which may broadcast.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// The elements, starting at the first row.
    pub values: &'a [f32],
    /// The row stride. 0 broadcasts one row to all.
    pub row_step: usize,
    /// Whether each row is a single value that is broadcast along the row.
    pub repeats: bool,
}

/// An [`Operand`] as a raw pointer, which may alias the output.
#[derive(Clone, Copy)]
struct RawOperand {
    start: *const f32,
    row_step: usize,
    repeats: bool,
}

impl Arithmetic {
    /// Applies the operation. Each operand is as long as `output`, or is a single value that broadcasts.
    pub fn map(self, isa: Isa, a: &[f32], b: &[f32], output: &mut [f32]) {
        let operands = [a, b].map(|values| Some(Operand { values, row_step: 0, repeats: values.len() == 1 }));
        self.map_rows(isa, operands, output.len(), output);
    }

    /// Applies the operation to rows of `width` elements. An operand of `None` reads the output, in place.
    pub fn map_rows(self, isa: Isa, operands: [Option<Operand>; 2], width: usize, output: &mut [f32]) {
        if output.is_empty() {
            return;
        }
        let (rows, target) = (output.len() / width, output.as_mut_ptr());
        let operands = operands.map(|operand| {
            let Some(Operand { values, row_step, repeats }) = operand else {
                return RawOperand { start: target.cast_const(), row_step: width, repeats: false };
            };
            assert!((rows - 1) * row_step + if repeats { 1 } else { width } <= values.len());
            RawOperand { start: values.as_ptr(), row_step, repeats }
        });
        let is_one_row = operands.iter().all(|operand| operand.row_step == if operand.repeats { 0 } else { width });
        let size = if is_one_row { [1, rows * width] } else { [rows, width] };
        macro_rules! map_with {
            (|$s:ident, $a:ident, $b:ident| $value:expr) => {
                // SAFETY: the operands' lengths were checked above.
                dispatch!(isa, |$s| unsafe {
                    broadcast(
                        $s,
                        operands,
                        size,
                        target,
                        #[inline(always)]
                        |$a, $b| $value,
                    )
                })
            };
        }
        match self {
            Arithmetic::Add => map_with!(|s, a, b| s.add(a, b)),
            Arithmetic::Sub => map_with!(|s, a, b| s.sub(a, b)),
            Arithmetic::Mul => map_with!(|s, a, b| s.mul(a, b)),
            Arithmetic::Div => map_with!(|s, a, b| s.div(a, b)),
            Arithmetic::Max => map_with!(|s, a, b| larger(s, a, b)),
            Arithmetic::Min => map_with!(|s, a, b| smaller(s, a, b)),
            Arithmetic::PRelu => map_with!(|s, a, b| s.select(s.less(a, s.splat(0.0)), s.mul(a, b), a)),
        }
    }
}

#[inline(always)]
pub(crate) fn larger<S: Simd>(s: S, a: S::F32, b: S::F32) -> S::F32 {
    s.select(s.equal(a, a), s.max(a, b), a)
}

#[inline(always)]
pub(crate) fn smaller<S: Simd>(s: S, a: S::F32, b: S::F32) -> S::F32 {
    s.select(s.equal(a, a), s.min(a, b), a)
}

/// # Safety
/// The operands' rows must be readable, and `rows` of `width` writable at `target`.
#[inline(always)]
unsafe fn broadcast<S: Simd>(
    s: S,
    [lhs, rhs]: [RawOperand; 2],
    [rows, width]: [usize; 2],
    target: *mut f32,
    operation: impl Fn(S::F32, S::F32) -> S::F32,
) {
    let RawOperand { start: a, row_step: a_step, repeats: a_repeats } = lhs;
    let RawOperand { start: b, row_step: b_step, repeats: b_repeats } = rhs;
    let body_len = width - width % S::LANES;
    macro_rules! run_rows {
        ($a_repeats:expr, $b_repeats:expr) => {
            for row in 0..rows {
                let (a, b, target) = (a.add(row * a_step), b.add(row * b_step), target.add(row * width));
                let (first_a, first_b) = (s.splat(*a), s.splat(*b));
                for index in (0..body_len).step_by(S::LANES) {
                    let a = if $a_repeats { first_a } else { s.load(a.add(index)) };
                    let b = if $b_repeats { first_b } else { s.load(b.add(index)) };
                    s.store(target.add(index), operation(a, b));
                }
                if body_len < width {
                    let a = if $a_repeats { first_a } else { s.load_first(a.add(body_len), width - body_len) };
                    let b = if $b_repeats { first_b } else { s.load_first(b.add(body_len), width - body_len) };
                    s.store_first(target.add(body_len), width - body_len, operation(a, b));
                }
            }
        };
    }
    // SAFETY: the caller's promise.
    unsafe {
        match (a_repeats, b_repeats) {
            (false, false) => run_rows!(false, false),
            (false, true) => run_rows!(false, true),
            (true, _) => run_rows!(true, b_repeats),
        }
    }
}

/// Sets `columns` of each output row to a weighted sum of `source` rows. All rows have `width` elements. `taps` has the
/// same number of `(source row, weight)` pairs for each output row.
pub fn blend_rows(
    isa: Isa,
    taps: &[(usize, f32)],
    source: &[f32],
    width: usize,
    columns: std::ops::Range<usize>,
    output: &mut [f32],
) {
    if taps.is_empty() {
        return output.fill(0.0);
    }
    let rows = source.len() / width;
    assert!(taps.iter().all(|&(row, _)| row < rows) && columns.start <= columns.end && columns.end <= width);
    let taps = taps.chunks_exact(taps.len() / (output.len() / width));
    dispatch!(isa, |s| for (row, taps) in output.chunks_exact_mut(width).zip(taps) {
        let mut column = columns.start;
        // SAFETY: the taps were checked to be rows of the source, and each step stays within `width`.
        unsafe {
            while columns.end - column >= 4 * lanes(s) {
                blend_vectors::<_, 4>(s, taps, (&source[column..], width), lanes(s), &mut row[column..]);
                column += 4 * lanes(s);
            }
            while column < columns.end {
                let count = lanes(s).min(columns.end - column);
                blend_vectors::<_, 1>(s, taps, (&source[column..], width), count, &mut row[column..]);
                column += count;
            }
        }
    })
}

/// # Safety
/// `N` times `count` values must lie within each row that `taps` names.
#[inline(always)]
unsafe fn blend_vectors<S: Simd, const N: usize>(
    s: S,
    taps: &[(usize, f32)],
    (source, width): (&[f32], usize),
    count: usize,
    output: &mut [f32],
) {
    // Starting from -0.0 preserves the sign of a zero sum.
    let mut sums = [s.splat(-0.0); N];
    for &(row, weight) in taps {
        for (vector, sum) in sums.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            let values = unsafe { s.load_some(source.as_ptr().add(row * width + vector * count), count) };
            *sum = s.mul_add(values, s.splat(weight), *sum);
        }
    }
    for (vector, sum) in sums.into_iter().enumerate() {
        s.write(&mut output[vector * count..][..count], sum);
    }
}

#[cfg(test)]
mod tests {
    use super::Arithmetic::*;
    use super::*;
    use crate::testing::{assert_close, random_floats};

    const ALL: [Arithmetic; 7] = [Add, Sub, Mul, Div, Max, Min, PRelu];

    fn reference(operation: Arithmetic, a: f32, b: f32) -> f64 {
        f64::from(match operation {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            Max | Min if a.is_nan() || b.is_nan() => f32::NAN,
            Max => a.max(b),
            Min => a.min(b),
            PRelu => a * if a < 0.0 { b } else { 1.0 },
        })
    }

    #[test]
    fn arithmetic_is_exact_however_its_operands_broadcast() {
        let cases = ALL.into_iter().flat_map(|operation| (1..40).map(move |width| (operation, width)));
        for (isa, (operation, width)) in cases.flat_map(|case| Isa::available().into_iter().zip([case; 9])) {
            let [mut a, mut b, before] = [1, 2, 3].map(|seed| random_floats(3 * width, seed));
            (a[1], b[2]) = (f32::NAN, f32::NAN);
            let layouts = [Some((width, false)), Some((0, false)), Some((1, true)), Some((0, true)), None];
            for (lhs, rhs) in layouts.into_iter().flat_map(|lhs| layouts.map(|rhs| (lhs, rhs))) {
                let operands = [(lhs, &a), (rhs, &b)]
                    .map(|(layout, values)| layout.map(|(row_step, repeats)| Operand { values, row_step, repeats }));
                let value = |side: usize, index: usize| {
                    operands[side].map_or(before[index], |Operand { values, row_step, repeats }| {
                        values[index / width * row_step + if repeats { 0 } else { index % width }]
                    })
                };
                let expected: Vec<f64> =
                    (0..3 * width).map(|index| reference(operation, value(0, index), value(1, index))).collect();
                let mut output = before.clone();
                operation.map_rows(isa, operands, width, &mut output);
                assert_close(&output, &expected, 0.0, (isa, operation, lhs, rhs));
            }
        }
    }

    #[test]
    fn blended_rows_match_the_reference() {
        let taps = [(2, 0.5), (0, -1.5), (1, 2.0), (2, 0.25)];
        for (isa, width) in Isa::available().into_iter().flat_map(|isa| (1..150).map(move |width| (isa, width))) {
            let (source, mut output) = (random_floats(3 * width, 1), vec![f32::NAN; 2 * width]);
            let term =
                |index: usize, &(row, weight): &(usize, f32)| f64::from(weight * source[row * width + index % width]);
            let reference = |index: usize| taps[index / width * 2..][..2].iter().map(|tap| term(index, tap)).sum();
            for columns in [width / 9..width, 0..width / 9] {
                blend_rows(isa, &taps, &source, width, columns, &mut output);
            }
            assert_close(&output, &(0..2 * width).map(reference).collect::<Vec<_>>(), 1e-6, (isa, width));
        }
    }
}
