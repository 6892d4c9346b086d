//! Runs a plan step by step.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use smallvec::{SmallVec, smallvec};

use super::Plan;
use super::arena::{Arena, Usage};
use super::plan::Step;
use super::shape_cache::ShapeCache;
use super::timeline::{Stopwatch, Timeline};
use crate::error::{Result, error};
use crate::limits::MAX_ARENA_SLOTS;
use crate::ops::{Context, Inputs, Resources, Role, Scratch, Workspace};
use crate::stack::grow_stack;
use crate::tensor::{Buffer, DType, Tensor, Value, check_headroom};

/// Buffers for each graph output: the caller may hold the last result while the next one is computed.
const OUTPUT_SLOTS: usize = 2;
/// Memory is released after `SHRINK_AFTER_RUNS` consecutive runs that each needed under 1/`SHRINK_RATIO` of it. Sizes
/// that merely fluctuate seldom trigger this, and would pay for it in page faults.
const SHRINK_AFTER_RUNS: usize = 8;
const SHRINK_RATIO: usize = 4;
/// Fewer bytes than this are not worth releasing.
const MIN_RELEASED_BYTES: usize = 4 << 20;

/// The state of one clone of a model.
pub struct Executor {
    plan: Arc<Plan>,
    variables: Vec<Value>,
    steps: Vec<StepState>,
    memory: Memory,
    stopwatch: Option<Stopwatch>,
    /// The number of consecutive runs that needed only a small fraction of the memory.
    small_runs: usize,
}

struct Memory {
    arena: Arena,
    /// Each graph output has its own arena, so that a result which the caller keeps does not pin a larger buffer.
    outputs: Vec<Arena>,
    scratch: Scratch,
}

struct StepState {
    shapes: ShapeCache,
    slots: SmallVec<[Option<usize>; 1]>,
    /// What the operator keeps between runs, such as a subgraph's executor.
    operator_state: Option<Box<dyn Any + Send + Sync>>,
}

impl Executor {
    /// Allocates nothing until the first run, which can report an allocation failure.
    pub fn new(plan: Arc<Plan>) -> Self {
        let memory = Memory { arena: Arena::new(MAX_ARENA_SLOTS), outputs: Vec::new(), scratch: Scratch::default() };
        Executor { plan, variables: Vec::new(), steps: Vec::new(), memory, stopwatch: None, small_runs: 0 }
    }

    #[cold]
    fn set_up(&mut self) -> Result<()> {
        /// Estimated bytes for each variable: its value, its entry in the step's state, and its copies as an input or
        /// result.
        const VARIABLE_BYTES: usize = 512;

        let Executor { plan, variables, steps, memory, .. } = self;
        check_headroom((plan.variable_count + plan.outputs.len()) * VARIABLE_BYTES)?;
        let state = |step: &Step| StepState {
            shapes: ShapeCache::new(step.targets.len()),
            slots: smallvec![None; step.targets.len()],
            operator_state: None,
        };
        *variables = vec![Value::None; plan.variable_count];
        *steps = plan.steps.iter().map(state).collect();
        memory.outputs = plan.outputs.iter().map(|_| Arena::new(OUTPUT_SLOTS)).collect();
        Ok(())
    }

    /// Starts or stops timing the steps, and returns the timeline recorded so far.
    pub fn set_timed(&mut self, timed: bool) -> Timeline {
        std::mem::replace(&mut self.stopwatch, timed.then(Stopwatch::new)).map(Stopwatch::finish).unwrap_or_default()
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Whether an arena of this graph or of a subgraph is the only other owner of the result's memory.
    pub fn is_only_other_owner(&self, result: &Tensor) -> bool {
        let mut inner =
            self.steps.iter().filter_map(|step| step.operator_state.as_deref()).flat_map(|state| executors_in(state));
        self.memory.outputs.iter().chain([&self.memory.arena]).any(|arena| arena.is_only_other_owner(result))
            || inner.any(|executor| executor.is_only_other_owner(result))
    }

    /// Releases the memory kept from earlier runs, unless it is under [`MIN_RELEASED_BYTES`].
    pub fn release_memory(&mut self) {
        if self.take_usage().allocated >= MIN_RELEASED_BYTES {
            self.free_memory();
        }
    }

    /// Releases memory once several runs have needed little of it. Call this after each run of the main graph.
    pub fn shrink_if_oversized(&mut self) {
        let Usage { allocated, needed } = self.take_usage();
        self.small_runs =
            if allocated >= MIN_RELEASED_BYTES && needed < allocated / SHRINK_RATIO { self.small_runs + 1 } else { 0 };
        if self.small_runs == SHRINK_AFTER_RUNS {
            self.free_memory();
        }
    }

    /// The memory usage of this graph and its subgraphs.
    fn take_usage(&mut self) -> Usage {
        let Memory { arena, outputs, scratch } = &mut self.memory;
        let allocated = scratch.buffer.as_ref().map_or(0, Buffer::len);
        let scratch = Usage { allocated, needed: std::mem::take(&mut scratch.needed) };
        let arenas = outputs.iter_mut().chain([arena]).map(Arena::take_usage);
        arenas.chain([scratch]).chain(subgraphs(&mut self.steps).map(|inner| grow_stack(|| inner.take_usage()))).sum()
    }

    /// Keeps the operators' own state, so that a random operator continues its sequence.
    fn free_memory(&mut self) {
        let Executor { variables, steps, memory, small_runs, .. } = self;
        variables.fill(Value::None);
        memory.outputs.iter_mut().chain([&mut memory.arena]).for_each(Arena::clear);
        memory.scratch = Scratch::default();
        *small_runs = 0;
        steps.iter_mut().for_each(|step| step.slots.fill(None));
        subgraphs(steps).for_each(|inner| grow_stack(|| inner.free_memory()));
    }

    /// Runs the plan on row-major inputs, and appends its outputs to `results`.
    ///
    /// An output that has a view in `bound` may be written directly into that view. A result may also share memory with
    /// an input or with another output.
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
            // The failure may have been a lack of memory.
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
        memory.arena.end_run();
        memory.outputs.iter_mut().for_each(Arena::end_run);
        Ok(())
    }

    fn run_steps(&mut self, bound: &[Option<Tensor>], resources: Resources) -> Result<()> {
        let Executor { plan, variables, steps, memory, stopwatch, .. } = self;
        let log = stopwatch.as_ref().map(|stopwatch| stopwatch.log.clone());
        let parallel = log.as_deref().map_or(resources.parallel, |log| resources.parallel.with_log(log));
        let resources = Resources { parallel, ..resources };
        for (step, state) in plan.steps.iter().zip(steps) {
            resources.check_cancellation()?;
            let start = stopwatch.is_some().then(Instant::now);
            step.next_weights.iter().for_each(|weights| resources.parallel.set_next_weights(weights.buffer.bytes()));
            let (earlier, later) = variables.split_at_mut(step.first_variable);
            let written = &mut later[..step.targets.len()];
            run_step(step, state, earlier, (memory, bound), resources, written)
                .map_err(|error| error.context(&step.origin))?;
            if let Some((stopwatch, start)) = stopwatch.as_mut().zip(start) {
                stopwatch.record(step, start, Inputs { sources: &step.sources, variables: earlier }, written);
            }
            step.dead_after.iter().for_each(|&variable| variables[variable] = Value::None);
        }
        // A cancelled kernel leaves its output incomplete.
        resources.check_cancellation()
    }
}

fn subgraphs(steps: &mut [StepState]) -> impl Iterator<Item = &mut Executor> {
    steps.iter_mut().filter_map(|step| step.operator_state.as_deref_mut()).flat_map(|state| executors_in_mut(state))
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
        state.shapes.update(&*step.operator, inputs)?;
    }
    let output_dims = &state.shapes.dims[..];
    if step.role == Role::Views {
        let (input, dims) = inputs
            .value(0)
            .zip(output_dims[0].as_ref())
            .ok_or_else(|| error!(LimitExceeded, "the result is too large"))?;
        written[0] = input.as_tensor()?.reshaped(dims).into();
        return Ok(());
    }
    // Allocate each output whose dims are known: over a dead input, in a bound view, or from an arena.
    let mut is_empty = true;
    for (((target, known_dims), slot), value) in
        step.targets.iter().zip(output_dims).zip(&mut state.slots).zip(&mut *written)
    {
        is_empty &= known_dims.as_ref().is_some_and(|dims| dims.contains(&0));
        let Some(dims) = known_dims else { continue };
        if let Some(in_place_input) = step.in_place_input.map(|variable| &mut variables[variable])
            && let Value::Tensor(tensor) = in_place_input
            && tensor.dtype() == DType::F32
            && tensor.dims().iter().eq(dims)
            && memory.arena.reuse_in_place(slot, tensor)
        {
            std::mem::swap(value, in_place_input);
            continue;
        }
        let view = target.output.and_then(|output| bound.get(output)?.as_ref());
        *value = match view.filter(|view| view.is_row_major() && view.len() == dims.iter().product::<usize>()) {
            Some(view) => {
                let is_same = |input: &usize| variables[*input].as_tensor().is_ok_and(|input| input.overlaps(view));
                if let Some(input) = step.updated_input.filter(is_same) {
                    variables[input] = Value::None;
                }
                view.reshaped(dims).into()
            }
            None => memory.arena(target.output).take(slot, target.dtype, dims, resources.budget)?.into(),
        };
    }
    let inputs = Inputs { sources: &step.sources, variables };
    let workspace = Workspace { scratch: &mut memory.scratch, state: &mut state.operator_state };
    let cx = &mut Context::new(resources, inputs, written, workspace);
    if is_empty { step.operator.check_when_empty(cx) } else { step.operator.run(cx) }?;
    // Hand the written buffers back to their arenas.
    for (((target, known_dims), &slot), value) in step.targets.iter().zip(output_dims).zip(&state.slots).zip(&*written)
    {
        if let (Some(_), Some(slot), Value::Tensor(tensor)) = (known_dims, slot, value)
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

/// The run state of an If branch or a Loop body.
pub(super) struct SubgraphState {
    pub executor: Executor,
    /// A reusable buffer for the outputs.
    pub results: Vec<Value>,
}

impl SubgraphState {
    pub fn new(plan: &Arc<Plan>) -> Self {
        SubgraphState { executor: Executor::new(plan.clone()), results: Vec::new() }
    }
}

/// The executors in a node's state, if it is an If or a Loop.
fn executors_in(state: &dyn Any) -> impl Iterator<Item = &Executor> {
    let branches = state.downcast_ref::<[Option<SubgraphState>; 2]>().into_iter().flatten().flatten();
    branches.chain(state.downcast_ref::<SubgraphState>()).map(|subgraph| &subgraph.executor)
}

/// The mutable form of [`executors_in`].
fn executors_in_mut(state: &mut dyn Any) -> impl Iterator<Item = &mut Executor> {
    let (branches, body) = if state.is::<SubgraphState>() {
        (None, state.downcast_mut::<SubgraphState>())
    } else {
        (state.downcast_mut::<[Option<SubgraphState>; 2]>(), None)
    };
    branches.into_iter().flatten().flatten().chain(body).map(|subgraph| &mut subgraph.executor)
}
