//! Operators that slide a window over images.
//!
//! The kernels use the channels-last (NHWC) layout. Each standard operator decomposes into a private operator between
//! two transposes, most of which the optimizer then cancels.

mod chain;
mod convolution;
mod deformable;
mod fold;
mod geometry;
mod interleave;
mod polyphase;
mod pool;
mod prologue;
mod retiled;
mod transposed;
mod unpool;

pub use chain::{ConvChain, Stage};
pub use convolution::Conv;
pub use pool::Pool;
pub use prologue::Prologue;
pub use retiled::Retiled;

use super::inverse_order;
use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[
    chain::SCHEMAS,
    convolution::SCHEMAS,
    deformable::SCHEMAS,
    fold::SCHEMAS,
    interleave::SCHEMAS,
    pool::SCHEMAS,
    transposed::SCHEMAS,
    unpool::SCHEMAS,
];

/// The permutation that moves axis 1 to the end.
pub fn channels_last_order(rank: usize) -> Vec<i64> {
    [0].into_iter().chain(2..rank as i64).chain([1]).collect()
}

/// The permutations to the channels-last layout and back. Checks that `images` has `rank` dims.
pub fn channels_last_permutations(images: Wire, rank: usize) -> Result<[Vec<i64>; 2]> {
    let found = images.fact().rank().unwrap_or(rank);
    ensure!(rank >= 3 && found == rank, ShapeMismatch, "its input has {found} dims, and must have {}", rank.max(3));
    Ok([channels_last_order(rank), inverse_order(&channels_last_order(rank))])
}

/// Transposes images of `rank` dims to channels-last, applies `operator`, and transposes the result back.
pub fn with_channels_last<'a>(
    images: Wire<'a>,
    rank: usize,
    operator: impl FnOnce(Wire<'a>) -> Wire<'a>,
) -> Result<Wire<'a>> {
    let [last, back] = channels_last_permutations(images, rank)?;
    Ok(operator(images.transpose(last)).transpose(back))
}
