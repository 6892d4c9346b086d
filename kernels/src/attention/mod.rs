//! `softmax(cap(scale · Q Kᵀ) + mask) V`, in memory that is linear in the lengths.
//!
//! Blocks of queries take shortcuts that hold for finite numbers of ordinary size. A query for which they may not
//! comes out as NaN, and is done again on its own, without any.

mod ahead;
mod block;
mod gather;
mod single;
#[cfg(test)]
mod tests;
mod tile;

use std::cell::OnceCell;
use std::ops::Range;

use crate::isa::{Isa, dispatch, with_token};
use crate::simd::Simd;
use crate::simd::multiplier::{Floats, with_pairs};
use crate::threads::{Disjoint, ParallelContext};

/// Up to this many queries of a head are taken one by one, since they would leave most lanes idle.
const FEW_QUERIES: usize = 4;
/// Fewer queries of a head gain less from bf16 than it costs to round its keys and values.
const MIN_BF16_QUERIES: usize = 32;
/// Multiplications under which waking another thread costs more than it saves.
const WORTH_SHARING: usize = 1 << 14;
const CACHE_LINE: usize = 16;
/// A key with a larger element may have a score that no mask outweighs.
const MAX_SKIPPED_KEY: f32 = 1e9;

/// What a query gives whose softmax is not defined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undefined {
    /// NaN, as a plain softmax gives.
    Nan,
    /// Zeros if all its keys are masked, and else NaN.
    ZeroIfMasked,
    /// Its weights are zeros, whatever made them NaN.
    ZeroWeights,
}

/// A tensor of `[batch, heads, rows, columns]`. Along a stride of 0 it repeats.
#[derive(Clone, Copy)]
pub struct Strided<'a, T> {
    /// Its memory.
    pub values: &'a [T],
    /// Of each axis. The last is 1, or for a mask perhaps 0.
    pub strides: [usize; 4],
}

impl<'a, T> Strided<'a, T> {
    fn head(&self, batch: usize, head: usize) -> Matrix<'a, T> {
        Matrix { values: &self.values[batch * self.strides[0] + head * self.strides[1]..], stride: self.strides[2] }
    }
}

/// The rows of one head.
#[derive(Clone, Copy)]
struct Matrix<'a, T = f32> {
    values: &'a [T],
    stride: usize,
}

impl<'a, T> Matrix<'a, T> {
    #[inline(always)]
    fn row(&self, row: usize) -> &'a [T] {
        &self.values[row * self.stride..]
    }
}

impl Matrix<'_> {
    /// Whether no element of these rows is NaN, or larger than `bound`.
    fn is_within(&self, isa: Isa, mut rows: Range<usize>, width: usize, bound: f32) -> bool {
        dispatch!(isa, |_s| rows.all(
            #[inline(always)]
            |row| self.row(row)[..width].iter().fold(true, |within, x| within & (x.abs() <= bound))
        ))
    }
}

/// One attention. Only the width of the queries may be 0.
#[derive(Clone, Copy)]
pub struct Attention<'a> {
    /// The batch, and the heads, length and width of the queries.
    pub query_dims: [usize; 4],
    /// Likewise of the values. Neighbouring heads of queries share one of these heads.
    pub value_dims: [usize; 4],
    /// Of `query_dims`.
    pub queries: Strided<'a, f32>,
    /// As many as the values, and as wide as the queries.
    pub keys: Strided<'a, f32>,
    /// Of `value_dims`.
    pub values: Strided<'a, f32>,
    /// A term for each query and key.
    pub mask: Option<Strided<'a, f32>>,
    /// Where this is not zero, the mask's term replaces the score. Such terms are -10³⁰ or less.
    pub replaced: Option<Strided<'a, f32>>,
    /// The first key that each query sees, and the one after its last. All heads have the same.
    pub bounds: [Option<Strided<'a, i64>>; 2],
    /// For each head one more score, which has no value.
    pub sinks: Option<&'a [f32]>,
    /// The factor of the scores.
    pub scale: f32,
    /// `c` in `c · tanh(score / c)`, or 0.
    pub softcap: f32,
    /// What a query gives that sees no key, or has a score that is not a number.
    pub undefined: Undefined,
    /// Whether the output is `[batch, queries, heads, width]`, and not `[batch, heads, queries, width]`.
    pub output_bshd: bool,
    /// Whether the factors of both products may be rounded to bf16. The instruction set must [have that](Isa::has_bf16).
    pub bf16: bool,
}

/// What the queries of one head work with.
struct Head<'a> {
    attention: &'a Attention<'a>,
    batch: usize,
    number: usize,
    keys: Matrix<'a>,
    values: Matrix<'a>,
    /// Whether its keys and values are ordinary enough for fully masked ones to be left unread.
    may_skip: &'a dyn Fn() -> bool,
    output: &'a Disjoint<'a, f32>,
    parallel: ParallelContext<'a>,
}

impl<'a> Head<'a> {
    fn sink(&self) -> f32 {
        self.attention.sinks.map_or(f32::NEG_INFINITY, |sinks| sinks[self.number])
    }

    #[inline(always)]
    fn result_start(&self, query: usize) -> usize {
        let Attention { query_dims: [_, heads, queries, _], value_dims: [.., width], output_bshd, .. } =
            *self.attention;
        assert!(query < queries);
        let row = if output_bshd { query * heads + self.number } else { self.number * queries + query };
        (self.batch * heads * queries + row) * width
    }

    /// # Safety
    /// Nothing else may use this query's result meanwhile.
    #[inline(always)]
    unsafe fn result(&self, query: usize) -> &'a mut [f32] {
        // SAFETY: `run` has checked that the output has a row for each query; the rest is the caller's promise.
        unsafe { self.output.slice(self.result_start(query), self.attention.value_dims[3]) }
    }

    /// Computes each of these results again that is not finite.
    ///
    /// # Safety
    /// Nothing else may use them meanwhile.
    #[cold]
    unsafe fn redo(&self, isa: Isa, queries: Range<usize>, scratch: &mut [f32]) {
        for query in queries.take_while(|_| !self.parallel.is_cancelled()) {
            // SAFETY: the caller's promise.
            let result = unsafe { self.result(query) };
            if !result.iter().all(|x| x.is_finite()) {
                single::attend(isa, self, query, scratch, result);
            }
        }
    }
}

impl Attention<'_> {
    /// The scratch memory that each thread needs.
    pub fn scratch_len(&self) -> usize {
        self.scratch_lens().into_iter().fold(0, usize::saturating_add)
    }

    fn rounds(&self) -> bool {
        self.bf16 && self.query_dims[2] >= MIN_BF16_QUERIES
    }

    /// For a head's keys and values where their rows lie apart or are rounded, and for the work on some queries.
    fn scratch_lens(&self) -> [usize; 3] {
        let ([.., queries, width], [.., keys, value_width]) = (self.query_dims, self.value_dims);
        let gathered = |tensor: Strided<f32>, width| if tensor.strides[2] == width { 0 } else { keys * width };
        let work = block::scratch_len(width, value_width).max(keys);
        let lens = if queries <= FEW_QUERIES {
            [0, 0, keys]
        } else if self.rounds() {
            [keys * width.div_ceil(2), keys.div_ceil(2) * value_width, work]
        } else {
            [gathered(self.keys, width), gathered(self.values, value_width), work]
        };
        lens.map(|len| len.next_multiple_of(CACHE_LINE))
    }

    /// `scratch` has [`Attention::scratch_len`] for each of the team.
    pub fn run(&self, isa: Isa, parallel: ParallelContext, scratch: &mut [f32], output: &mut [f32]) {
        // Exporters give a mask of zeros where nothing is hidden. One look at it spares one for each head.
        let is_zero = |terms: &[f32]| terms.iter().fold(true, |zero, &term| zero & (term == 0.0));
        let mask = self.mask.filter(|mask| !dispatch!(isa, |_s| mask.values.chunks(256).all(is_zero)));
        Attention { mask, ..*self }.share_out(isa, parallel, scratch, output);
    }

    fn share_out(&self, isa: Isa, parallel: ParallelContext, scratch: &mut [f32], output: &mut [f32]) {
        let ([batch, heads, queries, width], [_, groups, keys, value_width]) = (self.query_dims, self.value_dims);
        assert!(output.len() == batch * heads * queries * value_width && heads.is_multiple_of(groups));
        let worth_sharing = (batch * heads * queries * width).saturating_mul(keys) >= WORTH_SHARING;
        let parallel = if worth_sharing { parallel } else { parallel.serial() };
        let (lanes, tile) = dispatch!(isa, |s| tile_size(s));
        let lanes = if queries <= FEW_QUERIES { 1 } else { lanes };
        // The blocks are even, since one of a single vector cannot keep the multipliers busy.
        let vectors = queries.div_ceil(lanes);
        let blocks = if queries <= FEW_QUERIES { queries } else { vectors.div_ceil(tile) };
        let edge = |block: usize| queries.min(block * vectors / blocks * lanes);
        // A task gathers its keys and values, so a group is divided only as far as the threads need.
        let (sharing, tasks) = (heads / groups, batch * groups);
        let parts = if tasks.is_multiple_of(parallel.threads()) { 1 } else { (4 * parallel.threads()).div_ceil(tasks) };
        let (parts, output) = (parts.min(sharing * blocks), &Disjoint::new(output));
        parallel.for_each_chunk_with(&mut vec![(); tasks * parts], 1, scratch, &|task, _, mut scratch| {
            let (batch, group, part) = (task / parts / groups, task / parts % groups, task % parts);
            let [key_room, value_room, scratch] =
                self.scratch_lens().map(|len| scratch.split_off_mut(..len).expect("the scratch is their sum"));
            let seen = self.seen(batch, 0..queries);
            let [key_form, value_form]: [gather::Form; 2] =
                if self.rounds() { [gather::pairs_of_columns, gather::pairs_of_rows] } else { [gather::rows; 2] };
            let (stored_keys, stored_values) = (self.keys.head(batch, group), self.values.head(batch, group));
            let keys = key_form(isa, stored_keys, seen.clone(), width, key_room);
            let values = value_form(isa, stored_values, seen.clone(), value_width, value_room);
            let ordinary = OnceCell::new();
            let may_skip = &|| {
                *ordinary.get_or_init(|| {
                    stored_keys.is_within(isa, seen.clone(), width, MAX_SKIPPED_KEY)
                        && stored_values.is_within(isa, seen.clone(), value_width, f32::MAX)
                })
            };
            let own = part * sharing * blocks / parts..(part + 1) * sharing * blocks / parts;
            for block in own.take_while(|_| !parallel.is_cancelled()) {
                let (number, block) = (group * sharing + block / blocks, block % blocks);
                let head = Head { attention: self, batch, number, keys, values, may_skip, output, parallel };
                let rows = edge(block)..edge(block + 1);
                // SAFETY: each block of each head belongs to one task.
                unsafe {
                    let is_finite = if queries <= FEW_QUERIES {
                        single::attend(isa, &head, block, scratch, head.result(block));
                        continue;
                    } else if self.rounds() {
                        with_pairs!(isa, |m| block::attend(m, &head, rows.clone(), scratch))
                    } else {
                        with_token!(isa, |s| block::attend(Floats(s), &head, rows.clone(), scratch))
                    };
                    if !is_finite {
                        Head { keys: stored_keys, values: stored_values, ..head }.redo(isa, rows, scratch);
                    }
                }
            }
        });
    }

    fn visible(&self, batch: usize, query: usize) -> Range<usize> {
        let keys = self.value_dims[2];
        let within = |bound: Strided<i64>| bound.head(batch, 0).row(query)[0].clamp(0, keys as i64) as usize;
        self.bounds[0].map_or(0, within)..self.bounds[1].map_or(keys, within)
    }

    /// The keys that any of these queries sees. The rest of a cache is never read.
    fn seen(&self, batch: usize, queries: Range<usize>) -> Range<usize> {
        if self.bounds.iter().all(Option::is_none) {
            return 0..self.value_dims[2];
        }
        let each = queries.map(|query| self.visible(batch, query)).filter(|keys| !keys.is_empty());
        each.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }

    /// What the products of queries and keys are multiplied by, before any cap.
    fn factor(&self) -> f32 {
        if self.softcap == 0.0 { self.scale } else { self.scale / self.softcap }
    }
}

fn tile_size<S: Simd>(_: S) -> (usize, usize) {
    (S::LANES, S::TILE_VECTORS)
}
