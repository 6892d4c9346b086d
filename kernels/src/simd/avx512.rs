//! AVX-512: 32 registers of 16 lanes.

use std::arch::x86_64::*;

use super::bytes::Bytes;
use super::traits::{Integers, Simd, intrinsics};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub(crate) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        present.then_some(Avx512(()))
    }
}

#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count) - 1) as __mmask16
}

#[inline(always)]
fn first_bytes(count: usize) -> __mmask64 {
    !u64::MAX.unbounded_shl(count as u32)
}

impl Simd for Avx512 {
    const LANES: usize = 16;
    const TILE_VECTORS: usize = 4;

    type F32 = __m512;
    type Mask = __mmask16;

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` exists only where the processor has these features.
        unsafe { with_avx512(kernel) }
    }

    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> __m512 {
        // SAFETY: the caller's promise.
        unsafe { _mm512_loadu_ps(source) }
    }

    #[inline(always)]
    unsafe fn load_first(self, source: *const f32, count: usize) -> __m512 {
        // SAFETY: the caller's promise; masked lanes are not accessed.
        unsafe { _mm512_maskz_loadu_ps(first_lanes(count), source) }
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32, value: __m512) {
        // SAFETY: the caller's promise.
        unsafe { _mm512_storeu_ps(target, value) }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize, value: __m512) {
        // SAFETY: the caller's promise; masked lanes are not accessed.
        unsafe { _mm512_mask_storeu_ps(target, first_lanes(count), value) }
    }

    #[inline(always)]
    unsafe fn load_f16(self, source: *const u16) -> __m512 {
        // SAFETY: the caller's promise.
        unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(source.cast())) }
    }

    intrinsics! {
        prefetch(address: *const u8) -> () = _mm_prefetch::<_MM_HINT_T1>(address.cast());
        splat(value: f32) -> __m512 = _mm512_set1_ps(value);
        add(a: __m512, b: __m512) -> __m512 = _mm512_add_ps(a, b);
        sub(a: __m512, b: __m512) -> __m512 = _mm512_sub_ps(a, b);
        mul(a: __m512, b: __m512) -> __m512 = _mm512_mul_ps(a, b);
        div(a: __m512, b: __m512) -> __m512 = _mm512_div_ps(a, b);
        mul_add(a: __m512, b: __m512, c: __m512) -> __m512 = _mm512_fmadd_ps(a, b, c);
        max(a: __m512, b: __m512) -> __m512 = _mm512_max_ps(a, b);
        min(a: __m512, b: __m512) -> __m512 = _mm512_min_ps(a, b);
        sqrt(a: __m512) -> __m512 = _mm512_sqrt_ps(a);
        abs(a: __m512) -> __m512 = _mm512_abs_ps(a);
        ldexp(a: __m512, n: __m512) -> __m512 = _mm512_scalef_ps(a, n);
        ldexp_subnormal(a: __m512, n: __m512) -> __m512 = _mm512_scalef_ps(a, n);
        mantissa_and_exponent(a: __m512) -> [__m512; 2] =
            [_mm512_getmant_ps::<_MM_MANT_NORM_1_2, _MM_MANT_SIGN_ZERO>(a), _mm512_getexp_ps(a)];
        equal(a: __m512, b: __m512) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b);
        less(a: __m512, b: __m512) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b);
        select(mask: __mmask16, set: __m512, clear: __m512) -> __m512 = _mm512_mask_blend_ps(mask, clear, set);
        sum_of_lanes(a: __m512) -> f32 = _mm512_reduce_add_ps(a);
        max_of_lanes(a: __m512) -> f32 = _mm512_reduce_max_ps(a);
        permute(a: __m512, indices: &[u32; 16]) -> __m512 =
            _mm512_permutexvar_ps(_mm512_loadu_si512(indices.as_ptr().cast()), a);
        permute_xor(a: __m512, distance: usize) -> __m512 = {
            let indices = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            _mm512_permutexvar_ps(_mm512_xor_si512(indices, _mm512_set1_epi32(distance as i32)), a)
        };
        transpose(rows: &mut [__m512; 16]) -> () = {
            // Four rounds of interleaving the upper rows with the lower rows make a transpose.
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            for _ in 0..4 {
                let before = *rows;
                for i in 0..8 {
                    rows[2 * i] = _mm512_permutex2var_ps(before[i], low, before[i + 8]);
                    rows[2 * i + 1] = _mm512_permutex2var_ps(before[i], high, before[i + 8]);
                }
            }
        };
    }
}

impl Integers for Avx512 {
    const DOT_SATURATES: bool = true;

    type I32 = __m512i;

    intrinsics! {
        bits_of(a: __m512) -> __m512i = _mm512_castps_si512(a);
        bits_as_f32(a: __m512i) -> __m512 = _mm512_castsi512_ps(a);
        i32_to_f32(a: __m512i) -> __m512 = _mm512_cvtepi32_ps(a);
        add_i32(a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi32(a, b);
        mul_i32(a: __m512i, b: __m512i) -> __m512i = _mm512_mullo_epi32(a, b);
        and_i32(a: __m512i, mask: u32) -> __m512i = _mm512_and_si512(a, _mm512_set1_epi32(mask as i32));
        shift_left_i32(a: __m512i, bits: usize) -> __m512i = _mm512_sllv_epi32(a, _mm512_set1_epi32(bits as i32));
        xor_i32(a: __m512i, mask: u32) -> __m512i = _mm512_xor_si512(a, _mm512_set1_epi32(mask as i32));
        shift_right_i32(a: __m512i, bits: usize) -> __m512i = _mm512_srlv_epi32(a, _mm512_set1_epi32(bits as i32));
        centred_field(a: __m512i, bits: usize, field_index: usize) -> __m512 = {
            let lowest = _mm512_srlv_epi32(a, _mm512_set1_epi32((bits * field_index) as i32));
            if bits == 4 {
                // The permutation reads only the low four bits of each index, so no mask is needed.
                let values = _mm512_setr_ps(-8., -7., -6., -5., -4., -3., -2., -1., 0., 1., 2., 3., 4., 5., 6., 7.);
                _mm512_permutexvar_ps(lowest, values)
            } else {
                let byte = _mm512_and_si512(lowest, _mm512_set1_epi32(0xff));
                _mm512_cvtepi32_ps(_mm512_sub_epi32(byte, _mm512_set1_epi32(0x80)))
            }
        };
        dot_u8_i8(unsigned: __m512i, signed: __m512i, sums: __m512i) -> __m512i = {
            let pairs = _mm512_maddubs_epi16(unsigned, signed);
            let fours = _mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
            _mm512_add_epi32(sums, fours)
        };
    }
}

impl Bytes for Avx512 {
    #[inline(always)]
    unsafe fn load_bytes(self, source: *const u8, count: usize) -> __m512i {
        // SAFETY: the caller's promise; masked bytes are not accessed.
        unsafe { _mm512_maskz_loadu_epi8(first_bytes(count), source.cast()) }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, target: *mut u8, count: usize, value: __m512i) {
        // SAFETY: the caller's promise; masked bytes are not accessed.
        unsafe { _mm512_mask_storeu_epi8(target.cast(), first_bytes(count), value) }
    }

    #[inline(always)]
    unsafe fn load_widened(self, source: *const u8, count: usize) -> __m512i {
        // SAFETY: the caller's promise; masked bytes are not accessed.
        unsafe { _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(count), source.cast())) }
    }

    // Packing and unpacking work within each 128 bits.
    intrinsics! {
        max_u8(a: __m512i, b: __m512i) -> __m512i = _mm512_max_epu8(a, b);
        round_to_u8(floats: [__m512; 4], zero: u8) -> __m512i = {
            // NaN and what is too low convert to the least integer, and each narrowing saturates.
            let ([a, b, c, d], zero) = (floats, _mm512_set1_epi16(zero.into()));
            let ab = _mm512_adds_epi16(_mm512_packs_epi32(_mm512_cvtps_epi32(a), _mm512_cvtps_epi32(b)), zero);
            let cd = _mm512_adds_epi16(_mm512_packs_epi32(_mm512_cvtps_epi32(c), _mm512_cvtps_epi32(d)), zero);
            let bytes = _mm512_packus_epi16(ab, cd);
            _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes)
        };
        interleave(vectors: [__m512i; 4]) -> [__m512i; 4] = {
            let [a, b, c, d] = vectors;
            let [low_ab, low_cd] = [_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d)];
            let [high_ab, high_cd] = [_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d)];
            [
                _mm512_unpacklo_epi16(low_ab, low_cd),
                _mm512_unpackhi_epi16(low_ab, low_cd),
                _mm512_unpacklo_epi16(high_ab, high_cd),
                _mm512_unpackhi_epi16(high_ab, high_cd),
            ]
        };
        sort_interleaved(vectors: [__m512i; 4]) -> [__m512i; 4] = {
            let [a, b, c, d] = vectors;
            let [low_ab, low_cd] = [_mm512_shuffle_i32x4::<0x44>(a, b), _mm512_shuffle_i32x4::<0x44>(c, d)];
            let [high_ab, high_cd] = [_mm512_shuffle_i32x4::<0xee>(a, b), _mm512_shuffle_i32x4::<0xee>(c, d)];
            [
                _mm512_shuffle_i32x4::<0x88>(low_ab, low_cd),
                _mm512_shuffle_i32x4::<0xdd>(low_ab, low_cd),
                _mm512_shuffle_i32x4::<0x88>(high_ab, high_cd),
                _mm512_shuffle_i32x4::<0xdd>(high_ab, high_cd),
            ]
        };
    }
}
