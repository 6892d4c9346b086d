//! The standard ONNX `Attention` operator.

use super::decomposition::{Attention, pad_to_length, per_batch};
use super::heads::{HeadLayout, Heads};
use super::optional_pair;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::decomposed("Attention", 23, attention)
    .role(Role::Converts)
    .types(Types::FLOATS)
    .inputs(3, 7)
    .outputs(4)
    .same_type_inputs(2)];

fn attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (past, lengths) = (optional_pair(node, [4, 5], "past_key and past_value")?, node.optional(6));
    ensure!(past.is_none() || lengths.is_none(), InvalidModel, "nonpad_kv_seqlen cannot be given with past_key");
    let [queries, keys, values] = operands(node)?;
    let (keys, values) = (keys.with_past(node.optional(4)), values.with_past(node.optional(5)));
    let (dtype, precision) = (queries.wire.dtype(), node.dtype("softmax_precision")?.unwrap_or(DType::F32));
    ensure!(Types::FLOATS.has(precision), InvalidModel, "softmax_precision cannot be {precision}");
    ensure!(Types::FLOATS.has(values.wire.dtype()), TypeMismatch, "V cannot be {}", values.wire.dtype());
    let compute_type = if [dtype, precision].contains(&DType::F64) { DType::F64 } else { DType::F32 };

    let widened = [queries, keys, values].map(|heads| Heads { wire: heads.wire.cast(compute_type), ..heads });
    let mut attention = Attention::new(widened, node.get("scale")?);
    attention.softcap = node.get_or("softcap", 0f32)?.max(0.0);
    attention.mask = node.optional(3).map(|mask| {
        let mask = if mask.dtype() == DType::Bool {
            call!(Where(mask, node.body.scalar(0f32), node.body.scalar(f32::NEG_INFINITY)))
        } else {
            mask
        };
        let scalar = mask.fact().rank() == Some(0);
        if node.opset < 24 || scalar {
            mask.cast(compute_type)
        } else {
            pad_to_length(mask.cast(compute_type), -1, keys.length(), f64::NEG_INFINITY)
        }
    });
    attention.end = lengths.map(|lengths| per_batch(lengths, "nonpad_kv_seqlen", queries.dims()[0]));
    let offset = attention.end.map(|end| end - queries.length()).or(past.map(|[keys, _]| keys.dim(2)));
    let positions = attention.query_indices().plus(offset);
    attention.first = window(node, "left_window_size")?.map(|size| positions - size);
    let (right, causal) = (window(node, "right_window_size")?, node.get_or("is_causal", false)?);
    if let Some(size) = causal.then_some(0.0).or(right) {
        attention.end_at(positions + (size + 1.0));
    }

    let mode = node.get_or("qk_matmul_output_mode", 0usize)?;
    ensure!(mode <= 3, InvalidModel, "qk_matmul_output_mode cannot be {mode}");
    let scores = (node.outputs > 3).then(|| attention.scores());
    let output = scores.as_ref().map_or_else(|| attention.output(), |scores| attention.output_from(scores.weights));
    let presents =
        [keys, values].into_iter().take(node.outputs.saturating_sub(1)).map(|heads| heads.to(HeadLayout::Bhsd).wire);
    let qk_output =
        scores.map(|scores| [scores.scaled, scores.capped, scores.masked, scores.weights][mode].cast(dtype));
    Ok([output.cast(dtype)].into_iter().chain(presents).chain(qk_output).collect())
}

fn operands<'a>(node: &Decomposition<'a>) -> Result<[Heads<'a>; 3]> {
    let [queries, keys, values] = node.first();
    if queries.fact().rank().map_or(node.raw("q_num_heads").is_some(), |rank| rank == 3) {
        let (heads, kv_heads) = (node.positive("q_num_heads", None)?, node.positive("kv_num_heads", None)?);
        return Ok([
            Heads::split(queries, "Q", heads),
            Heads::split(keys, "K", kv_heads),
            Heads::split(values, "V", kv_heads),
        ]);
    }
    // Exporters set the head counts even where the dims already give them.
    node.ignore(&["q_num_heads", "kv_num_heads"]);
    Ok([Heads::bhsd(queries, "Q"), Heads::bhsd(keys, "K"), Heads::bhsd(values, "V")])
}

/// The sliding window size on one side of a query; `None` if unbounded.
fn window(node: &Decomposition, name: &str) -> Result<Option<f64>> {
    let size = node.get_or(name, -1i64)?;
    ensure!(size >= -1, InvalidModel, "the attribute {name:?} cannot be {size}");
    Ok((0..crate::limits::MAX_ELEMENTS as i64).contains(&size).then_some(size as f64))
}
