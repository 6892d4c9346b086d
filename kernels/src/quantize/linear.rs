//! Linear quantization of floats to int8 or uint8.

use crate::simd::Simd;
use crate::simd::{Isa, dispatch};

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
