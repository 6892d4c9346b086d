//! Cameo's compute kernels, and its thread pool.
//!
//! Nothing here depends on the graph, and no kernel allocates: the caller provides outputs, packed weights and scratch
//! memory. Each kernel is written once against [`simd::Simd`], takes the [`Isa`] to run on, and is tested on every
//! instruction set against a scalar reference implementation.
//!
//! A slice of the wrong length is the caller's bug, and panics.

pub mod attention;
pub mod conv;
pub mod elementwise;
pub mod gemm;
pub mod host;
pub mod quantize;
pub mod recurrent;
pub mod reduce;
mod simd;
#[cfg(test)]
mod testing;
pub mod threads;
pub mod transpose;
pub mod trees;

pub use simd::Isa;
