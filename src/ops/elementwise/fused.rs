//! Fused element-wise operators: a chain of float32 operations in one pass over memory.

use std::array::from_fn;

use cameo_kernels::Isa;
use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::{Arithmetic, Operand};

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::private("FusedElementwise").types(Types::F32).inputs(1, FusedElementwise::MAX_INPUTS)];

/// The number of elements that go through all steps together, so that they stay in the L1 cache.
const BLOCK: usize = 2048;

/// One operation on the running value.
#[derive(Clone, Copy, PartialEq)]
pub enum ElementwiseStep {
    Apply(Activation),
    /// `value op input`, where the input is given by its index.
    Left(Arithmetic, usize),
    /// `input op value`, where the input is given by its index.
    Right(Arithmetic, usize),
}

impl ElementwiseStep {
    pub fn input(self) -> Option<usize> {
        match self {
            ElementwiseStep::Left(_, input) | ElementwiseStep::Right(_, input) => Some(input),
            ElementwiseStep::Apply(_) => None,
        }
    }
}

/// A chain of steps whose running value starts as the first input. All inputs broadcast together.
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
        self.0[1..].iter().all(|step| step.input() != Some(input))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        run_steps::<{ Self::MAX_INPUTS }>(cx, &self.0)
    }
}

/// Runs the steps on a node that has at most `N` inputs.
pub fn run_steps<const N: usize>(cx: &mut Context, steps: &[ElementwiseStep]) -> Result<()> {
    let (isa, output) = (cx.isa(), cx.output(0)?);
    let inputs: [_; N] = from_fn(|input| cx.optional(input));
    let values = inputs.map(|input| input.map_or(&[][..], TensorRef::stored::<f32>));
    let strides = inputs.map(|input| broadcast_strides(input.map_or(&[], |input| input.dims), output.dims.len()));
    let walk = Walk::new(output.dims, strides.each_ref().map(|strides| &strides[..]));
    let row_steps = walk.row_steps();
    cx.parallel().for_each_chunk(output.values::<f32>()?, TASK_ELEMENTS / steps.len().min(4), &|start, chunk| {
        walk.for_blocks(
            start..start + chunk.len(),
            if steps.len() > 1 { BLOCK } else { TASK_ELEMENTS },
            |range, width, offsets| {
                let block = &mut chunk[range];
                // An operand of `None` means the output block. It holds any overwritten input, and the running value
                // after the first step.
                let operand = |input: usize| {
                    inputs[input].map(|_| Operand {
                        values: &values[input][offsets[input] as usize..],
                        row_step: row_steps[input] as usize,
                        repeats: walk.steps[input] == 0,
                    })
                };
                apply_steps(isa, steps, operand, width, block);
            },
        );
    });
    Ok(())
}

/// Sets `block`, whose rows are `width` long, to the result of the steps. Where `operand` gives `None`, the block has it.
#[inline]
pub fn apply_steps<'a>(
    isa: Isa,
    steps: &[ElementwiseStep],
    operand: impl Fn(usize) -> Option<Operand<'a>>,
    width: usize,
    block: &mut [f32],
) {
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
            (ElementwiseStep::Apply(activation), Some(Operand { values, row_step, repeats: false }))
                if row_step == width || width == block.len() =>
            {
                activation.map(isa, &values[..block.len()], block);
            }
            (ElementwiseStep::Apply(activation), value) => {
                // `max(x, x)` broadcasts the value into the block.
                Arithmetic::Max.map_rows(isa, [value; 2], width, block);
                activation.apply(isa, block);
            }
        }
    }
}
