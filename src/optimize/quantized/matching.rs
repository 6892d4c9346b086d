//! Recognizing the nodes of static quantization.

use cameo_kernels::quantize::linear::Quantization;

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{Dequantize, Instance, Int8Epilogue, Quantize, QuantizedConv, QuantizedGemm, Wire, call, dtype_of};
use crate::optimize::rewrite::pattern::{Pattern, node};
use crate::tensor::DType;

/// The one, constant, ordinary scale and zero point of a Quantize or Dequantize whose 8-bit side is `values`.
fn parameters(graph: &TypedGraph, node: &TypedNode, values: VariableId) -> Option<Quantization> {
    let signed = match graph.fact(values).dtype() {
        DType::I8 => true,
        DType::U8 => false,
        _ => return None,
    };
    let scale = graph.fact(node.input(1)?).single()? as f32;
    let zero = node.input(2).map_or(Some(0.0), |zero| graph.fact(zero).single())? as i32;
    // Within these, the ratio of two scales and the reciprocal of one are normal numbers.
    (node.schema.elementwise && (1e-18..=1e18).contains(&scale)).then_some(Quantization { scale, zero, signed })
}

/// The quantization of its output, if `node` is a static Quantize to 8 bits.
pub fn quantizes(graph: &TypedGraph, node: &TypedNode) -> Option<Quantization> {
    node.downcast::<Quantize>().filter(|quantize| quantize.divides_in_f32())?;
    parameters(graph, node, node.outputs[0])
}

/// The 8-bit values that `id` is a static Dequantize of, and their quantization.
pub fn dequantized(graph: &TypedGraph, id: VariableId) -> Option<(VariableId, Quantization)> {
    let node = graph.producer(id).filter(|node| node.is::<Dequantize>())?;
    Some((node.input(0)?, parameters(graph, node, node.input(0)?)?))
}

/// A static Quantize of `input`.
pub fn quantize(input: Pattern) -> Pattern {
    node(|graph, node| quantizes(graph, node).is_some(), [input])
}

fn scale_and_zero(like: Wire, quantization: Quantization) -> [Wire; 2] {
    [like.body.scalar(quantization.scale), like.body.scalar(quantization.zero).cast(dtype_of(quantization))]
}

pub fn add_quantize(floats: Wire, to: Quantization) -> Wire {
    let [scale, zero] = scale_and_zero(floats, to);
    call!(QuantizeLinear(floats, scale, zero))
}

pub fn add_dequantize(values: Wire, from: Quantization) -> Wire {
    let [scale, zero] = scale_and_zero(values, from);
    call!(DequantizeLinear(values, scale, zero))
}

/// That of an int8 GEMM or convolution.
pub fn epilogue_of(node: &TypedNode) -> Option<Int8Epilogue> {
    let of_conv = || node.downcast::<QuantizedConv>().map(|conv| conv.epilogue);
    node.downcast::<QuantizedGemm>().map(|gemm| gemm.epilogue).or_else(of_conv)
}

/// An int8 GEMM or convolution.
pub fn int8_gemm() -> Pattern {
    node(|_, node| epilogue_of(node).is_some(), [])
}

pub fn with_epilogue(node: &TypedNode, epilogue: Int8Epilogue) -> TypedNode {
    node.with_operator(match node.downcast::<QuantizedConv>() {
        Some(conv) => Instance::new(conv.with_epilogue(epilogue)),
        None => Instance::new(QuantizedGemm { epilogue }),
    })
}
