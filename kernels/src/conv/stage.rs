//! One stage of a [chain](super::chain).

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::parameters::{Convolution, Operands};
use super::pooling::Pooling;
use super::window::{Axis, Window};
use super::winograd::Winograd2d;
use crate::gemm::Epilogue;
use crate::simd::Isa;
use crate::threads::ParallelContext;
use crate::transpose::transpose;

/// Writes whole pixels of some images, given the offset of the first in them.
pub type FillPixels<'a> = dyn Fn(ParallelContext, usize, &mut [f32]) + Sync + 'a;

/// What a stage computes.
#[derive(Clone, Copy)]
pub enum Kernel<'a> {
    /// The caller computes the chain's input, as each band needs it.
    Source {
        /// The number of channels.
        channels: usize,
        /// What computes it.
        fill: &'a FillPixels<'a>,
    },
    /// Transposes the chain's input, whose channels come first.
    ToChannelsLast {
        /// The instruction set to run on.
        isa: Isa,
        /// The number of channels.
        channels: usize,
    },
    /// Transposes the chain's output.
    ToChannelsFirst {
        /// The instruction set to run on.
        isa: Isa,
        /// The number of channels.
        channels: usize,
    },
    /// A convolution.
    Convolution {
        /// The sizes of the weights.
        conv: Convolution,
        /// The weights, as packed by [`Convolution::pack`].
        packed: &'a [f32],
        /// The bias, residual and activation.
        epilogue: Epilogue<'a>,
    },
    /// A 3×3 convolution by Winograd's method.
    Winograd {
        /// The sizes of the weights and the tiles.
        conv: Winograd2d,
        /// The weights, as packed by [`Winograd2d::pack`].
        packed: &'a [f32],
        /// The bias, residual and activation.
        epilogue: Epilogue<'a>,
    },
    /// A pool.
    Pooling {
        /// The instruction set to run on.
        isa: Isa,
        /// The kind of pooling.
        pooling: Pooling,
        /// The number of channels, which is the same for input and output.
        channels: usize,
    },
}

/// One stage of a chain.
#[derive(Clone, Copy)]
pub struct Stage<'a> {
    /// The window over the previous stage's output.
    pub window: Window,
    /// The convolution or pool.
    pub kernel: Kernel<'a>,
}

impl<'a> Stage<'a> {
    /// The stage in which `fill` computes the input of this one.
    pub fn source(&self, fill: &'a FillPixels<'a>) -> Self {
        self.pointwise(|axis| axis.input, Kernel::Source { channels: self.channels()[0], fill })
    }

    /// The stage that makes the input of this one from channels-first images.
    pub fn transposed_input(&self, isa: Isa) -> Self {
        self.pointwise(|axis| axis.input, Kernel::ToChannelsLast { isa, channels: self.channels()[0] })
    }

    /// The stage that makes channels-first images of the output of this one.
    pub fn transposed_output(&self, isa: Isa) -> Self {
        self.pointwise(|axis| axis.output, Kernel::ToChannelsFirst { isa, channels: self.channels()[1] })
    }

    fn pointwise(&self, size: fn(&Axis) -> usize, kernel: Kernel<'a>) -> Self {
        let axes = self.window.axes.map(|axis| Axis { input: size(&axis), output: size(&axis), ..Axis::UNIT });
        Stage { window: Window { axes, ..self.window }, kernel }
    }

    /// The numbers of input and output channels.
    pub(super) fn channels(&self) -> [usize; 2] {
        match self.kernel {
            Kernel::Source { channels, .. } => [0, channels],
            Kernel::Winograd { conv, .. } => [conv.inputs, conv.outputs],
            Kernel::Convolution { conv, .. } => [conv.group_inputs, conv.group_outputs].map(|each| conv.groups * each),
            Kernel::Pooling { channels, .. }
            | Kernel::ToChannelsLast { channels, .. }
            | Kernel::ToChannelsFirst { channels, .. } => [channels; 2],
        }
    }

    /// The length of the stage's whole output; `usize::MAX` on overflow.
    pub fn output_len(&self) -> usize {
        self.window
            .axes
            .iter()
            .fold(self.window.batch.saturating_mul(self.channels()[1]), |len, axis| len.saturating_mul(axis.output))
    }

    /// The scratch length for any slice of the window that is the size of `part`.
    pub(super) fn scratch_len(&self, part: &Window, threads: usize) -> usize {
        match self.kernel {
            Kernel::Convolution { conv, .. } => part.padded_pixels().saturating_mul(conv.copied_channels(&self.window)),
            Kernel::Winograd { conv, .. } => conv.scratch_len(part, threads),
            _ => 0,
        }
    }

    /// The lengths of one input row and one output row, where rows are slices along `axis`.
    pub(super) fn row_lens(&self, axis: usize) -> [usize; 2] {
        let widen = |[input, output]: [usize; 2], axis: &Axis| {
            [input.saturating_mul(axis.input), output.saturating_mul(axis.output)]
        };
        self.window.axes[axis + 1..].iter().fold(self.channels(), widen)
    }

    /// The window for a range of output rows of one image, and the input rows that it reads.
    pub(super) fn band(&self, axis: usize, rows: Range<usize>) -> (Window, Range<usize>) {
        let (sliced, input_rows) = self.window.axes[axis].slice(rows);
        let mut window = Window { batch: 1, ..self.window };
        window.axes[axis] = sliced;
        (window, input_rows)
    }

    /// Computes `part` of the window. `first` is the offset of its results in the stage's whole output. A
    /// transposition takes only whole images.
    pub(super) fn run(
        &self,
        parallel: ParallelContext,
        part: &Window,
        input: &[f32],
        first: usize,
        scratch: &mut [f32],
        output: &mut [f32],
    ) {
        let pixels = part.output_pixels() / part.batch.max(1);
        match self.kernel {
            Kernel::ToChannelsLast { isa, channels } => {
                transpose(isa, parallel, cast_slice(input), [channels, pixels], cast_slice_mut(output))
            }
            Kernel::ToChannelsFirst { isa, channels } => {
                transpose(isa, parallel, cast_slice(input), [pixels, channels], cast_slice_mut(output))
            }
            Kernel::Source { fill, .. } => fill(parallel, first, output),
            Kernel::Convolution { conv, packed, epilogue } => conv.run(
                parallel,
                part,
                Operands { input, packed, epilogue: epilogue.starting_at(0, first), scratch, output },
            ),
            Kernel::Winograd { conv, packed, epilogue } => conv.run(
                parallel,
                part,
                Operands { input, packed, epilogue: epilogue.starting_at(0, first), scratch, output },
            ),
            Kernel::Pooling { isa, pooling, channels } => pooling.run(isa, parallel, part, channels, input, output),
        }
    }
}
