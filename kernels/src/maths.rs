//! Transcendental functions of a vector. `activation.rs` states and asserts their error bounds.
//!
//! The polynomials are minimax fits over the ranges named beside them, highest power first.
//! A NaN goes through each function: it is always the second operand of `min` and `max`.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use crate::simd::Simd;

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

/// Results under 2e-38 are 0, since subnormal numbers are slow and a masked softmax makes many.
#[inline(always)]
pub(crate) fn exp<S: Simd>(s: S, x: S::F32) -> S::F32 {
    const LOWEST: f32 = -86.9;
    const HIGHEST: f32 = 89.0;
    /// Adding it rounds to a whole number.
    const ROUNDER: f32 = 12_582_912.0;
    /// ln 2 in two parts; the first times `n` is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    /// eʳ for |r| ≤ ln 2 / 2.
    const SERIES: [f32; 7] = [1.381_460_2e-3, 8.368_716e-3, 4.166_839e-2, 0.166_665_21, 0.499_999_94, 1.0, 1.0];

    let bounded = s.min(s.splat(HIGHEST), s.max(s.splat(LOWEST), x));
    let n = s.sub(s.mul_add(bounded, s.splat(LOG2_E), s.splat(ROUNDER)), s.splat(ROUNDER));
    let r = s.mul_add(n, s.splat(-LN_2[1]), s.mul_add(n, s.splat(-LN_2[0]), bounded));
    s.select(s.less(x, s.splat(LOWEST)), s.splat(0.0), s.scale(polynomial(s, r, SERIES), n))
}

#[inline(always)]
pub(crate) fn sigmoid<S: Simd>(s: S, x: S::F32) -> S::F32 {
    s.div(s.splat(1.0), s.add(s.splat(1.0), exp(s, negate(s, x))))
}

#[inline(always)]
pub(crate) fn tanh<S: Simd>(s: S, x: S::F32) -> S::F32 {
    /// tanh(x) / x in x², for |x| ≤ 0.62.
    const SERIES: [f32; 6] = [-5.720_820_3e-3, 2.065_380_7e-2, -5.374_443e-2, 0.133_315_01, -0.333_332_84, 1.0];

    let (size, one) = (s.abs(x), s.splat(1.0));
    let near = s.mul(x, polynomial(s, s.mul(x, x), SERIES));
    let far = s.sub(one, s.div(s.splat(2.0), s.add(exp(s, s.add(size, size)), one)));
    s.select(s.less(size, s.splat(0.62)), near, negate_where_negative(s, far, x))
}

/// 1 - erf(t) for t ≥ 0.
#[inline(always)]
fn erfc<S: Simd>(s: S, t: S::F32) -> S::F32 {
    /// Past it the result is under 3e-9.
    const LARGEST: f32 = 4.2;
    /// ln(erfc t) / t, up to `LARGEST`.
    const SERIES: [f32; 8] = [
        -2.686_619_3e-5,
        2.720_046_6e-4,
        -9.159_869e-4,
        -7.220_447e-4,
        1.974_068e-2,
        -0.102_988_32,
        -0.636_583_9,
        -1.128_381_1,
    ];

    let value = exp(s, s.mul(t, polynomial(s, t, SERIES)));
    s.select(s.less(s.splat(LARGEST), t), s.splat(0.0), value)
}

#[inline(always)]
pub(crate) fn erf<S: Simd>(s: S, x: S::F32) -> S::F32 {
    /// erf(x) / x in x², for |x| ≤ 0.6.
    const SERIES: [f32; 5] =
        [4.516_140_6e-3, -2.664_972e-2, 0.112_810_54, -0.376_125_16, std::f32::consts::FRAC_2_SQRT_PI];

    let size = s.abs(x);
    let near = s.mul(x, polynomial(s, s.mul(x, x), SERIES));
    let far = s.sub(s.splat(1.0), erfc(s, size));
    s.select(s.less(size, s.splat(0.6)), near, negate_where_negative(s, far, x))
}

#[inline(always)]
pub(crate) fn gelu<S: Simd>(s: S, x: S::F32) -> S::F32 {
    let tail = s.mul(s.splat(0.5), erfc(s, s.mul(s.abs(x), s.splat(FRAC_1_SQRT_2))));
    s.mul(x, s.select(s.less(x, s.splat(0.0)), tail, s.sub(s.splat(1.0), tail)))
}

/// x/2 · (1 + tanh u) with u = √(2/π) (x + 0.044715 x³), which is x · sigmoid(2u).
#[inline(always)]
pub(crate) fn gelu_tanh<S: Simd>(s: S, x: S::F32) -> S::F32 {
    const TWICE_ROOT: f32 = 1.595_769_2;
    let twice_u = s.mul(x, polynomial(s, s.mul(x, x), [TWICE_ROOT * 0.044715, TWICE_ROOT]));
    s.mul(x, sigmoid(s, twice_u))
}
