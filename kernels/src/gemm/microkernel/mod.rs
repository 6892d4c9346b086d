//! The microkernels: the innermost loops of the GEMM, for each type and instruction.

mod dequantizing;
pub(super) mod encoding;
mod float;
mod int8;
#[cfg(target_arch = "x86_64")]
mod int8_avx512_vnni;
mod interface;
mod pack;
mod store;
mod tile;

pub(super) use dequantizing::DequantizingKernel;
pub use encoding::BlockScales;
pub(super) use float::FloatKernel;
pub use int8::Int8Slice;
pub(super) use int8::{BaselineDot, Int8Kernel};
#[cfg(target_arch = "x86_64")]
pub(super) use int8_avx512_vnni::Avx512Vnni;
pub(super) use interface::{Microkernel, Strip};
pub use pack::Source;
pub(super) use store::Int8Terms;
