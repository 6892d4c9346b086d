//! Copying images with their padding, so that every window has the same pattern of offsets.

use super::window::{Axis, Window};
use crate::gemm::Strides;
use crate::threads::ParallelContext;

/// The approximate number of bytes per task.
const COPY_TASK: usize = 1 << 16;

impl Window {
    /// Whether any tap lies outside the input.
    pub(super) fn reads_padding(&self) -> bool {
        self.axes.iter().any(|axis| axis.pad_before > 0 || axis.padded_extent() > axis.input)
    }

    /// Where each window starts, and the `(count, stride)` of its taps on each axis, in images whose pixels have
    /// `channels` items. `is_padded` says that they are the copy from [`pad`].
    #[inline]
    pub(super) fn offsets(&self, is_padded: bool, channels: usize) -> (Strides, [(usize, usize); 3]) {
        let sizes = self.axes.map(|axis| if is_padded { axis.padded_extent() } else { axis.input });
        let steps = [sizes[1] * sizes[2] * channels, sizes[2] * channels, channels];
        let [z, y, x] = [0, 1, 2].map(|axis| (self.axes[axis].output, self.axes[axis].stride * steps[axis]));
        let taps = [0, 1, 2].map(|axis| (self.axes[axis].kernel, self.axes[axis].dilation * steps[axis]));
        (Strides::new(&[(self.batch, sizes[0] * steps[0]), z, y, x]), taps)
    }
}

/// Fills `padded` with `fill`, except where `copy(first item of the input, target)` writes a line of the input.
pub(super) fn pad<T: Copy + Send + Sync>(
    parallel: ParallelContext,
    window: &Window,
    channels: usize,
    (padded, fill): (&mut [T], T),
    copy: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    let [depth, height, width] = &window.axes;
    let row_len = width.padded_extent() * channels;
    let inside = |axis: &Axis, index: usize| index.checked_sub(axis.pad_before).filter(|&index| index < axis.input);
    let before = row_len.min(width.pad_before * channels);
    let copied = (row_len - before).min(width.input * channels);
    // Two tasks at least, so that each thread copies about the rows that it has just written and is about to read.
    let task = (COPY_TASK / size_of::<T>()).min(padded.len().div_ceil(2).max(COPY_TASK / 8));
    parallel.for_each_chunk(padded, task.next_multiple_of(row_len.max(1)), &|start, rows| {
        for (row, row_index) in rows.chunks_exact_mut(row_len).zip(start / row_len..) {
            let plane = row_index / height.padded_extent();
            let (Some(z), Some(y)) =
                (inside(depth, plane % depth.padded_extent()), inside(height, row_index % height.padded_extent()))
            else {
                row.fill(fill);
                continue;
            };
            let source =
                ((plane / depth.padded_extent() * depth.input + z) * height.input + y) * width.input * channels;
            row[..before].fill(fill);
            copy(source, &mut row[before..][..copied]);
            row[before + copied..].fill(fill);
        }
    });
}
