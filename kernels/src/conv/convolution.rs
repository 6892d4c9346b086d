//! Packs and runs a convolution, choosing its kernel.

use super::parameters::{Convolution, Operands};
use super::window::Window;
use super::{depthwise, direct, rowwise};
use crate::gemm;
use crate::threads::ParallelContext;

impl Convolution {
    /// The length of the packed weights; `usize::MAX` on overflow.
    pub fn packed_len(&self) -> usize {
        self.groups.saturating_mul(if self.is_depthwise() {
            self.taps * self.group_inputs.pow(2)
        } else {
            direct::group_len(self)
        })
    }

    /// If the weights can be packed in chunks of output channels and then concatenated, the number that each chunk's
    /// size must be a multiple of.
    pub fn packing_granularity(&self) -> Option<usize> {
        let width = gemm::panel_width(self.isa);
        let last_panel = Convolution { group_outputs: (self.group_outputs + width - 1) % width + 1, ..*self };
        (self.groups == 1 && direct::layout(&last_panel).format == direct::layout(self).format).then_some(width)
    }

    /// Packs `weights`, which are `[outputs, group_inputs, taps]` as ONNX stores them.
    pub fn pack(&self, parallel: ParallelContext, weights: &[f32], packed: &mut [f32]) {
        assert_eq!(weights.len(), self.groups * self.group_outputs * self.group_inputs * self.taps);
        assert_eq!(packed.len(), self.packed_len());
        if self.is_depthwise() {
            depthwise::pack(self, weights, packed)
        } else {
            direct::pack(self, parallel, weights, packed)
        }
    }

    /// The 32-bit words per pixel in the padded copy of the input; 0 if no copy is made.
    pub(super) fn copied_channels(&self, window: &Window) -> usize {
        if self.is_depthwise() && !rowwise::suits(self, window) || !direct::needs_copy(self, window) {
            0
        } else {
            self.groups * direct::group_words(self)
        }
    }

    pub(super) fn run(&self, parallel: ParallelContext, window: &Window, operands: Operands) {
        assert_eq!((window.taps(), operands.packed.len()), (self.taps, self.packed_len()));
        assert_eq!(operands.input.len(), window.input_pixels() * self.groups * self.group_inputs);
        assert_eq!(operands.output.len(), window.output_pixels() * self.groups * self.group_outputs);
        match () {
            () if operands.output.is_empty() => {}
            () if rowwise::suits(self, window) => rowwise::run(self, parallel, window, operands),
            () if self.is_depthwise() => depthwise::run(self, parallel, window, operands),
            () => direct::run(self, parallel, window, operands),
        }
    }
}
