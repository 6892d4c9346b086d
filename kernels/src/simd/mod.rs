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
mod float_dot;
mod isa;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod traits;

#[cfg(target_arch = "x86_64")]
pub(crate) use avx512::Avx512;
#[cfg(target_arch = "x86_64")]
pub(crate) use avx512_bf16::Avx512Bf16;
pub use float_dot::Bf16Pair;
pub(crate) use float_dot::{EmulatedBf16, FloatDot, Fma, Vector};
pub use isa::Isa;
pub(crate) use isa::{Level, dispatch, with_bf16_dot, with_token};
#[cfg(target_arch = "aarch64")]
pub(crate) use neon::Neon;
pub(crate) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use traits::intrinsics;
pub(crate) use traits::{Integers, Simd, lanes};
