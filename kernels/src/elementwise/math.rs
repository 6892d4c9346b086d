//! Transcendental functions of a vector. `activation.rs` states and asserts their error bounds.
//!
//! The polynomials are minimax fits over the ranges stated beside them, with the highest power first. NaN propagates
//! through every function, because the argument is always the second operand of `min` and `max`.

use std::f32::consts::{FRAC_1_PI, LN_2, LOG2_E, SQRT_2};

use crate::simd::Simd;

/// Adding 1.5 × 2²³ rounds a float to an integer.
const ROUNDING_MAGIC: f32 = 12_582_912.0;
/// ln 2, split for Cody-Waite range reduction: the first part times an exponent is exact.
const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
/// eˣ overflows to infinity at this x.
const EXP_OVERFLOWS: f32 = 89.0;
/// At this x, adding 1 or 2 to eˣ no longer changes it.
const EXP_DOMINATES: f32 = 20.0;

/// The integer nearest to `a * b`, which must be less than 2²².
#[inline(always)]
fn round_product<S: Simd>(s: S, a: S::F32, b: f32) -> S::F32 {
    s.sub(s.mul_add(a, s.splat(b), s.splat(ROUNDING_MAGIC)), s.splat(ROUNDING_MAGIC))
}

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(s: S, x: S::F32, coefficients: [f32; N]) -> S::F32 {
    let mut sum = s.splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = s.mul_add(sum, x, s.splat(coefficient));
    }
    sum
}

#[inline(always)]
fn negate<S: Simd>(s: S, x: S::F32) -> S::F32 {
    s.sub(s.splat(-0.0), x)
}

#[inline(always)]
fn negate_where_negative<S: Simd>(s: S, value: S::F32, x: S::F32) -> S::F32 {
    s.select(s.less(x, s.splat(0.0)), negate(s, value), value)
}

/// Returns `[m, n]` with eˣ = `m * 2ⁿ`, where `m` is near 1 and `n` is an integer.
#[inline(always)]
fn exp_in_parts<S: Simd>(s: S, x: S::F32) -> [S::F32; 2] {
    /// eʳ for |r| ≤ ln 2 / 2.
    const COEFFICIENTS: [f32; 7] = [1.381_460_2e-3, 8.368_716e-3, 4.166_839e-2, 0.166_665_21, 0.499_999_94, 1.0, 1.0];

    let n = round_product(s, x, LOG2_E);
    let r = s.mul_add(n, s.splat(-LN_2_PARTS[1]), s.mul_add(n, s.splat(-LN_2_PARTS[0]), x));
    [polynomial(s, r, COEFFICIENTS), n]
}

/// [`exp`] for `x` up to [`EXP_OVERFLOWS`].
#[inline(always)]
pub(crate) fn exp_of_bounded<S: Simd>(s: S, x: S::F32) -> S::F32 {
    /// Below this the result rounds to 0.
    const MIN_ARGUMENT: f32 = -103.98;

    // Underflow is slow on Intel and common in a masked softmax, so these lanes skip the computation.
    let (zero, underflows) = (s.splat(0.0), s.less(x, s.splat(MIN_ARGUMENT)));
    let [m, n] = exp_in_parts(s, s.select(underflows, zero, x));
    s.select(underflows, zero, s.ldexp_subnormal(m, n))
}

#[inline(always)]
pub(crate) fn exp<S: Simd>(s: S, x: S::F32) -> S::F32 {
    exp_of_bounded(s, s.min(s.splat(EXP_OVERFLOWS), x))
}

/// [`exp`], with results below 2e-38 flushed to 0. For terms that are summed with 1, where subnormals would only cost
/// time.
#[inline(always)]
pub(crate) fn exp_flushed<S: Simd>(s: S, x: S::F32) -> S::F32 {
    const MIN_ARGUMENT: f32 = -86.9;

    let [m, n] = exp_in_parts(s, s.min(s.splat(EXP_OVERFLOWS), s.max(s.splat(MIN_ARGUMENT), x)));
    s.select(s.less(x, s.splat(MIN_ARGUMENT)), s.splat(0.0), s.ldexp(m, n))
}

/// A faster [`exp_flushed`] for `x` ≤ 0, as in attention. The absolute error is below 3e-7.
#[inline(always)]
pub(crate) fn exp_nonpositive<S: Simd>(s: S, x: S::F32) -> S::F32 {
    const MIN_ARGUMENT: f32 = -86.9;
    /// eʳ for |r| ≤ ln 2 / 2.
    const COEFFICIENTS: [f32; 6] = [0.008_290_283, 0.041_898_098, 0.166_676_37, 0.499_991_48, 0.999_999_7, 1.0];

    let bounded = s.max(s.splat(MIN_ARGUMENT), x);
    let n = round_product(s, bounded, LOG2_E);
    let r = s.mul_add(n, s.splat(-LN_2), bounded);
    s.select(s.less(x, s.splat(MIN_ARGUMENT)), s.splat(0.0), s.ldexp(polynomial(s, r, COEFFICIENTS), n))
}

#[inline(always)]
pub(crate) fn sigmoid<S: Simd>(s: S, x: S::F32) -> S::F32 {
    let power = exp_of_bounded(s, s.min(s.splat(EXP_DOMINATES), x));
    s.div(power, s.add(power, s.splat(1.0)))
}

/// [`sigmoid`], with results below 3e-39 flushed to 0. For gates, where subnormals would slow down the next GEMM.
#[inline(always)]
pub(crate) fn sigmoid_flushed<S: Simd>(s: S, x: S::F32) -> S::F32 {
    s.div(s.splat(1.0), s.add(s.splat(1.0), exp_flushed(s, negate(s, x))))
}

#[inline(always)]
pub(crate) fn tanh<S: Simd>(s: S, x: S::F32) -> S::F32 {
    /// tanh(x) / x in x², for |x| ≤ 0.62.
    const COEFFICIENTS: [f32; 6] = [-5.720_820_3e-3, 2.065_380_7e-2, -5.374_443e-2, 0.133_315_01, -0.333_332_84, 1.0];

    let (magnitude, one) = (s.abs(x), s.splat(1.0));
    let near = s.mul(x, polynomial(s, s.mul(x, x), COEFFICIENTS));
    let far = s.sub(one, s.div(s.splat(2.0), s.add(exp_flushed(s, s.add(magnitude, magnitude)), one)));
    s.select(s.less(magnitude, s.splat(0.62)), near, negate_where_negative(s, far, x))
}

/// 1 - erf(t) for t ≥ 0.
#[inline(always)]
fn erfc<S: Simd>(s: S, t: S::F32) -> S::F32 {
    /// Above this the result is less than 3e-9.
    const MAX_ARGUMENT: f32 = 4.2;
    /// ln(erfc t) / t, up to `MAX_ARGUMENT`.
    const COEFFICIENTS: [f32; 8] = [
        -2.686_619_3e-5,
        2.720_046_6e-4,
        -9.159_869e-4,
        -7.220_447e-4,
        1.974_068e-2,
        -0.102_988_32,
        -0.636_583_9,
        -1.128_381_1,
    ];

    let value = exp_flushed(s, s.mul(t, polynomial(s, t, COEFFICIENTS)));
    s.select(s.less(s.splat(MAX_ARGUMENT), t), s.splat(0.0), value)
}

#[inline(always)]
pub(crate) fn erf<S: Simd>(s: S, x: S::F32) -> S::F32 {
    /// erf(x) / x in x², for |x| ≤ 0.6.
    const COEFFICIENTS: [f32; 5] =
        [4.516_140_6e-3, -2.664_972e-2, 0.112_810_54, -0.376_125_16, std::f32::consts::FRAC_2_SQRT_PI];

    let magnitude = s.abs(x);
    let near = s.mul(x, polynomial(s, s.mul(x, x), COEFFICIENTS));
    let far = s.sub(s.splat(1.0), erfc(s, magnitude));
    s.select(s.less(magnitude, s.splat(0.6)), near, negate_where_negative(s, far, x))
}

#[inline(always)]
pub(crate) fn gelu<S: Simd>(s: S, x: S::F32) -> S::F32 {
    /// Above this the tail is less than 2e-9.
    const MAX_ARGUMENT: f32 = 5.9;
    /// log₂ of the normal distribution's tail, up to `MAX_ARGUMENT`. The fit is closest where the tail is large.
    const LOGARITHM: [f32; 8] =
        [5.665_301_6e-6, -3.142_47e-5, -4.879_915_5e-4, 7.480_489e-3, -5.274_837e-2, -0.459_139_53, -1.151_111_2, -1.0];
    /// 2ʳ for |r| ≤ 1/2.
    const POWER: [f32; 6] = [1.326_474_2e-3, 9.671_518e-3, 5.550_733_6e-2, 0.240_222_42, 0.693_146_94, 1.0];

    let magnitude = s.min(s.splat(MAX_ARGUMENT), s.abs(x));
    let logarithm = polynomial(s, magnitude, LOGARITHM);
    let n = round_product(s, logarithm, 1.0);
    let tail = s.ldexp(polynomial(s, s.sub(logarithm, n), POWER), n);
    let tail = s.select(s.less(magnitude, s.splat(MAX_ARGUMENT)), tail, s.splat(0.0));
    s.mul(x, s.select(s.less(x, s.splat(0.0)), tail, s.sub(s.splat(1.0), tail)))
}

/// x/2 · (1 + tanh u) with u = √(2/π) (x + 0.044715 x³), which is x · sigmoid(2u).
#[inline(always)]
pub(crate) fn gelu_tanh<S: Simd>(s: S, x: S::F32) -> S::F32 {
    const TWICE_ROOT: f32 = 1.595_769_2;
    let twice_u = s.mul(x, polynomial(s, s.mul(x, x), [TWICE_ROOT * 0.044715, TWICE_ROOT]));
    s.mul(x, sigmoid_flushed(s, twice_u))
}

/// ln((1 + f) · 2ⁿ), for 1 + f between √½ and √2.
#[inline(always)]
fn log_of_parts<S: Simd>(s: S, f: S::F32, n: S::F32) -> S::F32 {
    /// (ln(1 + f) - f) / f².
    const COEFFICIENTS: [f32; 9] = [
        -7.621_886e-2,
        0.129_045_75,
        -0.132_430_15,
        0.141_818_05,
        -0.166_090_77,
        0.200_019_75,
        -0.250_015_83,
        0.333_333_25,
        -0.499_999_88,
    ];

    s.mul_add(n, s.splat(LN_2), s.mul_add(s.mul(f, f), polynomial(s, f, COEFFICIENTS), f))
}

#[inline(always)]
pub(crate) fn log<S: Simd>(s: S, x: S::F32) -> S::F32 {
    let (zero, one, subnormal) = (s.splat(0.0), s.splat(1.0), s.less(x, s.splat(f32::MIN_POSITIVE)));
    let [m, n] = s.mantissa_and_exponent(s.select(subnormal, s.mul(x, s.splat(16_777_216.0)), x));
    let (n, high) = (s.select(subnormal, s.sub(n, s.splat(24.0)), n), s.less(s.splat(SQRT_2), m));
    let f = s.sub(s.select(high, s.mul(m, s.splat(0.5)), m), one);
    let value = log_of_parts(s, f, s.select(high, s.add(n, one), n));
    let otherwise = s.select(s.less(x, zero), s.splat(f32::NAN), s.splat(f32::NEG_INFINITY));
    s.select(s.less(x, s.splat(f32::INFINITY)), s.select(s.less(zero, x), value, otherwise), x)
}

/// `x` to a non-integer power.
#[inline(always)]
pub(crate) fn power<S: Simd>(s: S, x: S::F32, exponent: f32) -> S::F32 {
    let x = s.select(s.less(x, s.splat(f32::MIN)), s.splat(f32::INFINITY), x);
    exp(s, s.mul(log(s, x), s.splat(exponent)))
}

#[inline(always)]
pub(crate) fn softplus<S: Simd>(s: S, x: S::F32) -> S::F32 {
    let (zero, half, small) = (s.splat(0.0), s.splat(0.5), exp_of_bounded(s, negate(s, s.abs(x))));
    let high = s.less(s.splat(SQRT_2 - 1.0), small);
    let f = s.select(high, s.sub(s.mul(small, half), half), small);
    s.add(s.max(zero, x), log_of_parts(s, f, s.select(high, s.splat(1.0), zero)))
}

/// x · tanh(ln(1 + eˣ)), which is x · n / (n + 2) with n = eˣ (eˣ + 2).
#[inline(always)]
pub(crate) fn mish<S: Simd>(s: S, x: S::F32) -> S::F32 {
    let (power, two) = (exp_of_bounded(s, s.min(s.splat(EXP_DOMINATES), x)), s.splat(2.0));
    let n = s.mul(power, s.add(power, two));
    s.mul(x, s.div(n, s.add(n, two)))
}

#[inline(always)]
pub(crate) fn elu<S: Simd>(s: S, x: S::F32, alpha: f32) -> S::F32 {
    /// (eˣ - 1) / x, from -1/2 to 0.
    const COEFFICIENTS: [f32; 6] = [1.125_917_3e-3, 8.193_29e-3, 4.163_204_5e-2, 0.166_662_89, 0.499_999_85, 1.0];

    let (near, far) = (s.mul(x, polynomial(s, x, COEFFICIENTS)), s.sub(exp_flushed(s, x), s.splat(1.0)));
    let below = s.select(s.less(x, s.splat(-0.5)), far, near);
    s.select(s.less(x, s.splat(0.0)), s.mul(below, s.splat(alpha)), x)
}

#[inline(always)]
pub(crate) fn sin_or_cos<S: Simd, const COSINE: bool>(s: S, x: S::F32) -> S::F32 {
    /// Up to this magnitude, the first three parts of π times a number of quarter turns are exact.
    const MAX_ARGUMENT: f32 = 8192.0;
    const PI_PARTS: [f32; 4] = [3.140_625, 9.675_026e-4, 1.509_906_7e-7, 5.126_688e-12];
    /// sin(r) / r in r², for |r| ≤ 1.58.
    const COEFFICIENTS: [f32; 5] = [2.604_019_3e-6, -1.980_884_6e-4, 8.333_056e-3, -0.166_666_6, 1.0];

    let n = round_product(s, if COSINE { s.add(x, s.splat(std::f32::consts::FRAC_PI_2)) } else { x }, FRAC_1_PI);
    let (half_turns, mut r) = (if COSINE { s.sub(n, s.splat(0.5)) } else { n }, x);
    for part in PI_PARTS {
        r = s.mul_add(half_turns, s.splat(-part), r);
    }
    let value = s.mul(r, polynomial(s, s.mul(r, r), COEFFICIENTS));
    let value = s.select(s.equal(s.mul(n, s.splat(0.5)), round_product(s, n, 0.5)), value, negate(s, value));
    let far = s.less(s.splat(MAX_ARGUMENT), s.abs(x));
    if s.max_of_lanes(s.select(far, s.splat(1.0), s.splat(0.0))) == 0.0 {
        return value;
    }
    let mut lanes = [0.0; 16];
    s.write(&mut lanes, x);
    lanes[..S::LANES].iter_mut().for_each(|x| *x = if COSINE { x.cos() } else { x.sin() });
    s.select(far, s.read(&lanes), value)
}
