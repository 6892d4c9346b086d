//! Moving the scale that follows a product of bytes into it.

use super::rewrite::{Rewriter, either_way};
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::QUANTIZED_GEMM_SCALES;
use crate::tensor::DType;

pub fn fuse_dequantization(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    if !node.is("Mul") || graph.fact(node.outputs[0]).dtype() != DType::F32 {
        return None;
    }
    let (product, factors) = either_way(node).find_map(|(result, factors)| {
        let sums = graph.made_by(result, "Cast")?.input(0)?;
        let product =
            graph.made_by(sums, "QuantizedGemm").filter(|_| graph.is_read_once(result) && graph.is_read_once(sums))?;
        let by_column = match graph.dims(factors)? {
            [] => true,
            [count] => count.is(1) || Some(count) == graph.dims(sums)?.last(),
            _ => false,
        };
        (by_column && product.inputs.len() <= QUANTIZED_GEMM_SCALES).then(|| (product.clone(), factors))
    })?;
    let inputs: Vec<_> = (0..QUANTIZED_GEMM_SCALES).map(|input| product.input(input)).chain([Some(factors)]).collect();
    graph.remake(&product, "QuantizedGemm", &inputs, product.attributes.clone())
}
