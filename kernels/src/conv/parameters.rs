//! What describes a convolution, for all its kernels.

use crate::elementwise::activation::Activation;
use crate::gemm::Epilogue;
use crate::simd::Isa;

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
    pub(super) fn is_depthwise(&self) -> bool {
        let (size, lanes) = (self.group_inputs, self.isa.lanes());
        let fits = size.is_power_of_two() && size < lanes && self.reading == Reading::Plain;
        self.groups > 1 && size == self.group_outputs && fits
    }
}
