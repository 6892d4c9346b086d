//! The sliding-window KV cache of `GroupQueryAttention` with `sliding_window_cache`. It holds only the latest tokens.
//!
//! Tokens are stored in order from row 0. When the cache is full, all but the last `window - 1` rows are evicted at
//! once, so its contents follow from the token count alone. Each step attends to an extended copy that has room for the
//! new rows.

use super::decomposition::pad_to_length;
use super::heads::arange;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::native("EvictedTokens", 1, |reader| built(EvictedTokens { window: reader.positive("window", None)? }))
        .types(Types::of(&[DType::I64]))
        .inputs(2, 2)
        .same_type_inputs(1)
        .domain(PRIVATE),
    Schema::native("TrimCache", 1, |_| plain(infer_trim_cache, trim_cache))
        .types(Types::F32)
        .inputs(4, 4)
        .same_type_inputs(2)
        .domain(PRIVATE),
];

/// The cache during one step. Token counts have the dims `[batch, 1, 1, 1]`.
pub struct WindowCache<'a> {
    /// The number of tokens that were evicted before the step, which is the position of row 0.
    pub offset: Wire<'a>,
    /// The start and end of the extended copy's rows that remain after the step.
    kept: [Wire<'a>; 2],
}

impl<'a> WindowCache<'a> {
    /// For a step that appends the tokens from `starts` up to `ends`.
    pub fn new(past: Wire<'a>, window: usize, [starts, ends]: [Wire<'a>; 2]) -> Self {
        let [offset, evicted] = [starts, ends].map(|tokens| call!(EvictedTokens(tokens, past), window = window));
        WindowCache { offset, kept: [evicted - offset, ends - offset] }
    }

    /// The cache after the step, taken from the extended copy.
    pub fn present(&self, extended: Wire<'a>, past: Wire<'a>) -> Wire<'a> {
        call!(TrimCache(extended, past, self.kept[0], self.kept[1]))
    }

    /// Given an attention bias with a column per token position, selects the columns for the first `rows` rows of the
    /// cache.
    pub fn bias_of_rows(&self, bias: Wire<'a>, rows: Wire<'a>) -> Wire<'a> {
        let last = bias.dim(-1);
        let bias = call!(Expand(pad_to_length(bias, -1, last + 1.0, f64::NEG_INFINITY), self.offset.shape()));
        let columns = call!(Min(self.offset + arange(rows), last));
        let dims = bias.body.concat(&[call!(Shape(bias), end = -1), rows], 0);
        call!(GatherElements(bias, call!(Expand(columns, dims))), axis = -1)
    }
}

/// Takes token counts and a cache, and outputs how many of those tokens the cache has evicted.
struct EvictedTokens {
    window: usize,
}

impl Operator for EvictedTokens {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ([_, _, capacity, _], window) = (inputs.ranked(1)?, self.window);
        let fits = capacity.fixed().is_none_or(|capacity| capacity >= window as i64);
        ensure!(fits, ShapeMismatch, "a cache of {capacity} tokens cannot hold a window of {window}");
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (counts, capacity) = (cx.values::<i64>(0)?, cx.dims(1)[2]);
        let eviction_size = (capacity - self.window + 1) as u64;
        for (evicted, &count) in cx.output_values::<i64>(0)?.iter_mut().zip(counts) {
            *evicted = (count.max(0) as u64).saturating_sub(capacity as u64).next_multiple_of(eviction_size) as i64;
        }
        Ok(())
    }
}

/// The inputs of `TrimCache` are an extended cache, the original cache, and a start and an end row for each batch item.
/// Its output has the original's dims, and holds those rows followed by zeros.
fn infer_trim_cache(inputs: &Facts) -> Inferred<Shapes> {
    let [batch, heads, capacity, head_size] = inputs.ranked(1)?;
    inputs.expect_dims(0, &[batch.clone(), heads.clone(), Dim::Unknown, head_size.clone()])?;
    for bound in [2, 3] {
        inputs.expect_dims(bound, &[batch.clone(), 1.into(), 1.into(), 1.into()])?;
    }
    output_dims([batch, heads, capacity, head_size])
}

fn trim_cache(cx: &mut Context) -> Result<()> {
    let (extended, starts, ends) = (cx.values::<f32>(0)?, cx.values::<i64>(2)?, cx.values::<i64>(3)?);
    let (length, [heads, capacity, head_size]) = (cx.dims(0)[2], [1, 2, 3].map(|axis| cx.dims(1)[axis]));
    for (&first, &end) in starts.iter().zip(ends) {
        let fits = (0..=end).contains(&first) && end <= length as i64 && end - first <= capacity as i64;
        ensure!(fits, InvalidValue, "seqlens_k asks for rows {first} to {end} of a cache of {capacity}");
    }
    cx.parallel().for_each_chunk(cx.output_values::<f32>(0)?, capacity * head_size, &|start, cache| {
        let index = start / cache.len();
        let [first, end] = [starts, ends].map(|rows| (index * length + rows[index / heads] as usize) * head_size);
        let (kept, unused) = cache.split_at_mut(end - first);
        kept.copy_from_slice(&extended[first..end]);
        unused.fill(0.0);
    });
    Ok(())
}
