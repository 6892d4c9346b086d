//! Linear quantization of floats to int8 or uint8.

use crate::simd::{Integers, Isa, Simd, dispatch};

/// Adding this rounds a small float to the nearest integer (ties to even), which the low mantissa bits then hold.
/// Unlike `round_ties_even`, the addition vectorizes on every processor.
pub const ROUNDING_MAGIC: f32 = (3 << 22) as f32;

/// `round(quotient) + zero`, clamped to `[min, max]`, plus [`ROUNDING_MAGIC`]. NaN becomes `min`.
#[inline(always)]
pub fn round_and_clamp(quotient: f32, zero: f32, [min, max]: [f32; 2]) -> f32 {
    let raised = if quotient > min - zero { quotient } else { min - zero };
    (if raised < max - zero { raised } else { max - zero }) + ROUNDING_MAGIC + zero
}

/// Sets each of `output` to the bits of `round(value / scale) + zero`, clamped to `limits`.
pub fn quantize(isa: Isa, values: &[f32], [scale, zero]: [f32; 2], limits: [f32; 2], output: &mut [u8]) {
    dispatch!(isa, |_s| for (quantized, value) in output.iter_mut().zip(values) {
        *quantized = round_and_clamp(value / scale, zero, limits).to_bits() as u8;
    })
}

/// Quantized values, which are `u8` or `i8`.
#[derive(Clone, Copy)]
pub struct Int8Slice<'a> {
    /// Their bits.
    pub bits: &'a [u8],
    /// Whether they are `i8`.
    pub signed: bool,
}

impl Int8Slice<'_> {
    /// What each is XORed with to become signed, or unsigned. That moves it by 128 if it is of the other kind.
    pub(crate) fn flip_to(self, signed: bool) -> u8 {
        if self.signed == signed { 0 } else { 0x80 }
    }
}

/// How a tensor of `u8` or `i8` stands for floats: `(value - zero) × scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// A positive, normal number, except for dequantizing.
    pub scale: f32,
    /// A value of the tensor's type.
    pub zero: i32,
    /// Whether the tensor is of `i8`.
    pub signed: bool,
}

impl Quantization {
    /// What makes a value unsigned, when XORed with it.
    pub(crate) fn flip(self) -> u8 {
        if self.signed { 0x80 } else { 0 }
    }

    /// The zero point of the values once they are made unsigned.
    pub(crate) fn unsigned_zero(self) -> i32 {
        self.zero + i32::from(self.flip())
    }

    /// As QuantizeLinear.
    pub fn quantize(self, isa: Isa, values: &[f32], output: &mut [u8]) {
        let least = -f32::from(self.flip());
        quantize(isa, values, [self.scale, self.zero as f32], [least, least + 255.0], output);
    }

    /// As DequantizeLinear.
    pub fn dequantize(self, isa: Isa, values: &[u8], output: &mut [f32]) {
        let (flip, zero) = (self.flip(), self.unsigned_zero());
        dispatch!(isa, |_s| for (float, value) in output.iter_mut().zip(values) {
            *float = (i32::from(value ^ flip) - zero) as f32 * self.scale;
        })
    }
}

/// The nearest integers to floats of at most 2²², ties to even, plus `term`.
#[inline(always)]
pub(crate) fn round_and_add<S: Integers>(s: S, values: S::F32, term: i32) -> S::I32 {
    let bits = s.bits_of(s.add(values, s.splat(ROUNDING_MAGIC)));
    s.add_i32(bits, s.splat_i32(term - ROUNDING_MAGIC.to_bits() as i32))
}

/// A byte in each quarter of a lane.
#[inline(always)]
pub(crate) fn in_each_byte(byte: u8) -> u32 {
    u32::from_ne_bytes([byte; 4])
}

/// The minimum and maximum of the values and 0, ignoring NaN.
pub fn min_max(isa: Isa, values: &[f32]) -> [f32; 2] {
    #[inline(always)]
    fn kernel<S: Simd>(s: S, values: &[f32]) -> [f32; 2] {
        let mut accumulators = [[s.splat(0.0); 2]; 4];
        let mut groups = values.chunks_exact(4 * S::LANES);
        for group in &mut groups {
            for (index, [min, max]) in accumulators.iter_mut().enumerate() {
                let vector = s.read(&group[index * S::LANES..]);
                (*min, *max) = (s.min(vector, *min), s.max(vector, *max));
            }
        }
        let mut ends = groups.remainder().iter().fold([0.0f32; 2], |[min, max], &x| [min.min(x), max.max(x)]);
        for [min, max] in accumulators {
            ends = [ends[0].min(-s.max_of_lanes(s.abs(min))), ends[1].max(s.max_of_lanes(max))];
        }
        ends
    }
    dispatch!(isa, |s| kernel(s, values))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{on_every_isa, random_floats};

    #[test]
    fn min_max_and_quantize_match_the_reference() {
        for (isa, len) in on_every_isa((1..130).chain([300])) {
            let (mut values, mut bytes) = (random_floats(len, len as u64), vec![7; len]);
            values[len / 2] = f32::NAN;
            assert_eq!(min_max(isa, &values), [f32::min, f32::max].map(|end| values.iter().copied().fold(0.0, end)));
            quantize(isa, &values, [0.005, -3.0], [-128.0, 127.0], &mut bytes);
            let reference = |x: &f32| if x.is_nan() { i8::MIN } else { ((x / 0.005).round_ties_even() - 3.0) as i8 };
            assert!(values.iter().map(reference).eq(bytes.into_iter().map(|byte| byte as i8)), "{isa:?}");
        }
    }
}
