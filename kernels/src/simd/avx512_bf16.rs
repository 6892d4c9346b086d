//! The AVX-512 bf16 dot product. It treats subnormal numbers as zero.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::avx512::Avx512;
use super::float_dot::{Bf16Pair, FloatDot};
use super::traits::intrinsics;

#[derive(Clone, Copy)]
pub(crate) struct Avx512Bf16(Avx512);

impl Avx512Bf16 {
    pub(crate) fn detect(base: Avx512) -> Option<Self> {
        is_x86_feature_detected!("avx512bf16").then_some(Avx512Bf16(base))
    }
}

impl FloatDot for Avx512Bf16 {
    type Simd = Avx512;
    type Operand = Bf16Pair;
    const PAIRED: bool = true;

    #[inline(always)]
    fn simd(self) -> Avx512 {
        self.0
    }

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")]
        fn with_bf16<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` exists only where the processor has these features.
        unsafe { with_bf16(kernel) }
    }

    intrinsics! {
        dot(lhs: __m512, rhs: __m512, sums: __m512) -> __m512 =
            _mm512_dpbf16_ps(sums, transmute::<__m512, __m512bh>(lhs), transmute::<__m512, __m512bh>(rhs));
        pair_neighbours(low: __m512, high: __m512) -> __m512 =
            transmute::<__m512bh, __m512>(_mm512_cvtne2ps_pbh(high, low));
        pair_across(first: __m512, second: __m512) -> __m512 = {
            let halves = transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(second, first));
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let sources = _mm512_or_si512(lanes, _mm512_slli_epi32::<16>(_mm512_add_epi32(lanes, _mm512_set1_epi32(16))));
            _mm512_castsi512_ps(_mm512_permutexvar_epi16(sources, halves))
        };
    }
}
