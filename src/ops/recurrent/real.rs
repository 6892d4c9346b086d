//! The arithmetic that a recurrence needs from its element type: SIMD kernels for `f32`, and plain loops for `f64`.

use bytemuck::Pod;
use cameo_kernels::Isa;
use cameo_kernels::gemm::{self, Epilogue, Layout, Lhs, Packed};

use super::functions::CellActivation;
use crate::ops::matmul::packed_matrix;
use crate::ops::prelude::*;

pub trait Real: Number + Pod {
    /// Computes `results = rows × weightsᵀ`. The weights are packed if they are `f32`. Successive steps traverse the
    /// weights in opposite directions, so each starts with the part that is still in the cache.
    fn matmul(resources: Resources, step: usize, rows: &[Self], k: usize, weights: &[Self], results: &mut [Self]);

    fn apply(isa: Isa, function: CellActivation, values: &mut [Self]);
}

pub fn pack(weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
    let (DType::F32, &[columns, k]) = (weights.dtype, weights.dims) else { return Ok(None) };
    let source = gemm::Source::matrix(weights.values()?, [k, columns], [1, k]);
    packed_matrix(Layout::floats(resources.isa, k, columns), &source, resources).map(Some)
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
