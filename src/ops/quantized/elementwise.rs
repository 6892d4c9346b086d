//! A chain of element-wise steps between 8-bit tensors. Its floats exist only a block at a time, in the L1 cache.

use std::array::from_fn;

use cameo_kernels::elementwise::arithmetic::Operand;
use cameo_kernels::quantize::linear::Quantization;

use super::INT8_TYPES;
use super::epilogue::dtype_of;
use crate::ops::elementwise::{ElementwiseStep, apply_steps};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("QuantizedElementwise")
    .role(Role::Converts)
    .types(INT8_TYPES.and(Types::F32))
    .inputs(1, INPUTS)
    .same_type_inputs(1)];

const INPUTS: usize = QuantizedElementwise::MAX_INPUTS;
const BLOCK: usize = 1024;

/// Like [`FusedElementwise`](crate::ops::FusedElementwise), and with the same results as Dequantize, that and Quantize.
#[derive(PartialEq)]
pub struct QuantizedElementwise {
    pub steps: Vec<ElementwiseStep>,
    /// `None` for an input of float32.
    pub from: [Option<Quantization>; INPUTS],
    pub to: Quantization,
}

impl QuantizedElementwise {
    pub const MAX_INPUTS: usize = 3;
}

impl Buildable for QuantizedElementwise {
    const OP: PrivateOp = PrivateOp::QuantizedElementwise;
}

impl Operator for QuantizedElementwise {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(dtype_of(self.to).into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        broadcast_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, output) = (cx.isa(), cx.output(0)?);
        let inputs: [_; INPUTS] = from_fn(|input| cx.optional(input));
        let strides = inputs.map(|input| broadcast_strides(input.map_or(&[], |input| input.dims), output.dims.len()));
        let walk = Walk::new(output.dims, strides.each_ref().map(|strides| &strides[..]));
        let row_steps = walk.row_steps();
        cx.parallel().for_each_chunk(output.stored::<u8>(), TASK_ELEMENTS / 2, &|start, chunk| {
            let (mut floats, mut results) = ([[0.0; BLOCK]; INPUTS], [0.0; BLOCK]);
            walk.for_blocks(start..start + chunk.len(), BLOCK, |range, width, offsets| {
                let mut operands = [None; INPUTS];
                for (input, (floats, operand)) in floats.iter_mut().zip(&mut operands).enumerate() {
                    let Some(tensor) = inputs[input] else { continue };
                    let (first, row_step, repeats) =
                        (offsets[input] as usize, row_steps[input] as usize, walk.steps[input] == 0);
                    // The rows of a row-major tensor follow each other, or are the same one.
                    let len = (range.len() / width - 1) * row_step + if repeats { 1 } else { width };
                    let values = match self.from[input] {
                        Some(from) => {
                            from.dequantize(isa, &tensor.stored()[first..][..len], &mut floats[..len]);
                            &floats[..len]
                        }
                        None => &tensor.stored()[first..],
                    };
                    *operand = Some(Operand { values, row_step, repeats });
                }
                let results = &mut results[..range.len()];
                apply_steps(isa, &self.steps, |input| operands[input], width, results);
                self.to.quantize(isa, results, &mut chunk[range]);
            });
        });
        Ok(())
    }
}
