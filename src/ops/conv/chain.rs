//! `ConvChain`: several convolutions and pools fused into one node, which processes large images in bands of rows.

use cameo_kernels::conv::chain;
use cameo_kernels::host::FloatMode;
use cameo_kernels::threads::ParallelContext;

use super::convolution::Conv;
use super::pool::Pool;
use super::prologue::Prologue;
use crate::ops::matmul::FusedEpilogue;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("ConvChain").types(Types::F32).inputs(1, MANY).same_type_inputs(1)];

const STAGE_INPUTS: usize = ConvChain::STAGE_INPUTS;

#[derive(Clone, PartialEq)]
pub enum Stage {
    Conv(Conv),
    Pool(Pool),
}

#[derive(Clone, Default, PartialEq)]
pub struct ConvChain {
    /// Whether the channels of its input come first. It then has no prologue.
    pub transposes_input: bool,
    /// Whether those of its output come first.
    pub transposes_output: bool,
    /// Its first input is the node's first, and its others follow those of the stages.
    pub prologue: Option<Prologue>,
    /// In order. None of their residual inputs may broadcast.
    pub stages: Vec<Stage>,
}

impl Buildable for ConvChain {
    const OP: PrivateOp = PrivateOp::ConvChain;
}

impl ConvChain {
    /// The inputs per stage: weights, bias and residual. They follow the images, and take their slots even if absent.
    pub const STAGE_INPUTS: usize = FusedEpilogue::RESIDUAL;

    /// With more, each thread would recompute more of its neighbours' rows.
    pub const MAX_STAGES: usize = chain::MAX_STAGES - 2;

    /// The numbers of the prologue's inputs, in a node that has `count`.
    fn prologue_inputs(&self, count: usize) -> impl Iterator<Item = usize> + Clone {
        std::iter::once(0).chain(1 + self.stages.len() * STAGE_INPUTS..count)
    }

    /// Turns the dims of its input into those that the first stage gets.
    fn channels_last<T>(&self, dims: &mut [T]) {
        if self.transposes_input && dims.len() > 1 {
            dims[1..].rotate_left(1);
        }
    }

    fn operator(&self, stage: usize) -> &dyn Operator {
        match &self.stages[stage] {
            Stage::Conv(conv) => conv,
            Stage::Pool(pool) => pool,
        }
    }
}

impl Operator for ConvChain {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let fact = |input: usize| inputs.has(input).then(|| Fact::new(inputs.ty(input), inputs.own_dims(input).ok()));
        let mut dims = match &self.prologue {
            Some(prologue) => prologue.infer(inputs, self.prologue_inputs(inputs.len()))?,
            None => inputs.own_dims(0)?,
        };
        self.channels_last(&mut dims);
        let mut images = Fact::new(inputs.ty(0), Some(dims)).settled()?;
        for stage in 0..self.stages.len() {
            let [weights, bias] = [1, FusedEpilogue::BIAS].map(|input| fact(stage * STAGE_INPUTS + input));
            let facts = [Some(&images), weights.as_ref(), bias.as_ref()];
            let dims = self.operator(stage).infer(&Facts::new(&facts, 1))?.swap_remove(0);
            images = Fact::new(inputs.ty(0), dims).settled()?;
            inputs.expect_dims(
                stage * STAGE_INPUTS + FusedEpilogue::RESIDUAL,
                images.dims.as_deref().unwrap_or_default(),
            )?;
        }
        if let Some([_, rest @ ..]) = images.dims.as_deref_mut().filter(|_| self.transposes_output) {
            rest.rotate_right(1);
        }
        Ok(smallvec![images.dims])
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        if input % STAGE_INPUTS == 1 && input / STAGE_INPUTS < self.stages.len() {
            self.operator(input / STAGE_INPUTS).pack(1, weights, resources)
        } else {
            Ok(None)
        }
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], _results: usize) -> usize {
        let (mut dims, mut total) = (Shape::from(input_dims[0]), 0usize);
        self.channels_last(&mut dims);
        for (stage, operator) in self.stages.iter().enumerate() {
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
        let inputs: List<_> = self.prologue_inputs(cx.input_count()).filter_map(|input| cx.optional(input)).collect();
        let prologue = self.prologue.as_ref().map(|prologue| prologue.with_inputs(cx.isa(), &inputs));
        let mut dims = prologue.as_ref().map_or_else(|| Shape::from(cx.dims(0)), |prologue| prologue.dims.clone());
        self.channels_last(&mut dims);
        let fill = prologue.map(|prologue| {
            move |parallel: ParallelContext, first: usize, pixels: &mut [f32]| prologue.fill(parallel, first, pixels)
        });
        let mut spares = [const { None }; ConvChain::MAX_STAGES];
        let mut stages = smallvec::SmallVec::<[chain::Stage; chain::MAX_STAGES]>::new();
        for ((operator, first), spare) in self.stages.iter().zip((0..).step_by(STAGE_INPUTS)).zip(&mut spares) {
            let stage;
            (stage, dims) = match operator {
                Stage::Conv(conv) => {
                    let (packed, epilogue) = (cx.packed(self, first + 1, spare)?, conv.epilogue.for_kernel(cx, first)?);
                    conv.stage(cx.resources, [&dims, cx.dims(first + 1)], packed.floats(), epilogue)?
                }
                Stage::Pool(pool) => pool.stage(cx.isa(), &dims)?,
            };
            stages.push(stage);
        }
        if let Some(fill) = &fill {
            stages.insert(0, stages[0].source(fill));
        } else if self.transposes_input {
            stages.insert(0, stages[0].transposed_input(cx.isa()));
        }
        if self.transposes_output {
            stages.push(stages[stages.len() - 1].transposed_output(cx.isa()));
        }
        let scratch = cx.scratch(chain::scratch_len(&stages, cx.parallel().threads()))?;
        let may_flush = |(index, stage): (usize, &Stage)| match stage {
            Stage::Conv(conv) => Some(cx.is_packed(index * STAGE_INPUTS + 1) && conv.may_flush()),
            Stage::Pool(_) => None,
        };
        let _mode =
            (self.stages.iter().enumerate().filter_map(may_flush).min() == Some(true)).then(|| FloatMode::new(true));
        chain::run(cx.parallel(), &stages, cx.values(0)?, scratch, cx.output_values(0)?);
        Ok(())
    }
}
