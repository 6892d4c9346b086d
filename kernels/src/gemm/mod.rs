//! General matrix multiplication: `output[M, N] = epilogue(LHS[M, K] × RHS[K, N])`.
//!
//! The LHS is the activations, and is read where it lies. The RHS is the weights, and is packed once. A *microkernel* names
//! its operand and accumulator types, and owns its tile and its packing. A driver blocks for the caches, spreads
//! the blocks over threads, and hands each to a microkernel. The float driver sums in the output. That of [`int8`] sums in a
//! buffer, since its output may be narrower than its sums.

mod double;
mod driver;
mod epilogue;
mod float;
pub mod int8;
mod lhs;
mod microkernel;
mod panels;
mod strides;
mod tasks;

pub use double::gemm_f64;
pub use epilogue::Epilogue;
pub use float::{Format, Layout, Packed, gemm, gemm_bf16, pack, packed_len, panel_width, round_to_bf16};
pub use lhs::Lhs;
pub use microkernel::{BlockScales, Source};
pub(crate) use strides::Strides;

pub use crate::simd::Bf16Pair;
