//! Softmax and LogSoftmax.

use cameo_kernels::Isa;
use cameo_kernels::reduce::normalization::{log_softmax, softmax};

use crate::ops::layout::copy_strided;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::native("Softmax", 1, |reader| Softmax::read(reader, false)).linear_time(),
    Schema::native("LogSoftmax", 1, |reader| Softmax::read(reader, true)).linear_time(),
];

#[derive(PartialEq)]
pub struct Softmax {
    pub axis: i64,
    /// Before opset 13, the dims from `axis` on are flattened into one.
    flattens: bool,
    pub logarithm: bool,
}

impl Softmax {
    fn read(reader: &AttributeReader, logarithm: bool) -> Built {
        let flattens = reader.opset < 13;
        built(Softmax { axis: reader.get_or("axis", if flattens { 1 } else { -1 })?, flattens, logarithm })
    }

    fn rows_f32(&self, isa: Isa, input: &[f32], output: &mut [f32], width: usize) {
        if self.logarithm { log_softmax(isa, input, output, width) } else { softmax(isa, input, output, width) }
    }

    fn rows_f64(&self, input: &[f64], output: &mut [f64], width: usize) {
        for (row, results) in input.chunks(width).zip(output.chunks_mut(width)) {
            let largest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let total: f64 = row.iter().map(|x| (x - largest).exp()).sum();
            // Sum the other terms separately, since a dominant term would round them away.
            let others = || row.iter().filter(|&&x| x != largest).map(|x| (x - largest).exp()).sum::<f64>();
            let log_total = if self.logarithm && total < 2.0 { others().ln_1p() } else { total.ln() };
            let result = |x: f64| if self.logarithm { x - largest - log_total } else { (x - largest).exp() / total };
            results.iter_mut().zip(row).for_each(|(to, &x)| *to = result(x));
        }
    }
}

/// Applies a row-wise `kernel` along an axis with length `width` and stride `inner`.
fn along_axis<T: Number + bytemuck::Pod>(
    cx: &mut Context,
    width: usize,
    inner: usize,
    kernel: &(dyn Fn(&[T], &mut [T]) + Sync),
) -> Result<()> {
    let parallel = cx.parallel();
    let input = cx.values::<T>(0)?;
    let output = cx.output_values::<T>(0)?;
    let block = width * inner;
    let along_rows = |input: &[T], output: &mut [T]| {
        let task = (TASK_ELEMENTS / 4).next_multiple_of(width);
        parallel.for_each_chunk(output, task, &|start, rows| kernel(&input[start..][..rows.len()], rows));
    };
    if inner == 1 {
        along_rows(input, output);
        return Ok(());
    }
    // Transpose so that the axis is last, apply the kernel, and transpose back.
    let (rows, results) = cx.scratch::<T>(2 * input.len())?.split_at_mut(input.len());
    let transpose = |from: &[T], [height, width]: [usize; 2], to: &mut [T]| {
        let walk = Walk::new(&[from.len() / block, width, height], [&[block as isize, 1, width as isize]]);
        copy_strided(cx.resources, TensorRef::of(&[from.len()], from), 0, &walk, TensorMut::of(&[from.len()], to))
    };
    transpose(input, [width, inner], rows)?;
    along_rows(rows, results);
    transpose(results, [inner, width], output)
}

impl AnyLayout for Softmax {
    fn on_source(&self, _inputs: &Facts, order: &[i64]) -> Option<Relayout> {
        Some(Relayout::with_operator(Softmax { axis: source_axes(order, &[self.axis])?[0], ..*self }, order))
    }

    fn prefers_channels_last(&self) -> bool {
        self.axis == 1
    }
}

impl Operator for Softmax {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        resolve_axis(self.axis, inputs.dims(0)?.len())?;
        same_dims(inputs)
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        (!self.flattens).then_some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let isa = cx.isa();
        let [_, width, inner] = split_at_axis(cx.dims(0), resolve_axis(self.axis, cx.dims(0).len())?);
        let (width, inner) = if self.flattens { (width * inner, 1) } else { (width, inner) };
        match cx.dtype(0) {
            DType::F32 => along_axis(cx, width, inner, &|input, output| self.rows_f32(isa, input, output, width)),
            _ => along_axis(cx, width, inner, &|input, output| self.rows_f64(input, output, width)),
        }
    }
}
