//! Weights of 2 to 8 bits, in blocks that share a scale and a zero point.

use crate::simd::{Isa, dispatch};

/// Eight codes fill whole bytes, whatever their width.
const GROUP: usize = 8;

/// One row of weights.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// The width of a code.
    pub bits: usize,
    /// The codes of a block; a multiple of 8.
    pub block: usize,
    /// One stream of bits, the lowest first.
    pub codes: &'a [u8],
    /// One for each block.
    pub scales: &'a [f32],
    /// One for each block.
    pub zeros: &'a [f32],
}

impl Row<'_> {
    /// Sets `weights`, which are whole blocks, to `(code - zero) * scale`.
    pub fn decode(&self, isa: Isa, weights: &mut [f32]) {
        dispatch!(isa, |_simd| match self.bits {
            2 => self.decode_as::<2>(weights),
            3 => self.decode_as::<3>(weights),
            4 => self.decode_as::<4>(weights),
            5 => self.decode_as::<5>(weights),
            6 => self.decode_as::<6>(weights),
            7 => self.decode_as::<7>(weights),
            _ => self.decode_as::<8>(weights),
        })
    }

    #[inline(always)]
    fn decode_as<const BITS: usize>(&self, weights: &mut [f32]) {
        let groups = self.block / GROUP;
        let blocks = weights.as_chunks_mut::<GROUP>().0.chunks_exact_mut(groups);
        let codes = self.codes.as_chunks::<BITS>().0.chunks_exact(groups);
        for ((weights, codes), (&scale, &zero)) in blocks.zip(codes).zip(self.scales.iter().zip(self.zeros)) {
            for (weights, bytes) in weights.iter_mut().zip(codes) {
                let mut word = [0; 8];
                word[..BITS].copy_from_slice(bytes);
                let word = u64::from_le_bytes(word);
                for (at, weight) in weights.iter_mut().enumerate() {
                    // Shifts of 32 bits take half the vectors.
                    let code = if BITS <= 4 { word as u32 >> (at * BITS) } else { (word >> (at * BITS)) as u32 };
                    *weight = ((code & ((1 << BITS) - 1)) as i32 as f32 - zero) * scale;
                }
            }
        }
    }
}

/// The sum of the products of two lists of one length.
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
    use crate::testing::{assert_close, bytes, noise, on_every_isa};

    #[test]
    fn rows_are_decoded_and_multiplied_as_by_a_plain_loop() {
        for (isa, bits) in on_every_isa(2..=8) {
            let (codes, scales, zeros, x) = (bytes(6 * bits, 1), noise(3, 2), noise(3, 3), noise(48, 4));
            let bit = |at: usize| f64::from(codes[at / 8] >> (at % 8) & 1);
            let code = |at: usize| (0..bits).rev().fold(0.0, |code, place| 2.0 * code + bit(at * bits + place));
            let plain = |at: usize| (code(at) - f64::from(zeros[at / 16])) * f64::from(scales[at / 16]);
            let mut weights = vec![7.0; 48];
            Row { bits, block: 16, codes: &codes, scales: &scales, zeros: &zeros }.decode(isa, &mut weights);
            assert_close(&weights, &(0..48).map(plain).collect::<Vec<_>>(), 1e-6, (isa, bits));
            let sum = (0..48).map(|at| plain(at) * f64::from(x[at])).sum();
            assert_close(&[dot(isa, &weights, &x)], &[sum], 1e-4, (isa, bits));
        }
    }
}
