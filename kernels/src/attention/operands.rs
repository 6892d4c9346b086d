//! The operands of an attention, and of one head of it.

use std::ops::Range;

use crate::simd::{Isa, dispatch};
use crate::threads::{Disjoint, ParallelContext};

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
    pub(super) fn head(&self, batch: usize, head: usize) -> Matrix<'a, T> {
        Matrix { values: &self.values[batch * self.strides[0] + head * self.strides[1]..], stride: self.strides[2] }
    }
}

/// The rows of one head.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a, T = f32> {
    pub values: &'a [T],
    pub stride: usize,
}

impl<'a, T> Matrix<'a, T> {
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &'a [T] {
        &self.values[row * self.stride..]
    }
}

impl Matrix<'_> {
    /// Whether no element of these rows is NaN, or larger than `bound`.
    pub(super) fn is_within(&self, isa: Isa, mut rows: Range<usize>, width: usize, bound: f32) -> bool {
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
pub(super) struct Head<'a> {
    pub attention: &'a Attention<'a>,
    pub batch: usize,
    pub number: usize,
    pub keys: Matrix<'a>,
    pub values: Matrix<'a>,
    /// Whether its keys and values are ordinary enough for fully masked ones to be left unread.
    pub may_skip: &'a dyn Fn() -> bool,
    pub output: &'a Disjoint<'a, f32>,
    pub parallel: ParallelContext<'a>,
}

impl<'a> Head<'a> {
    pub(super) fn sink(&self) -> f32 {
        self.attention.sinks.map_or(f32::NEG_INFINITY, |sinks| sinks[self.number])
    }

    #[inline(always)]
    pub(super) fn result_start(&self, query: usize) -> usize {
        let Attention { query_dims: [_, heads, queries, _], value_dims: [.., width], output_bshd, .. } =
            *self.attention;
        assert!(query < queries);
        let row = if output_bshd { query * heads + self.number } else { self.number * queries + query };
        (self.batch * heads * queries + row) * width
    }

    /// # Safety
    /// Nothing else may use this query's result meanwhile.
    #[inline(always)]
    pub(super) unsafe fn result(&self, query: usize) -> &'a mut [f32] {
        // SAFETY: `run` has checked that the output has a row for each query; the rest is the caller's promise.
        unsafe { self.output.slice(self.result_start(query), self.attention.value_dims[3]) }
    }
}

impl Attention<'_> {
    pub(super) fn visible(&self, batch: usize, query: usize) -> Range<usize> {
        let keys = self.value_dims[2];
        let within = |bound: Strided<i64>| bound.head(batch, 0).row(query)[0].clamp(0, keys as i64) as usize;
        self.bounds[0].map_or(0, within)..self.bounds[1].map_or(keys, within)
    }

    /// The keys that any of these queries sees. The rest of a cache is never read.
    pub(super) fn seen(&self, batch: usize, queries: Range<usize>) -> Range<usize> {
        if self.bounds.iter().all(Option::is_none) {
            return 0..self.value_dims[2];
        }
        let each = queries.map(|query| self.visible(batch, query)).filter(|keys| !keys.is_empty());
        each.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }

    /// What the products of queries and keys are multiplied by, before any cap.
    pub(super) fn factor(&self) -> f32 {
        if self.softcap == 0.0 { self.scale } else { self.scale / self.softcap }
    }
}
