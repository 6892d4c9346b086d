//! Scaled dot-product attention, as FlashAttention computes it: `softmax(cap(scale · Q Kᵀ) + mask) V`,
//! in memory that is linear in the lengths.
//!
//! Blocks of queries take shortcuts that hold for finite numbers of ordinary size. A query for which they may not
//! comes out as NaN, and is done again on its own, without any.

mod block;
mod driver;
mod gather;
mod operands;
mod prefetch;
mod single;
#[cfg(test)]
mod tests;
mod tile;

pub use operands::{Attention, Strided, Undefined};
