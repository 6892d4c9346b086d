//! The SIMD abstraction that all kernels are written against, and its implementation for each instruction set.
//!
//! No existing crate is used, because tile sizes depend on the number of registers, tails need masked loads, and the
//! tests need a 16-lane version that runs anywhere.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod avx512_bf16;
mod bytes;
mod float_dot;
mod int8_dot;
mod isa;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "aarch64")]
mod neon_dot;
mod portable;
mod traits;
#[cfg(target_arch = "x86_64")]
mod vnni;

#[cfg(target_arch = "x86_64")]
pub(crate) use avx512_bf16::Avx512Bf16;
pub(crate) use bytes::{Bytes, MAX_BYTES};
pub use float_dot::Bf16Pair;
pub(crate) use float_dot::{EmulatedBf16, FloatDot, Fma, Vector};
pub(crate) use int8_dot::{BaselineDot, I32, Int8Dot, MAX_SAFE_PAIR, could_saturate};
pub use isa::Isa;
pub(crate) use isa::{Int8Level, Level, dispatch, with_bf16_dot, with_int8_dot, with_token};
#[cfg(target_arch = "aarch64")]
pub(crate) use neon::Neon;
#[cfg(target_arch = "aarch64")]
pub(crate) use neon_dot::{NeonDot, NeonI8mm};
pub(crate) use portable::Portable;
pub(crate) use traits::{Integers, Simd, lanes};
#[cfg(target_arch = "x86_64")]
pub(crate) use vnni::{Avx512Vnni, AvxVnni};
