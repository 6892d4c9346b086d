//! Image resampling and object detection operators.

mod experimental;
mod filter;
mod grid;
mod nms;
mod resize;
mod roi;

use std::ops::{Add, Div, Mul, Range, Sub};

use cameo_kernels::Isa;

pub use resize::Resize;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[experimental::SCHEMAS, grid::SCHEMAS, roi::SCHEMAS, resize::SCHEMAS, nms::SCHEMAS];

/// `f32` or `f64`, with arithmetic operators for use in generic code.
trait Real: Number + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    const HALF: Self;

    fn of(count: usize) -> Self {
        Self::from_i64(count as i64)
    }

    /// Sets `columns` of each row of `output` to a weighted sum of rows of `source`. All rows are `width` long. `taps`
    /// has the same number of (source row, weight) pairs for each output row.
    fn blend_rows(
        _isa: Isa,
        taps: &[(usize, Self)],
        source: &[Self],
        width: usize,
        columns: Range<usize>,
        output: &mut [Self],
    ) {
        let count = taps.len() / (output.len() / width);
        output.chunks_mut(width).for_each(|row| row[columns.clone()].fill(Self::ZERO));
        for (i, &(row, weight)) in taps.iter().enumerate() {
            let sums = output[i / count * width..][columns.clone()].iter_mut();
            sums.zip(&source[row * width + columns.start..]).for_each(|(sum, &term)| *sum = *sum + weight * term);
        }
    }
}

impl Real for f32 {
    const HALF: f32 = 0.5;

    fn blend_rows(
        isa: Isa,
        taps: &[(usize, f32)],
        source: &[f32],
        width: usize,
        columns: Range<usize>,
        output: &mut [f32],
    ) {
        cameo_kernels::elementwise::arithmetic::blend_rows(isa, taps, source, width, columns, output);
    }
}

impl Real for f64 {
    const HALF: f64 = 0.5;
}
