//! `vpdpbusd` on 512 bits: four int8 products for each lane in one instruction, which does not saturate.

use std::arch::x86_64::{__m512i, _mm512_dpbusd_epi32};

use super::int8::Int8Dot;
use crate::simd::{Avx512, intrinsics};

#[derive(Clone, Copy)]
pub(in crate::gemm) struct Avx512Vnni(Avx512);

impl Avx512Vnni {
    pub fn detect(base: Avx512) -> Option<Self> {
        is_x86_feature_detected!("avx512vnni").then_some(Avx512Vnni(base))
    }
}

impl Int8Dot for Avx512Vnni {
    type Simd = Avx512;

    #[inline(always)]
    fn simd(self) -> Avx512 {
        self.0
    }

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        fn with_vnni<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` exists only where the processor has these features.
        unsafe { with_vnni(kernel) }
    }

    intrinsics! {
        dot(unsigned: __m512i, signed: __m512i, sums: __m512i) -> __m512i = _mm512_dpbusd_epi32(sums, unsigned, signed);
    }
}
