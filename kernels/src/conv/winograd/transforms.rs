//! The three linear maps of Winograd's method, along one axis and then both.

use crate::simd::Simd;

/// The maps for tiles of `N` inputs, and so `N - 2` outputs, under three taps.
pub(super) trait Points<const N: usize> {
    fn weights<S: Simd>(s: S, taps: [S::F32; 3]) -> [S::F32; N];
    fn input<S: Simd>(s: S, values: [S::F32; N]) -> [S::F32; N];
    /// Its last two are of no use.
    fn output<S: Simd>(s: S, products: [S::F32; N]) -> [S::F32; N];
}

/// Interpolation at 0, ±1 and infinity; for tiles of six, at ±2 as well.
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

impl Points<6> for Small {
    #[inline(always)]
    fn weights<S: Simd>(s: S, [a, b, c]: [S::F32; 3]) -> [S::F32; 6] {
        let near = s.mul(s.add(a, c), s.splat(-1.0 / 6.0));
        let far = s.mul(plus(s, a, 4.0, c), s.splat(1.0 / 24.0));
        let at_one = [plus(s, near, -1.0 / 6.0, b), plus(s, near, 1.0 / 6.0, b)];
        [s.mul(a, s.splat(0.25)), at_one[0], at_one[1], plus(s, far, 1.0 / 12.0, b), plus(s, far, -1.0 / 12.0, b), c]
    }

    #[inline(always)]
    fn input<S: Simd>(s: S, [a, b, c, d, e, f]: [S::F32; 6]) -> [S::F32; 6] {
        let (near_even, near_odd, far_even, far_odd) =
            (plus(s, e, -4.0, c), plus(s, d, -4.0, b), s.sub(e, c), s.sub(d, b));
        [
            plus(s, plus(s, e, -5.0, c), 4.0, a),
            s.add(near_even, near_odd),
            s.sub(near_even, near_odd),
            plus(s, far_even, 2.0, far_odd),
            plus(s, far_even, -2.0, far_odd),
            plus(s, plus(s, f, -5.0, d), 4.0, b),
        ]
    }

    #[inline(always)]
    fn output<S: Simd>(s: S, [a, b, c, d, e, f]: [S::F32; 6]) -> [S::F32; 6] {
        let (near_even, near_odd, far_even, far_odd) = (s.add(b, c), s.sub(b, c), s.add(d, e), s.sub(d, e));
        let last = s.add(f, plus(s, near_odd, 8.0, far_odd));
        [
            s.add(a, s.add(near_even, far_even)),
            plus(s, near_odd, 2.0, far_odd),
            plus(s, near_even, 4.0, far_even),
            last,
            a,
            a,
        ]
    }
}

/// Applies `map` down the columns of a square, and then along its first `rows` rows.
#[inline(always)]
pub(super) fn on_both_axes<S: Simd, const FROM: usize, const TO: usize>(
    s: S,
    map: impl Fn([S::F32; FROM]) -> [S::F32; TO],
    load: impl Fn(usize, usize) -> S::F32,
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
