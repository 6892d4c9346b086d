//! Baseline NEON (Armv8.0), which every AArch64 processor has: 32 registers of 4 lanes.

use std::arch::aarch64::*;
use std::arch::asm;

use super::bytes::Bytes;
use super::traits::{Integers, Simd, intrinsics};

#[derive(Clone, Copy)]
pub(crate) struct Neon;

impl Simd for Neon {
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 4;

    type F32 = float32x4_t;
    type Mask = uint32x4_t;

    #[inline(never)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> float32x4_t {
        // SAFETY: the caller's promise.
        unsafe { vld1q_f32(source) }
    }

    #[inline(always)]
    unsafe fn load_first(self, source: *const f32, count: usize) -> float32x4_t {
        // SAFETY: the caller's promise; each arm reads `count` values.
        unsafe {
            match count {
                0 => vdupq_n_f32(0.0),
                1 => vld1q_lane_f32::<0>(source, vdupq_n_f32(0.0)),
                2 => vcombine_f32(vld1_f32(source), vdup_n_f32(0.0)),
                3 => vld1q_lane_f32::<2>(source.add(2), vcombine_f32(vld1_f32(source), vdup_n_f32(0.0))),
                _ => vld1q_f32(source),
            }
        }
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32, value: float32x4_t) {
        // SAFETY: the caller's promise.
        unsafe { vst1q_f32(target, value) }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize, value: float32x4_t) {
        // SAFETY: the caller's promise; each arm writes `count` values.
        unsafe {
            match count {
                0 => {}
                1 => vst1q_lane_f32::<0>(target, value),
                2 => vst1_f32(target, vget_low_f32(value)),
                3 => {
                    vst1_f32(target, vget_low_f32(value));
                    vst1q_lane_f32::<2>(target.add(2), value);
                }
                _ => vst1q_f32(target, value),
            }
        }
    }

    #[inline(always)]
    unsafe fn load_f16(self, source: *const u16) -> float32x4_t {
        let floats;
        // SAFETY: the caller's promise. The conversion, whose intrinsic needs Rust 1.94, touches only its registers.
        unsafe {
            asm!(
                "fcvtl {:v}.4s, {:v}.4h",
                lateout(vreg) floats,
                in(vreg) vld1_u16(source),
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        floats
    }

    intrinsics! {
        // The prefetch intrinsic is not stable.
        prefetch(address: *const u8) -> () =
            asm!("prfm pldl2keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
        schedule_barrier(vector: float32x4_t) -> () = asm!("/* {:v} */", in(vreg) vector, options(nostack, preserves_flags));
        splat(value: f32) -> float32x4_t = vdupq_n_f32(value);
        add(a: float32x4_t, b: float32x4_t) -> float32x4_t = vaddq_f32(a, b);
        sub(a: float32x4_t, b: float32x4_t) -> float32x4_t = vsubq_f32(a, b);
        mul(a: float32x4_t, b: float32x4_t) -> float32x4_t = vmulq_f32(a, b);
        div(a: float32x4_t, b: float32x4_t) -> float32x4_t = vdivq_f32(a, b);
        mul_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t = vfmaq_f32(c, a, b);
        // Given a NaN and a number, `fmax` always returns the NaN and `fmaxnm` the number. Neither always returns `b`.
        max(a: float32x4_t, b: float32x4_t) -> float32x4_t = vbslq_f32(vcgtq_f32(a, b), a, b);
        min(a: float32x4_t, b: float32x4_t) -> float32x4_t = vbslq_f32(vcltq_f32(a, b), a, b);
        sqrt(a: float32x4_t) -> float32x4_t = vsqrtq_f32(a);
        abs(a: float32x4_t) -> float32x4_t = vabsq_f32(a);
        ldexp(a: float32x4_t, n: float32x4_t) -> float32x4_t = {
            // Computed as 2a × 2ⁿ⁻¹, since 2¹²⁸ overflows `f32`.
            let half = vshlq_n_s32::<23>(vaddq_s32(vcvtq_s32_f32(n), vdupq_n_s32(126)));
            vmulq_f32(vaddq_f32(a, a), vreinterpretq_f32_s32(half))
        };
        ldexp_subnormal(a: float32x4_t, n: float32x4_t) -> float32x4_t = {
            // Half of `n` is added to the exponent of `a`. A multiplication applies the rest, and rounds.
            let n = vcvtq_s32_f32(n);
            let half = vshrq_n_s32::<1>(n);
            let rest = vshlq_n_s32::<23>(vaddq_s32(vsubq_s32(n, half), vdupq_n_s32(127)));
            let halfway = vaddq_s32(vreinterpretq_s32_f32(a), vshlq_n_s32::<23>(half));
            vmulq_f32(vreinterpretq_f32_s32(halfway), vreinterpretq_f32_s32(rest))
        };
        mantissa_and_exponent(a: float32x4_t) -> [float32x4_t; 2] = {
            let exponent = vsubq_s32(vshrq_n_s32::<23>(vreinterpretq_s32_f32(a)), vdupq_n_s32(127));
            [vbslq_f32(vdupq_n_u32(0x7f_ffff), a, vdupq_n_f32(1.0)), vcvtq_f32_s32(exponent)]
        };
        equal(a: float32x4_t, b: float32x4_t) -> uint32x4_t = vceqq_f32(a, b);
        less(a: float32x4_t, b: float32x4_t) -> uint32x4_t = vcltq_f32(a, b);
        select(mask: uint32x4_t, set: float32x4_t, clear: float32x4_t) -> float32x4_t = vbslq_f32(mask, set, clear);
        sum_of_lanes(a: float32x4_t) -> f32 = vaddvq_f32(a);
        max_of_lanes(a: float32x4_t) -> f32 = vmaxnmvq_f32(a);
        permute_xor(a: float32x4_t, distance: usize) -> float32x4_t = {
            let halves = if distance & 2 == 0 { a } else { vextq_f32::<2>(a, a) };
            if distance & 1 == 0 { halves } else { vrev64q_f32(halves) }
        };
        transpose(rows: &mut [float32x4_t; 16]) -> () = {
            let (even, odd) = (vzipq_f32(rows[0], rows[2]), vzipq_f32(rows[1], rows[3]));
            let (low, high) = (vzipq_f32(even.0, odd.0), vzipq_f32(even.1, odd.1));
            rows[..4].copy_from_slice(&[low.0, low.1, high.0, high.1]);
        };
    }
}

impl Integers for Neon {
    const DOT_SATURATES: bool = false;

    type I32 = int32x4_t;

    intrinsics! {
        bits_of(a: float32x4_t) -> int32x4_t = vreinterpretq_s32_f32(a);
        bits_as_f32(a: int32x4_t) -> float32x4_t = vreinterpretq_f32_s32(a);
        i32_to_f32(a: int32x4_t) -> float32x4_t = vcvtq_f32_s32(a);
        add_i32(a: int32x4_t, b: int32x4_t) -> int32x4_t = vaddq_s32(a, b);
        mul_i32(a: int32x4_t, b: int32x4_t) -> int32x4_t = vmulq_s32(a, b);
        and_i32(a: int32x4_t, mask: u32) -> int32x4_t = vandq_s32(a, vdupq_n_s32(mask as i32));
        shift_left_i32(a: int32x4_t, bits: usize) -> int32x4_t = vshlq_s32(a, vdupq_n_s32(bits as i32));
        xor_i32(a: int32x4_t, mask: u32) -> int32x4_t = veorq_s32(a, vdupq_n_s32(mask as i32));
        shift_right_i32(a: int32x4_t, bits: usize) -> int32x4_t =
            vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(a), vdupq_n_s32(-(bits as i32))));
        centred_field(a: int32x4_t, bits: usize, field_index: usize) -> float32x4_t = {
            // A negative count shifts to the right.
            let lowest = vshlq_s32(a, vdupq_n_s32(-((bits * field_index) as i32)));
            let field = vandq_s32(lowest, vdupq_n_s32((1 << bits) - 1));
            vcvtq_f32_s32(vsubq_s32(field, vdupq_n_s32(1 << (bits - 1))))
        };
        dot_u8_i8(unsigned: int32x4_t, signed: int32x4_t, sums: int32x4_t) -> int32x4_t = {
            // A single product fits 16 bits, so the even and the odd bytes are widened in place.
            let (a, b) = (vreinterpretq_u16_s32(unsigned), vreinterpretq_s16_s32(signed));
            let (even_a, odd_a) = (vandq_u16(a, vdupq_n_u16(0xff)), vshrq_n_u16::<8>(a));
            let even = vmulq_s16(vreinterpretq_s16_u16(even_a), vshrq_n_s16::<8>(vshlq_n_s16::<8>(b)));
            let odd = vmulq_s16(vreinterpretq_s16_u16(odd_a), vshrq_n_s16::<8>(b));
            vpadalq_s16(vpadalq_s16(sums, even), odd)
        };
    }
}

impl Bytes for Neon {
    #[inline(always)]
    unsafe fn load_widened(self, source: *const u8, count: usize) -> int32x4_t {
        // SAFETY: the caller's promise.
        unsafe {
            let bytes = vget_low_u8(vreinterpretq_u8_s32(self.load_bytes(source, count)));
            vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(bytes))))
        }
    }

    intrinsics! {
        max_u8(a: int32x4_t, b: int32x4_t) -> int32x4_t =
            vreinterpretq_s32_u8(vmaxq_u8(vreinterpretq_u8_s32(a), vreinterpretq_u8_s32(b)));
        round_to_u8(floats: [float32x4_t; 4], zero: u8) -> int32x4_t = {
            let [a, b, c, d] = floats.map(|floats| vcvtnq_s32_f32(vmaxnmq_f32(floats, vdupq_n_f32(-255.0))));
            let [ab, cd] = [[a, b], [c, d]].map(|[low, high]| vqaddq_s16(vqmovn_high_s32(vqmovn_s32(low), high), vdupq_n_s16(zero.into())));
            vreinterpretq_s32_u8(vqmovun_high_s16(vqmovun_s16(ab), cd))
        };
        interleave(vectors: [int32x4_t; 4]) -> [int32x4_t; 4] = {
            let [a, b, c, d] = vectors.map(|vector| vreinterpretq_u8_s32(vector));
            let (ac, bd) = (vzipq_u8(a, c), vzipq_u8(b, d));
            let (low, high) = (vzipq_u8(ac.0, bd.0), vzipq_u8(ac.1, bd.1));
            [low.0, low.1, high.0, high.1].map(|vector| vreinterpretq_s32_u8(vector))
        };
    }
}
