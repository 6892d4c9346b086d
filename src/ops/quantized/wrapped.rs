//! ONNX Runtime's `QLinear` operators: an operator on floats, between dequantizing and quantizing.

use super::{BYTES, Codes, Expand, dequantized, on_bytes, required, scalar};
use crate::ops::inverse_order;
use crate::ops::prelude::*;
use crate::ops::registry::MICROSOFT;
use crate::ops::windows::channels_last_order;

const fn of_one(name: &'static str, expand: Expand) -> Schema {
    on_bytes(name, 1, expand).inputs(2, 5).within(MICROSOFT)
}

pub const SCHEMAS: &[Schema] = &[
    of_one("QLinearSigmoid", |e| unary(e, |x| Ok(call!(Sigmoid(x))))),
    of_one("QLinearLeakyRelu", |e| unary(e, |x| Ok(passing_attributes(e, "LeakyRelu", x)))),
    of_one("QLinearReduceMean", |e| unary(e, |x| Ok(passing_attributes(e, "ReduceMean", x)))),
    of_one("QLinearSoftmax", |e| unary(e, |x| softmax(e, x))),
    of_one("QLinearAveragePool", |e| unary(e, |x| pool(e, "AveragePool", x, e.or("channels_last", false)?))),
    of_one("QLinearGlobalAveragePool", |e| {
        unary(e, |x| pool(e, "GlobalAveragePool", x, e.or("channels_last", false)?))
    }),
    of_one("QLinearAdd", |e| binary(e, "Add")).inputs(2, 8),
    of_one("QLinearMul", |e| binary(e, "Mul")).inputs(2, 8),
    of_one("QLinearWhere", choose).of(Types::BOOL).inputs(9, 9),
    of_one("QLinearConcat", concat).of(Types::F32).inputs(5, MANY),
    of_one("NhwcMaxPool", |e| pool(e, "MaxPool", e.input(0), true)?.done()).inputs(1, 1),
];

/// The floats that an input stands for. Its scale and zero point follow it.
fn operand<'a>(e: &Expansion<'a>, input: usize) -> Result<Wire<'a>> {
    dequantized(required(e, input)?, required(e, input + 1)?, e.optional(input + 2))
}

/// Quantizes `y` to the type of input `like`, with the scale in input `scale` and the zero point after it.
fn result<'a>(e: &Expansion<'a>, y: Wire<'a>, like: usize, scale: usize) -> Result<Vec<Wire<'a>>> {
    let Codes { values, zero } = Codes::new(e.input(like), e.optional(scale + 1), BYTES)?.map_zero(scalar);
    call!(QuantizeLinear(y, scalar(required(e, scale)?), zero), output_dtype = values.dtype()).done()
}

fn passing_attributes<'a>(e: &Expansion<'a>, op_type: &str, x: Wire<'a>) -> Wire<'a> {
    e.body.node(op_type, &[Some(x)], e.rest())
}

fn unary<'a>(e: &Expansion<'a>, function: impl FnOnce(Wire<'a>) -> Result<Wire<'a>>) -> Result<Vec<Wire<'a>>> {
    result(e, function(operand(e, 0)?)?, 0, 3)
}

fn binary<'a>(e: &Expansion<'a>, op_type: &str) -> Result<Vec<Wire<'a>>> {
    result(e, e.body.node(op_type, &[Some(operand(e, 0)?), Some(operand(e, 3)?)], Attributes::default()), 0, 6)
}

fn softmax<'a>(e: &Expansion<'a>, x: Wire<'a>) -> Result<Wire<'a>> {
    Ok(match e.need::<i64>("opset")? {
        13.. => call!(Softmax(x), axis = e.or::<i64>("axis", -1)?),
        _ => call!(Softmax(call!(Flatten(x), axis = e.or::<i64>("axis", -1)?))).reshape_to(&[x.shape()]),
    })
}

fn pool<'a>(e: &Expansion<'a>, op_type: &str, x: Wire<'a>, channels_last: bool) -> Result<Wire<'a>> {
    if !channels_last {
        return Ok(passing_attributes(e, op_type, x));
    }
    let order = channels_last_order(x.rank()?.max(3));
    Ok(passing_attributes(e, op_type, x.transpose(inverse_order(&order))).transpose(order))
}

fn choose<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    result(e, call!(Where(e.input(0), operand(e, 1)?, operand(e, 4)?)), 1, 7)
}

fn concat<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    ensure!(e.inputs.len() % 3 == 2, InvalidModel, "each of its tensors needs a scale and a zero point");
    let parts = (2..e.inputs.len()).step_by(3).map(|input| operand(e, input)).collect::<Result<Vec<_>>>()?;
    result(e, e.body.concat(&parts, e.need("axis")?), 2, 0)
}
