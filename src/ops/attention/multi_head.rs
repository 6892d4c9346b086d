//! The contrib operators `Attention`, which includes the QKV projection, and `MultiHeadAttention`, which does not.

use super::decomposition::{Attention, pad_to_length};
use super::heads::{HeadLayout, Heads, arange};
use super::{F32_AND_HALVES, optional_pair, refuse_inputs};
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::{ANY, expect, expect_rank};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Attention", 1, microsoft_attention)
        .types(F32_AND_HALVES)
        .inputs(2, 7)
        .outputs(2)
        .same_type_inputs(3)
        .domain(MICROSOFT),
    Schema::decomposed("MultiHeadAttention", 1, multi_head_attention)
        .types(F32_AND_HALVES)
        .inputs(1, 10)
        .outputs(4)
        .same_type_inputs(4)
        .domain(MICROSOFT),
];

fn microsoft_attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    attention_with_projection(node, |weights, sizes| {
        // Splitting the weights rather than the projection's result leaves no Split to do at run time.
        call!(3 of Split(weights, sizes), axis = 1).into_iter().map(|part| call!(MatMul(node.input(0), part))).collect()
    })
}

/// `Attention`, where `project(weights, sizes)` multiplies the input by the weights and splits it into Q, K and V.
pub fn attention_with_projection<'a>(
    node: &Decomposition<'a>,
    project: impl FnOnce(Wire<'a>, Wire<'a>) -> Vec<Wire<'a>>,
) -> Result<Vec<Wire<'a>>> {
    node.check_default(&["do_rotary"], 0i64)?;
    node.ignore(&["rotary_embedding_dim"]);
    let (heads, weights) = (node.positive("num_heads", None)?, expect_rank(node.input(1), "weights", 2));
    let sizes = match node.list::<i64>("qkv_hidden_sizes")?[..] {
        [] => [weights.dim(1) / 3.0; 3],
        [queries, keys, values] => [queries, keys, values].map(|size| node.body.list(&[size])),
        ref sizes => bail!(InvalidModel, "qkv_hidden_sizes must be three sizes, not {sizes:?}"),
    };
    let sizes = node.body.concat(&sizes, 0);
    let (projections, biases) = (project(weights, sizes), node.optional(2).map(|bias| split_qkv_bias(bias, sizes)));
    let operands =
        [0, 1, 2].map(|part| Heads::split(projections[part].plus(biases.map(|biases| biases[part])), "input", heads));
    let is_shared = node.get_or("past_present_share_buffer", false)?;
    let past = node.optional(4).map(|past| {
        let past = expect(past, "past", &[node.body.list(&[2, ANY, ANY, ANY, ANY])]);
        Past { caches: [0, 1].map(|half| call!(Gather(past, half))), filled: node.optional(6).filter(|_| is_shared) }
    });
    let lacks_length = is_shared && past.is_some_and(|past| past.filled.is_none());
    ensure!(!lacks_length, InvalidModel, "past_present_share_buffer needs past_sequence_length");
    let (attention, presents) = attention(node, operands, past, [node.optional(3), node.optional(5)])?;
    let present = (node.outputs > 1)
        .then(|| node.body.concat(&presents.map(|heads| heads.to(HeadLayout::Bhsd).wire.unsqueeze([0])), 0));
    Ok([attention.output()].into_iter().chain(present).collect())
}

/// The KV cache of earlier tokens, in BHSD.
#[derive(Clone, Copy)]
struct Past<'a> {
    caches: [Wire<'a>; 2],
    /// The number of rows in use, if the caches have a fixed capacity.
    filled: Option<Wire<'a>>,
}

impl<'a> Past<'a> {
    /// The past sequence length, as a one-element list.
    fn length(self) -> Wire<'a> {
        self.filled.map_or_else(|| self.caches[0].dim(2), |filled| filled.cast(DType::I64).reshape([1]))
    }

    /// Appends rows to the key cache (0) or the value cache (1). Returns the rows in use, and the whole cache.
    fn extended(self, cache: usize, new: Heads<'a>) -> [Heads<'a>; 2] {
        if self.filled.is_none() {
            return [new.with_past(Some(self.caches[cache])); 2];
        }
        let (length, cache) = (self.length(), self.caches[cache]);
        let present = call!(TensorScatter(cache, new.to(HeadLayout::Bhsd).wire, call!(Expand(length, cache.dim(0)))));
        [present.slice(2, [0], length + new.length()), present].map(|wire| Heads { wire, layout: HeadLayout::Bhsd })
    }
}

fn split_qkv_bias<'a>(bias: Wire<'a>, sizes: Wire<'a>) -> [Wire<'a>; 3] {
    let parts = call!(3 of Split(expect_rank(bias, "bias", 1), sizes));
    [parts[0], parts[1], parts[2]]
}

fn multi_head_attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    refuse_inputs(node, &[(9, "cache_indirection")])?;
    let heads = node.positive("num_heads", None)?;
    let inputs @ [query, key, value] = unpack_qkv(node, heads)?;
    let biases = node.optional(3).map(|bias| {
        let hidden = query.dim(-1);
        split_qkv_bias(bias, node.body.concat(&[hidden, hidden, bias.dim(0) - hidden * 2.0], 0))
    });
    let split = |part: usize, name| Heads::split(inputs[part].plus(biases.map(|biases| biases[part])), name, heads);
    let operands = match key.rank()? {
        // Keys and values of rank 4 come from a cache, so their bias has already been added.
        4 => [split(0, "query"), Heads::bhsd(key, "key"), Heads::bhsd(value, "value")],
        _ => [split(0, "query"), split(1, "key"), split(2, "value")],
    };
    let past =
        optional_pair(node, [6, 7], "past_key and past_value")?.map(|caches| Past { caches, filled: node.optional(8) });
    let (attention, presents) = attention(node, operands, past, [node.optional(4), node.optional(5)])?;
    let presents = presents.into_iter().take(node.outputs.saturating_sub(1));
    let scores = (node.outputs > 3).then(|| call!(Max(attention.scores().masked, query.like(f32::MIN.into()))));
    let presents = presents.map(|heads| heads.to(HeadLayout::Bhsd).wire);
    Ok([attention.output()].into_iter().chain(presents).chain(scores).collect())
}

/// The query, key and value. They may come as a packed KV or a packed QKV input.
fn unpack_qkv<'a>(node: &Decomposition<'a>, heads: usize) -> Result<[Wire<'a>; 3]> {
    let check =
        |packed, name, parts: i64| expect(packed, name, &[node.body.list(&[ANY, ANY, heads as i64, parts, ANY])]);
    let part = |packed: Wire<'a>, part: i64| call!(Gather(packed, part), axis = 3).reshape([0, 0, -1]);
    Ok(match (node.input(0), node.optional(1), node.optional(2)) {
        (query, Some(key), Some(value)) => [query, key, value],
        (query, Some(packed), None) => {
            let packed = check(packed, "without a value, the key", 2);
            [query, part(packed, 0), part(packed, 1)]
        }
        (packed, None, None) => {
            let packed = check(packed, "without a key, the query", 3);
            [0, 1, 2].map(|index| part(packed, index))
        }
        (_, None, Some(_)) => bail!(InvalidModel, "it has a value but no key"),
    })
}

/// Builds the attention that both operators share. Also returns the present keys and values.
fn attention<'a>(
    node: &Decomposition<'a>,
    [queries, keys, values]: [Heads<'a>; 3],
    past: Option<Past<'a>>,
    [padding, bias]: [Option<Wire<'a>>; 2],
) -> Result<(Attention<'a>, [Heads<'a>; 2])> {
    let [[keys, present_keys], [values, present_values]] =
        [(0, keys), (1, values)].map(|(cache, new)| past.map_or([new; 2], |past| past.extended(cache, new)));
    let operands = [queries, keys, values];
    let mut attention = Attention::new(operands, node.get("scale")?.filter(|&scale: &f32| scale != 0.0));
    let (filter, total) = (node.get_or("mask_filter_value", -10000f32)?, attention.keys.length());
    let padding = padding.map(|mask| key_padding_mask(mask, queries.dims()[0], total)).transpose()?;
    let padding = padding.map(|kept| call!(Where(kept, node.body.scalar(0f32), node.body.scalar(filter))));
    attention.mask = padding.map(|padding| padding.plus(bias)).or(bias);
    if node.get_or("unidirectional", false)? {
        let counts = attention.query_indices() + 1.0;
        let end = counts.plus(past.map(Past::length));
        // The last query sees every key, even where the new keys outnumber the queries.
        attention.end_at(call!(Where(call!(Equal(counts, queries.length())), total, end)));
    }
    Ok((attention, [present_keys, present_values]))
}

/// Converts any of ONNX Runtime's padding mask formats to a boolean mask of the keys to keep.
fn key_padding_mask<'a>(mask: Wire<'a>, batch: Wire<'a>, keys: Wire<'a>) -> Result<Wire<'a>> {
    ensure!(Types::INTEGERS.has(mask.dtype()), TypeMismatch, "the mask must be of integers, not {}", mask.dtype());
    match mask.rank()? {
        1 => {
            // In a list of 3 × batch + 2, the ends are followed by the query and key offsets of each sequence in the
            // flattened batch. Those are ignored, since the dims imply them.
            let has_offsets = call!(Equal(mask.dim(0), batch * 3.0 + 2.0));
            let mask = mask.slice(0, [0], call!(Where(has_offsets, batch, mask.dim(0))));
            // The ends of the sequences, and perhaps their starts.
            let (two, keys) = (mask.body.list(&[2i64]), arange(keys));
            let bounds = mask.cast(DType::I64).reshape_to(&[mask.body.list(&[-1i64]), batch]);
            let bounds = expect(pad_to_length(bounds, 0, two, 0.0), "the mask of ends and starts", &[two, batch]);
            let [end, start] = [0, 1].map(|row| call!(Gather(bounds, row)).unsqueeze([1, 2, 3]));
            Ok(call!(And(call!(LessOrEqual(start, keys)), call!(Less(keys, end)))))
        }
        2 => Ok(call!(Less(mask.like(0.0), mask)).unsqueeze([1, 2])),
        3 => Ok(call!(Less(mask.like(0.0), mask)).unsqueeze([1])),
        rank => bail!(Unsupported, "a mask of {rank} dims is not supported"),
    }
}
