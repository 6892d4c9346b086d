//! A model that is ready to run.

use std::sync::Arc;

use cameo_kernels::Isa;
use cameo_kernels::host::FloatMode;
use cameo_kernels::threads::{ParallelContext, ThreadPool};

use super::bindings::Bindings;
use super::log::{Log, LogLevel};
use super::state::swap_heads_and_sequence;
use crate::backend::Session;
use crate::error::{Error, Reason, Result, ensure, error};
use crate::graph::Port;
use crate::ops::Resources;
use crate::runtime::{RunOptions, Timeline};
use crate::tensor::{Budget, DType, Tensor, Value};

/// A model that is ready to run, on one thread at a time.
///
/// A clone shares the options, weights and thread pool, but has no buffers, inputs or outputs. It has its own states,
/// which start from their initial values.
pub struct Model {
    session: Box<dyn Session>,
    bindings: Bindings,
    pool: Arc<ThreadPool>,
    budget: Budget,
    flushes_subnormals: bool,
    log: Log,
    /// Row-major copies of the current run's strided inputs.
    dense_inputs: Vec<Value>,
    /// The value of each output, once a run has succeeded.
    results: Vec<Option<Value>>,
    /// The current run's outputs, which move to `results` on success.
    produced: Vec<Value>,
}

impl Clone for Model {
    fn clone(&self) -> Self {
        let (session, bindings) = (self.session.fork(), self.bindings.fork());
        Model::new(session, bindings, self.pool.clone(), self.budget.clone(), self.flushes_subnormals, self.log.clone())
    }
}

impl Model {
    pub(super) fn new(
        session: Box<dyn Session>,
        bindings: Bindings,
        pool: Arc<ThreadPool>,
        budget: Budget,
        flushes_subnormals: bool,
        log: Log,
    ) -> Self {
        let results = vec![None; bindings.outputs.len()];
        Model {
            session,
            bindings,
            pool,
            budget,
            flushes_subnormals,
            log,
            dense_inputs: Vec::new(),
            results,
            produced: Vec::new(),
        }
    }

    /// The inputs that a run needs.
    pub fn inputs(&self) -> &[Port] {
        &self.bindings.ports.inputs
    }

    /// The outputs that a run produces.
    pub fn outputs(&self) -> &[Port] {
        &self.bindings.ports.outputs
    }

    /// Sets an input, which stays set until it is replaced or the model is reset. Nothing is copied, unless a view is
    /// assigned to a state.
    pub fn set_input(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.bindings.set_input(name, value.into())
    }

    /// Makes later runs write an output into a writable view. A view from [`Model::take_output`] must have no clones,
    /// because a run would change the slices borrowed from them.
    pub fn bind_output(&mut self, name: &str, view: Tensor) -> Result<()> {
        let is_shared = view.is_taken() && view.has_clones();
        ensure!(!is_shared, Overlap, "the view for the output {name:?} was taken from a model, and has clones");
        self.replace_view(name, Some(view))
    }

    /// Like [`Model::bind_output`], for a view that may have clones.
    ///
    /// # Safety
    /// Nothing else may use the view's memory during a run.
    pub(crate) unsafe fn bind_shared_output(&mut self, name: &str, view: Tensor) -> Result<()> {
        self.replace_view(name, Some(view))
    }

    /// Releases the view that is bound to an output, if any, and the result in it.
    pub fn unbind_output(&mut self, name: &str) -> Result<()> {
        self.replace_view(name, None)
    }

    fn replace_view(&mut self, name: &str, view: Option<Tensor>) -> Result<()> {
        let output = self.bindings.bind_output(name, view)?;
        self.results[output].take_if(|result| matches!(result, Value::Tensor(tensor) if tensor.is_view()));
        Ok(())
    }

    /// Releases the inputs, bound views and results, and resets the states. Attached buffers stay attached, and working
    /// memory is kept for the next run.
    pub fn clear(&mut self) {
        self.bindings.reset();
        self.results.fill(None);
    }

    /// Like [`Model::clear`], and also frees the working memory.
    pub fn reset(&mut self) {
        self.clear();
        self.session.release_memory();
    }

    /// The value of a state, given its input's name. Later runs do not change the returned tensor; pass it to
    /// [`Model::set_input`] to restore the state.
    pub fn state(&self, name: &str) -> Result<Tensor> {
        self.bindings.state(name)
    }

    /// Keeps only the first `len` entries along `axis` of the named state, or of every state if `name` is `None`.
    pub fn truncate_state(&mut self, name: Option<&str>, axis: i64, len: usize) -> Result<()> {
        self.bindings.truncate_states(name, axis, len, &self.budget)
    }

    /// Resets each state to its initial value.
    pub fn reset_state(&mut self) {
        self.bindings.reset_states();
    }

    /// Computes the outputs.
    pub fn run(&mut self) -> Result<()> {
        self.run_with(&RunOptions::default())
    }

    /// Like [`Model::run`], with cancellation and a timeout from `options`.
    pub fn run_with(&mut self, options: &RunOptions) -> Result<()> {
        self.results.fill(None);
        let stop = options.start();
        let outcome = crate::panic::catch(|| self.compute(&|| stop.is_met()));
        self.dense_inputs.clear();
        self.produced.clear();
        match outcome {
            // Any error after a cancellation may have been caused by an incomplete tensor.
            Err(error) if error.reason() == Reason::Cancelled || stop.is_met() => Err(stop.error("run")),
            outcome => outcome,
        }
    }

    /// Like [`Model::run_with`], and also times each step.
    pub fn run_timed(&mut self, options: &RunOptions) -> Result<Timeline> {
        self.results.fill(None);
        self.session.set_timed(true)?;
        self.run_with(options).and(self.session.set_timed(false))
    }

    /// Starts a new thread pool in a forked child, which does not inherit its parent's threads.
    #[cold]
    fn restart_thread_pool(&mut self) -> Result<()> {
        let threads = self.pool.size();
        self.pool = Arc::new(start_pool(threads)?);
        self.log.emit(LogLevel::Info, format_args!("went on with threads={threads} after a fork"));
        Ok(())
    }

    fn compute(&mut self, should_stop: &(dyn Fn() -> bool + Sync)) -> Result<()> {
        if self.pool.is_orphaned() {
            self.restart_thread_pool()?;
        }
        let _mode = self.flushes_subnormals.then(|| FloatMode::new(true));
        let Model { session, bindings, pool, budget, dense_inputs, results, produced, .. } = self;
        bindings.check_ready()?;
        bindings.reclaim_room();
        let is_strided = |input: &Value| matches!(input, Value::Tensor(view) if !view.is_row_major());
        let inputs = || bindings.inputs.iter().map(|input| input.as_ref().unwrap_or(const { &Value::None }));
        // Copied in reverse, so that `pop` yields them in order.
        for input in inputs().rev().filter(|input| is_strided(input)) {
            dense_inputs.push(input.owned(budget)?);
        }
        let dense =
            |input: &Value| if is_strided(input) { dense_inputs.pop().unwrap_or_default() } else { input.clone() };
        let _awake = (pool.size() > 1).then(|| pool.keep_awake());
        let resources =
            Resources { isa: Isa::best(), parallel: ParallelContext::new(pool).with_cancellation(should_stop), budget };
        session.run(&mut inputs().map(dense), &bindings.outputs, resources, produced)?;
        finish_outputs(produced, bindings, budget)?;
        bindings.advance_states(produced, dense_inputs, budget)?;
        results.iter_mut().zip(produced.drain(..)).for_each(|(result, value)| *result = Some(value));
        Ok(())
    }

    /// An output of the last run. Later runs do not change the returned tensor.
    pub fn output(&self, name: &str) -> Result<Tensor> {
        self.output_value(name)?
            .as_tensor()
            .cloned()
            .map_err(|error| error.context(format_args!("the output {name:?}")))
    }

    /// Moves an output of the last run out of the model, as a writable view that owns its memory. The elements are
    /// copied only if something else shares that memory, such as a constant or another output.
    pub fn take_output(&mut self, name: &str) -> Result<Tensor> {
        let result = self.output(name)?;
        let output = self.bindings.output_index(name)?;
        ensure!(result.dtype() != DType::String, TypeMismatch, "the output {name:?} is of strings, which have no view");
        self.results[output] = None;
        let is_only_held = self.session.is_only_other_owner(&result);
        result.into_writable(is_only_held, &self.budget)
    }

    /// Like [`Model::output`], for an output that may be a sequence, a map or an empty optional.
    pub fn output_value(&self, name: &str) -> Result<Value> {
        let output = self.bindings.output_index(name)?;
        let missing = || error!(NoResult, "the output {name:?} has no value: it needs a successful run");
        let result = self.results[output].as_ref().ok_or_else(missing)?;
        if self.bindings.is_bshd(output) {
            return Ok(swap_heads_and_sequence(result.as_tensor()?, &Budget::default())?.into());
        }
        result.owned(&Budget::default())
    }
}

pub(super) fn start_pool(threads: usize) -> Result<ThreadPool> {
    ThreadPool::new(threads).map_err(|cause| error!(OutOfMemory, "the system refused {threads} threads: {cause}"))
}

/// Writes each bound output to its view, and copies each unbound output that aliases the caller's memory.
fn finish_outputs(outputs: &mut [Value], bindings: &mut Bindings, budget: &Budget) -> Result<()> {
    for (output, (value, port)) in outputs.iter_mut().zip(&bindings.ports.outputs).enumerate() {
        let within = |error: Error| error.context(format_args!("the output {:?}", port.name));
        match (bindings.is_bshd(output), &mut bindings.outputs[output]) {
            (true, Some(view)) => {
                copy_to_view(&mut swap_heads_and_sequence(value.as_tensor()?, budget)?.into(), view).map_err(within)?;
            }
            (false, Some(view)) => copy_to_view(value, view).map_err(within)?,
            (_, None) if matches!(value, Value::Tensor(tensor) if tensor.is_view()) => *value = value.owned(budget)?,
            (_, None) => {}
        }
    }
    Ok(())
}

/// Copies a result into the view that is bound to its output, unless the run wrote it there directly.
fn copy_to_view(value: &mut Value, view: &mut Tensor) -> Result<()> {
    let result = value.as_tensor()?;
    ensure!(result.dims() == view.dims(), ShapeMismatch, "it is {result:?}, but is bound to a view of {view:?}");
    if !result.shares_memory_with(view) {
        view.write_view(result.dense())?;
        *value = view.clone().into();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::model::{ModelBuilder, ProfileTableBuilder};
    use crate::{CustomCall, ModelDataBuilder};

    /// A model that computes `y = -x`, and passes `y` to a custom operator that stores it in `seen`.
    fn negation(seen: Arc<Mutex<Vec<Tensor>>>) -> Model {
        let mut graph = ModelDataBuilder::new(21).unwrap();
        graph.add_input("x", DType::F32, &[Some(2)]).unwrap();
        graph.add_node("", "Neg", &["x"], &["y"]).unwrap();
        graph.add_node("test", "Keep", &["y"], &["z"]).unwrap();
        let (data, mut profile) = (graph.build().unwrap(), ProfileTableBuilder::default());
        profile.add_output_name("y").unwrap().add_output_name("z").unwrap();
        let keep = move |_: &_, outputs: &mut [Port]| {
            let seen = seen.clone();
            outputs[0].ty = Some(DType::F32.into());
            Ok(Box::new(move |call: &mut CustomCall| {
                seen.lock().unwrap().extend(call.inputs()[0].cloned());
                call.allocate_output::<f32>(0, &[]).map(drop)
            }) as _)
        };
        profile.add_operator("test", "Keep", keep).unwrap();
        ModelBuilder::new(&profile.build(&data).unwrap()).build(&data).unwrap()
    }

    fn run_on(model: &mut Model, x: f32) {
        model.set_input("x", Tensor::from_slice(&[2], &[x; 2]).unwrap()).unwrap();
        model.run().unwrap();
    }

    #[test]
    fn a_taken_output_cannot_be_bound_while_it_has_a_clone() {
        let mut model = negation(Arc::default());
        run_on(&mut model, 1.0);
        let taken = model.take_output("y").unwrap();
        let slice = taken.as_slice::<f32>().unwrap();
        assert_eq!(model.bind_output("y", taken.clone()).unwrap_err().reason(), Reason::Overlap);
        run_on(&mut model, 2.0);
        assert_eq!(slice, [-1.0; 2]);
    }

    #[test]
    fn nothing_that_is_read_from_a_bound_output_changes_later() {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let mut model = negation(Arc::clone(&seen));
        run_on(&mut model, 1.0);
        let taken = model.take_output("y").unwrap();
        model.bind_output("y", taken).unwrap();
        run_on(&mut model, 2.0);
        let read = [model.output("y").unwrap(), model.take_output("y").unwrap(), seen.lock().unwrap()[1].clone()];
        run_on(&mut model, 3.0);
        for tensor in read {
            assert_eq!(tensor.as_slice::<f32>().unwrap(), [-2.0; 2]);
        }
    }
}
