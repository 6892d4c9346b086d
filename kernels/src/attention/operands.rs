//! The inputs and parameters of attention, and a view of them for one head.

use std::ops::Range;

use crate::simd::{Isa, dispatch};
use crate::threads::{Disjoint, ParallelContext};

/// The output for a query whose softmax is undefined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undefined {
    /// NaN, as a plain softmax gives.
    Nan,
    /// Zeros if all the keys are masked, and NaN otherwise.
    ZeroIfMasked,
    /// NaN attention weights are replaced by zeros, whatever caused them.
    ZeroWeights,
}

/// A strided view of `[batch, heads, rows, columns]`. A stride of 0 broadcasts.
#[derive(Clone, Copy)]
pub struct Strided<'a, T> {
    /// The elements.
    pub values: &'a [T],
    /// The stride of each axis. The last is 1, but may be 0 for a mask.
    pub strides: [usize; 4],
}

impl<'a, T> Strided<'a, T> {
    pub(super) fn head(&self, batch: usize, head: usize) -> Matrix<'a, T> {
        Matrix { values: &self.values[batch * self.strides[0] + head * self.strides[1]..], stride: self.strides[2] }
    }
}

impl Strided<'_, f32> {
    pub(super) fn is_zero(&self, isa: Isa, dims: [usize; 4]) -> bool {
        let [batch, heads, rows, columns] =
            std::array::from_fn(|axis| if self.strides[axis] == 0 { 1 } else { dims[axis] });
        (0..batch * heads).all(|at| self.head(at / heads, at % heads).is_within(isa, 0..rows, columns, 0.0))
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
    /// Whether all elements of these rows are at most `bound` in magnitude. NaN is not.
    pub(super) fn is_within(&self, isa: Isa, mut rows: Range<usize>, columns: usize, bound: f32) -> bool {
        dispatch!(isa, |_s| rows.all(
            #[inline(always)]
            |row| self.row(row)[..columns].iter().fold(true, |within, x| within & (x.abs() <= bound))
        ))
    }
}

/// The arguments of one attention call. No dim may be 0, except the head size of the queries.
#[derive(Clone, Copy)]
pub struct Attention<'a> {
    /// `[batch, heads, q_len, head_size]`.
    pub query_dims: [usize; 4],
    /// `[batch, kv_heads, kv_len, value_head_size]`. Consecutive query heads share one KV head.
    pub value_dims: [usize; 4],
    /// Q, with the dims `query_dims`.
    pub queries: Strided<'a, f32>,
    /// K, with the dims `[batch, kv_heads, kv_len, head_size]`.
    pub keys: Strided<'a, f32>,
    /// V, with the dims `value_dims`.
    pub values: Strided<'a, f32>,
    /// An additive mask, with a value for each query and key.
    pub mask: Option<Strided<'a, f32>>,
    /// A second additive term, such as ALiBi, whose sum with the mask would be far larger than either.
    pub bias: Option<Strided<'a, f32>>,
    /// Where this is nonzero, the mask value replaces the score, as in `masked_fill`. Such mask values are -10³⁰ or
    /// less.
    pub replaced: Option<Strided<'a, f32>>,
    /// The start and the exclusive end of the keys that each query attends to. They are the same for all heads.
    pub bounds: [Option<Strided<'a, i64>>; 2],
    /// Attention sinks: one extra softmax logit per head, with no value vector.
    pub sinks: Option<&'a [f32]>,
    /// The scale of `Q Kᵀ`.
    pub scale: f32,
    /// `c` in `c · tanh(score / c)`, or 0 for no soft cap.
    pub softcap: f32,
    /// The output for a query that attends to no key, or has a NaN score.
    pub undefined: Undefined,
    /// Whether the output layout is BSHD (`[batch, q_len, heads, value_head_size]`) rather than BHSD.
    pub output_bshd: bool,
    /// Whether the operands of both GEMMs may be rounded to bf16. The instruction set must [support
    /// bf16](Isa::has_bf16).
    pub bf16: bool,
}

/// The operands of one query head of one batch item.
pub(super) struct Head<'a> {
    pub attention: &'a Attention<'a>,
    pub batch: usize,
    pub index: usize,
    pub keys: Matrix<'a>,
    pub values: Matrix<'a>,
    /// Whether all keys and values are finite and moderate enough that fully masked keys can be skipped.
    pub may_skip_masked: &'a dyn Fn() -> bool,
    pub output: &'a Disjoint<'a, f32>,
    pub parallel: ParallelContext<'a>,
}

impl<'a> Head<'a> {
    pub(super) fn sink(&self) -> f32 {
        self.attention.sinks.map_or(f32::NEG_INFINITY, |sinks| sinks[self.index])
    }

    #[inline(always)]
    pub(super) fn result_offset(&self, query: usize) -> usize {
        let Attention { query_dims: [_, heads, q_len, _], value_dims: [.., value_head_size], output_bshd, .. } =
            *self.attention;
        assert!(query < q_len);
        let row = if output_bshd { query * heads + self.index } else { self.index * q_len + query };
        (self.batch * heads * q_len + row) * value_head_size
    }

    /// # Safety
    /// Nothing else may access this query's output row while the result is in use.
    #[inline(always)]
    pub(super) unsafe fn result(&self, query: usize) -> &'a mut [f32] {
        // SAFETY: `run` has checked that the output has a row for each query; the rest is the caller's promise.
        unsafe { self.output.slice(self.result_offset(query), self.attention.value_dims[3]) }
    }
}

impl Attention<'_> {
    /// The keys that `bounds` lets a query attend to.
    pub(super) fn visible_keys(&self, batch: usize, query: usize) -> Range<usize> {
        let kv_len = self.value_dims[2];
        let clamped = |bound: Strided<i64>| bound.head(batch, 0).row(query)[0].clamp(0, kv_len as i64) as usize;
        self.bounds[0].map_or(0, clamped)..self.bounds[1].map_or(kv_len, clamped)
    }

    /// The smallest range that covers the visible keys of all these queries. The rest of a KV cache is never read.
    pub(super) fn visible_to_any(&self, batch: usize, queries: Range<usize>) -> Range<usize> {
        if self.bounds.iter().all(Option::is_none) {
            return 0..self.value_dims[2];
        }
        let ranges = queries.map(|query| self.visible_keys(batch, query)).filter(|keys| !keys.is_empty());
        ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }

    /// The multiplier of `Q Kᵀ`, before the `tanh` of any soft cap.
    pub(super) fn score_scale(&self) -> f32 {
        if self.softcap == 0.0 { self.scale } else { self.scale / self.softcap }
    }
}
