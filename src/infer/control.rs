//! Lowering the nodes that have subgraphs: calls and If here, loops beside.
//!
//! This recurses once for each level of nesting, on the caller's stack. So no kind of node is inlined
//! into the frames that all others pass through.

use super::lower::Lowering;
use super::request::Request;
use super::{Action, TypedGraph};
use crate::error::{Reason, Result, ensure};
use crate::graph::{Subgraph, VariableId};
use crate::ops::{AttributeReader, Control, Facts};
use crate::tensor::Types;

/// A subgraph, and what feeds the inputs that it captures.
pub struct Closure {
    pub subgraph: Subgraph,
    pub captures: Vec<Option<VariableId>>,
}

impl Closure {
    fn read(reader: &AttributeReader, name: &str, variables: &[Option<VariableId>]) -> Result<Self> {
        let subgraph: Subgraph = reader.required(name)?;
        Ok(Closure { captures: subgraph.captures.iter().map(|id| variables[id.0]).collect(), subgraph })
    }

    pub fn expect_arity(&self, inputs: usize, outputs: usize) -> Result<()> {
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

impl Lowering<'_> {
    pub(super) fn control(
        &self,
        kind: Control,
        typed: &mut TypedGraph,
        request: Request,
        variables: &[Option<VariableId>],
    ) -> Result<Vec<VariableId>> {
        request.schema.check(&Facts::new(&typed.facts_of(&request.inputs), request.outputs))?;
        let attributes = request.attributes.clone();
        let reader = AttributeReader::new(request.schema.name, request.opset, &attributes, request.outputs);
        let closure = |name| Closure::read(&reader, name, variables);
        let outputs = match kind {
            Control::Call => self.call(typed, &request, closure("body")?),
            Control::If => self.branch(typed, request, [closure("then_branch")?, closure("else_branch")?]),
            Control::Scan if request.opset < 9 => self.batched_scan(typed, &request, &reader, &closure("body")?),
            Control::Scan => self.scan(typed, &request, &reader, &closure("body")?),
            Control::SequenceMap => self.map(typed, &request, &closure("body")?),
            Control::FlexAttention => self.flex_attention(typed, &request, &reader, closure),
            Control::Loop => self.repeat(typed, request, closure("body")?),
        }?;
        reader.expect_all_read().map(|()| outputs)
    }

    /// Adds the nodes of a closure to a graph in which its captures are `captures`.
    pub(super) fn apply(
        &self,
        typed: &mut TypedGraph,
        closure: &Closure,
        inputs: &[VariableId],
        captures: &[Option<VariableId>],
    ) -> Result<Vec<VariableId>> {
        let inputs: Vec<_> = inputs.iter().copied().map(Some).chain(captures.iter().copied()).collect();
        self.inline(typed, &closure.subgraph.graph, &inputs)
    }

    /// A branch as a typed graph of its own, whose inputs are its captures.
    fn separate(&self, outer: &TypedGraph, closure: &Closure) -> Result<TypedGraph> {
        let mut typed = TypedGraph::default();
        let captures: Vec<_> =
            closure.captures.iter().map(|id| id.map(|id| typed.add_input(outer.fact(id).clone()))).collect();
        typed.outputs = self.apply(&mut typed, closure, &[], &captures)?;
        Ok(typed)
    }

    fn call(&self, typed: &mut TypedGraph, request: &Request, function: Closure) -> Result<Vec<VariableId>> {
        function.expect_arity(function.subgraph.graph.inputs.len().max(request.inputs.len()), request.outputs)?;
        self.inline(typed, &function.subgraph.graph, &request.inputs)
    }

    #[inline(never)]
    fn branch(&self, typed: &mut TypedGraph, mut request: Request, closures: [Closure; 2]) -> Result<Vec<VariableId>> {
        Facts::new(&typed.facts_of(&request.inputs), 0).expect_type(0, Types::BOOL)?;
        closures.iter().try_for_each(|closure| closure.expect_arity(0, request.outputs))?;
        if let Some(condition) = request.inputs[0].and_then(|condition| typed.fact(condition).single()) {
            let taken = &closures[usize::from(condition == 0.0)];
            return self.inline(typed, &taken.subgraph.graph, &taken.captures);
        }
        let branches = closures.each_ref().map(|closure| self.separate(typed, closure));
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
}
