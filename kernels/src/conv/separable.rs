//! Pooling of images whose channels are too few to fill a vector.
//!
//! The vectors run along a row instead. The rows of a window are reduced to one line, and then its columns, so a
//! `k × k` window takes `2k` steps.

use std::ops::Range;

use super::stencil::Stencil;
use super::window::Window;
use crate::simd::{Isa, Simd, dispatch};
use crate::threads::{Disjoint, ParallelContext};

const LINE_LEN: usize = 2048;
const MAX_CHANNELS: usize = 4;
/// Every column is computed, so with a longer stride most of a vector is wasted.
const MAX_STRIDE: usize = 4;
/// Bounds the time between two cancellation checks.
const MAX_ROWS: usize = 256;
const LINES_PER_TASK: usize = 16;

pub(super) struct SeparablePool<'a> {
    window: &'a Window,
    channels: usize,
    input: &'a [f32],
}

impl<'a> SeparablePool<'a> {
    /// `None` if the method does not suit these sizes.
    pub fn new(window: &'a Window, channels: usize, input: &'a [f32]) -> Option<Self> {
        let [depth, height, width] = &window.axes;
        let suits = (1..=MAX_CHANNELS).contains(&channels)
            && width.stride <= MAX_STRIDE
            && width.extent() <= LINE_LEN / 2 / channels
            && depth.kernel.saturating_mul(height.kernel) <= MAX_ROWS;
        suits.then_some(SeparablePool { window, channels, input })
    }

    pub fn run<T: Stencil>(&self, isa: Isa, parallel: ParallelContext, stencil: &T, output: &mut [f32]) {
        let ([depth, height, width], channels) = (&self.window.axes, self.channels);
        assert_eq!(output.len(), self.window.output_pixels() * channels);
        let line_columns = (LINE_LEN / channels - width.extent()) / width.stride + 1;
        let lines_per_row = width.output.div_ceil(line_columns);
        let (lines, output) = (self.window.batch * depth.output * height.output * lines_per_row, Disjoint::new(output));
        parallel.for_each(lines.div_ceil(LINES_PER_TASK), &|task, _| {
            let line = &mut [0.0; LINE_LEN];
            for index in task * LINES_PER_TASK..lines.min((task + 1) * LINES_PER_TASK) {
                let (row, first) = (index / lines_per_row, index % lines_per_row * line_columns);
                let columns = first..width.output.min(first + line_columns);
                let (plane, y) = (row / height.output, row % height.output);
                let (image, z) = (plane / depth.output, plane % depth.output);
                // SAFETY: these pixels lie in the output, and belong to this line alone.
                let pixels = unsafe { output.slice((row * width.output + first) * channels, columns.len() * channels) };
                dispatch!(isa, |s| self.pool_line::<_, T>(s, [image, z, y], columns, line));
                if width.stride == 1 {
                    pixels.copy_from_slice(&line[..pixels.len()]);
                } else {
                    let kept = line.chunks(width.stride * channels).flat_map(|pixel| &pixel[..channels]);
                    pixels.iter_mut().zip(kept).for_each(|(result, &value)| *result = value);
                }
                stencil.post_process(isa, [z, y, first], pixels);
            }
        });
    }

    /// Leaves at the start of `line` the results for `columns`, as if the stride were 1.
    #[inline(always)]
    fn pool_line<S: Simd, T: Stencil>(&self, s: S, [image, z, y]: [usize; 3], columns: Range<usize>, line: &mut [f32]) {
        let ([depth, height, width], channels) = (&self.window.axes, self.channels);
        let (part, read) = width.slice(columns);
        let line = &mut line[..part.padded_extent() * channels];
        line.fill(T::INITIAL);
        let inside = &mut line[part.pad_before.min(part.padded_extent()) * channels..][..read.len() * channels];
        for z_tap in depth.taps_on_input(z) {
            for y_tap in height.taps_on_input(y) {
                let row =
                    (image * depth.input + depth.input_index(z, z_tap)) * height.input + height.input_index(y, y_tap);
                let row = &self.input[(row * width.input + read.start) * channels..][..inside.len()];
                for (totals, values) in inside.chunks_mut(S::LANES).zip(row.chunks(S::LANES)) {
                    s.write(totals, T::step(s, s.read(totals), s.read(values), s.splat(1.0)));
                }
            }
        }
        // In place, since a window reads nothing before its own start.
        for start in (0..line.len() - (width.extent() - 1) * channels).step_by(S::LANES) {
            let mut total = s.splat(T::INITIAL);
            for tap in 0..width.kernel {
                total = T::step(s, total, s.read(&line[start + tap * width.dilation * channels..]), s.splat(1.0));
            }
            s.write(&mut line[start..], total);
        }
    }
}
