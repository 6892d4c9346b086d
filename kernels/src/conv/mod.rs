//! Convolution of channels-last images.

pub mod chain;
mod depthwise;
mod direct;
mod winograd;

pub use winograd::{Winograd, WinogradLine};

use crate::activation::Activation;
use crate::gemm::{self, Epilogue};
use crate::isa::Isa;
use crate::threads::ParallelContext;
use crate::window::Window;

/// The sizes of a convolution's weights, which fix how they are packed and which kernel runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convolution {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// Sets of channels that do not mix; at least one.
    pub groups: usize,
    /// The input channels of one group.
    pub group_inputs: usize,
    /// The output channels of one group.
    pub group_outputs: usize,
    /// The taps of the window.
    pub taps: usize,
    /// What becomes of the input before it is multiplied.
    pub reading: Reading,
}

/// What is done to the input, by the copy that pads it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reading {
    /// Nothing.
    #[default]
    Plain,
    /// A function is applied.
    Activated(Activation),
    /// It is rounded to bf16, as the weights are. The instruction set must have that, and the
    /// inputs of a group be an even number.
    Bf16,
}

/// The memory that one convolution reads and writes.
pub struct Operands<'a> {
    /// The images.
    pub input: &'a [f32],
    /// The weights, as the kernel packed them.
    pub packed: &'a [f32],
    /// What is done to each result.
    pub epilogue: Epilogue<'a>,
    /// As many values as the kernel asks for.
    pub scratch: &'a mut [f32],
    /// The results.
    pub output: &'a mut [f32],
}

impl Convolution {
    /// Whether each channel has a filter of its own, or shares its inputs with a few neighbours in a vector.
    fn is_depthwise(&self) -> bool {
        let (size, lanes) = (self.group_inputs, gemm::tile_shape(self.isa).0);
        let fits = size.is_power_of_two() && size < lanes && self.reading == Reading::Plain;
        self.groups > 1 && size == self.group_outputs && fits
    }

    /// The length of the packed weights; `usize::MAX` where that overflows.
    pub fn packed_len(&self) -> usize {
        self.groups.saturating_mul(if self.is_depthwise() {
            self.taps * self.group_inputs.pow(2)
        } else {
            direct::group_len(self)
        })
    }

    /// If runs of a multiple of so many outputs can be packed apart, and joined in their order.
    pub fn outputs_packed_apart(&self) -> Option<usize> {
        let width = gemm::panel_width(self.isa);
        let last = Convolution { group_outputs: (self.group_outputs + width - 1) % width + 1, ..*self };
        (self.groups == 1 && direct::layout(&last).format == direct::layout(self).format).then_some(width)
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

    /// The values that a pixel takes in the copy of the input; 0 if none is made.
    fn copied_channels(&self, window: &Window) -> usize {
        if self.is_depthwise() || !direct::needs_copy(self, window) {
            0
        } else {
            self.groups * direct::group_words(self)
        }
    }

    fn run(&self, parallel: ParallelContext, window: &Window, operands: Operands) {
        assert_eq!((window.taps(), operands.packed.len()), (self.taps, self.packed_len()));
        assert_eq!(operands.input.len(), window.input_pixels() * self.groups * self.group_inputs);
        assert_eq!(operands.output.len(), window.output_pixels() * self.groups * self.group_outputs);
        match () {
            () if operands.output.is_empty() => {}
            () if self.is_depthwise() => depthwise::run(self, parallel, window, operands),
            () => direct::run(self, parallel, window, operands),
        }
    }
}

#[cfg(test)]
mod tests;
