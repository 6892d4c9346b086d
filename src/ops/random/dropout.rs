//! `Dropout`, which is the identity unless `training_mode` is set.

use super::Seed;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Dropout", 7, dropout)
        .role(Role::Converts)
        .types(Types::FLOATS.and(Types::FLOAT8))
        .inputs(1, 3)
        .outputs(2)
        .same_type_inputs(1),
    Schema::native("DropoutMask", 1, |reader| built(Mask(Seed::read(reader)?)))
        .types(Types::INTEGERS)
        .inputs(2, 2)
        .same_type_inputs(1)
        .random()
        .domain(PRIVATE),
];

fn dropout<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let Some(training) = node.optional(2).filter(|training| training.fact().single() != Some(0.0)) else {
        node.ignore(&["ratio", "seed"]);
        let kept = if node.opset < 10 { x.like(1.0) } else { node.body.scalar(Bool::from(true)) };
        return if node.outputs > 1 { Ok(vec![x, call!(Expand(kept, x.shape()))]) } else { x.done() };
    };
    let ratio = node.optional(1).map_or_else(|| node.body.scalar(0.5f64), |ratio| ratio.cast(DType::F64));
    let ratio = call!(Where(training, ratio, ratio.like(0.0))).reshape([]);
    let mask = node.body.node(OpType::DropoutMask, &[Some(x.shape()), Some(ratio)], node.take_unread());
    let wide = if x.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let scale = call!(Reciprocal(ratio.like(1.0) - ratio)).cast(wide);
    Ok(vec![(x.cast(wide) * mask.cast(wide) * scale).cast(x.dtype()), mask])
}

/// Generates a boolean mask. The inputs are its shape, and the probability that each element is false.
struct Mask(Seed);

impl Operator for Mask {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::Bool.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        output_dims(inputs.list(0)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let ratio = cx.input(1).float()?;
        ensure!((0.0..1.0).contains(&ratio), InvalidValue, "the ratio is {ratio}, and must be from 0 to under 1");
        self.0.fill(cx, |generator| Bool::from(ratio == 0.0 || generator.uniform() >= ratio))
    }
}
