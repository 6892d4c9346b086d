//! A graph compiled for the GPU, for one set of input shapes.

use std::sync::Arc;

use tract_cuda::CudaTransform;
use tract_gpu::turn_handler::DeviceTurnHandler;
use tract_onnx::tract_core::internal::{OpState, RunOptions, TractResult, TypedSimplePlan};
use tract_onnx::tract_core::knobs::KnobScope;
use tract_onnx::tract_core::transform::ModelTransform;

use super::check::Checks;
use super::gemm::check_gemms;
use super::rewrite::{ON_THE_CPU, rewrite};
use super::timeline::Stopwatch;
use super::weights::{Uploads, Weights};
use crate::backend::compiled::{State, call_tract, decode, run_state};
use crate::error::Result;
use crate::ops::Resources;
use crate::runtime::Timeline;
use crate::tensor::{DType, Tensor, TensorRef};

/// These override tract's environment variables of the same names.
const KNOBS: [(&str, &str); 3] =
    [("TRACT_CUDA_FORCE_CPU", ON_THE_CPU), ("TRACT_CUDA_TRANSLATE_DEBUG", "false"), ("TRACT_GPU_RETAIN_ARENA", "true")];

pub struct Plan {
    steps: Arc<TypedSimplePlan>,
    pub checks: Checks,
    _uploads: Uploads,
}

impl Plan {
    /// Compiles encoded ONNX, and uploads the constants that `weights` does not have yet.
    pub fn new(encoded: Vec<u8>, weights: &mut Weights) -> Result<Plan> {
        let compile = move || {
            let mut model = decode(&encoded)?;
            drop(encoded);
            model.declutter()?;
            rewrite(&mut model)?;
            CudaTransform.transform(&mut model)?;
            model.optimize()?;
            check_gemms(&mut model);
            let steps = TypedSimplePlan::build(model, &RunOptions { skip_order_opt_ram: true, ..Default::default() })?;
            wait_for_gpu()?;
            Ok(match DeviceTurnHandler::for_plan(&steps, None)? {
                Some(arena) => steps.with_turn_handler(arena),
                None => steps,
            })
        };
        let (steps, uploads) = weights.share(|| call_tract(|| KnobScope::new(KNOBS)?.enter(compile)));
        Ok(Plan { steps: Arc::new(steps?), checks: Checks::default(), _uploads: uploads })
    }
}

/// A plan with its arena and cuDNN descriptors, which are reused across runs.
pub struct RunState {
    plan: Arc<Plan>,
    state: State,
    /// Restored before each run. tract's recurrent nodes would otherwise continue from the last run.
    initial: Vec<Option<Box<dyn OpState>>>,
}

impl RunState {
    pub fn new(plan: Arc<Plan>) -> Result<RunState> {
        let state = call_tract(|| plan.steps.spawn())?;
        Ok(RunState { plan, initial: state.op_states.clone(), state })
    }

    pub fn belongs_to(&self, plan: &Arc<Plan>) -> bool {
        Arc::ptr_eq(&self.plan, plan)
    }

    pub fn run(
        &mut self,
        inputs: &[TensorRef],
        dtypes: &[DType],
        resources: Resources,
        timeline: Option<&mut Timeline>,
    ) -> Result<Vec<Tensor>> {
        self.state.op_states.clone_from(&self.initial);
        let mut stopwatch = timeline.map(|timeline| Stopwatch::new(timeline, self.plan.steps.model()));
        run_state(&mut self.state, inputs, dtypes, resources, &mut |_, _| Ok(()), &mut |node| {
            stopwatch.as_mut().map_or(Ok(()), |stopwatch| wait_for_gpu().map(|()| stopwatch.record(node)))
        })
    }
}

pub fn wait_for_gpu() -> TractResult<()> {
    tract_gpu::device::get_context()?.synchronize()
}
