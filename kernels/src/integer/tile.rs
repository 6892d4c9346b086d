//! The innermost loop of a product of bytes, for each instruction set.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use crate::isa::Isa;
#[cfg(target_arch = "x86_64")]
use crate::isa::Level;

pub const ROWS: usize = 4;
pub const COLUMNS: usize = 64;

/// Four bytes that follow each other in depth.
pub type Quad = [u8; 4];
/// A signed quad for each column of a panel.
pub type Step = [Quad; COLUMNS];
type Sums = [i32; COLUMNS];

/// Sets each of `tile` to a row of `left` times `steps`. The rows are unsigned, and `stride` apart.
pub fn multiply(isa: Isa, left: &[Quad], stride: usize, steps: &[Step], tile: &mut [Sums]) {
    let row = |row: usize| &left[row * stride..][..steps.len()];
    match tile.try_into() {
        Ok(whole) => rows::<ROWS>(isa, std::array::from_fn(row), steps, whole),
        Err(_) => (0..).zip(tile).for_each(|(at, sums)| rows(isa, [row(at)], steps, std::array::from_mut(sums))),
    }
}

fn rows<const R: usize>(isa: Isa, left: [&[Quad]; R], steps: &[Step], tile: &mut [Sums; R]) {
    match isa.0 {
        // SAFETY: the token stands for AVX-512, and the guard has found VNNI.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) if is_x86_feature_detected!("avx512vnni") => unsafe { vnni(left, steps, tile) },
        // SAFETY: either token stands for AVX2.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) | Level::Avx512(_) => unsafe { avx2(left, steps, tile) },
        _ => portable(left, steps, tile),
    }
}

fn portable<const R: usize>(left: [&[Quad]; R], steps: &[Step], tile: &mut [Sums; R]) {
    for (row, sums) in left.into_iter().zip(tile) {
        sums.fill(0);
        for (a, step) in row.iter().zip(steps) {
            for (sum, b) in sums.iter_mut().zip(step) {
                *sum = sum.wrapping_add((0..4).map(|at| i32::from(a[at]) * i32::from(b[at] as i8)).sum());
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512vnni")]
fn vnni<const R: usize>(left: [&[Quad]; R], steps: &[Step], tile: &mut [Sums; R]) {
    let mut sums = [[_mm512_setzero_si512(); 4]; R];
    for (at, step) in steps.iter().enumerate() {
        // SAFETY: both are plain bytes, of one size.
        let b: [__m512i; 4] = unsafe { std::mem::transmute(*step) };
        for row in 0..R {
            let a = _mm512_set1_epi32(i32::from_ne_bytes(left[row][at]));
            for part in 0..4 {
                sums[row][part] = _mm512_dpbusd_epi32(sums[row][part], a, b[part]);
            }
        }
    }
    // SAFETY: likewise.
    *tile = sums.map(|sums| unsafe { std::mem::transmute::<[__m512i; 4], Sums>(sums) });
}

/// AVX2's own product of bytes saturates, so even and odd bytes are widened to 16 bits first.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn avx2<const R: usize>(left: [&[Quad]; R], steps: &[Step], tile: &mut [Sums; R]) {
    /// The columns whose sums fit the registers.
    const STRIP: usize = 16;
    for strip in 0..COLUMNS / STRIP {
        let mut sums = [[_mm256_setzero_si256(); 2]; R];
        for (at, step) in steps.iter().enumerate() {
            // SAFETY: both are plain bytes, of one size.
            let b: [__m256i; 2] = unsafe { std::mem::transmute(step.as_chunks::<STRIP>().0[strip]) };
            for row in 0..R {
                let a = _mm256_set1_epi32(i32::from_ne_bytes(left[row][at]));
                let (a_even, a_odd) = (_mm256_and_si256(a, _mm256_set1_epi16(0xff)), _mm256_srli_epi16::<8>(a));
                for part in 0..2 {
                    let even = _mm256_madd_epi16(a_even, _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(b[part])));
                    let odd = _mm256_madd_epi16(a_odd, _mm256_srai_epi16::<8>(b[part]));
                    sums[row][part] = _mm256_add_epi32(sums[row][part], _mm256_add_epi32(even, odd));
                }
            }
        }
        for (row, sums) in tile.iter_mut().zip(sums) {
            // SAFETY: likewise.
            row.as_chunks_mut().0[strip] = unsafe { std::mem::transmute::<[__m256i; 2], [i32; STRIP]>(sums) };
        }
    }
}
