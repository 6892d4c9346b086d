//! Unary math functions that have no SIMD kernel.

use num_traits::Float;

use super::{map, map_chunks};
use crate::ops::prelude::*;

/// A unary operator that is written once for f32 and f64.
macro_rules! float_unary {
    ($name:literal, $since:literal, |$x:ident| $value:expr) => {
        Schema::native($name, $since, |_| {
            plain(same_dims, |cx| with_type!(cx.dtype(0), T in floats => map(cx, |$x: T| $value)))
        })
        .elementwise()
    };
}

/// A unary operator with up to two float attributes, computed in double precision.
macro_rules! f64_unary {
    ($name:literal, $since:literal, |$x:ident $(, $parameter:ident = $default:literal)*| $value:expr) => {
        Schema::native($name, $since, |_reader| {
            $(let $parameter = f64::from(_reader.get_or::<f32>(stringify!($parameter), $default)?);)*
            built(F64Unary(Box::new(move |$x: f64| $value)))
        })
        .elementwise()
    };
}

pub const SCHEMAS: &[Schema] = &[
    Schema::native("Sign", 9, |_| plain(same_dims, |cx| with_type!(cx.dtype(0), T in numbers => map(cx, sign::<T>))))
        .types(Types::NUMBERS)
        .elementwise(),
    float_unary!("Acos", 7, |x| x.acos()),
    float_unary!("Asin", 7, |x| x.asin()),
    Schema::native("Atan", 7, |_| {
        plain(same_dims, |cx| match (cx.dtype(0), cx.isa()) {
            (DType::F32, isa) => map_chunks(cx, &|values, results| isa.map(values, results, atan)),
            _ => map(cx, f64::atan),
        })
    })
    .elementwise(),
    float_unary!("Ceil", 1, |x| -floor(-x)),
    float_unary!("Cosh", 9, |x| x.cosh()),
    float_unary!("Expm1", 29, |x| x.exp_m1()),
    float_unary!("Floor", 1, |x| floor(x)),
    float_unary!("Log1p", 29, |x| x.ln_1p()),
    float_unary!("Round", 11, |x| round(x)),
    float_unary!("Sinh", 9, |x| x.sinh()),
    float_unary!("Softsign", 1, |x| x / (1.0 + x.abs())),
    float_unary!("Tan", 7, |x| x.tan()),
    f64_unary!("Acosh", 9, |x| libm::acosh(x)),
    f64_unary!("Asinh", 9, |x| libm::asinh(x)),
    f64_unary!("Atanh", 9, |x| libm::atanh(x)),
    f64_unary!("Celu", 12, |x, alpha = 1.0| x.larger(0.0) + (alpha * (x / alpha).exp_m1()).smaller(0.0)),
    f64_unary!("Shrink", 9, |x, bias = 0.0, lambd = 0.5| shrink(x, bias, lambd)).types(Types::NUMBERS),
    f64_unary!("ThresholdedRelu", 1, |x, alpha = 1.0| if x > alpha { x } else { 0.0 }),
];

// The standard library's rounding and arc tangent are calls, which keep a loop from being vectorized.

/// To the nearest integer, and ties to even.
fn round<T: Float>(x: T) -> T {
    // From here on, every float is an integer.
    let limit = T::epsilon().recip();
    if x.abs() < limit { (x.abs() + limit - limit).copysign(x) } else { x }
}

fn floor<T: Float>(x: T) -> T {
    let nearest = round(x);
    nearest - if nearest > x { T::one() } else { T::zero() }
}

/// Within 3e-7 of the exact value, relatively.
#[inline(always)]
fn atan(x: f32) -> f32 {
    use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, SQRT_2};
    use std::hint::select_unpredictable as select;

    // Turning by an eighth or a quarter leaves a tangent up to √2 - 1, where Taylor's series is short.
    let magnitude = x.abs();
    let (is_large, is_small) = (magnitude > SQRT_2 + 1.0, magnitude <= SQRT_2 - 1.0);
    let pick = |large: f32, middle: f32, small: f32| select(is_large, large, select(is_small, small, middle));
    let turn = pick(FRAC_PI_2, FRAC_PI_4, 0.0);
    let (over, under) = (pick(-1.0, magnitude - 1.0, magnitude), pick(magnitude, magnitude + 1.0, 1.0));
    let tangent = over / under;
    let square = -tangent * tangent;
    let series = [15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0].iter().fold(0.0, |sum, odd| (sum + 1.0 / odd) * square);
    (turn + (tangent + tangent * series)).copysign(x)
}

fn sign<T: Number>(x: T) -> T {
    match x {
        _ if x > T::ZERO => T::ONE,
        _ if x < T::ZERO => T::ZERO.minus(T::ONE),
        _ => x,
    }
}

fn shrink(x: f64, bias: f64, threshold: f64) -> f64 {
    match x {
        _ if x < -threshold => x + bias,
        _ if x > threshold => x - bias,
        _ => 0.0,
    }
}

struct F64Unary(Box<dyn Fn(f64) -> f64 + Send + Sync>);

impl Operator for F64Unary {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in numbers => map(cx, |x: T| T::from_f64(self.0(x.to_f64()))))
    }
}

#[cfg(test)]
mod tests {
    use super::{atan, floor, round};

    #[test]
    fn rounding_and_atan_agree_with_the_standard_library() {
        let halves = (0..9).map(|half| half as f32 / 2.0).chain([8_388_607.5, 0.499_999_97, f32::INFINITY]);
        for x in (0..f32::MAX.to_bits()).step_by(4099).map(f32::from_bits).chain(halves).flat_map(|x| [x, -x]) {
            let (found, expected) = ([round(x), floor(x), -floor(-x)], [x.round_ties_even(), x.floor(), x.ceil()]);
            assert_eq!(found.map(f32::to_bits), expected.map(f32::to_bits), "{x}");
            let exact = f64::from(x).atan();
            assert!((f64::from(atan(x)) - exact).abs() <= 3e-7 * exact.abs(), "{x}");
        }
        assert!([round(f32::NAN), floor(f32::NAN), atan(f32::NAN)].iter().all(|y| y.is_nan()));
    }
}
