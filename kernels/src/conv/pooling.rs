//! Pooling of channels-last images.

use crate::conv::separable::SeparablePool;
use crate::conv::stencil::{Stencil, run_stencil};
use crate::conv::window::Window;
use crate::simd::Simd;
use crate::simd::{Isa, dispatch};
use crate::threads::ParallelContext;

/// The reduction over the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The maximum, ignoring NaN.
    Max,
    /// The mean, excluding the padding.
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
        let mean = MeanStencil { window, channels, count_include_pad: self == Pooling::AverageWithPadding };
        match (self, SeparablePool::new(window, channels, input)) {
            (Pooling::Max, Some(pool)) => pool.run(isa, parallel, &MaxStencil, output),
            (_, Some(pool)) => pool.run(isa, parallel, &mean, output),
            (Pooling::Max, None) => run_stencil(isa, parallel, &MaxStencil, window, channels, input, output),
            _ => run_stencil(isa, parallel, &mean, window, channels, input, output),
        }
    }
}

#[derive(Clone, Copy)]
struct MaxStencil;

impl Stencil for MaxStencil {
    const INITIAL: f32 = f32::NEG_INFINITY;

    #[inline(always)]
    fn step<S: Simd>(s: S, max: S::F32, value: S::F32, _weight: S::F32) -> S::F32 {
        s.max(value, max)
    }
}

#[derive(Clone, Copy)]
struct MeanStencil<'a> {
    window: &'a Window,
    channels: usize,
    count_include_pad: bool,
}

impl Stencil for MeanStencil<'_> {
    const INITIAL: f32 = 0.0;

    #[inline(always)]
    fn step<S: Simd>(s: S, sum: S::F32, value: S::F32, _weight: S::F32) -> S::F32 {
        s.add(sum, value)
    }

    fn post_process(&self, isa: Isa, [z, y, first]: [usize; 3], pixels: &mut [f32]) {
        let taps = |axis: usize, position: usize| {
            let axis = &self.window.axes[axis];
            if self.count_include_pad { axis.taps_on_padded(position) } else { axis.taps_on_input(position).len() }
        };
        let outer_taps = taps(0, z) * taps(1, y);
        dispatch!(isa, |_s| for (pixel, x) in pixels.chunks_exact_mut(self.channels).zip(first..) {
            let count = (outer_taps * taps(2, x)).max(1) as f32;
            pixel.iter_mut().for_each(|sum| *sum /= count);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conv::window::Axis;
    use crate::testing::{assert_close, random_floats, reference_taps, windows};
    use crate::threads::ThreadPool;

    #[test]
    fn pooling_matches_the_reference() {
        let pool = ThreadPool::new(2).unwrap();
        let huge =
            Axis { input: 20_000, output: 9, kernel: 19_998, stride: 1, dilation: 1, pad_before: 3, pad_after: 3 };
        let long = Axis { input: 5000, output: 2503, kernel: 5, stride: 2, dilation: 2, pad_before: 9, pad_after: 4 };
        let few_channels = [huge, long].map(|axis| (Window::new(1, &[axis]), 3));
        for (window, max_channels) in windows().into_iter().map(|window| (window, 115)).chain(few_channels) {
            for channels in (1..=17).chain([37, 115]).filter(|&channels| channels <= max_channels) {
                let input = random_floats(window.input_pixels() * channels, 1);
                for pooling in [Pooling::Max, Pooling::Average, Pooling::AverageWithPadding] {
                    let reference = |taps: &[Option<usize>], channel: usize| {
                        let values = taps.iter().flatten().map(|pixel| f64::from(input[pixel * channels + channel]));
                        match pooling {
                            Pooling::Max => values.fold(f64::NEG_INFINITY, f64::max),
                            Pooling::Average => values.clone().sum::<f64>() / values.count().max(1) as f64,
                            Pooling::AverageWithPadding => values.sum::<f64>() / taps.len() as f64,
                        }
                    };
                    let expected: Vec<f64> = reference_taps(&window)
                        .iter()
                        .flat_map(|taps| (0..channels).map(|channel| reference(taps, channel)))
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
