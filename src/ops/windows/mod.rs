//! Operators that slide a window over images.
//!
//! Their kernels take the channels last. Each standard operator expands to a private one between two
//! transpositions, most of which the optimizer then cancels.

mod conv;
mod deformed;
mod fold;
mod geometry;
mod pool;
mod transposed;
mod unpool;

pub use geometry::{Geometry, for_each_tap, parts};

use super::inverse_order;
use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] =
    &[conv::SCHEMAS, deformed::SCHEMAS, fold::SCHEMAS, pool::SCHEMAS, transposed::SCHEMAS, unpool::SCHEMAS];

/// The transposition that moves axis 1 to the end.
pub fn channels_last_order(rank: usize) -> Vec<i64> {
    [0].into_iter().chain(2..rank as i64).chain([1]).collect()
}

/// Applies `operator` to images of `rank` dims with their channels moved last, and moves them back.
pub fn with_channels_last<'a>(
    images: Wire<'a>,
    rank: usize,
    operator: impl FnOnce(Wire<'a>) -> Wire<'a>,
) -> Result<Wire<'a>> {
    let found = images.fact().rank().unwrap_or(rank);
    ensure!(rank >= 3 && found == rank, ShapeMismatch, "its input has {found} dims, and must have {}", rank.max(3));
    let order = channels_last_order(rank);
    Ok(operator(images.transpose(order.clone())).transpose(inverse_order(&order)))
}
