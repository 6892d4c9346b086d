//! Softmax and layer normalization of rows.

use crate::elementwise::math::{exp_flushed, exp_of_bounded};
use crate::reduce::reduction::{sum_terms, sum_values};
use crate::simd::Simd;
use crate::simd::lanes;
use crate::simd::{Isa, dispatch};
use crate::transpose::transpose_block;

const MAX_GROUP_ROWS: usize = 16;
/// Up to this width, transposing the rows is cheaper than horizontal sums.
const SHORT_ROW: usize = 48;

/// Splits the rows into groups that fit in the L1 cache. Each pass over a row depends on a reduction from the previous
/// pass, so running one pass over a whole group lets the processor overlap the rows.
#[inline(always)]
fn row_groups<'a>(
    input: &'a [f32],
    output: &'a mut [f32],
    width: usize,
) -> impl Iterator<Item = (&'a [f32], &'a mut [f32])> {
    assert_eq!(input.len(), output.len());
    let len = width * (2048 / width).clamp(1, MAX_GROUP_ROWS);
    input.chunks(len).zip(output.chunks_mut(len))
}

/// The softmax of each row of `width` values.
pub fn softmax(isa: Isa, input: &[f32], output: &mut [f32], width: usize) {
    if width <= SHORT_ROW && input.len() == width {
        return dispatch!(isa, |s| softmax_of_one_short_row(s, input, output));
    }
    if width <= SHORT_ROW {
        return dispatch!(isa, |s| softmax_of_short_rows(s, input, output, width));
    }
    dispatch!(isa, |s| for (rows, results) in row_groups(input, output, width) {
        let (_, totals) = exponentials(s, rows, results, width);
        for (result, total) in results.chunks_mut(width).zip(totals) {
            let factor = s.splat((1.0 / total) as f32);
            for vector in result.chunks_mut(lanes(s)) {
                s.write(vector, s.mul(s.read(vector), factor));
            }
        }
    })
}

/// Sums in the same order as [`softmax_of_short_rows`], so it is bit-identical but leaves no lanes idle.
#[inline(always)]
fn softmax_of_one_short_row<S: Simd>(s: S, row: &[f32], output: &mut [f32]) {
    let max = s.splat(row.iter().fold(f32::NEG_INFINITY, |max, &x| if x > max { x } else { max }));
    s.map(
        [row],
        output,
        #[inline(always)]
        |[x]| exp_of_bounded(s, s.sub(x, max)),
    );
    let factor = s.splat(1.0 / output.iter().sum::<f32>());
    for vector in output.chunks_mut(lanes(s)) {
        s.write(vector, s.mul(s.read(vector), factor));
    }
}

/// Processes one row per lane.
#[inline(always)]
fn softmax_of_short_rows<S: Simd>(s: S, input: &[f32], output: &mut [f32], width: usize) {
    assert_eq!(input.len(), output.len());
    let columns = &mut [s.splat(0.0); SHORT_ROW][..width];
    for (rows, results) in input.chunks(S::LANES * width).zip(output.chunks_mut(S::LANES * width)) {
        let count = rows.len() / width;
        // SAFETY: there are `count` rows of `width`, and `width` vectors of at least `count` lanes.
        unsafe { transpose_block(s, (rows.as_ptr(), width), [count, width], (columns.as_mut_ptr().cast(), S::LANES)) };
        let (mut max, mut total) = (columns[0], s.splat(0.0));
        for &column in &*columns {
            max = s.max(max, column);
        }
        for column in &mut *columns {
            *column = exp_of_bounded(s, s.sub(*column, max));
            total = s.add(total, *column);
        }
        let factor = s.div(s.splat(1.0), total);
        for column in &mut *columns {
            *column = s.mul(*column, factor);
        }
        // SAFETY: the same sizes as above, transposed.
        unsafe {
            transpose_block(s, (columns.as_ptr().cast(), S::LANES), [width, count], (results.as_mut_ptr(), width))
        };
    }
}

/// The logarithm of the softmax of each row of `width` values.
pub fn log_softmax(isa: Isa, input: &[f32], output: &mut [f32], width: usize) {
    dispatch!(isa, |s| for (rows, results) in row_groups(input, output, width) {
        let (max, totals) = exponentials(s, rows, results, width);
        for (index, (row, result)) in rows.chunks(width).zip(results.chunks_mut(width)).enumerate() {
            let (max, total) = (max[index], totals[index]);
            // If one term dominates, the total has rounded away the other terms, which alone determine the logarithm.
            let log_total = if total < 2.0
                && let Some(dominant) = row.iter().position(|&x| x == max)
            {
                result[dominant] = 0.0;
                sum_values(s, result).ln_1p()
            } else {
                total.ln()
            };
            let (max, log_total) = (s.splat(max), s.splat(log_total as f32));
            s.map(
                [row],
                result,
                #[inline(always)]
                |[x]| s.sub(s.sub(x, max), log_total),
            );
        }
    })
}

/// Writes e^(x - row maximum), and returns each row's maximum and sum.
#[inline(always)]
fn exponentials<S: Simd>(
    s: S,
    rows: &[f32],
    results: &mut [f32],
    width: usize,
) -> ([f32; MAX_GROUP_ROWS], [f64; MAX_GROUP_ROWS]) {
    let (mut max, mut totals) = ([0.0; MAX_GROUP_ROWS], [0.0; MAX_GROUP_ROWS]);
    for (row, max) in rows.chunks(width).zip(&mut max) {
        let lowest = (f32::NEG_INFINITY, f32::NEG_INFINITY);
        *max = s.max_of_lanes(s.fold(
            row,
            lowest,
            #[inline(always)]
            |a, x| s.max(a, x),
            #[inline(always)]
            |a, b| s.max(a, b),
        ));
    }
    for ((row, result), &max) in rows.chunks(width).zip(results.chunks_mut(width)).zip(&max) {
        s.map(
            [row],
            result,
            #[inline(always)]
            |[x]| exp_of_bounded(s, s.sub(x, s.splat(max))),
        );
    }
    for (result, total) in results.chunks(width).zip(&mut totals) {
        *total = sum_values(s, result);
    }
    (max, totals)
}

/// Replaces `row` by the softmax numerators of `row + mask`, and returns the denominator. `mask` may be a single value
/// that broadcasts. `sink` is an extra logit that only adds to the denominator.
pub fn unnormalized_softmax(isa: Isa, row: &mut [f32], mask: &[f32], sink: f32) -> f32 {
    assert!(mask.len() == 1 || mask.len() == row.len());
    dispatch!(isa, |s| {
        let whole = row.len() - row.len() % lanes(s);
        let (body, tail) = row.split_at_mut(whole);
        let mut max = s.splat(sink);
        for (vector, index) in body.chunks_exact_mut(lanes(s)).zip((0..).step_by(lanes(s))) {
            let scores = s.add(s.read(vector), if let [term] = mask { s.splat(*term) } else { s.read(&mask[index..]) });
            s.write(vector, scores);
            max = s.max(scores, max);
        }
        let terms = if let [term] = mask { s.splat(*term) } else { s.read(&mask[whole..]) };
        let last = s.add(s.read_or(tail, f32::NEG_INFINITY), terms);
        let max = s.max_of_lanes(s.max(last, max));
        let mut sum = exp_flushed(s, s.sub(last, s.splat(max)));
        s.write(tail, sum);
        for vector in body.chunks_exact_mut(lanes(s)) {
            let weights = exp_flushed(s, s.sub(s.read(vector), s.splat(max)));
            s.write(vector, weights);
            sum = s.add(sum, weights);
        }
        s.sum_of_lanes(sum) + if sink == f32::NEG_INFINITY { 0.0 } else { (sink - max).exp() }
    })
}

/// Whether variance plus epsilon, computed in single precision, has neither overflowed nor lost much precision to
/// underflow.
#[inline]
pub fn is_variance_in_range(variance: f32) -> bool {
    (1e-30..=f32::MAX).contains(&variance)
}

/// LayerNorm, or RMSNorm if it is not `centred`.
#[derive(Clone, Copy, Debug)]
pub struct LayerNorm<'a> {
    /// The scale (gamma) of each column.
    pub scale: Option<&'a [f32]>,
    /// The bias (beta) of each column.
    pub bias: Option<&'a [f32]>,
    /// Added to the variance.
    pub epsilon: f32,
    /// Whether the mean is subtracted.
    pub centred: bool,
}

impl LayerNorm<'_> {
    /// Normalizes each row of `width` values.
    pub fn rows(&self, isa: Isa, input: &[f32], output: &mut [f32], width: usize) {
        /// The maximum ratio of the squared mean to the variance. Above it, the mean's rounding error would show in the
        /// results.
        const MAX_MEAN_TO_VARIANCE: f32 = 256.0;
        let inverse_width = 1.0 / width as f64;
        dispatch!(isa, |s| for (rows, results) in row_groups(input, output, width) {
            let (mut means, mut inverse_stds) = ([0.0; MAX_GROUP_ROWS], [0.0; MAX_GROUP_ROWS]);
            if self.centred {
                for (row, mean) in rows.chunks(width).zip(&mut means) {
                    *mean = (sum_values(s, row) * inverse_width) as f32;
                }
            }
            // A second pass, since E[x²] - E[x]² suffers from catastrophic cancellation.
            for ((row, &mean), factor) in rows.chunks(width).zip(&means).zip(&mut inverse_stds) {
                let centre = s.splat(mean);
                let squares = sum_terms(
                    s,
                    row,
                    mean,
                    #[inline(always)]
                    |sum, x| s.mul_add(s.sub(x, centre), s.sub(x, centre), sum),
                );
                let variance = (squares * inverse_width) as f32;
                let is_precise =
                    is_variance_in_range(variance + self.epsilon) && mean * mean / MAX_MEAN_TO_VARIANCE <= variance;
                *factor = if is_precise { 1.0 / (variance + self.epsilon).sqrt() } else { f32::NAN };
            }
            for (index, (row, result)) in rows.chunks(width).zip(results.chunks_mut(width)).enumerate() {
                if inverse_stds[index].is_nan() {
                    self.row_in_f64(isa, row, result);
                } else {
                    self.finish(s, row, [s.splat(means[index]), s.splat(inverse_stds[index])], result);
                }
            }
        })
    }

    /// The double-precision fallback for a row that is nearly constant, huge or tiny. The mean of a constant row is
    /// exact.
    #[cold]
    fn row_in_f64(&self, isa: Isa, row: &[f32], output: &mut [f32]) {
        dispatch!(isa, |_s| {
            let mean = if self.centred { mean_in_f64(row, |x| x) } else { 0.0 };
            let factor = 1.0 / (mean_in_f64(row, |x| (x - mean) * (x - mean)) + f64::from(self.epsilon)).sqrt();
            output.iter_mut().zip(row).for_each(|(to, &x)| *to = ((f64::from(x) - mean) * factor) as f32);
            if let Some(scale) = self.scale {
                output.iter_mut().zip(scale).for_each(|(to, scale)| *to *= scale);
            }
            if let Some(bias) = self.bias {
                output.iter_mut().zip(bias).for_each(|(to, bias)| *to += bias);
            }
        })
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, s: S, input: &[f32], [centre, factor]: [S::F32; 2], output: &mut [f32]) {
        macro_rules! each {
            ($x:ident $(, $other:ident)* => $value:expr) => {
                s.map([input $(, $other)*], output, #[inline(always)] |[$x $(, $other)*]| {
                    let $x = s.mul(s.sub($x, centre), factor);
                    $value
                })
            };
        }
        match (self.scale, self.bias) {
            (Some(scale), Some(bias)) => each!(x, scale, bias => s.mul_add(x, scale, bias)),
            (Some(scale), None) => each!(x, scale => s.mul(x, scale)),
            (None, Some(bias)) => each!(x, bias => s.add(x, bias)),
            (None, None) => each!(x => x),
        }
    }
}

/// Uses several accumulators, so that the compiler vectorizes the sum.
#[inline(always)]
fn mean_in_f64(values: &[f32], term: impl Fn(f64) -> f64) -> f64 {
    const ACCUMULATORS: usize = 16;
    let ((chunks, rest), mut sums) = (values.as_chunks::<ACCUMULATORS>(), [0.0; ACCUMULATORS]);
    for chunk in chunks {
        for (sum, &x) in sums.iter_mut().zip(chunk) {
            *sum += term(x.into());
        }
    }
    sums.into_iter().chain(rest.iter().map(|&x| term(x.into()))).sum::<f64>() / values.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, random_floats};

    fn reference_softmax(row: &[f32]) -> Vec<f64> {
        let max = f64::from(row.iter().copied().fold(f32::MIN, f32::max));
        let total: f64 = row.iter().map(|&x| (f64::from(x) - max).exp()).sum();
        row.iter().map(|&x| (f64::from(x) - max).exp() / total).collect()
    }

    #[test]
    fn softmax_matches_the_reference() {
        for isa in Isa::available() {
            for width in (1..70).chain([1000]) {
                let input: Vec<f32> = random_floats(19 * width, 1).iter().map(|x| x * 20.0 - 500.0).collect();
                let expected: Vec<f64> = input.chunks(width).flat_map(reference_softmax).collect();
                let mut output = vec![f32::NAN; input.len()];
                softmax(isa, &input, &mut output, width);
                assert_close(&output, &expected, 1e-6, (isa, width));
                log_softmax(isa, &input, &mut output, width);
                assert_close(&output, &expected.iter().map(|p| p.ln()).collect::<Vec<_>>(), 1e-6, (isa, width));
            }
        }
    }

    #[test]
    fn masked_elements_get_zero_and_a_fully_masked_row_is_uniform() {
        for isa in Isa::available() {
            let mut output = [f32::NAN; 8];
            softmax(
                isa,
                &[1.0, f32::MIN, 1.0, f32::NEG_INFINITY, f32::MIN, f32::MIN, f32::MIN, f32::MIN],
                &mut output,
                4,
            );
            assert_eq!(output, [0.5, 0.0, 0.5, 0.0, 0.25, 0.25, 0.25, 0.25]);
        }
    }

    #[test]
    fn layer_norm_matches_the_reference_far_from_zero() {
        for isa in Isa::available() {
            for (width, variant) in (2..70).chain([384]).flat_map(|width| (0..8).map(move |variant| (width, variant))) {
                let input: Vec<f32> = random_floats(width, 1).iter().map(|x| x + 100.0).collect();
                let (scale, bias) = (random_floats(width, 2), random_floats(width, 3));
                let norm = LayerNorm {
                    scale: (variant & 1 != 0).then_some(&scale[..]),
                    bias: (variant & 2 != 0).then_some(&bias[..]),
                    centred: variant & 4 != 0,
                    epsilon: 1e-5,
                };
                let wide = || input.iter().map(|&x| f64::from(x));
                let mean = if norm.centred { wide().sum::<f64>() / width as f64 } else { 0.0 };
                let deviation = (wide().map(|x| (x - mean).powi(2)).sum::<f64>() / width as f64 + 1e-5).sqrt();
                let value_or = |values: Option<&[f32]>, i: usize, default| values.map_or(default, |v| f64::from(v[i]));
                let expected: Vec<f64> = wide()
                    .enumerate()
                    .map(|(i, x)| (x - mean) / deviation * value_or(norm.scale, i, 1.0) + value_or(norm.bias, i, 0.0))
                    .collect();
                let mut output = vec![f32::NAN; 19 * width];
                norm.rows(isa, &[random_floats(17 * width, 4), input.repeat(2)].concat(), &mut output, width);
                assert_close(&output[17 * width..], &expected.repeat(2), 1e-4, (isa, width, variant));
            }
        }
    }

    #[test]
    fn unnormalized_softmax_matches_the_reference() {
        for (isa, len) in Isa::available().into_iter().flat_map(|isa| (1..70).map(move |len| (isa, len))) {
            let (mut row, mut mask) = (random_floats(len, 1), random_floats(if len % 3 == 0 { 1 } else { len }, 2));
            mask.iter_mut().skip(1).step_by(4).for_each(|term| *term = f32::NEG_INFINITY);
            let sink = if len % 2 == 0 { 3.0 } else { f32::NEG_INFINITY };
            let powers: Vec<f64> =
                row.iter().zip(mask.iter().cycle()).map(|(&score, &term)| f64::from(score + term).exp()).collect();
            let total = powers.iter().sum::<f64>() + f64::from(sink).exp();
            let sum = unnormalized_softmax(isa, &mut row, &mask, sink);
            row.iter_mut().for_each(|weight| *weight /= sum);
            assert_close(&row, &powers.iter().map(|power| power / total).collect::<Vec<_>>(), 1e-6, (isa, len));
        }
    }

    #[test]
    fn a_row_has_the_same_softmax_alone_as_among_others() {
        for (isa, width) in crate::testing::on_every_isa(1..=SHORT_ROW + 1) {
            let (rows, mut alone, mut together) = (random_floats(2 * width, 1), vec![0.0; width], vec![0.0; 2 * width]);
            softmax(isa, &rows[..width], &mut alone, width);
            softmax(isa, &rows, &mut together, width);
            assert_eq!(alone, together[..width], "{isa:?}");
        }
    }
}
