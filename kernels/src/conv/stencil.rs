//! The loop that pooling and depthwise convolution share: each channel on its own, over a window.
//!
//! A tile is one vector of channels of several adjacent results. Where their windows overlap, each
//! value of the input is loaded once for all of them.

use std::ops::Range;

use crate::conv::window::Window;
use crate::simd::Simd;
use crate::simd::{Isa, dispatch};
use crate::threads::{CHECK_INTERVAL, CancellationCheck, ParallelContext};

/// Operations in a task, about.
const TASK_SIZE: usize = 1 << 16;
/// The results in a tile. With the weights of a line of the widest window, they fill AVX2's registers.
const PIXELS: usize = 7;

/// How the values under a window are combined. Each method is for a vector of `count` channels.
pub(crate) trait Stencil: Copy + Sync {
    const START: f32;
    /// Whether a result takes in other channels than its own.
    const MIXES: bool = false;

    /// The adjacent channels that it takes in: a power of two, under the lanes of a vector.
    #[inline(always)]
    fn group(&self) -> usize {
        1
    }

    /// The sum before the first tap.
    ///
    /// # Safety
    /// `count` channels must remain from `channel` on.
    #[inline(always)]
    unsafe fn start<S: Simd>(&self, s: S, _channel: usize, _count: usize) -> S::F32 {
        s.splat(Self::START)
    }

    /// # Safety
    /// `at` must be `(distance × taps + tap) × channels + channel`, for a distance within a group and a tap
    /// of the window, with `count` channels remaining.
    #[inline(always)]
    unsafe fn weight<S: Simd>(&self, s: S, _at: usize, _count: usize) -> S::F32 {
        s.splat(1.0)
    }

    /// Takes in one tap.
    fn step<S: Simd>(s: S, sum: S::F32, value: S::F32, weight: S::F32) -> S::F32;

    /// # Safety
    /// The output must have `count` elements from `at` on.
    #[inline(always)]
    unsafe fn finish<S: Simd>(&self, _: S, sum: S::F32, _at: usize, _count: usize) -> S::F32 {
        sum
    }

    /// Called with each stretch of a line of the output once it is written, and the stop of its first pixel.
    fn afterwards(&self, _isa: Isa, _stop: [usize; 3], _pixels: &mut [f32]) {}
}

pub(crate) fn slide<T: Stencil>(
    isa: Isa,
    parallel: ParallelContext,
    stencil: &T,
    window: &Window,
    channels: usize,
    input: &[f32],
    output: &mut [f32],
) {
    assert_eq!((input.len(), output.len()), (window.input_pixels() * channels, window.output_pixels() * channels));
    let [depth, height, width] = &window.axes;
    let pixels = (TASK_SIZE / window.taps().saturating_mul(channels * stencil.group()).max(1)).max(1);
    let unit = if width.output <= 8 * pixels { width.output.max(1) } else { PIXELS };
    // Then the fewest pixels that a task can have are worth interrupting.
    let is_huge =
        window.taps().saturating_mul(channels.div_ceil(isa.lanes()) * stencil.group()) >= CHECK_INTERVAL / PIXELS;
    parallel.for_each_chunk(output, pixels.next_multiple_of(unit) * channels, &|start, chunk| {
        let (mut pixel, end) = (start / channels, (start + chunk.len()) / channels);
        while pixel < end {
            let (number, first) = (pixel / width.output, pixel % width.output);
            let (plane, y) = (number / height.output, number % height.output);
            let (stops, z) = (first..width.output.min(first + end - pixel), plane % depth.output);
            let results = &mut chunk[pixel * channels - start..][..stops.len() * channels];
            let line = Line {
                stencil: *stencil,
                window,
                channels,
                input,
                place: [plane / depth.output, z, y],
                at: number * width.output * channels,
            };
            pixel += stops.len();
            macro_rules! by_size {
                ($($taps:literal by $stride:literal),*) => {
                    match (width.kernel, width.stride, width.dilation) {
                        _ if is_huge => dispatch!(isa, |s| line.run::<_, 1, 1>(s, stops, results, &mut parallel.cancellation_check())),
                        $(($taps, $stride, 1) if const { $taps == 3 || !T::MIXES } => dispatch!(isa, |s| line.run::<_, $taps, $stride>(s, stops, results, &mut ())),)*
                        _ => dispatch!(isa, |s| line.run::<_, 1, 1>(s, stops, results, &mut ())),
                    }
                };
            }
            by_size!(3 by 1, 3 by 2, 5 by 1, 5 by 2, 7 by 1);
            stencil.afterwards(isa, [z, y, first], results);
        }
    });
}

/// Counts the taps of a huge window; for any other it is `()`, and compiles to nothing.
trait Watch {
    #[inline(always)]
    fn allows_tap(&mut self) -> bool {
        true
    }
}

impl Watch for () {}

impl Watch for CancellationCheck<'_> {
    #[inline(always)]
    fn allows_tap(&mut self) -> bool {
        self.should_continue(PIXELS)
    }
}

/// One line of the output, which starts at element `at`.
#[derive(Clone, Copy)]
struct Line<'a, T> {
    stencil: T,
    window: &'a Window,
    channels: usize,
    input: &'a [f32],
    /// Its image, and its stop in depth and in height.
    place: [usize; 3],
    at: usize,
}

/// The lines of the input under a line of the output. Each pair is for depth and for height.
struct Sources {
    counts: [usize; 2],
    /// The taps along a line that fall on the input for some result of the tile at hand.
    along: Range<usize>,
    /// Of the whole window.
    taps: usize,
    /// The elements before the first line, and between lines.
    input: (usize, [usize; 2]),
    /// Likewise, of the weights.
    weights: (usize, [usize; 2]),
}

impl<T: Stencil> Line<'_, T> {
    fn sources(&self) -> Sources {
        let ([depth, height, width], [image, z, y]) = (&self.window.axes, self.place);
        let (deep, high) = (depth.taps_on_input(z), height.taps_on_input(y));
        let (line, filter) = (width.input * self.channels, width.kernel * self.channels);
        let first = if deep.is_empty() || high.is_empty() {
            0
        } else {
            (image * depth.input + depth.place(z, deep.start)) * height.input + height.place(y, high.start)
        };
        Sources {
            counts: [deep.len(), high.len()],
            along: 0..0,
            taps: self.window.taps(),
            input: (
                first * line,
                [depth.dilation.wrapping_mul(height.input * line), height.dilation.wrapping_mul(line)],
            ),
            weights: ((deep.start * height.kernel + high.start) * filter, [height.kernel * filter, filter]),
        }
    }

    /// `TAPS` and `STRIDE` are the window's along the line; or both 1, to take any window a tap at a time.
    #[inline(always)]
    fn run<S: Simd, const TAPS: usize, const STRIDE: usize>(
        self,
        s: S,
        stops: Range<usize>,
        results: &mut [f32],
        watch: &mut impl Watch,
    ) {
        let (mut sources, channels, width) = (self.sources(), self.channels, &self.window.axes[2]);
        for (stop, results) in stops.step_by(PIXELS).zip(results.chunks_mut(PIXELS * channels)) {
            let (whole, pixels) = (channels - channels % S::LANES, results.len() / channels);
            if TAPS == 1 {
                sources.along = width.taps_on_input(stop + pixels - 1).start..width.taps_on_input(stop).end;
            }
            // SAFETY: so many channels remain, of so many pixels.
            unsafe {
                for channel in (0..whole).step_by(S::LANES) {
                    self.tile::<S, TAPS, STRIDE>(s, &sources, [stop, pixels], [channel, S::LANES], results, watch);
                }
                if whole < channels {
                    self.tile::<S, TAPS, STRIDE>(
                        s,
                        &sources,
                        [stop, pixels],
                        [whole, channels - whole],
                        results,
                        watch,
                    );
                }
            }
        }
    }

    /// # Safety
    /// `results` must be `pixels` pixels of the line from `stop` on, and `count` channels remain from `channel` on.
    #[inline(always)]
    unsafe fn tile<S: Simd, const TAPS: usize, const STRIDE: usize>(
        &self,
        s: S,
        sources: &Sources,
        [stop, pixels]: [usize; 2],
        [channel, count]: [usize; 2],
        results: &mut [f32],
        watch: &mut impl Watch,
    ) {
        let (Line { stencil, channels, .. }, width) = (self, self.window.axes[2]);
        let step = if TAPS == 1 { width.stride } else { 1 };
        // SAFETY: the caller's promise; `sources` has only lines of the input, and each place on them is checked.
        unsafe {
            let mut sums = [stencil.start(s, channel, count); PIXELS];
            for pass in 0..sources.counts[0] * stencil.group() {
                let (z, distance) = (pass >> stencil.group().trailing_zeros(), pass & (stencil.group() - 1));
                for y in 0..sources.counts[1] {
                    let [line, filter] = [sources.input, sources.weights]
                        .map(|(first, [deep, high])| first + z * deep + y * high + channel);
                    for first_tap in if TAPS == 1 { sources.along.clone() } else { 0..1 } {
                        if !watch.allows_tap() {
                            return;
                        }
                        let mut weights = [s.splat(0.0); TAPS];
                        for (tap, weight) in weights.iter_mut().enumerate() {
                            *weight = stencil.weight(
                                s,
                                filter + (distance * sources.taps + first_tap + tap) * channels,
                                count,
                            );
                        }
                        let first = (stop * width.stride + first_tap * width.dilation).wrapping_sub(width.pad_before);
                        let mut source =
                            self.input.as_ptr().wrapping_add(line.wrapping_add(first.wrapping_mul(*channels)));
                        // Written out, so that the sums stay in registers.
                        macro_rules! columns {
                            ($($column:literal)*) => {$(
                                if const { $column < (PIXELS - 1) * STRIDE + TAPS } {
                                    if first.wrapping_add($column * step) < width.input {
                                        let value = s.load_some(source, count);
                                        let value = if T::MIXES { s.exchange_lanes(value, distance) } else { value };
                                        add_column::<S, T, TAPS, STRIDE>(s, &mut sums, $column, value, &weights);
                                    }
                                    source = source.wrapping_add(step.wrapping_mul(*channels));
                                }
                            )*};
                        }
                        columns!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
                        _ = source;
                    }
                }
            }
            for (pixel, sum) in sums.into_iter().enumerate() {
                if pixel < pixels {
                    let at = pixel * channels + channel;
                    let result = stencil.finish(s, sum, self.at + stop * channels + at, count);
                    s.store_some(results.as_mut_ptr().add(at), count, result);
                }
            }
        }
    }
}

/// Gives a value to each result whose window has that column of the tile's input.
#[inline(always)]
fn add_column<S: Simd, T: Stencil, const TAPS: usize, const STRIDE: usize>(
    s: S,
    sums: &mut [S::F32; PIXELS],
    column: usize,
    value: S::F32,
    weights: &[S::F32; TAPS],
) {
    for (pixel, sum) in sums.iter_mut().enumerate() {
        if let Some(&weight) = weights.get(column.wrapping_sub(pixel * STRIDE)) {
            *sum = T::step(s, *sum, value, weight);
        }
    }
}
