//! tract-cuda on the whole graph.
//!
//! The graph is vetted and compiled for each set of input shapes, as for the backend `tract`. A model
//! and its clones take turns on one [`Worker`], which owns all that they have on the GPU.

mod check;
mod gemm;
mod plan;
mod probe;
mod rewrite;
mod steps;
mod weights;
mod worker;

use std::sync::Arc;

pub use probe::probe;

use self::plan::{Plan, Running};
use self::weights::Weights;
use self::worker::Worker;
use super::compiled::{Plans, attempt, shapes_of};
use super::vetted::Vetted;
use super::{Backend, Program, Session};
use crate::error::{Error, Reason, Result, error};
use crate::ops::Resources;
use crate::runtime::Timeline;
use crate::tensor::{Shape, Tensor, TensorRef, Value};

/// What a model has on the GPU.
#[derive(Default)]
struct Resident {
    plans: Plans<Plan>,
    weights: Weights,
    /// That of the last run, if it succeeded.
    running: Option<Running>,
}

struct Cuda {
    graph: Arc<Vetted>,
    worker: Arc<Worker>,
    timeline: Option<Timeline>,
}

pub fn prepare(program: Program, resources: Resources) -> Result<Box<dyn Session>> {
    probe(program.device)?;
    let graph = Arc::new(Vetted::new(Backend::Cuda, &program, resources.budget)?);
    let inputs = program.typed.inputs.iter();
    let fixed: Option<Vec<Shape>> = inputs.map(|&id| program.typed.fact(id).fixed_dims()).collect();
    let worker = Arc::new(Worker::new()?);
    worker.call(|resident| {
        start()?;
        fixed.map_or(Ok(()), |shapes| resident.plan(&graph, shapes, resources).map(drop).map_err(classify))
    })?;
    Ok(Box::new(Cuda { graph, worker, timeline: None }))
}

/// Makes tract-cuda's context, which compiles its kernels, and this thread's stream.
fn start() -> Result<()> {
    // It reports the context's failures by panicking, and tries again at the next call.
    let outcome = crate::panic::intercept(|| tract_cuda::with_cuda_stream(|_| Ok(())));
    outcome.and_then(|started| started.map_err(|cause| format!("{cause:#}"))).map_err(|cause| {
        let words: Vec<&str> = cause.split("Stack backtrace:").take(1).flat_map(str::split_whitespace).collect();
        classify(error!(BackendUnavailable, "CUDA could not be started: {}", words.join(" ")))
    })?;
    attempt(Weights::intercept_uploads)
}

/// Tells a GPU that is full or broken from a model that it cannot run. tract-cuda passes on many of
/// NVIDIA's statuses only as text.
fn classify(error: Error) -> Error {
    const FULL: [&str; 4] =
        ["CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "_ALLOC_FAILED", "_ALLOCATION_FAILED"];
    const UNFIT: [&str; 3] = ["CUDA_ERROR_INVALID_VALUE", "CUDA_ERROR_NOT_FOUND", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"];
    const BROKEN: [&str; 3] = ["CUDA_ERROR_", "_EXECUTION_FAILED", "Missing symbol"];
    let says = |statuses: &[&str]| statuses.iter().any(|status| error.message().contains(status));
    match error.reason() {
        Reason::Unsupported | Reason::BackendUnavailable if says(&FULL) => {
            error!(OutOfMemory, "the GPU is out of memory ({error})")
        }
        Reason::Unsupported if says(&BROKEN) && !says(&UNFIT) => error!(BackendUnavailable, "the GPU failed ({error})"),
        _ => error,
    }
}

impl Resident {
    fn plan(&mut self, graph: &Vetted, shapes: Vec<Shape>, resources: Resources) -> Result<Arc<Plan>> {
        self.plans.get(shapes, |shapes| Plan::new(graph.encode(shapes, resources)?, &mut self.weights))
    }

    fn run(
        &mut self,
        graph: &Vetted,
        inputs: &[TensorRef],
        resources: Resources,
        timeline: Option<&mut Timeline>,
    ) -> Result<Vec<Tensor>> {
        // It may have waited for its turn.
        resources.check_cancellation()?;
        let plan = self.plan(graph, shapes_of(inputs), resources)?;
        let kept = self.running.take().filter(|running| running.is_of(&plan));
        let mut running = kept.map_or_else(|| Running::new(plan.clone()), Ok)?;
        let outputs = running.run(inputs, &graph.output_types, resources, timeline)?;
        plan.checks.verify(graph, inputs, &outputs, resources)?;
        self.running = Some(running);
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
        let outputs =
            self.worker.call(|resident| resident.run(&self.graph, &tensors, resources, self.timeline.as_mut()));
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
