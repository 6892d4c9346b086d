//! Per-step profiling of a run.

use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cameo_kernels::threads::{TaskLog, TaskTime};

use super::plan::Step;
use crate::ops::Inputs;
use crate::tensor::Value;

/// The steps of one run, in order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timeline {
    /// One step for each node that remains after optimization. An `If` or a `Loop` is one step.
    pub steps: Vec<StepTime>,
    /// Each with its start, relative to the first step.
    tasks: Vec<(Duration, TaskTime)>,
}

/// What one step of a run did, and how long it took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepTime {
    /// The name of the model's node that the step came from.
    pub node: String,
    /// That node's operator type.
    pub op_type: String,
    /// The operator that ran, which may be one of Cameo's fused operators. These names are not stable.
    pub kind: &'static str,
    /// The start time, relative to the first step.
    pub start: Duration,
    /// How long the step took.
    pub duration: Duration,
    /// The multiplications and additions in its matmuls and convolutions, counted for the naive algorithm.
    pub operations: u64,
    /// The total size of its inputs and outputs.
    pub bytes: u64,
}

pub(super) struct Stopwatch {
    origin: Instant,
    pub log: Arc<TaskLog>,
    timeline: Timeline,
}

impl Stopwatch {
    pub fn new() -> Self {
        Stopwatch { origin: Instant::now(), log: Arc::default(), timeline: Timeline::default() }
    }

    pub fn finish(self) -> Timeline {
        let tasks = self.log.take().into_iter().map(|task| (task.start - self.origin, task)).collect();
        Timeline { tasks, ..self.timeline }
    }

    /// Records a step that began at `start` and has just ended.
    pub fn record(&mut self, step: &Step, start: Instant, inputs: Inputs, outputs: &[Value]) {
        let duration = start.elapsed();
        if self.timeline.steps.is_empty() {
            self.origin = start;
        }
        let outputs = || outputs.iter().filter_map(|output| output.as_tensor().ok());
        // An input that was overwritten in place is gone, but had the same size as the output.
        let overwrote = step.in_place_input.is_some_and(|variable| matches!(inputs.variables[variable], Value::None));
        let layouts = (0..inputs.sources.len())
            .filter_map(|input| inputs.layout(input))
            .chain(outputs().filter(|_| overwrote).map(|tensor| (tensor.dtype(), tensor.dims())))
            .chain(outputs().map(|tensor| (tensor.dtype(), tensor.dims())));
        let output_len = outputs().next().map_or(0, |tensor| tensor.len());
        let operations = if output_len == 0 {
            0
        } else {
            let dims = |input| inputs.layout(input).map_or(&[][..], |(_, dims)| dims);
            let input_dims: Vec<_> = (0..step.sources.len()).map(dims).collect();
            (step.operator.multiply_adds(&input_dims, output_len) as u64).saturating_mul(2)
        };
        self.timeline.steps.push(StepTime {
            node: step.origin.name.clone(),
            op_type: step.origin.op_type.clone(),
            kind: step.kind,
            start: start - self.origin,
            duration,
            operations,
            bytes: layouts.map(|(dtype, dims)| dtype.bytes_for(dims.iter().product()) as u64).sum(),
        });
    }
}

impl Timeline {
    /// The timeline as JSON in Chrome's trace format, which Perfetto opens. Below the steps, it has a row of tasks for
    /// each thread.
    pub fn chrome_trace(&self) -> String {
        let event = |step: &StepTime| {
            let [kind, node, op_type] = [step.kind, &step.node, &step.op_type].map(quoted);
            let StepTime { operations, bytes, .. } = step;
            let [start, duration] = [step.start, step.duration].map(|time| time.as_secs_f64() * 1e6);
            let details = format!(r#"{{"node":{node},"op_type":{op_type},"operations":{operations},"bytes":{bytes}}}"#);
            format!(
                r#"{{"name":{kind},"ph":"X","pid":1,"tid":1,"ts":{start:.3},"dur":{duration:.3},"args":{details}}}"#
            )
        };
        let task_event = |&(start, task): &(Duration, TaskTime)| {
            let (TaskTime { parallel_loop, threads, index, .. }, row) = (task, task.thread + 2);
            let [start, duration] = [start, task.duration].map(|time| time.as_secs_f64() * 1e6);
            let details = format!(r#"{{"loop":{parallel_loop},"threads":{threads},"index":{index}}}"#);
            format!(
                r#"{{"name":"task","ph":"X","pid":1,"tid":{row},"ts":{start:.3},"dur":{duration:.3},"args":{details}}}"#
            )
        };
        let events = self.steps.iter().map(event).chain(self.tasks.iter().map(task_event));
        format!("[{}]\n", events.collect::<Vec<_>>().join(",\n"))
    }
}

/// Quotes and escapes `text` as a JSON string.
fn quoted(text: &str) -> String {
    let mut json = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | ..' ' => _ = write!(json, "\\u{:04x}", u32::from(character)),
            _ => json.push(character),
        }
    }
    json + "\""
}
