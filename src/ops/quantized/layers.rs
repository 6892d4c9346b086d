//! ONNX Runtime's quantized attention, embedding and LSTM layers.

use super::{QuantizedTensor, dequantized, int8_schema, required, scalar};
use crate::ops::attention::attention_with_projection;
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
    let inputs = vec![
        Some(x),
        Some(weights),
        Some(bias.cast(DType::F32)),
        node.optional(5),
        node.optional(8).map(|past| past.cast(DType::F32)),
    ];
    let (x_scale, x_zero) = (scalar(x_scale).cast(DType::F32), node.optional(6).map(scalar));
    let outputs = attention_with_projection(&Decomposition { inputs, ..*node }, |weights, sizes| {
        let by_part =
            |parameter: Wire<'a>| call!(3 of Split(call!(Expand(parameter.reshape([-1]), weights.dim(1))), sizes));
        let (scales, zeros) = (by_part(weight_scale.cast(DType::F32)), node.optional(7).map(by_part));
        let project = |(part, weights): (usize, Wire<'a>)| {
            call!(MatMulIntegerToFloat(
                x,
                weights,
                x_scale,
                scales[part],
                x_zero,
                zeros.as_ref().map(|zeros| zeros[part])
            ))
        };
        call!(3 of Split(weights, sizes), axis = 1).into_iter().enumerate().map(project).collect()
    })?;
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

/// A float LSTM whose GEMMs may round their operands, as under `precision=int8`. That is finer than ONNX Runtime's one
/// scale for the whole input or hidden state.
fn lstm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mut inputs: Vec<_> = (0..8).map(|input| node.optional(input)).collect();
    for (weights, scale) in [(1, 8), (2, 10)] {
        let by_gate = |parameter: Wire<'a>| parameter.reshape([0, 1, -1]);
        let quantized = QuantizedTensor::int8(node.input(weights), node.optional(scale + 1))?.map_zero_point(by_gate);
        inputs[weights] =
            Some((quantized.minus_zero_point(DType::F32) * by_gate(required(node, scale)?)).transpose([0, 2, 1]));
    }
    Ok(node.body.nodes(OpType::RoundedLSTM, &inputs, node.take_unread(), node.outputs))
}
