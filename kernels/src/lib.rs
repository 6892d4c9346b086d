//! Cameo's compute kernels, and its thread pool.
//!
//! Nothing here knows a graph, and no kernel allocates: the caller lends outputs, packed weights and scratch memory. Each
//! kernel is written once over [`simd::Simd`], takes the [`Isa`] to run on, and is tested on every one of them against a
//! plain loop.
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
