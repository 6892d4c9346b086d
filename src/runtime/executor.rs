//! Running a plan.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use super::Plan;
use super::arena::Arena;
use super::plan::Step;
use super::timeline::{Stopwatch, Timeline};
use crate::error::{Result, error};
use crate::limits::MOST_ARENA_SLOTS;
use crate::ops::{Context, Inputs, Resources, Role, Source, Workspace, size_outputs};
use crate::tensor::{Buffer, Shape, Tensor, Value};

/// The buffers of one output: the caller may hold the last result while the next is made.
const OUTPUT_SLOTS: usize = 2;

/// The state of one clone of a model.
pub struct Executor {
    plan: Arc<Plan>,
    variables: Vec<Value>,
    steps: Vec<StepState>,
    memory: Memory,
    /// The outputs of the step under way.
    written: Vec<Value>,
    stopwatch: Option<Stopwatch>,
}

struct Memory {
    arena: Arena,
    /// Outputs live apart, so that one which the caller keeps holds no more than itself.
    outputs: Vec<Arena>,
    scratch: Option<Buffer>,
}

struct StepState {
    /// The dims of the variables that `sizes` follow from; `None` where they must be inferred anew.
    sized_for: Option<Vec<usize>>,
    sizes: Vec<Option<Shape>>,
    slots: Vec<Option<usize>>,
    own: Option<Box<dyn Any + Send + Sync>>,
}

impl Executor {
    pub fn new(plan: Arc<Plan>) -> Self {
        let state = |step: &Step| StepState {
            sized_for: None,
            sizes: vec![None; step.targets.len()],
            slots: vec![None; step.targets.len()],
            own: None,
        };
        let outputs = plan.outputs.iter().map(|_| Arena::new(OUTPUT_SLOTS)).collect();
        Executor {
            variables: vec![Value::None; plan.variable_count],
            steps: plan.steps.iter().map(state).collect(),
            memory: Memory { arena: Arena::new(MOST_ARENA_SLOTS), outputs, scratch: None },
            written: Vec::new(),
            stopwatch: None,
            plan,
        }
    }

    /// Starts or stops timing the steps, and gives those that were timed so far.
    pub fn set_timed(&mut self, timed: bool) -> Timeline {
        std::mem::replace(&mut self.stopwatch, timed.then(Stopwatch::new))
            .map(|stopwatch| stopwatch.timeline)
            .unwrap_or_default()
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Runs the plan on row-major inputs, and appends its outputs to `results`.
    ///
    /// An output may be written straight into its view in `bound`, if it has one. A result may also
    /// share the memory of an input, or of another output.
    pub fn run(
        &mut self,
        inputs: impl Iterator<Item = Value>,
        bound: &[Option<Tensor>],
        resources: Resources,
        results: &mut Vec<Value>,
    ) -> Result<()> {
        self.variables[..self.plan.input_count].iter_mut().zip(inputs).for_each(|(variable, input)| *variable = input);
        let outcome = crate::panic::catch(|| self.run_steps(bound, resources));
        if outcome.is_ok() {
            let outputs = Inputs { sources: &self.plan.outputs, variables: &self.variables };
            results
                .extend((0..self.plan.outputs.len()).map(|output| outputs.value(output).cloned().unwrap_or_default()));
        } else {
            // The run may have failed for want of this memory.
            *self = Executor::new(self.plan.clone());
        }
        self.variables.fill(Value::None);
        outcome
    }

    fn run_steps(&mut self, bound: &[Option<Tensor>], resources: Resources) -> Result<()> {
        let Executor { plan, variables, steps, memory, written, stopwatch } = self;
        for (step, state) in plan.steps.iter().zip(steps) {
            resources.go_on()?;
            let inputs = Inputs { sources: &step.sources, variables };
            let start = stopwatch.is_some().then(Instant::now);
            run_step(step, state, inputs, (memory, bound), resources, written)
                .map_err(|error| error.within(&step.origin))?;
            if let Some((stopwatch, start)) = stopwatch.as_mut().zip(start) {
                stopwatch.record(step, start, inputs, written);
            }
            step.targets.iter().zip(written.drain(..)).for_each(|(target, value)| variables[target.variable] = value);
            step.dying.iter().for_each(|&variable| variables[variable] = Value::None);
        }
        // An interrupted kernel leaves its output incomplete.
        resources.go_on()
    }
}

fn run_step(
    step: &Step,
    state: &mut StepState,
    inputs: Inputs,
    (memory, bound): (&mut Memory, &[Option<Tensor>]),
    resources: Resources,
    written: &mut Vec<Value>,
) -> Result<()> {
    if step.role != Role::Contains {
        state.size(step, inputs)?;
    }
    if step.role == Role::Views {
        let (input, dims) = inputs
            .value(0)
            .zip(state.sizes[0].as_ref())
            .ok_or_else(|| error!(LimitExceeded, "the result is too large"))?;
        written.push(input.as_tensor()?.clone().reshaped(dims).into());
        return Ok(());
    }
    for ((target, size), slot) in step.targets.iter().zip(&state.sizes).zip(&mut state.slots) {
        let view = target.output.and_then(|output| bound.get(output)?.as_ref()).filter(|view| view.is_row_major());
        written.push(match (size, view) {
            (None, _) => Value::None,
            (Some(dims), Some(view)) if view.len() == dims.iter().product::<usize>() => {
                view.clone().reshaped(dims).into()
            }
            (Some(dims), _) => memory.arena(target.output).take(slot, target.dtype, dims, resources.budget)?.into(),
        });
    }
    if !state.sizes.iter().all(|size| size.as_ref().is_some_and(|dims| dims.contains(&0))) {
        let workspace = Workspace { scratch: &mut memory.scratch, state: &mut state.own };
        step.operator.run(&mut Context::new(resources, inputs, written, workspace))?;
    }
    for (output, target) in step.targets.iter().enumerate().filter(|&(output, _)| state.sizes[output].is_some()) {
        if let Value::Tensor(tensor) = &written[output]
            && !tensor.is_view()
        {
            memory.arena(target.output).keep(state.slots[output], tensor);
        }
    }
    Ok(())
}

impl Memory {
    fn arena(&mut self, output: Option<usize>) -> &mut Arena {
        output.map_or(&mut self.arena, |output| &mut self.outputs[output])
    }
}

impl StepState {
    /// Brings `sizes` up to date, which takes only a comparison while the inputs' dims stay the same.
    fn size(&mut self, step: &Step, inputs: Inputs) -> Result<()> {
        let key = || {
            let variables = step.sources.iter().enumerate().filter(|(_, source)| matches!(source, Source::Variable(_)));
            let dims = variables.map(|(input, _)| inputs.layout(input).map_or(&[usize::MAX][..], |(_, dims)| dims));
            dims.flat_map(|dims| std::iter::once(dims.len()).chain(dims.iter().copied()))
        };
        if self.sized_for.as_ref().is_some_and(|sized_for| sized_for.iter().copied().eq(key())) {
            return Ok(());
        }
        let mut sized_for = self.sized_for.take().unwrap_or_default();
        if !size_outputs(&*step.operator, inputs, &mut self.sizes)? {
            sized_for.clear();
            sized_for.extend(key());
            self.sized_for = Some(sized_for);
        }
        Ok(())
    }
}
