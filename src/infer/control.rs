//! Lowering of nodes with subgraphs. Function calls and If are here; loops have their own modules.
//!
//! Lowering recurses once per level of nesting, on the caller's stack. The handlers are `#[inline(never)]` to keep the
//! stack frames of the recursion small.

use super::lower::Lowering;
use super::pending::PendingNode;
use super::{Action, TypedGraph};
use crate::error::{Reason, Result, ensure};
use crate::graph::{Subgraph, VariableId};
use crate::ops::{AttributeReader, Control, Facts};
use crate::tensor::Types;

/// A subgraph, and the variables of the enclosing graph that it captures.
pub struct Closure {
    pub subgraph: Subgraph,
    pub captures: Vec<Option<VariableId>>,
}

impl Closure {
    fn read(reader: &AttributeReader, name: &str, variables: &[Option<VariableId>]) -> Result<Self> {
        let subgraph: Subgraph = reader.required(name)?;
        Ok(Closure { captures: subgraph.captures.iter().map(|id| variables[id.0]).collect(), subgraph })
    }

    pub fn check_arity(&self, inputs: usize, outputs: usize) -> Result<()> {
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
    pub(super) fn lower_control_flow(
        &self,
        kind: Control,
        typed: &mut TypedGraph,
        pending: PendingNode,
        variables: &[Option<VariableId>],
    ) -> Result<Vec<VariableId>> {
        pending.schema.check(&Facts::new(&typed.facts_of(&pending.inputs), pending.outputs))?;
        let attributes = pending.attributes.clone();
        let reader = AttributeReader::new(pending.schema.name, pending.opset, &attributes, pending.outputs);
        let closure = |name| Closure::read(&reader, name, variables);
        let outputs = match kind {
            Control::Call => self.lower_call(typed, &pending, closure("body")?),
            Control::If => self.lower_if(typed, pending, [closure("then_branch")?, closure("else_branch")?]),
            Control::Scan if pending.opset < 9 => self.lower_batched_scan(typed, &pending, &reader, &closure("body")?),
            Control::Scan => self.lower_scan(typed, &pending, &reader, &closure("body")?),
            Control::SequenceMap => self.lower_sequence_map(typed, &pending, &closure("body")?),
            Control::FlexAttention => self.lower_flex_attention(typed, &pending, &reader, closure),
            Control::Loop => self.lower_loop(typed, pending, closure("body")?),
        }?;
        reader.check_all_read().map(|()| outputs)
    }

    /// Adds the closure's nodes to `typed`, binding its inputs to `inputs` and its captures to `captures`.
    pub(super) fn inline_closure(
        &self,
        typed: &mut TypedGraph,
        closure: &Closure,
        inputs: &[VariableId],
        captures: &[Option<VariableId>],
    ) -> Result<Vec<VariableId>> {
        let inputs: Vec<_> = inputs.iter().copied().map(Some).chain(captures.iter().copied()).collect();
        self.inline(typed, &closure.subgraph.graph, &inputs)
    }

    /// Lowers a branch of an If to a separate graph, whose inputs are the branch's captures.
    fn lower_branch(&self, outer: &TypedGraph, closure: &Closure) -> Result<TypedGraph> {
        let mut typed = TypedGraph::default();
        let captures: Vec<_> =
            closure.captures.iter().map(|id| id.map(|id| typed.add_input(outer.fact(id).clone()))).collect();
        typed.outputs = self.inline_closure(&mut typed, closure, &[], &captures)?;
        Ok(typed)
    }

    fn lower_call(&self, typed: &mut TypedGraph, pending: &PendingNode, function: Closure) -> Result<Vec<VariableId>> {
        function.check_arity(function.subgraph.graph.inputs.len().max(pending.inputs.len()), pending.outputs)?;
        self.inline(typed, &function.subgraph.graph, &pending.inputs)
    }

    #[inline(never)]
    fn lower_if(
        &self,
        typed: &mut TypedGraph,
        mut pending: PendingNode,
        closures: [Closure; 2],
    ) -> Result<Vec<VariableId>> {
        Facts::new(&typed.facts_of(&pending.inputs), 0).check_type(0, Types::BOOL)?;
        closures.iter().try_for_each(|closure| closure.check_arity(0, pending.outputs))?;
        if let Some(condition) = pending.inputs[0].and_then(|condition| typed.fact(condition).single()) {
            let taken = &closures[usize::from(condition == 0.0)];
            return self.inline(typed, &taken.subgraph.graph, &taken.captures);
        }
        let branches = closures.each_ref().map(|closure| self.lower_branch(typed, closure));
        // Exporters leave in branches that are valid only for other input shapes.
        let is_shape_error =
            |error: &crate::Error| matches!(error.reason(), Reason::ShapeMismatch | Reason::IndexOutOfRange);
        if let Some(error) =
            branches.iter().filter_map(|branch| branch.as_ref().err()).find(|error| !is_shape_error(error))
        {
            return Err(error.clone());
        }
        let (first, second) = match &branches {
            [Ok(first), Ok(second)] => (first, second),
            [Ok(only), _] | [_, Ok(only)] => (only, only),
            [Err(error), _] => return Err(error.clone()),
        };
        let mut outputs = Vec::new();
        for (&a, &b) in first.outputs.iter().zip(&second.outputs).take(pending.outputs) {
            let (a, b) = (first.fact(a), second.fact(b));
            ensure!(a.ty == b.ty, TypeMismatch, "one branch gives {}, and the other {}", a.ty, b.ty);
            outputs.push(typed.add_variable(a.either(b).settled()?));
        }
        let usable = closures.iter().zip(&branches).filter(|(_, branch)| branch.is_ok());
        pending.inputs.extend(usable.flat_map(|(closure, _)| closure.present_captures()));
        typed.push(pending.into_node(Action::If(Box::new(branches)), outputs.clone()));
        Ok(outputs)
    }
}
