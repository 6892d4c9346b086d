//! Direct convolution as an implicit GEMM: each LHS row is a window, read in place without im2col.
//!
//! Padding is materialized first, so that every window has the same pattern of offsets. That copy costs little compared
//! with the GEMM.

use bytemuck::{cast_slice, cast_slice_mut};

use super::parameters::{Convolution, InputTransform, Operands};
use crate::conv::window::{Axis, Window};
use crate::gemm::{self, Format, Layout, Lhs, Source, Strides};
use crate::threads::ParallelContext;

/// The approximate number of elements per task of the padding copy.
const COPY_TASK: usize = 1 << 14;

pub(super) fn layout(conv: &Convolution) -> Layout {
    let isa = conv.isa;
    let k = conv.taps * conv.group_inputs;
    let n = conv.group_outputs;
    let format = if conv.input_transform == InputTransform::Bf16 { Format::Bf16Dot } else { Format::plain(isa, k, n) };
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
    conv.input_transform != InputTransform::Identity
        || window.axes.iter().any(|axis| axis.pad_before > 0 || axis.padded_extent() > axis.input)
}

pub(super) fn run(conv: &Convolution, parallel: ParallelContext, window: &Window, operands: Operands) {
    let (words, channels) = (group_words(conv), conv.groups * group_words(conv));
    let (input, sizes) = if needs_copy(conv, window) {
        let padded = &mut operands.scratch[..window.padded_pixels() * channels];
        pad(conv, parallel, window, operands.input, padded);
        (&*padded, window.axes.map(|axis| axis.padded_extent()))
    } else {
        (operands.input, window.axes.map(|axis| axis.input))
    };
    let WindowOffsets { rows, segments, run } = WindowOffsets::new(window, sizes, channels, words);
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
    /// `sizes` are the spatial dims of the padded input. A pixel has `channels` words, of which a group reads `words`.
    #[inline]
    fn new(window: &Window, sizes: [usize; 3], channels: usize, words: usize) -> Self {
        let steps = [sizes[1] * sizes[2] * channels, sizes[2] * channels, channels];
        let [z, y, x] = [0, 1, 2].map(|axis| (window.axes[axis].output, window.axes[axis].stride * steps[axis]));
        let rows = Strides::new(&[(window.batch, sizes[0] * steps[0]), z, y, x]);
        let taps = [0, 1, 2].map(|axis| (window.axes[axis].kernel, window.axes[axis].dilation * steps[axis]));
        // Taps that are contiguous in memory are merged into one longer run, which matters when there are few channels.
        let (mut outer, mut run) = (taps.len(), words);
        while outer > 0 && (taps[outer - 1].1 == run || taps[outer - 1].0 == 1) {
            outer -= 1;
            run *= taps[outer].0;
        }
        WindowOffsets { rows, segments: Strides::new(&taps[..outer]), run }
    }
}

/// Copies `input` into `padded` with zero padding, and applies the input transform.
fn pad(conv: &Convolution, parallel: ParallelContext, window: &Window, input: &[f32], padded: &mut [f32]) {
    let channels = conv.groups * group_words(conv);
    let [depth, height, width] = &window.axes;
    let row_len = width.padded_extent() * channels;
    let inside = |axis: &Axis, index: usize| index.checked_sub(axis.pad_before).filter(|&index| index < axis.input);
    let before = row_len.min(width.pad_before * channels);
    let copied = (row_len - before).min(width.input * channels);
    parallel.for_each_chunk(padded, COPY_TASK.next_multiple_of(row_len.max(1)), &|start, rows| {
        for (row, row_index) in rows.chunks_exact_mut(row_len).zip(start / row_len..) {
            let plane = row_index / height.padded_extent();
            let (Some(z), Some(y)) =
                (inside(depth, plane % depth.padded_extent()), inside(height, row_index % height.padded_extent()))
            else {
                row.fill(0.0);
                continue;
            };
            let source =
                ((plane / depth.padded_extent() * depth.input + z) * height.input + y) * width.input * channels;
            row[..before].fill(0.0);
            let target = &mut row[before..][..copied];
            match conv.input_transform {
                InputTransform::Identity => target.copy_from_slice(&input[source..][..copied]),
                InputTransform::Activation(activation) => activation.map(conv.isa, &input[source..][..copied], target),
                InputTransform::Bf16 => gemm::round_to_bf16(
                    conv.isa,
                    parallel.serial(),
                    &input[2 * source..][..2 * copied],
                    2,
                    cast_slice_mut(target),
                ),
            }
            row[before + copied..].fill(0.0);
        }
    });
}
