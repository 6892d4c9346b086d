//! A block of queries, each in a lane of its own, against a stretch of keys at a time.
//!
//! So keys and values need no packing, and the softmax nothing across lanes. It is kept relative
//! to the largest score so far, and what is summed already shrinks when a larger one comes.

use std::ops::Range;

use super::operands::{Head, Strided, Undefined};
use super::prefetch::{Prefetcher, Span};
use super::tile::{Lhs, ROWS, multiply};
use crate::elementwise::math::{decay, tanh};
use crate::simd::Simd;
use crate::simd::{FloatDot, Vector};

/// The keys whose scores are held at once, in the first-level cache.
const STRETCH: usize = 64;
/// The queries of a block, on any instruction set.
const MAX_QUERIES: usize = 64;
/// A mask that is this far under the largest score leaves its key no weight.
const HIDING: f32 = 1e30;
/// Times this, a score overflows if it is too large for a hiding term to absorb it.
const OVERFLOWING: f32 = (1u64 << 60) as f32;

/// With one row to spare, for alignment.
pub(super) fn scratch_len(width: usize, value_width: usize) -> usize {
    (width + value_width + STRETCH + 1).saturating_mul(MAX_QUERIES)
}

/// Returns whether all results are finite. Those that are not may be wrong.
///
/// # Safety
/// Nothing else may use the results of these queries meanwhile.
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

/// The rows as the multiplier takes them: if it takes pairs, every two are rounded into one.
#[inline(always)]
fn as_words<D: FloatDot, const VECTORS: usize>(dot: D, rows: &mut [[Vector<D>; VECTORS]]) -> &[[Vector<D>; VECTORS]] {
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
        let (source, factor) = (attention.queries.head(head.batch, head.number), s.splat(attention.factor()));
        self.transpose_into(
            queries,
            #[inline(always)]
            |query, columns| s.read(&source.row(query)[columns]),
            #[inline(always)]
            |_, query| s.mul(query, factor),
        );
        let (queries, terms) = (as_words(dot, queries), if D::PAIRED { 2 } else { 1 });
        results.fill([s.splat(0.0); VECTORS]);

        // Never -∞, which less itself is NaN.
        let mut largest = [s.splat(head.sink().max(f32::MIN)); VECTORS];
        let mut totals = [decay(s, s.sub(s.splat(head.sink()), largest[0])); VECTORS];
        let seen = attention.seen(head.batch, self.queries.clone());
        let mut prefetcher = self.prefetcher(seen.len());
        // A word of values is not split. A key that this takes in is one that the bounds hide.
        let stretches = (seen.start / terms * terms..seen.end).step_by(STRETCH);
        for first in head.parallel.until_cancelled(stretches, STRETCH * VECTORS * (queries.len() + results.len())) {
            let keys = first..seen.end.min(first + STRETCH);
            let Some(masked) = self.survey_mask(keys.clone(), &largest) else { continue };
            let scores = &mut scores[..keys.len()];
            let lhs = Lhs { values: head.keys.row(first), row_stride: head.keys.stride, k_stride: 1 };
            multiply(dot, lhs, queries, None, scores, &mut prefetcher);
            self.adjust(scores, first, masked);
            let kept = self.weigh(scores, &mut largest, &mut totals);
            let lhs = Lhs { values: head.values.row(first / terms), row_stride: 1, k_stride: head.values.stride };
            multiply(dot, lhs, as_words(dot, scores), Some(&kept), results, &mut prefetcher);
        }
        // SAFETY: the caller's promise.
        unsafe { self.finish(results, totals) }
    }

    /// The block's own results, the next block's queries, and its share of the next group's keys and values.
    #[inline(always)]
    fn prefetcher(&self, seen: usize) -> Prefetcher {
        let (head, attention, Range { start, end }) = (self.head, self.head.attention, self.queries.clone());
        let ([_, heads, queries, width], [_, groups, keys, value_width]) = (attention.query_dims, attention.value_dims);
        let span = |tensor: Strided<f32>, number: usize, rows: Range<usize>, width| {
            let [batch_stride, head_stride, stride, _] = tensor.strides;
            let start = head.batch * batch_stride + number * head_stride + rows.start * stride;
            Span { start: tensor.values.as_ptr().wrapping_add(start), stride, rows: rows.len(), width }
        };
        let (number, next) = if end == queries { (head.number + 1, 0) } else { (head.number, end) };
        let (sharing, first) = (heads / groups, head.number % (heads / groups) * queries + start);
        let [from, to] = [first, first + end - start].map(|row| row.saturating_mul(keys) / (sharing * queries));
        let stride = if attention.output_bshd { heads * value_width } else { value_width };
        let results = head.output.as_ptr().wrapping_add(head.result_start(start));
        let spans = [
            Span { start: results, stride, rows: end - start, width: value_width },
            span(attention.queries, number, next..queries.min(next + VECTORS * S::LANES), width),
            span(attention.keys, head.number / sharing + 1, from..to, width),
            span(attention.values, head.number / sharing + 1, from..to, value_width),
        ];
        Prefetcher::new(spans, (seen + seen.div_ceil(STRETCH) * value_width) / ROWS)
    }

    /// The query in a lane. Spare lanes repeat the last.
    #[inline(always)]
    fn query(&self, vector: usize, lane: usize) -> usize {
        (self.queries.start + vector * S::LANES + lane).min(self.queries.end - 1)
    }

    /// Merges each column of the queries' rows, which `read` gives a vector at a time, into a row of `target`.
    #[inline(always)]
    fn transpose_into(
        &self,
        target: &mut [[S::F32; VECTORS]],
        read: impl Fn(usize, Range<usize>) -> S::F32,
        merge: impl Fn(S::F32, S::F32) -> S::F32,
    ) {
        for vector in 0..VECTORS {
            for (rows, first) in target.chunks_mut(S::LANES).zip((0..).step_by(S::LANES)) {
                let mut square = [self.s.splat(0.0); 16];
                for (lane, row) in square[..S::LANES].iter_mut().enumerate() {
                    *row = read(self.query(vector, lane), first..first + rows.len());
                }
                self.s.transpose(&mut square);
                for (row, &column) in rows.iter_mut().zip(&square) {
                    row[vector] = merge(row[vector], column);
                }
            }
        }
    }

    /// Whether the mask has anything but zeros for these keys; `None` if it hides them all, so that they can be skipped.
    #[inline(always)]
    fn survey_mask(&self, keys: Range<usize>, largest: &[S::F32; VECTORS]) -> Option<bool> {
        let (s, Some(mask)) = (self.s, self.head.attention.mask) else { return Some(false) };
        let rows = mask.head(self.head.batch, self.head.number);
        let keys = if mask.strides[3] == 0 { 0..1 } else { keys };
        let (mut size, mut highest) = (s.splat(0.0), s.splat(f32::NEG_INFINITY));
        for query in self.queries.clone().take(if rows.stride == 0 { 1 } else { MAX_QUERIES }) {
            let terms = &rows.row(query)[keys.clone()];
            let last = s.read_or(&terms[terms.len().saturating_sub(S::LANES)..], terms[0]);
            let (mut own_size, mut own_highest) = (s.abs(last), last);
            for terms in terms[..terms.len() - 1].chunks_exact(S::LANES) {
                (own_size, own_highest) = (s.add(own_size, s.abs(s.read(terms))), s.max(own_highest, s.read(terms)));
            }
            (size, highest) = (s.add(size, own_size), s.max(highest, own_highest));
        }
        let mut lowest = largest[0];
        for &vector in largest {
            lowest = s.min(lowest, vector);
        }
        let (size, lowest) = (s.sum_of_lanes(size), -s.max_of_lanes(s.sub(s.splat(0.0), lowest)));
        let is_hidden = !size.is_nan() && s.max_of_lanes(highest) < lowest - HIDING;
        (!is_hidden || !(self.head.may_skip)()).then_some(size != 0.0)
    }

    /// Applies the cap, the mask and the bounds to the scores of the keys from `first` on.
    #[inline(always)]
    fn adjust(&self, scores: &mut [[S::F32; VECTORS]], first: usize, masked: bool) {
        let (s, head, attention) = (self.s, self.head, self.head.attention);
        if attention.softcap != 0.0 {
            for score in scores.as_flattened_mut() {
                *score = s.mul(tanh(s, *score), s.splat(attention.softcap));
            }
        }
        if let Some(mask) = attention.mask.filter(|_| masked) {
            if attention.replaced.is_some() {
                // Adding stands in for replacing. Where it cannot, the score becomes NaN.
                for score in scores.as_flattened_mut() {
                    *score = s.mul_add(s.mul(*score, s.splat(OVERFLOWING)), s.splat(0.0), *score);
                }
            }
            let rows = mask.head(head.batch, head.number);
            self.transpose_into(
                scores,
                #[inline(always)]
                |query, keys| match rows.row(query) {
                    terms if mask.strides[3] == 0 => s.splat(terms[0]),
                    terms => s.read(&terms[first..][keys]),
                },
                #[inline(always)]
                |score, term| s.add(score, term),
            );
        }
        if attention.bounds.iter().any(Option::is_some) {
            for vector in 0..VECTORS {
                let (mut starts, mut ends) = ([0.0; 16], [0.0; 16]);
                for lane in 0..S::LANES {
                    let visible = attention.visible(head.batch, self.query(vector, lane));
                    [starts[lane], ends[lane]] =
                        [visible.start, visible.end].map(|key| (key as i64 - first as i64) as f32);
                }
                let (starts, ends, hidden) = (s.read(&starts), s.read(&ends), s.splat(f32::NEG_INFINITY));
                let mut key = s.splat(0.0);
                for row in &mut *scores {
                    row[vector] =
                        s.select(s.less(key, starts), hidden, s.select(s.less(key, ends), row[vector], hidden));
                    key = s.add(key, s.splat(1.0));
                }
            }
        }
    }

    /// Turns scores into weights, and gives the factor by which the earlier ones shrink.
    #[inline(always)]
    fn weigh(
        &self,
        scores: &mut [[S::F32; VECTORS]],
        largest: &mut [S::F32; VECTORS],
        totals: &mut [S::F32; VECTORS],
    ) -> [S::F32; VECTORS] {
        let (s, mut kept, mut top) = (self.s, *largest, *largest);
        for row in &*scores {
            for (top, &score) in top.iter_mut().zip(row) {
                *top = s.max(score, *top);
            }
        }
        let mut sums = [s.splat(0.0); VECTORS];
        for row in scores {
            for vector in 0..VECTORS {
                row[vector] = decay(s, s.sub(row[vector], top[vector]));
                sums[vector] = s.add(sums[vector], row[vector]);
            }
        }
        for vector in 0..VECTORS {
            kept[vector] = decay(s, s.sub(kept[vector], top[vector]));
            totals[vector] = s.mul_add(totals[vector], kept[vector], sums[vector]);
        }
        *largest = top;
        kept
    }

    /// Divides by the total weights, and writes each lane as a row. Returns whether all are finite.
    ///
    /// # Safety
    /// As for [`attend`].
    #[inline(always)]
    unsafe fn finish(&self, results: &[[S::F32; VECTORS]], totals: [S::F32; VECTORS]) -> bool {
        let s = self.s;
        let unseen = s.splat(if self.head.attention.undefined == Undefined::Nan { f32::NAN } else { 0.0 });
        // Zero times a result is zero or NaN. Four chains hide the latency of summing those.
        let mut probes = [s.splat(0.0); 4];
        for (vector, first) in self.queries.clone().step_by(S::LANES).enumerate() {
            // The largest score has the weight 1, so a lower total is that of no key at all.
            let factor = s.select(s.less(totals[vector], s.splat(0.5)), unseen, s.div(s.splat(1.0), totals[vector]));
            for (columns, column) in results.chunks(S::LANES).zip((0..).step_by(S::LANES)) {
                let mut square = [s.splat(0.0); 16];
                for (scaled, result) in square.iter_mut().zip(columns) {
                    *scaled = s.mul(result[vector], factor);
                }
                for (row, &scaled) in square[..S::LANES].iter().enumerate() {
                    probes[row % 4] = s.mul_add(scaled, s.splat(0.0), probes[row % 4]);
                }
                s.transpose(&mut square);
                for (query, &row) in (first..self.queries.end).zip(&square[..S::LANES]) {
                    // SAFETY: the caller's promise.
                    s.write(unsafe { &mut self.head.result(query)[column..] }, row);
                }
            }
        }
        s.sum_of_lanes(s.add(s.add(probes[0], probes[1]), s.add(probes[2], probes[3]))) == 0.0
    }
}
