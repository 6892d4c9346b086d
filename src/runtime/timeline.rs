//! Where the time of a run went.

use std::fmt::Write;
use std::time::{Duration, Instant};

use super::plan::Step;
use crate::ops::Inputs;
use crate::tensor::Value;

/// The steps of one run, in order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timeline {
    /// One for each node that is left after optimizing. An `If` or a `Loop` is one step.
    pub steps: Vec<StepTime>,
}

/// What one step of a run did, and how long it took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepTime {
    /// The name of the model's node that it was made from.
    pub node: String,
    /// That node's operator.
    pub op_type: String,
    /// What ran, which may be a fused operator of Cameo's own. These names are not stable.
    pub kind: &'static str,
    /// Since the first step began.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
    /// The multiplications and additions of its matrix products and convolutions, done the plain way.
    pub operations: u64,
    /// The size of its inputs and outputs.
    pub bytes: u64,
}

pub(super) struct Stopwatch {
    origin: Instant,
    pub timeline: Timeline,
}

impl Stopwatch {
    pub fn new() -> Self {
        Stopwatch { origin: Instant::now(), timeline: Timeline::default() }
    }

    /// Notes a step that began at `start`, and has just ended.
    pub fn record(&mut self, step: &Step, start: Instant, inputs: Inputs, outputs: &[Value]) {
        let duration = start.elapsed();
        if self.timeline.steps.is_empty() {
            self.origin = start;
        }
        let outputs = || outputs.iter().filter_map(|output| output.as_tensor().ok());
        let overwrote = step.spent.is_some_and(|variable| matches!(inputs.variables[variable], Value::None));
        let layouts = (0..inputs.sources.len())
            .filter_map(|input| inputs.layout(input))
            .chain(outputs().filter(|_| overwrote).map(|tensor| (tensor.dtype(), tensor.dims())))
            .chain(outputs().map(|tensor| (tensor.dtype(), tensor.dims())));
        let results = outputs().next().map_or(0, |tensor| tensor.len());
        self.timeline.steps.push(StepTime {
            node: step.origin.name.clone(),
            op_type: step.origin.op_type.clone(),
            kind: step.kind,
            start: start - self.origin,
            duration,
            operations: if results == 0 {
                0
            } else {
                let dims = |input| inputs.layout(input).map_or(&[][..], |(_, dims)| dims);
                let input_dims: Vec<_> = (0..step.sources.len()).map(dims).collect();
                (step.operator.multiply_adds(&input_dims, results) as u64).saturating_mul(2)
            },
            bytes: layouts.map(|(dtype, dims)| dtype.bytes_for(dims.iter().product()) as u64).sum(),
        });
    }
}

impl Timeline {
    /// As JSON in Chrome's trace format, which Perfetto opens.
    pub fn chrome_trace(&self) -> String {
        let event = |step: &StepTime| {
            let ([kind, node, op_type], StepTime { operations, bytes, .. }) =
                ([step.kind, &step.node, &step.op_type].map(quoted), step);
            let [start, duration] = [step.start, step.duration].map(|time| time.as_secs_f64() * 1e6);
            let details = format!(r#"{{"node":{node},"op_type":{op_type},"operations":{operations},"bytes":{bytes}}}"#);
            format!(
                r#"{{"name":{kind},"ph":"X","pid":1,"tid":1,"ts":{start:.3},"dur":{duration:.3},"args":{details}}}"#
            )
        };
        format!("[{}]\n", self.steps.iter().map(event).collect::<Vec<_>>().join(",\n"))
    }
}

/// A JSON string. One function spares the library a JSON crate.
fn quoted(text: &str) -> String {
    let mut json = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | ..' ' => _ = write!(json, "\\u{:04x}", u32::from(letter)),
            _ => json.push(letter),
        }
    }
    json + "\""
}
