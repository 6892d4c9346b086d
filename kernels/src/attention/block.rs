//! The blocked attention kernel: a block of queries, one per SIMD lane, against one chunk of keys at a time.
//!
//! With this layout keys and values need no packing, and softmax needs no cross-lane operations. The softmax is online:
//! it is relative to the running maximum, and the sums so far are rescaled when the maximum grows.

use std::ops::Range;

use super::operands::{Head, Strided, Undefined};
use super::prefetch::{Prefetcher, Span};
use super::tile::{Lhs, ROWS, multiply};
use crate::elementwise::math::{exp_nonpositive, tanh};
use crate::simd::Simd;
use crate::simd::{FloatDot, Vector};

/// The number of keys per chunk. Their scores stay in the L1 cache.
const KEY_CHUNK: usize = 64;
/// The maximum number of queries in a block, on any instruction set.
const MAX_QUERIES: usize = 64;
/// A key counts as fully masked if its mask value is this far below the maximum score.
const FULLY_MASKED_GAP: f32 = 1e30;
/// A score that is too large for a mask value to absorb overflows when multiplied by this.
const OVERFLOW_FACTOR: f32 = (1u64 << 60) as f32;

/// Includes one spare row for alignment.
pub(super) fn scratch_len(head_size: usize, value_head_size: usize) -> usize {
    (head_size + value_head_size + KEY_CHUNK + 1).saturating_mul(MAX_QUERIES)
}

/// Computes the output of one block of queries. Returns whether all of it is finite; non-finite results may be wrong.
///
/// # Safety
/// Nothing else may access the output rows of these queries during the call.
#[inline(always)]
pub(super) unsafe fn attend<S: Simd, D: FloatDot<Simd = S>>(
    dot: D,
    head: &Head,
    queries: Range<usize>,
    scratch: &mut [f32],
) -> bool {
    macro_rules! of_size {
        ($($vectors:literal)*) => {
            match queries.len().div_ceil(S::LANES) {
                // SAFETY: the caller's promise.
                $($vectors if const { $vectors <= S::TILE_VECTORS } => dot.vectorize(#[inline(always)] || unsafe {
                    Block::<S, $vectors> { s: dot.simd(), head, queries }.attend(dot, scratch)
                }),)*
                _ => unreachable!("a block is no wider than a tile"),
            }
        };
    }
    of_size!(1 2 3 4)
}

/// Converts rows in place to the operand format of `dot`. For bf16, each two rows are rounded into one row of pairs.
#[inline(always)]
fn to_dot_operands<D: FloatDot, const VECTORS: usize>(
    dot: D,
    rows: &mut [[Vector<D>; VECTORS]],
) -> &[[Vector<D>; VECTORS]] {
    if !D::PAIRED {
        return rows;
    }
    let words = rows.len().div_ceil(2);
    for word in 0..words {
        let (first, second) =
            (rows[2 * word], rows.get(2 * word + 1).copied().unwrap_or([dot.simd().splat(0.0); VECTORS]));
        for vector in 0..VECTORS {
            rows[word][vector] = dot.pair_across(first[vector], second[vector]);
        }
    }
    &rows[..words]
}

struct Block<'a, S, const VECTORS: usize> {
    s: S,
    head: &'a Head<'a>,
    queries: Range<usize>,
}

impl<S: Simd, const VECTORS: usize> Block<'_, S, VECTORS> {
    /// # Safety
    /// As for [`attend`].
    #[inline(always)]
    unsafe fn attend<D: FloatDot<Simd = S>>(&self, dot: D, scratch: &mut [f32]) -> bool {
        let (s, head, attention) = (self.s, self.head, self.head.attention);
        // SAFETY: a vector is nothing but `f32`s.
        let (_, rows, _) = unsafe { scratch.align_to_mut::<[S::F32; VECTORS]>() };
        let (queries, rows) = rows.split_at_mut(attention.query_dims[3]);
        let (results, scores) = rows.split_at_mut(attention.value_dims[3]);
        let source = attention.queries.head(head.batch, head.index);
        let scale = s.splat(attention.score_scale());
        self.transpose_into(
            queries,
            #[inline(always)]
            |query, columns| s.read(&source.row(query)[columns]),
            #[inline(always)]
            |_, query| s.mul(query, scale),
        );
        let queries = to_dot_operands(dot, queries);
        let keys_per_word = if D::PAIRED { 2 } else { 1 };
        results.fill([s.splat(0.0); VECTORS]);

        // The maximum is never -∞, since -∞ minus itself is NaN.
        let mut running_max = [s.splat(head.sink().max(f32::MIN)); VECTORS];
        let mut totals = [exp_nonpositive(s, s.sub(s.splat(head.sink()), running_max[0])); VECTORS];
        let visible = attention.visible_to_any(head.batch, self.queries.clone());
        let mut prefetcher = self.prefetcher(visible.len());
        // A bf16 pair of values cannot be split, so the start is rounded down. The bounds mask out the extra key.
        let chunks = (visible.start / keys_per_word * keys_per_word..visible.end).step_by(KEY_CHUNK);
        for first in head.parallel.until_cancelled(chunks, KEY_CHUNK * VECTORS * (queries.len() + results.len())) {
            let keys = first..visible.end.min(first + KEY_CHUNK);
            let Some(masked) = self.scan_mask(keys.clone(), &running_max) else { continue };
            let scores = &mut scores[..keys.len()];
            let lhs = Lhs { values: head.keys.row(first), row_stride: head.keys.stride, k_stride: 1 };
            multiply(dot, lhs, queries, None, scores, &mut prefetcher);
            self.cap_and_mask(scores, first, masked);
            let rescale = self.online_softmax(scores, &mut running_max, &mut totals);
            let lhs =
                Lhs { values: head.values.row(first / keys_per_word), row_stride: 1, k_stride: head.values.stride };
            multiply(dot, lhs, to_dot_operands(dot, scores), Some(&rescale), results, &mut prefetcher);
        }
        // SAFETY: the caller's promise.
        unsafe { self.finish(results, totals) }
    }

    /// Prefetches this block's output, the next block's queries, and this block's share of the next KV head.
    #[inline(always)]
    fn prefetcher(&self, visible: usize) -> Prefetcher {
        let (head, attention) = (self.head, self.head.attention);
        let Range { start, end } = self.queries;
        let [_, heads, q_len, head_size] = attention.query_dims;
        let [_, kv_heads, kv_len, value_head_size] = attention.value_dims;
        let span = |tensor: Strided<f32>, head_index: usize, rows: Range<usize>, columns| {
            let [batch_stride, head_stride, stride, _] = tensor.strides;
            let start = head.batch * batch_stride + head_index * head_stride + rows.start * stride;
            Span { start: tensor.values.as_ptr().wrapping_add(start), stride, rows: rows.len(), columns }
        };
        let (next_head, next_query) = if end == q_len { (head.index + 1, 0) } else { (head.index, end) };
        // The blocks of all heads that share a KV head divide the next one's rows in proportion to their queries.
        let group_heads = heads / kv_heads;
        let next_kv_head = head.index / group_heads + 1;
        let first = head.index % group_heads * q_len + start;
        let [from, to] = [first, first + end - start].map(|row| row.saturating_mul(kv_len) / (group_heads * q_len));
        let stride = if attention.output_bshd { heads * value_head_size } else { value_head_size };
        let results = head.output.as_ptr().wrapping_add(head.result_offset(start));
        let spans = [
            Span { start: results, stride, rows: end - start, columns: value_head_size },
            span(attention.queries, next_head, next_query..q_len.min(next_query + VECTORS * S::LANES), head_size),
            span(attention.keys, next_kv_head, from..to, head_size),
            span(attention.values, next_kv_head, from..to, value_head_size),
        ];
        Prefetcher::new(spans, (visible + visible.div_ceil(KEY_CHUNK) * value_head_size) / ROWS)
    }

    /// The index of the query in a lane. Unused lanes repeat the last query.
    #[inline(always)]
    fn query(&self, vector: usize, lane: usize) -> usize {
        (self.queries.start + vector * S::LANES + lane).min(self.queries.end - 1)
    }

    /// Transposes a matrix that has one row per query, and combines it with `target` through `merge`. `read` loads one
    /// vector of a query's row.
    #[inline(always)]
    fn transpose_into(
        &self,
        target: &mut [[S::F32; VECTORS]],
        read: impl Fn(usize, Range<usize>) -> S::F32,
        merge: impl Fn(S::F32, S::F32) -> S::F32,
    ) {
        for vector in 0..VECTORS {
            for (rows, first) in target.chunks_mut(S::LANES).zip((0..).step_by(S::LANES)) {
                let mut tile = [self.s.splat(0.0); 16];
                for (lane, row) in tile[..S::LANES].iter_mut().enumerate() {
                    *row = read(self.query(vector, lane), first..first + rows.len());
                }
                self.s.transpose(&mut tile);
                for (row, &column) in rows.iter_mut().zip(&tile) {
                    row[vector] = merge(row[vector], column);
                }
            }
        }
    }

    /// Whether the mask has a nonzero value for these keys. `None` if they are all fully masked and can be skipped.
    #[inline(always)]
    fn scan_mask(&self, keys: Range<usize>, running_max: &[S::F32; VECTORS]) -> Option<bool> {
        let (s, Some(mask)) = (self.s, self.head.attention.mask) else { return Some(false) };
        let rows = mask.head(self.head.batch, self.head.index);
        let keys = if mask.strides[3] == 0 { 0..1 } else { keys };
        let (mut magnitude, mut mask_max) = (s.splat(0.0), s.splat(f32::NEG_INFINITY));
        for query in self.queries.clone().take(if rows.stride == 0 { 1 } else { MAX_QUERIES }) {
            let mask_row = &rows.row(query)[keys.clone()];
            let last = s.read_or(&mask_row[mask_row.len().saturating_sub(S::LANES)..], mask_row[0]);
            let (mut row_magnitude, mut row_max) = (s.abs(last), last);
            for chunk in mask_row[..mask_row.len() - 1].chunks_exact(S::LANES) {
                (row_magnitude, row_max) = (s.add(row_magnitude, s.abs(s.read(chunk))), s.max(row_max, s.read(chunk)));
            }
            (magnitude, mask_max) = (s.add(magnitude, row_magnitude), s.max(mask_max, row_max));
        }
        let mut min_score = running_max[0];
        for &vector in running_max {
            min_score = s.min(min_score, vector);
        }
        let (magnitude, min_score) = (s.sum_of_lanes(magnitude), -s.max_of_lanes(s.sub(s.splat(0.0), min_score)));
        let is_fully_masked = !magnitude.is_nan() && s.max_of_lanes(mask_max) < min_score - FULLY_MASKED_GAP;
        (!is_fully_masked || !(self.head.may_skip_masked)()).then_some(magnitude != 0.0)
    }

    /// Applies the soft cap, the mask and the bounds to the scores of the chunk that starts at key `first`.
    #[inline(always)]
    fn cap_and_mask(&self, scores: &mut [[S::F32; VECTORS]], first: usize, masked: bool) {
        let (s, head, attention) = (self.s, self.head, self.head.attention);
        if attention.softcap != 0.0 {
            for score in scores.as_flattened_mut() {
                *score = s.mul(tanh(s, *score), s.splat(attention.softcap));
            }
        }
        if let Some(bias) = attention.bias {
            self.add_term(scores, first, bias);
        }
        if let Some(mask) = attention.mask.filter(|_| masked) {
            if attention.replaced.is_some() {
                // The mask is added rather than substituted. A score for which that would differ becomes NaN.
                for score in scores.as_flattened_mut() {
                    *score = s.mul_add(s.mul(*score, s.splat(OVERFLOW_FACTOR)), s.splat(0.0), *score);
                }
            }
            self.add_term(scores, first, mask);
        }
        if attention.bounds.iter().any(Option::is_some) {
            for vector in 0..VECTORS {
                let (mut starts, mut ends) = ([0.0; 16], [0.0; 16]);
                for lane in 0..S::LANES {
                    let visible = attention.visible_keys(head.batch, self.query(vector, lane));
                    [starts[lane], ends[lane]] =
                        [visible.start, visible.end].map(|key| (key as i64 - first as i64) as f32);
                }
                let (starts, ends, masked_out) = (s.read(&starts), s.read(&ends), s.splat(f32::NEG_INFINITY));
                let mut key = s.splat(0.0);
                for row in &mut *scores {
                    row[vector] =
                        s.select(s.less(key, starts), masked_out, s.select(s.less(key, ends), row[vector], masked_out));
                    key = s.add(key, s.splat(1.0));
                }
            }
        }
    }

    #[inline(always)]
    fn add_term(&self, scores: &mut [[S::F32; VECTORS]], first: usize, term: Strided<f32>) {
        let (s, rows) = (self.s, term.head(self.head.batch, self.head.index));
        self.transpose_into(
            scores,
            #[inline(always)]
            |query, keys| match rows.row(query) {
                row if term.strides[3] == 0 => s.splat(row[0]),
                row => s.read(&row[first..][keys]),
            },
            #[inline(always)]
            |score, value| s.add(score, value),
        );
    }

    /// One step of the online softmax. Turns scores into unnormalized weights, and returns the factor that rescales the
    /// earlier chunks.
    #[inline(always)]
    fn online_softmax(
        &self,
        scores: &mut [[S::F32; VECTORS]],
        running_max: &mut [S::F32; VECTORS],
        totals: &mut [S::F32; VECTORS],
    ) -> [S::F32; VECTORS] {
        let (s, mut rescale, mut new_max) = (self.s, *running_max, *running_max);
        for row in &*scores {
            for (new_max, &score) in new_max.iter_mut().zip(row) {
                *new_max = s.max(score, *new_max);
            }
        }
        let mut sums = [s.splat(0.0); VECTORS];
        for row in scores {
            for vector in 0..VECTORS {
                row[vector] = exp_nonpositive(s, s.sub(row[vector], new_max[vector]));
                sums[vector] = s.add(sums[vector], row[vector]);
            }
        }
        for vector in 0..VECTORS {
            rescale[vector] = exp_nonpositive(s, s.sub(rescale[vector], new_max[vector]));
            totals[vector] = s.mul_add(totals[vector], rescale[vector], sums[vector]);
        }
        *running_max = new_max;
        rescale
    }

    /// Divides by the softmax denominators, and writes each lane as an output row. Returns whether all results are
    /// finite.
    ///
    /// # Safety
    /// As for [`attend`].
    #[inline(always)]
    unsafe fn finish(&self, results: &[[S::F32; VECTORS]], totals: [S::F32; VECTORS]) -> bool {
        let s = self.s;
        let undefined = s.splat(if self.head.attention.undefined == Undefined::Nan { f32::NAN } else { 0.0 });
        // Zero times a result is NaN unless the result is finite. Four accumulators hide the latency of summing these.
        let mut nan_checks = [s.splat(0.0); 4];
        for (vector, first) in self.queries.clone().step_by(S::LANES).enumerate() {
            // The maximum score has the weight 1, so a smaller total means that the query attended to no key.
            let factor = s.select(s.less(totals[vector], s.splat(0.5)), undefined, s.div(s.splat(1.0), totals[vector]));
            for (columns, column) in results.chunks(S::LANES).zip((0..).step_by(S::LANES)) {
                let mut tile = [s.splat(0.0); 16];
                for (scaled, result) in tile.iter_mut().zip(columns) {
                    *scaled = s.mul(result[vector], factor);
                }
                for (row, &scaled) in tile[..S::LANES].iter().enumerate() {
                    nan_checks[row % 4] = s.mul_add(scaled, s.splat(0.0), nan_checks[row % 4]);
                }
                s.transpose(&mut tile);
                for (query, &row) in (first..self.queries.end).zip(&tile[..S::LANES]) {
                    // SAFETY: the caller's promise.
                    s.write(unsafe { &mut self.head.result(query)[column..] }, row);
                }
            }
        }
        s.sum_of_lanes(s.add(s.add(nan_checks[0], nan_checks[1]), s.add(nan_checks[2], nan_checks[3]))) == 0.0
    }
}
