//! Direct convolution as an implicit GEMM: each LHS row is a window, read in place without im2col.
//!
//! Padding is materialized first, so that every window has the same pattern of offsets. That copy costs little compared
//! with the GEMM.

use bytemuck::{cast_slice, cast_slice_mut};

use super::padding::pad;
use super::parameters::{Convolution, InputTransform, Operands};
use crate::conv::window::Window;
use crate::gemm::{self, Format, Layout, Lhs, Source, Strides};
use crate::threads::ParallelContext;

pub(super) fn layout(conv: &Convolution) -> Layout {
    let isa = conv.isa;
    let k = conv.taps * conv.group_inputs;
    let n = conv.group_outputs;
    let format = match conv.input_transform {
        InputTransform::Bf16 => Format::Bf16Dot,
        _ if conv.f16_weights => Format::F16,
        _ => Format::plain(isa, k, n),
    };
    Layout { isa, format, k, n }
}

/// The length of one group's packed weights, in floats; `usize::MAX` on overflow.
pub(super) fn group_len(conv: &Convolution) -> usize {
    let bytes = layout(conv).packed_bytes();
    if bytes == usize::MAX { bytes } else { bytes / size_of::<f32>() }
}

/// The 32-bit words that one group's input channels take per pixel, as the GEMM reads them.
pub(super) fn group_words(conv: &Convolution) -> usize {
    conv.group_inputs >> usize::from(conv.input_transform == InputTransform::Bf16)
}

pub(super) fn pack(conv: &Convolution, parallel: ParallelContext, weights: &[f32], packed: &mut [f32]) {
    let k = conv.taps * conv.group_inputs;
    for (group, storage) in packed.chunks_mut(group_len(conv).max(1)).enumerate() {
        let source = Source {
            data: &weights[group * conv.group_outputs * k..],
            rows: Strides::new(&[(conv.taps, 1), (conv.group_inputs, conv.taps)]),
            columns: conv.group_outputs,
            column_stride: k,
        };
        layout(conv).pack(parallel, &source, cast_slice_mut(storage));
    }
}

pub(super) fn needs_copy(conv: &Convolution, window: &Window) -> bool {
    conv.input_transform != InputTransform::Identity || window.reads_padding()
}

pub(super) fn run(conv: &Convolution, parallel: ParallelContext, window: &Window, operands: Operands) {
    let (words, channels) = (group_words(conv), conv.groups * group_words(conv));
    let is_padded = needs_copy(conv, window);
    let input = if is_padded {
        let padded = &mut operands.scratch[..window.padded_pixels() * channels];
        pad(parallel, window, channels, (padded, 0.0), &|first, line| {
            transform(conv, parallel, operands.input, first, line)
        });
        padded
    } else {
        operands.input
    };
    let WindowOffsets { rows, segments, run } = WindowOffsets::new(window, is_padded, channels, words);
    let (len, stride) = (group_len(conv), conv.groups * conv.group_outputs);
    for group in parallel.until_cancelled(0..conv.groups, len) {
        let (data, first) = (&input[group * words..], group * conv.group_outputs);
        let rhs = layout(conv).view(cast_slice(&operands.packed[group * len..][..len]));
        let (epilogue, output) = (operands.epilogue.starting_at(first, first), &mut operands.output[first..]);
        if conv.input_transform == InputTransform::Bf16 {
            let lhs = Lhs { data: cast_slice(data), rows, segments, run };
            gemm::gemm_bf16(parallel, &lhs, &rhs, &epilogue, output, stride);
        } else {
            gemm::gemm(parallel, &Lhs { data, rows, segments, run }, &rhs, &epilogue, output, stride);
        }
    }
}

/// Where the windows lie in a padded input, in the terms of [`Lhs`].
struct WindowOffsets {
    rows: Strides,
    segments: Strides,
    run: usize,
}

impl WindowOffsets {
    /// A pixel has `channels` words, of which a group reads `words`.
    #[inline]
    fn new(window: &Window, is_padded: bool, channels: usize, words: usize) -> Self {
        let (rows, taps) = window.offsets(is_padded, channels);
        // Taps that are contiguous in memory are merged into one longer run, which matters when there are few channels.
        let (mut outer, mut run) = (taps.len(), words);
        while outer > 0 && (taps[outer - 1].1 == run || taps[outer - 1].0 == 1) {
            outer -= 1;
            run *= taps[outer].0;
        }
        WindowOffsets { rows, segments: Strides::new(&taps[..outer]), run }
    }
}

/// Copies the floats of `input` from word `first` on, and applies the input transform.
fn transform(conv: &Convolution, parallel: ParallelContext, input: &[f32], first: usize, target: &mut [f32]) {
    let len = target.len();
    match conv.input_transform {
        InputTransform::Identity => target.copy_from_slice(&input[first..][..len]),
        InputTransform::Activation(activation) => activation.map(conv.isa, &input[first..][..len], target),
        InputTransform::Bf16 => {
            gemm::round_to_bf16(conv.isa, parallel.serial(), &input[2 * first..][..2 * len], 2, cast_slice_mut(target));
        }
    }
}
