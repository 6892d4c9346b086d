//! The Winograd weight, input and output transforms.

use crate::simd::Simd;

/// The 1D transforms of F(N - 2, 3): `N` inputs give `N - 2` outputs of a three-tap filter.
pub(super) trait Transforms<const N: usize> {
    fn weights<S: Simd>(s: S, taps: [S::F32; 3]) -> [S::F32; N];
    fn input<S: Simd>(s: S, values: [S::F32; N]) -> [S::F32; N];
    /// The last two elements of the result are unused.
    fn output<S: Simd>(s: S, gemm_outputs: [S::F32; N]) -> [S::F32; N];
}

/// The interpolation points are 0 and infinity, plus ±1 for `N` = 4, or ±[`NEAR`] and ±[`FAR`] for `N` = 6.
pub(super) struct ThreeTaps;

/// `a + factor × b`.
#[inline(always)]
fn add_scaled<S: Simd>(s: S, a: S::F32, factor: f32, b: S::F32) -> S::F32 {
    s.mul_add(s.splat(factor), b, a)
}

impl Transforms<4> for ThreeTaps {
    #[inline(always)]
    fn weights<S: Simd>(s: S, [a, b, c]: [S::F32; 3]) -> [S::F32; 4] {
        let ends = s.mul(s.add(a, c), s.splat(0.5));
        [a, add_scaled(s, ends, 0.5, b), add_scaled(s, ends, -0.5, b), c]
    }

    #[inline(always)]
    fn input<S: Simd>(s: S, [a, b, c, d]: [S::F32; 4]) -> [S::F32; 4] {
        [s.sub(a, c), s.add(b, c), s.sub(c, b), s.sub(d, b)]
    }

    #[inline(always)]
    fn output<S: Simd>(s: S, [a, b, c, d]: [S::F32; 4]) -> [S::F32; 4] {
        [s.add(a, s.add(b, c)), s.add(d, s.sub(b, c)), a, a]
    }
}

/// These interpolation points give less than half the rounding error of the usual 1 and 2.
const NEAR: f32 = 0.625;
const FAR: f32 = 1.5;

/// `even ± point × odd`.
#[inline(always)]
fn plus_minus<S: Simd>(s: S, even: S::F32, point: f32, odd: S::F32) -> [S::F32; 2] {
    [add_scaled(s, even, point, odd), add_scaled(s, even, -point, odd)]
}

impl Transforms<6> for ThreeTaps {
    #[inline(always)]
    fn weights<S: Simd>(s: S, [a, b, c]: [S::F32; 3]) -> [S::F32; 6] {
        let [p, q] = plus_minus(s, add_scaled(s, a, NEAR * NEAR, c), NEAR, b);
        let [r, t] = plus_minus(s, add_scaled(s, a, FAR * FAR, c), FAR, b);
        let gap = 2.0 * (FAR * FAR - NEAR * NEAR);
        let (zero, near, far) = (s.splat((NEAR * FAR).powi(2)), s.splat(-gap * NEAR * NEAR), s.splat(gap * FAR * FAR));
        [s.div(a, zero), s.div(p, near), s.div(q, near), s.div(r, far), s.div(t, far), c]
    }

    #[inline(always)]
    fn input<S: Simd>(s: S, [a, b, c, d, e, f]: [S::F32; 6]) -> [S::F32; 6] {
        let (near, far) = (NEAR * NEAR, FAR * FAR);
        let [p, q] = plus_minus(s, add_scaled(s, e, -far, c), NEAR, add_scaled(s, d, -far, b));
        let [r, t] = plus_minus(s, add_scaled(s, e, -near, c), FAR, add_scaled(s, d, -near, b));
        [
            add_scaled(s, add_scaled(s, e, -near - far, c), near * far, a),
            p,
            q,
            r,
            t,
            add_scaled(s, add_scaled(s, f, -near - far, d), near * far, b),
        ]
    }

    #[inline(always)]
    fn output<S: Simd>(s: S, [a, b, c, d, e, f]: [S::F32; 6]) -> [S::F32; 6] {
        let (near_even, near_odd, far_even, far_odd) = (s.add(b, c), s.sub(b, c), s.add(d, e), s.sub(d, e));
        [
            s.add(a, s.add(near_even, far_even)),
            add_scaled(s, s.mul(near_odd, s.splat(NEAR)), FAR, far_odd),
            add_scaled(s, s.mul(near_even, s.splat(NEAR * NEAR)), FAR * FAR, far_even),
            add_scaled(s, add_scaled(s, f, NEAR * NEAR * NEAR, near_odd), FAR * FAR * FAR, far_odd),
            a,
            a,
        ]
    }
}

/// The transforms of F(4, 5). The interpolation points are 0, ±1, ±2, ±½ and infinity, in that order.
pub(super) mod five_taps {
    use super::{add_scaled, plus_minus};
    use crate::simd::Simd;

    /// The plane for the point 1. Every output includes it with a coefficient of 1, so the bias is added there.
    pub const BIAS_PLANE: usize = 1;
    /// Each positive point, with the sum and the product of the squares of the other two.
    const POINTS: [[f32; 3]; 3] = [[1.0, 4.25, 1.0], [2.0, 1.25, 0.25], [0.5, 5.0, 4.0]];

    #[inline(always)]
    pub fn weights<S: Simd>(s: S, [a, b, c, d, e]: [S::F32; 5]) -> [S::F32; 8] {
        let mut planes = [e; 8];
        planes[0] = a;
        for (pair, [point, sum, product]) in planes[1..].chunks_exact_mut(2).zip(POINTS) {
            let square = point * point;
            let [p, q] = plus_minus(
                s,
                add_scaled(s, a, square, add_scaled(s, c, square, e)),
                point,
                add_scaled(s, b, square, d),
            );
            let divisor = s.splat(2.0 * square * (square * (square - sum) + product));
            pair.copy_from_slice(&[s.div(p, divisor), s.div(q, divisor)]);
        }
        planes
    }

    #[inline(always)]
    pub fn input<S: Simd>(s: S, [a, b, c, d, e, f, g, h]: [S::F32; 8]) -> [S::F32; 8] {
        let mut planes = [add_scaled(s, s.sub(h, b), 5.25, s.sub(d, f)); 8];
        planes[0] = add_scaled(s, s.sub(a, g), 5.25, s.sub(e, c));
        for (pair, [point, sum, product]) in planes[1..].chunks_exact_mut(2).zip(POINTS) {
            let (even, odd) = (
                add_scaled(s, add_scaled(s, g, -sum, e), product, c),
                add_scaled(s, add_scaled(s, f, -sum, d), product, b),
            );
            pair.copy_from_slice(&plus_minus(s, even, point, odd));
        }
        planes
    }

    #[inline(always)]
    pub fn output<S: Simd>(s: S, [a, b, c, d, e, f, g, h]: [S::F32; 8]) -> [S::F32; 4] {
        let (even, odd) = ([s.add(b, c), s.add(d, e), s.add(f, g)], [s.sub(b, c), s.sub(d, e), s.sub(f, g)]);
        [
            s.add(s.add(a, even[0]), s.add(even[1], even[2])),
            add_scaled(s, add_scaled(s, odd[0], 2.0, odd[1]), 0.5, odd[2]),
            add_scaled(s, add_scaled(s, even[0], 4.0, even[1]), 0.25, even[2]),
            add_scaled(s, add_scaled(s, s.add(h, odd[0]), 8.0, odd[1]), 0.125, odd[2]),
        ]
    }
}

/// Applies a 1D transform to each column of a square tile, and then to each of the first `rows` rows.
#[inline(always)]
pub(super) fn transform_2d<S: Simd, const FROM: usize, const TO: usize>(
    s: S,
    transform: impl Fn([S::F32; FROM]) -> [S::F32; TO],
    mut load: impl FnMut(usize, usize) -> S::F32,
    rows: usize,
    mut store: impl FnMut(usize, [S::F32; TO]),
) {
    let mut transformed_columns = [[s.splat(0.0); FROM]; TO];
    for x in 0..FROM {
        let mut column = [s.splat(0.0); FROM];
        for (y, value) in column.iter_mut().enumerate() {
            *value = load(y, x);
        }
        for (row, value) in transformed_columns.iter_mut().zip(transform(column)) {
            row[x] = value;
        }
    }
    for (y, row) in transformed_columns.into_iter().enumerate().take(rows) {
        store(y, transform(row));
    }
}
