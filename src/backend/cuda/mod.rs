//! The `cuda` backend, which runs the whole graph with tract-cuda.
//!
//! The graph is vetted and compiled for each set of input shapes, as for the `tract` backend. A model and its clones
//! share one [`Worker`] thread, which owns all their GPU resources and serializes their runs.

mod check;
mod gemm;
mod plan;
mod probe;
mod rewrite;
mod timeline;
mod weights;
mod worker;

use std::sync::Arc;

pub use probe::probe;

use self::plan::{Plan, RunState};
use self::weights::Weights;
use self::worker::Worker;
use super::compiled::{PlanCache, call_tract, shapes_of};
use super::vetted::VettedGraph;
use super::{Backend, Program, Session};
use crate::error::{Error, Reason, Result, error};
use crate::ops::Resources;
use crate::runtime::Timeline;
use crate::tensor::{Shape, Tensor, TensorRef, Value};

/// A model's GPU resources, owned by its worker thread.
#[derive(Default)]
struct GpuResources {
    plans: PlanCache<Plan>,
    weights: Weights,
    /// The state of the last run, kept for reuse if that run succeeded.
    run_state: Option<RunState>,
}

struct Cuda {
    graph: Arc<VettedGraph>,
    worker: Arc<Worker>,
    timeline: Option<Timeline>,
}

pub fn prepare(program: Program, resources: Resources) -> Result<Box<dyn Session>> {
    probe(program.device)?;
    let graph = Arc::new(VettedGraph::new(Backend::Cuda, &program, resources.budget)?);
    let inputs = program.typed.inputs.iter();
    let fixed: Option<Vec<Shape>> = inputs.map(|&id| program.typed.fact(id).fixed_dims()).collect();
    let worker = Arc::new(Worker::new()?);
    worker.call(|gpu| {
        start()?;
        fixed.map_or(Ok(()), |shapes| gpu.plan(&graph, shapes, resources).map(drop).map_err(classify))
    })?;
    Ok(Box::new(Cuda { graph, worker, timeline: None }))
}

/// Creates tract-cuda's context, which compiles its kernels, and this thread's stream.
fn start() -> Result<()> {
    // tract-cuda panics if it cannot create the context, and retries on the next call.
    let outcome = crate::panic::intercept(|| tract_cuda::with_cuda_stream(|_| Ok(())));
    outcome.and_then(|started| started.map_err(|cause| format!("{cause:#}"))).map_err(|cause| {
        let words: Vec<&str> = cause.split("Stack backtrace:").take(1).flat_map(str::split_whitespace).collect();
        classify(error!(BackendUnavailable, "CUDA could not be started: {}", words.join(" ")))
    })?;
    call_tract(Weights::intercept_uploads)
}

/// Distinguishes a GPU that is out of memory or broken from a model that it cannot run. This matches on the message,
/// because tract-cuda reports many of NVIDIA's statuses only as text.
fn classify(error: Error) -> Error {
    const OUT_OF_MEMORY: [&str; 4] =
        ["CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "_ALLOC_FAILED", "_ALLOCATION_FAILED"];
    const MODEL_ERRORS: [&str; 3] =
        ["CUDA_ERROR_INVALID_VALUE", "CUDA_ERROR_NOT_FOUND", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"];
    const DEVICE_ERRORS: [&str; 3] = ["CUDA_ERROR_", "_EXECUTION_FAILED", "Missing symbol"];
    let mentions = |statuses: &[&str]| statuses.iter().any(|status| error.message().contains(status));
    match error.reason() {
        Reason::Unsupported | Reason::BackendUnavailable if mentions(&OUT_OF_MEMORY) => {
            error!(OutOfMemory, "the GPU is out of memory ({error})")
        }
        Reason::Unsupported if mentions(&DEVICE_ERRORS) && !mentions(&MODEL_ERRORS) => {
            error!(BackendUnavailable, "the GPU failed ({error})")
        }
        _ => error,
    }
}

impl GpuResources {
    fn plan(&mut self, graph: &VettedGraph, shapes: Vec<Shape>, resources: Resources) -> Result<Arc<Plan>> {
        self.plans.get(shapes, |shapes| Plan::new(graph.encode(shapes, resources)?, &mut self.weights))
    }

    fn run(
        &mut self,
        graph: &VettedGraph,
        inputs: &[TensorRef],
        resources: Resources,
        timeline: Option<&mut Timeline>,
    ) -> Result<Vec<Tensor>> {
        // The run may have been cancelled while it was queued.
        resources.check_cancellation()?;
        let plan = self.plan(graph, shapes_of(inputs), resources)?;
        let kept = self.run_state.take().filter(|run_state| run_state.belongs_to(&plan));
        let mut run_state = kept.map_or_else(|| RunState::new(plan.clone()), Ok)?;
        let outputs = run_state.run(inputs, &graph.output_types, resources, timeline)?;
        plan.checks.verify(graph, inputs, &outputs, resources)?;
        self.run_state = Some(run_state);
        Ok(outputs)
    }
}

impl Session for Cuda {
    fn run(
        &mut self,
        inputs: &mut dyn Iterator<Item = Value>,
        _bound: &[Option<Tensor>],
        resources: Resources,
        results: &mut Vec<Value>,
    ) -> Result<()> {
        let values: Vec<Value> = inputs.collect();
        let tensors = values.iter().map(|value| value.as_tensor().map(Tensor::dense)).collect::<Result<Vec<_>>>()?;
        let outputs = self.worker.call(|gpu| gpu.run(&self.graph, &tensors, resources, self.timeline.as_mut()));
        results.extend(outputs.map_err(classify)?.into_iter().map(Value::from));
        Ok(())
    }

    fn set_timed(&mut self, timed: bool) -> Result<Timeline> {
        Ok(std::mem::replace(&mut self.timeline, timed.then(Timeline::default)).unwrap_or_default())
    }

    fn fork(&self) -> Box<dyn Session> {
        Box::new(Cuda { graph: self.graph.clone(), worker: self.worker.clone(), timeline: None })
    }
}
