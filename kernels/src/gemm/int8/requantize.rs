//! The epilogue that rounds a block's results to 8 bits.

use super::stage::Staged;
use crate::quantize::linear::{Quantization, ROUNDING_MAGIC, in_each_byte, round_and_clamp};
use crate::simd::Bytes;

/// How the float results of an int8 GEMM become 8-bit values.
#[derive(Clone, Copy)]
pub struct Requantization<'a> {
    /// That of the results.
    pub to: Quantization,
    /// A quantized tensor to add to those, after which the sums are the output.
    pub addend: Option<(Addend, &'a [u8])>,
}

/// The addition of a second quantized tensor, as at the end of a residual block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Addend {
    /// The scale that the rounded results are read with, which need not be the one that they were rounded by.
    pub result_scale: f32,
    /// That of the second tensor.
    pub from: Quantization,
    /// The sums are clamped to these.
    pub bounds: (f32, f32),
    /// That of the sums.
    pub to: Quantization,
}

/// `bounds` of a float in units of the scale, within what the quantized type can hold.
fn limits(of: Quantization, (low, high): (f32, f32)) -> [f32; 2] {
    let least = -of.unsigned_zero() as f32;
    [low, high].map(|bound| (bound / of.scale).max(least).min(least + 255.0))
}

/// A [`Requantization`], with its constants worked out.
#[derive(Clone, Copy)]
pub(super) struct Requantizer<'a> {
    limits: [f32; 2],
    /// Of the output.
    to: Quantization,
    addition: Option<Addition<'a>>,
}

#[derive(Clone, Copy)]
struct Addition<'a> {
    values: &'a [u8],
    from: Quantization,
    /// The scales of the results and of the addend, over that of the output.
    ratios: [f32; 2],
    limits: [f32; 2],
}

impl<'a> Requantizer<'a> {
    /// The results are clamped to `bounds` first.
    pub fn new(Requantization { to, addend }: Requantization<'a>, bounds: (f32, f32)) -> Self {
        let addition = addend.map(|(addend, values)| Addition {
            values,
            from: addend.from,
            ratios: [addend.result_scale, addend.from.scale].map(|scale| scale / addend.to.scale),
            limits: limits(addend.to, addend.bounds),
        });
        Requantizer { limits: limits(to, bounds), to: addend.map_or(to, |(addend, _)| addend.to), addition }
    }

    /// Stores a block in `output`, whose rows are `n` long. `column(first)` gives the function from the address of a
    /// vector of sums in that column to its results, in units of their scale.
    ///
    /// # Safety
    /// The block must lie within the output and the addend, and nothing else may use that part of the output.
    #[inline(always)]
    pub unsafe fn store<S: Bytes, F: Fn(*const i32) -> S::F32>(
        &self,
        s: S,
        block: Staged,
        (output, n): (*mut u8, usize),
        column: impl Fn(usize) -> F,
    ) {
        macro_rules! of_width {
            ($($vectors:literal)*) => {
                match (block.width / S::LANES, self.addition) {
                    $(($vectors, None) => self.store_as::<S, F, $vectors>(s, block, (output, n), None, column),
                    ($vectors, Some(addition)) => self.store_as::<S, F, $vectors>(s, block, (output, n), Some(addition), column),)*
                    _ => unreachable!("a stage is one to four vectors wide"),
                }
            };
        }
        // SAFETY: the caller's promise.
        unsafe { of_width!(1 2 3 4) }
    }

    /// # Safety
    /// As for [`Requantizer::store`]; the block must be `VECTORS` wide.
    #[inline(always)]
    unsafe fn store_as<S: Bytes, F: Fn(*const i32) -> S::F32, const VECTORS: usize>(
        &self,
        s: S,
        block: Staged,
        (output, n): (*mut u8, usize),
        addition: Option<Addition>,
        column: impl Fn(usize) -> F,
    ) {
        let results: [F; VECTORS] = std::array::from_fn(
            #[inline(always)]
            |vector| column(block.column + vector * S::LANES),
        );
        let (limits, zero, flip) = (self.limits, self.to.unsigned_zero() as u8, in_each_byte(self.to.flip()));
        // The lower limit is applied to the bytes, four times as many at once.
        let [low, high] = addition.map_or(limits, |addition| addition.limits);
        let least =
            s.splat_i32(in_each_byte(round_and_clamp(low.min(high), zero.into(), [0.0, 255.0]).to_bits() as u8) as i32);
        for row in 0..block.rows {
            let (element, mut lanes) = ((block.row + row) * n + block.column, [s.splat(0.0); 4]);
            // SAFETY: the caller's promise.
            unsafe {
                for vector in 0..VECTORS {
                    let mut values = results[vector](block.sums.add((row * VECTORS + vector) * S::LANES));
                    if let Some(addition) = &addition {
                        let count = if vector + 1 < VECTORS { S::LANES } else { block.columns - vector * S::LANES };
                        values = addition.apply(s, clamp(s, values, limits), element + vector * S::LANES, count);
                    }
                    // In this order, a NaN stays one.
                    lanes[vector] = s.min(s.splat(high), values);
                }
                s.store_bytes(
                    output.add(element),
                    block.columns,
                    s.xor_i32(s.max_u8(s.round_to_u8(lanes, zero), least), flip),
                );
            }
        }
    }
}

impl Addition<'_> {
    /// Rounds `results` as the model does before it adds, and returns the sums in units of their scale.
    ///
    /// # Safety
    /// The addend must have `count` values from `element` on.
    #[inline(always)]
    unsafe fn apply<S: Bytes>(&self, s: S, results: S::F32, element: usize, count: usize) -> S::F32 {
        let rounded = s.sub(s.add(results, s.splat(ROUNDING_MAGIC)), s.splat(ROUNDING_MAGIC));
        // SAFETY: the caller's promise.
        let other =
            s.xor_i32(unsafe { s.load_widened(self.values.as_ptr().add(element), count) }, self.from.flip().into());
        let other = s.i32_to_f32(s.add_i32(other, s.splat_i32(-self.from.unsigned_zero())));
        s.mul_add(rounded, s.splat(self.ratios[0]), s.mul(other, s.splat(self.ratios[1])))
    }
}

/// NaN becomes `low`, as in QuantizeLinear.
#[inline(always)]
fn clamp<S: Bytes>(s: S, values: S::F32, [low, high]: [f32; 2]) -> S::F32 {
    s.min(s.max(values, s.splat(low)), s.splat(high))
}
