//! Quantized tensors, and the operators on them.

mod blocks;
mod bnb4;
mod conv;
mod dynamic;
mod elementwise;
mod epilogue;
mod gather;
mod gemm;
mod gguf;
mod granularity;
mod layers;
mod linear;
mod matmul;
mod nbits;
mod nbits_packed;
mod packing;
mod pool;
mod qlinear;
mod rounded;
mod rows;
mod table;

pub use blocks::BlockLayout;
pub use conv::{QuantizedConv, integer_conv};
pub use elementwise::QuantizedElementwise;
pub use epilogue::{Int8Epilogue, Int8Inputs, dtype_of};
pub use gemm::QuantizedGemm;
pub use linear::{Dequantize, Quantize};
pub use nbits::GenericMatMulNBits;
pub use nbits_packed::PackedMatMulNBits;
pub use pool::QuantizedAveragePool;
pub use rounded::{Int8Conv, Int8Linear, pack_rounded};
pub use rows::QuantizeRows;
pub use table::Int8Table;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[
    nbits_packed::SCHEMAS,
    conv::SCHEMAS,
    dynamic::SCHEMAS,
    nbits::SCHEMAS,
    gather::SCHEMAS,
    gguf::SCHEMAS,
    gemm::SCHEMAS,
    layers::SCHEMAS,
    bnb4::SCHEMAS,
    linear::SCHEMAS,
    matmul::SCHEMAS,
    packing::SCHEMAS,
    qlinear::SCHEMAS,
    elementwise::SCHEMAS,
    pool::SCHEMAS,
    rounded::SCHEMAS,
    rows::SCHEMAS,
    table::SCHEMAS,
];

const INT8_TYPES: Types = Types::of(&[DType::U8, DType::I8]);
const SIGNED_FLOAT8: Types = Types::FLOAT8.without(Types::of(&[DType::F8E8M0]));

type Decompose = for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>;

/// The schema of an operator whose first input is int8 or uint8, and whose other inputs have their own types.
const fn int8_schema(name: &'static str, since: i64, decompose: Decompose) -> Schema {
    Schema::decomposed(name, since, decompose).role(Role::Converts).types(INT8_TYPES).same_type_inputs(1)
}

/// A required input that follows an optional one, so that the schema cannot require it.
fn required<'a>(node: &Decomposition<'a>, input: usize) -> Result<Wire<'a>> {
    node.optional(input).ok_or_else(|| error!(InvalidModel, "input {input} is missing"))
}

/// An optional int32 bias, which is added to the integer accumulators.
fn integer_bias<'a>(node: &Decomposition<'a>, input: usize) -> Result<Option<Wire<'a>>> {
    let dtype = node.optional(input).map_or(DType::I32, Wire::dtype);
    ensure!(dtype == DType::I32, TypeMismatch, "its bias is {dtype}, not int32");
    Ok(node.optional(input))
}

/// Whether `x` is known to have exactly one element.
fn is_single_element(x: Wire) -> bool {
    x.fact().dims.is_some_and(|dims| product(&dims).is(1))
}

/// Reshapes a one-element tensor to a scalar.
fn scalar(x: Wire) -> Wire {
    if x.fact().rank() == Some(0) { x } else { x.reshape(Vec::new()) }
}

/// Quantized values and their zero point.
#[derive(Clone, Copy)]
struct QuantizedTensor<'a> {
    values: Wire<'a>,
    zero_point: Option<Wire<'a>>,
}

impl<'a> QuantizedTensor<'a> {
    fn new(values: Wire<'a>, zero_point: Option<Wire<'a>>, types: Types) -> Result<Self> {
        let dtype = values.dtype();
        ensure!(types.has(dtype), TypeMismatch, "its quantized values are {dtype}, not one of: {types}");
        let found = zero_point.map_or(dtype, Wire::dtype);
        ensure!(found == dtype, TypeMismatch, "values of {dtype} have a zero point of {found}");
        Ok(QuantizedTensor { values, zero_point })
    }

    /// Like [`QuantizedTensor::new`], for int8 or uint8.
    fn int8(values: Wire<'a>, zero_point: Option<Wire<'a>>) -> Result<Self> {
        QuantizedTensor::new(values, zero_point, INT8_TYPES)
    }

    fn map_zero_point(self, reshape: impl FnOnce(Wire<'a>) -> Wire<'a>) -> Self {
        QuantizedTensor { zero_point: self.zero_point.map(reshape), ..self }
    }

    /// `values - zero_point`, as `dtype`. The zero point must broadcast to the values.
    fn minus_zero_point(self, dtype: DType) -> Wire<'a> {
        self.zero_point.map_or(self.values.cast(dtype), |zero_point| self.values.cast(dtype) - zero_point.cast(dtype))
    }
}

/// Dequantizes int8 or uint8 values with a per-tensor scale.
fn dequantized<'a>(x: Wire<'a>, scale: Wire<'a>, zero_point: Option<Wire<'a>>) -> Result<Wire<'a>> {
    let QuantizedTensor { values, zero_point } = QuantizedTensor::int8(x, zero_point)?.map_zero_point(scalar);
    Ok(call!(DequantizeLinear(values, scalar(scale).cast(DType::F32), zero_point)))
}

/// Quantizes floats that have already been divided by their scale.
fn requantized<'a>(x: Wire<'a>, zero_point: Wire<'a>) -> Wire<'a> {
    call!(QuantizeLinear(x, x.like(1.0), scalar(zero_point)))
}
