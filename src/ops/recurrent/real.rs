//! The arithmetic that a recurrence needs from its element type: SIMD kernels for `f32`, and plain loops for `f64`.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use cameo_kernels::Isa;
use cameo_kernels::gemm::int8::DynamicLayout;
use cameo_kernels::gemm::{self, Epilogue, Layout, Lhs, Packed};
use cameo_kernels::quantize::rows::RowFormat;

use super::functions::CellActivation;
use crate::ops::matmul::packed_matrix;
use crate::ops::prelude::*;
use crate::ops::quantized::pack_rounded;

pub trait Real: Number + Pod {
    /// Computes `results = rows × weightsᵀ`. The weights are packed if they are `f32`. Successive steps traverse the
    /// weights in opposite directions, so each starts with the part that is still in the cache.
    fn matmul(resources: Resources, step: usize, rows: &[Self], k: usize, weights: &[Self], results: &mut [Self]);

    fn apply(isa: Isa, function: CellActivation, values: &mut [Self]);
}

/// With `rounded`, the format of the hidden state, the weights are rounded to int8.
pub fn pack(weights: TensorRef, rounded: Option<RowFormat>, resources: Resources) -> Result<Option<Buffer>> {
    let (DType::F32, &[columns, k]) = (weights.dtype, weights.dims) else { return Ok(None) };
    if let Some(format) = rounded {
        let layout = DynamicLayout { isa: resources.isa, format, taps: 1, n: columns };
        return pack_rounded(layout, weights.values()?, [0, 1, k], resources).map(Some);
    }
    let source = gemm::Source::matrix(weights.values()?, [k, columns], [1, k]);
    packed_matrix(Layout::floats(resources.isa, k, columns), &source, resources).map(Some)
}

/// As [`Real::matmul`], for `f32` and rounded weights. The rows are quantized into `room`.
pub fn rounded_matmul<T: Real>(
    resources: Resources,
    (format, room): (RowFormat, &mut [u8]),
    rows: &[T],
    weights: &[T],
    results: &mut [T],
) {
    let (Resources { isa, parallel, .. }, count) = (resources, rows.len() / format.k);
    let (quantized, layout) =
        (&mut room[..count * format.row_bytes()], DynamicLayout { isa, format, taps: 1, n: results.len() / count });
    format.quantize(isa, parallel, cast_slice(rows), quantized);
    layout.run(parallel, quantized, cast_slice(weights), &Epilogue::default(), cast_slice_mut(results));
}

impl Real for f32 {
    fn matmul(resources: Resources, step: usize, rows: &[f32], k: usize, weights: &[f32], results: &mut [f32]) {
        let count = rows.len() / k;
        let (lhs, columns) = (Lhs::new(rows, count, k, k), results.len() / count);
        let rhs = Packed::new(resources.isa, k, columns, weights).backwards(step % 2 == 1);
        gemm::gemm(resources.parallel, &lhs, &rhs, &Epilogue::default(), results, columns);
    }

    fn apply(isa: Isa, function: CellActivation, values: &mut [f32]) {
        match function {
            CellActivation::Kernel(activation) => activation.apply(isa, values),
            _ => values.iter_mut().for_each(|x| *x = function.exact((*x).into()) as f32),
        }
    }
}

impl Real for f64 {
    fn matmul(resources: Resources, _step: usize, rows: &[f64], k: usize, weights: &[f64], results: &mut [f64]) {
        let columns = weights.len() / k;
        resources.parallel.for_each_chunk(results, TASK_ELEMENTS / k, &|start, results| {
            for (result, i) in results.iter_mut().zip(start..) {
                let (row, column) = (&rows[i / columns * k..][..k], &weights[i % columns * k..]);
                *result = row.iter().zip(column).map(|(a, b)| a * b).sum();
            }
        });
    }

    fn apply(_isa: Isa, function: CellActivation, values: &mut [f64]) {
        values.iter_mut().for_each(|x| *x = function.exact(*x));
    }
}
