//! The parameters and operands that the int8 convolution kernels share.

use crate::gemm::int8::Int8Terms;
use crate::quantize::linear::Int8Slice;
use crate::simd::Isa;

/// The sizes of a convolution's weights, which fix how they are packed and which kernel runs.
#[derive(Clone, Copy, Debug)]
pub struct Int8Convolution {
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
    /// How many taps in a row read neighbouring pixels: the window's width, or 1 if that is dilated.
    pub adjacent_taps: usize,
    /// Whether the weights' zero points will be [symmetric](Int8Terms::is_symmetric). Small groups are faster then.
    pub symmetric: bool,
}

/// What one convolution reads. The padding has the value of the input's zero point.
#[derive(Clone, Copy)]
pub struct Int8Operands<'a> {
    /// The images.
    pub input: Int8Slice<'a>,
    /// What [`Int8Convolution::pack`] made.
    pub packed: &'a [u8],
    /// The zero points and the bias.
    pub terms: Int8Terms<'a>,
}

impl Int8Convolution {
    pub(super) fn inputs(&self) -> usize {
        self.groups * self.group_inputs
    }

    pub(super) fn outputs(&self) -> usize {
        self.groups * self.group_outputs
    }
}
