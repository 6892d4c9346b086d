//! From floats to bytes.

use crate::simd::Simd;
use crate::simd::{Isa, dispatch};

/// Adding it rounds a small float to the nearest even integer, which its lowest bits then hold.
/// Unlike `round_ties_even`, that is vectorized on every processor.
pub const ROUNDER: f32 = (3 << 22) as f32;

/// `round(quotient) + zero` within the limits, plus [`ROUNDER`]. NaN becomes the least.
#[inline(always)]
pub fn rounded(quotient: f32, zero: f32, [least, most]: [f32; 2]) -> f32 {
    let raised = if quotient > least - zero { quotient } else { least - zero };
    (if raised < most - zero { raised } else { most - zero }) + ROUNDER + zero
}

/// Sets each of `bytes` to the bits of `round(value / scale) + zero`, within the limits.
pub fn quantize(isa: Isa, values: &[f32], [scale, zero]: [f32; 2], limits: [f32; 2], bytes: &mut [u8]) {
    dispatch!(isa, |_s| for (byte, value) in bytes.iter_mut().zip(values) {
        *byte = rounded(value / scale, zero, limits).to_bits() as u8;
    })
}

/// The least and the greatest of the values and 0, without NaN.
pub fn range(isa: Isa, values: &[f32]) -> [f32; 2] {
    #[inline(always)]
    fn on<S: Simd>(s: S, values: &[f32]) -> [f32; 2] {
        let mut chains = [[s.splat(0.0); 2]; 4];
        let mut groups = values.chunks_exact(4 * S::LANES);
        for group in &mut groups {
            for (index, [least, most]) in chains.iter_mut().enumerate() {
                let vector = s.read(&group[index * S::LANES..]);
                (*least, *most) = (s.min(vector, *least), s.max(vector, *most));
            }
        }
        let mut ends = groups.remainder().iter().fold([0.0f32; 2], |[least, most], &x| [least.min(x), most.max(x)]);
        for [least, most] in chains {
            ends = [ends[0].min(-s.max_of_lanes(s.abs(least))), ends[1].max(s.max_of_lanes(most))];
        }
        ends
    }
    dispatch!(isa, |s| on(s, values))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{noise, on_every_isa};

    #[test]
    fn the_range_and_the_bytes_are_those_of_a_plain_loop() {
        for (isa, len) in on_every_isa((1..130).chain([300])) {
            let (mut values, mut bytes) = (noise(len, len as u64), vec![7; len]);
            values[len / 2] = f32::NAN;
            assert_eq!(range(isa, &values), [f32::min, f32::max].map(|end| values.iter().copied().fold(0.0, end)));
            quantize(isa, &values, [0.005, -3.0], [-128.0, 127.0], &mut bytes);
            let plain = |x: &f32| if x.is_nan() { i8::MIN } else { ((x / 0.005).round_ties_even() - 3.0) as i8 };
            assert!(values.iter().map(plain).eq(bytes.into_iter().map(|byte| byte as i8)), "{isa:?}");
        }
    }
}
