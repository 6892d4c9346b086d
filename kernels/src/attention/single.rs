//! One query, as a decoder has for each token. The lanes run along the width.

use std::ops::Range;

use super::operands::{Head, Matrix, Strided, Undefined};
use crate::elementwise::math::tanh;
use crate::reduce::normalization::attention_weights;
use crate::simd::Simd;
use crate::simd::{Isa, dispatch};
use crate::threads::CancellationCheck;

/// How many rows ahead keys and values are fetched: between two tokens, the weights push them out of the cache.
const AHEAD: usize = 16;
/// The values that are summed between two looks at the pace.
const STRETCH: usize = 4096;

/// `scratch` has room for a score of each key.
pub(super) fn attend(isa: Isa, head: &Head, query: usize, scratch: &mut [f32], result: &mut [f32]) {
    let attention = head.attention;
    let keys = attention.visible(head.batch, query);
    let [mask, replaced] = [attention.mask, attention.replaced].map(|terms| terms_of(terms, head, query, &keys));
    let is_masked = || mask.iter().all(|&term| term == f32::NEG_INFINITY);
    if keys.is_empty() || (attention.undefined != Undefined::ZeroWeights && is_masked()) {
        let zero = attention.undefined != Undefined::Nan || head.sink() > f32::NEG_INFINITY;
        return result.fill(if zero { 0.0 } else { f32::NAN });
    }
    let query = &attention.queries.head(head.batch, head.number).row(query)[..attention.query_dims[3]];
    let scores = &mut scratch[..keys.len()];
    dispatch!(isa, |s| score(s, head, query, keys.clone(), scores));
    match replaced {
        [0.0] => {}
        [_] => scores.fill(0.0),
        _ => scores.iter_mut().zip(replaced).for_each(|(score, &term)| *score = if term == 0.0 { *score } else { 0.0 }),
    }
    let mut factor = 1.0 / attention_weights(isa, scores, mask, head.sink());
    if factor.is_nan() && attention.undefined == Undefined::ZeroWeights {
        scores.fill(0.0);
        factor = 1.0;
    }
    let values = Matrix { values: head.values.row(keys.start), ..head.values };
    let check = &mut head.parallel.cancellation_check();
    dispatch!(isa, |s| {
        let done = sum_columns::<_, 4>(s, check, scores, values, factor, 0, result);
        sum_columns::<_, 1>(s, check, scores, values, factor, done, result)
    });
}

/// A query's term for each of these keys, or one for all.
fn terms_of<'a>(terms: Option<Strided<'a, f32>>, head: &Head, query: usize, keys: &Range<usize>) -> &'a [f32] {
    terms.filter(|_| !keys.is_empty()).map_or(&[0.0], |terms| {
        &terms.head(head.batch, head.number).row(query)[if terms.strides[3] == 0 { 0..1 } else { keys.clone() }]
    })
}

#[inline(always)]
fn score<S: Simd>(s: S, head: &Head, query: &[f32], keys: Range<usize>, scores: &mut [f32]) {
    let (factor, softcap) = (s.splat(head.attention.factor()), head.attention.softcap);
    assert!(query.len() <= head.keys.row(keys.end - 1).len());
    for (scores, first) in
        head.parallel.until_cancelled(scores.chunks_mut(S::LANES).zip(keys.step_by(S::LANES)), query.len())
    {
        let (mut sums, start) = ([s.splat(0.0); 16], head.keys.row(first).as_ptr());
        for (part, column) in query.chunks(S::LANES).zip((0..).step_by(S::LANES)) {
            let (vector, mut key) = (s.read(part), start.wrapping_add(column));
            for (lane, sum) in sums[..S::LANES].iter_mut().enumerate() {
                if lane < scores.len() {
                    // SAFETY: the last key is as wide as the query, by the assertion above.
                    *sum = s.mul_add(vector, unsafe { s.load_some(key, part.len()) }, *sum);
                    s.prefetch(key.wrapping_add(AHEAD * head.keys.stride).cast());
                    key = key.wrapping_add(head.keys.stride);
                }
            }
        }
        s.transpose(&mut sums);
        for level in (0..S::LANES.ilog2()).rev() {
            for lane in 0..1 << level {
                sums[lane] = s.add(sums[lane], sums[lane + (1 << level)]);
            }
        }
        let scaled = s.mul(sums[0], factor);
        s.write(scores, if softcap == 0.0 { scaled } else { s.mul(tanh(s, scaled), s.splat(softcap)) });
    }
}

/// Sums the weighted values from `column` on, `VECTORS` at a time, and says where it stopped.
/// Only a single vector may be incomplete.
#[inline(always)]
fn sum_columns<S: Simd, const VECTORS: usize>(
    s: S,
    check: &mut CancellationCheck,
    weights: &[f32],
    values: Matrix,
    factor: f32,
    mut column: usize,
    result: &mut [f32],
) -> usize {
    assert!(result.len() <= values.row(weights.len() - 1).len());
    while column + if VECTORS == 1 { 1 } else { VECTORS * S::LANES } <= result.len() {
        let count = if VECTORS == 1 { S::LANES.min(result.len() - column) } else { S::LANES };
        let (mut sums, mut row) = ([s.splat(0.0); VECTORS], values.values[column..].as_ptr());
        for stretch in weights.chunks(STRETCH) {
            if !check.should_continue(stretch.len() * VECTORS) {
                return result.len();
            }
            for &weight in stretch {
                for (vector, sum) in sums.iter_mut().enumerate() {
                    s.prefetch(row.wrapping_add(AHEAD * values.stride + vector * S::LANES).cast());
                    // SAFETY: the last value is as wide as the result, by the assertion above.
                    *sum = s.mul_add(s.splat(weight), unsafe { s.load_some(row.add(vector * S::LANES), count) }, *sum);
                }
                row = row.wrapping_add(values.stride);
            }
        }
        for sum in sums {
            s.write(&mut result[column..], s.mul(sum, s.splat(factor)));
            column += count;
        }
    }
    column
}
