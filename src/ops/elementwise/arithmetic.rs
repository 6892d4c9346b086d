//! Arithmetic operators with two or more inputs.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;

use super::activations::Unary;
use super::fused::{ElementwiseStep, run_steps};
use super::{zip, zip_contents};
use crate::ops::prelude::*;

const fn binary(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).types(Types::NUMBERS).inputs(2, 2).elementwise()
}

pub const SCHEMAS: &[Schema] = &[
    binary("Add", 7, |_| built(Binary(Arithmetic::Add))),
    binary("Sub", 7, |_| built(Binary(Arithmetic::Sub))),
    binary("Mul", 7, |_| built(Binary(Arithmetic::Mul))),
    binary("Div", 7, |_| built(Binary(Arithmetic::Div))),
    binary("Mod", 10, |reader| built(Mod { truncated: reader.get_or("fmod", false)? })),
    binary("PRelu", 7, |_| built(Binary(Arithmetic::PRelu))),
    binary("Maximum", 1, |_| built(Binary(Arithmetic::Max))).domain(PRIVATE),
    binary("Minimum", 1, |_| built(Binary(Arithmetic::Min))).domain(PRIVATE),
    binary("Power", 1, |_| plain(broadcast_dims, power)).domain(PRIVATE),
    Schema::decomposed("Pow", 7, pow).types(Types::NUMBERS).inputs(2, 2).same_type_inputs(1),
    Schema::decomposed("Max", 1, |node| fold(node, OpType::Maximum).done()).types(Types::NUMBERS).inputs(1, MANY),
    Schema::decomposed("Min", 1, |node| fold(node, OpType::Minimum).done()).types(Types::NUMBERS).inputs(1, MANY),
    Schema::decomposed("Sum", 1, |node| fold(node, OpType::Add).done()).inputs(1, MANY),
    Schema::decomposed("Mean", 1, |node| (fold(node, OpType::Add) / node.inputs.len() as f64).done()).inputs(1, MANY),
];

/// Combines all inputs from left to right with the binary operator `op_type`.
fn fold<'a>(node: &Decomposition<'a>, op_type: OpType) -> Wire<'a> {
    node.inputs[1..]
        .iter()
        .fold(node.input(0), |total, &next| node.body.node(op_type, &[Some(total), next], Attributes::default()))
}

fn prelu<T: Number>(x: T, slope: T) -> T {
    if x < T::ZERO { x.times(slope) } else { x }
}

fn check_divisors<T: Number>(cx: &Context) -> Result<()> {
    ensure!(T::IS_FLOAT || !cx.values::<T>(1)?.contains(&T::ZERO), InvalidValue, "an integer is divided by zero");
    Ok(())
}

struct Binary(Arithmetic);

impl Operator for Binary {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        broadcast_dims(inputs)
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        zip_contents(inputs, |[a, b]| match (self.0, b) {
            (Arithmetic::Add, _) => a + b,
            (Arithmetic::Sub, _) => a - b,
            (Arithmetic::Mul, _) => a * b,
            (Arithmetic::Div, &Dim::Fixed(divisor @ 1..)) if a.is_never_negative() => a.div_floor(divisor),
            (Arithmetic::Div, _) => a.div_exact(b),
            (Arithmetic::Max | Arithmetic::Min | Arithmetic::PRelu, _) => Dim::Unknown,
        })
    }

    fn may_overwrite(&self, _input: usize) -> bool {
        true
    }

    fn arithmetic(&self) -> Option<Arithmetic> {
        Some(self.0)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        if cx.dtype(0) == DType::F32 {
            return run_steps::<2>(cx, &[ElementwiseStep::Left(self.0, 1)]);
        }
        with_type!(cx.dtype(0), T in integers, f64 => match self.0 {
            Arithmetic::Add => zip(cx, T::plus),
            Arithmetic::Sub => zip(cx, T::minus),
            Arithmetic::Mul => zip(cx, T::times),
            Arithmetic::Div => check_divisors::<T>(cx).and_then(|()| zip(cx, T::over)),
            Arithmetic::Max => zip(cx, T::larger),
            Arithmetic::Min => zip(cx, T::smaller),
            Arithmetic::PRelu => zip(cx, prelu::<T>),
        })
    }
}

struct Mod {
    /// Whether the result has the dividend's sign, rather than the divisor's.
    truncated: bool,
}

fn floored_remainder<T: Number>(a: T, b: T) -> T {
    match a.remainder(b) {
        rest if rest == T::ZERO && T::IS_FLOAT => T::from_f64(0f64.copysign(b.to_f64())),
        rest if rest != T::ZERO && (rest < T::ZERO) != (b < T::ZERO) => rest.plus(b),
        rest => rest,
    }
}

impl Operator for Mod {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        broadcast_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in numbers => {
            check_divisors::<T>(cx)?;
            let remainder: fn(T, T) -> T = if self.truncated { T::remainder } else { floored_remainder };
            zip(cx, remainder)
        })
    }
}

fn pow<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [base, exponent] = node.first();
    let (dtype, fact) = (base.dtype(), exponent.fact());
    // An exponent of higher rank would add dims to the result.
    match fact.single().filter(|_| fact.rank() <= Some(base.fact().rank().unwrap_or(0))) {
        Some(1.0) => base,
        Some(2.0) => base * base,
        Some(3.0) => base * base * base,
        Some(4.0) if dtype == DType::F32 => base * base * (base * base),
        Some(-1.0) if dtype == DType::F32 => call!(Reciprocal(base)),
        Some(power) if dtype == DType::F32 && power.fract().abs() > 0.0 && f64::from(power as f32) == power => {
            node.body.apply(Unary(Activation::Power(power as f32)), &[Some(base)])
        }
        _ if fact.dtype() == dtype => call!(Power(base, exponent)),
        _ => {
            let wide =
                if Types::INTEGERS.has(dtype) && Types::INTEGERS.has(fact.dtype()) { DType::I64 } else { DType::F64 };
            call!(Power(base.cast(wide), exponent.cast(wide))).cast(dtype)
        }
    }
    .done()
}

fn power(cx: &mut Context) -> Result<()> {
    match cx.dtype(0) {
        DType::F32 => zip(cx, f32::powf),
        DType::F64 => zip(cx, f64::powf),
        dtype => with_type!(dtype, T in integers => zip(cx, integer_power::<T>)),
    }
}

fn integer_power<T: Number>(base: T, exponent: T) -> T {
    if exponent < T::ZERO && base.magnitude() != T::ONE {
        return T::ZERO;
    }
    let mut result = T::ONE;
    let mut square = base;
    let mut bits = exponent.to_i64() as u64;
    while bits > 0 {
        result = if bits & 1 == 1 { result.times(square) } else { result };
        (square, bits) = (square.times(square), bits >> 1);
    }
    result
}
