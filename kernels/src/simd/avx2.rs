//! AVX2 with FMA and F16C: 16 registers of 8 lanes.

use std::arch::x86_64::*;

use super::bytes::{Bytes, load_by_copy, store_by_copy};
use super::traits::{Integers, Simd, intrinsics};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub(crate) fn detect() -> Option<Self> {
        let present =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
        present.then_some(Avx2(()))
    }

    intrinsics! {
        first_lanes(count: usize) -> __m256i =
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    }
}

impl Simd for Avx2 {
    const LANES: usize = 8;
    const TILE_VECTORS: usize = 2;

    type F32 = __m256;
    type Mask = __m256;

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,f16c")]
        fn with_avx2<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` exists only where the processor has these features.
        unsafe { with_avx2(kernel) }
    }

    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> __m256 {
        // SAFETY: the caller's promise.
        unsafe { _mm256_loadu_ps(source) }
    }

    #[inline(always)]
    unsafe fn load_first(self, source: *const f32, count: usize) -> __m256 {
        // SAFETY: the caller's promise; masked lanes are not accessed.
        unsafe { _mm256_maskload_ps(source, self.first_lanes(count)) }
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32, value: __m256) {
        // SAFETY: the caller's promise.
        unsafe { _mm256_storeu_ps(target, value) }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize, value: __m256) {
        // SAFETY: the caller's promise; masked lanes are not accessed.
        unsafe { _mm256_maskstore_ps(target, self.first_lanes(count), value) }
    }

    #[inline(always)]
    unsafe fn load_f16(self, source: *const u16) -> __m256 {
        // SAFETY: the caller's promise.
        unsafe { _mm256_cvtph_ps(_mm_loadu_si128(source.cast())) }
    }

    intrinsics! {
        prefetch(address: *const u8) -> () = _mm_prefetch::<_MM_HINT_T1>(address.cast());
        splat(value: f32) -> __m256 = _mm256_set1_ps(value);
        add(a: __m256, b: __m256) -> __m256 = _mm256_add_ps(a, b);
        sub(a: __m256, b: __m256) -> __m256 = _mm256_sub_ps(a, b);
        mul(a: __m256, b: __m256) -> __m256 = _mm256_mul_ps(a, b);
        div(a: __m256, b: __m256) -> __m256 = _mm256_div_ps(a, b);
        mul_add(a: __m256, b: __m256, c: __m256) -> __m256 = _mm256_fmadd_ps(a, b, c);
        max(a: __m256, b: __m256) -> __m256 = _mm256_max_ps(a, b);
        min(a: __m256, b: __m256) -> __m256 = _mm256_min_ps(a, b);
        sqrt(a: __m256) -> __m256 = _mm256_sqrt_ps(a);
        abs(a: __m256) -> __m256 = _mm256_andnot_ps(_mm256_set1_ps(-0.0), a);
        ldexp(a: __m256, n: __m256) -> __m256 = {
            // Computed as 2a × 2ⁿ⁻¹, since 2¹²⁸ overflows `f32`.
            let half = _mm256_slli_epi32::<23>(_mm256_add_epi32(_mm256_cvtps_epi32(n), _mm256_set1_epi32(126)));
            _mm256_mul_ps(_mm256_add_ps(a, a), _mm256_castsi256_ps(half))
        };
        ldexp_subnormal(a: __m256, n: __m256) -> __m256 = {
            // Half of `n` is added to the exponent of `a`. A multiplication applies the rest, and rounds.
            let n = _mm256_cvtps_epi32(n);
            let half = _mm256_srai_epi32::<1>(n);
            let rest = _mm256_slli_epi32::<23>(_mm256_add_epi32(_mm256_sub_epi32(n, half), _mm256_set1_epi32(127)));
            let halfway = _mm256_add_epi32(_mm256_castps_si256(a), _mm256_slli_epi32::<23>(half));
            _mm256_mul_ps(_mm256_castsi256_ps(halfway), _mm256_castsi256_ps(rest))
        };
        mantissa_and_exponent(a: __m256) -> [__m256; 2] = {
            let exponent = _mm256_sub_epi32(_mm256_srli_epi32::<23>(_mm256_castps_si256(a)), _mm256_set1_epi32(127));
            let fraction = _mm256_andnot_ps(_mm256_set1_ps(f32::NEG_INFINITY), a);
            [_mm256_or_ps(fraction, _mm256_set1_ps(1.0)), _mm256_cvtepi32_ps(exponent)]
        };
        equal(a: __m256, b: __m256) -> __m256 = _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b);
        less(a: __m256, b: __m256) -> __m256 = _mm256_cmp_ps::<_CMP_LT_OQ>(a, b);
        select(mask: __m256, set: __m256, clear: __m256) -> __m256 = _mm256_blendv_ps(clear, set, mask);
        sum_of_lanes(a: __m256) -> f32 = {
            let four = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps::<1>(a));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        };
        max_of_lanes(a: __m256) -> f32 = {
            let four = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps::<1>(a));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        };
        permute(a: __m256, indices: &[u32; 16]) -> __m256 =
            _mm256_permutevar8x32_ps(a, _mm256_loadu_si256(indices.as_ptr().cast()));
        permute_xor(a: __m256, distance: usize) -> __m256 = {
            let indices = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            _mm256_permutevar8x32_ps(a, _mm256_xor_si256(indices, _mm256_set1_epi32(distance as i32)))
        };
        transpose(rows: &mut [__m256; 16]) -> () = {
            // Transposes the 4×4 blocks within each 128-bit half, and then swaps the halves.
            let mut fours = *rows;
            for i in [0, 4] {
                let [a, b, c, d] = [rows[i], rows[i + 1], rows[i + 2], rows[i + 3]];
                let low = [_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d)];
                let high = [_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d)];
                fours[i] = _mm256_shuffle_ps::<0x44>(low[0], low[1]);
                fours[i + 1] = _mm256_shuffle_ps::<0xee>(low[0], low[1]);
                fours[i + 2] = _mm256_shuffle_ps::<0x44>(high[0], high[1]);
                fours[i + 3] = _mm256_shuffle_ps::<0xee>(high[0], high[1]);
            }
            for i in 0..4 {
                rows[i] = _mm256_permute2f128_ps::<0x20>(fours[i], fours[i + 4]);
                rows[i + 4] = _mm256_permute2f128_ps::<0x31>(fours[i], fours[i + 4]);
            }
        };
    }
}

impl Integers for Avx2 {
    const DOT_SATURATES: bool = true;

    type I32 = __m256i;

    intrinsics! {
        bits_of(a: __m256) -> __m256i = _mm256_castps_si256(a);
        bits_as_f32(a: __m256i) -> __m256 = _mm256_castsi256_ps(a);
        i32_to_f32(a: __m256i) -> __m256 = _mm256_cvtepi32_ps(a);
        add_i32(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi32(a, b);
        mul_i32(a: __m256i, b: __m256i) -> __m256i = _mm256_mullo_epi32(a, b);
        and_i32(a: __m256i, mask: u32) -> __m256i = _mm256_and_si256(a, _mm256_set1_epi32(mask as i32));
        shift_left_i32(a: __m256i, bits: usize) -> __m256i = _mm256_sllv_epi32(a, _mm256_set1_epi32(bits as i32));
        xor_i32(a: __m256i, mask: u32) -> __m256i = _mm256_xor_si256(a, _mm256_set1_epi32(mask as i32));
        shift_right_i32(a: __m256i, bits: usize) -> __m256i = _mm256_srlv_epi32(a, _mm256_set1_epi32(bits as i32));
        centred_field(a: __m256i, bits: usize, field_index: usize) -> __m256 = {
            // With its top bit flipped, a field is the centred value in two's complement.
            let top_bits = (u32::MAX / ((1 << bits) - 1)) << (bits - 1);
            let signed = _mm256_xor_si256(a, _mm256_set1_epi32(top_bits as i32));
            let highest = _mm256_sllv_epi32(signed, _mm256_set1_epi32((32 - bits * (field_index + 1)) as i32));
            _mm256_cvtepi32_ps(_mm256_srav_epi32(highest, _mm256_set1_epi32(32 - bits as i32)))
        };
        dot_u8_i8(unsigned: __m256i, signed: __m256i, sums: __m256i) -> __m256i = {
            let pairs = _mm256_maddubs_epi16(unsigned, signed);
            let fours = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
            _mm256_add_epi32(sums, fours)
        };
    }
}

impl Bytes for Avx2 {
    #[inline(always)]
    unsafe fn load_bytes(self, source: *const u8, count: usize) -> __m256i {
        // SAFETY: the caller's promise; each arm reads `count` bytes.
        unsafe {
            match count {
                32 => _mm256_loadu_si256(source.cast()),
                _ if count.is_multiple_of(4) => _mm256_maskload_epi32(source.cast(), self.first_lanes(count / 4)),
                _ => load_by_copy(self, source, count),
            }
        }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, target: *mut u8, count: usize, value: __m256i) {
        // SAFETY: the caller's promise; each arm writes `count` bytes.
        unsafe {
            match count {
                32 => _mm256_storeu_si256(target.cast(), value),
                16 => _mm_storeu_si128(target.cast(), _mm256_castsi256_si128(value)),
                8 => _mm_storel_epi64(target.cast(), _mm256_castsi256_si128(value)),
                _ => store_by_copy(self, target, count, value),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_widened(self, source: *const u8, count: usize) -> __m256i {
        // SAFETY: the caller's promise; each arm reads `count` bytes.
        unsafe {
            _mm256_cvtepu8_epi32(match count {
                8 => _mm_loadl_epi64(source.cast()),
                _ => _mm256_castsi256_si128(load_by_copy(self, source, count)),
            })
        }
    }

    // Packing and unpacking work within each 128 bits.
    intrinsics! {
        max_u8(a: __m256i, b: __m256i) -> __m256i = _mm256_max_epu8(a, b);
        round_to_u8(floats: [__m256; 4], zero: u8) -> __m256i = {
            // NaN and what is too low convert to the least integer, and each narrowing saturates.
            let ([a, b, c, d], zero) = (floats, _mm256_set1_epi16(zero.into()));
            let ab = _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b)), zero);
            let cd = _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(c), _mm256_cvtps_epi32(d)), zero);
            let bytes = _mm256_packus_epi16(ab, cd);
            _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        };
        interleave(vectors: [__m256i; 4]) -> [__m256i; 4] = {
            let [a, b, c, d] = vectors;
            let [low_ab, low_cd] = [_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d)];
            let [high_ab, high_cd] = [_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d)];
            [
                _mm256_unpacklo_epi16(low_ab, low_cd),
                _mm256_unpackhi_epi16(low_ab, low_cd),
                _mm256_unpacklo_epi16(high_ab, high_cd),
                _mm256_unpackhi_epi16(high_ab, high_cd),
            ]
        };
        sort_interleaved(vectors: [__m256i; 4]) -> [__m256i; 4] = {
            let [a, b, c, d] = vectors;
            [
                _mm256_permute2x128_si256::<0x20>(a, b),
                _mm256_permute2x128_si256::<0x20>(c, d),
                _mm256_permute2x128_si256::<0x31>(a, b),
                _mm256_permute2x128_si256::<0x31>(c, d),
            ]
        };
    }
}
