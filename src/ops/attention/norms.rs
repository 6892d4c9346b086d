//! ONNX Runtime's layer normalizations, including those fused with a skip connection or with embeddings.

use super::heads::arange;
use super::{F32_AND_HALVES, optional_pair};
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::{expect, expect_rank};
use crate::ops::prelude::*;

/// For an operator whose statistics outputs are `f32` for any input type, and which therefore does its own type
/// conversions.
const fn with_statistics(schema: Schema) -> Schema {
    schema.role(Role::Converts).types(Types::FLOATS)
}

pub const SCHEMAS: &[Schema] = &[
    with_statistics(Schema::decomposed("SimplifiedLayerNormalization", 1, simplified_layer_norm))
        .inputs(2, 2)
        .outputs(2)
        .same_type_inputs(1),
    with_statistics(Schema::decomposed("SkipLayerNormalization", 1, |node| skip_layer_norm(node, true)))
        .inputs(3, 5)
        .outputs(4)
        .domain(MICROSOFT),
    with_statistics(Schema::decomposed("SkipSimplifiedLayerNormalization", 1, |node| skip_layer_norm(node, false)))
        .inputs(3, 4)
        .outputs(4)
        .domain(MICROSOFT),
    Schema::decomposed("EmbedLayerNormalization", 1, embed_layer_norm)
        .role(Role::Converts)
        .types(Types::INTEGERS)
        .inputs(1, 9)
        .outputs(3)
        .same_type_inputs(2)
        .domain(MICROSOFT),
];

const DEFAULT_EPSILON: f32 = 1e-12;

fn inverse_root_mean_square<'a>(x: Wire<'a>, axes: Wire<'a>, epsilon: f32) -> Wire<'a> {
    call!(Reciprocal(call!(Sqrt(call!(ReduceMean(x * x, axes)) + f64::from(epsilon)))))
}

fn simplified_layer_norm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, scale] = node.first();
    let axis = node.get_or::<i64>("axis", -1)?;
    let epsilon = node.get_or("epsilon", 1e-5f32)?;
    let mut outputs = vec![call!(RMSNormalization(x, scale), axis = axis, epsilon = epsilon)];
    let stash_type = node.dtype("stash_type")?.unwrap_or(DType::F32);
    if node.outputs > 1 {
        let axes = if axis < 0 { call!(Range(node.body.scalar(axis), 0, 1)) } else { x.axes_from(axis) };
        outputs.push(inverse_root_mean_square(x.cast(stash_type), axes, epsilon));
    }
    Ok(outputs)
}

fn skip_layer_norm<'a>(node: &Decomposition<'a>, centred: bool) -> Result<Vec<Wire<'a>>> {
    let (dtype, epsilon) = (node.input(0).dtype(), node.get_or("epsilon", DEFAULT_EPSILON)?);
    let widened = |wire: Wire<'a>| if dtype == DType::F64 { wire } else { wire.cast(DType::F32) };
    let [x, skip, scale] = node.first().map(widened);
    let [fourth, fifth] = [3, 4].map(|input| node.optional(input).map(widened));
    let (beta, bias) = if centred { (fourth, fifth) } else { (None, fourth) };
    // In this order, both additions can be fused into the epilogue of a preceding MatMul.
    let sum = x.plus(bias) + skip;
    let mut outputs = if centred {
        call!(3 of LayerNormalization(sum, scale, beta), epsilon = epsilon)
    } else {
        let inverse = inverse_root_mean_square(sum.cast(DType::F32), node.body.list(&[-1i64]), epsilon);
        vec![call!(RMSNormalization(sum, scale), epsilon = epsilon), call!(ConstantOfShape(inverse.shape())), inverse]
    };
    outputs[0] = outputs[0].cast(dtype);
    outputs.push(sum.cast(dtype));
    Ok(outputs)
}

fn embed_layer_norm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [Some(words), Some(positions), Some(scale), Some(beta)] = [2, 3, 5, 6].map(|input| node.optional(input)) else {
        bail!(InvalidModel, "word_embedding, position_embedding, gamma or beta is missing")
    };
    ensure!(F32_AND_HALVES.has(words.dtype()), Unsupported, "embeddings of {} are not supported", words.dtype());
    node.ignore(&["mask_index_type"]);
    let ids = expect_rank(node.input(0), "input_ids", 2);
    let look_up = |table, name, ids| call!(Gather(expect_rank(table, name, 2), ids));
    let segments = optional_pair(node, [1, 4], "segment_ids and segment_embedding")?;
    let segments = segments.map(|[ids, table]| look_up(table, "segment_embedding", ids));
    let positions = look_up(positions, "position_embedding", node.optional(8).unwrap_or_else(|| arange(ids.dim(1))));
    let sum = (look_up(words, "word_embedding", ids) + positions).plus(segments);
    let lengths = match node.optional(7) {
        Some(mask) => {
            let kept = call!(Equal(expect(mask, "mask", &[ids.shape()]), mask.like(1.0)));
            call!(ReduceSum(kept.cast(DType::I32), [1]), keepdims = false)
        }
        None => call!(Expand(node.body.scalar(0i32), ids.dim(0))),
    };
    Ok(vec![
        call!(LayerNormalization(sum, scale, beta), epsilon = node.get_or("epsilon", DEFAULT_EPSILON)?),
        lengths,
        sum,
    ])
}
