//! Average pooling that reads 8-bit images without dequantizing them first.

use cameo_kernels::conv::int8::pooling::{Int8Pool, Means};
use cameo_kernels::conv::pooling::Pooling;
use cameo_kernels::conv::window::{Axis, Window};
use cameo_kernels::quantize::linear::Quantization;

use super::INT8_TYPES;
use super::epilogue::dtype_of;
use crate::ops::conv::Pool;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("QuantizedAveragePool").role(Role::Converts).types(INT8_TYPES)];

/// Of channels-last images with at most three spatial dims. Its output is float32 unless it has a quantization.
#[derive(Clone, PartialEq)]
pub struct QuantizedAveragePool {
    /// `None` for the mean of all pixels, whose dims are kept as ones.
    pub pool: Option<Pool>,
    pub from: Quantization,
    pub to: Option<Quantization>,
}

impl Buildable for QuantizedAveragePool {
    const OP: PrivateOp = PrivateOp::QuantizedAveragePool;
}

impl Operator for QuantizedAveragePool {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(self.to.map_or(DType::F32, dtype_of).into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let Some(pool) = &self.pool else {
            let mut dims = inputs.own_dims(0)?;
            let last = dims.len() - 1;
            dims[1..last].fill(1.into());
            return output_dims(dims);
        };
        pool.infer(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (dims, input, output) = (cx.dims(0), cx.input(0).stored(), cx.output(0)?);
        let (channels, pixels) = (dims[dims.len() - 1], dims[1..dims.len() - 1].iter().product::<usize>());
        let whole =
            Axis { input: pixels, output: 1, kernel: pixels, stride: 1, dilation: 1, pad_before: 0, pad_after: 0 };
        let window = match &self.pool {
            Some(pool) => pool.window(dims)?.0,
            None if pixels > 0 => Window::new(dims[0], &[whole]),
            // As ReduceMean, whose NaN is quantized to the least value.
            None => {
                match self.to {
                    Some(to) => output.stored::<u8>().fill(if to.signed { 0x80 } else { 0 }),
                    None => output.values()?.fill(f32::NAN),
                }
                return Ok(());
            }
        };
        let counts_padding = self.pool.as_ref().and_then(Pool::pooling) == Some(Pooling::AverageWithPadding);
        let means = match self.to {
            Some(to) => Means::Quantized(to, output.stored()),
            None => Means::Floats(output.values()?),
        };
        Int8Pool { isa: cx.isa(), window: &window, channels }.average(
            cx.parallel(),
            (input, self.from),
            counts_padding,
            means,
        );
        Ok(())
    }
}
