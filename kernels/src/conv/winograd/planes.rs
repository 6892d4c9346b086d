//! What both kinds of Winograd convolution do with their planes.

use crate::simd::Simd;

/// The gap between planes, without which they would all fall on the same sets of the cache.
pub(super) const PLANE_GAP: usize = 16;

/// The distance between the planes of a block of tiles.
pub(super) fn plane_len(tiles: usize, channels: usize) -> usize {
    (tiles * channels).next_multiple_of(PLANE_GAP) + PLANE_GAP
}

/// Calls `step(first, count)` for each vector of `len` values. Whole ones get code of their own.
#[inline(always)]
pub(super) fn for_vectors<S: Simd>(_: S, len: usize, mut step: impl FnMut(usize, usize)) {
    let whole = len - len % S::LANES;
    for first in (0..whole).step_by(S::LANES) {
        step(first, S::LANES);
    }
    if whole < len {
        step(whole, len - whole);
    }
}
