//! `ConvChain`: several convolutions and pools fused into one node, which processes large images in bands of rows.

use cameo_kernels::conv::chain::{self, MAX_STAGES};
use cameo_kernels::host::FloatMode;

use super::convolution::Conv;
use super::pool::Pool;
use crate::ops::matmul::FusedEpilogue;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::private("ConvChain").types(Types::F32).inputs(1, 1 + MAX_STAGES * STAGE_INPUTS)];

const STAGE_INPUTS: usize = ConvChain::STAGE_INPUTS;

#[derive(Clone, PartialEq)]
pub enum Stage {
    Conv(Conv),
    Pool(Pool),
}

/// The stages, in order. None of their residual inputs may broadcast.
#[derive(PartialEq)]
pub struct ConvChain(pub Vec<Stage>);

impl Buildable for ConvChain {
    const OP: PrivateOp = PrivateOp::ConvChain;
}

impl ConvChain {
    /// The inputs per stage: weights, bias and residual. They follow the images, and take their slots even if absent.
    pub const STAGE_INPUTS: usize = FusedEpilogue::RESIDUAL;

    fn operator(&self, stage: usize) -> &dyn Operator {
        match &self.0[stage] {
            Stage::Conv(conv) => conv,
            Stage::Pool(pool) => pool,
        }
    }
}

impl Operator for ConvChain {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let fact = |input: usize| inputs.has(input).then(|| Fact::new(inputs.ty(input), inputs.own_dims(input).ok()));
        let mut images = Fact::new(inputs.ty(0), Some(inputs.own_dims(0)?));
        for stage in 0..self.0.len() {
            let [weights, bias] = [1, FusedEpilogue::BIAS].map(|input| fact(stage * STAGE_INPUTS + input));
            let facts = [Some(&images), weights.as_ref(), bias.as_ref()];
            let dims = self.operator(stage).infer(&Facts::new(&facts, 1))?.swap_remove(0);
            images = Fact::new(inputs.ty(0), dims).settled()?;
            inputs.expect_dims(
                stage * STAGE_INPUTS + FusedEpilogue::RESIDUAL,
                images.dims.as_deref().unwrap_or_default(),
            )?;
        }
        Ok(smallvec![images.dims])
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        if input % STAGE_INPUTS == 1 {
            self.operator(input / STAGE_INPUTS).pack(1, weights, resources)
        } else {
            Ok(None)
        }
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], _results: usize) -> usize {
        let (mut dims, mut total) = (Shape::from(input_dims[0]), 0usize);
        for (stage, operator) in self.0.iter().enumerate() {
            let weights = input_dims.get(stage * STAGE_INPUTS + 1).copied().unwrap_or_default();
            let sized = match operator {
                Stage::Conv(conv) => conv.window(&dims, weights),
                Stage::Pool(pool) => pool.window(&dims),
            };
            let Ok((window, next)) = sized else { break };
            let per_pixel = if weights.is_empty() { 0 } else { weights.iter().product() };
            total = total.saturating_add(window.output_pixels().saturating_mul(per_pixel));
            dims = next;
        }
        total
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (mut dims, mut spares) = (Shape::from(cx.dims(0)), [const { None }; MAX_STAGES]);
        let mut stages = smallvec::SmallVec::<[chain::Stage; MAX_STAGES]>::new();
        for ((operator, first), spare) in self.0.iter().zip((0..).step_by(STAGE_INPUTS)).zip(&mut spares) {
            let stage;
            (stage, dims) = match operator {
                Stage::Conv(conv) => {
                    let (packed, epilogue) = (cx.packed(self, first + 1, spare)?, conv.epilogue.for_kernel(cx, first)?);
                    conv.stage(cx.isa(), [&dims, cx.dims(first + 1)], packed.floats(), epilogue)?
                }
                Stage::Pool(pool) => pool.stage(cx.isa(), &dims)?,
            };
            stages.push(stage);
        }
        let scratch = cx.scratch(chain::scratch_len(&stages, cx.parallel().threads()))?;
        let may_flush = |(index, stage): (usize, &Stage)| match stage {
            Stage::Conv(conv) => Some(cx.is_packed(index * STAGE_INPUTS + 1) && conv.may_flush()),
            Stage::Pool(_) => None,
        };
        let _mode = (self.0.iter().enumerate().filter_map(may_flush).min() == Some(true)).then(|| FloatMode::new(true));
        chain::run(cx.parallel(), &stages, cx.values(0)?, scratch, cx.output_values(0)?);
        Ok(())
    }
}
