//! `DynamicQuantizeLinear`, which computes its scale and zero point from the range of its input.

use cameo_kernels::quantize::linear as quantize;

use super::granularity::QuantParams;
use super::linear::quantize_to_int8;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("DynamicQuantizeLinear", 11, |_| built(DynamicQuantize))
    .linear_time()
    .role(Role::Converts)
    .types(Types::F32)
    .outputs(3)];

struct DynamicQuantize;

/// The minimum and maximum of the values and 0, ignoring NaN.
fn min_max(resources: Resources, values: &[f32]) -> [f32; 2] {
    const MAX_TASKS: usize = 16;
    let (mut ranges, len) = ([[0.0; 2]; MAX_TASKS], values.len().div_ceil(MAX_TASKS).max(TASK_ELEMENTS));
    resources.parallel.for_each_chunk(&mut ranges[..values.len().div_ceil(len)], 1, &|task, range| {
        range[0] = quantize::min_max(resources.isa, &values[task * len..values.len().min((task + 1) * len)]);
    });
    quantize::min_max(resources.isa, ranges.as_flattened())
}

impl Operator for DynamicQuantize {
    fn output_type(&self, output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(if output == 1 { DType::F32 } else { DType::U8 }.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        Ok(smallvec![inputs.own_dims(0).ok(), Some(Dims::new())])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let values = cx.values(0)?;
        let [min, max] = min_max(cx.resources, values);
        let scale = if min == max { 1.0 } else { (max - min) / 255.0 };
        let zero = (-min / scale).round_ties_even() as u8;
        quantize_to_int8(cx.resources, &QuantParams::per_tensor(&[scale], &[zero.into()]), values, cx.output(0)?);
        cx.optional_output_values(1)?.unwrap_or_default().fill(scale);
        cx.optional_output_values(2)?.unwrap_or_default().fill(zero);
        Ok(())
    }
}
