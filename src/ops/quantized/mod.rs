//! Quantized tensors, and the operators on them.

mod blocks;
mod conv;
mod dynamic;
mod gather;
mod gemm;
mod gguf;
mod granularity;
mod layers;
mod levels;
mod linear;
mod matmul;
mod nbits;
mod nbits_packed;
mod packing;
mod qlinear;

pub use conv::integer_conv;
pub use gemm::QuantizedGemm;
pub use linear::Dequantize;
pub use nbits_packed::PackedMatMulNBits;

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
    levels::SCHEMAS,
    linear::SCHEMAS,
    matmul::SCHEMAS,
    packing::SCHEMAS,
    qlinear::SCHEMAS,
];

const BYTES: Types = Types::of(&[DType::U8, DType::I8]);
const SIGNED_FLOAT8: Types = Types::FLOAT8.without(Types::of(&[DType::F8E8M0]));

type Decompose = for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>;

/// An operator whose first input is of bytes, and whose others have types of their own.
const fn on_bytes(name: &'static str, since: i64, decompose: Decompose) -> Schema {
    Schema::decomposed(name, since, decompose).role(Role::Converts).of(BYTES).alike(1)
}

/// For an input that lies after an optional one, where a schema cannot require it.
fn required<'a>(node: &Decomposition<'a>, input: usize) -> Result<Wire<'a>> {
    node.optional(input).ok_or_else(|| error!(InvalidModel, "input {input} is missing"))
}

/// An optional input that is added to integer sums.
fn integer_bias<'a>(node: &Decomposition<'a>, input: usize) -> Result<Option<Wire<'a>>> {
    let dtype = node.optional(input).map_or(DType::I32, Wire::dtype);
    ensure!(dtype == DType::I32, TypeMismatch, "its bias is {dtype}, not int32");
    Ok(node.optional(input))
}

/// Whether it is known to have one element.
fn is_single(x: Wire) -> bool {
    x.fact().dims.is_some_and(|dims| product(&dims).is(1))
}

/// A tensor that must have one element, without its dims.
fn scalar(x: Wire) -> Wire {
    if x.fact().rank() == Some(0) { x } else { x.reshape(Vec::new()) }
}

/// Quantized values, and the zero point that they count from.
#[derive(Clone, Copy)]
struct Codes<'a> {
    values: Wire<'a>,
    zero: Option<Wire<'a>>,
}

impl<'a> Codes<'a> {
    fn new(values: Wire<'a>, zero: Option<Wire<'a>>, types: Types) -> Result<Self> {
        let dtype = values.dtype();
        ensure!(types.has(dtype), TypeMismatch, "its quantized values are {dtype}, not one of: {types}");
        let found = zero.map_or(dtype, Wire::dtype);
        ensure!(found == dtype, TypeMismatch, "values of {dtype} have a zero point of {found}");
        Ok(Codes { values, zero })
    }

    fn bytes(values: Wire<'a>, zero: Option<Wire<'a>>) -> Result<Self> {
        Codes::new(values, zero, BYTES)
    }

    fn map_zero(self, shape: impl FnOnce(Wire<'a>) -> Wire<'a>) -> Self {
        Codes { zero: self.zero.map(shape), ..self }
    }

    /// The values less a zero point that broadcasts to them.
    fn centred(self, dtype: DType) -> Wire<'a> {
        self.zero.map_or(self.values.cast(dtype), |zero| self.values.cast(dtype) - zero.cast(dtype))
    }
}

/// The floats that bytes with one scale stand for.
fn dequantized<'a>(x: Wire<'a>, scale: Wire<'a>, zero: Option<Wire<'a>>) -> Result<Wire<'a>> {
    let Codes { values, zero } = Codes::bytes(x, zero)?.map_zero(scalar);
    Ok(call!(DequantizeLinear(values, scalar(scale).cast(DType::F32), zero)))
}

/// Rounds floats that are already divided by their scale.
fn requantized<'a>(x: Wire<'a>, zero: Wire<'a>) -> Wire<'a> {
    call!(QuantizeLinear(x, x.like(1.0), scalar(zero)))
}
