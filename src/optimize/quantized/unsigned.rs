//! Turns int8 activations into uint8 ones with a zero point of 128 more, which is what processors multiply.

use cameo_kernels::quantize::linear::Quantization;

use super::matching::{add_quantize, epilogue_of, quantizes};
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{Dequantize, Int8Epilogue};
use crate::optimize::rewrite::Rewriter;
use crate::tensor::DType;

/// Gives a node that reads a Quantize to int8 its own Quantize to uint8. Equal ones are merged afterwards.
pub fn read_unsigned(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (zero_input, zero_type) = match epilogue_of(node) {
        Some(_) => (Int8Epilogue::LHS_ZERO, DType::U8),
        None if node.is::<Dequantize>() && node.schema.elementwise => (2, DType::F32),
        None => return None,
    };
    let quantize = graph.producer(node.input(0)?)?;
    let (signed, floats) = (quantizes(graph, quantize).filter(|to| to.signed)?, quantize.input(0)?);
    let own_zero = node.input(zero_input).map_or(Some(0.0), |zero| graph.fact(zero).single())?;
    graph.build(node, |body| {
        let mut inputs = body.wires(&node.inputs);
        inputs.resize(inputs.len().max(zero_input + 1), None);
        inputs[0] =
            Some(add_quantize(body.wire(floats), Quantization { zero: signed.zero + 128, signed: false, ..signed }));
        inputs[zero_input] = Some(body.scalar(own_zero + 128.0).cast(zero_type));
        body.copy(node, &inputs)[0].id
    })
}
