//! ONNX Runtime's layer normalizations, with the sums that it fuses into them.

use super::heads::count_to;
use super::{SINGLES, pair};
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::{expect, expect_rank};
use crate::ops::prelude::*;

/// Its statistics are `f32` whatever its input is, so it sees to the types itself.
const fn with_statistics(schema: Schema) -> Schema {
    schema.role(Role::Converts).of(Types::FLOATS)
}

pub const SCHEMAS: &[Schema] = &[
    with_statistics(Schema::decomposed("SimplifiedLayerNormalization", 1, simplified)).inputs(2, 2).outputs(2).alike(1),
    with_statistics(Schema::decomposed("SkipLayerNormalization", 1, |node| skip(node, true)))
        .inputs(3, 5)
        .outputs(4)
        .within(MICROSOFT),
    with_statistics(Schema::decomposed("SkipSimplifiedLayerNormalization", 1, |node| skip(node, false)))
        .inputs(3, 4)
        .outputs(4)
        .within(MICROSOFT),
    Schema::decomposed("EmbedLayerNormalization", 1, embed)
        .role(Role::Converts)
        .of(Types::INTEGERS)
        .inputs(1, 9)
        .outputs(3)
        .alike(2)
        .within(MICROSOFT),
];

const DEFAULT_EPSILON: f32 = 1e-12;

fn inverse_root_mean_square<'a>(x: Wire<'a>, axes: Wire<'a>, epsilon: f32) -> Wire<'a> {
    call!(Reciprocal(call!(Sqrt(call!(ReduceMean(x * x, axes)) + f64::from(epsilon)))))
}

fn simplified<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([x, scale], axis, epsilon) = (node.first(), node.get_or::<i64>("axis", -1)?, node.get_or("epsilon", 1e-5f32)?);
    let mut outputs = vec![call!(RMSNormalization(x, scale), axis = axis, epsilon = epsilon)];
    let stash_type = node.dtype("stash_type")?.unwrap_or(DType::F32);
    if node.outputs > 1 {
        let axes = if axis < 0 { call!(Range(node.body.scalar(axis), 0, 1)) } else { x.axes_from(axis) };
        outputs.push(inverse_root_mean_square(x.cast(stash_type), axes, epsilon));
    }
    Ok(outputs)
}

fn skip<'a>(node: &Decomposition<'a>, centred: bool) -> Result<Vec<Wire<'a>>> {
    let (dtype, epsilon) = (node.input(0).dtype(), node.get_or("epsilon", DEFAULT_EPSILON)?);
    let widened = |wire: Wire<'a>| if dtype == DType::F64 { wire } else { wire.cast(DType::F32) };
    let ([x, skip, scale], [fourth, fifth]) =
        (node.first().map(widened), [3, 4].map(|input| node.optional(input).map(widened)));
    let (shift, bias) = if centred { (fourth, fifth) } else { (None, fourth) };
    // In this order, the product before it can take over both sums.
    let sum = x.plus(bias) + skip;
    let mut outputs = if centred {
        call!(3 of LayerNormalization(sum, scale, shift), epsilon = epsilon)
    } else {
        let inverse = inverse_root_mean_square(sum.cast(DType::F32), node.body.list(&[-1i64]), epsilon);
        vec![call!(RMSNormalization(sum, scale), epsilon = epsilon), call!(ConstantOfShape(inverse.shape())), inverse]
    };
    outputs[0] = outputs[0].cast(dtype);
    outputs.push(sum.cast(dtype));
    Ok(outputs)
}

fn embed<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [Some(words), Some(places), Some(scale), Some(shift)] = [2, 3, 5, 6].map(|input| node.optional(input)) else {
        bail!(InvalidModel, "word_embedding, position_embedding, gamma or beta is missing")
    };
    ensure!(SINGLES.has(words.dtype()), Unsupported, "embeddings of {} are not supported", words.dtype());
    node.ignore(&["mask_index_type"]);
    let ids = expect_rank(node.input(0), "input_ids", 2);
    let look_up = |table, name, ids| call!(Gather(expect_rank(table, name, 2), ids));
    let segments = pair(node, [1, 4], "segment_ids and segment_embedding")?;
    let segments = segments.map(|[ids, table]| look_up(table, "segment_embedding", ids));
    let places = look_up(places, "position_embedding", node.optional(8).unwrap_or_else(|| count_to(ids.dim(1))));
    let sum = (look_up(words, "word_embedding", ids) + places).plus(segments);
    let lengths = match node.optional(7) {
        Some(mask) => {
            let kept = call!(Equal(expect(mask, "mask", &[ids.shape()]), mask.like(1.0)));
            call!(ReduceSum(kept.cast(DType::I32), [1]), keepdims = false)
        }
        None => call!(Expand(node.body.scalar(0i32), ids.dim(0))),
    };
    Ok(vec![
        call!(LayerNormalization(sum, scale, shift), epsilon = node.get_or("epsilon", DEFAULT_EPSILON)?),
        lengths,
        sum,
    ])
}
