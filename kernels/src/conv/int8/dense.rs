//! Dense and grouped convolution as an implicit GEMM: each LHS row is a window, read in place without im2col.

use super::parameters::{Int8Convolution, Int8Operands};
use crate::conv::padding::pad;
use crate::conv::window::Window;
use crate::gemm::int8::{Int8Gemm, Int8Layout, Int8Output, PanelToFill};
use crate::gemm::{Lhs, Strides};
use crate::quantize::linear::Int8Slice;
use crate::simd::dispatch;
use crate::threads::ParallelContext;

/// How many groups are multiplied as one, with zeros between their weights, so that their outputs fill a vector.
fn merged_groups(conv: &Int8Convolution) -> usize {
    let most = if conv.symmetric { conv.isa.lanes() / conv.group_outputs.max(1) } else { 1 };
    (1..=most).rfind(|&count| conv.groups.is_multiple_of(count)).unwrap_or(1)
}

/// The taps in each segment of the LHS. Where they are contiguous, several make a longer run.
fn run_taps(conv: &Int8Convolution) -> usize {
    if merged_groups(conv) == conv.groups { conv.adjacent_taps } else { 1 }
}

pub(super) fn layout(conv: &Int8Convolution) -> Int8Layout {
    let (merged, run_taps) = (merged_groups(conv), run_taps(conv));
    Int8Layout {
        isa: conv.isa,
        groups: conv.groups / merged,
        segments: conv.taps / run_taps,
        run: run_taps * merged * conv.group_inputs,
        n: merged * conv.group_outputs,
    }
}

pub(super) fn pack(conv: &Int8Convolution, parallel: ParallelContext, weights: Int8Slice, packed: &mut [u8]) {
    let (Int8Convolution { group_inputs, group_outputs, taps, .. }, layout) = (*conv, layout(conv));
    let (merged, run_taps, flip) = (merged_groups(conv), run_taps(conv), weights.flip_to(true));
    layout.pack_with(parallel, packed, &|PanelToFill { column: first, columns, quads, width }| {
        for column in 0..columns {
            let filter = &weights.bits[(first + column) * group_inputs * taps..][..group_inputs * taps];
            let group = (first + column) / group_outputs % merged;
            for tap in 0..taps {
                let start = tap / run_taps * 4 * layout.steps() + (tap % run_taps * merged + group) * group_inputs;
                let weight = |input: usize| filter[input * taps + tap] ^ flip;
                let whole = if start.is_multiple_of(4) { group_inputs / 4 * 4 } else { 0 };
                for input in (0..whole).step_by(4) {
                    quads[(start + input) / 4 * width + column] =
                        u32::from_le_bytes([0, 1, 2, 3].map(|at| weight(input + at)));
                }
                for (input, k) in (whole..group_inputs).zip(start + whole..) {
                    quads[k / 4 * width + column] |= u32::from(weight(input)) << (k % 4 * 8);
                }
            }
        }
    });
}

fn gemm<'a>(conv: &Int8Convolution, operands: &Int8Operands<'a>) -> Int8Gemm<'a> {
    Int8Gemm { lhs: operands.input, layout: layout(conv), rhs: operands.packed, terms: operands.terms }
}

/// The bytes of the padded copy of the input, with room for a last step that reads past it; 0 if no copy is made.
pub(super) fn copied_bytes(conv: &Int8Convolution, window: &Window, operands: &Int8Operands) -> usize {
    let is_copied = window.reads_padding() || gemm(conv, operands).needs_copy();
    if is_copied { window.padded_pixels().saturating_mul(conv.inputs()).saturating_add(3) } else { 0 }
}

pub(super) fn run(
    conv: &Int8Convolution,
    parallel: ParallelContext,
    window: &Window,
    operands: &Int8Operands,
    (scratch, copy): (&mut [i32], &mut [u8]),
    output: Int8Output,
) {
    let (gemm, channels, input) = (gemm(conv, operands), conv.inputs(), operands.input);
    let (copy, flip) = (&mut copy[..copied_bytes(conv, window, operands)], input.flip_to(false));
    if let Some((padded, _)) = copy.split_last_chunk_mut::<3>() {
        pad(parallel, window, channels, (padded, operands.terms.lhs_zero ^ flip), &|first, line| {
            dispatch!(conv.isa, |_s| line.iter_mut().zip(&input.bits[first..]).for_each(|(to, byte)| *to = byte ^ flip))
        });
    }
    let (rows, taps) = window.offsets(!copy.is_empty(), channels);
    let is_run_a_line = run_taps(conv) > 1;
    assert!(!is_run_a_line || taps[2] == (run_taps(conv), channels));
    let segments = Strides::new(&taps[..if is_run_a_line { 2 } else { 3 }]);
    let lhs = Lhs { data: if copy.is_empty() { input.bits } else { copy }, rows, segments, run: gemm.layout.run };
    gemm.run_on(parallel, &lhs, channels / gemm.layout.groups, scratch, output);
}
