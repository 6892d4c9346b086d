//! The three linear maps of Winograd's method, along one axis and then both.

use crate::simd::Simd;

/// The maps for tiles of `N` inputs, and so `N - 2` outputs, under three taps.
pub(super) trait Points<const N: usize> {
    fn weights<S: Simd>(s: S, taps: [S::F32; 3]) -> [S::F32; N];
    fn input<S: Simd>(s: S, values: [S::F32; N]) -> [S::F32; N];
    /// Its last two are of no use.
    fn output<S: Simd>(s: S, products: [S::F32; N]) -> [S::F32; N];
}

/// Interpolation at 0 and infinity, and at ±1 for tiles of four, or ±[`NEAR`] and ±[`FAR`] for tiles of six.
pub(super) struct Small;

/// `a + factor × b`.
#[inline(always)]
fn plus<S: Simd>(s: S, a: S::F32, factor: f32, b: S::F32) -> S::F32 {
    s.mul_add(s.splat(factor), b, a)
}

impl Points<4> for Small {
    #[inline(always)]
    fn weights<S: Simd>(s: S, [a, b, c]: [S::F32; 3]) -> [S::F32; 4] {
        let ends = s.mul(s.add(a, c), s.splat(0.5));
        [a, plus(s, ends, 0.5, b), plus(s, ends, -0.5, b), c]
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

/// These give under half the rounding error of the usual 1 and 2.
const NEAR: f32 = 0.625;
const FAR: f32 = 1.5;

/// `even ± point × odd`.
#[inline(always)]
fn at_both_signs<S: Simd>(s: S, even: S::F32, point: f32, odd: S::F32) -> [S::F32; 2] {
    [plus(s, even, point, odd), plus(s, even, -point, odd)]
}

impl Points<6> for Small {
    #[inline(always)]
    fn weights<S: Simd>(s: S, [a, b, c]: [S::F32; 3]) -> [S::F32; 6] {
        let [p, q] = at_both_signs(s, plus(s, a, NEAR * NEAR, c), NEAR, b);
        let [r, t] = at_both_signs(s, plus(s, a, FAR * FAR, c), FAR, b);
        let gap = 2.0 * (FAR * FAR - NEAR * NEAR);
        let (zero, near, far) = (s.splat((NEAR * FAR).powi(2)), s.splat(-gap * NEAR * NEAR), s.splat(gap * FAR * FAR));
        [s.div(a, zero), s.div(p, near), s.div(q, near), s.div(r, far), s.div(t, far), c]
    }

    #[inline(always)]
    fn input<S: Simd>(s: S, [a, b, c, d, e, f]: [S::F32; 6]) -> [S::F32; 6] {
        let (near, far) = (NEAR * NEAR, FAR * FAR);
        let [p, q] = at_both_signs(s, plus(s, e, -far, c), NEAR, plus(s, d, -far, b));
        let [r, t] = at_both_signs(s, plus(s, e, -near, c), FAR, plus(s, d, -near, b));
        [
            plus(s, plus(s, e, -near - far, c), near * far, a),
            p,
            q,
            r,
            t,
            plus(s, plus(s, f, -near - far, d), near * far, b),
        ]
    }

    #[inline(always)]
    fn output<S: Simd>(s: S, [a, b, c, d, e, f]: [S::F32; 6]) -> [S::F32; 6] {
        let (near_even, near_odd, far_even, far_odd) = (s.add(b, c), s.sub(b, c), s.add(d, e), s.sub(d, e));
        [
            s.add(a, s.add(near_even, far_even)),
            plus(s, s.mul(near_odd, s.splat(NEAR)), FAR, far_odd),
            plus(s, s.mul(near_even, s.splat(NEAR * NEAR)), FAR * FAR, far_even),
            plus(s, plus(s, f, NEAR * NEAR * NEAR, near_odd), FAR * FAR * FAR, far_odd),
            a,
            a,
        ]
    }
}

/// Tiles of eight inputs, and so four outputs under five taps: at 0, ±1, ±2, ±½ and infinity, in that order.
pub(super) mod eight {
    use super::{at_both_signs, plus};
    use crate::simd::Simd;

    /// The product at 1, which every output takes once.
    pub const IN_EVERY_OUTPUT: usize = 1;
    /// Each point, and the sum and the product of the other two's squares.
    const POINTS: [[f32; 3]; 3] = [[1.0, 4.25, 1.0], [2.0, 1.25, 0.25], [0.5, 5.0, 4.0]];

    #[inline(always)]
    pub fn weights<S: Simd>(s: S, [a, b, c, d, e]: [S::F32; 5]) -> [S::F32; 8] {
        let mut planes = [e; 8];
        planes[0] = a;
        for (pair, [point, sum, product]) in planes[1..].chunks_exact_mut(2).zip(POINTS) {
            let square = point * point;
            let [p, q] = at_both_signs(s, plus(s, a, square, plus(s, c, square, e)), point, plus(s, b, square, d));
            let divisor = s.splat(2.0 * square * (square * (square - sum) + product));
            pair.copy_from_slice(&[s.div(p, divisor), s.div(q, divisor)]);
        }
        planes
    }

    #[inline(always)]
    pub fn input<S: Simd>(s: S, [a, b, c, d, e, f, g, h]: [S::F32; 8]) -> [S::F32; 8] {
        let mut planes = [plus(s, s.sub(h, b), 5.25, s.sub(d, f)); 8];
        planes[0] = plus(s, s.sub(a, g), 5.25, s.sub(e, c));
        for (pair, [point, sum, product]) in planes[1..].chunks_exact_mut(2).zip(POINTS) {
            let (even, odd) = (plus(s, plus(s, g, -sum, e), product, c), plus(s, plus(s, f, -sum, d), product, b));
            pair.copy_from_slice(&at_both_signs(s, even, point, odd));
        }
        planes
    }

    #[inline(always)]
    pub fn output<S: Simd>(s: S, [a, b, c, d, e, f, g, h]: [S::F32; 8]) -> [S::F32; 4] {
        let (even, odd) = ([s.add(b, c), s.add(d, e), s.add(f, g)], [s.sub(b, c), s.sub(d, e), s.sub(f, g)]);
        [
            s.add(s.add(a, even[0]), s.add(even[1], even[2])),
            plus(s, plus(s, odd[0], 2.0, odd[1]), 0.5, odd[2]),
            plus(s, plus(s, even[0], 4.0, even[1]), 0.25, even[2]),
            plus(s, plus(s, s.add(h, odd[0]), 8.0, odd[1]), 0.125, odd[2]),
        ]
    }
}

/// Applies `map` down the columns of a square, and then along its first `rows` rows.
#[inline(always)]
pub(super) fn on_both_axes<S: Simd, const FROM: usize, const TO: usize>(
    s: S,
    map: impl Fn([S::F32; FROM]) -> [S::F32; TO],
    mut load: impl FnMut(usize, usize) -> S::F32,
    rows: usize,
    mut store: impl FnMut(usize, [S::F32; TO]),
) {
    let mut halfway = [[s.splat(0.0); FROM]; TO];
    for x in 0..FROM {
        let mut column = [s.splat(0.0); FROM];
        for (y, value) in column.iter_mut().enumerate() {
            *value = load(y, x);
        }
        for (row, value) in halfway.iter_mut().zip(map(column)) {
            row[x] = value;
        }
    }
    for (y, row) in halfway.into_iter().enumerate().take(rows) {
        store(y, map(row));
    }
}
