//! Reading the weights of each format as `f32`.

use std::ops::Range;

use super::Packed;
use super::layout::CODE_STEP;
use crate::isa::dispatch;
use crate::simd::Words;

/// A format, as code. A *step* is the least rows of a panel that are read together.
pub(super) trait Encoding: Copy {
    /// The weights of a column in a step.
    const DEPTH: usize;
    /// The words of a column in a step.
    const WORDS: usize;
    /// Whether the weights are codes, still to be shifted and scaled.
    const SCALED: bool = false;

    /// A vector of the weights of one `row` of a step, from `column` on.
    ///
    /// # Safety
    /// A step of `width` columns must be readable at `step`, and the vector lie within it.
    unsafe fn weights<S: Words>(s: S, step: *const f32, width: usize, row: usize, column: usize) -> S::F32;
}

macro_rules! encodings {
    ($($name:ident: $depth:expr, $words:expr, $scaled:literal, |$s:ident, $step:ident, $width:pat, $row:pat, $column:ident| $read:expr;)*) => {$(
        #[derive(Clone, Copy)]
        pub(super) struct $name;

        impl Encoding for $name {
            const DEPTH: usize = $depth;
            const WORDS: usize = $words;
            const SCALED: bool = $scaled;

            #[inline(always)]
            unsafe fn weights<S: Words>($s: S, $step: *const f32, $width: usize, $row: usize, $column: usize) -> S::F32 {
                // SAFETY: the caller's promise.
                unsafe { $read }
            }
        }
    )*};
}

encodings! {
    F32: 1, 1, false, |s, step, _, _, column| s.load(step.add(column));
    F16: 2, 1, false, |s, step, width, row, column| s.load_f16(step.cast::<u16>().add(row * width + column));
    Bf16: 2, 1, false, |s, step, _, row, column| s.bf16_of_pair(s.load(step.add(column)), row);
    Codes4: CODE_STEP, CODE_STEP / 8, true, |s, step, width, row, column| {
        s.centred_field(s.load(step.add(row / 8 * width + column)), 4, row % 8)
    };
    Codes8: CODE_STEP, CODE_STEP / 4, true, |s, step, width, row, column| {
        s.centred_field(s.load(step.add(row / 4 * width + column)), 8, row % 4)
    };
}

/// Compiles `$body` for each format that is read as `f32`, with `$encoding` as its [`Encoding`], and runs one.
macro_rules! with_encoding {
    ($format:expr, |$encoding:ident| $body:expr) => {
        $crate::gemm::widen::with_encoding!($format, $encoding, $body, F32 F16 Bf16 Codes4 Codes8)
    };
    ($format:expr, $encoding:ident, $body:expr, $($name:ident)*) => {
        match $format {
            $($crate::gemm::Format::$name => {
                let $encoding = $crate::gemm::widen::$name;
                $body
            })*
            format => unreachable!("{format:?} is not read as f32"),
        }
    };
}
pub(super) use with_encoding;

/// Repeats `$body` for each `$row` of a step, written out, since shifts by a constant are the cheap ones.
macro_rules! for_rows_of_step {
    ($encoding:ty, |$row:ident| $body:expr) => {
        $crate::gemm::widen::for_rows_of_step!($encoding, $row, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($encoding:ty, $row:ident, $body:expr, $($number:literal)*) => {$(
        if const { $number < <$encoding>::DEPTH } {
            let $row: usize = $number;
            $body;
        }
    )*};
}
pub(super) use for_rows_of_step;

/// Where the factors and shifts of a panel of codes lie.
#[derive(Clone, Copy)]
pub(super) struct PanelScales {
    factors: *const f32,
    shifts: Option<*const f32>,
    block_bits: u32,
}

impl PanelScales {
    /// Those of no codes are never to be read.
    #[inline(always)]
    pub(super) fn of<E: Encoding>(right: &Packed, panel: usize) -> Self {
        if !E::SCALED {
            return PanelScales { factors: std::ptr::null(), shifts: None, block_bits: 0 };
        }
        let scales = right.scales.expect("codes have scales");
        let start = panel * right.width * right.depth.div_ceil(scales.block);
        let shifts = scales.shifts.map(|shifts| shifts[start..].as_ptr());
        PanelScales { factors: scales.factors[start..].as_ptr(), shifts, block_bits: scales.block.ilog2() }
    }

    /// The factors and shifts of a vector of the weights at `depth`.
    ///
    /// # Safety
    /// The matrix must have that depth and those columns.
    #[inline(always)]
    pub(super) unsafe fn load<S: Words>(
        &self,
        s: S,
        width: usize,
        depth: usize,
        column: usize,
    ) -> (S::F32, Option<S::F32>) {
        let at = (depth >> self.block_bits) * width + column;
        // SAFETY: the caller's promise, and `Packed::scaled` checked the lengths.
        unsafe {
            match self.shifts {
                Some(shifts) => (s.load(self.factors.add(at)), Some(s.load(shifts.add(at)))),
                None => (s.load(self.factors.add(at)), None),
            }
        }
    }
}

/// Writes the rows `depths` of a panel as `f32`, and those up to the end of their last step.
///
/// # Safety
/// They must be rows of the matrix that start on a step, and as many rows of the panel's width be writable at `target`.
pub(super) unsafe fn widen(right: &Packed, panel: usize, depths: Range<usize>, target: *mut f32) {
    // SAFETY: the caller's promise.
    with_encoding!(right.format, |e| dispatch!(right.isa, |s| unsafe { widen_as(s, e, right, panel, depths, target) }))
}

/// # Safety
/// As for [`widen`].
#[inline(always)]
unsafe fn widen_as<S: Words, E: Encoding>(
    s: S,
    _: E,
    right: &Packed,
    panel: usize,
    depths: Range<usize>,
    mut target: *mut f32,
) {
    let (width, scales) = (right.width_of(panel), PanelScales::of::<E>(right, panel));
    let mut step = right.address(panel, depths.start / E::DEPTH * E::WORDS);
    // SAFETY: the caller's promise.
    unsafe {
        for depth in depths.step_by(E::DEPTH) {
            for column in (0..width).step_by(S::LANES) {
                let (factor, shift) =
                    if E::SCALED { scales.load(s, width, depth, column) } else { (s.splat(1.0), None) };
                let shift = shift.unwrap_or(s.splat(0.0));
                for_rows_of_step!(E, |row| {
                    let weights = E::weights(s, step, width, row, column);
                    let weights = if E::SCALED { s.mul(s.add(weights, shift), factor) } else { weights };
                    s.store(target.add(row * width + column), weights)
                });
            }
            (step, target) = (step.add(E::WORDS * width), target.add(E::DEPTH * width));
        }
    }
}
