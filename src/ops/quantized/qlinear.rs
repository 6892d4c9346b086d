//! ONNX Runtime's `QLinear` operators, each decomposed into DequantizeLinear, a float operator and QuantizeLinear.

use super::{Decompose, INT8_TYPES, QuantizedTensor, dequantized, int8_schema, required, scalar};
use crate::ops::conv::channels_last_order;
use crate::ops::domains::MICROSOFT;
use crate::ops::inverse_order;
use crate::ops::prelude::*;

const fn contrib_schema(name: &'static str, decompose: Decompose) -> Schema {
    int8_schema(name, 1, decompose).inputs(2, 5).domain(MICROSOFT)
}

pub const SCHEMAS: &[Schema] = &[
    contrib_schema("QLinearSigmoid", |node| unary(node, |x| Ok(call!(Sigmoid(x))))),
    contrib_schema("QLinearLeakyRelu", |node| unary(node, |x| Ok(apply_with_attributes(node, OpType::LeakyRelu, x)))),
    contrib_schema("QLinearReduceMean", |node| unary(node, |x| Ok(apply_with_attributes(node, OpType::ReduceMean, x)))),
    contrib_schema("QLinearSoftmax", |node| unary(node, |x| softmax(node, x))),
    contrib_schema("QLinearAveragePool", |node| {
        unary(node, |x| pool(node, OpType::AveragePool, x, node.get_or("channels_last", false)?))
    }),
    contrib_schema("QLinearGlobalAveragePool", |node| {
        unary(node, |x| pool(node, OpType::GlobalAveragePool, x, node.get_or("channels_last", false)?))
    }),
    contrib_schema("QLinearAdd", |node| binary(node, OpType::Add)).inputs(2, 8),
    contrib_schema("QLinearMul", |node| binary(node, OpType::Mul)).inputs(2, 8),
    contrib_schema("QLinearWhere", qlinear_where).types(Types::BOOL).inputs(9, 9),
    contrib_schema("QLinearConcat", concat).types(Types::F32).inputs(5, MANY),
    contrib_schema("NhwcMaxPool", |node| pool(node, OpType::MaxPool, node.input(0), true)?.done()).inputs(1, 1),
];

/// Dequantizes an input, whose scale and zero point are the next two inputs.
fn dequantize_input<'a>(node: &Decomposition<'a>, input: usize) -> Result<Wire<'a>> {
    dequantized(required(node, input)?, required(node, input + 1)?, node.optional(input + 2))
}

/// Quantizes `y` to the type of the input `like`. The scale is the input `scale`, and the zero point is the next input.
fn quantize_output<'a>(node: &Decomposition<'a>, y: Wire<'a>, like: usize, scale: usize) -> Result<Vec<Wire<'a>>> {
    let QuantizedTensor { values, zero_point } =
        QuantizedTensor::new(node.input(like), node.optional(scale + 1), INT8_TYPES)?.map_zero_point(scalar);
    call!(QuantizeLinear(y, scalar(required(node, scale)?), zero_point), output_dtype = values.dtype()).done()
}

fn apply_with_attributes<'a>(node: &Decomposition<'a>, op_type: OpType, x: Wire<'a>) -> Wire<'a> {
    node.body.node(op_type, &[Some(x)], node.take_unread())
}

fn unary<'a>(node: &Decomposition<'a>, function: impl FnOnce(Wire<'a>) -> Result<Wire<'a>>) -> Result<Vec<Wire<'a>>> {
    quantize_output(node, function(dequantize_input(node, 0)?)?, 0, 3)
}

fn binary<'a>(node: &Decomposition<'a>, op_type: OpType) -> Result<Vec<Wire<'a>>> {
    let inputs = [Some(dequantize_input(node, 0)?), Some(dequantize_input(node, 3)?)];
    quantize_output(node, node.body.node(op_type, &inputs, Attributes::default()), 0, 6)
}

fn softmax<'a>(node: &Decomposition<'a>, x: Wire<'a>) -> Result<Wire<'a>> {
    Ok(match node.required::<i64>("opset")? {
        13.. => call!(Softmax(x), axis = node.get_or::<i64>("axis", -1)?),
        _ => call!(Softmax(call!(Flatten(x), axis = node.get_or::<i64>("axis", -1)?))).reshape_to(&[x.shape()]),
    })
}

fn pool<'a>(node: &Decomposition<'a>, op_type: OpType, x: Wire<'a>, channels_last: bool) -> Result<Wire<'a>> {
    if !channels_last {
        return Ok(apply_with_attributes(node, op_type, x));
    }
    let order = channels_last_order(x.rank()?.max(3));
    Ok(apply_with_attributes(node, op_type, x.transpose(inverse_order(&order))).transpose(order))
}

fn qlinear_where<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    quantize_output(node, call!(Where(node.input(0), dequantize_input(node, 1)?, dequantize_input(node, 4)?)), 1, 7)
}

fn concat<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    ensure!(node.inputs.len() % 3 == 2, InvalidModel, "each of its tensors needs a scale and a zero point");
    let parts =
        (2..node.inputs.len()).step_by(3).map(|input| dequantize_input(node, input)).collect::<Result<Vec<_>>>()?;
    quantize_output(node, node.body.concat(&parts, node.required("axis")?), 2, 0)
}
