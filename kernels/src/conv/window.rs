//! The geometry of a window that slides over channels-last images.

use std::ops::Range;

/// The maximum number of spatial dims.
pub const MAX_AXES: usize = 3;

/// How a window moves along one spatial dim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The input size.
    pub input: usize,
    /// The output size: the number of positions of the window.
    pub output: usize,
    /// The number of taps, at least one.
    pub kernel: usize,
    /// The distance between window positions, at least one.
    pub stride: usize,
    /// The distance between taps, at least one.
    pub dilation: usize,
    /// The padding before the input.
    pub pad_before: usize,
    /// The padding after the input. The last window may extend beyond it.
    pub pad_after: usize,
}

impl Axis {
    pub(crate) const UNIT: Axis =
        Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad_before: 0, pad_after: 0 };

    /// The taps that fall on the input, for the window at an output position.
    #[inline]
    pub fn taps_on_input(&self, position: usize) -> Range<usize> {
        let first = self.taps_before(position, self.pad_before);
        let end = self.taps_before(position, self.pad_before + self.input);
        first..end
    }

    /// The number of taps that fall on the input or its padding, for the window at an output position.
    #[inline]
    pub fn taps_on_padded(&self, position: usize) -> usize {
        self.taps_before(position, self.pad_before + self.input + self.pad_after)
    }

    /// The input index that a tap reads. The tap must fall on the input.
    #[inline]
    pub fn input_index(&self, position: usize, tap: usize) -> usize {
        position * self.stride + tap * self.dilation - self.pad_before
    }

    #[inline]
    fn taps_before(&self, position: usize, padded_index: usize) -> usize {
        let distance = padded_index.saturating_sub(position * self.stride);
        // Division is slow, and most windows are not dilated.
        if self.dilation == 1 { distance } else { distance.div_ceil(self.dilation) }.min(self.kernel)
    }

    /// The size of the dilated kernel: from its first tap to its last.
    pub(crate) fn extent(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// Restricts the axis to a range of output positions. Also returns the range of the input that they read.
    pub(crate) fn slice(&self, positions: Range<usize>) -> (Axis, Range<usize>) {
        let mut part = Axis { output: positions.len(), ..*self };
        let skipped = positions.start * self.stride;
        let [start, end] = [skipped, skipped + part.padded_extent()]
            .map(|index| index.saturating_sub(self.pad_before).min(self.input));
        part.input = end - start;
        part.pad_before = self.pad_before.saturating_sub(skipped);
        part.pad_after =
            (self.pad_before + self.input + self.pad_after).saturating_sub(skipped + part.pad_before + part.input);
        (part, start..end)
    }

    /// The length of the padded input that is read: from the start of the padding to the last tap of the last window.
    pub(crate) fn padded_extent(&self) -> usize {
        self.output.saturating_sub(1) * self.stride + self.extent()
    }
}

/// A window over a batch of images. With fewer than three spatial dims, the leading axes have size one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The number of images.
    pub batch: usize,
    /// Depth, height and width.
    pub axes: [Axis; MAX_AXES],
}

impl Window {
    /// A window of up to [`MAX_AXES`] dims.
    pub fn new(batch: usize, axes: &[Axis]) -> Self {
        let mut all = [Axis::UNIT; MAX_AXES];
        all[MAX_AXES - axes.len()..].copy_from_slice(axes);
        Window { batch, axes: all }
    }

    /// The number of input pixels in the batch.
    pub fn input_pixels(&self) -> usize {
        self.batch * self.axes.iter().map(|axis| axis.input).product::<usize>()
    }

    /// The number of output pixels in the batch.
    pub fn output_pixels(&self) -> usize {
        self.batch * self.axes.iter().map(|axis| axis.output).product::<usize>()
    }

    /// The number of input pixels in the batch, including the padding that is read; `usize::MAX` on overflow.
    pub(crate) fn padded_pixels(&self) -> usize {
        self.axes.iter().map(Axis::padded_extent).fold(self.batch, usize::saturating_mul)
    }

    /// The number of taps in the window.
    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.kernel).product()
    }
}
