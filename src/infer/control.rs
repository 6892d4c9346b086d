//! Lowering the nodes that have subgraphs.

use super::add::Request;
use super::lower::Lowering;
use super::{Action, TypedGraph};
use crate::error::{Reason, Result, bail, ensure};
use crate::graph::{CALL, Subgraph, VariableId};
use crate::ops::{Contents, Dim, Fact, Facts, Settings};
use crate::tensor::{DType, Kind, Types};

/// A subgraph, and what feeds the inputs that it captures.
struct Closure {
    subgraph: Subgraph,
    captures: Vec<Option<VariableId>>,
}

impl Closure {
    fn read(settings: &Settings, name: &str, variables: &[Option<VariableId>]) -> Result<Self> {
        let subgraph: Subgraph = settings.need(name)?;
        Ok(Closure { captures: subgraph.captures.iter().map(|id| variables[id.0]).collect(), subgraph })
    }

    fn expect_arity(&self, inputs: usize, outputs: usize) -> Result<()> {
        let graph = &self.subgraph.graph;
        let (taken, given) = (graph.inputs.len() - self.captures.len(), graph.outputs.len());
        ensure!(taken == inputs, InvalidModel, "its subgraph has {taken} inputs, and must have {inputs}");
        ensure!(given >= outputs, InvalidModel, "its subgraph has {given} outputs, and must have {outputs}");
        Ok(())
    }

    fn present_captures(&self) -> impl Iterator<Item = Option<VariableId>> {
        self.captures.iter().copied().filter(Option::is_some)
    }
}

impl Lowering {
    pub(super) fn control(
        &self,
        typed: &mut TypedGraph,
        request: Request,
        variables: &[Option<VariableId>],
    ) -> Result<Vec<VariableId>> {
        request.schema.check(&Facts::new(&typed.facts_of(&request.inputs), request.outputs))?;
        let attributes = request.attributes.clone();
        let settings = Settings::new(request.schema.name, request.opset, &attributes, request.outputs);
        let closure = |name| Closure::read(&settings, name, variables);
        let outputs = match request.schema.name {
            CALL => self.call(typed, &request, closure("body")?),
            "If" => self.branch(typed, request, [closure("then_branch")?, closure("else_branch")?]),
            _ => self.repeat(typed, request, closure("body")?),
        }?;
        settings.expect_all_read().map(|()| outputs)
    }

    /// A subgraph as a typed graph of its own, whose inputs are `inputs` and then its captures.
    fn separate(&self, outer: &TypedGraph, closure: &Closure, inputs: &[Fact]) -> Result<TypedGraph> {
        let mut typed = TypedGraph::default();
        let captures = closure.captures.iter().map(|capture| capture.map(|id| outer.fact(id)));
        let inputs: Vec<_> =
            inputs.iter().map(Some).chain(captures).map(|fact| Some(typed.add_input(fact?.clone()))).collect();
        typed.outputs = self.inline(&mut typed, &closure.subgraph.graph, &inputs)?;
        Ok(typed)
    }

    fn call(&self, typed: &mut TypedGraph, request: &Request, function: Closure) -> Result<Vec<VariableId>> {
        function.expect_arity(function.subgraph.graph.inputs.len().max(request.inputs.len()), request.outputs)?;
        self.inline(typed, &function.subgraph.graph, &request.inputs)
    }

    fn branch(&self, typed: &mut TypedGraph, mut request: Request, closures: [Closure; 2]) -> Result<Vec<VariableId>> {
        Facts::new(&typed.facts_of(&request.inputs), 0).expect_type(0, Types::BOOL)?;
        closures.iter().try_for_each(|closure| closure.expect_arity(0, request.outputs))?;
        if let Some(condition) = request.inputs[0].and_then(|condition| typed.fact(condition).single()) {
            let taken = &closures[usize::from(condition == 0.0)];
            return self.inline(typed, &taken.subgraph.graph, &taken.captures);
        }
        let branches = closures.each_ref().map(|closure| self.separate(typed, closure, &[]));
        // Exporters leave in branches that are only valid for other shapes than these.
        let for_other_shapes =
            |error: &crate::Error| matches!(error.reason(), Reason::ShapeMismatch | Reason::IndexOutOfRange);
        if let Some(error) =
            branches.iter().filter_map(|branch| branch.as_ref().err()).find(|error| !for_other_shapes(error))
        {
            return Err(error.clone());
        }
        let (first, second) = match &branches {
            [Ok(first), Ok(second)] => (first, second),
            [Ok(only), _] | [_, Ok(only)] => (only, only),
            [Err(error), _] => return Err(error.clone()),
        };
        let mut outputs = Vec::new();
        for (&a, &b) in first.outputs.iter().zip(&second.outputs).take(request.outputs) {
            let (a, b) = (first.fact(a), second.fact(b));
            ensure!(a.ty == b.ty, TypeMismatch, "one branch gives {}, and the other {}", a.ty, b.ty);
            outputs.push(typed.add_variable(a.either(b).settled()?));
        }
        let usable = closures.iter().zip(&branches).filter(|(_, branch)| branch.is_ok());
        request.inputs.extend(usable.flat_map(|(closure, _)| closure.present_captures()));
        typed.push(request.into_node(Action::If(Box::new(branches)), outputs.clone()));
        Ok(outputs)
    }

    fn repeat(&self, typed: &mut TypedGraph, mut request: Request, closure: Closure) -> Result<Vec<VariableId>> {
        request.inputs.resize(request.inputs.len().max(2), None);
        let inputs = typed.facts_of(&request.inputs);
        let (controls, carried) = (Facts::new(&inputs, 0), inputs.len() - 2);
        controls.expect_type(0, Types::INTEGERS).and(controls.expect_type(1, Types::BOOL))?;
        closure.expect_arity(2 + carried, 1 + carried.max(request.outputs))?;
        let Some(mut state) = inputs[2..].iter().map(|fact| fact.cloned()).collect::<Option<Vec<_>>>() else {
            bail!(InvalidModel, "the first value of a carried variable is missing")
        };
        state.iter_mut().for_each(|fact| fact.contents = Contents::Unknown);

        let counters = [DType::I64, DType::Bool].map(|dtype| Fact::new(dtype.into(), Some(Default::default())));
        let body = loop {
            let inputs =
                counters.iter().chain(&state).map(|fact| fact.clone().settled()).collect::<Result<Vec<_>>>()?;
            let body = self.separate(typed, &closure, &inputs)?;
            if !generalize(&mut state, body.outputs[1..].iter().map(|&output| body.fact(output)))? {
                break body;
            }
        };
        let condition = body.fact(body.outputs[0]).ty;
        ensure!(condition == DType::Bool.into(), TypeMismatch, "its body's condition is {condition}, not bool");

        // A symbol of the body stands for a different size in each turn, so it must not get out.
        let fixed = |dim: &Dim| dim.fixed().map_or(Dim::Unknown, Dim::Fixed);
        let turns = Dim::fresh();
        let mut outputs = Vec::new();
        for output in 0..request.outputs {
            let fact = body.fact(body.outputs[1 + output]);
            let fact = match state.get(output) {
                Some(carried) => carried.clone(),
                None if fact.ty.kind != Kind::Tensor => {
                    bail!(TypeMismatch, "a scanned output must be a tensor, not a {}", fact.ty)
                }
                None => Fact::new(
                    fact.ty,
                    fact.dims.as_ref().map(|dims| [turns.clone()].into_iter().chain(dims.iter().map(fixed)).collect()),
                ),
            };
            outputs.push(typed.add_variable(fact.settled()?));
        }
        request.inputs.extend(closure.present_captures());
        typed.push(request.into_node(Action::Loop { body: Box::new(body), carried }, outputs.clone()));
        Ok(outputs)
    }
}

/// Weakens the facts of the carried variables until they hold after a turn too. Returns whether any changed.
fn generalize<'a>(state: &mut [Fact], after: impl Iterator<Item = &'a Fact>) -> Result<bool> {
    let mut changed = false;
    for (before, after) in state.iter_mut().zip(after) {
        ensure!(before.ty == after.ty, TypeMismatch, "a carried variable turns from {} into {}", before.ty, after.ty);
        let weaker = before.either(after);
        let known =
            |fact: &Fact| fact.dims.as_ref().map(|dims| dims.iter().filter(|dim| !matches!(dim, Dim::Unknown)).count());
        changed |= known(&weaker) != known(before);
        *before = weaker;
    }
    Ok(changed)
}
