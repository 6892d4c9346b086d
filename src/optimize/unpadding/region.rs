//! Finds the nodes that need not compute a token which attention hides and no output takes.

use std::collections::HashSet;

use cameo_kernels::elementwise::arithmetic::Arithmetic;

use super::inputs::descendants;
use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{
    Concat, Dim, Gather, HeadLayout, Reshape, Sdpa, Slice, Split, Where, broadcast_row_axis, resolve_axis,
};

/// How a node reads only some of the tokens of an input.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// As the keys or values of attention, which its mask may hide.
    Keys,
    /// By a Gather or a Slice of the same positions in each sequence.
    Positions,
    /// Through a product with this factor, which is 0 for the others.
    Weighted(VariableId),
    /// Through a Where, if its condition is this value.
    Chosen(VariableId, bool),
}

/// The nodes that can run without padding. Their outputs are `[batch, length, …]`, with fixed dims after those two.
pub struct Region {
    pub grid: [Dim; 2],
    pub outputs: HashSet<VariableId>,
    /// Each node that reads only some tokens of those outputs, by its index.
    pub readers: Vec<(usize, Reading)>,
}

impl Region {
    pub fn of(graph: &TypedGraph) -> Option<Region> {
        let keys = graph.nodes().iter().find(|node| node.is::<Sdpa>())?.input(1)?;
        let [batch, length, ..] = graph.fact(keys).dims.as_deref()? else { return None };
        // A single token has no padding.
        (!length.is(1)).then_some(())?;
        let mut region = Region { grid: [batch.clone(), length.clone()], outputs: HashSet::new(), readers: Vec::new() };
        let (attended, mut whole) =
            (descendants(graph, |node| node.is::<Sdpa>()), HashSet::<_>::from_iter(graph.outputs.clone()));
        let mut readers = Vec::new();
        for (index, node) in graph.nodes().iter().enumerate().rev() {
            // What comes before attention is packed where that is first possible.
            let is_inside = node.outputs.iter().all(|id| !whole.contains(id) && region.has_tokens(graph, *id))
                && region.is_token_wise(graph, node);
            region.outputs.extend(node.outputs.iter().filter(|_| is_inside));
            for (input, id) in node.inputs.iter().enumerate().filter_map(|(input, id)| Some((input, (*id)?))) {
                let reading = region
                    .reading(graph, node, input, &attended)
                    .filter(|&reading| reading == Reading::Keys || !is_inside);
                readers.extend(reading.map(|reading| (index, id, reading)));
                let is_packed = is_inside && !(node.is::<Sdpa>() && input >= Sdpa::MASK);
                whole.extend((reading.is_none() && !is_packed).then_some(id));
            }
        }
        let is_inside = |index: usize| region.outputs.contains(&graph.nodes()[index].outputs[0]);
        readers.retain(|&(index, id, _)| region.outputs.contains(&id) || is_inside(index));
        let has_attention = readers.iter().any(|&(index, ..)| is_inside(index));
        region.readers = readers.into_iter().map(|(index, _, reading)| (index, reading)).collect();
        region.readers.dedup();
        has_attention.then_some(region)
    }

    fn has_tokens(&self, graph: &TypedGraph, id: VariableId) -> bool {
        let dims = graph.fact(id).dims.as_deref().unwrap_or_default();
        dims.len() > 2 && dims[..2] == self.grid && dims[2..].iter().all(|dim| dim.fixed() > Some(0))
    }

    /// Whether the node can work on packed tokens. Its outputs must have tokens.
    fn is_token_wise(&self, graph: &TypedGraph, node: &TypedNode) -> bool {
        let has_tokens = |input: usize| node.input(input).is_some_and(|id| self.has_tokens(graph, id));
        let Some(dims) = graph.fact(node.outputs[0]).dims.as_deref() else { return false };
        if let Some(sdpa) = node.downcast::<Sdpa>() {
            let head_dims = |input: usize| Some(&graph.fact(node.input(input)?).dims.as_deref()?[2..]);
            let has_own_heads = || {
                head_dims(0)
                    .zip(head_dims(1))
                    .zip(head_dims(2))
                    .is_some_and(|((q, k), v)| q[0] == dims[2] && k[0] == v[0])
            };
            let is_plain = sdpa.layouts == [HeadLayout::Bshd; 4]
                && Sdpa::BOUNDS_AND_SINKS.iter().all(|&input| node.input(input).is_none());
            return is_plain && (0..3).all(has_tokens) && has_own_heads() && has_ranked_masks(graph, node);
        }
        let axis =
            node.downcast::<Split>().map(|split| split.axis).or(node.downcast::<Concat>().map(|concat| concat.axis));
        if node.is::<Reshape>() || axis.is_some_and(|axis| resolve_axis(axis, dims.len()).is_ok_and(|axis| axis >= 2)) {
            return (0..if node.is::<Concat>() { node.inputs.len() } else { 1 }).all(has_tokens);
        }
        let along = |axis: usize| {
            graph.query(node, |operator, inputs| match node.schema.elementwise {
                true => (0..inputs.len())
                    .map(|input| broadcast_row_axis(inputs, input, &dims[axis], dims.len() - axis))
                    .collect(),
                false => operator.row_axes(inputs, dims, axis).filter(|axes| axes[..] == [Some(axis)] && has_tokens(0)),
            })
        };
        along(0).and(along(1)).is_some()
    }

    fn reading(&self, graph: &TypedGraph, node: &TypedNode, input: usize, attended: &[bool]) -> Option<Reading> {
        let id = node.input(input).filter(|&id| self.has_tokens(graph, id))?;
        let is_early = |id: &VariableId| !attended[id.0] && graph.fact(*id).rank().is_some();
        if let Some(sdpa) = node.downcast::<Sdpa>() {
            return (matches!(input, 1 | 2)
                && sdpa.layouts[input] == HeadLayout::Bshd
                && has_ranked_masks(graph, node))
            .then_some(Reading::Keys);
        }
        let (rank, output) = (graph.fact(id).rank()?, graph.fact(node.outputs[0]));
        let sliced = || {
            graph
                .fact(node.input(Slice::AXES).filter(|_| node.is::<Slice>())?)
                .tensor()?
                .ints()
                .ok()
                .filter(|axes| axes.len() == 1)
                .map(|axes| axes[0])
        };
        if let Some(axis) = node.downcast::<Gather>().map(|gather| gather.axis).or_else(sliced) {
            let is_along_length = input == 0 && resolve_axis(axis, rank).is_ok_and(|axis| axis == 1);
            return (is_along_length && node.inputs[1..].iter().flatten().all(is_early)).then_some(Reading::Positions);
        }
        (attended[id.0] && output.dims == graph.fact(id).dims).then_some(())?;
        match (node.arithmetic(), input) {
            (Some(Arithmetic::Mul), _) => node.input(1 - input).filter(is_early).map(Reading::Weighted),
            (_, 1 | 2) if node.is::<Where>() => {
                node.input(0).filter(is_early).map(|condition| Reading::Chosen(condition, input == 1))
            }
            _ => None,
        }
    }
}

fn has_ranked_masks(graph: &TypedGraph, node: &TypedNode) -> bool {
    node.input(Sdpa::MASK).is_some()
        && node.inputs[Sdpa::MASK..].iter().flatten().all(|&id| graph.fact(id).rank().is_some_and(|rank| rank <= 4))
}
