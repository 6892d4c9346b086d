//! The contrib operator `GroupQueryAttention`. Its KV cache may have spare capacity, or hold only a sliding window.
//!
//! A node without new keys and values attends to a KV cache that it shares with another layer.

use super::decomposition::{Attention, pad_to_length, per_batch};
use super::heads::{HeadLayout, HeadStrides, Heads, arange};
use super::rotary::apply_rotary;
use super::window_cache::WindowCache;
use super::{F32_AND_HALVES, optional_pair, refuse_inputs};
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::{ANY, expect};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("GroupQueryAttention", 1, group_query_attention)
        .types(F32_AND_HALVES)
        .inputs(1, 17)
        .outputs(4)
        .same_type_inputs(5)
        .domain(MICROSOFT),
    Schema::native("ExtendCache", 1, |_| plain(infer_extend_cache, extend_cache))
        .types(Types::F32)
        .inputs(3, 4)
        .same_type_inputs(1)
        .domain(PRIVATE),
];

fn group_query_attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    refuse_inputs(node, &[(12, "k_scale"), (13, "v_scale"), (16, "query_seqlens")])?;
    node.check_default(&["kv_cache_bit_width", "qk_output"], 0i64)?;
    node.choice("k_quant_type", &[("NONE", ())]).and(node.choice("v_quant_type", &[("NONE", ())]))?;
    let (Some(seqlens_k), Some(total)) = (node.optional(5), node.optional(6)) else {
        bail!(InvalidModel, "seqlens_k or total_sequence_length is missing")
    };
    let [queries, keys, values] = operands(node)?;
    let [batch, heads, length, _] = queries.dims();
    // Some exporters give `seqlens_k` as a column.
    let ends = per_batch(seqlens_k.reshape([-1]), "seqlens_k", batch) + 1.0;
    // The first prompt may be padded, so `length` can exceed `ends`.
    let starts = call!(Max(ends - length, 0));

    let [queries, mut keys] = with_rotary(node, [queries, keys], starts, total)?;
    let (causal, window) = (node.get_or("causal", true)?, node.get_or("local_window_size", -1i64)?);
    ensure!(causal || window < 0, InvalidModel, "local_window_size needs causal attention");

    let past = optional_pair(node, [3, 4], "past_key and past_value")?;
    let mut window_cache = None;
    // From here on, `starts` and `ends` count rows of the cache.
    let (mut starts, mut ends, mut capacity) = (starts, ends, total);
    if node.get_or("sliding_window_cache", false)? {
        let Some([past_keys, _]) = past.filter(|_| window > 0) else {
            bail!(InvalidModel, "sliding_window_cache needs past_key, past_value and a local_window_size")
        };
        keys = with_length(keys, length);
        let cache = window_cache.insert(WindowCache::new(past_keys, window as usize, [starts, ends]));
        (starts, ends, capacity) = (starts - cache.offset, ends - cache.offset, past_keys.dim(2) + length);
    }
    let [keys, values] = [(keys, 3), (values, 4)].map(|(new, past)| Heads {
        wire: call!(ExtendCache(new.wire, ends, capacity, node.optional(past))),
        layout: HeadLayout::Bhsd,
    });

    let mut attention = Attention::new([queries, keys, values], node.get("scale")?.filter(|&scale: &f32| scale != 0.0));
    attention.softcap = node.get_or("softcap", 0f32)?.max(0.0);
    attention.mask = node.optional(10).map(|bias| match &window_cache {
        Some(cache) => cache.bias_of_rows(bias, keys.length()),
        None => pad_to_length(bias, -1, keys.length(), f64::NEG_INFINITY),
    });
    let smooth = node.get_or("smooth_softmax", 0i64)? == 1;
    attention.sinks = node.optional(11).or_else(|| smooth.then(|| call!(ConstantOfShape(heads))));
    attention.end_at(ends);
    if causal {
        let end = attention.query_indices() + starts + 1.0;
        attention.first = (window >= 0).then(|| end - node.body.scalar(window));
        attention.end_at(end);
    }
    let presents = [(keys, 3), (values, 4)].map(|(extended, past)| {
        window_cache.as_ref().map_or(extended.wire, |cache| cache.present(extended.wire, node.input(past)))
    });
    Ok([attention.output()].into_iter().chain(presents).collect())
}

/// Adds a check that the new keys have this sequence length.
fn with_length<'a>(keys: Heads<'a>, length: Wire<'a>) -> Heads<'a> {
    let any = length.body.list(&[ANY]);
    Heads { wire: expect(keys.wire, "by token, the key", &[any, length, any, any]), ..keys }
}

/// Applies rotary embeddings to the new queries and keys, if `do_rotary` is set. The first query is at position
/// `starts`.
fn with_rotary<'a>(
    node: &Decomposition<'a>,
    [queries, keys]: [Heads<'a>; 2],
    starts: Wire<'a>,
    total: Wire<'a>,
) -> Result<[Heads<'a>; 2]> {
    let (interleaved, length) = (node.get_or("rotary_interleaved", false)?, queries.length());
    if !node.get_or("do_rotary", false)? {
        return Ok([queries, keys]);
    }
    let tables = optional_pair(node, [7, 8], "cos_cache and sin_cache")?;
    let tables = tables.ok_or_else(|| error!(InvalidModel, "do_rotary needs cos_cache and sin_cache"))?;
    let positions = match node.optional(9) {
        Some(given) => {
            // For the first prompt, only the first position ID is read, and the rest count up from it.
            let counted = call!(Gather(given.reshape([-1]), 0)) + arange(length);
            call!(Where(call!(Equal(length, total.cast(DType::I64))), counted, given))
        }
        None => call!(Squeeze(starts, [2, 3])) + arange(length),
    };
    let key_positions = if keys.wire.known_dim(1) == queries.wire.known_dim(1) {
        positions
    } else {
        // There is one new key per query, or none if the cache is shared with another layer.
        positions.slice(1, [0], call!(Min(keys.length(), [1])) * length)
    };
    Ok([(queries, positions), (keys, key_positions)]
        .map(|(heads, ids)| apply_rotary(heads, tables, Some(ids), interleaved)))
}

/// The new queries, keys and values, in BSHD.
fn operands<'a>(node: &Decomposition<'a>) -> Result<[Heads<'a>; 3]> {
    let (heads, kv_heads) = (node.positive("num_heads", None)?, node.positive("kv_num_heads", None)?);
    let mut operands = match optional_pair(node, [1, 2], "key and value")? {
        Some([key, value]) => [
            Heads::split(node.input(0), "query", heads),
            Heads::split(key, "key", kv_heads),
            Heads::split(value, "value", kv_heads),
        ],
        None => {
            let all = Heads::split(node.input(0), "query", heads + 2 * kv_heads);
            let parts = call!(3 of Split(all.wire, [heads, kv_heads, kv_heads].map(|count| count as i64)), axis = 2);
            [0, 1, 2].map(|part| Heads { wire: parts[part], ..all })
        }
    };
    let (scales, epsilon) =
        (optional_pair(node, [14, 15], "q_norm_weight and k_norm_weight")?, node.get_or("qk_norm_epsilon", 1e-6f32)?);
    for (part, name) in ["q_norm_epsilon", "k_norm_epsilon"].into_iter().enumerate() {
        let (epsilon, wire) = (node.get_or(name, epsilon)?, &mut operands[part].wire);
        *wire = scales.map_or(*wire, |scales| call!(RMSNormalization(*wire, scales[part]), epsilon = epsilon));
    }
    Ok(operands)
}

/// `ExtendCache` appends to a KV cache. Its inputs are the new rows in BSHD, the end of the new rows for each batch
/// item, the minimum length of the result, and an optional past cache. Its output holds the past rows, the new rows,
/// and then zeros.
fn infer_extend_cache(inputs: &Facts) -> Inferred<Shapes> {
    let [batch, _, heads, head_size] = inputs.ranked(0)?;
    inputs.expect_dims(1, &[batch.clone(), 1.into(), 1.into(), 1.into()])?;
    inputs.expect_dims(3, &[batch.clone(), heads.clone(), Dim::Unknown, head_size.clone()])?;
    let past = if inputs.has(3) { inputs.ranked::<4>(3)?[2].clone() } else { Dim::Fixed(0) };
    output_dims([batch, heads, (inputs.count(2)? - &past).at_least_zero() + past, head_size])
}

fn extend_cache(cx: &mut Context) -> Result<()> {
    let (new, ends, output) = (cx.values::<f32>(0)?, cx.values::<i64>(1)?, cx.output(0)?);
    let past = cx.optional_values(3)?.unwrap_or_default();
    let past_length = cx.optional(3).map_or(0, |past| past.dims[2]);
    let rows @ HeadStrides { heads, length, head_size, .. } = HeadStrides::new(cx.dims(0), HeadLayout::Bshd);
    let capacity = output.dims[2];
    let max_end = capacity.min(past_length + length);
    ensure!(length <= capacity, InvalidValue, "total_sequence_length is less than the {length} new tokens");
    if let Some(end) = ends.iter().find(|end| !(1..=max_end as i64).contains(end)) {
        bail!(InvalidValue, "seqlens_k asks for {end} tokens, and there are {max_end}");
    }
    cx.parallel().for_each_chunk(output.values::<f32>()?, capacity * head_size, &|start, cache| {
        let index = start / cache.len();
        let (batch, head) = (index / heads, index % heads);
        let (kept, rest) = cache.split_at_mut((ends[batch] as usize).saturating_sub(length) * head_size);
        kept.copy_from_slice(&past[index * past_length * head_size..][..kept.len()]);
        let (added, unused) = rest.split_at_mut(length * head_size);
        for (row, to) in added.chunks_mut(head_size).enumerate() {
            to.copy_from_slice(&new[rows.start(batch, head, row)..][..head_size]);
        }
        unused.fill(0.0);
    });
    Ok(())
}
