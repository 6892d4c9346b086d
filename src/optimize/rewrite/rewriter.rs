//! One walk through a graph, in which each node may be replaced.
//!
//! A pass sees the graph as rewritten so far, and looks back from the node at hand, which is not yet in it. Nodes that it
//! leaves unused are dropped by the next walk.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Deref;

use super::context::PassContext;
use crate::error::Result;
use crate::graph::VariableId;
use crate::infer::{Editor, TypedGraph, TypedNode};
use crate::ops::{Dim, Instance, Operator};

/// Something for each of some variables.
pub struct ByVariable<T>(Vec<Option<T>>);

impl<T: Copy> ByVariable<T> {
    pub fn new() -> Self {
        ByVariable(Vec::new())
    }

    fn get(&self, id: VariableId) -> Option<T> {
        *self.0.get(id.0)?
    }

    pub fn set(&mut self, id: VariableId, value: T) {
        self.0.resize(self.0.len().max(id.0 + 1), None);
        self.0[id.0] = Some(value);
    }
}

pub struct Rewriter<'a> {
    graph: &'a mut TypedGraph,
    pub context: &'a PassContext<'a>,
    /// How often each variable is read. It guides the passes, and no result depends on it.
    readers: ByVariable<usize>,
    outputs: HashSet<VariableId>,
    /// Why the fusion at hand does not apply.
    pub(super) reason: Cell<Option<&'static str>>,
}

/// `replace` gives what stands for a node's output, or `None` to keep the node. It sees only nodes of one output.
pub fn rewrite(
    graph: &mut TypedGraph,
    context: &PassContext,
    mut replace: impl FnMut(&mut Rewriter, &TypedNode) -> Option<VariableId>,
) {
    rewrite_outputs(graph, context, |graph, node| match node.outputs.len() {
        1 => replace(graph, node).map(|output| vec![output]),
        _ => None,
    });
}

/// As [`rewrite`], but `replace` sees every node, and gives what stands for each output.
pub fn rewrite_outputs(
    graph: &mut TypedGraph,
    context: &PassContext,
    mut replace: impl FnMut(&mut Rewriter, &TypedNode) -> Option<Vec<VariableId>>,
) {
    let (nodes, mut readers, mut replaced) = (graph.take_needed_nodes(), ByVariable::new(), ByVariable::new());
    let reads = nodes.iter().flat_map(|node| node.inputs.iter().flatten());
    reads.chain(&graph.outputs).for_each(|&id| readers.set(id, readers.get(id).unwrap_or(0) + 1));
    let outputs = graph.outputs.iter().copied().collect();
    let mut rewriter = Rewriter { graph, context, readers, outputs, reason: Cell::new(None) };
    for mut node in nodes {
        substitute(node.inputs.iter_mut().flatten(), &replaced);
        let Some(outputs) = replace(&mut rewriter, &node) else {
            rewriter.graph.push(node);
            continue;
        };
        for (old, new) in node.outputs.into_iter().zip(outputs) {
            let readers = [old, new].map(|id| rewriter.readers(id).unwrap_or(0));
            rewriter.readers.set(new, readers[0] + readers[1]);
            replaced.set(old, new);
        }
    }
    substitute(graph.outputs.iter_mut(), &replaced);
}

pub fn substitute<'a>(ids: impl Iterator<Item = &'a mut VariableId>, replaced: &ByVariable<VariableId>) {
    ids.for_each(|id| *id = replaced.get(*id).unwrap_or(*id));
}

impl Deref for Rewriter<'_> {
    type Target = TypedGraph;

    fn deref(&self) -> &TypedGraph {
        self.graph
    }
}

impl Rewriter<'_> {
    /// Adds the nodes that are to stand for `node`. If one is refused, the pass has a bug: that is reported, and the
    /// result is `None`, so that the model still runs.
    pub fn build<T>(&mut self, node: &TypedNode, add_nodes: impl FnOnce(Editor) -> T) -> Option<T> {
        self.try_build(node, |editor| Ok(add_nodes(editor)))
    }

    pub fn try_build<T>(&mut self, node: &TypedNode, add_nodes: impl FnOnce(Editor) -> Result<T>) -> Option<T> {
        let built = Editor::edit(self.graph, &node.origin, add_nodes);
        built.map_err(|error| self.context.report.borrow_mut().note_refusal(error, &node.origin)).ok()
    }

    /// Adds a copy of `node` that reads other inputs.
    pub fn copy(&mut self, node: &TypedNode, inputs: &[Option<VariableId>]) -> Option<VariableId> {
        self.build(node, |editor| editor.copy(node, &editor.wires(inputs))[0].id)
    }

    /// Adds a copy of `node` that has a changed operator.
    pub fn replace_operator(&mut self, node: &TypedNode, operator: impl Operator + PartialEq) -> Option<VariableId> {
        self.copy(&node.with_operator(Instance::new(operator)), &node.inputs)
    }

    /// Gives up on a fusion unless `condition` holds. Users are told the `reason`, which a bare `?` does not do.
    pub fn require(&self, condition: bool, reason: &'static str) -> Option<()> {
        self.require_some(condition.then_some(()), reason)
    }

    /// As [`Rewriter::require`], for a value.
    pub fn require_some<T>(&self, value: Option<T>, reason: &'static str) -> Option<T> {
        if value.is_none() {
            self.reason.set(self.reason.get().or(Some(reason)));
        }
        value
    }

    /// How often `id` is read, unless this walk has only just made it.
    pub fn readers(&self, id: VariableId) -> Option<usize> {
        self.readers.get(id)
    }

    /// Whether `id` was an output of the graph when the walk began.
    pub fn is_output(&self, id: VariableId) -> bool {
        self.outputs.contains(&id)
    }

    pub fn is_read_once(&self, id: VariableId) -> bool {
        self.readers(id).is_none_or(|readers| readers <= 1)
    }

    /// The node that gives `id`, if its operator is a `T`.
    pub fn made_by<T: Operator>(&self, id: VariableId) -> Option<&TypedNode> {
        self.producer(id).filter(|node| node.is::<T>())
    }

    /// The first input of that node.
    pub fn input_of<T: Operator>(&self, id: VariableId) -> Option<VariableId> {
        self.made_by::<T>(id)?.input(0)
    }

    pub fn dims(&self, id: VariableId) -> Option<&[Dim]> {
        self.fact(id).dims.as_deref()
    }

    /// The elements of a constant list of integers.
    pub fn ints(&self, id: VariableId) -> Option<Vec<i64>> {
        Some(self.fact(id).tensor()?.ints().ok()?.to_vec())
    }

    /// The one element of a constant list of integers.
    pub fn only_int(&self, id: VariableId) -> Option<i64> {
        <[i64; 1]>::try_from(self.ints(id)?).ok().map(|[value]| value)
    }

    /// Whether `id` is a constant that runs along the last dims of `dims`, which are `trailing`, and
    /// adds no dims when it is broadcast to them.
    pub fn is_constant_along(&self, id: VariableId, dims: &[Dim], trailing: usize) -> bool {
        let (Some(own), Some(_)) = (self.dims(id), self.fact(id).constant()) else { return false };
        let expected =
            |from_end: usize| if from_end < trailing { &dims[dims.len() - 1 - from_end] } else { &Dim::Fixed(1) };
        own.len() <= dims.len()
            && (0..dims.len())
                .all(|from_end| own.iter().rev().nth(from_end).unwrap_or(&Dim::Fixed(1)) == expected(from_end))
    }
}

/// The operands of a binary node, in both orders.
pub fn either_way(node: &TypedNode) -> impl Iterator<Item = (VariableId, VariableId)> + use<> {
    node.input(0).zip(node.input(1)).into_iter().flat_map(|(a, b)| [(a, b), (b, a)])
}
