//! The GEMM and the convolution of `precision=int8`, whose float weights are rounded when they are packed.

use cameo_kernels::Isa;
use cameo_kernels::gemm::int8::DynamicLayout;
use cameo_kernels::quantize::rows::RowFormat;

use super::rows::float_dims;
use crate::ops::conv::Conv;
use crate::ops::matmul::{FusedEpilogue, Linear};
use crate::ops::prelude::*;

const fn schema(name: &'static str) -> Schema {
    Schema::private(name).role(Role::Converts).types(Types::of(&[DType::U8])).inputs(2, 4).same_type_inputs(1)
}

pub const SCHEMAS: &[Schema] = &[schema("Int8Linear"), schema("Int8Conv")];

/// Packs weights whose strides are those of a tap, of an input channel and of an output channel.
pub fn pack_rounded(
    layout: DynamicLayout,
    weights: &[f32],
    strides: [usize; 3],
    resources: Resources,
) -> Result<Buffer> {
    let mut packed = Buffer::blank(layout.packed_bytes(), resources.budget)?;
    layout.pack(resources.parallel, weights, strides, packed.bytes_mut());
    Ok(packed)
}

/// A [`Linear`] with constant weights, whose input comes from a `QuantizeRows` of this format.
#[derive(Clone, Copy, PartialEq)]
pub struct Int8Linear(pub Linear, pub RowFormat);

impl Int8Linear {
    fn layout(&self, isa: Isa, weights: &[usize]) -> DynamicLayout {
        DynamicLayout { isa, format: self.1, taps: 1, n: self.0.k_and_n([weights[0], weights[1]])[1] }
    }
}

impl Buildable for Int8Linear {
    const OP: PrivateOp = PrivateOp::Int8Linear;
}

impl Operator for Int8Linear {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::F32.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.0.infer_for(inputs, float_dims(self.1, inputs.dims(0)?))
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let (1, &[_, width]) = (input, weights.dims) else { return Ok(None) };
        let [of_input, of_output] = self.0.k_and_n([width, 1]);
        pack_rounded(self.layout(resources.isa, weights.dims), weights.values()?, [0, of_input, of_output], resources)
            .map(Some)
    }

    fn packing_granularity(&self, input: usize, dtype: DType, dims: &[usize], resources: Resources) -> Option<usize> {
        self.0.packing_granularity(input, dtype, dims, resources)
    }

    fn multiply_adds(&self, _input_dims: &[&[usize]], results: usize) -> usize {
        results.saturating_mul(self.1.k)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (parallel, layout, rows, mut spare) = (cx.parallel(), self.layout(cx.isa(), cx.dims(1)), cx.input(0), None);
        let (packed, values) = (cx.packed(self, 1, &mut spare)?.bytes(), rows.values()?);
        let dims = || rows.dims[..rows.rank() - 1].iter().copied().chain([layout.n]).collect();
        self.0.epilogue.run(cx, dims, |epilogue, output| layout.run(parallel, values, packed, &epilogue, output))
    }
}

/// Likewise for a [`Conv`] of one group.
#[derive(Clone, PartialEq)]
pub struct Int8Conv(pub Conv, pub RowFormat);

impl Int8Conv {
    fn layout(&self, isa: Isa, weights: &[usize]) -> DynamicLayout {
        DynamicLayout { isa, format: self.1, taps: weights[2..].iter().product(), n: weights[0] }
    }
}

impl Buildable for Int8Conv {
    const OP: PrivateOp = PrivateOp::Int8Conv;
}

impl Operator for Int8Conv {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::F32.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        FusedEpilogue::infer(inputs, self.0.result_dims(&float_dims(self.1, inputs.dims(0)?), inputs.dims(1)?)?)
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        if input != 1 {
            return Ok(None);
        }
        let layout = self.layout(resources.isa, weights.dims);
        pack_rounded(layout, weights.values()?, [1, layout.taps, layout.taps * self.1.k], resources).map(Some)
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], results: usize) -> usize {
        self.0.multiply_adds(input_dims, results)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (parallel, layout, mut spare) = (cx.parallel(), self.layout(cx.isa(), cx.dims(1)), None);
        let (window, dims) = self.0.window(cx.dims(0), cx.dims(1))?;
        let (images, packed) = (cx.values(0)?, cx.packed(self, 1, &mut spare)?.bytes());
        let scratch = cx.scratch(layout.scratch_bytes(&window))?;
        self.0.epilogue.run(
            cx,
            || dims,
            |epilogue, output| layout.convolve(parallel, (&window, images), packed, &epilogue, scratch, output),
        )
    }
}
