//! Several element-wise operators on floats, in one pass over memory.

use std::array::from_fn;

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::{Arithmetic, Operand};

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::private("FusedElementwise").of(Types::F32).inputs(1, FusedElementwise::MAX_INPUTS)];

/// The elements that go through all steps before the next do, so that they stay in the first level of cache.
const BLOCK: usize = 2048;

/// What is done next to the running value.
#[derive(Clone, Copy, PartialEq)]
pub enum ElementwiseStep {
    Apply(Activation),
    /// The value is the left operand, and the input of this number the right.
    Left(Arithmetic, usize),
    /// The value is the right operand, and the input of this number the left.
    Right(Arithmetic, usize),
}

/// The running value starts as the first input. All inputs broadcast together.
#[derive(PartialEq)]
pub struct FusedElementwise(pub Vec<ElementwiseStep>);

impl FusedElementwise {
    pub const MAX_INPUTS: usize = 8;
}

impl Buildable for FusedElementwise {
    const OP: PrivateOp = PrivateOp::FusedElementwise;
}

impl Operator for FusedElementwise {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        broadcast_dims(inputs)
    }

    fn may_overwrite(&self, input: usize) -> bool {
        let reads = |step: &ElementwiseStep| matches!(*step, ElementwiseStep::Left(_, other) | ElementwiseStep::Right(_, other) if other == input);
        !self.0[1..].iter().any(reads)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        run_steps::<{ Self::MAX_INPUTS }>(cx, &self.0)
    }
}

/// Runs the steps on a node's inputs, of which there are at most `N`.
pub fn run_steps<const N: usize>(cx: &mut Context, steps: &[ElementwiseStep]) -> Result<()> {
    let (isa, output) = (cx.isa(), cx.output(0)?);
    let inputs: [_; N] = from_fn(|input| cx.optional(input));
    let values = inputs.map(|input| input.map_or(&[][..], TensorRef::stored::<f32>));
    let strides = inputs.map(|input| broadcast_strides(input.map_or(&[], |input| input.dims), output.dims.len()));
    let walk = Walk::new(output.dims, strides.each_ref().map(|strides| &strides[..]));
    let (row_steps, output_len) = (walk.row_steps(), output.len());
    cx.parallel().for_each_chunk(output.values::<f32>()?, TASK / steps.len().min(4), &|start, chunk| {
        walk.for_blocks(
            start..start + chunk.len(),
            if steps.len() > 1 { BLOCK } else { TASK },
            |places, width, offsets| {
                let block = &mut chunk[places];
                // An input that has been overwritten is the block, and so is the value from the first step on.
                let operand = |input: usize| {
                    inputs[input].map(|_| Operand {
                        values: &values[input][offsets[input] as usize..],
                        row_step: row_steps[input] as usize,
                        repeats: walk.steps[input] == 0,
                    })
                };
                let mut source = operand(0);
                for &step in steps {
                    match (step, source.take()) {
                        (ElementwiseStep::Left(arithmetic, input), value) => {
                            arithmetic.map_rows(isa, [value, operand(input)], width, block);
                        }
                        (ElementwiseStep::Right(arithmetic, input), value) => {
                            arithmetic.map_rows(isa, [operand(input), value], width, block);
                        }
                        (ElementwiseStep::Apply(activation), None) => activation.apply(isa, block),
                        (ElementwiseStep::Apply(activation), Some(value)) if values[0].len() == output_len => {
                            activation.map(isa, &value.values[..block.len()], block);
                        }
                        (ElementwiseStep::Apply(activation), value) => {
                            // The larger of a value and itself is a copy.
                            Arithmetic::Larger.map_rows(isa, [value; 2], width, block);
                            activation.apply(isa, block);
                        }
                    }
                }
            },
        );
    });
    Ok(())
}
