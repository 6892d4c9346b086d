//! Primitives for lanes that hold something else than a float: an integer, or several narrow numbers.
//!
//! Such a lane is a *word*. Words travel in [`Simd::F32`], whose loads and stores keep every bit.

use std::array::from_fn;

use super::{Portable, Simd};

pub(crate) trait Words: Simd {
    /// Whether [`Words::add_byte_products`] cuts the sum of two adjacent products to 16 bits.
    const SATURATES: bool;

    /// Wraps around.
    fn add_words(self, a: Self::F32, b: Self::F32) -> Self::F32;
    /// Wraps around.
    fn mul_words(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn and_words(self, a: Self::F32, mask: u32) -> Self::F32;
    fn shift_words_left(self, a: Self::F32, bits: usize) -> Self::F32;
    /// The values of signed words.
    fn words_to_floats(self, a: Self::F32) -> Self::F32;
    /// The value of each word's field number `place`, of 4 or 8 `bits`, less the middle of its range.
    fn centred_field(self, a: Self::F32, bits: usize, place: usize) -> Self::F32;
    /// Adds to each word the four products of the bytes in its lane.
    fn add_byte_products(self, unsigned: Self::F32, signed: Self::F32, sums: Self::F32) -> Self::F32;

    /// # Safety
    /// `LANES` values of type f16 must be readable at `source`.
    unsafe fn load_f16(self, source: *const u16) -> Self::F32;

    /// Gives each lane what lane `number ^ distance` has. `distance` is under `LANES`.
    #[inline(always)]
    fn exchange_lanes(self, a: Self::F32, distance: usize) -> Self::F32 {
        let mut lanes = [0.0; 16];
        self.write(&mut lanes, a);
        self.read(&from_fn::<_, 16, _>(|lane| lanes[(lane ^ distance) % 16]))
    }

    /// The value of the first or the second bf16 of each word.
    #[inline(always)]
    fn bf16_of_pair(self, a: Self::F32, place: usize) -> Self::F32 {
        if place == 0 { self.shift_words_left(a, 16) } else { self.and_words(a, 0xffff_0000) }
    }
}

#[inline(always)]
fn each_word<const N: usize>(word: impl Fn(usize) -> u32) -> [f32; N] {
    from_fn(|lane| f32::from_bits(word(lane)))
}

impl<const N: usize> Words for Portable<N> {
    // The 16 lanes stand in for AVX-512 in the tests.
    const SATURATES: bool = N == 16;

    #[inline(always)]
    fn add_words(self, a: [f32; N], b: [f32; N]) -> [f32; N] {
        each_word(|lane| a[lane].to_bits().wrapping_add(b[lane].to_bits()))
    }

    #[inline(always)]
    fn mul_words(self, a: [f32; N], b: [f32; N]) -> [f32; N] {
        each_word(|lane| a[lane].to_bits().wrapping_mul(b[lane].to_bits()))
    }

    #[inline(always)]
    fn and_words(self, a: [f32; N], mask: u32) -> [f32; N] {
        each_word(|lane| a[lane].to_bits() & mask)
    }

    #[inline(always)]
    fn shift_words_left(self, a: [f32; N], bits: usize) -> [f32; N] {
        each_word(|lane| a[lane].to_bits() << bits)
    }

    #[inline(always)]
    fn words_to_floats(self, a: [f32; N]) -> [f32; N] {
        a.map(|word| word.to_bits() as i32 as f32)
    }

    #[inline(always)]
    fn centred_field(self, a: [f32; N], bits: usize, place: usize) -> [f32; N] {
        a.map(|word| ((word.to_bits() >> (bits * place) & ((1 << bits) - 1)) as i32 - (1 << (bits - 1))) as f32)
    }

    #[inline]
    fn add_byte_products(self, unsigned: [f32; N], signed: [f32; N], sums: [f32; N]) -> [f32; N] {
        each_word(|lane| {
            let (a, b) = (unsigned[lane].to_le_bytes(), signed[lane].to_le_bytes());
            let product = |at: usize| i32::from(a[at]) * i32::from(b[at] as i8);
            let cut = |sum: i32| if Self::SATURATES { sum.clamp(i16::MIN.into(), i16::MAX.into()) } else { sum };
            sums[lane].to_bits().wrapping_add_signed(cut(product(0) + product(1)) + cut(product(2) + product(3)))
        })
    }

    #[inline(always)]
    unsafe fn load_f16(self, source: *const u16) -> [f32; N] {
        // SAFETY: the caller's promise.
        unsafe { source.cast::<[u16; N]>().read() }.map(|bits| half::f16::from_bits(bits).to_f32())
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::super::{Avx2, Avx512, intrinsics};
    use super::Words;

    impl Words for Avx2 {
        const SATURATES: bool = true;

        intrinsics! {
            add_words(a: __m256, b: __m256) -> __m256 =
                _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(a), _mm256_castps_si256(b)));
            mul_words(a: __m256, b: __m256) -> __m256 =
                _mm256_castsi256_ps(_mm256_mullo_epi32(_mm256_castps_si256(a), _mm256_castps_si256(b)));
            and_words(a: __m256, mask: u32) -> __m256 = _mm256_and_ps(a, _mm256_set1_ps(f32::from_bits(mask)));
            shift_words_left(a: __m256, bits: usize) -> __m256 =
                _mm256_castsi256_ps(_mm256_sllv_epi32(_mm256_castps_si256(a), _mm256_set1_epi32(bits as i32)));
            exchange_lanes(a: __m256, distance: usize) -> __m256 = {
                let numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
                _mm256_permutevar8x32_ps(a, _mm256_xor_si256(numbers, _mm256_set1_epi32(distance as i32)))
            };
            words_to_floats(a: __m256) -> __m256 = _mm256_cvtepi32_ps(_mm256_castps_si256(a));
            centred_field(a: __m256, bits: usize, place: usize) -> __m256 = {
                // With its top bit flipped, a field is the centred value in two's complement.
                let top_bits = (u32::MAX / ((1 << bits) - 1)) << (bits - 1);
                let signed = _mm256_xor_si256(_mm256_castps_si256(a), _mm256_set1_epi32(top_bits as i32));
                let highest = _mm256_sllv_epi32(signed, _mm256_set1_epi32((32 - bits * (place + 1)) as i32));
                _mm256_cvtepi32_ps(_mm256_srav_epi32(highest, _mm256_set1_epi32(32 - bits as i32)))
            };
            add_byte_products(unsigned: __m256, signed: __m256, sums: __m256) -> __m256 = {
                let pairs = _mm256_maddubs_epi16(_mm256_castps_si256(unsigned), _mm256_castps_si256(signed));
                let fours = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
                _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sums), fours))
            };
        }

        #[inline(always)]
        unsafe fn load_f16(self, source: *const u16) -> __m256 {
            // SAFETY: the caller's promise.
            unsafe { _mm256_cvtph_ps(_mm_loadu_si128(source.cast())) }
        }
    }

    impl Words for Avx512 {
        const SATURATES: bool = true;

        intrinsics! {
            add_words(a: __m512, b: __m512) -> __m512 =
                _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
            mul_words(a: __m512, b: __m512) -> __m512 =
                _mm512_castsi512_ps(_mm512_mullo_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
            and_words(a: __m512, mask: u32) -> __m512 = _mm512_and_ps(a, _mm512_set1_ps(f32::from_bits(mask)));
            shift_words_left(a: __m512, bits: usize) -> __m512 =
                _mm512_castsi512_ps(_mm512_sllv_epi32(_mm512_castps_si512(a), _mm512_set1_epi32(bits as i32)));
            exchange_lanes(a: __m512, distance: usize) -> __m512 = {
                let numbers = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
                _mm512_permutexvar_ps(_mm512_xor_si512(numbers, _mm512_set1_epi32(distance as i32)), a)
            };
            words_to_floats(a: __m512) -> __m512 = _mm512_cvtepi32_ps(_mm512_castps_si512(a));
            centred_field(a: __m512, bits: usize, place: usize) -> __m512 = {
                let lowest = _mm512_srlv_epi32(_mm512_castps_si512(a), _mm512_set1_epi32((bits * place) as i32));
                if bits == 4 {
                    // A permutation looks at four bits alone.
                    let values = _mm512_setr_ps(-8., -7., -6., -5., -4., -3., -2., -1., 0., 1., 2., 3., 4., 5., 6., 7.);
                    _mm512_permutexvar_ps(lowest, values)
                } else {
                    let byte = _mm512_and_si512(lowest, _mm512_set1_epi32(0xff));
                    _mm512_cvtepi32_ps(_mm512_sub_epi32(byte, _mm512_set1_epi32(0x80)))
                }
            };
            add_byte_products(unsigned: __m512, signed: __m512, sums: __m512) -> __m512 = {
                let pairs = _mm512_maddubs_epi16(_mm512_castps_si512(unsigned), _mm512_castps_si512(signed));
                let fours = _mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
                _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(sums), fours))
            };
        }

        #[inline(always)]
        unsafe fn load_f16(self, source: *const u16) -> __m512 {
            // SAFETY: the caller's promise.
            unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(source.cast())) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::{Isa, dispatch};
    use crate::testing::bytes;

    /// No product reaches this primitive on a processor with VNNI.
    #[test]
    fn byte_products_that_cannot_saturate_are_exact() {
        let words = |seed: u64, mask: u32| -> Vec<f32> {
            bytes(64, seed).as_chunks().0.iter().map(|&word| f32::from_bits(u32::from_le_bytes(word) & mask)).collect()
        };
        for (isa, mask) in Isa::available().into_iter().flat_map(|isa| [(isa, 0xff00_00ff), (isa, 0x00ff_ff00)]) {
            let (a, b, sums, mut found) = (words(1, !0), words(2, mask), words(3, !0), [0.0; 16]);
            dispatch!(isa, |s| s.map([&a, &b, &sums], &mut found, |[a, b, sums]| s.add_byte_products(a, b, sums)));
            for lane in 0..16 {
                let pairs = a[lane].to_le_bytes().into_iter().zip(b[lane].to_le_bytes());
                let products = pairs.map(|(a, b)| i32::from(a) * i32::from(b as i8)).sum();
                assert_eq!(found[lane].to_bits(), sums[lane].to_bits().wrapping_add_signed(products), "{isa:?}");
            }
        }
    }
}
