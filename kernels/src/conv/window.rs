//! The geometry of a window that slides over channels-last images.

use std::ops::Range;

/// The most spatial dims of a window.
pub const MAX_AXES: usize = 3;

/// How a window moves along one spatial dim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The input's size.
    pub input: usize,
    /// The places that the window stops at.
    pub output: usize,
    /// Its taps, at least one.
    pub kernel: usize,
    /// The distance between stops, at least one.
    pub stride: usize,
    /// The distance between taps, at least one.
    pub dilation: usize,
    /// The padding in front of the input.
    pub pad_before: usize,
    /// The padding behind it. The last stop may reach further still.
    pub pad_after: usize,
}

impl Axis {
    pub(crate) const UNIT: Axis =
        Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad_before: 0, pad_after: 0 };

    /// The taps of a stop that fall on the input.
    #[inline]
    pub fn taps_on_input(&self, stop: usize) -> Range<usize> {
        let (first, end) =
            (self.taps_before(stop, self.pad_before), self.taps_before(stop, self.pad_before + self.input));
        first..end
    }

    /// How many taps of a stop fall on the input or its padding.
    #[inline]
    pub fn taps_on_padded(&self, stop: usize) -> usize {
        self.taps_before(stop, self.pad_before + self.input + self.pad_after)
    }

    /// The place in the input of a tap that falls on it.
    #[inline]
    pub fn place(&self, stop: usize, tap: usize) -> usize {
        stop * self.stride + tap * self.dilation - self.pad_before
    }

    #[inline]
    fn taps_before(&self, stop: usize, padded_place: usize) -> usize {
        let distance = padded_place.saturating_sub(stop * self.stride);
        // Division is slow, and most windows have no need of it.
        if self.dilation == 1 { distance } else { distance.div_ceil(self.dilation) }.min(self.kernel)
    }

    /// The pixels from a window's first tap to its last.
    pub(crate) fn extent(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The axis of some stops alone, and the part of the input that they reach.
    pub(crate) fn part(&self, stops: Range<usize>) -> (Axis, Range<usize>) {
        let (skipped, mut part) = (stops.start * self.stride, Axis { output: stops.len(), ..*self });
        let [start, end] =
            [skipped, skipped + part.reach()].map(|at| at.saturating_sub(self.pad_before).min(self.input));
        (part.input, part.pad_before) = (end - start, self.pad_before.saturating_sub(skipped));
        part.pad_after =
            (self.pad_before + self.input + self.pad_after).saturating_sub(skipped + part.pad_before + part.input);
        (part, start..end)
    }

    /// How far the last tap of the last stop reaches, from the start of the padding.
    pub(crate) fn reach(&self) -> usize {
        self.output.saturating_sub(1) * self.stride + self.extent()
    }
}

/// A window over a batch of images. Those of fewer than three dims have leading axes of size one.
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

    /// The pixels of all inputs.
    pub fn input_pixels(&self) -> usize {
        self.batch * self.axes.iter().map(|axis| axis.input).product::<usize>()
    }

    /// The pixels of all outputs.
    pub fn output_pixels(&self) -> usize {
        self.batch * self.axes.iter().map(|axis| axis.output).product::<usize>()
    }

    /// The pixels of all inputs with as much padding as is reached; `usize::MAX` where that overflows.
    pub(crate) fn padded_pixels(&self) -> usize {
        self.axes.iter().map(Axis::reach).fold(self.batch, usize::saturating_mul)
    }

    /// The taps of the window.
    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.kernel).product()
    }
}
