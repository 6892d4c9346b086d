//! Arm's int8 dot products, whose intrinsics are not stable: `sdot` of Armv8.2, and `usdot` of the i8mm extension.

use std::arch::aarch64::{int32x4_t, vdupq_n_s32, veorq_s32};
use std::arch::{asm, is_aarch64_feature_detected};

use super::int8_dot::int8_extension;
use super::neon::Neon;

macro_rules! instruction {
    ($function:ident, $feature:literal, $template:literal) => {
        #[inline]
        #[target_feature(enable = $feature)]
        fn $function(a: int32x4_t, b: int32x4_t, mut sums: int32x4_t) -> int32x4_t {
            // SAFETY: it touches only these registers.
            unsafe {
                asm!($template, inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack, preserves_flags));
            }
            sums
        }
    };
}

instruction!(sdot, "dotprod", "sdot {:v}.4s, {:v}.16b, {:v}.16b");
instruction!(usdot, "i8mm", "usdot {:v}.4s, {:v}.16b, {:v}.16b");

int8_extension! {
    NeonDot of Neon, int32x4_t, if is_aarch64_feature_detected!("dotprod"), enable "dotprod", offset 128,
    |unsigned, signed, sums| sdot(veorq_s32(unsigned, vdupq_n_s32(0x8080_8080_u32 as i32)), signed, sums)
}

int8_extension! {
    NeonI8mm of Neon, int32x4_t, if is_aarch64_feature_detected!("i8mm"), enable "i8mm", offset 0,
    |unsigned, signed, sums| usdot(unsigned, signed, sums)
}
