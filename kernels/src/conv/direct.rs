//! Convolution as a GEMM whose rows are the windows, read where they lie.
//!
//! Padding is made real first, by a copy that costs little beside the products, so that every
//! window is the same pattern of offsets.

use super::{Convolution, Operands};
use crate::gemm::{self, Lattice, Left, Packed, Source};
use crate::threads::Team;
use crate::window::{Axis, Window};

/// Elements that a task of the padding copy writes, about.
const COPY_TASK: usize = 1 << 14;

pub(super) fn group_len(conv: &Convolution) -> usize {
    gemm::packed_len(conv.isa, conv.taps * conv.group_inputs, conv.group_outputs)
}

pub(super) fn pack(conv: &Convolution, team: Team, weights: &[f32], packed: &mut [f32]) {
    let depth = conv.taps * conv.group_inputs;
    for (group, storage) in packed.chunks_mut(group_len(conv).max(1)).enumerate() {
        let source = Source {
            data: &weights[group * conv.group_outputs * depth..],
            rows: Lattice::new(&[(conv.taps, 1), (conv.group_inputs, conv.taps)]),
            columns: conv.group_outputs,
            column_stride: depth,
            factor: 1.0,
        };
        gemm::pack(conv.isa, team, &source, storage);
    }
}

fn needs_padding(window: &Window) -> bool {
    window.axes.iter().any(|axis| axis.pad_before > 0 || axis.reach() > axis.input)
}

pub(super) fn scratch_len(conv: &Convolution, window: &Window) -> usize {
    let elements = window.batch * conv.groups * conv.group_inputs;
    if needs_padding(window) { window.axes.iter().map(Axis::reach).fold(elements, usize::saturating_mul) } else { 0 }
}

pub(super) fn run(conv: &Convolution, team: Team, window: &Window, operands: Operands) {
    let channels = conv.groups * conv.group_inputs;
    let (input, sizes) = if needs_padding(window) {
        let padded = &mut operands.scratch[..scratch_len(conv, window)];
        pad(team, window, channels, operands.input, padded);
        (&*padded, window.axes.map(|axis| axis.reach()))
    } else {
        (operands.input, window.axes.map(|axis| axis.input))
    };
    let steps = [sizes[1] * sizes[2] * channels, sizes[2] * channels, channels];
    let [stops_z, stops_y, stops_x] = [0, 1, 2].map(|at| (window.axes[at].output, window.axes[at].stride * steps[at]));
    let rows = Lattice::new(&[(window.batch, sizes[0] * steps[0]), stops_z, stops_y, stops_x]);
    let taps = [0, 1, 2].map(|at| (window.axes[at].kernel, window.axes[at].dilation * steps[at]));
    // Adjacent taps make one longer run, which matters when the channels are few.
    let (segments, run) = if taps[2].1 == conv.group_inputs {
        (Lattice::new(&taps[..2]), taps[2].0 * conv.group_inputs)
    } else {
        (Lattice::new(&taps), conv.group_inputs)
    };
    let (depth, len, stride) = (conv.taps * conv.group_inputs, group_len(conv), conv.groups * conv.group_outputs);
    for group in 0..conv.groups {
        let left = Left { data: &input[group * conv.group_inputs..], rows, segments, run };
        let right = Packed::new(conv.isa, depth, conv.group_outputs, &operands.packed[group * len..][..len]);
        let first = group * conv.group_outputs;
        gemm::gemm(team, &left, &right, &operands.epilogue.shifted(first), &mut operands.output[first..], stride);
    }
}

fn pad(team: Team, window: &Window, channels: usize, input: &[f32], padded: &mut [f32]) {
    let [depth, height, width] = &window.axes;
    let line_len = width.reach() * channels;
    let inside = |axis: &Axis, place: usize| place.checked_sub(axis.pad_before).filter(|&place| place < axis.input);
    let before = line_len.min(width.pad_before * channels);
    let copied = (line_len - before).min(width.input * channels);
    team.for_each_chunk(padded, COPY_TASK.next_multiple_of(line_len.max(1)), &|start, lines| {
        for (line, number) in lines.chunks_exact_mut(line_len).zip(start / line_len..) {
            let plane = number / height.reach();
            let (Some(z), Some(y)) = (inside(depth, plane % depth.reach()), inside(height, number % height.reach()))
            else {
                line.fill(0.0);
                continue;
            };
            let source = ((plane / depth.reach() * depth.input + z) * height.input + y) * width.input * channels;
            line[..before].fill(0.0);
            line[before..][..copied].copy_from_slice(&input[source..][..copied]);
            line[before + copied..].fill(0.0);
        }
    });
}
