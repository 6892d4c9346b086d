//! `DynamicQuantizeLinear`, which finds its scale in the data.

use super::granularity::Parameters;
use super::linear::quantize_to_bytes;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("DynamicQuantizeLinear", 11, |_| built(DynamicQuantize))
    .role(Role::Converts)
    .of(Types::F32)
    .outputs(3)];

struct DynamicQuantize;

/// The least and the greatest of the values and 0, without NaN.
fn range(values: &[f32]) -> [f32; 2] {
    const LANES: usize = 16;
    let (mut least, mut most) = ([0.0; LANES], [0.0; LANES]);
    let mut widen = |values: &[f32]| {
        for ((least, most), &x) in least.iter_mut().zip(&mut most).zip(values) {
            (*least, *most) = (if x < *least { x } else { *least }, if x > *most { x } else { *most });
        }
    };
    let (chunks, rest) = values.as_chunks::<LANES>();
    chunks.iter().for_each(|chunk| widen(chunk));
    widen(rest);
    [least.into_iter().fold(0.0, f32::min), most.into_iter().fold(0.0, f32::max)]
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
        let [least, most] = range(values);
        let scale = if least == most { 1.0 } else { (most - least) / 255.0 };
        let zero = (-least / scale).round_ties_even() as u8;
        quantize_to_bytes(cx.team(), &Parameters::uniform(&[scale], &[zero.into()]), values, cx.output(0)?);
        cx.optional_results(1)?.unwrap_or_default().fill(scale);
        cx.optional_results(2)?.unwrap_or_default().fill(zero);
        Ok(())
    }
}
