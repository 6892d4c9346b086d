//! Quantized matmuls: `MatMulInteger`, `QLinearMatMul`, and their contrib variants.

use super::epilogue::Int8Inputs;
use super::gemm::QuantizedGemm;
use super::{
    INT8_TYPES, QuantizedTensor, SIGNED_FLOAT8, int8_schema, integer_bias, is_single_element, requantized, scalar,
};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

const OPERAND_TYPES: Types = INT8_TYPES.and(SIGNED_FLOAT8);
const INT16_TYPES: Types = Types::of(&[DType::U16, DType::I16]);

pub const SCHEMAS: &[Schema] = &[
    int8_schema("MatMulInteger", 10, matmul_integer).inputs(2, 4),
    int8_schema("QLinearMatMul", 10, qlinear_matmul).types(OPERAND_TYPES).inputs(8, 8),
    int8_schema("MatMulIntegerToFloat", 1, integer_to_float).inputs(4, 7).domain(MICROSOFT),
    int8_schema("DynamicQuantizeMatMul", 1, dynamic_quantize_matmul).types(Types::F32).inputs(3, 5).domain(MICROSOFT),
    int8_schema("QGemm", 1, gemm).inputs(6, 9).domain(MICROSOFT),
    int8_schema("MatMulInteger16", 1, matmul_integer16).types(INT16_TYPES).inputs(2, 2).domain(MICROSOFT),
];

/// Shapes a scale or zero point of the RHS. A 1D one is per-column, and already broadcasts.
fn per_column(parameter: Wire) -> Wire {
    if is_single_element(parameter) { scalar(parameter) } else { parameter }
}

/// Shapes a scale or zero point of the LHS. A 1D one is per-row, and becomes a column vector.
fn per_row(parameter: Wire) -> Wire {
    let parameter = per_column(parameter);
    match parameter.fact().rank() {
        Some(1) => parameter.unsqueeze([1]),
        Some(_) => parameter,
        None => {
            let is_1d = call!(Equal(call!(Size(parameter.shape())), 1)).cast(DType::I64);
            parameter.unsqueeze(call!(Range(is_1d.like(1.0), is_1d + 1.0, 1)))
        }
    }
}

fn is_at_most_1d(x: Wire) -> bool {
    x.fact().rank().is_some_and(|rank| rank <= 1)
}

/// The scale of the integer accumulators.
fn combined_scale<'a>(lhs: Wire<'a>, rhs: Wire<'a>) -> Wire<'a> {
    per_row(lhs.cast(DType::F32)) * per_column(rhs.cast(DType::F32))
}

/// A matmul of two quantized operands, which decomposes into [`QuantizedGemm`] where that applies.
struct QuantizedMatMul<'a> {
    a: QuantizedTensor<'a>,
    b: QuantizedTensor<'a>,
}

impl<'a> QuantizedMatMul<'a> {
    pub fn new(a: QuantizedTensor<'a>, b: QuantizedTensor<'a>) -> Self {
        QuantizedMatMul { a: a.map_zero_point(per_row), b: b.map_zero_point(per_column) }
    }

    fn fits_int8_gemm(&self) -> bool {
        let is_int8_matrix = |x: Wire| INT8_TYPES.has(x.dtype()) && x.fact().rank().is_some_and(|rank| rank >= 2);
        is_int8_matrix(self.a.values)
            && is_int8_matrix(self.b.values)
            && self.a.zero_point.is_none_or(is_single_element)
            && self.b.zero_point.is_none_or(is_at_most_1d)
    }

    fn int8_gemm(&self, scales: Option<Wire<'a>>, bias: Option<Wire<'a>>) -> Wire<'a> {
        let QuantizedMatMul { a, b } = *self;
        let inputs =
            Int8Inputs { values: [a.values, b.values], zero_points: [a.zero_point, b.zero_point], scales, bias };
        inputs.apply(QuantizedGemm::default())
    }

    /// The unscaled result: int32 for 8-bit integer operands, and otherwise float32.
    pub fn integer_result(&self) -> Wire<'a> {
        let QuantizedMatMul { a, b } = *self;
        if self.fits_int8_gemm() {
            return self.int8_gemm(None, None);
        }
        let dtype =
            if INT8_TYPES.has(a.values.dtype()) && INT8_TYPES.has(b.values.dtype()) { DType::I32 } else { DType::F32 };
        call!(MatMul(a.minus_zero_point(dtype), b.minus_zero_point(dtype)))
    }

    /// The result times `scale`, as `f32`. An int32 bias is added before scaling, and a float bias after.
    pub fn scaled(&self, scale: Wire<'a>, bias: Option<Wire<'a>>) -> Wire<'a> {
        let (before, after) = match bias {
            Some(bias) if bias.dtype() == DType::I32 => (Some(bias), None),
            _ => (None, bias.map(|bias| bias.cast(DType::F32))),
        };
        if self.fits_int8_gemm() && is_at_most_1d(scale) && before.is_none_or(is_at_most_1d) {
            self.int8_gemm(Some(scale), before).plus(after)
        } else {
            (self.integer_result().plus(before).cast(DType::F32) * scale).plus(after)
        }
    }
}

fn matmul_integer<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let a = QuantizedTensor::int8(node.input(0), node.optional(2))?;
    let b = QuantizedTensor::int8(node.input(1), node.optional(3))?;
    QuantizedMatMul::new(a, b).integer_result().done()
}

fn qlinear_matmul<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero] = node.first();
    let matmul = QuantizedMatMul::new(
        QuantizedTensor::new(a, Some(a_zero), OPERAND_TYPES)?,
        QuantizedTensor::new(b, Some(b_zero), OPERAND_TYPES)?,
    );
    requantized(matmul.scaled(combined_scale(a_scale, b_scale) / scalar(y_scale).cast(DType::F32), None), y_zero).done()
}

fn integer_to_float<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, b, a_scale, b_scale] = node.first();
    let matmul =
        QuantizedMatMul::new(QuantizedTensor::int8(a, node.optional(4))?, QuantizedTensor::int8(b, node.optional(5))?);
    // ONNX Runtime's optimizer passes the two scales in either order, so a 1D `a_scale` is per-column here.
    let scale = per_column(a_scale.cast(DType::F32)) * per_column(b_scale.cast(DType::F32));
    matmul.scaled(scale, node.optional(6)).cast(a_scale.dtype()).done()
}

fn dynamic_quantize_matmul<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, b, b_scale] = node.first();
    let a = call!(3 of DynamicQuantizeLinear(a));
    let matmul =
        QuantizedMatMul::new(QuantizedTensor::int8(a[0], Some(a[2]))?, QuantizedTensor::int8(b, node.optional(3))?);
    matmul.scaled(combined_scale(a[1], b_scale), node.optional(4)).done()
}

fn gemm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, a_scale, a_zero, b, b_scale, b_zero] = node.first();
    let operand = |x: Wire<'a>, zero_point, name| {
        QuantizedTensor::int8(x.transpose(if node.get_or(name, false)? { [1, 0] } else { [0, 1] }), Some(zero_point))
    };
    let matmul = QuantizedMatMul::new(operand(a, a_zero, "transA")?, operand(b, b_zero, "transB")?);
    let (scale, bias) = (combined_scale(a_scale * node.number("alpha", 1.0)?, b_scale), integer_bias(node, 6)?);
    match (node.optional(7), node.optional(8)) {
        (Some(y_scale), Some(y_zero)) => requantized(matmul.scaled(scale / scalar(y_scale), bias), y_zero).done(),
        (None, None) => matmul.scaled(scale, bias).done(),
        _ => bail!(InvalidModel, "its output needs both a scale and a zero point, or neither"),
    }
}

fn matmul_integer16<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (a, b) = (node.input(0), QuantizedTensor::new(node.input(1), None, INT16_TYPES)?.values);
    let dtype = if [a.dtype(), b.dtype()] == [DType::U16; 2] { DType::U32 } else { DType::I32 };
    call!(MatMul(a.cast(dtype), b.cast(dtype))).done()
}
