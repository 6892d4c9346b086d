//! The parameters and operands that all convolution kernels share.

use crate::elementwise::activation::Activation;
use crate::gemm::Epilogue;
use crate::simd::Isa;

/// The sizes of a convolution's weights, which fix how they are packed and which kernel runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convolution {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// The number of channel groups, at least one.
    pub groups: usize,
    /// The input channels of one group.
    pub group_inputs: usize,
    /// The output channels of one group.
    pub group_outputs: usize,
    /// The number of taps in the window.
    pub taps: usize,
    /// The transform that is applied to the input first.
    pub input_transform: InputTransform,
    /// Whether the weights are stored as f16, which must hold them exactly. A group must have an even number of inputs.
    pub f16_weights: bool,
}

/// An element-wise transform of the input, fused into the copy that pads it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum InputTransform {
    /// The input is used as it is.
    #[default]
    Identity,
    /// An activation is applied.
    Activation(Activation),
    /// The input is rounded to bf16, like the weights. The instruction set must support bf16, and each group must have
    /// an even number of input channels.
    Bf16,
}

/// The memory that one convolution reads and writes.
pub struct Operands<'a> {
    /// The input images.
    pub input: &'a [f32],
    /// The weights, as the kernel packed them.
    pub packed: &'a [f32],
    /// The bias, residual and activation.
    pub epilogue: Epilogue<'a>,
    /// Scratch memory, of the length that the kernel asks for.
    pub scratch: &'a mut [f32],
    /// The output images.
    pub output: &'a mut [f32],
}

impl Convolution {
    /// Whether the depthwise kernel applies: each group is one channel, or a few channels that fit in a vector.
    pub(super) fn is_depthwise(&self) -> bool {
        let (size, lanes) = (self.group_inputs, self.isa.lanes());
        let fits = size.is_power_of_two() && size < lanes && self.input_transform == InputTransform::Identity;
        self.groups > 1 && size == self.group_outputs && fits
    }
}
