//! Lowering of loops. Facts about the loop-carried variables are weakened until they hold in every iteration.

use super::control::Closure;
use super::lower::Lowering;
use super::pending::PendingNode;
use super::{Action, TypedGraph, build};
use crate::error::{Result, bail, ensure, error};
use crate::graph::VariableId;
use crate::limits::SMALL_TENSOR_BYTES;
use crate::ops::{Contents, Dim, Dims, Fact, Facts};
use crate::tensor::{Bool, DType, Kind, Types};

/// A loop without its body. Its outputs are the loop-carried variables, followed by the scan outputs.
pub struct Loop<'a> {
    pub count: Option<VariableId>,
    pub condition: Option<VariableId>,
    /// The initial values of the loop-carried variables.
    pub carried: &'a [VariableId],
    /// The variables of the enclosing graph that the body reads. `None` is an absent one.
    pub captures: &'a [Option<VariableId>],
    pub outputs: usize,
    /// Whether the per-iteration results are collected into sequences, rather than stacked into tensors.
    pub outputs_sequences: bool,
}

/// The inputs of a loop body, as variables of the body's graph.
pub struct Iteration {
    pub number: VariableId,
    /// Always true, since the iteration would not run otherwise.
    pub condition: VariableId,
    pub carried: Vec<VariableId>,
    pub captures: Vec<Option<VariableId>>,
}

/// Adds the nodes of a loop body. Returns its condition, its loop-carried variables and its scan outputs.
pub type BuildBody<'a> = &'a dyn Fn(&mut TypedGraph, Iteration) -> Result<Vec<VariableId>>;

impl Loop<'_> {
    /// Adds the loop to `typed` in place of `pending`. The body is lowered again until the facts reach a fixed point.
    pub fn add(&self, typed: &mut TypedGraph, pending: &PendingNode, build_body: BuildBody) -> Result<Vec<VariableId>> {
        let mut state: Vec<Fact> = self.carried.iter().map(|&id| typed.fact(id).clone()).collect();
        state.iter_mut().filter(|fact| !fact.is_vacant()).for_each(|fact| fact.contents = Contents::Unknown);
        let body = loop {
            let body = self.lower_body(typed, pending, &state, build_body)?;
            if !generalize(&mut state, body.outputs[1..].iter().map(|&output| body.fact(output)))? {
                break body;
            }
        };
        match self.with_constant_weights(typed, &state, &body) {
            Some(known) => {
                let body = self.lower_body(typed, pending, &known, build_body)?;
                self.push(typed, pending, state, body)
            }
            None => self.push(typed, pending, state, body),
        }
    }

    /// The state in which constants that the body hands on unchanged are known, so that they can be packed. tf2onnx
    /// carries a layer's weights so. `None` unless one of them is large.
    #[inline(never)]
    fn with_constant_weights(&self, typed: &TypedGraph, state: &[Fact], body: &TypedGraph) -> Option<Vec<Fact>> {
        let invariant = |index: usize| {
            let is_unchanged = body.inputs[1 + index] == body.outputs[1 + index];
            Some(typed.fact(self.carried[index])).filter(|fact| is_unchanged && fact.constant().is_some())
        };
        let mut constants = (0..state.len()).filter_map(|index| invariant(index)?.constant());
        let known = (0..state.len()).map(|index| invariant(index).unwrap_or(&state[index]).clone());
        constants.any(|constant| constant.bytes() > SMALL_TENSOR_BYTES).then(|| known.collect())
    }

    #[inline(never)]
    fn push(
        &self,
        typed: &mut TypedGraph,
        pending: &PendingNode,
        state: Vec<Fact>,
        mut body: TypedGraph,
    ) -> Result<Vec<VariableId>> {
        body.outputs.truncate(1 + self.outputs.max(state.len()));
        let condition = body.fact(body.outputs[0]);
        ensure!(condition.ty == DType::Bool.into(), TypeMismatch, "its body's condition is {}, not bool", condition.ty);

        let trip_count = self.trip_count(typed, condition);
        let results =
            body.outputs[1 + state.len()..].iter().map(|&result| self.scan_output_fact(body.fact(result), &trip_count));
        let facts = state.into_iter().map(Ok).chain(results).take(self.outputs);
        let outputs = facts.map(|fact| Ok(typed.add_variable(fact?.settled()?))).collect::<Result<Vec<_>>>()?;
        let others = self.carried.iter().chain(self.captures.iter().flatten()).copied().map(Some);
        let inputs = [self.count, self.condition].into_iter().chain(others).collect();
        let action = Action::Loop { body: Box::new(body), carried: self.carried.len() };
        typed.push(PendingNode { inputs, ..pending.clone() }.into_node(action, outputs.clone()));
        Ok(outputs)
    }

    fn lower_body(
        &self,
        outer: &TypedGraph,
        pending: &PendingNode,
        state: &[Fact],
        build_body: BuildBody,
    ) -> Result<TypedGraph> {
        let mut body = TypedGraph::default();
        let iteration = self.add_body_inputs(&mut body, outer, pending, state)?;
        body.outputs = build_body(&mut body, iteration)?;
        Ok(body)
    }

    #[inline(never)]
    fn add_body_inputs(
        &self,
        body: &mut TypedGraph,
        outer: &TypedGraph,
        pending: &PendingNode,
        state: &[Fact],
    ) -> Result<Iteration> {
        Ok(Iteration {
            number: body.add_input(Fact::new(DType::I64.into(), Some(Dims::new()))),
            condition: build(body, &pending.origin, |body| Ok(body.scalar(Bool::from(true)).id))?,
            carried: state.iter().map(|fact| Ok(body.add_input(fact.clone().settled()?))).collect::<Result<_>>()?,
            captures: self.captures.iter().map(|id| id.map(|id| body.add_input(outer.fact(id).clone()))).collect(),
        })
    }

    /// The number of iterations, given the fact of the condition that the body returns.
    fn trip_count(&self, typed: &TypedGraph, condition: &Fact) -> Dim {
        let holds = |fact: &Fact| fact.single() == Some(1.0);
        let count = self.count.filter(|_| holds(condition) && self.condition.is_none_or(|id| holds(typed.fact(id))));
        let count = count.and_then(|id| Facts::new(&[Some(typed.fact(id))], 0).count(0).ok());
        count.filter(|count| !matches!(count, Dim::Unknown)).map_or_else(Dim::fresh, |count| count.at_least_zero())
    }

    /// The fact of a scan output, given that of the result of one iteration.
    fn scan_output_fact(&self, result: &Fact, trip_count: &Dim) -> Result<Fact> {
        // A symbol from the body can have a different value in each iteration, so it must not escape the loop.
        let dims = result.dims.as_ref().map(|dims| dims.iter().map(|dim| dim.fixed().map_or(Dim::Unknown, Dim::Fixed)));
        match result.ty.kind {
            _ if self.outputs_sequences => Ok(Fact::new(result.ty.sequence()?, dims.map(Iterator::collect))),
            Kind::Tensor => {
                Ok(Fact::new(result.ty, dims.map(|dims| [trip_count.clone()].into_iter().chain(dims).collect())))
            }
            _ => bail!(TypeMismatch, "a scanned output must be a tensor, not a {}", result.ty),
        }
    }
}

/// Weakens the facts of the loop-carried variables so that they also hold after an iteration. Returns whether any
/// changed.
#[inline(never)]
fn generalize<'a>(state: &mut [Fact], after: impl Iterator<Item = &'a Fact>) -> Result<bool> {
    let known = |fact: &Fact| {
        let count = fact.dims.as_ref().map(|dims| dims.iter().filter(|dim| !matches!(dim, Dim::Unknown)).count());
        (fact.is_vacant(), count)
    };
    let mut changed = false;
    for (before, after) in state.iter_mut().zip(after) {
        ensure!(before.ty == after.ty, TypeMismatch, "a carried variable turns from {} into {}", before.ty, after.ty);
        let weaker = before.either(after);
        changed |= known(&weaker) != known(before);
        *before = weaker;
    }
    Ok(changed)
}

pub fn all_present(inputs: &[Option<VariableId>]) -> Result<Vec<VariableId>> {
    inputs.iter().copied().collect::<Option<_>>().ok_or_else(|| error!(InvalidModel, "an input is missing"))
}

impl Lowering<'_> {
    #[inline(never)]
    pub(super) fn lower_loop(
        &self,
        typed: &mut TypedGraph,
        mut pending: PendingNode,
        body: Closure,
    ) -> Result<Vec<VariableId>> {
        pending.inputs.resize(pending.inputs.len().max(2), None);
        let inputs = typed.facts_of(&pending.inputs);
        let controls = Facts::new(&inputs, 0);
        controls.check_type(0, Types::INTEGERS).and(controls.check_type(1, Types::BOOL))?;
        let carried = &all_present(&pending.inputs[2..])?;
        body.check_arity(2 + carried.len(), 1 + carried.len().max(pending.outputs))?;
        let loop_node = Loop {
            count: pending.inputs[0],
            condition: pending.inputs[1],
            carried,
            captures: &body.captures,
            outputs: pending.outputs,
            outputs_sequences: false,
        };
        loop_node.add(typed, &pending, &|typed, iteration| {
            // Some bodies declare the iteration number and the condition with dims `[1]`, and rely on that rank.
            let controls = build(typed, &pending.origin, |builder| {
                let declared =
                    [iteration.number, iteration.condition].into_iter().zip(&body.subgraph.graph.input_ranks);
                let shaped = |(id, rank): (_, &_)| if *rank == Some(1) { builder.wire(id).reshape([1]).id } else { id };
                Ok(declared.map(shaped).collect::<Vec<_>>())
            })?;
            self.inline_closure(typed, &body, &[controls, iteration.carried].concat(), &iteration.captures)
        })
    }
}
