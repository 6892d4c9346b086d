//! Detects the tiles for which Winograd convolution would be inaccurate.
//!
//! The transforms mix all pixels of a tile, so an output's rounding error scales with the *energy* (sum of squares) of
//! the whole tile rather than of its own window. As a cheap test, the input transform sums the energy of the tile and
//! of a few *probe* pixels, chosen so that every window contains one. Only tiles that fail [`is_within_error_bound`] on
//! these sums go through the full [`classify_tile`].

use super::planes::for_each_vector;
use crate::simd::Simd;
use crate::simd::{Isa, dispatch};

/// The maximum ratio of a tile's energy to a window's. In a uniform image it is up to 4, so errors grow at most
/// 16-fold.
const MAX_WINDOW_RATIO: f32 = 1024.0;
/// The maximum ratio of a tile's energy to a nonzero pixel's. Far beyond it, even a window that contains the outlier
/// needs its small taps to be exact.
const MAX_PIXEL_RATIO: f32 = 1_048_576.0;
/// A larger weight would swamp the other taps of its filter, or overflow.
const MAX_WEIGHT: f32 = 1024.0;
/// Keeps the gains, and their products with ordinary squares, clear of the slow subnormal numbers.
const MIN_GAIN: f32 = 1e-12;

/// The correction that a tile needs after the output transform: none ([`ACCURATE`]), direct convolution
/// ([`RECOMPUTE`]), or else a bit mask of the outputs whose window is all zeros, and whose sum is therefore set to 0.
pub(super) type TileStatus = u32;
pub(super) const ACCURATE: TileStatus = 0;
pub(super) const RECOMPUTE: TileStatus = TileStatus::MAX;

/// Sets each input channel's *gain*: its relative weight in an energy, from the squares of its `weights`, which are
/// `[outputs, inputs, taps]`. If any weight is huge or not finite, all gains are NaN, which marks every tile
/// [`RECOMPUTE`].
pub(super) fn set_gains(isa: Isa, weights: &[f32], taps: usize, gains: &mut [f32]) {
    const CHUNK: usize = 2048;
    let filter_len = gains.len() * taps;
    gains.fill(0.0);
    for first in (0..filter_len).step_by(CHUNK) {
        let sums = &mut [0.0; CHUNK][..CHUNK.min(filter_len - first)];
        dispatch!(isa, |_s| for filter in weights.chunks_exact(filter_len) {
            for (sum, &weight) in sums.iter_mut().zip(&filter[first..]) {
                *sum += if weight.abs() <= MAX_WEIGHT { weight * weight } else { f32::NAN };
            }
        });
        sums.iter().zip(first..).for_each(|(sum, offset)| gains[offset / taps] += sum);
    }
    let largest = gains.iter().copied().fold(0.0, f32::max);
    if gains.iter().any(|gain| gain.is_nan()) {
        gains.fill(f32::NAN);
    } else {
        gains.iter_mut().for_each(|gain| *gain = if largest > 0.0 { (*gain / largest).max(MIN_GAIN) } else { 1.0 });
    }
}

/// Adds the squares of `values`, times their channels' `gains`, to an energy.
#[inline(always)]
pub(super) fn add_energy<S: Simd>(s: S, energy: S::F32, values: S::F32, gains: S::F32) -> S::F32 {
    s.mul_add(s.mul(values, values), gains, energy)
}

/// Whether a window with at least the energy `window` is accurate in a tile with the energy `tile`.
#[inline(always)]
pub(super) fn is_within_error_bound(tile: f32, window: f32) -> bool {
    tile <= (MAX_WINDOW_RATIO * window).min(f32::MAX)
}

/// Examines a tile pixel by pixel. Each of `pixels` comes with a bit mask of the outputs that read it. `outputs` is the
/// bit mask of the outputs that lie inside the image.
#[cold]
pub(super) fn classify_tile<'a>(
    isa: Isa,
    gains: &[f32],
    pixels: impl Iterator<Item = (&'a [f32], u32)>,
    outputs: u32,
) -> TileStatus {
    if gains.first().is_some_and(|gain| gain.is_nan()) {
        return RECOMPUTE;
    }
    let mut tile = 0.0;
    let mut min_pixel = f32::INFINITY;
    let mut windows = [0.0; 16];
    let mut all_zero = outputs;
    for (pixel, readers) in pixels {
        if let Some(energy) = energy_unless_zero(isa, pixel, gains) {
            tile += energy;
            min_pixel = min_pixel.min(energy);
            all_zero &= !readers;
            set_bits(readers).for_each(|output| windows[output] += energy);
        }
    }
    let min_window = set_bits(outputs & !all_zero).map(|output| windows[output]).fold(f32::INFINITY, f32::min);
    if is_within_error_bound(tile, min_window) && tile <= MAX_PIXEL_RATIO * min_pixel { all_zero } else { RECOMPUTE }
}

/// A pixel's energy, or `None` if all its channels are zero. The energy of a nonzero pixel may underflow to 0.
fn energy_unless_zero(isa: Isa, pixel: &[f32], gains: &[f32]) -> Option<f32> {
    dispatch!(isa, |s| {
        let (mut energy, mut magnitude) = (s.splat(0.0), s.splat(0.0));
        for_each_vector(
            s,
            pixel.len(),
            #[inline(always)]
            |channel, count| {
                let values = s.read(&pixel[channel..][..count]);
                energy = add_energy(s, energy, values, s.read(&gains[channel..][..count]));
                magnitude = s.add(magnitude, s.abs(values));
            },
        );
        if s.sum_of_lanes(magnitude) == 0.0 { None } else { Some(s.sum_of_lanes(energy)) }
    })
}

/// The indices of the bits that are set.
pub(super) fn set_bits(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then_some(set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}
