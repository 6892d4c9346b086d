//! `vpdpbusd`, on 512 and on 256 bits: four int8 products for each lane in one instruction, which does not saturate.

use std::arch::x86_64::{__m256i, __m512i, _mm256_dpbusd_avx_epi32, _mm512_dpbusd_epi32};

use super::avx2::Avx2;
use super::avx512::Avx512;
use super::int8_dot::int8_extension;

int8_extension! {
    Avx512Vnni of Avx512, __m512i, if is_x86_feature_detected!("avx512vnni"),
    enable "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni", offset 0,
    |unsigned, signed, sums| _mm512_dpbusd_epi32(sums, unsigned, signed)
}

int8_extension! {
    AvxVnni of Avx2, __m256i, if is_x86_feature_detected!("avxvnni"), enable "avx2,fma,f16c,avxvnni", offset 0,
    |unsigned, signed, sums| _mm256_dpbusd_avx_epi32(sums, unsigned, signed)
}
