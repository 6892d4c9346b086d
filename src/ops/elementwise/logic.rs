//! Comparisons, logical and bitwise operators, and Where.

use std::hint::select_unpredictable;

use super::{map, zip, zip_contents};
use crate::ops::prelude::*;

const fn binary(name: &'static str, since: i64, types: Types, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).types(types).inputs(2, 2).elementwise()
}

macro_rules! comparison {
    ($name:literal, $since:literal, $relation:tt) => {
        binary($name, $since, Types::NUMBERS, |_| {
            plain_giving(DType::Bool, broadcast_dims, |cx| {
                with_type!(cx.dtype(0), T in numbers => zip(cx, |a: T, b: T| Bool::from(a $relation b)))
            })
        })
    };
}

macro_rules! logical {
    ($name:literal, $operator:tt) => {
        binary($name, 7, Types::BOOL, |_| {
            plain(broadcast_dims, |cx| zip(cx, |a: Bool, b: Bool| Bool::from(a.get() $operator b.get())))
        })
    };
}

macro_rules! bitwise {
    ($name:literal, $operator:tt) => {
        binary($name, 18, Types::INTEGERS, |_| {
            plain(broadcast_dims, |cx| with_type!(cx.dtype(0), T in integers => zip(cx, |a: T, b: T| a $operator b)))
        })
    };
}

const ANY_FLOATS: Types = Types::FLOATS.and(Types::FLOAT8);

pub const SCHEMAS: &[Schema] = &[
    binary("Equal", 7, Types::NUMBERS.and(Types::BOOL).and(Types::STRING), |_| built(Equal)),
    comparison!("Less", 7, <),
    comparison!("LessOrEqual", 12, <=),
    Schema::decomposed("Greater", 7, |node| call!(Less(node.input(1), node.input(0))).done())
        .types(Types::NUMBERS)
        .inputs(2, 2),
    Schema::decomposed("GreaterOrEqual", 12, |node| call!(LessOrEqual(node.input(1), node.input(0))).done())
        .types(Types::NUMBERS)
        .inputs(2, 2),
    logical!("And", &),
    logical!("Or", |),
    logical!("Xor", ^),
    Schema::native("Not", 1, |_| plain(same_dims, |cx| map(cx, |x: Bool| Bool::from(!x.get()))))
        .types(Types::BOOL)
        .elementwise(),
    bitwise!("BitwiseAnd", &),
    bitwise!("BitwiseOr", |),
    bitwise!("BitwiseXor", ^),
    Schema::native("BitwiseNot", 18, |_| {
        plain(same_dims, |cx| with_type!(cx.dtype(0), T in integers => map(cx, |x: T| !x)))
    })
    .types(Types::INTEGERS)
    .elementwise(),
    binary("BitShift", 11, Types::INTEGERS, bit_shift),
    Schema::decomposed("IsNaN", 9, |node| call!(IsNaNNative(widen_float8(node.input(0)))).done()).types(ANY_FLOATS),
    Schema::native("IsNaNNative", 1, |_| built(IsNan)).domain(PRIVATE).elementwise(),
    Schema::decomposed("IsInf", 10, is_inf).types(ANY_FLOATS),
    Schema::native("Where", 9, |_| built(Where)).role(Role::Moves).inputs(3, 3).same_type_inputs(1).elementwise(),
];

fn widen_float8(x: Wire) -> Wire {
    if Types::FLOAT8.has(x.dtype()) { x.cast(DType::F32) } else { x }
}

fn is_inf<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = widen_float8(node.input(0));
    match (node.get_or("detect_negative", true)?, node.get_or("detect_positive", true)?) {
        (true, true) => call!(Equal(call!(Abs(x)), x.like(f64::INFINITY))),
        (false, true) => call!(Equal(x, x.like(f64::INFINITY))),
        (true, false) => call!(Equal(x, x.like(f64::NEG_INFINITY))),
        (false, false) => call!(Less(x, x)),
    }
    .done()
}

/// A shift by the bit width or more, or by a negative count, shifts out every bit.
fn bit_shift(reader: &AttributeReader) -> Built {
    reader.required::<Text>("direction")?;
    let left: Kernel =
        |cx| with_type!(cx.dtype(0), T in integers => zip(cx, |x: T, by: T| x.unbounded_shl(shift_count(by))));
    let right: Kernel =
        |cx| with_type!(cx.dtype(0), T in integers => zip(cx, |x: T, by: T| x.unbounded_shr(shift_count(by))));
    plain(broadcast_dims, reader.choice("direction", &[("LEFT", left), ("RIGHT", right)])?)
}

fn shift_count(by: impl Number) -> u32 {
    u32::try_from(by.to_i64()).unwrap_or(u32::MAX)
}

struct Equal;

impl Operator for Equal {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::Bool.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        broadcast_dims(inputs)
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        let exceeds = |a: &Dim, b: &Dim| (a - b - 1).is_never_negative();
        zip_contents(inputs, |[a, b]| match () {
            () if a == b => Dim::Fixed(1),
            () if exceeds(a, b) || exceeds(b, a) => Dim::Fixed(0),
            () => Dim::Unknown,
        })
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in numbers, Bool, Text => zip(cx, |a: T, b: T| Bool::from(a == b)))
    }
}

/// IsNaN for float32 and float64. Narrower types are widened first.
pub struct IsNan;

impl Operator for IsNan {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::Bool.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in floats => map(cx, |x: T| Bool::from(x.is_nan())))
    }
}

pub struct Where;

impl Operator for Where {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        inputs.check_type(0, Types::BOOL)?;
        inputs.check_type(2, Types::of(&[inputs.dtype(1)]))?;
        Ok(inputs.ty(1))
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        broadcast_dims(inputs)
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        zip_contents(inputs, |[condition, a, b]| match condition {
            Dim::Fixed(0) => b.clone(),
            Dim::Fixed(_) => a.clone(),
            _ => Dim::Unknown,
        })
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_stored!(cx.dtype(1), T => select_elements::<T>(cx))
    }
}

fn select_elements<T: Stored>(cx: &mut Context) -> Result<()> {
    let output = cx.output(0)?;
    let strides = [0, 1, 2].map(|input| broadcast_strides(cx.dims(input), output.dims.len()));
    let walk = Walk::new(output.dims, strides.each_ref().map(|strides| &strides[..]));
    let (conditions, if_true, if_false) = (cx.values::<Bool>(0)?, cx.input(1).stored::<T>(), cx.input(2).stored::<T>());
    cx.parallel().for_each_chunk(output.stored::<T>(), TASK_ELEMENTS, &|start, chunk| {
        walk.for_runs(start..start + chunk.len(), |range, offsets| {
            let [condition, a, b] = offsets.map(|offset| offset as usize);
            let run = chunk[range].iter_mut();
            let (conditions, a, b) = (&conditions[condition..], &if_true[a..], &if_false[b..]);
            let set = |to: &mut T, condition: &Bool, a: &T, b: &T| {
                *to = select_unpredictable(condition.get(), a.clone(), b.clone())
            };
            // The common broadcast patterns have their own loops, which the compiler vectorizes.
            match walk.steps.map(|step| step as usize) {
                [1, 1, 1] => {
                    run.zip(conditions).zip(a).zip(b).for_each(|(((to, condition), a), b)| set(to, condition, a, b))
                }
                [1, 0, 1] => run.zip(conditions).zip(b).for_each(|((to, condition), b)| set(to, condition, &a[0], b)),
                [1, 1, 0] => run.zip(conditions).zip(a).for_each(|((to, condition), a)| set(to, condition, a, &b[0])),
                [1, 0, 0] => run.zip(conditions).for_each(|(to, condition)| set(to, condition, &a[0], &b[0])),
                [0, a_step, b_step] => match if conditions[0].get() { (a, a_step) } else { (b, b_step) } {
                    (chosen, 0) => run.into_slice().fill(chosen[0].clone()),
                    (chosen, _) => run.zip(chosen).for_each(|(to, from)| to.clone_from(from)),
                },
                steps => run
                    .enumerate()
                    .for_each(|(i, to)| set(to, &conditions[i * steps[0]], &a[i * steps[1]], &b[i * steps[2]])),
            }
        });
    });
    Ok(())
}
