//! Convolution as a GEMM whose rows are the windows, read where they lie.
//!
//! Padding is made real first, by a copy that costs little beside the products, so that every
//! window is the same pattern of offsets.

use bytemuck::{cast_slice, cast_slice_mut};

use super::parameters::{Convolution, Operands, Reading};
use crate::conv::window::{Axis, Window};
use crate::gemm::{self, Format, Layout, Lhs, Source, Strides};
use crate::threads::ParallelContext;

/// Elements that a task of the padding copy writes, about.
const COPY_TASK: usize = 1 << 14;

pub(super) fn layout(conv: &Convolution) -> Layout {
    let (isa, depth, columns) = (conv.isa, conv.taps * conv.group_inputs, conv.group_outputs);
    let format = if conv.reading == Reading::Bf16 { Format::Bf16Dot } else { Format::plain(isa, depth, columns) };
    Layout { isa, format, k: depth, n: columns }
}

pub(super) fn group_len(conv: &Convolution) -> usize {
    let bytes = layout(conv).packed_bytes();
    if bytes == usize::MAX { bytes } else { bytes / size_of::<f32>() }
}

/// The words that the inputs of a group take in a pixel, as the products read it.
pub(super) fn group_words(conv: &Convolution) -> usize {
    conv.group_inputs >> usize::from(conv.reading == Reading::Bf16)
}

pub(super) fn pack(conv: &Convolution, parallel: ParallelContext, weights: &[f32], packed: &mut [f32]) {
    let depth = conv.taps * conv.group_inputs;
    for (group, storage) in packed.chunks_mut(group_len(conv).max(1)).enumerate() {
        let source = Source {
            data: &weights[group * conv.group_outputs * depth..],
            rows: Strides::new(&[(conv.taps, 1), (conv.group_inputs, conv.taps)]),
            columns: conv.group_outputs,
            column_stride: depth,
        };
        layout(conv).pack(parallel, &source, cast_slice_mut(storage));
    }
}

pub(super) fn needs_copy(conv: &Convolution, window: &Window) -> bool {
    conv.reading != Reading::Plain || window.axes.iter().any(|axis| axis.pad_before > 0 || axis.reach() > axis.input)
}

pub(super) fn run(conv: &Convolution, parallel: ParallelContext, window: &Window, operands: Operands) {
    let (words, channels) = (group_words(conv), conv.groups * group_words(conv));
    let (input, sizes) = if needs_copy(conv, window) {
        let padded = &mut operands.scratch[..window.padded_pixels() * channels];
        pad(conv, parallel, window, operands.input, padded);
        (&*padded, window.axes.map(|axis| axis.reach()))
    } else {
        (operands.input, window.axes.map(|axis| axis.input))
    };
    let steps = [sizes[1] * sizes[2] * channels, sizes[2] * channels, channels];
    let [stops_z, stops_y, stops_x] = [0, 1, 2].map(|at| (window.axes[at].output, window.axes[at].stride * steps[at]));
    let rows = Strides::new(&[(window.batch, sizes[0] * steps[0]), stops_z, stops_y, stops_x]);
    let taps = [0, 1, 2].map(|at| (window.axes[at].kernel, window.axes[at].dilation * steps[at]));
    // Adjacent taps make one longer run, which matters when the channels are few.
    let (mut outer, mut run) = (taps.len(), words);
    while outer > 0 && (taps[outer - 1].1 == run || taps[outer - 1].0 == 1) {
        (outer, run) = (outer - 1, run * taps[outer - 1].0);
    }
    let segments = Strides::new(&taps[..outer]);
    let (len, stride) = (group_len(conv), conv.groups * conv.group_outputs);
    for group in parallel.until_cancelled(0..conv.groups, len) {
        let (data, first) = (&input[group * words..], group * conv.group_outputs);
        let rhs = layout(conv).view(cast_slice(&operands.packed[group * len..][..len]));
        let (epilogue, output) = (operands.epilogue.starting_at(first, first), &mut operands.output[first..]);
        if conv.reading == Reading::Bf16 {
            gemm::gemm_bf16(
                parallel,
                &Lhs { data: cast_slice(data), rows, segments, run },
                &rhs,
                &epilogue,
                output,
                stride,
            );
        } else {
            gemm::gemm(parallel, &Lhs { data, rows, segments, run }, &rhs, &epilogue, output, stride);
        }
    }
}

fn pad(conv: &Convolution, parallel: ParallelContext, window: &Window, input: &[f32], padded: &mut [f32]) {
    let channels = conv.groups * group_words(conv);
    let [depth, height, width] = &window.axes;
    let line_len = width.reach() * channels;
    let inside = |axis: &Axis, place: usize| place.checked_sub(axis.pad_before).filter(|&place| place < axis.input);
    let before = line_len.min(width.pad_before * channels);
    let copied = (line_len - before).min(width.input * channels);
    parallel.for_each_chunk(padded, COPY_TASK.next_multiple_of(line_len.max(1)), &|start, lines| {
        for (line, number) in lines.chunks_exact_mut(line_len).zip(start / line_len..) {
            let plane = number / height.reach();
            let (Some(z), Some(y)) = (inside(depth, plane % depth.reach()), inside(height, number % height.reach()))
            else {
                line.fill(0.0);
                continue;
            };
            let source = ((plane / depth.reach() * depth.input + z) * height.input + y) * width.input * channels;
            line[..before].fill(0.0);
            let target = &mut line[before..][..copied];
            match conv.reading {
                Reading::Plain => target.copy_from_slice(&input[source..][..copied]),
                Reading::Activated(activation) => activation.map(conv.isa, &input[source..][..copied], target),
                Reading::Bf16 => gemm::round_to_bf16(
                    conv.isa,
                    parallel.serial(),
                    &input[2 * source..][..2 * copied],
                    2,
                    cast_slice_mut(target),
                ),
            }
            line[before + copied..].fill(0.0);
        }
    });
}
