//! Moving the scale and the bias that follow a product of bytes into it.

use super::rewrite::{Rewriter, either_way};
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::tensor::DType;

const FACTORS: usize = 4;
const TERMS: usize = 5;

pub fn fuse_dequantization(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let input = match node.schema.name {
        _ if graph.fact(node.outputs[0]).dtype() != DType::F32 => return None,
        "Mul" => FACTORS,
        "Add" => TERMS,
        _ => return None,
    };
    let (product, list) = either_way(node).find_map(|(result, list)| {
        let sums = if input == FACTORS { graph.made_by(result, "Cast")?.input(0)? } else { result };
        let product =
            graph.made_by(sums, "ByteProduct").filter(|_| graph.is_read_once(result) && graph.is_read_once(sums))?;
        let by_column = match graph.dims(list)? {
            [] => true,
            [count] => count.is(1) || Some(count) == graph.dims(sums)?.last(),
            _ => false,
        };
        (by_column && product.inputs.len() <= input).then(|| (product.clone(), list))
    })?;
    graph.build(&product, |body| {
        let inputs: Vec<_> =
            (0..input).map(|input| product.input(input)).chain([Some(list)]).map(|id| Some(body.wire(id?))).collect();
        body.node("ByteProduct", &inputs, product.attributes.clone()).id
    })
}
