//! The loop that pooling and depthwise convolution share: each channel on its own, over a window.

use crate::isa::{Isa, dispatch};
use crate::simd::Simd;
use crate::threads::Team;
use crate::window::{Axis, Window};

/// Operations in a task, about.
const TASK_SIZE: usize = 1 << 16;

/// How the values under a window are combined.
pub(crate) trait Stencil: Sync {
    /// The sum before the first tap, for the channels from `channel` on.
    fn start<S: Simd>(&self, s: S, channel: usize) -> S::F32;

    /// Takes in one tap. `at` is `tap × channels + channel`.
    ///
    /// # Safety
    /// The tap must be one of the window's, and `count` channels must remain from `channel` on.
    unsafe fn step<S: Simd>(&self, s: S, sum: S::F32, value: S::F32, at: usize, count: usize) -> S::F32;

    /// The result, for the elements of the output from `at` on.
    fn finish<S: Simd>(&self, s: S, sum: S::F32, stop: &Stop, at: usize) -> S::F32;

    /// Called with each stretch of the output once it is written.
    fn afterwards(&self, _isa: Isa, _output: &mut [f32]) {}
}

/// One place of the window, and the box of its taps that fall on the input.
pub(crate) struct Stop {
    pub place: [usize; 3],
    pub counts: [usize; 3],
    first_tap: usize,
    first_pixel: usize,
}

impl Stop {
    /// Moves along one axis. Pixels and taps are numbered in row-major order, so axes come in order.
    #[inline(always)]
    fn along(&self, index: usize, axis: &Axis, place: usize) -> Stop {
        let taps = axis.taps_on_input(place);
        let first_pixel =
            if taps.is_empty() { 0 } else { self.first_pixel * axis.input + axis.place(place, taps.start) };
        let mut stop = Stop { first_tap: self.first_tap * axis.kernel + taps.start, first_pixel, ..*self };
        (stop.place[index], stop.counts[index]) = (place, taps.len());
        stop
    }
}

pub(crate) fn slide(
    isa: Isa,
    team: Team,
    stencil: &impl Stencil,
    window: &Window,
    channels: usize,
    input: &[f32],
    output: &mut [f32],
) {
    assert_eq!((input.len(), output.len()), (window.input_pixels() * channels, window.output_pixels() * channels));
    let [depth, height, width] = &window.axes;
    let pixels_in_task = (TASK_SIZE / (window.taps() * channels).max(1)).max(1);
    team.for_each_chunk(output, pixels_in_task * channels, &|start, chunk| {
        let (mut pixel, end) = (start / channels, (start + chunk.len()) / channels);
        while pixel < end {
            let (line, first) = (pixel / width.output, pixel % width.output);
            let (plane, places) = (line / height.output, first..width.output.min(first + end - pixel));
            let image = Stop { place: [0; 3], counts: [0; 3], first_tap: 0, first_pixel: plane / depth.output };
            let line = image.along(0, depth, plane % depth.output).along(1, height, line % height.output);
            let (at, results) = (pixel * channels, &mut chunk[pixel * channels - start..]);
            pixel += places.len();
            dispatch!(isa, |s| for (index, place) in places.clone().enumerate() {
                let pass = Pass {
                    stencil,
                    window,
                    channels,
                    input,
                    stop: line.along(2, width, place),
                    at: at + index * channels,
                };
                pass.all_channels(s, &mut results[index * channels..][..channels]);
            });
        }
        stencil.afterwards(isa, chunk);
    });
}

/// The work for one pixel of the output, which starts at element `at`.
struct Pass<'a, T> {
    stencil: &'a T,
    window: &'a Window,
    channels: usize,
    input: &'a [f32],
    stop: Stop,
    at: usize,
}

impl<T: Stencil> Pass<'_, T> {
    #[inline(always)]
    fn all_channels<S: Simd>(&self, s: S, pixel: &mut [f32]) {
        let mut channel = 0;
        while channel + 4 * S::LANES <= self.channels {
            self.vectors::<S, 4>(s, channel, S::LANES, pixel);
            channel += 4 * S::LANES;
        }
        if channel + 2 * S::LANES <= self.channels {
            self.vectors::<S, 2>(s, channel, S::LANES, pixel);
            channel += 2 * S::LANES;
        }
        while channel < self.channels {
            self.vectors::<S, 1>(s, channel, S::LANES.min(self.channels - channel), pixel);
            channel += S::LANES;
        }
    }

    /// Computes `N` vectors of `count` lanes each.
    #[inline(always)]
    fn vectors<S: Simd, const N: usize>(&self, s: S, channel: usize, count: usize, pixel: &mut [f32]) {
        let Pass { stencil, channels, stop, .. } = self;
        let [depth, height, width] = &self.window.axes;
        let mut sums = [s.splat(0.0); N];
        for (vector, sum) in sums.iter_mut().enumerate() {
            *sum = stencil.start(s, channel + vector * S::LANES);
        }
        for z in 0..stop.counts[0] {
            for y in 0..stop.counts[1] {
                let line = stop.first_pixel + (z * depth.dilation * height.input + y * height.dilation) * width.input;
                let first_tap = stop.first_tap + (z * height.kernel + y) * width.kernel;
                for x in 0..stop.counts[2] {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        let channel = channel + vector * S::LANES;
                        // SAFETY: the stop's box holds only taps that fall on the input, whose
                        // length `slide` checked, and `count` channels remain.
                        *sum = unsafe {
                            let value = s.load_some(
                                self.input.as_ptr().add((line + x * width.dilation) * channels + channel),
                                count,
                            );
                            stencil.step(s, *sum, value, (first_tap + x) * channels + channel, count)
                        };
                    }
                }
            }
        }
        for (vector, sum) in sums.into_iter().enumerate() {
            let channel = channel + vector * S::LANES;
            s.write(&mut pixel[channel..], stencil.finish(s, sum, stop, self.at + channel));
        }
    }
}
