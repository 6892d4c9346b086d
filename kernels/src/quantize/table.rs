//! Any function of an 8-bit value, as a lookup in a table of its 256 results.

use crate::simd::Isa;

/// Sets each of `output` to the entry of `table` that the corresponding input indexes.
pub fn look_up(isa: Isa, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
    assert_eq!(input.len(), output.len());
    let done = match isa.0 {
        #[cfg(target_arch = "x86_64")]
        crate::simd::Level::Avx512(_) if is_x86_feature_detected!("avx512vbmi") => {
            // SAFETY: the processor has the features.
            unsafe { x86::with_vbmi(table, input, output) }
        }
        #[cfg(target_arch = "x86_64")]
        // SAFETY: both have AVX2.
        crate::simd::Level::Avx512(_) | crate::simd::Level::Avx2(_) => unsafe { x86::with_avx2(table, input, output) },
        _ => 0,
    };
    output[done..].iter_mut().zip(&input[done..]).for_each(|(to, &index)| *to = table[usize::from(index)]);
}

/// Each function does the whole vectors, and returns their length.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    #[target_feature(enable = "avx512bw,avx512vbmi")]
    pub fn with_vbmi(table: &[u8; 256], input: &[u8], output: &mut [u8]) -> usize {
        // SAFETY: any bytes are a vector, and the reverse.
        unsafe {
            let [a, b, c, d] = transmute::<[u8; 256], [__m512i; 4]>(*table);
            for (to, from) in output.as_chunks_mut().0.iter_mut().zip(input.as_chunks().0) {
                let indices = transmute::<[u8; 64], __m512i>(*from);
                let (low, high) = (_mm512_permutex2var_epi8(a, indices, b), _mm512_permutex2var_epi8(c, indices, d));
                *to = transmute::<__m512i, [u8; 64]>(_mm512_mask_blend_epi8(_mm512_movepi8_mask(indices), low, high));
            }
        }
        input.len() / 64 * 64
    }

    #[target_feature(enable = "avx2")]
    pub fn with_avx2(table: &[u8; 256], input: &[u8], output: &mut [u8]) -> usize {
        // SAFETY: any bytes are a vector, and the reverse.
        unsafe {
            let rows = transmute::<[u8; 256], [__m128i; 16]>(*table);
            for (to, from) in output.as_chunks_mut().0.iter_mut().zip(input.as_chunks().0) {
                let (mut indices, mut found) = (transmute::<[u8; 32], __m256i>(*from), _mm256_setzero_si256());
                for &row in &rows {
                    // An index from 16 on gets its top bit set, for which the shuffle gives 0.
                    let within_row = _mm256_adds_epu8(indices, _mm256_set1_epi8(0x70));
                    found = _mm256_or_si256(found, _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(row), within_row));
                    indices = _mm256_sub_epi8(indices, _mm256_set1_epi8(16));
                }
                *to = transmute::<__m256i, [u8; 32]>(found);
            }
        }
        input.len() / 32 * 32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{on_every_isa, random_bytes};

    #[test]
    fn every_entry_is_found() {
        let table = random_bytes(256, 1).try_into().unwrap();
        for (isa, len) in on_every_isa([0, 1, 31, 33, 64, 300].into_iter()) {
            let (input, mut output) = (Vec::from_iter((0..len).map(|at| (at * 7) as u8)), vec![7; len]);
            look_up(isa, &table, &input, &mut output);
            assert!(input.iter().zip(output).all(|(&index, found)| table[usize::from(index)] == found), "{isa:?}");
        }
    }
}
