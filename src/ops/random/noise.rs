//! The RandomNormal and RandomUniform operators, and Bernoulli.

use super::Seed;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("RandomNormal", 1, |node| with_shape_attribute(node, true)).inputs(0, 0),
    Schema::decomposed("RandomUniform", 1, |node| with_shape_attribute(node, false)).inputs(0, 0),
    Schema::decomposed("RandomNormalLike", 1, |node| like_input(node, true)).role(Role::Converts),
    Schema::decomposed("RandomUniformLike", 1, |node| like_input(node, false)).role(Role::Converts),
    Schema::decomposed("Bernoulli", 15, bernoulli).role(Role::Converts).types(Types::FLOATS),
    Schema::native("Random", 1, Random::read).types(Types::INTEGERS).random().domain(PRIVATE),
];

fn with_shape_attribute<'a>(node: &Decomposition<'a>, normal: bool) -> Result<Vec<Wire<'a>>> {
    let shape = node.body.list(&node.required::<Vec<i64>>("shape")?);
    random_tensor(node, shape, node.get_or("dtype", DType::F32)?, normal)?.done()
}

fn like_input<'a>(node: &Decomposition<'a>, normal: bool) -> Result<Vec<Wire<'a>>> {
    random_tensor(node, node.input(0).shape(), node.get_or("dtype", node.input(0).dtype())?, normal)?.done()
}

fn bernoulli<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (probabilities, dtype) = (node.input(0), node.get_or("dtype", node.input(0).dtype())?);
    call!(Less(random_tensor(node, probabilities.shape(), DType::F64, false)?, probabilities.cast(DType::F64)))
        .cast(dtype)
        .done()
}

fn random_tensor<'a>(node: &Decomposition<'a>, shape: Wire<'a>, dtype: DType, normal: bool) -> Result<Wire<'a>> {
    ensure!(Types::FLOATS.has(dtype), TypeMismatch, "its output must be of floats, not of {dtype}");
    let attributes = node.take_unread().with("normal", normal).with("double", dtype == DType::F64);
    Ok(node.body.node(OpType::Random, &[Some(shape)], attributes).cast(dtype))
}

#[derive(Clone, Copy)]
enum Distribution {
    Normal { mean: f32, scale: f32 },
    Uniform { low: f32, high: f32 },
}

/// Generates a random tensor. The input is its shape.
struct Random {
    distribution: Distribution,
    dtype: DType,
    seed: Seed,
}

impl Random {
    fn read(reader: &AttributeReader) -> Built {
        let distribution = if reader.required("normal")? {
            Distribution::Normal { mean: reader.get_or("mean", 0.0)?, scale: reader.get_or("scale", 1.0)? }
        } else {
            Distribution::Uniform { low: reader.get_or("low", 0.0)?, high: reader.get_or("high", 1.0)? }
        };
        let dtype = if reader.required("double")? { DType::F64 } else { DType::F32 };
        built(Random { distribution, dtype, seed: Seed::read(reader)? })
    }
}

impl Operator for Random {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(self.dtype.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        output_dims(inputs.list(0)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(self.dtype, T in floats => self.seed.fill(cx, |generator| match self.distribution {
            Distribution::Normal { mean, scale } => {
                T::from_f64(generator.normal() * f64::from(scale) + f64::from(mean))
            }
            Distribution::Uniform { low, high } => {
                let (low, high) = (f64::from(low), f64::from(high));
                let value = T::from_f64(generator.uniform() * (high - low) + low);
                // Rounding can reach the upper bound, which is not part of the range.
                if value == T::from_f64(high) { T::from_f64(low) } else { value }
            }
        }))
    }
}
