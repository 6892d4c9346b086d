//! The microkernels: the innermost loops of the GEMM, for each type and instruction.

mod blockwise;
mod dequantizing;
pub(super) mod encoding;
mod float;
mod int8;
mod interface;
mod pack;
mod store;
mod tile;

pub(super) use blockwise::{BlockTerms, BlockwiseKernel, ColumnScales, ColumnTerms};
pub(super) use dequantizing::DequantizingKernel;
pub use encoding::BlockScales;
pub(super) use float::FloatKernel;
pub(super) use int8::Int8Kernel;
pub(super) use interface::{Microkernel, Packing, Strip};
pub use pack::Source;
pub(super) use pack::pack_words;
