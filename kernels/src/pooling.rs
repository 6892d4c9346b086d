//! Pooling of channels-last images.

use crate::isa::Isa;
use crate::simd::Simd;
use crate::stencil::{Stencil, Stop, slide};
use crate::threads::Team;
use crate::window::Window;

/// What is taken of the values under the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The largest, passing over NaN.
    Max,
    /// The mean of those on the input.
    Average,
    /// The mean with the padding counted as zeros.
    AverageWithPadding,
}

impl Pooling {
    /// Pools each of `channels` channels.
    pub fn run(self, isa: Isa, team: Team, window: &Window, channels: usize, input: &[f32], output: &mut [f32]) {
        let padded = (self == Pooling::AverageWithPadding).then_some(window);
        match self {
            Pooling::Max => slide(isa, team, &Largest, window, channels, input, output),
            _ => slide(isa, team, &Mean { padded }, window, channels, input, output),
        }
    }
}

struct Largest;

impl Stencil for Largest {
    #[inline(always)]
    fn start<S: Simd>(&self, s: S, _channel: usize) -> S::F32 {
        s.splat(f32::NEG_INFINITY)
    }

    #[inline(always)]
    unsafe fn step<S: Simd>(&self, s: S, largest: S::F32, value: S::F32, _at: usize, _count: usize) -> S::F32 {
        s.max(value, largest)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, _: S, largest: S::F32, _stop: &Stop, _at: usize) -> S::F32 {
        largest
    }
}

struct Mean<'a> {
    /// The window, where its padding counts.
    padded: Option<&'a Window>,
}

impl Stencil for Mean<'_> {
    #[inline(always)]
    fn start<S: Simd>(&self, s: S, _channel: usize) -> S::F32 {
        s.splat(0.0)
    }

    #[inline(always)]
    unsafe fn step<S: Simd>(&self, s: S, sum: S::F32, value: S::F32, _at: usize, _count: usize) -> S::F32 {
        s.add(sum, value)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, s: S, sum: S::F32, stop: &Stop, _at: usize) -> S::F32 {
        let count = |axis: usize| {
            self.padded.map_or(stop.counts[axis], |window| window.axes[axis].taps_on_padded(stop.place[axis]))
        };
        s.div(sum, s.splat((count(0) * count(1) * count(2)).max(1) as f32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, noise, plain_taps, windows};
    use crate::threads::ThreadPool;

    #[test]
    fn pooling_matches_a_plain_loop() {
        let pool = ThreadPool::new(2).unwrap();
        for window in windows() {
            for channels in [1, 3, 16, 37, 115] {
                let input = noise(window.input_pixels() * channels, 1);
                for pooling in [Pooling::Max, Pooling::Average, Pooling::AverageWithPadding] {
                    let plain = |taps: &[Option<usize>], channel: usize| {
                        let values = taps.iter().flatten().map(|pixel| f64::from(input[pixel * channels + channel]));
                        match pooling {
                            Pooling::Max => values.fold(f64::NEG_INFINITY, f64::max),
                            Pooling::Average => values.clone().sum::<f64>() / values.count().max(1) as f64,
                            Pooling::AverageWithPadding => values.sum::<f64>() / taps.len() as f64,
                        }
                    };
                    let expected: Vec<f64> = plain_taps(&window)
                        .iter()
                        .flat_map(|taps| (0..channels).map(|channel| plain(taps, channel)))
                        .collect();
                    for isa in Isa::available() {
                        let mut output = vec![f32::NAN; expected.len()];
                        pooling.run(isa, Team::new(&pool), &window, channels, &input, &mut output);
                        assert_close(&output, &expected, 1e-6, (isa, pooling, window, channels));
                    }
                }
            }
        }
    }
}
