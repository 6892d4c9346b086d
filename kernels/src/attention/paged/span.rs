//! The attention of one tile of queries to one span of keys.

#![allow(clippy::needless_range_loop)] // Loops of a fixed count keep the tile in registers.

use std::ops::Range;

use super::page::{PAGE_TOKENS, PageLayout, Stored};
use crate::elementwise::math::{exp_nonpositive, tanh};
use crate::simd::Simd;

pub(super) const SPAN_PAGES: usize = 4;
pub(super) const SPAN_TOKENS: usize = SPAN_PAGES * PAGE_TOKENS;
pub(super) const TILE_ROWS: usize = 6;
const CACHE_LINE: usize = 64;

/// One query head of one token.
#[derive(Clone, Default)]
pub(super) struct Row<'a> {
    pub query: &'a [f32],
    /// Counted from the start of the span, and within it.
    pub visible: Range<usize>,
    /// Each has a term for each visible key, or one for all, or none.
    pub masks: [&'a [f32]; 2],
}

pub(super) struct Span {
    pub layout: PageLayout,
    /// The part of one KV head in each page, and in the page after them. Only pages with visible keys are read.
    pub pages: [*const u8; SPAN_PAGES + 1],
    /// Whether they may not be in the cache yet.
    pub is_cold: bool,
    pub scale: f32,
    pub softcap: f32,
}

/// A partial result is the weighted sum of values, followed by the largest score and the sum of the weights, which are
/// relative to that score.
pub(super) fn partial_len(layout: &PageLayout) -> usize {
    layout.value_stride() + 16
}

#[repr(align(64))]
struct Scores<const ROWS: usize>([[f32; SPAN_TOKENS]; ROWS]);

impl Span {
    /// Writes the partial result of each of up to [`TILE_ROWS`] rows.
    ///
    /// # Safety
    /// The pages that hold visible keys, and those between them, must be readable and have the layout.
    pub unsafe fn attend<S: Simd>(&self, s: S, rows: &[Row], partials: &mut [f32]) {
        assert!(rows.iter().all(|row| row.query.len() == self.layout.head_size && row.visible.end <= SPAN_TOKENS));
        assert_eq!(partials.len(), rows.len() * partial_len(&self.layout));
        macro_rules! of_height {
            ($($height:literal)*) => {
                match (rows.len(), self.layout.is_f16) {
                    // SAFETY: the caller's promise, and the assertions above.
                    $(($height, false) => s.vectorize(#[inline(always)] || unsafe { self.tile::<S, f32, $height>(s, rows, partials) }),
                    // SAFETY: likewise.
                    ($height, true) => s.vectorize(#[inline(always)] || unsafe { self.tile::<S, u16, $height>(s, rows, partials) }),)*
                    _ => unreachable!("a tile has one to six rows"),
                }
            };
        }
        of_height!(1 2 3 4 5 6)
    }

    /// # Safety
    /// As for [`Span::attend`], with what it asserts.
    #[inline(always)]
    unsafe fn tile<S: Simd, T: Stored, const ROWS: usize>(&self, s: S, rows: &[Row], partials: &mut [f32]) {
        let (mut start, mut end) = (SPAN_TOKENS, 0);
        for row in rows.iter().filter(|row| !row.visible.is_empty()) {
            (start, end) = (start.min(row.visible.start), end.max(row.visible.end));
        }
        let keys = start.min(end)..end;
        let (width, stride, len) = (S::TILE_VECTORS * S::LANES, self.layout.value_stride(), partial_len(&self.layout));
        let covered = keys.start / width * width..keys.end.next_multiple_of(width);
        let mut scores = Scores([[0.0; SPAN_TOKENS]; ROWS]);
        // SAFETY: the caller's promise.
        unsafe {
            for first in covered.clone().step_by(width) {
                self.score::<S, T, ROWS>(s, rows, first, &keys, &mut scores);
            }
            for ((row, scores), partial) in rows.iter().zip(&mut scores.0).zip(partials.chunks_exact_mut(len)) {
                [partial[stride], partial[stride + 1]] = self.softmax(s, row, scores, covered.clone());
            }
            let mut column = 0;
            while column < stride {
                let target = (partials.as_mut_ptr().add(column), len);
                column += match (stride - column) / S::LANES {
                    4.. if S::TILE_VECTORS == 4 => self.sum_values::<S, T, ROWS, 4>(s, &scores, &keys, column, target),
                    2.. => self.sum_values::<S, T, ROWS, 2>(s, &scores, &keys, column, target),
                    _ => self.sum_values::<S, T, ROWS, 1>(s, &scores, &keys, column, target),
                };
            }
        }
    }

    #[inline(always)]
    fn keys_of<T>(&self, page: usize) -> *const T {
        self.pages[page].cast()
    }

    #[inline(always)]
    fn values_of<T>(&self, page: usize) -> *const T {
        self.keys_of::<T>(page).wrapping_add(self.layout.head_size * PAGE_TOKENS)
    }

    /// Sets the scaled scores of a tile's width of keys, from `first` on.
    ///
    /// # Safety
    /// Their page must be readable.
    #[inline(always)]
    unsafe fn score<S: Simd, T: Stored, const ROWS: usize>(
        &self,
        s: S,
        rows: &[Row],
        first: usize,
        keys: &Range<usize>,
        scores: &mut Scores<ROWS>,
    ) {
        let (page, slot) = (first / PAGE_TOKENS, first % PAGE_TOKENS);
        // Memory is fetched a page ahead: the next keys, or after the last ones, the first values.
        let ahead: *const T = match (page + 1) * PAGE_TOKENS < keys.end {
            _ if !self.is_cold => self.keys_of(page),
            true => self.keys_of(page + 1),
            false => self.values_of(keys.start / PAGE_TOKENS),
        };
        let (source, ahead) = (self.keys_of::<T>(page).wrapping_add(slot), ahead.wrapping_add(slot));
        let (mut queries, mut sums) = ([std::ptr::null(); ROWS], [[s.splat(0.0); 4]; ROWS]);
        for row in 0..ROWS {
            queries[row] = rows[row].query.as_ptr();
        }
        for k in 0..self.layout.head_size {
            let at = k * PAGE_TOKENS;
            // SAFETY: the caller's promise; each query has a head's elements.
            unsafe {
                step::<S, T, ROWS>(s, S::TILE_VECTORS, (&queries, k), source.add(at), ahead.wrapping_add(at), &mut sums)
            }
        }
        for row in 0..ROWS {
            for vector in 0..S::TILE_VECTORS {
                let scaled = s.mul(sums[row][vector], s.splat(self.scale));
                s.write(&mut scores.0[row][first + vector * S::LANES..][..S::LANES], scaled);
            }
        }
    }

    /// Turns the `covered` scores of a row into weights. Returns the largest score, and the sum of the weights.
    #[inline(always)]
    fn softmax<S: Simd>(&self, s: S, row: &Row, scores: &mut [f32; SPAN_TOKENS], covered: Range<usize>) -> [f32; 2] {
        if row.visible.is_empty() {
            scores[covered].fill(0.0);
            return [f32::MIN, 0.0];
        }
        if self.softcap != 0.0 {
            for vector in scores[covered.clone()].chunks_exact_mut(S::LANES) {
                s.write(vector, s.mul(tanh(s, s.read(vector)), s.splat(self.softcap)));
            }
        }
        for mask in row.masks {
            match *mask {
                [] => {}
                [term] => scores[row.visible.clone()].iter_mut().for_each(|score| *score += term),
                _ => scores[row.visible.clone()].iter_mut().zip(mask).for_each(|(score, term)| *score += term),
            }
        }
        scores[covered.start..row.visible.start].fill(f32::NEG_INFINITY);
        scores[row.visible.end..covered.end].fill(f32::NEG_INFINITY);
        let (scores, mut largest, mut sum) = (&mut scores[covered], s.splat(f32::MIN), s.splat(0.0));
        for vector in scores.chunks_exact(S::LANES) {
            largest = s.max(s.read(vector), largest);
        }
        let largest = s.max_of_lanes(largest);
        for vector in scores.chunks_exact_mut(S::LANES) {
            let weights = exp_nonpositive(s, s.sub(s.read(vector), s.splat(largest)));
            s.write(vector, weights);
            sum = s.add(sum, weights);
        }
        [largest, s.sum_of_lanes(sum)]
    }

    /// Writes the weighted sums of `VECTORS` vectors of the values, from `column` on. Returns how many columns that is.
    ///
    /// # Safety
    /// The pages of `keys` must be readable, and the rows of the target, which are `stride` apart, writable.
    #[inline(always)]
    unsafe fn sum_values<S: Simd, T: Stored, const ROWS: usize, const VECTORS: usize>(
        &self,
        s: S,
        weights: &Scores<ROWS>,
        keys: &Range<usize>,
        column: usize,
        (target, stride): (*mut f32, usize),
    ) -> usize {
        let (mut rows, mut sums) = ([std::ptr::null(); ROWS], [[s.splat(0.0); 4]; ROWS]);
        for row in 0..ROWS {
            rows[row] = weights.0[row].as_ptr();
        }
        // SAFETY: the caller's promise.
        unsafe {
            for page in keys.start / PAGE_TOKENS..keys.end.div_ceil(PAGE_TOKENS) {
                let (start, end) = (page * PAGE_TOKENS, (page + 1) * PAGE_TOKENS);
                let ahead: *const T = match end < keys.end {
                    _ if !self.is_cold => self.values_of(page),
                    true => self.values_of(page + 1),
                    false => self.keys_of(page + 1),
                };
                for key in keys.start.max(start)..keys.end.min(end) {
                    let at = (key - start) * self.layout.value_stride() + column;
                    step::<S, T, ROWS>(
                        s,
                        VECTORS,
                        (&rows, key),
                        self.values_of::<T>(page).add(at),
                        ahead.wrapping_add(at),
                        &mut sums,
                    );
                }
            }
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    s.store(target.add(row * stride + vector * S::LANES), sums[row][vector]);
                }
            }
        }
        VECTORS * S::LANES
    }
}

/// Adds element `k` of each of `rows`, times the `vectors` at `source`, to the sums.
///
/// # Safety
/// Those must be readable.
#[inline(always)]
unsafe fn step<S: Simd, T: Stored, const ROWS: usize>(
    s: S,
    vectors: usize,
    (rows, k): (&[*const f32; ROWS], usize),
    source: *const T,
    ahead: *const T,
    sums: &mut [[S::F32; 4]; ROWS],
) {
    for line in 0..(vectors * S::LANES * size_of::<T>()).div_ceil(CACHE_LINE) {
        s.prefetch(ahead.cast::<u8>().wrapping_add(line * CACHE_LINE));
    }
    let mut loaded = [s.splat(0.0); 4];
    // SAFETY: the caller's promise.
    unsafe {
        for vector in 0..vectors {
            loaded[vector] = T::load(s, source.add(vector * S::LANES));
        }
        for row in 0..ROWS {
            let factor = s.splat(rows[row].add(k).read());
            for vector in 0..vectors {
                sums[row][vector] = s.mul_add(factor, loaded[vector], sums[row][vector]);
            }
        }
    }
}

/// Adds one partial result to another.
#[inline(always)]
pub(super) fn merge<S: Simd>(s: S, stride: usize, total: &mut [f32], partial: &[f32]) {
    let largest = total[stride].max(partial[stride]);
    let of_total = exp_nonpositive(s, s.splat(total[stride] - largest));
    let of_partial = exp_nonpositive(s, s.splat(partial[stride] - largest));
    for (total, partial) in total.chunks_exact_mut(S::LANES).zip(partial.chunks_exact(S::LANES)) {
        s.write(total, s.mul_add(s.read(partial), of_partial, s.mul(s.read(total), of_total)));
    }
    total[stride] = largest;
}
