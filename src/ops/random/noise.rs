//! Tensors of uniform or normal noise, and coin tosses.

use super::Seed;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::expanded("RandomNormal", 1, |e| of_stated_shape(e, true)).inputs(0, 0),
    Schema::expanded("RandomUniform", 1, |e| of_stated_shape(e, false)).inputs(0, 0),
    Schema::expanded("RandomNormalLike", 1, |e| like_input(e, true)).role(Role::Converts),
    Schema::expanded("RandomUniformLike", 1, |e| like_input(e, false)).role(Role::Converts),
    Schema::expanded("Bernoulli", 15, bernoulli).role(Role::Converts).of(Types::FLOATS),
    Schema::native("Noise", 1, Noise::read).of(Types::INTEGERS).random().within(PRIVATE),
];

fn of_stated_shape<'a>(e: &Expansion<'a>, normal: bool) -> Result<Vec<Wire<'a>>> {
    noise(e, e.body.list(&e.need::<Vec<i64>>("shape")?), e.or("dtype", DType::F32)?, normal)?.done()
}

fn like_input<'a>(e: &Expansion<'a>, normal: bool) -> Result<Vec<Wire<'a>>> {
    noise(e, e.input(0).shape(), e.or("dtype", e.input(0).dtype())?, normal)?.done()
}

fn bernoulli<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let (chances, dtype) = (e.input(0), e.or("dtype", e.input(0).dtype())?);
    call!(Less(noise(e, chances.shape(), DType::F64, false)?, chances.cast(DType::F64))).cast(dtype).done()
}

fn noise<'a>(e: &Expansion<'a>, shape: Wire<'a>, dtype: DType, normal: bool) -> Result<Wire<'a>> {
    ensure!(Types::FLOATS.has(dtype), TypeMismatch, "its output must be of floats, not of {dtype}");
    let attributes = e.rest().with("normal", normal).with("double", dtype == DType::F64);
    Ok(e.body.node("Noise", &[Some(shape)], attributes).cast(dtype))
}

#[derive(Clone, Copy)]
enum Distribution {
    Normal { mean: f32, scale: f32 },
    Uniform { low: f32, high: f32 },
}

/// Its input is the shape of its output.
struct Noise {
    distribution: Distribution,
    dtype: DType,
    seed: Seed,
}

impl Noise {
    fn read(settings: &Settings) -> Built {
        let distribution = if settings.need("normal")? {
            Distribution::Normal { mean: settings.or("mean", 0.0)?, scale: settings.or("scale", 1.0)? }
        } else {
            Distribution::Uniform { low: settings.or("low", 0.0)?, high: settings.or("high", 1.0)? }
        };
        let dtype = if settings.need("double")? { DType::F64 } else { DType::F32 };
        built(Noise { distribution, dtype, seed: Seed::read(settings)? })
    }
}

impl Operator for Noise {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(self.dtype.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        one(inputs.list(0)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(self.dtype, T in floats => self.seed.fill(cx, |generator| match self.distribution {
            Distribution::Normal { mean, scale } => T::from_f64(generator.normal() * f64::from(scale) + f64::from(mean)),
            Distribution::Uniform { low, high } => {
                let (low, high) = (f64::from(low), f64::from(high));
                let value = T::from_f64(generator.uniform() * (high - low) + low);
                // Rounding can reach the upper bound, which is not part of the range.
                if value == T::from_f64(high) { T::from_f64(low) } else { value }
            }
        }))
    }
}
