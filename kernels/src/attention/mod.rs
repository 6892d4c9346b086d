//! Scaled dot-product attention (SDPA) in the style of FlashAttention: `softmax(softcap(scale · Q Kᵀ) + mask) V`, using
//! memory that is linear in the sequence lengths.
//!
//! The blocked kernel takes shortcuts that are valid only for finite values of ordinary magnitude. Where they may not
//! be valid it outputs NaN, and the single-query kernel, which takes no shortcuts, recomputes that query.

mod block;
mod driver;
mod gather;
mod operands;
pub mod paged;
mod prefetch;
mod single;
#[cfg(test)]
mod tests;
mod tile;

pub use operands::{Attention, Strided, Undefined};
