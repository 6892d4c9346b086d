//! Finding the tiles that Winograd's method would get wrong.
//!
//! The transforms mix all pixels of a tile, so each output has a rounding error that goes with the whole tile's
//! *energy*, its sum of squares, and not with its own window's. The input transform sums the energy of the tile and of a
//! few *probes*: pixels of which every window has one. Only a tile that [`is_even`] cannot clear is [`judge`]d in full.

use super::planes::for_vectors;
use crate::simd::Simd;
use crate::simd::{Isa, dispatch};

/// How many times a window's energy its tile may have. In an even image that is up to 4, so errors grow 16 times at most.
const MAX_WINDOW_RATIO: f32 = 1024.0;
/// Likewise for a pixel that is not zero. Far past it, even a window that has the outlier needs its small taps exact.
const MAX_PIXEL_RATIO: f32 = 1_048_576.0;
/// A larger weight would swamp the other taps of its filter, or overflow.
const MAX_WEIGHT: f32 = 1024.0;
/// Keeps the gains, and their products with ordinary squares, clear of the slow subnormal numbers.
const MIN_GAIN: f32 = 1e-12;

/// What a tile needs after the output transform: [`SOUND`], [`DIRECT`], or else a bit for each output whose window is all
/// zeros, and whose sum is therefore set to 0.
pub(super) type Verdict = u32;
pub(super) const SOUND: Verdict = 0;
pub(super) const DIRECT: Verdict = Verdict::MAX;

/// Sets the factor of each input channel's energy, by how much `weights` of `[outputs, inputs, taps]` make of it.
/// If a weight is huge or not finite, they are all NaN, which makes every tile [`DIRECT`].
pub(super) fn set_gains(isa: Isa, weights: &[f32], taps: usize, gains: &mut [f32]) {
    const STRIP: usize = 2048;
    let filter_len = gains.len() * taps;
    gains.fill(0.0);
    for first in (0..filter_len).step_by(STRIP) {
        let sums = &mut [0.0; STRIP][..STRIP.min(filter_len - first)];
        dispatch!(isa, |_s| for filter in weights.chunks_exact(filter_len) {
            for (sum, &weight) in sums.iter_mut().zip(&filter[first..]) {
                *sum += if weight.abs() <= MAX_WEIGHT { weight * weight } else { f32::NAN };
            }
        });
        sums.iter().zip(first..).for_each(|(sum, at)| gains[at / taps] += sum);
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

/// Whether a tile of this energy leaves right a window that has at least that one.
#[inline(always)]
pub(super) fn is_even(tile: f32, window: f32) -> bool {
    tile <= (MAX_WINDOW_RATIO * window).min(f32::MAX)
}

/// Each of a tile's `pixels` comes with a bit for each output whose window has it; `outputs` has those that exist.
#[cold]
pub(super) fn judge<'a>(
    isa: Isa,
    gains: &[f32],
    pixels: impl Iterator<Item = (&'a [f32], u32)>,
    outputs: u32,
) -> Verdict {
    if gains.first().is_some_and(|gain| gain.is_nan()) {
        return DIRECT;
    }
    let (mut tile, mut faintest, mut windows, mut blank) = (0.0, f32::INFINITY, [0.0; 16], outputs);
    for (pixel, readers) in pixels {
        if let Some(energy) = energy_unless_zero(isa, pixel, gains) {
            (tile, faintest, blank) = (tile + energy, faintest.min(energy), blank & !readers);
            bits(readers).for_each(|output| windows[output] += energy);
        }
    }
    let least = bits(outputs & !blank).map(|output| windows[output]).fold(f32::INFINITY, f32::min);
    if is_even(tile, least) && tile <= MAX_PIXEL_RATIO * faintest { blank } else { DIRECT }
}

/// The energy may be 0 by underflow, where the pixel is not.
fn energy_unless_zero(isa: Isa, pixel: &[f32], gains: &[f32]) -> Option<f32> {
    dispatch!(isa, |s| {
        let (mut energy, mut size) = (s.splat(0.0), s.splat(0.0));
        for_vectors(
            s,
            pixel.len(),
            #[inline(always)]
            |channel, count| {
                let values = s.read(&pixel[channel..][..count]);
                energy = add_energy(s, energy, values, s.read(&gains[channel..][..count]));
                size = s.add(size, s.abs(values));
            },
        );
        if s.sum_of_lanes(size) == 0.0 { None } else { Some(s.sum_of_lanes(energy)) }
    })
}

/// The places of the bits that are set.
pub(super) fn bits(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then_some(set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}
