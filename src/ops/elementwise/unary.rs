//! Unary math functions that have no SIMD kernel.

use super::map;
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
    float_unary!("Atan", 7, |x| x.atan()),
    float_unary!("Ceil", 1, |x| x.ceil()),
    float_unary!("Cosh", 9, |x| x.cosh()),
    float_unary!("Expm1", 29, |x| x.exp_m1()),
    float_unary!("Floor", 1, |x| x.floor()),
    float_unary!("Log1p", 29, |x| x.ln_1p()),
    float_unary!("Round", 11, |x| x.round_ties_even()),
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
