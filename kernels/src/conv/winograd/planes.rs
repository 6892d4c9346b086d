//! Helpers that the 1D and 2D Winograd kernels share.

use crate::simd::Simd;

/// The padding between planes, which keeps them from all mapping to the same cache sets.
pub(super) const PLANE_GAP: usize = 16;

/// The stride between the planes of a block of tiles.
pub(super) fn plane_len(tiles: usize, channels: usize) -> usize {
    (tiles * channels).next_multiple_of(PLANE_GAP) + PLANE_GAP
}

/// Calls `step(first, count)` for each vector of `len` values. Full vectors and the tail are compiled separately.
#[inline(always)]
pub(super) fn for_each_vector<S: Simd>(_: S, len: usize, mut step: impl FnMut(usize, usize)) {
    let whole = len - len % S::LANES;
    for first in (0..whole).step_by(S::LANES) {
        step(first, S::LANES);
    }
    if whole < len {
        step(whole, len - whole);
    }
}
