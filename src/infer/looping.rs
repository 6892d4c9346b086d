//! Lowering loops: finding what is known of the carried variables in every turn.

use super::control::Closure;
use super::lower::Lowering;
use super::request::Request;
use super::{Action, TypedGraph, build};
use crate::error::{Result, bail, ensure, error};
use crate::graph::VariableId;
use crate::ops::{Contents, Dim, Dims, Fact, Facts};
use crate::tensor::{Bool, DType, Kind, Types};

/// A loop, but for its body. Its outputs are the carried variables, then one for each result of a turn.
pub struct Repetition<'a> {
    pub count: Option<VariableId>,
    pub condition: Option<VariableId>,
    /// The first values of the carried variables.
    pub carried: &'a [VariableId],
    /// What the body reads of the graph around it; `None` is absent.
    pub captures: &'a [Option<VariableId>],
    pub outputs: usize,
    /// Whether the results of the turns make sequences, rather than being stacked.
    pub listed: bool,
}

/// What a body has, as variables of its own graph.
pub struct Turn {
    pub number: VariableId,
    /// True, or else the turn would not be taken.
    pub condition: VariableId,
    pub carried: Vec<VariableId>,
    pub captures: Vec<Option<VariableId>>,
}

/// Adds a body's nodes, and gives its condition, its carried variables and its results.
pub type BodyRule<'a> = &'a dyn Fn(&mut TypedGraph, Turn) -> Result<Vec<VariableId>>;

impl Repetition<'_> {
    /// Adds the loop as a node that stands for `request`.
    pub fn add(&self, typed: &mut TypedGraph, request: &Request, rule: BodyRule) -> Result<Vec<VariableId>> {
        let mut state: Vec<Fact> = self.carried.iter().map(|&id| typed.fact(id).clone()).collect();
        state.iter_mut().filter(|fact| !fact.is_vacant()).for_each(|fact| fact.contents = Contents::Unknown);
        let body = loop {
            let body = self.body(typed, request, &state, rule)?;
            if !generalize(&mut state, body.outputs[1..].iter().map(|&output| body.fact(output)))? {
                break body;
            }
        };
        self.push(typed, request, state, body)
    }

    #[inline(never)]
    fn push(
        &self,
        typed: &mut TypedGraph,
        request: &Request,
        state: Vec<Fact>,
        mut body: TypedGraph,
    ) -> Result<Vec<VariableId>> {
        body.outputs.truncate(1 + self.outputs.max(state.len()));
        let condition = body.fact(body.outputs[0]);
        ensure!(condition.ty == DType::Bool.into(), TypeMismatch, "its body's condition is {}, not bool", condition.ty);

        let turns = self.turns(typed, condition);
        let results = body.outputs[1 + state.len()..].iter().map(|&result| self.gathered(body.fact(result), &turns));
        let facts = state.into_iter().map(Ok).chain(results).take(self.outputs);
        let outputs = facts.map(|fact| Ok(typed.add_variable(fact?.settled()?))).collect::<Result<Vec<_>>>()?;
        let others = self.carried.iter().chain(self.captures.iter().flatten()).copied().map(Some);
        let inputs = [self.count, self.condition].into_iter().chain(others).collect();
        let action = Action::Loop { body: Box::new(body), carried: self.carried.len() };
        typed.push(Request { inputs, ..request.clone() }.into_node(action, outputs.clone()));
        Ok(outputs)
    }

    fn body(&self, outer: &TypedGraph, request: &Request, state: &[Fact], rule: BodyRule) -> Result<TypedGraph> {
        let mut body = TypedGraph::default();
        let turn = self.turn(&mut body, outer, request, state)?;
        body.outputs = rule(&mut body, turn)?;
        Ok(body)
    }

    #[inline(never)]
    fn turn(&self, body: &mut TypedGraph, outer: &TypedGraph, request: &Request, state: &[Fact]) -> Result<Turn> {
        Ok(Turn {
            number: body.add_input(Fact::new(DType::I64.into(), Some(Dims::new()))),
            condition: build(body, &request.origin, |body| Ok(body.scalar(Bool::from(true)).id))?,
            carried: state.iter().map(|fact| Ok(body.add_input(fact.clone().settled()?))).collect::<Result<_>>()?,
            captures: self.captures.iter().map(|id| id.map(|id| body.add_input(outer.fact(id).clone()))).collect(),
        })
    }

    /// How many turns it takes, given its body's condition.
    fn turns(&self, typed: &TypedGraph, condition: &Fact) -> Dim {
        let holds = |fact: &Fact| fact.single() == Some(1.0);
        let count = self.count.filter(|_| holds(condition) && self.condition.is_none_or(|id| holds(typed.fact(id))));
        let count = count.and_then(|id| Facts::new(&[Some(typed.fact(id))], 0).count(0).ok());
        count.filter(|count| !matches!(count, Dim::Unknown)).map_or_else(Dim::fresh, |count| count.at_least_zero())
    }

    /// What is known of the results of all turns together.
    fn gathered(&self, result: &Fact, turns: &Dim) -> Result<Fact> {
        // A symbol of the body stands for a different size in each turn, so it must not get out.
        let dims = result.dims.as_ref().map(|dims| dims.iter().map(|dim| dim.fixed().map_or(Dim::Unknown, Dim::Fixed)));
        match result.ty.kind {
            _ if self.listed => Ok(Fact::new(result.ty.sequence()?, dims.map(Iterator::collect))),
            Kind::Tensor => {
                Ok(Fact::new(result.ty, dims.map(|dims| [turns.clone()].into_iter().chain(dims).collect())))
            }
            _ => bail!(TypeMismatch, "a scanned output must be a tensor, not a {}", result.ty),
        }
    }
}

/// Weakens the facts of the carried variables until they hold after a turn too. Returns whether any changed.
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
    pub(super) fn repeat(
        &self,
        typed: &mut TypedGraph,
        mut request: Request,
        body: Closure,
    ) -> Result<Vec<VariableId>> {
        request.inputs.resize(request.inputs.len().max(2), None);
        let inputs = typed.facts_of(&request.inputs);
        let controls = Facts::new(&inputs, 0);
        controls.expect_type(0, Types::INTEGERS).and(controls.expect_type(1, Types::BOOL))?;
        let carried = &all_present(&request.inputs[2..])?;
        body.expect_arity(2 + carried.len(), 1 + carried.len().max(request.outputs))?;
        let (count, condition, outputs) = (request.inputs[0], request.inputs[1], request.outputs);
        let repetition = Repetition { count, condition, carried, captures: &body.captures, outputs, listed: false };
        repetition.add(typed, &request, &|typed, turn| {
            // Some bodies declare the two scalars as lists of one, and compute with them as such.
            let controls = build(typed, &request.origin, |builder| {
                let declared = [turn.number, turn.condition].into_iter().zip(&body.subgraph.graph.input_ranks);
                let shaped = |(id, rank): (_, &_)| if *rank == Some(1) { builder.wire(id).reshape([1]).id } else { id };
                Ok(declared.map(shaped).collect::<Vec<_>>())
            })?;
            self.apply(typed, &body, &[controls, turn.carried].concat(), &turn.captures)
        })
    }
}
