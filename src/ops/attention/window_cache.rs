//! A KV cache that holds only the latest tokens, as `GroupQueryAttention` has it with `sliding_window_cache`.
//!
//! Its rows are in order from row 0. When it is full, all but the last `window - 1` rows are evicted at once, so
//! what it holds follows from the count of tokens alone. A step attends to a copy that has room for the new rows.

use super::decomposition::padded;
use super::heads::count_to;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::native("EvictedTokens", 1, |reader| built(EvictedTokens { window: reader.positive("window", None)? }))
        .of(Types::of(&[DType::I64]))
        .inputs(2, 2)
        .alike(1)
        .within(PRIVATE),
    Schema::native("TrimCache", 1, |_| plain(trimmed_dims, trim)).of(Types::F32).inputs(4, 4).alike(2).within(PRIVATE),
];

/// One step. Counts of tokens are `[batch, 1, 1, 1]`.
pub struct WindowCache<'a> {
    /// The tokens that were gone before the step: the position of row 0.
    pub offset: Wire<'a>,
    /// The rows of the copy that remain after the step.
    kept: [Wire<'a>; 2],
}

impl<'a> WindowCache<'a> {
    /// For a step that brings the tokens from `starts` up to `ends`.
    pub fn new(past: Wire<'a>, window: usize, [starts, ends]: [Wire<'a>; 2]) -> Self {
        let [offset, evicted] = [starts, ends].map(|tokens| call!(EvictedTokens(tokens, past), window = window));
        WindowCache { offset, kept: [evicted - offset, ends - offset] }
    }

    /// The cache after the step, from the copy that was attended to.
    pub fn present(&self, extended: Wire<'a>, past: Wire<'a>) -> Wire<'a> {
        call!(TrimCache(extended, past, self.kept[0], self.kept[1]))
    }

    /// Of a bias with a column for each position, the columns for the first `rows` rows.
    pub fn bias_of_rows(&self, bias: Wire<'a>, rows: Wire<'a>) -> Wire<'a> {
        let last = bias.dim(-1);
        let bias = call!(Expand(padded(bias, -1, last + 1.0, f64::NEG_INFINITY), self.offset.shape()));
        let columns = call!(Min(self.offset + count_to(rows), last));
        let dims = bias.body.concat(&[call!(Shape(bias), end = -1), rows], 0);
        call!(GatherElements(bias, call!(Expand(columns, dims))), axis = -1)
    }
}

/// Takes counts of tokens and a cache, and gives how many of them the cache has evicted.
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
        let at_once = (capacity - self.window + 1) as u64;
        for (evicted, &count) in cx.results::<i64>(0)?.iter_mut().zip(counts) {
            *evicted = (count.max(0) as u64).saturating_sub(capacity as u64).next_multiple_of(at_once) as i64;
        }
        Ok(())
    }
}

/// `TrimCache` takes an extended cache, the cache that it was made from, and a first and an end row for each item
/// of the batch. It gives those rows and then zeros, in the dims of the original.
fn trimmed_dims(inputs: &Facts) -> Inferred<Shapes> {
    let [batch, heads, capacity, width] = inputs.ranked(1)?;
    inputs.expect_dims(0, &[batch.clone(), heads.clone(), Dim::Unknown, width.clone()])?;
    for bound in [2, 3] {
        inputs.expect_dims(bound, &[batch.clone(), 1.into(), 1.into(), 1.into()])?;
    }
    one([batch, heads, capacity, width])
}

fn trim(cx: &mut Context) -> Result<()> {
    let (extended, firsts, ends) = (cx.values::<f32>(0)?, cx.values::<i64>(2)?, cx.values::<i64>(3)?);
    let (length, [heads, capacity, width]) = (cx.dims(0)[2], [1, 2, 3].map(|axis| cx.dims(1)[axis]));
    for (&first, &end) in firsts.iter().zip(ends) {
        let fits = (0..=end).contains(&first) && end <= length as i64 && end - first <= capacity as i64;
        ensure!(fits, InvalidValue, "seqlens_k asks for rows {first} to {end} of a cache of {capacity}");
    }
    cx.parallel().for_each_chunk(cx.results::<f32>(0)?, capacity * width, &|start, cache| {
        let number = start / cache.len();
        let [first, end] = [firsts, ends].map(|rows| (number * length + rows[number / heads] as usize) * width);
        let (kept, unused) = cache.split_at_mut(end - first);
        kept.copy_from_slice(&extended[first..end]);
        unused.fill(0.0);
    });
    Ok(())
}
