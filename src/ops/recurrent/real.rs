//! What a recurrence needs of its element type: kernels for `f32`, and plain loops for `f64`.

use bytemuck::Pod;
use cameo_kernels::Isa;
use cameo_kernels::gemm::{self, Epilogue, Layout, Lhs, Packed};

use super::functions::Function;
use crate::ops::matmul::packed_matrix;
use crate::ops::prelude::*;

pub trait Real: Number + Pod {
    /// Sets `results` to `rows` times the transposition of `weights`, which are packed if they are `f32`.
    /// Each `step` goes through the weights the other way, and so starts with those that the cache still holds.
    fn multiply(resources: Resources, step: usize, rows: &[Self], depth: usize, weights: &[Self], results: &mut [Self]);

    fn apply(isa: Isa, function: Function, values: &mut [Self]);
}

pub fn pack(weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
    let (DType::F32, &[columns, depth]) = (weights.dtype, weights.dims) else { return Ok(None) };
    let source = gemm::Source::matrix(weights.values()?, [depth, columns], [1, depth]);
    packed_matrix(Layout::floats(resources.isa, depth, columns), &source, resources).map(Some)
}

impl Real for f32 {
    fn multiply(resources: Resources, step: usize, rows: &[f32], depth: usize, weights: &[f32], results: &mut [f32]) {
        let count = rows.len() / depth;
        let (left, columns) = (Lhs::new(rows, count, depth, depth), results.len() / count);
        let right = Packed::new(resources.isa, depth, columns, weights).backwards(step % 2 == 1);
        gemm::gemm(resources.parallel, &left, &right, &Epilogue::default(), results, columns);
    }

    fn apply(isa: Isa, function: Function, values: &mut [f32]) {
        match function {
            Function::Kernel(activation) => activation.apply(isa, values),
            _ => values.iter_mut().for_each(|x| *x = function.exact((*x).into()) as f32),
        }
    }
}

impl Real for f64 {
    fn multiply(resources: Resources, _step: usize, rows: &[f64], depth: usize, weights: &[f64], results: &mut [f64]) {
        let columns = weights.len() / depth;
        resources.parallel.for_each_chunk(results, TASK / depth, &|start, results| {
            for (result, at) in results.iter_mut().zip(start..) {
                let (row, column) = (&rows[at / columns * depth..][..depth], &weights[at % columns * depth..]);
                *result = row.iter().zip(column).map(|(a, b)| a * b).sum();
            }
        });
    }

    fn apply(_isa: Isa, function: Function, values: &mut [f64]) {
        values.iter_mut().for_each(|x| *x = function.exact(*x));
    }
}
