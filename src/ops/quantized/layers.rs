//! Whole layers with quantized weights. They run as their twins on floats do.

use super::{Codes, dequantized, on_bytes, required};
use crate::ops::attention::microsoft_attention;
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    on_bytes("QAttention", 1, attention).inputs(5, 9).outputs(2).within(MICROSOFT),
    on_bytes("QEmbedLayerNormalization", 1, embed)
        .of(Types::of(&[DType::I32]))
        .inputs(1, 18)
        .outputs(2)
        .within(MICROSOFT),
    on_bytes("DynamicQuantizeLSTM", 1, lstm).of(Types::F32).inputs(3, 12).outputs(3).within(MICROSOFT),
];

fn attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, weights, bias, x_scale, weight_scale] = node.first();
    let weights = Codes::bytes(weights, node.optional(7))?;
    let inputs = vec![
        Some(dequantized(x, x_scale, node.optional(6))?),
        Some(weights.centred(DType::F32) * weight_scale.cast(DType::F32)),
        Some(bias.cast(DType::F32)),
        node.optional(5),
        node.optional(8).map(|past| past.cast(DType::F32)),
    ];
    Ok(microsoft_attention(&Decomposition { inputs, ..*node })?
        .into_iter()
        .map(|output| output.cast(bias.dtype()))
        .collect())
}

fn embed<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mut inputs: Vec<_> = (0..8).map(|input| node.optional(input)).collect();
    // The three tables, gamma and beta; their scales and then their zero points follow in the same order.
    for (input, scale) in inputs[2..7].iter_mut().zip(8..) {
        *input = input.map(|codes| dequantized(codes, required(node, scale)?, node.optional(scale + 5))).transpose()?;
    }
    Ok(node.body.nodes(OpType::EmbedLayerNormalization, &inputs, node.take_unread(), node.outputs))
}

/// Unlike ONNX Runtime, it does not round its input and its state to bytes.
fn lstm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mut inputs: Vec<_> = (0..8).map(|input| node.optional(input)).collect();
    for (weights, scale) in [(1, 8), (2, 10)] {
        let by_gate = |parameter: Wire<'a>| parameter.reshape([0, 1, -1]);
        let codes = Codes::bytes(node.input(weights), node.optional(scale + 1))?.map_zero(by_gate);
        inputs[weights] = Some((codes.centred(DType::F32) * by_gate(required(node, scale)?)).transpose([0, 2, 1]));
    }
    Ok(node.body.nodes(OpType::LSTM, &inputs, node.take_unread(), node.outputs))
}
