//! ONNX Runtime's quantized attention, embedding and LSTM layers. They dequantize, and run the float operator.

use super::{QuantizedTensor, dequantized, int8_schema, required};
use crate::ops::attention::microsoft_attention;
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    int8_schema("QAttention", 1, attention).inputs(5, 9).outputs(2).domain(MICROSOFT),
    int8_schema("QEmbedLayerNormalization", 1, embed)
        .types(Types::of(&[DType::I32]))
        .inputs(1, 18)
        .outputs(2)
        .domain(MICROSOFT),
    int8_schema("DynamicQuantizeLSTM", 1, lstm).types(Types::F32).inputs(3, 12).outputs(3).domain(MICROSOFT),
];

fn attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, weights, bias, x_scale, weight_scale] = node.first();
    let weights = QuantizedTensor::int8(weights, node.optional(7))?;
    let inputs = vec![
        Some(dequantized(x, x_scale, node.optional(6))?),
        Some(weights.minus_zero_point(DType::F32) * weight_scale.cast(DType::F32)),
        Some(bias.cast(DType::F32)),
        node.optional(5),
        node.optional(8).map(|past| past.cast(DType::F32)),
    ];
    let outputs = microsoft_attention(&Decomposition { inputs, ..*node })?;
    Ok(outputs.into_iter().map(|output| output.cast(bias.dtype())).collect())
}

fn embed<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mut inputs: Vec<_> = (0..8).map(|input| node.optional(input)).collect();
    // Inputs 2 to 6 are the three embedding tables, gamma and beta. Their scales, and then their zero points, follow in
    // the same order.
    for (input, scale) in inputs[2..7].iter_mut().zip(8..) {
        *input = input
            .map(|quantized| dequantized(quantized, required(node, scale)?, node.optional(scale + 5)))
            .transpose()?;
    }
    Ok(node.body.nodes(OpType::EmbedLayerNormalization, &inputs, node.take_unread(), node.outputs))
}

/// Unlike ONNX Runtime, this does not quantize the input and the hidden state.
fn lstm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mut inputs: Vec<_> = (0..8).map(|input| node.optional(input)).collect();
    for (weights, scale) in [(1, 8), (2, 10)] {
        let by_gate = |parameter: Wire<'a>| parameter.reshape([0, 1, -1]);
        let quantized = QuantizedTensor::int8(node.input(weights), node.optional(scale + 1))?.map_zero_point(by_gate);
        inputs[weights] =
            Some((quantized.minus_zero_point(DType::F32) * by_gate(required(node, scale)?)).transpose([0, 2, 1]));
    }
    Ok(node.body.nodes(OpType::LSTM, &inputs, node.take_unread(), node.outputs))
}
