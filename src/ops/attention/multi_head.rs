//! Microsoft's `Attention`, which projects its own input, and `MultiHeadAttention`, which does not.

use super::formula::{Attention, padded};
use super::heads::{Heads, Order, count_to};
use super::{SINGLES, pair, refuse_inputs, refuse_switches};
use crate::ops::layout::{ANY, expect, expect_rank};
use crate::ops::prelude::*;
use crate::ops::registry::MICROSOFT;

pub const SCHEMAS: &[Schema] = &[
    Schema::expanded("Attention", 1, projected).of(SINGLES).inputs(2, 7).outputs(2).alike(3).within(MICROSOFT),
    Schema::expanded("MultiHeadAttention", 1, multi_head)
        .of(SINGLES)
        .inputs(1, 10)
        .outputs(4)
        .alike(4)
        .within(MICROSOFT),
];

fn projected<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    refuse_switches(e, &["do_rotary", "past_present_share_buffer"])?;
    e.ignore(&["rotary_embedding_dim"]);
    let (heads, weights) = (e.positive("num_heads", None)?, expect_rank(e.input(1), "weights", 2));
    let sizes = match e.list::<i64>("qkv_hidden_sizes")?[..] {
        [] => [weights.dim(1) / 3.0; 3],
        [queries, keys, values] => [queries, keys, values].map(|size| e.body.list(&[size])),
        ref sizes => bail!(InvalidModel, "qkv_hidden_sizes must be three sizes, not {sizes:?}"),
    };
    // Three products of the split weights leave nothing to be split in a run.
    let sizes = e.body.concat(&sizes, 0);
    let (weights, biases) =
        (call!(3 of Split(weights, sizes), axis = 1), e.optional(2).map(|bias| thirds(bias, sizes)));
    let operands = [0, 1, 2].map(|part| {
        let projection = call!(MatMul(e.input(0), weights[part])).plus(biases.map(|biases| biases[part]));
        Heads::split(projection, "input", heads)
    });
    let past = e.optional(4).map(|past| {
        let past = expect(past, "past", &[e.body.list(&[2, ANY, ANY, ANY, ANY])]);
        [0, 1].map(|half| call!(Gather(past, half)))
    });
    let attention = attention(e, operands, past, [e.optional(3), e.optional(5)])?;
    let present = (e.outputs > 1).then(|| {
        e.body.concat(&[attention.keys, attention.values].map(|heads| heads.to(Order::ByHead).wire.unsqueeze([0])), 0)
    });
    Ok([attention.output()].into_iter().chain(present).collect())
}

fn thirds<'a>(bias: Wire<'a>, sizes: Wire<'a>) -> [Wire<'a>; 3] {
    let parts = call!(3 of Split(expect_rank(bias, "bias", 1), sizes));
    [parts[0], parts[1], parts[2]]
}

fn multi_head<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    refuse_inputs(e, &[(8, "past_sequence_length"), (9, "cache_indirection")])?;
    let (heads, query) = (e.positive("num_heads", None)?, e.input(0));
    let (Some(key), Some(value)) = (e.optional(1), e.optional(2)) else {
        bail!(Unsupported, "keys and values that are packed into one input are not supported")
    };
    let biases = e.optional(3).map(|bias| {
        let hidden = query.dim(-1);
        thirds(bias, e.body.concat(&[hidden, hidden, bias.dim(0) - hidden * 2.0], 0))
    });
    let split = |part: usize, name| Heads::split(e.input(part).plus(biases.map(|biases| biases[part])), name, heads);
    let operands = match key.rank()? {
        // These come from a cache, and have had their bias.
        4 => [split(0, "query"), Heads::by_head(key, "key"), Heads::by_head(value, "value")],
        _ => [split(0, "query"), split(1, "key"), split(2, "value")],
    };
    let attention =
        attention(e, operands, pair(e, [6, 7], "past_key and past_value")?, [e.optional(4), e.optional(5)])?;
    let presents = [attention.keys, attention.values].into_iter().take(e.outputs.saturating_sub(1));
    let scores = (e.outputs > 3).then(|| call!(Max(attention.scores().masked, query.like(f32::MIN.into()))));
    Ok([attention.output()]
        .into_iter()
        .chain(presents.map(|heads| heads.to(Order::ByHead).wire))
        .chain(scores)
        .collect())
}

fn attention<'a>(
    e: &Expansion<'a>,
    [queries, keys, values]: [Heads<'a>; 3],
    past: Option<[Wire<'a>; 2]>,
    [padding, bias]: [Option<Wire<'a>>; 2],
) -> Result<Attention<'a>> {
    let operands = [queries, keys.after(past.map(|past| past[0])), values.after(past.map(|past| past[1]))];
    let mut attention = Attention::new(operands, e.get("scale")?.filter(|&scale: &f32| scale != 0.0));
    let (filter, total) = (e.or("mask_filter_value", -10000f32)?, attention.keys.length());
    let padding = padding.map(|mask| kept_keys(mask, queries.dims()[0], total)).transpose()?;
    let padding = padding.map(|kept| call!(Where(kept, e.body.scalar(0f32), e.body.scalar(filter))));
    attention.mask = padding.map(|padding| padding.plus(bias)).or(bias);
    if e.or("unidirectional", false)? {
        let counts = attention.query_numbers() + 1.0;
        let end = counts.plus(past.map(|past| past[0].dim(2)));
        // The last query sees every key, even where the new keys outnumber the queries.
        attention.end_at(call!(Where(call!(Equal(counts, queries.length())), total, end)));
    }
    Ok(attention)
}

/// Which scores a mask of any of the kinds keeps.
fn kept_keys<'a>(mask: Wire<'a>, batch: Wire<'a>, keys: Wire<'a>) -> Result<Wire<'a>> {
    ensure!(Types::INTEGERS.has(mask.dtype()), TypeMismatch, "the mask must be of integers, not {}", mask.dtype());
    match mask.rank()? {
        1 => {
            // The ends of the sequences, and perhaps their starts.
            let (two, keys) = (mask.body.list(&[2i64]), count_to(keys));
            let bounds = mask.cast(DType::I64).reshape_to(&[mask.body.list(&[-1i64]), batch]);
            let bounds = expect(padded(bounds, 0, two, 0.0), "the mask of ends and starts", &[two, batch]);
            let [end, start] = [0, 1].map(|row| call!(Gather(bounds, row)).unsqueeze([1, 2, 3]));
            Ok(call!(And(call!(LessOrEqual(start, keys)), call!(Less(keys, end)))))
        }
        2 => Ok(call!(Less(mask.like(0.0), mask)).unsqueeze([1, 2])),
        3 => Ok(call!(Less(mask.like(0.0), mask)).unsqueeze([1])),
        rank => bail!(Unsupported, "a mask of {rank} dims is not supported"),
    }
}
