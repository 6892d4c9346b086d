//! What a `ConvChain` does to its input first, a band at a time: a Concat of channels, then element-wise steps such as a
//! pre-activation BatchNorm and ReLU, or the gate of a squeeze-and-excite block.

use cameo_kernels::Isa;
use cameo_kernels::elementwise::arithmetic::Operand;
use cameo_kernels::host::FloatMode;
use cameo_kernels::threads::ParallelContext;
use cameo_kernels::transpose::copy_rows;

use crate::ops::elementwise::{ElementwiseStep, apply_steps};
use crate::ops::layout::concat_dims;
use crate::ops::prelude::*;

/// The number of elements that go through all steps together, so that they stay in the L1 cache.
const BLOCK: usize = 4096;

/// Its inputs are the parts, and then the operands. A step's input `i` is operand `i - 1`, and is never 0.
#[derive(Clone, PartialEq)]
pub struct Prologue {
    /// The number of tensors whose channels are concatenated. Each has some.
    pub parts: usize,
    pub steps: Vec<ElementwiseStep>,
}

impl Prologue {
    /// Whether a step may have an operand of these dims: one that is the same for all the pixels of an image.
    pub fn takes(operand: &[Dim], images: &[Dim], is_same: impl Fn(&Dim, &Dim) -> bool) -> bool {
        let may_vary = |from_end: usize| from_end == 0 || from_end == images.len() - 1;
        let mut pairs = operand.iter().rev().zip(images.iter().rev()).enumerate();
        operand.len() <= images.len() && pairs.all(|(at, (own, dim))| own.is(1) || may_vary(at) && is_same(own, dim))
    }

    /// The dims of its result. `own` are the numbers of its inputs.
    pub fn infer(&self, inputs: &Facts, own: impl Iterator<Item = usize> + Clone) -> Inferred<Dims> {
        let dims = concat_dims(own.clone().take(self.parts).map(|part| inputs.dims(part).ok()), -1)?;
        for operand in own.skip(self.parts) {
            let operand = inputs.dims(operand)?;
            let fits = Prologue::takes(operand, &dims, |own, dim| !own.differs(dim));
            ensure!(fits, ShapeMismatch, "dims {} do not broadcast to {}", DisplayDims(operand), DisplayDims(&dims));
        }
        Ok(dims)
    }

    pub fn with_inputs<'a>(&'a self, isa: Isa, inputs: &'a [TensorRef<'a>]) -> PrologueRun<'a> {
        let (parts, operands) = inputs.split_at(self.parts);
        let mut dims = Shape::from(parts[0].dims);
        dims[parts[0].rank() - 1] = parts.iter().map(channels_of).sum();
        PrologueRun { isa, steps: &self.steps, parts, operands, dims }
    }
}

fn channels_of(tensor: &TensorRef) -> usize {
    tensor.dims.last().copied().unwrap_or(1)
}

/// A prologue with the inputs of one run.
pub struct PrologueRun<'a> {
    isa: Isa,
    steps: &'a [ElementwiseStep],
    parts: &'a [TensorRef<'a>],
    operands: &'a [TensorRef<'a>],
    /// Those of the result.
    pub dims: Shape,
}

impl PrologueRun<'_> {
    /// Writes whole pixels of the result, from the element `first` on.
    pub fn fill(&self, parallel: ParallelContext, first: usize, pixels: &mut [f32]) {
        let (channels, image_len) = (self.dims[self.dims.len() - 1], self.dims[1..].iter().product::<usize>());
        // The convolutions may flush subnormals, but these steps do not.
        let _mode = FloatMode::standard();
        parallel.for_each_chunk(pixels, TASK_ELEMENTS.next_multiple_of(channels.max(1)), &|start, mut rest| {
            let mut at = first + start;
            while !rest.is_empty() {
                let len = BLOCK.next_multiple_of(channels).min(rest.len()).min(image_len - at % image_len);
                let block = rest.split_off_mut(..len).expect("it is no longer than the rest");
                self.fill_block(at / image_len, at / channels, channels, block);
                at += len;
            }
        });
    }

    /// The block lies in one image, and starts at a `pixel` that is counted across the batch.
    fn fill_block(&self, image: usize, pixel: usize, channels: usize, block: &mut [f32]) {
        let mut source = None;
        if let [whole] = self.parts {
            source = Some(Operand { values: &whole.stored()[pixel * channels..], row_step: channels, repeats: false });
        } else {
            let (pixels, mut column) = (block.len() / channels, 0);
            for part in self.parts {
                let len = channels_of(part);
                let source = (&part.stored()[pixel * len..], len);
                copy_rows(self.isa, source, [pixels, len], (&mut block[column..], channels));
                column += len;
            }
        }
        let operand = |input: usize| {
            let Some(tensor) = input.checked_sub(1).map(|number| &self.operands[number]) else { return source };
            let len = channels_of(tensor);
            let start = if tensor.len() > len { image * len } else { 0 };
            Some(Operand { values: &tensor.stored()[start..], row_step: 0, repeats: len == 1 })
        };
        apply_steps(self.isa, self.steps, operand, channels, block);
    }
}
