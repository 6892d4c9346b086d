//! Pooling of channels-last images.

use crate::conv::stencil::{Stencil, slide};
use crate::conv::window::Window;
use crate::simd::Simd;
use crate::simd::{Isa, dispatch};
use crate::threads::ParallelContext;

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
    pub fn run(
        self,
        isa: Isa,
        parallel: ParallelContext,
        window: &Window,
        channels: usize,
        input: &[f32],
        output: &mut [f32],
    ) {
        let mean = Mean { window, channels, padded: self == Pooling::AverageWithPadding };
        match self {
            Pooling::Max => slide(isa, parallel, &Largest, window, channels, input, output),
            _ => slide(isa, parallel, &mean, window, channels, input, output),
        }
    }
}

#[derive(Clone, Copy)]
struct Largest;

impl Stencil for Largest {
    const START: f32 = f32::NEG_INFINITY;

    #[inline(always)]
    fn step<S: Simd>(s: S, largest: S::F32, value: S::F32, _weight: S::F32) -> S::F32 {
        s.max(value, largest)
    }
}

#[derive(Clone, Copy)]
struct Mean<'a> {
    window: &'a Window,
    channels: usize,
    /// Whether the padding counts.
    padded: bool,
}

impl Stencil for Mean<'_> {
    const START: f32 = 0.0;

    #[inline(always)]
    fn step<S: Simd>(s: S, sum: S::F32, value: S::F32, _weight: S::F32) -> S::F32 {
        s.add(sum, value)
    }

    fn afterwards(&self, isa: Isa, [z, y, first]: [usize; 3], pixels: &mut [f32]) {
        let taps = |axis: usize, stop: usize| {
            let axis = &self.window.axes[axis];
            if self.padded { axis.taps_on_padded(stop) } else { axis.taps_on_input(stop).len() }
        };
        let lines = taps(0, z) * taps(1, y);
        dispatch!(isa, |_s| for (pixel, x) in pixels.chunks_exact_mut(self.channels).zip(first..) {
            let count = (lines * taps(2, x)).max(1) as f32;
            pixel.iter_mut().for_each(|sum| *sum /= count);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conv::window::Axis;
    use crate::testing::{assert_close, noise, plain_taps, windows};
    use crate::threads::ThreadPool;

    #[test]
    fn pooling_matches_a_plain_loop() {
        let pool = ThreadPool::new(2).unwrap();
        let huge =
            Axis { input: 20_000, output: 9, kernel: 19_998, stride: 1, dilation: 1, pad_before: 3, pad_after: 3 };
        for (window, most) in windows().into_iter().map(|window| (window, 115)).chain([(Window::new(1, &[huge]), 2)]) {
            for channels in (1..=17).chain([37, 115]).filter(|&channels| channels <= most) {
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
                        pooling.run(isa, ParallelContext::new(&pool), &window, channels, &input, &mut output);
                        assert_close(&output, &expected, 1e-6, (isa, pooling, window, channels));
                    }
                }
            }
        }
    }
}
