//! Multiplying the bytes themselves where a model dequantizes both factors first, as quantization tools write it.

use super::rewrite::{Rewriter, int_attribute};
use crate::graph::{Attribute, VariableId};
use crate::infer::TypedNode;
use crate::ops::{FusedEpilogue, call};
use crate::tensor::DType;

/// Sums of this many products of two bytes' differences always fit 32 bits.
const MAX_DEPTH: usize = i32::MAX as usize / (255 * 255);

pub fn multiply_codes(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let is_bytes = |dtype| matches!(dtype, DType::U8 | DType::I8);
    let column_axis = match node.schema.name {
        "Linear" => 1 - int_attribute(node, "transposed", 0),
        "ChannelsLastConv" if int_attribute(node, "group", 1) == 1 => 0,
        _ => return None,
    };
    let input = graph.made_by(node.input(0)?, "Dequantize")?.clone();
    let (x, weights) = (graph.fact(input.input(0)?), graph.fact(node.input(1)?).constant()?.clone());
    let (recipe, dims) = (weights.recipe()?, weights.dims());
    let stated = |name| if let Some(&Attribute::Int(value)) = recipe.attributes.get(name) { Some(value) } else { None };
    let by_column = stated("block_size").unwrap_or(0) == 0
        && stated("axis").unwrap_or(1).rem_euclid(dims.len() as i64) == column_axis;
    let fits = (recipe.op_type == "Dequantize" || (recipe.op_type == "DequantizePerAxis" && by_column))
        && is_bytes(recipe.inputs[0].as_ref()?.dtype())
        && is_bytes(x.dtype())
        && x.rank()? >= 2
        && dims.iter().product::<usize>() / dims[column_axis as usize].max(1) <= MAX_DEPTH;
    fits.then_some(())?;
    graph.build(node, |body| {
        let [x, x_scale, x_zero] = [0, 1, 2].map(|at| input.input(at).map(|id| body.wire(id)));
        let [w, w_scale, w_zero] = [0, 1, 2].map(|at| Some(body.constant(recipe.inputs.get(at)?.clone()?)));
        // The zero points have become floats.
        let [x_zero, w_zero] =
            [(x, x_zero), (w, w_zero)].map(|(codes, zero)| Some(zero?.cast(codes?.dtype()).reshape([-1])));
        let product = if node.is("Linear") {
            let w = w.map(|w| if column_axis == 0 { w.transpose([1, 0]) } else { w });
            call!(MatMulInteger(x.expect("it is required"), w, x_zero, w_zero))
        } else {
            body.node("ChannelsLastConvInteger", &[x, w, x_zero, w_zero], node.attributes.clone())
        };
        let scale = x_scale.zip(w_scale).map(|(x_scale, w_scale)| x_scale * w_scale.reshape([-1]));
        call!(Mul(product.cast(DType::F32), scale)).plus(node.input(FusedEpilogue::BIAS).map(|bias| body.wire(bias))).id
    })
}
