//! ONNX Runtime's `QLinear` operators: an operator on floats, between dequantizing and quantizing.

use super::{BYTES, Codes, Decompose, dequantized, on_bytes, required, scalar};
use crate::ops::conv::channels_last_order;
use crate::ops::domains::MICROSOFT;
use crate::ops::inverse_order;
use crate::ops::prelude::*;

const fn of_one(name: &'static str, decompose: Decompose) -> Schema {
    on_bytes(name, 1, decompose).inputs(2, 5).within(MICROSOFT)
}

pub const SCHEMAS: &[Schema] = &[
    of_one("QLinearSigmoid", |node| unary(node, |x| Ok(call!(Sigmoid(x))))),
    of_one("QLinearLeakyRelu", |node| unary(node, |x| Ok(passing_attributes(node, OpType::LeakyRelu, x)))),
    of_one("QLinearReduceMean", |node| unary(node, |x| Ok(passing_attributes(node, OpType::ReduceMean, x)))),
    of_one("QLinearSoftmax", |node| unary(node, |x| softmax(node, x))),
    of_one("QLinearAveragePool", |node| {
        unary(node, |x| pool(node, OpType::AveragePool, x, node.get_or("channels_last", false)?))
    }),
    of_one("QLinearGlobalAveragePool", |node| {
        unary(node, |x| pool(node, OpType::GlobalAveragePool, x, node.get_or("channels_last", false)?))
    }),
    of_one("QLinearAdd", |node| binary(node, OpType::Add)).inputs(2, 8),
    of_one("QLinearMul", |node| binary(node, OpType::Mul)).inputs(2, 8),
    of_one("QLinearWhere", choose).of(Types::BOOL).inputs(9, 9),
    of_one("QLinearConcat", concat).of(Types::F32).inputs(5, MANY),
    of_one("NhwcMaxPool", |node| pool(node, OpType::MaxPool, node.input(0), true)?.done()).inputs(1, 1),
];

/// The floats that an input stands for. Its scale and zero point follow it.
fn operand<'a>(node: &Decomposition<'a>, input: usize) -> Result<Wire<'a>> {
    dequantized(required(node, input)?, required(node, input + 1)?, node.optional(input + 2))
}

/// Quantizes `y` to the type of input `like`, with the scale in input `scale` and the zero point after it.
fn result<'a>(node: &Decomposition<'a>, y: Wire<'a>, like: usize, scale: usize) -> Result<Vec<Wire<'a>>> {
    let Codes { values, zero } = Codes::new(node.input(like), node.optional(scale + 1), BYTES)?.map_zero(scalar);
    call!(QuantizeLinear(y, scalar(required(node, scale)?), zero), output_dtype = values.dtype()).done()
}

fn passing_attributes<'a>(node: &Decomposition<'a>, op_type: OpType, x: Wire<'a>) -> Wire<'a> {
    node.body.node(op_type, &[Some(x)], node.take_unread())
}

fn unary<'a>(node: &Decomposition<'a>, function: impl FnOnce(Wire<'a>) -> Result<Wire<'a>>) -> Result<Vec<Wire<'a>>> {
    result(node, function(operand(node, 0)?)?, 0, 3)
}

fn binary<'a>(node: &Decomposition<'a>, op_type: OpType) -> Result<Vec<Wire<'a>>> {
    result(
        node,
        node.body.node(op_type, &[Some(operand(node, 0)?), Some(operand(node, 3)?)], Attributes::default()),
        0,
        6,
    )
}

fn softmax<'a>(node: &Decomposition<'a>, x: Wire<'a>) -> Result<Wire<'a>> {
    Ok(match node.required::<i64>("opset")? {
        13.. => call!(Softmax(x), axis = node.get_or::<i64>("axis", -1)?),
        _ => call!(Softmax(call!(Flatten(x), axis = node.get_or::<i64>("axis", -1)?))).reshape_to(&[x.shape()]),
    })
}

fn pool<'a>(node: &Decomposition<'a>, op_type: OpType, x: Wire<'a>, channels_last: bool) -> Result<Wire<'a>> {
    if !channels_last {
        return Ok(passing_attributes(node, op_type, x));
    }
    let order = channels_last_order(x.rank()?.max(3));
    Ok(passing_attributes(node, op_type, x.transpose(inverse_order(&order))).transpose(order))
}

fn choose<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    result(node, call!(Where(node.input(0), operand(node, 1)?, operand(node, 4)?)), 1, 7)
}

fn concat<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    ensure!(node.inputs.len() % 3 == 2, InvalidModel, "each of its tensors needs a scale and a zero point");
    let parts = (2..node.inputs.len()).step_by(3).map(|input| operand(node, input)).collect::<Result<Vec<_>>>()?;
    result(node, node.body.concat(&parts, node.required("axis")?), 2, 0)
}
