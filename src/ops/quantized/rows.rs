//! Quantizes activations by blocks, once for all the GEMMs that read them.

use cameo_kernels::quantize::rows::RowFormat;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("QuantizeRows").types(Types::F32).linear_time()];

/// The output is of uint8, and has the bytes of a quantized row in place of the last axis.
#[derive(PartialEq)]
pub struct QuantizeRows(pub RowFormat);

/// The dims that quantized rows had as floats.
pub fn float_dims(format: RowFormat, rows: &[Dim]) -> Dims {
    rows[..rows.len() - 1].iter().cloned().chain([format.k.into()]).collect()
}

impl Buildable for QuantizeRows {
    const OP: PrivateOp = PrivateOp::QuantizeRows;
}

impl Operator for QuantizeRows {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::U8.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut dims = inputs.own_dims(0)?;
        let k = dims.last_mut().ok_or_else(|| error!(ShapeMismatch, "its input is a scalar"))?;
        ensure!(!k.differs(self.0.k), ShapeMismatch, "its input's last dim is {k}, but the weights take {}", self.0.k);
        *k = self.0.row_bytes().into();
        output_dims(dims)
    }

    fn row_axes(&self, _inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        (axis + 1 < output.len()).then(|| vec![Some(axis)])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        self.0.quantize(cx.isa(), cx.parallel(), cx.values(0)?, cx.output_values(0)?);
        Ok(())
    }
}
