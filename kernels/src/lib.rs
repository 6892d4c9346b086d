//! Cameo's arithmetic on slices, and its thread pool.
//!
//! Nothing here knows a graph, and no kernel allocates: the caller lends outputs, packed weights
//! and scratch memory. Each kernel is written once over [`simd::Simd`], takes the [`Isa`] to run
//! on, and is tested on every one of them against the plain loop that stands beside it.
//!
//! A slice of the wrong length is the caller's bug, and panics.

pub mod activation;
pub mod arithmetic;
pub mod attention;
pub mod conv;
pub mod gemm;
#[cfg(all(test, unix))]
mod guard_pages;
pub mod host;
pub mod integer;
mod isa;
mod maths;
pub mod normalization;
pub mod pooling;
pub mod recurrent;
pub mod reduction;
mod simd;
mod stencil;
#[cfg(test)]
mod testing;
pub mod threads;
pub mod transpose;
pub mod trees;
pub mod window;

pub use isa::Isa;
