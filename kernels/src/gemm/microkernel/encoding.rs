//! The ways to store weights that are multiplied as float32, and how each is read.

use super::pack::{Source, pack_bf16, pack_f16, pack_words};
use crate::gemm::lhs::K_ALIGNMENT;
use crate::simd::{Integers, Simd};
use crate::threads::ParallelContext;

/// The most weights of a column in a step.
pub(in crate::gemm) const MAX_STEP: usize = K_ALIGNMENT;

/// Panels of it are made of 32-bit words. A *step* is the fewest rows of a panel that are read together.
pub(in crate::gemm) trait Encoding: Copy + Sync {
    /// The weights of a column in a step.
    const STEP: usize;
    /// The words of a column in a step.
    const WORDS: usize;
    /// Whether the weights are quantized, and so still to be shifted and scaled.
    const QUANTIZED: bool;

    fn pack<S: Simd>(s: S, parallel: ParallelContext, source: &Source, storage: &mut [u8]);

    /// A vector of the weights of one `row` of a step, from `column` on.
    ///
    /// # Safety
    /// A step of `width` columns must be readable at `step`, and the vector lie within it.
    unsafe fn weights<S: Integers>(s: S, step: *const u32, width: usize, row: usize, column: usize) -> S::F32;

    /// The rows of words that `k` weights take.
    #[inline]
    fn rows(k: usize) -> usize {
        k.div_ceil(Self::STEP) * Self::WORDS
    }
}

macro_rules! encodings {
    ($($name:ident {
        step: $weights:expr, words: $words:expr, quantized: $quantized:literal, pack: $pack:ident,
        read: |$s:ident, $step:ident, $width:pat, $row:pat, $column:ident| $read:expr
    })*) => {$(
        #[derive(Clone, Copy)]
        pub(in crate::gemm) struct $name;

        impl Encoding for $name {
            const STEP: usize = $weights;
            const WORDS: usize = $words;
            const QUANTIZED: bool = $quantized;

            fn pack<S: Simd>(s: S, parallel: ParallelContext, source: &Source, storage: &mut [u8]) {
                $pack(s, parallel, source, storage)
            }

            #[inline(always)]
            unsafe fn weights<S: Integers>($s: S, $step: *const u32, $width: usize, $row: usize, $column: usize) -> S::F32 {
                // SAFETY: the caller's promise.
                unsafe { $read }
            }
        }
    )*};
}

encodings! {
    F32 {
        step: 1, words: 1, quantized: false, pack: pack_words,
        read: |s, step, _, _, column| s.load(step.add(column).cast())
    }
    F16 {
        step: 2, words: 1, quantized: false, pack: pack_f16,
        read: |s, step, width, row, column| s.load_f16(step.cast::<u16>().add(row * width + column))
    }
    Bf16 {
        step: 2, words: 1, quantized: false, pack: pack_bf16,
        read: |s, step, _, row, column| s.bf16_of_pair(s.load_i32(step.add(column).cast(), S::LANES), row)
    }
    Int4 {
        step: MAX_STEP, words: MAX_STEP / 8, quantized: true, pack: pack_words,
        read: |s, step, width, row, column| {
            s.centred_field(s.load_i32(step.add(row / 8 * width + column).cast(), S::LANES), 4, row % 8)
        }
    }
    Int8 {
        step: MAX_STEP, words: MAX_STEP / 4, quantized: true, pack: pack_words,
        read: |s, step, width, row, column| {
            s.centred_field(s.load_i32(step.add(row / 4 * width + column).cast(), S::LANES), 8, row % 4)
        }
    }
}

/// Repeats `$body` for each `$row` of a step, written out, since shifts by a constant are the cheap ones.
macro_rules! for_rows_of_step {
    ($encoding:ty, |$row:ident| $body:expr) => {
        $crate::gemm::microkernel::encoding::for_rows_of_step!($encoding, $row, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($encoding:ty, $row:ident, $body:expr, $($number:literal)*) => {$(
        if const { $number < <$encoding>::STEP } {
            let $row: usize = $number;
            $body;
        }
    )*};
}
pub(in crate::gemm) use for_rows_of_step;

/// What turns quantized values into weights: `(value - middle of their range + shift) × scale`.
#[derive(Clone, Copy)]
pub struct BlockScales<'a> {
    /// The weights of a column that share a scale and a shift: a power of two from 16 on.
    pub block: usize,
    /// A matrix that is packed as float32, with a row for each block.
    pub scales: &'a [f32],
    /// Likewise.
    pub shifts: Option<&'a [f32]>,
}

/// The part of [`BlockScales`] that belongs to one panel.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct PanelScales {
    scales: *const f32,
    shifts: Option<*const f32>,
    block_bits: u32,
}

impl PanelScales {
    /// Never to be read.
    pub const NONE: PanelScales = PanelScales { scales: std::ptr::null(), shifts: None, block_bits: 0 };

    /// Of the panel that starts at `column`, in a matrix of `k` rows.
    #[inline(always)]
    pub fn of<E: Encoding>(all: Option<&BlockScales>, k: usize, column: usize) -> Self {
        if !E::QUANTIZED {
            return PanelScales::NONE;
        }
        let all = all.expect("quantized weights have scales");
        let start = column * k.div_ceil(all.block);
        let shifts = all.shifts.map(|shifts| shifts[start..].as_ptr());
        PanelScales { scales: all.scales[start..].as_ptr(), shifts, block_bits: all.block.ilog2() }
    }

    /// The scales and shifts of a vector of the weights in row `k`.
    ///
    /// # Safety
    /// The panel must be `width` wide, and have that row and those columns.
    #[inline(always)]
    pub unsafe fn load<S: Simd>(&self, s: S, width: usize, k: usize, column: usize) -> (S::F32, Option<S::F32>) {
        let at = (k >> self.block_bits) * width + column;
        // SAFETY: the caller's promise, and `Packed::with_scales` checked the lengths.
        unsafe {
            match self.shifts {
                Some(shifts) => (s.load(self.scales.add(at)), Some(s.load(shifts.add(at)))),
                None => (s.load(self.scales.add(at)), None),
            }
        }
    }
}
