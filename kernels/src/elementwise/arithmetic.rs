//! Element-wise arithmetic on two operands, and weighted sums of rows.

use crate::simd::{Isa, dispatch};
use crate::simd::{Simd, lanes};

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    /// NaN if either is.
    Larger,
    /// NaN if either is.
    Smaller,
    /// The first, times the second where the first is negative.
    Leaky,
}

/// What one side of an operation gives to each row of the output.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// From the start of its first row on.
    pub values: &'a [f32],
    /// The distance between its rows, which may be 0.
    pub row_step: usize,
    /// Whether a row is one value that stands for all.
    pub repeats: bool,
}

/// An operand's start, the distance between its rows, and whether it repeats.
type Reader = (*const f32, usize, bool);

impl Arithmetic {
    /// Each operand is as long as `output`, or is one value that stands for all.
    pub fn map(self, isa: Isa, a: &[f32], b: &[f32], output: &mut [f32]) {
        let operands = [a, b].map(|values| Some(Operand { values, row_step: 0, repeats: values.len() == 1 }));
        self.map_rows(isa, operands, output.len(), output);
    }

    /// Sets each row of `width` in `output`. An operand that is `None` is the output as it was.
    pub fn map_rows(self, isa: Isa, operands: [Option<Operand>; 2], width: usize, output: &mut [f32]) {
        if output.is_empty() {
            return;
        }
        let (rows, target) = (output.len() / width, output.as_mut_ptr());
        let readers = operands.map(|operand| {
            let Some(Operand { values, row_step, repeats }) = operand else {
                return (target.cast_const(), width, false);
            };
            assert!((rows - 1) * row_step + if repeats { 1 } else { width } <= values.len());
            (values.as_ptr(), row_step, repeats)
        });
        let is_one_row = readers.iter().all(|&(_, row_step, repeats)| row_step == if repeats { 0 } else { width });
        let size = if is_one_row { [1, rows * width] } else { [rows, width] };
        macro_rules! each {
            (|$s:ident, $a:ident, $b:ident| $value:expr) => {
                // SAFETY: the operands were found long enough.
                dispatch!(isa, |$s| unsafe {
                    broadcast(
                        $s,
                        readers,
                        size,
                        target,
                        #[inline(always)]
                        |$a, $b| $value,
                    )
                })
            };
        }
        match self {
            Arithmetic::Add => each!(|s, a, b| s.add(a, b)),
            Arithmetic::Sub => each!(|s, a, b| s.sub(a, b)),
            Arithmetic::Mul => each!(|s, a, b| s.mul(a, b)),
            Arithmetic::Div => each!(|s, a, b| s.div(a, b)),
            Arithmetic::Larger => each!(|s, a, b| larger(s, a, b)),
            Arithmetic::Smaller => each!(|s, a, b| smaller(s, a, b)),
            Arithmetic::Leaky => each!(|s, a, b| s.select(s.less(a, s.splat(0.0)), s.mul(a, b), a)),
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
    [(a, a_step, a_repeats), (b, b_step, b_repeats)]: [Reader; 2],
    [rows, width]: [usize; 2],
    target: *mut f32,
    operation: impl Fn(S::F32, S::F32) -> S::F32,
) {
    let whole = width - width % S::LANES;
    macro_rules! with {
        ($a_repeats:expr, $b_repeats:expr) => {
            for row in 0..rows {
                let (a, b, target) = (a.add(row * a_step), b.add(row * b_step), target.add(row * width));
                let (first_a, first_b) = (s.splat(*a), s.splat(*b));
                for at in (0..whole).step_by(S::LANES) {
                    let a = if $a_repeats { first_a } else { s.load(a.add(at)) };
                    let b = if $b_repeats { first_b } else { s.load(b.add(at)) };
                    s.store(target.add(at), operation(a, b));
                }
                if whole < width {
                    let a = if $a_repeats { first_a } else { s.load_first(a.add(whole), width - whole) };
                    let b = if $b_repeats { first_b } else { s.load_first(b.add(whole), width - whole) };
                    s.store_first(target.add(whole), width - whole, operation(a, b));
                }
            }
        };
    }
    // SAFETY: the caller's promise.
    unsafe {
        match (a_repeats, b_repeats) {
            (false, false) => with!(false, false),
            (false, true) => with!(false, true),
            (true, _) => with!(true, b_repeats),
        }
    }
}

/// Sets some `columns` of each row of `width` in `output` to a weighted sum of rows of `source`. `taps` has equally
/// many for each: the number of a row, and its weight.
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
        // SAFETY: the taps were found to be rows of the source, and each step stays within `width`.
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
    // Minus zero changes no term's sign.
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
    use crate::testing::{assert_close, noise};

    const ALL: [Arithmetic; 7] = [Add, Sub, Mul, Div, Larger, Smaller, Leaky];

    fn plain(operation: Arithmetic, a: f32, b: f32) -> f64 {
        f64::from(match operation {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            Larger | Smaller if a.is_nan() || b.is_nan() => f32::NAN,
            Larger => a.max(b),
            Smaller => a.min(b),
            Leaky => a * if a < 0.0 { b } else { 1.0 },
        })
    }

    #[test]
    fn arithmetic_is_exact_however_its_operands_broadcast() {
        let cases = ALL.into_iter().flat_map(|operation| (1..40).map(move |width| (operation, width)));
        for (isa, (operation, width)) in cases.flat_map(|case| Isa::available().into_iter().zip([case; 9])) {
            let [mut a, mut b, before] = [1, 2, 3].map(|seed| noise(3 * width, seed));
            (a[1], b[2]) = (f32::NAN, f32::NAN);
            let layouts = [Some((width, false)), Some((0, false)), Some((1, true)), Some((0, true)), None];
            for (left, right) in layouts.into_iter().flat_map(|left| layouts.map(|right| (left, right))) {
                let operands = [(left, &a), (right, &b)]
                    .map(|(layout, values)| layout.map(|(row_step, repeats)| Operand { values, row_step, repeats }));
                let value = |side: usize, at: usize| {
                    operands[side].map_or(before[at], |Operand { values, row_step, repeats }| {
                        values[at / width * row_step + if repeats { 0 } else { at % width }]
                    })
                };
                let expected: Vec<f64> =
                    (0..3 * width).map(|at| plain(operation, value(0, at), value(1, at))).collect();
                let mut output = before.clone();
                operation.map_rows(isa, operands, width, &mut output);
                assert_close(&output, &expected, 0.0, (isa, operation, left, right));
            }
        }
    }

    #[test]
    fn blended_rows_match_a_plain_loop() {
        let taps = [(2, 0.5), (0, -1.5), (1, 2.0), (2, 0.25)];
        for (isa, width) in Isa::available().into_iter().flat_map(|isa| (1..150).map(move |width| (isa, width))) {
            let (source, mut output) = (noise(3 * width, 1), vec![f32::NAN; 2 * width]);
            let term = |at: usize, &(row, weight): &(usize, f32)| f64::from(weight * source[row * width + at % width]);
            let plain = |at: usize| taps[at / width * 2..][..2].iter().map(|tap| term(at, tap)).sum();
            for columns in [width / 9..width, 0..width / 9] {
                blend_rows(isa, &taps, &source, width, columns, &mut output);
            }
            assert_close(&output, &(0..2 * width).map(plain).collect::<Vec<_>>(), 1e-6, (isa, width));
        }
    }
}
