//! Operators that slide a window over images.
//!
//! Their kernels take the channels last. Each standard operator expands to a private one between two
//! transpositions, most of which the optimizer then cancels.

mod chain;
mod convolution;
mod deformed;
mod fold;
mod geometry;
mod pool;
mod transposed;
mod unpool;

pub use chain::{ConvChain, Stage};
pub use convolution::Conv;
pub use geometry::{Geometry, for_each_tap, parts};
pub use pool::Pool;

use super::inverse_order;
use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[
    chain::SCHEMAS,
    convolution::SCHEMAS,
    deformed::SCHEMAS,
    fold::SCHEMAS,
    pool::SCHEMAS,
    transposed::SCHEMAS,
    unpool::SCHEMAS,
];

/// The transposition that moves axis 1 to the end.
pub fn channels_last_order(rank: usize) -> Vec<i64> {
    [0].into_iter().chain(2..rank as i64).chain([1]).collect()
}

/// The transpositions that move the channels of `images` last, and back. They must have `rank` dims.
pub fn channel_moves(images: Wire, rank: usize) -> Result<[Vec<i64>; 2]> {
    let found = images.fact().rank().unwrap_or(rank);
    ensure!(rank >= 3 && found == rank, ShapeMismatch, "its input has {found} dims, and must have {}", rank.max(3));
    Ok([channels_last_order(rank), inverse_order(&channels_last_order(rank))])
}

/// Applies `operator` to images of `rank` dims with their channels moved last, and moves them back.
pub fn with_channels_last<'a>(
    images: Wire<'a>,
    rank: usize,
    operator: impl FnOnce(Wire<'a>) -> Wire<'a>,
) -> Result<Wire<'a>> {
    let [last, back] = channel_moves(images, rank)?;
    Ok(operator(images.transpose(last)).transpose(back))
}
