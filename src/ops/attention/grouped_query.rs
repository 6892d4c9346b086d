//! The contrib operator `GroupQueryAttention`. Its KV cache may have spare capacity, or hold only a sliding window.
//!
//! A node without new keys and values attends to a KV cache that it shares with another layer.

use super::decomposition::{Attention, pad_to_length, per_batch};
use super::extend_cache::ExtendCache;
use super::heads::{HeadLayout, Heads, arange};
use super::paged::PagedAttention;
use super::rotary::apply_rotary;
use super::window_cache::WindowCache;
use super::{F32_AND_HALVES, optional_pair, refuse_inputs};
use crate::graph::{Attribute, Node, VariableId};
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::{ANY, expect};
use crate::ops::prelude::*;

/// A `GroupQueryAttention` of a generator. In place of its caches and lengths, it has the position of each token.
const PAGED_GROUP_QUERY_ATTENTION: &str = "PagedGroupQueryAttention";
const PAST: [usize; 2] = [3, 4];
const POSITIONS: usize = 9;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("GroupQueryAttention", 1, group_query_attention)
        .types(F32_AND_HALVES)
        .inputs(1, 17)
        .outputs(4)
        .same_type_inputs(5)
        .domain(MICROSOFT),
    Schema::decomposed(PAGED_GROUP_QUERY_ATTENTION, 1, paged_group_query_attention)
        .types(F32_AND_HALVES)
        .inputs(1, 17)
        .same_type_inputs(3)
        .domain(PRIVATE),
];

fn group_query_attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    refuse_unsupported(node)?;
    let (Some(seqlens_k), Some(total)) = (node.optional(5), node.optional(6)) else {
        bail!(InvalidModel, "seqlens_k or total_sequence_length is missing")
    };
    let [queries, keys, values] = operands(node)?;
    let [batch, heads, length, _] = queries.dims();
    // Some exporters give `seqlens_k` as a column.
    let ends = per_batch(seqlens_k.reshape([-1]), "seqlens_k", batch) + 1.0;
    // The first prompt may be padded, so `length` can exceed `ends`.
    let starts = call!(Max(ends - length, 0));

    let [queries, mut keys] = with_rotary(node, [queries, keys], || match node.optional(POSITIONS) {
        Some(given) => {
            // For the first prompt, only the first position ID is read, and the rest count up from it.
            let counted = call!(Gather(given.reshape([-1]), 0)) + arange(length);
            call!(Where(call!(Equal(length, total.cast(DType::I64))), counted, given))
        }
        None => call!(Squeeze(starts, [2, 3])) + arange(length),
    })?;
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
        wire: node
            .body
            .apply(ExtendCache(HeadLayout::Bhsd), &[Some(new.wire), Some(ends), Some(capacity), node.optional(past)]),
        layout: HeadLayout::Bhsd,
    });

    let mut attention = Attention::new([queries, keys, values], node.get("scale")?.filter(|&scale: &f32| scale != 0.0));
    attention.softcap = node.get_or("softcap", 0f32)?.max(0.0);
    attention.mask = node.optional(10).map(|bias| match &window_cache {
        Some(cache) => cache.bias_of_rows(bias, keys.length()),
        None => pad_to_length(bias, -1, keys.length(), f64::NEG_INFINITY),
    });
    attention.sinks = sinks(node, heads)?;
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

fn refuse_unsupported(node: &Decomposition) -> Result<()> {
    refuse_inputs(node, &[(12, "k_scale"), (13, "v_scale"), (16, "query_seqlens")])?;
    node.check_default(&["kv_cache_bit_width", "qk_output"], 0i64)?;
    node.choice("k_quant_type", &[("NONE", ())]).and(node.choice("v_quant_type", &[("NONE", ())]))
}

fn sinks<'a>(node: &Decomposition<'a>, heads: Wire<'a>) -> Result<Option<Wire<'a>>> {
    let smooth = node.get_or("smooth_softmax", 0i64)? == 1;
    Ok(node.optional(11).or_else(|| smooth.then(|| call!(ConstantOfShape(heads)))))
}

/// If `node` is a causal `GroupQueryAttention` with a cache and no bias: the same on a paged cache, and the past key and
/// value that it no longer reads.
pub fn with_paged_cache(node: &Node, positions: VariableId) -> Option<(Node, [VariableId; 2])> {
    let input = |input: usize| node.inputs.get(input).copied().flatten();
    let is_causal = matches!(node.attributes.get("causal"), None | Some(Attribute::Int(1)));
    let is_plain = is_causal && input(10).is_none() && node.outputs.len() == 3;
    (node.domain == MICROSOFT && node.op_type == "GroupQueryAttention" && is_plain).then_some(())?;
    let (past, mut paged) = ([input(PAST[0])?, input(PAST[1])?], node.clone());
    (paged.domain, paged.op_type, paged.opset) = (PRIVATE.into(), PAGED_GROUP_QUERY_ATTENTION.into(), 1);
    paged.inputs.resize(paged.inputs.len().max(POSITIONS + 1), None);
    paged.inputs[PAST[0]..7].fill(None);
    paged.inputs[POSITIONS].get_or_insert(positions);
    paged.outputs.truncate(1);
    Some((paged, past))
}

fn paged_group_query_attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    refuse_unsupported(node)?;
    node.ignore(&["causal", "sliding_window_cache"]);
    let [queries, keys, values] = operands(node)?;
    let [queries, keys] = with_rotary(node, [queries, keys], || node.input(POSITIONS))?;
    let attention = PagedAttention {
        cache: None,
        scale: node.get("scale")?.filter(|&scale: &f32| scale != 0.0),
        softcap: node.get_or("softcap", 0f32)?.max(0.0),
        is_causal: true,
        window: usize::try_from(node.get_or("local_window_size", -1i64)?).ok(),
        is_f16: node.get_or("is_f16", false)?,
    };
    let inputs =
        [Some(queries.wire), Some(keys.wire), Some(values.wire), None, None, None, sinks(node, queries.dims()[1])?];
    Heads { wire: node.body.apply(attention, &inputs), ..queries }.merged().done()
}

/// Adds a check that the new keys have this sequence length.
fn with_length<'a>(keys: Heads<'a>, length: Wire<'a>) -> Heads<'a> {
    let any = length.body.list(&[ANY]);
    Heads { wire: expect(keys.wire, "by token, the key", &[any, length, any, any]), ..keys }
}

/// Applies rotary embeddings to the new queries and keys, if `do_rotary` is set.
fn with_rotary<'a>(
    node: &Decomposition<'a>,
    [queries, keys]: [Heads<'a>; 2],
    positions: impl FnOnce() -> Wire<'a>,
) -> Result<[Heads<'a>; 2]> {
    let (interleaved, length) = (node.get_or("rotary_interleaved", false)?, queries.length());
    if !node.get_or("do_rotary", false)? {
        return Ok([queries, keys]);
    }
    let tables = optional_pair(node, [7, 8], "cos_cache and sin_cache")?;
    let tables = tables.ok_or_else(|| error!(InvalidModel, "do_rotary needs cos_cache and sin_cache"))?;
    let positions = positions();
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
