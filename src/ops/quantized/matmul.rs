//! The products of quantized matrices.

use super::gemm::QuantizedGemm;
use super::{BYTES, Codes, SIGNED_FLOAT8, integer_bias, is_single, on_bytes, requantized, scalar};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

const FACTORS: Types = BYTES.and(SIGNED_FLOAT8);
const SHORTS: Types = Types::of(&[DType::U16, DType::I16]);

pub const SCHEMAS: &[Schema] = &[
    on_bytes("MatMulInteger", 10, |node| {
        Product::new(Codes::bytes(node.input(0), node.optional(2))?, Codes::bytes(node.input(1), node.optional(3))?)
            .exact()
            .done()
    })
    .inputs(2, 4),
    on_bytes("QLinearMatMul", 10, qlinear_matmul).of(FACTORS).inputs(8, 8),
    on_bytes("MatMulIntegerToFloat", 1, integer_to_float).inputs(4, 7).within(MICROSOFT),
    on_bytes("DynamicQuantizeMatMul", 1, dynamic).of(Types::F32).inputs(3, 5).within(MICROSOFT),
    on_bytes("QGemm", 1, gemm).inputs(6, 9).within(MICROSOFT),
    on_bytes("MatMulInteger16", 1, of_shorts).of(SHORTS).inputs(2, 2).within(MICROSOFT),
];

/// A scale or zero point of the right factor. A list runs along its columns as it is.
fn by_column(parameter: Wire) -> Wire {
    if is_single(parameter) { scalar(parameter) } else { parameter }
}

/// One of the left factor, where a list runs along the rows.
fn by_row(parameter: Wire) -> Wire {
    let parameter = by_column(parameter);
    match parameter.fact().rank() {
        Some(1) => parameter.unsqueeze([1]),
        Some(_) => parameter,
        None => {
            let is_list = call!(Equal(call!(Size(parameter.shape())), 1)).cast(DType::I64);
            parameter.unsqueeze(call!(Range(is_list.like(1.0), is_list + 1.0, 1)))
        }
    }
}

fn is_list(x: Wire) -> bool {
    x.fact().rank().is_some_and(|rank| rank <= 1)
}

/// What the sums of a product are multiplied by.
fn joint_scale<'a>(left: Wire<'a>, right: Wire<'a>) -> Wire<'a> {
    by_row(left.cast(DType::F32)) * by_column(right.cast(DType::F32))
}

pub struct Product<'a> {
    a: Codes<'a>,
    b: Codes<'a>,
}

impl<'a> Product<'a> {
    pub fn new(a: Codes<'a>, b: Codes<'a>) -> Self {
        Product { a: a.map_zero(by_row), b: b.map_zero(by_column) }
    }

    fn suits_kernel(&self) -> bool {
        let matrices = |x: Wire| BYTES.has(x.dtype()) && x.fact().rank().is_some_and(|rank| rank >= 2);
        matrices(self.a.values)
            && matrices(self.b.values)
            && self.a.zero.is_none_or(is_single)
            && self.b.zero.is_none_or(is_list)
    }

    fn by_kernel(&self, scale: Option<Wire<'a>>, bias: Option<Wire<'a>>) -> Wire<'a> {
        let Product { a, b } = *self;
        // The two absent inputs are the epilogue's, which only the optimizer gives.
        let inputs = [Some(a.values), Some(b.values), None, None, a.zero, b.zero, scale, bias];
        a.values.body.apply(QuantizedGemm::default(), &inputs)
    }

    pub fn exact(&self) -> Wire<'a> {
        let Product { a, b } = *self;
        if self.suits_kernel() {
            return self.by_kernel(None, None);
        }
        let dtype = if BYTES.has(a.values.dtype()) && BYTES.has(b.values.dtype()) { DType::I32 } else { DType::F32 };
        call!(MatMul(a.centred(dtype), b.centred(dtype)))
    }

    /// The product times `scale`, in `f32`. A bias of `i32` is added before that, and one of floats after.
    pub fn scaled(&self, scale: Wire<'a>, bias: Option<Wire<'a>>) -> Wire<'a> {
        let (before, after) = match bias {
            Some(bias) if bias.dtype() == DType::I32 => (Some(bias), None),
            _ => (None, bias.map(|bias| bias.cast(DType::F32))),
        };
        if self.suits_kernel() && is_list(scale) && before.is_none_or(is_list) {
            self.by_kernel(Some(scale), before).plus(after)
        } else {
            (self.exact().plus(before).cast(DType::F32) * scale).plus(after)
        }
    }
}

fn qlinear_matmul<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero] = node.first();
    let product = Product::new(Codes::new(a, Some(a_zero), FACTORS)?, Codes::new(b, Some(b_zero), FACTORS)?);
    requantized(product.scaled(joint_scale(a_scale, b_scale) / scalar(y_scale).cast(DType::F32), None), y_zero).done()
}

fn integer_to_float<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, b, a_scale, b_scale] = node.first();
    let product = Product::new(Codes::bytes(a, node.optional(4))?, Codes::bytes(b, node.optional(5))?);
    // ONNX Runtime's optimizer fills the two places in either order, so a list is not of rows here.
    let scale = by_column(a_scale.cast(DType::F32)) * by_column(b_scale.cast(DType::F32));
    product.scaled(scale, node.optional(6)).cast(a_scale.dtype()).done()
}

fn dynamic<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, b, b_scale] = node.first();
    let a = call!(3 of DynamicQuantizeLinear(a));
    let product = Product::new(Codes::bytes(a[0], Some(a[2]))?, Codes::bytes(b, node.optional(3))?);
    product.scaled(joint_scale(a[1], b_scale), node.optional(4)).done()
}

fn gemm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, a_scale, a_zero, b, b_scale, b_zero] = node.first();
    let factor = |x: Wire<'a>, zero, name| {
        Codes::bytes(x.transpose(if node.get_or(name, false)? { [1, 0] } else { [0, 1] }), Some(zero))
    };
    let product = Product::new(factor(a, a_zero, "transA")?, factor(b, b_zero, "transB")?);
    let (scale, bias) = (joint_scale(a_scale * node.number("alpha", 1.0)?, b_scale), integer_bias(node, 6)?);
    match (node.optional(7), node.optional(8)) {
        (Some(y_scale), Some(y_zero)) => requantized(product.scaled(scale / scalar(y_scale), bias), y_zero).done(),
        (None, None) => product.scaled(scale, bias).done(),
        _ => bail!(InvalidModel, "its output needs both a scale and a zero point, or neither"),
    }
}

fn of_shorts<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (a, b) = (node.input(0), Codes::new(node.input(1), None, SHORTS)?.values);
    let dtype = if [a.dtype(), b.dtype()] == [DType::U16; 2] { DType::U32 } else { DType::I32 };
    call!(MatMul(a.cast(dtype), b.cast(dtype))).done()
}
