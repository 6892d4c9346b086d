//! The sliding-window loop that pooling and depthwise convolution share.
//!
//! A tile is one vector of channels for several adjacent output pixels. Where their windows overlap, each input value
//! is loaded once for all of them.

use std::ops::Range;

use crate::conv::window::Window;
use crate::simd::Simd;
use crate::simd::{Isa, dispatch};
use crate::threads::{CHECK_INTERVAL, CancellationCheck, ParallelContext};

/// The approximate number of operations per task.
const TASK_SIZE: usize = 1 << 16;
/// The output pixels per tile. Together with one row of weights of the widest window, they fill AVX2's registers.
const PIXELS: usize = 7;

/// How the values under a window are combined. Each method works on one vector of `count` channels.
pub(crate) trait Stencil: Copy + Sync {
    const INITIAL: f32;
    /// Whether an output channel reads other input channels than its own.
    const GROUPED: bool = false;

    /// The number of adjacent channels that an output channel reads: a power of two, less than the number of lanes.
    #[inline(always)]
    fn group_size(&self) -> usize {
        1
    }

    /// The accumulator before the first tap.
    ///
    /// # Safety
    /// `count` channels must remain from `channel` on.
    #[inline(always)]
    unsafe fn start<S: Simd>(&self, s: S, _channel: usize, _count: usize) -> S::F32 {
        s.splat(Self::INITIAL)
    }

    /// # Safety
    /// `offset` must be `(distance × taps + tap) × channels + channel`, for a distance within a group and a tap
    /// of the window, with `count` channels remaining.
    #[inline(always)]
    unsafe fn weight<S: Simd>(&self, s: S, _offset: usize, _count: usize) -> S::F32 {
        s.splat(1.0)
    }

    /// Accumulates one tap.
    fn step<S: Simd>(s: S, sum: S::F32, value: S::F32, weight: S::F32) -> S::F32;

    /// # Safety
    /// The output must have `count` elements from `offset` on.
    #[inline(always)]
    unsafe fn finish<S: Simd>(&self, _: S, sum: S::F32, _offset: usize, _count: usize) -> S::F32 {
        sum
    }

    /// Called on each part of an output row once it is written. `_position` is the `[z, y, x]` of its first pixel.
    fn post_process(&self, _isa: Isa, _position: [usize; 3], _pixels: &mut [f32]) {}
}

pub(crate) fn run_stencil<T: Stencil>(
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
    let pixels = (TASK_SIZE / window.taps().saturating_mul(channels * stencil.group_size()).max(1)).max(1);
    let unit = if width.output <= 8 * pixels { width.output.max(1) } else { PIXELS };
    // With a window this large, even the smallest task needs cancellation checks.
    let is_huge =
        window.taps().saturating_mul(channels.div_ceil(isa.lanes()) * stencil.group_size()) >= CHECK_INTERVAL / PIXELS;
    parallel.for_each_chunk(output, pixels.next_multiple_of(unit) * channels, &|start, chunk| {
        let (mut pixel, end) = (start / channels, (start + chunk.len()) / channels);
        while pixel < end {
            let (row_index, first) = (pixel / width.output, pixel % width.output);
            let (plane, y) = (row_index / height.output, row_index % height.output);
            let (image, z) = (plane / depth.output, plane % depth.output);
            let positions = first..width.output.min(first + end - pixel);
            let results = &mut chunk[pixel * channels - start..][..positions.len() * channels];
            let offset = row_index * width.output * channels;
            let row = OutputRow { stencil: *stencil, window, channels, input, image, z, y, offset };
            pixel += positions.len();
            macro_rules! by_size {
                ($($taps:literal by $stride:literal),*) => {
                    match (width.kernel, width.stride, width.dilation) {
                        _ if is_huge => dispatch!(isa, |s| {
                            row.run::<_, 1, 1>(s, positions, results, &mut parallel.cancellation_check())
                        }),
                        $(($taps, $stride, 1) if const { $taps == 3 || !T::GROUPED } => {
                            dispatch!(isa, |s| row.run::<_, $taps, $stride>(s, positions, results, &mut ()))
                        })*
                        _ => dispatch!(isa, |s| row.run::<_, 1, 1>(s, positions, results, &mut ())),
                    }
                };
            }
            by_size!(3 by 1, 3 by 2, 5 by 1, 5 by 2, 7 by 1);
            stencil.post_process(isa, [z, y, first], results);
        }
    });
}

/// A cancellation check per tap, for huge windows. Other windows use `()`, which compiles to nothing.
trait TapCheck {
    #[inline(always)]
    fn allows_tap(&mut self) -> bool {
        true
    }
}

impl TapCheck for () {}

impl TapCheck for CancellationCheck<'_> {
    #[inline(always)]
    fn allows_tap(&mut self) -> bool {
        self.should_continue(PIXELS)
    }
}

/// One row of an output image.
#[derive(Clone, Copy)]
struct OutputRow<'a, T> {
    stencil: T,
    window: &'a Window,
    channels: usize,
    input: &'a [f32],
    image: usize,
    z: usize,
    y: usize,
    /// The index of the row's first element in the output.
    offset: usize,
}

/// The input rows that one output row reads, and the matching rows of the weights.
struct InputRows {
    /// The number of rows along the depth and the height.
    counts: [usize; 2],
    /// The taps along the width that fall on the input, for at least one pixel of the current tile.
    x_taps: Range<usize>,
    /// The number of taps in the whole window.
    taps: usize,
    input: RowOffsets,
    weights: RowOffsets,
}

/// The offset of a first row, and the strides between rows, in elements.
#[derive(Clone, Copy)]
struct RowOffsets {
    first: usize,
    z_stride: usize,
    y_stride: usize,
}

impl<T: Stencil> OutputRow<'_, T> {
    fn input_rows(&self) -> InputRows {
        let [depth, height, width] = &self.window.axes;
        let OutputRow { image, z, y, .. } = *self;
        let (z_taps, y_taps) = (depth.taps_on_input(z), height.taps_on_input(y));
        let (row_len, filter_row_len) = (width.input * self.channels, width.kernel * self.channels);
        let first = if z_taps.is_empty() || y_taps.is_empty() {
            0
        } else {
            (image * depth.input + depth.input_index(z, z_taps.start)) * height.input
                + height.input_index(y, y_taps.start)
        };
        InputRows {
            counts: [z_taps.len(), y_taps.len()],
            x_taps: 0..0,
            taps: self.window.taps(),
            input: RowOffsets {
                first: first * row_len,
                z_stride: depth.dilation.wrapping_mul(height.input * row_len),
                y_stride: height.dilation.wrapping_mul(row_len),
            },
            weights: RowOffsets {
                first: (z_taps.start * height.kernel + y_taps.start) * filter_row_len,
                z_stride: height.kernel * filter_row_len,
                y_stride: filter_row_len,
            },
        }
    }

    /// `TAPS` and `STRIDE` are the kernel size and stride along the width. With both 1, any window is handled one tap
    /// at a time.
    #[inline(always)]
    fn run<S: Simd, const TAPS: usize, const STRIDE: usize>(
        self,
        s: S,
        positions: Range<usize>,
        results: &mut [f32],
        check: &mut impl TapCheck,
    ) {
        let (mut input_rows, channels, width) = (self.input_rows(), self.channels, &self.window.axes[2]);
        for (position, results) in positions.step_by(PIXELS).zip(results.chunks_mut(PIXELS * channels)) {
            let (whole, pixels) = (channels - channels % S::LANES, results.len() / channels);
            if TAPS == 1 {
                input_rows.x_taps = width.taps_on_input(position + pixels - 1).start..width.taps_on_input(position).end;
            }
            // SAFETY: each call stays within `channels`, and `results` has `pixels` pixels.
            unsafe {
                for channel in (0..whole).step_by(S::LANES) {
                    self.tile::<S, TAPS, STRIDE>(
                        s,
                        &input_rows,
                        [position, pixels],
                        [channel, S::LANES],
                        results,
                        check,
                    );
                }
                if whole < channels {
                    self.tile::<S, TAPS, STRIDE>(
                        s,
                        &input_rows,
                        [position, pixels],
                        [whole, channels - whole],
                        results,
                        check,
                    );
                }
            }
        }
    }

    /// # Safety
    /// `results` must hold `pixels` pixels of the row, from output position `position` on. `count` channels must remain
    /// from `channel` on.
    #[inline(always)]
    unsafe fn tile<S: Simd, const TAPS: usize, const STRIDE: usize>(
        &self,
        s: S,
        input_rows: &InputRows,
        [position, pixels]: [usize; 2],
        [channel, count]: [usize; 2],
        results: &mut [f32],
        check: &mut impl TapCheck,
    ) {
        let (OutputRow { stencil, channels, .. }, width) = (self, self.window.axes[2]);
        let step = if TAPS == 1 { width.stride } else { 1 };
        // SAFETY: the caller's promise; `input_rows` has only rows inside the input, and each column is bounds-checked.
        unsafe {
            let mut sums = [stencil.start(s, channel, count); PIXELS];
            for pass in 0..input_rows.counts[0] * stencil.group_size() {
                let (z, distance) = (pass >> stencil.group_size().trailing_zeros(), pass & (stencil.group_size() - 1));
                for y in 0..input_rows.counts[1] {
                    let [row, filter] = [input_rows.input, input_rows.weights]
                        .map(|rows| rows.first + z * rows.z_stride + y * rows.y_stride + channel);
                    for first_tap in if TAPS == 1 { input_rows.x_taps.clone() } else { 0..1 } {
                        if !check.allows_tap() {
                            return;
                        }
                        let mut weights = [s.splat(0.0); TAPS];
                        for (tap, weight) in weights.iter_mut().enumerate() {
                            *weight = stencil.weight(
                                s,
                                filter + (distance * input_rows.taps + first_tap + tap) * channels,
                                count,
                            );
                        }
                        let first =
                            (position * width.stride + first_tap * width.dilation).wrapping_sub(width.pad_before);
                        let mut source =
                            self.input.as_ptr().wrapping_add(row.wrapping_add(first.wrapping_mul(*channels)));
                        // Unrolled, so that the sums stay in registers.
                        macro_rules! columns {
                            ($($column:literal)*) => {$(
                                if const { $column < (PIXELS - 1) * STRIDE + TAPS } {
                                    if first.wrapping_add($column * step) < width.input {
                                        let value = s.load_some(source, count);
                                        let value = if T::GROUPED { s.permute_xor(value, distance) } else { value };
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
                    let offset = pixel * channels + channel;
                    let result = stencil.finish(s, sum, self.offset + position * channels + offset, count);
                    s.store_some(results.as_mut_ptr().add(offset), count, result);
                }
            }
        }
    }
}

/// Accumulates an input column's value into each output pixel whose window covers that column.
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
