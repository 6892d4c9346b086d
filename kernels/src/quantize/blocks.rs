//! Block-wise dequantization of weights of 2 to 8 bits. Each block has its own scale and zero point.

use crate::simd::{Isa, dispatch};

/// Eight quantized values fill a whole number of bytes, for any bit width.
const GROUP: usize = 8;

/// One row of quantized weights.
#[derive(Clone, Copy)]
pub struct QuantizedRow<'a> {
    /// The bits per quantized value.
    pub bits: usize,
    /// The block size; a multiple of 8.
    pub block: usize,
    /// The quantized values as a bit stream, least significant bit first.
    pub quantized: &'a [u8],
    /// The scale of each block.
    pub scales: &'a [f32],
    /// The zero point of each block.
    pub zeros: &'a [f32],
}

impl QuantizedRow<'_> {
    /// Sets `weights` to `(quantized - zero point) * scale`. Its length must be a whole number of blocks.
    pub fn dequantize(&self, isa: Isa, weights: &mut [f32]) {
        dispatch!(isa, |_simd| match self.bits {
            2 => self.dequantize_as::<2>(weights),
            3 => self.dequantize_as::<3>(weights),
            4 => self.dequantize_as::<4>(weights),
            5 => self.dequantize_as::<5>(weights),
            6 => self.dequantize_as::<6>(weights),
            7 => self.dequantize_as::<7>(weights),
            _ => self.dequantize_as::<8>(weights),
        })
    }

    #[inline(always)]
    fn dequantize_as<const BITS: usize>(&self, weights: &mut [f32]) {
        let groups = self.block / GROUP;
        let blocks = weights.as_chunks_mut::<GROUP>().0.chunks_exact_mut(groups);
        let quantized = self.quantized.as_chunks::<BITS>().0.chunks_exact(groups);
        for ((weights, quantized), (&scale, &zero)) in blocks.zip(quantized).zip(self.scales.iter().zip(self.zeros)) {
            for (weights, bytes) in weights.iter_mut().zip(quantized) {
                let mut word = [0; 8];
                word[..BITS].copy_from_slice(bytes);
                let word = u64::from_le_bytes(word);
                for (index, weight) in weights.iter_mut().enumerate() {
                    // 32-bit shifts need half as many vectors as 64-bit shifts.
                    let value = if BITS <= 4 { word as u32 >> (index * BITS) } else { (word >> (index * BITS)) as u32 };
                    *weight = ((value & ((1 << BITS) - 1)) as i32 as f32 - zero) * scale;
                }
            }
        }
    }
}

/// The dot product of two slices of equal length.
pub fn dot(isa: Isa, a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 32;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    dispatch!(isa, |_simd| {
        let mut sums = [0.0; LANES];
        for (a, b) in a.iter().zip(b) {
            for lane in 0..LANES {
                sums[lane] += a[lane] * b[lane];
            }
        }
        a_rest.iter().zip(b_rest).map(|(a, b)| a * b).chain(sums).sum()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, on_every_isa, random_bytes, random_floats};

    #[test]
    fn dequantize_and_dot_match_the_reference() {
        for (isa, bits) in on_every_isa(2..=8) {
            let (quantized, scales, zeros, x) =
                (random_bytes(6 * bits, 1), random_floats(3, 2), random_floats(3, 3), random_floats(48, 4));
            let bit = |index: usize| f64::from(quantized[index / 8] >> (index % 8) & 1);
            let value =
                |index: usize| (0..bits).rev().fold(0.0, |value, shift| 2.0 * value + bit(index * bits + shift));
            let reference =
                |index: usize| (value(index) - f64::from(zeros[index / 16])) * f64::from(scales[index / 16]);
            let mut weights = vec![7.0; 48];
            QuantizedRow { bits, block: 16, quantized: &quantized, scales: &scales, zeros: &zeros }
                .dequantize(isa, &mut weights);
            assert_close(&weights, &(0..48).map(reference).collect::<Vec<_>>(), 1e-6, (isa, bits));
            let sum = (0..48).map(|index| reference(index) * f64::from(x[index])).sum();
            assert_close(&[dot(isa, &weights, &x)], &[sum], 1e-4, (isa, bits));
        }
    }
}
