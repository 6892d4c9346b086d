//! The GEMM with float32 results from float operands: the choice of a kernel by the weights' format and the count of rows.

mod gemv;
mod layout;
mod narrow;
mod short;
#[cfg(test)]
mod tests;

use layout::with_microkernel;
pub use layout::{Format, Layout, Packed, pack, packed_len, panel_width};

use super::driver::Gemm;
use super::epilogue::Epilogue;
use super::lhs::Lhs;
use super::microkernel::FloatKernel;
use crate::simd::{Bf16Pair, FloatDot, Isa, with_bf16_dot};
use crate::threads::ParallelContext;

/// The most rows for which widening narrow weights again for each costs less than storing them widened.
const MAX_GEMV_ROWS: usize = 3;
/// The pairs that a task rounds, about.
const ROUNDING_TASK: usize = 1 << 14;

/// Sets the rows of `output`, which are `stride` apart, to `epilogue(lhs × rhs)`.
pub fn gemm(
    parallel: ParallelContext,
    lhs: &Lhs,
    rhs: &Packed,
    epilogue: &Epilogue,
    output: &mut [f32],
    stride: usize,
) {
    let Layout { isa, format, k, n } = rhs.layout;
    let Some(mut gemm) = Gemm::new(isa, parallel, lhs, [k, n], epilogue, output, stride) else { return };
    gemm.rhs_continues = rhs.continues;
    assert_eq!(lhs.k(), k);
    let max_gemv_rows = if format == Format::F32 { 1 } else { MAX_GEMV_ROWS };
    if format == Format::Narrow {
        narrow::run(&gemm, bytemuck::cast_slice(rhs.data));
    } else if format == Format::F32 && short::suits(&gemm) {
        short::run(&gemm, bytemuck::cast_slice(rhs.data));
    } else if lhs.rows.len() <= max_gemv_rows && lhs.segments.len() == 1 && k > 0 {
        gemv::run(&gemm, rhs);
    } else {
        // SAFETY: `Packed::with_scales` checked that the scales are for these sizes.
        unsafe {
            with_microkernel!(rhs.layout, rhs.scales.as_ref(), |kernel, params| gemm.run(kernel, rhs.data, params))
        }
    }
}

/// As [`gemm`], for an LHS from [`round_to_bf16`] and weights in [`Format::Bf16Dot`].
pub fn gemm_bf16(
    parallel: ParallelContext,
    lhs: &Lhs<Bf16Pair>,
    rhs: &Packed,
    epilogue: &Epilogue,
    output: &mut [f32],
    stride: usize,
) {
    let Layout { isa, format, k, n } = rhs.layout;
    assert_eq!(format, Format::Bf16Dot);
    if let Some(gemm) = Gemm::new(isa, parallel, lhs, [k, n], epilogue, output, stride) {
        // SAFETY: this microkernel has no parameters.
        with_bf16_dot!(isa, |dot| unsafe { gemm.run(FloatKernel(dot), rhs.data, ()) });
    }
}

/// Rounds rows of `k` values to pairs of bf16. A row of an odd length ends in a zero. The instruction set must
/// [have bf16](Isa::has_bf16).
pub fn round_to_bf16(isa: Isa, parallel: ParallelContext, values: &[f32], k: usize, pairs: &mut [Bf16Pair]) {
    // Rows of an even length are as good as one long row.
    let k = if k.is_multiple_of(2) { values.len().clamp(2, 2 * ROUNDING_TASK) } else { k };
    let row_len = k.div_ceil(2);
    assert_eq!(pairs.len(), values.len() / k * row_len + values.len() % k / 2);
    parallel.for_each_chunk(pairs, ROUNDING_TASK.next_multiple_of(row_len), &|start, pairs| {
        let rows = pairs.chunks_mut(row_len).zip(values[start / row_len * k..].chunks(k));
        with_bf16_dot!(isa, |dot| dot.vectorize(
            #[inline(always)]
            || for (pairs, row) in rows {
                dot.pair_row(row, pairs);
            }
        ))
    });
}
