//! Functions of one number.

use super::map;
use crate::ops::prelude::*;

/// An operator on floats, written once for both widths.
macro_rules! of_floats {
    ($name:literal, $since:literal, |$x:ident| $value:expr) => {
        Schema::native($name, $since, |_| plain(same_dims, |cx| with_type!(cx.dtype(0), T in floats => map(cx, |$x: T| $value)))).elementwise()
    };
}

/// An operator with up to two float attributes, computed in double precision.
macro_rules! curve {
    ($name:literal, $since:literal, |$x:ident $(, $parameter:ident = $default:literal)*| $value:expr) => {
        Schema::native($name, $since, |_reader| {
            $(let $parameter = f64::from(_reader.get_or::<f32>(stringify!($parameter), $default)?);)*
            built(Curve(Box::new(move |$x: f64| $value)))
        })
        .elementwise()
    };
}

pub const SCHEMAS: &[Schema] = &[
    Schema::native("Sign", 9, |_| plain(same_dims, |cx| with_type!(cx.dtype(0), T in numbers => map(cx, sign::<T>))))
        .of(Types::NUMBERS)
        .elementwise(),
    of_floats!("Acos", 7, |x| x.acos()),
    of_floats!("Asin", 7, |x| x.asin()),
    of_floats!("Atan", 7, |x| x.atan()),
    of_floats!("Ceil", 1, |x| x.ceil()),
    of_floats!("Cosh", 9, |x| x.cosh()),
    of_floats!("Expm1", 29, |x| x.exp_m1()),
    of_floats!("Floor", 1, |x| x.floor()),
    of_floats!("Log1p", 29, |x| x.ln_1p()),
    of_floats!("Round", 11, |x| x.round_ties_even()),
    of_floats!("Sinh", 9, |x| x.sinh()),
    of_floats!("Softsign", 1, |x| x / (1.0 + x.abs())),
    of_floats!("Tan", 7, |x| x.tan()),
    curve!("Acosh", 9, |x| libm::acosh(x)),
    curve!("Asinh", 9, |x| libm::asinh(x)),
    curve!("Atanh", 9, |x| libm::atanh(x)),
    curve!("Celu", 12, |x, alpha = 1.0| x.larger(0.0) + (alpha * (x / alpha).exp_m1()).smaller(0.0)),
    curve!("Shrink", 9, |x, bias = 0.0, lambd = 0.5| shrink(x, bias, lambd)).of(Types::NUMBERS),
    curve!("ThresholdedRelu", 1, |x, alpha = 1.0| if x > alpha { x } else { 0.0 }),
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

struct Curve(Box<dyn Fn(f64) -> f64 + Send + Sync>);

impl Operator for Curve {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in numbers => map(cx, |x: T| T::from_f64(self.0(x.to_f64()))))
    }
}
