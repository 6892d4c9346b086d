//! Several element-wise operators on floats, in one pass over memory.

use std::array::from_fn;
use std::sync::Arc;

use cameo_kernels::arithmetic::{Arithmetic, Operand};

use crate::graph::Link;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::native("FusedElementwise", 1, |reader| built(FusedElementwise(reader.required("links")?)))
        .of(Types::F32)
        .inputs(1, MAX_FUSED_INPUTS)
        .within(PRIVATE)];

pub const MAX_FUSED_INPUTS: usize = 8;
/// The elements that go through all links before the next do, so that they stay in the first level of cache.
const BLOCK: usize = 2048;

/// Its value starts as its first input. All inputs broadcast together.
struct FusedElementwise(Arc<[Link]>);

impl Operator for FusedElementwise {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        broadcast_dims(inputs)
    }

    fn may_overwrite(&self, input: usize) -> bool {
        let reads = |link: &Link| matches!(*link, Link::Left(_, other) | Link::Right(_, other) if other == input);
        !self.0[1..].iter().any(reads)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        follow::<MAX_FUSED_INPUTS>(cx, &self.0)
    }
}

/// Runs the links on a node's inputs, of which there are at most `N`.
pub fn follow<const N: usize>(cx: &mut Context, links: &[Link]) -> Result<()> {
    let (isa, output) = (cx.isa(), cx.output(0)?);
    let inputs: [_; N] = from_fn(|input| cx.optional(input));
    let values = inputs.map(|input| input.map_or(&[][..], TensorRef::stored::<f32>));
    let strides = inputs.map(|input| broadcast_strides(input.map_or(&[], |input| input.dims), output.dims.len()));
    let walk = Walk::new(output.dims, strides.each_ref().map(|strides| &strides[..]));
    let (row_steps, output_len) = (walk.row_steps(), output.len());
    cx.parallel().for_each_chunk(output.values::<f32>()?, TASK / links.len().min(4), &|start, chunk| {
        walk.for_blocks(
            start..start + chunk.len(),
            if links.len() > 1 { BLOCK } else { TASK },
            |places, width, offsets| {
                let block = &mut chunk[places];
                // An input that has been overwritten is the block, and so is the value from the first link on.
                let operand = |input: usize| {
                    inputs[input].map(|_| Operand {
                        values: &values[input][offsets[input] as usize..],
                        row_step: row_steps[input] as usize,
                        repeats: walk.steps[input] == 0,
                    })
                };
                let mut source = operand(0);
                for &link in links {
                    match (link, source.take()) {
                        (Link::Left(arithmetic, input), value) => {
                            arithmetic.map_rows(isa, [value, operand(input)], width, block);
                        }
                        (Link::Right(arithmetic, input), value) => {
                            arithmetic.map_rows(isa, [operand(input), value], width, block);
                        }
                        (Link::Apply(activation), None) => activation.apply(isa, block),
                        (Link::Apply(activation), Some(value)) if values[0].len() == output_len => {
                            activation.map(isa, &value.values[..block.len()], block);
                        }
                        (Link::Apply(activation), value) => {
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
