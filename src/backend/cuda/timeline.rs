//! Per-step profiling of a CUDA run. Each step is labelled as running on the GPU or the CPU.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tract_gpu::fact::DeviceTypedFactExt;
use tract_onnx::prelude::{TypedFact, TypedModel, TypedNode};

use crate::runtime::{StepTime, Timeline};

pub struct Stopwatch<'a> {
    timeline: &'a mut Timeline,
    model: &'a TypedModel,
    elapsed: Duration,
    step_start: Instant,
}

impl<'a> Stopwatch<'a> {
    pub fn new(timeline: &'a mut Timeline, model: &'a TypedModel) -> Self {
        Stopwatch { timeline, model, elapsed: Duration::ZERO, step_start: Instant::now() }
    }

    /// Records that `node` has just finished.
    pub fn record(&mut self, node: &TypedNode) {
        let duration = self.step_start.elapsed();
        let inputs = node.inputs.iter().map(|input| &self.model.node(input.node).outputs[input.slot]);
        let facts = || inputs.clone().chain(&node.outputs).map(|outlet| &outlet.fact);
        let device = if facts().any(|fact| fact.as_device_fact().is_some()) { "GPU" } else { "CPU" };
        let bytes =
            |fact: &TypedFact| fact.shape.volume().as_i64().unwrap_or(0) as u64 * fact.datum_type.size_of() as u64;
        self.timeline.steps.push(StepTime {
            node: node.name.clone(),
            op_type: node.op.name().into(),
            kind: interned(format!("{device} {}", node.op.name())),
            start: self.elapsed,
            duration,
            operations: 0,
            bytes: facts().map(bytes).sum(),
        });
        (self.elapsed, self.step_start) = (self.elapsed + duration, Instant::now());
    }
}

/// Leaks each distinct string once. The leak is bounded by the number of tract's operators.
fn interned(kind: String) -> &'static str {
    static KINDS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut kinds = KINDS.lock().unwrap_or_else(PoisonError::into_inner);
    let kind = kinds.get(&*kind).copied().unwrap_or_else(|| kind.leak());
    kinds.insert(kind);
    kind
}
