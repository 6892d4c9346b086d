//! The single-query attention kernel, as used for each decoding step. It vectorizes along the head size.

use std::ops::Range;

use super::operands::{Head, Matrix, Strided, Undefined};
use crate::elementwise::math::tanh;
use crate::reduce::normalization::unnormalized_softmax;
use crate::simd::Simd;
use crate::simd::{Isa, dispatch};
use crate::threads::CancellationCheck;

/// The prefetch distance for keys and values, in rows. Between two tokens, the model's weights evict them from the
/// cache.
const PREFETCH_ROWS: usize = 16;
/// The number of value rows that are summed between two cancellation checks.
const ROWS_PER_CHECK: usize = 4096;

/// Computes the output row of one query. `scratch` must hold one score per key.
pub(super) fn attend(isa: Isa, head: &Head, query: usize, scratch: &mut [f32], result: &mut [f32]) {
    let attention = head.attention;
    let keys = attention.visible_keys(head.batch, query);
    let [mask, bias, replaced] =
        [attention.mask, attention.bias, attention.replaced].map(|tensor| mask_row(tensor, head, query, &keys));
    let is_masked = || mask.iter().all(|&value| value == f32::NEG_INFINITY);
    if keys.is_empty() || (attention.undefined != Undefined::ZeroWeights && is_masked()) {
        let zero = attention.undefined != Undefined::Nan || head.sink() > f32::NEG_INFINITY;
        return result.fill(if zero { 0.0 } else { f32::NAN });
    }
    let query = &attention.queries.head(head.batch, head.index).row(query)[..attention.query_dims[3]];
    let scores = &mut scratch[..keys.len()];
    dispatch!(isa, |s| compute_scores(s, head, query, keys.clone(), scores));
    if attention.bias.is_some() {
        scores.iter_mut().zip(bias.iter().cycle()).for_each(|(score, term)| *score += term);
    }
    match replaced {
        [0.0] => {}
        [_] => scores.fill(0.0),
        _ => {
            scores.iter_mut().zip(replaced).for_each(|(score, &value)| *score = if value == 0.0 { *score } else { 0.0 })
        }
    }
    let mut factor = 1.0 / unnormalized_softmax(isa, scores, mask, head.sink());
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

/// A query's mask values for these keys, or a single value that broadcasts.
fn mask_row<'a>(tensor: Option<Strided<'a, f32>>, head: &Head, query: usize, keys: &Range<usize>) -> &'a [f32] {
    tensor.filter(|_| !keys.is_empty()).map_or(&[0.0], |tensor| {
        &tensor.head(head.batch, head.index).row(query)[if tensor.strides[3] == 0 { 0..1 } else { keys.clone() }]
    })
}

/// Computes the scaled and soft-capped dot product of `query` with each key.
#[inline(always)]
fn compute_scores<S: Simd>(s: S, head: &Head, query: &[f32], keys: Range<usize>, scores: &mut [f32]) {
    let (factor, softcap) = (s.splat(head.attention.score_scale()), head.attention.softcap);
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
                    s.prefetch(key.wrapping_add(PREFETCH_ROWS * head.keys.stride).cast());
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

/// Computes the weighted sum of the values from `column` on, `VECTORS` vectors at a time. Returns the first column that
/// is left. A partial vector is handled only if `VECTORS` is 1.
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
        for chunk in weights.chunks(ROWS_PER_CHECK) {
            if !check.should_continue(chunk.len() * VECTORS) {
                return result.len();
            }
            for &weight in chunk {
                for (vector, sum) in sums.iter_mut().enumerate() {
                    s.prefetch(row.wrapping_add(PREFETCH_ROWS * values.stride + vector * S::LANES).cast());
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
