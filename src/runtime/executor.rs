//! Subgraph a plan.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use smallvec::{SmallVec, smallvec};

use super::Plan;
use super::arena::{Arena, Usage};
use super::plan::Step;
use super::sizing::Sizes;
use super::timeline::{Stopwatch, Timeline};
use crate::error::{Result, error};
use crate::limits::MAX_ARENA_SLOTS;
use crate::ops::{Context, Inputs, Resources, Role, Scratch, Workspace};
use crate::stack::deeper;
use crate::tensor::{Buffer, DType, Tensor, Value, expect_room};

/// The buffers of one output: the caller may hold the last result while the next is made.
const OUTPUT_SLOTS: usize = 2;
/// Memory is given back after so many runs in a row that each needed under this share of it. Sizes that merely vary
/// seldom do that, and would pay for it in page faults.
const SMALL_RUNS: usize = 8;
const SMALL_SHARE: usize = 4;
/// Less is not worth giving back.
const MIN_RELEASED: usize = 4 << 20;

/// The state of one clone of a model.
pub struct Executor {
    plan: Arc<Plan>,
    variables: Vec<Value>,
    steps: Vec<StepState>,
    memory: Memory,
    stopwatch: Option<Stopwatch>,
    /// How many runs in a row have needed little of the memory.
    small_runs: usize,
}

struct Memory {
    arena: Arena,
    /// Outputs live apart, so that one which the caller keeps holds no more than itself.
    outputs: Vec<Arena>,
    scratch: Scratch,
}

struct StepState {
    sizes: Sizes,
    slots: SmallVec<[Option<usize>; 1]>,
    own: Option<Box<dyn Any + Send + Sync>>,
}

impl Executor {
    /// It takes no memory until its first run, which can report the want of it.
    pub fn new(plan: Arc<Plan>) -> Self {
        let memory = Memory { arena: Arena::new(MAX_ARENA_SLOTS), outputs: Vec::new(), scratch: Scratch::default() };
        Executor { plan, variables: Vec::new(), steps: Vec::new(), memory, stopwatch: None, small_runs: 0 }
    }

    #[cold]
    fn set_up(&mut self) -> Result<()> {
        /// What a variable takes: its value, its place in its step's state, and its copies as an input or a result.
        const VARIABLE_BYTES: usize = 512;

        let Executor { plan, variables, steps, memory, .. } = self;
        expect_room((plan.variable_count + plan.outputs.len()) * VARIABLE_BYTES)?;
        let state = |step: &Step| StepState {
            sizes: Sizes::new(step.targets.len()),
            slots: smallvec![None; step.targets.len()],
            own: None,
        };
        *variables = vec![Value::None; plan.variable_count];
        *steps = plan.steps.iter().map(state).collect();
        memory.outputs = plan.outputs.iter().map(|_| Arena::new(OUTPUT_SLOTS)).collect();
        Ok(())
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

    /// Whether nothing shares a result's memory but an arena of this graph, or of one within it.
    pub fn alone_shares(&self, result: &Tensor) -> bool {
        let mut inner = self.steps.iter().filter_map(|step| step.own.as_deref()).flat_map(|state| executors_in(state));
        self.memory.outputs.iter().chain([&self.memory.arena]).any(|arena| arena.alone_shares(result))
            || inner.any(|executor| executor.alone_shares(result))
    }

    /// Gives back the memory of earlier runs, unless that is little.
    pub fn release_memory(&mut self) {
        if self.take_usage().kept >= MIN_RELEASED {
            self.free_memory();
        }
    }

    /// For the end of each run of the main graph: gives the memory back once runs have stayed small.
    pub fn shrink_if_oversized(&mut self) {
        let Usage { kept, needed } = self.take_usage();
        self.small_runs = if kept >= MIN_RELEASED && needed < kept / SMALL_SHARE { self.small_runs + 1 } else { 0 };
        if self.small_runs == SMALL_RUNS {
            self.free_memory();
        }
    }

    /// Of this graph and those within it.
    fn take_usage(&mut self) -> Usage {
        let Memory { arena, outputs, scratch } = &mut self.memory;
        let kept = scratch.buffer.as_ref().map_or(0, Buffer::len);
        let scratch = Usage { kept, needed: std::mem::take(&mut scratch.needed) };
        let arenas = outputs.iter_mut().chain([arena]).map(Arena::take_usage);
        arenas.chain([scratch]).chain(subgraphs(&mut self.steps).map(|inner| deeper(|| inner.take_usage()))).sum()
    }

    /// What nodes keep for themselves stays, so that a random operator goes on with its stream.
    fn free_memory(&mut self) {
        let Executor { variables, steps, memory, small_runs, .. } = self;
        variables.fill(Value::None);
        memory.outputs.iter_mut().chain([&mut memory.arena]).for_each(Arena::clear);
        (memory.scratch, *small_runs) = (Scratch::default(), 0);
        steps.iter_mut().for_each(|step| step.slots.fill(None));
        subgraphs(steps).for_each(|inner| deeper(|| inner.free_memory()));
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
        if self.variables.is_empty() && self.memory.outputs.is_empty() {
            self.set_up()?;
        }
        self.variables[..self.plan.input_count].iter_mut().zip(inputs).for_each(|(variable, input)| *variable = input);
        let outcome = crate::panic::catch(|| self.run_steps(bound, resources));
        if outcome.is_err() {
            // The run may have failed for want of this memory.
            self.free_memory();
            return outcome;
        }
        let Executor { plan, variables, memory, .. } = self;
        results
            .try_reserve(plan.outputs.len())
            .map_err(|_| error!(OutOfMemory, "the system refused memory for the outputs"))?;
        for (output, last_use) in plan.last_uses.iter().enumerate() {
            results.push(match last_use {
                Some(variable) => std::mem::take(&mut variables[*variable]),
                None => Inputs { sources: &plan.outputs, variables }.value(output).cloned().unwrap_or_default(),
            });
        }
        variables[..plan.input_count].iter_mut().for_each(|input| *input = Value::None);
        memory.arena.settle();
        memory.outputs.iter_mut().for_each(Arena::settle);
        Ok(())
    }

    fn run_steps(&mut self, bound: &[Option<Tensor>], resources: Resources) -> Result<()> {
        let Executor { plan, variables, steps, memory, stopwatch, .. } = self;
        for (step, state) in plan.steps.iter().zip(steps) {
            resources.check_cancellation()?;
            let start = stopwatch.is_some().then(Instant::now);
            let (earlier, later) = variables.split_at_mut(step.first_variable);
            let written = &mut later[..step.targets.len()];
            run_step(step, state, earlier, (memory, bound), resources, written)
                .map_err(|error| error.within(&step.origin))?;
            if let Some((stopwatch, start)) = stopwatch.as_mut().zip(start) {
                stopwatch.record(step, start, Inputs { sources: &step.sources, variables: earlier }, written);
            }
            step.dying.iter().for_each(|&variable| variables[variable] = Value::None);
        }
        // An interrupted kernel leaves its output incomplete.
        resources.check_cancellation()
    }
}

fn subgraphs(steps: &mut [StepState]) -> impl Iterator<Item = &mut Executor> {
    steps.iter_mut().filter_map(|step| step.own.as_deref_mut()).flat_map(|state| executors_in_mut(state))
}

fn run_step(
    step: &Step,
    state: &mut StepState,
    variables: &mut [Value],
    (memory, bound): (&mut Memory, &[Option<Tensor>]),
    resources: Resources,
    written: &mut [Value],
) -> Result<()> {
    let inputs = Inputs { sources: &step.sources, variables };
    if step.role != Role::Contains {
        state.sizes.update(&*step.operator, inputs)?;
    }
    let sizes = &state.sizes.dims[..];
    if step.role == Role::Views {
        let (input, dims) =
            inputs.value(0).zip(sizes[0].as_ref()).ok_or_else(|| error!(LimitExceeded, "the result is too large"))?;
        written[0] = input.as_tensor()?.reshaped(dims).into();
        return Ok(());
    }
    let mut is_empty = true;
    for (((target, size), slot), value) in step.targets.iter().zip(sizes).zip(&mut state.slots).zip(&mut *written) {
        is_empty &= size.as_ref().is_some_and(|dims| dims.contains(&0));
        let Some(dims) = size else { continue };
        if let Some(spent) = step.spent.map(|variable| &mut variables[variable])
            && let Value::Tensor(tensor) = spent
            && tensor.dtype() == DType::F32
            && tensor.dims().iter().eq(dims)
            && memory.arena.release(slot, tensor)
        {
            std::mem::swap(value, spent);
            continue;
        }
        let view = target.output.and_then(|output| bound.get(output)?.as_ref());
        *value = match view.filter(|view| view.is_row_major() && view.len() == dims.iter().product::<usize>()) {
            Some(view) => view.reshaped(dims).into(),
            None => memory.arena(target.output).take(slot, target.dtype, dims, resources.budget)?.into(),
        };
    }
    if !is_empty {
        let inputs = Inputs { sources: &step.sources, variables };
        let workspace = Workspace { scratch: &mut memory.scratch, state: &mut state.own };
        step.operator.run(&mut Context::new(resources, inputs, written, workspace))?;
    }
    for (((target, size), &slot), value) in step.targets.iter().zip(sizes).zip(&state.slots).zip(&*written) {
        if let (Some(_), Some(slot), Value::Tensor(tensor)) = (size, slot, value)
            && !tensor.is_view()
        {
            memory.arena(target.output).keep(slot, tensor);
        }
    }
    Ok(())
}

impl Memory {
    fn arena(&mut self, output: Option<usize>) -> &mut Arena {
        output.map_or(&mut self.arena, |output| &mut self.outputs[output])
    }
}

/// A subgraph's executor, and room for its outputs.
pub(super) struct Subgraph(pub Executor, pub Vec<Value>);

impl Subgraph {
    pub fn new(plan: &Arc<Plan>) -> Self {
        Subgraph(Executor::new(plan.clone()), Vec::new())
    }
}

/// The executors in a node's state, if it is an If or a Loop.
fn executors_in(state: &dyn Any) -> impl Iterator<Item = &Executor> {
    let branches = state.downcast_ref::<[Option<Subgraph>; 2]>().into_iter().flatten().flatten();
    branches.chain(state.downcast_ref::<Subgraph>()).map(|running| &running.0)
}

/// As [`executors_in`], to change them.
fn executors_in_mut(state: &mut dyn Any) -> impl Iterator<Item = &mut Executor> {
    let (branches, body) = if state.is::<Subgraph>() {
        (None, state.downcast_mut::<Subgraph>())
    } else {
        (state.downcast_mut::<[Option<Subgraph>; 2]>(), None)
    };
    branches.into_iter().flatten().flatten().chain(body).map(|running| &mut running.0)
}
