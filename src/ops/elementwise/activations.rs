//! Activations and other unary functions that can be fused into a kernel's epilogue.

use cameo_kernels::elementwise::activation::Activation;

use super::{map, map_chunks};
use crate::ops::prelude::*;

const fn unary(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).elementwise()
}

pub const SCHEMAS: &[Schema] = &[
    unary("Abs", 1, |_| built(Unary(Activation::Abs))).types(Types::NUMBERS),
    Schema::private("Unary").elementwise(),
    unary("Clip", 1, |_| built(Clip))
        .types(Types::NUMBERS)
        .inputs(1, 3)
        .attributes_as_inputs(&[("min", 1), ("max", 2)]),
    unary("Cos", 7, |_| built(Unary(Activation::Cos))),
    unary("Elu", 1, |reader| built(Unary(Activation::Elu(reader.get_or("alpha", 1.0)?, 1.0)))),
    unary("Erf", 1, |_| built(Unary(Activation::Erf))).types(Types::NUMBERS),
    unary("Exp", 1, |_| built(Unary(Activation::Exp))),
    unary("Gelu", 20, |reader| {
        built(Unary(reader.choice("approximate", &[("none", Activation::Gelu), ("tanh", Activation::GeluTanh)])?))
    }),
    unary("HardSigmoid", 1, |reader| {
        built(Unary(Activation::HardSigmoid(reader.get_or("alpha", 0.2)?, reader.get_or("beta", 0.5)?)))
    }),
    unary("HardSwish", 14, |_| built(Unary(Activation::HardSwish))),
    unary("LeakyRelu", 1, |reader| built(Unary(Activation::LeakyRelu(reader.get_or("alpha", 0.01)?)))),
    unary("Log", 1, |_| built(Unary(Activation::Log))),
    unary("Mish", 18, |_| built(Unary(Activation::Mish))),
    unary("Neg", 1, |_| built(Unary(Activation::Negative))).types(Types::NUMBERS),
    unary("Reciprocal", 1, |_| built(Unary(Activation::Reciprocal))),
    unary("Relu", 1, |_| built(Unary(Activation::RELU))).types(Types::NUMBERS),
    unary("Selu", 6, |reader| {
        built(Unary(Activation::Elu(reader.get_or("alpha", 1.673_263_2)?, reader.get_or("gamma", 1.050_701)?)))
    }),
    unary("Sigmoid", 1, |_| built(Unary(Activation::Sigmoid))),
    unary("Sin", 7, |_| built(Unary(Activation::Sin))),
    unary("Softplus", 1, |_| built(Unary(Activation::Softplus))),
    unary("Sqrt", 1, |_| built(Unary(Activation::Sqrt))),
    unary("Swish", 24, |reader| built(Unary(Activation::Swish(reader.get_or("alpha", 1.0)?)))),
    unary("Tanh", 1, |_| built(Unary(Activation::Tanh))),
];

fn activate(cx: &mut Context, activation: Activation) -> Result<()> {
    let isa = cx.isa();
    if cx.is_overwritten(0) {
        cx.parallel().for_each_chunk(cx.output_values(0)?, TASK_ELEMENTS, &|_, chunk| activation.apply(isa, chunk));
        return Ok(());
    }
    map_chunks(cx, &|input, output| activation.map(isa, input, output))
}

/// Applies one [`Activation`] to each element.
#[derive(PartialEq)]
pub struct Unary(pub Activation);

impl Buildable for Unary {
    const OP: PrivateOp = PrivateOp::Unary;
}

impl Operator for Unary {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn may_overwrite(&self, input: usize) -> bool {
        input == 0
    }

    fn activation(&self, _inputs: &Facts) -> Option<Activation> {
        Some(self.0)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        match cx.dtype(0) {
            DType::F32 => activate(cx, self.0),
            dtype if self.0 == Activation::RELU => {
                with_type!(dtype, T in integers, f64 => map(cx, |x: T| x.larger(T::ZERO)))
            }
            dtype if self.0 == Activation::Abs => with_type!(dtype, T in integers, f64 => map(cx, T::magnitude)),
            dtype if self.0 == Activation::Negative => {
                with_type!(dtype, T in integers, f64 => map(cx, |x: T| x.times(T::ZERO.minus(T::ONE))))
            }
            dtype => with_type!(dtype, T in integers, f64 => map(cx, |x: T| T::from_f64(self.0.reference(x.to_f64())))),
        }
    }
}

struct Clip;

fn bounds<T: Number>(cx: &Context) -> Result<(T, T)> {
    let bound = |input: usize, default: T| {
        cx.optional(input).map_or(Ok(default), |bound| Result::Ok(bound.single()?.values::<T>()?[0]))
    };
    Ok((bound(1, T::LOWEST)?, bound(2, T::HIGHEST)?))
}

impl Operator for Clip {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn may_overwrite(&self, input: usize) -> bool {
        input == 0
    }

    fn activation(&self, inputs: &Facts) -> Option<Activation> {
        let bound = |input: usize, default: f32| {
            if inputs.has(input) { Some(inputs.tensor(input).ok()?.float().ok()? as f32) } else { Some(default) }
        };
        Some(Activation::Clamp(bound(1, f32::NEG_INFINITY)?, bound(2, f32::INFINITY)?))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        if cx.dtype(0) == DType::F32 {
            let (low, high) = bounds(cx)?;
            return activate(cx, Activation::Clamp(low, high));
        }
        with_type!(cx.dtype(0), T in integers, f64 => {
            let (low, high) = bounds::<T>(cx)?;
            map(cx, |x: T| x.larger(low).smaller(high))
        })
    }
}
