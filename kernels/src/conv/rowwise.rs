//! Depthwise convolution of images whose channels are too few to fill a vector, such as a blur or an FIR filter.
//!
//! The vectors run along a row instead, and each holds whole pixels.

use super::padding::pad;
use super::parameters::{Convolution, InputTransform, Operands};
use super::window::Window;
use crate::elementwise::activation::clamp;
use crate::gemm::Epilogue;
use crate::simd::{Simd, dispatch};
use crate::threads::ParallelContext;

const MAX_CHANNELS: usize = 4;
/// Bounds the time between two cancellation checks.
const MAX_TAPS: usize = 1 << 14;
/// The approximate number of multiply-adds per task.
const TASK_SIZE: usize = 1 << 18;
/// The vectors that share each load of a weight.
const VECTORS: usize = 6;

/// The answer is the same for every band of a window.
pub(super) fn suits(conv: &Convolution, window: &Window) -> bool {
    (conv.group_inputs, conv.group_outputs, conv.input_transform) == (1, 1, InputTransform::Identity)
        && conv.groups <= MAX_CHANNELS.min(conv.isa.lanes() / 2)
        && !conv.f16_weights
        && conv.taps <= MAX_TAPS
        && window.axes[2].stride == 1
        && window.axes[2].kernel > 1
}

/// The other kernels' packed weights serve, since each tap's part of them starts with its weights.
pub(super) fn run(conv: &Convolution, parallel: ParallelContext, window: &Window, operands: Operands) {
    let Operands { mut input, packed, epilogue, scratch, output } = operands;
    let (isa, channels, is_padded) = (conv.isa, conv.groups, window.reads_padding());
    if is_padded {
        let padded = &mut scratch[..window.padded_pixels() * channels];
        pad(parallel, window, channels, (padded, 0.0), &|first, line| {
            line.copy_from_slice(&input[first..][..line.len()])
        });
        input = padded;
    }
    let (starts, taps) = window.offsets(is_padded, channels);
    let filter = Filter {
        taps,
        weights: packed,
        tap_len: packed.len() / conv.taps,
        lane_channels: std::array::from_fn(|lane| (lane % channels) as u32),
        step: isa.lanes() / channels * channels,
        epilogue,
    };
    let (row_len, block_len) = (window.axes[2].output * channels, VECTORS * filter.step);
    parallel.for_each_chunk(output, (TASK_SIZE / conv.taps).next_multiple_of(block_len), &|mut first, chunk| {
        let mut rest = &mut *chunk;
        while !rest.is_empty() {
            let line = rest.split_off_mut(..rest.len().min(row_len - first % row_len)).expect("it is no longer");
            let mut start = [0];
            starts.fill(first / channels, &mut start);
            dispatch!(isa, |s| for (index, block) in line.chunks_mut(block_len).enumerate() {
                filter.block(s, &input[start[0] + index * block_len..], first + index * block_len, block);
            });
            first += line.len();
        }
        if let Some(activation) = epilogue.activation.split().1 {
            activation.apply(isa, chunk);
        }
    });
}

struct Filter<'a> {
    /// The `(count, stride)` of the taps on each axis.
    taps: [(usize, usize); 3],
    weights: &'a [f32],
    /// The distance between two taps' weights.
    tap_len: usize,
    lane_channels: [u32; 16],
    /// The lanes that whole pixels fill.
    step: usize,
    epilogue: Epilogue<'a>,
}

impl Filter<'_> {
    /// Computes up to [`VECTORS`] vectors of a row. `input` starts at their first tap, and they at element `first`.
    #[inline(always)]
    fn block<S: Simd>(&self, s: S, input: &[f32], first: usize, output: &mut [f32]) {
        let (&Filter { taps: [depth, height, width], step, epilogue, .. }, mut weights) = (self, self.weights);
        let last_tap: usize = self.taps.iter().map(|(count, stride)| (count - 1) * stride).sum();
        assert!(last_tap + output.len() <= input.len());
        let has_room = last_tap + (VECTORS - 1) * step + S::LANES <= input.len();
        let mut sums = [s.permute(s.read(epilogue.bias.unwrap_or_default()), &self.lane_channels); VECTORS];
        for row in (0..depth.0).flat_map(|z| (0..height.0).map(move |y| z * depth.1 + y * height.1)) {
            for x in 0..width.0 {
                let (weight, at) = (s.permute(s.read(weights), &self.lane_channels), row + x * width.1);
                weights = &weights[self.tap_len..];
                if has_room {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        // SAFETY: there is room for whole vectors at every tap.
                        *sum = s.mul_add(unsafe { s.load(input.as_ptr().add(at + vector * step)) }, weight, *sum);
                    }
                } else {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        *sum = s.mul_add(s.read(input.get(at + vector * step..).unwrap_or_default()), weight, *sum);
                    }
                }
            }
        }
        for (vector, mut sum) in sums.into_iter().enumerate() {
            let Some(results) = output.get_mut(vector * step..) else { break };
            if let Some(residual) = epilogue.residual {
                sum = s.add(sum, s.read(&residual[first + vector * step..]));
            }
            // The next vector overwrites the lanes that are left over.
            s.write(results, clamp(s, sum, epilogue.activation.split().0));
        }
    }
}
