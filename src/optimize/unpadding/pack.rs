//! Rebuilds a [`Region`] on packed tokens.

use std::collections::HashMap;

use super::inputs::descendants;
use super::region::{Reading, Region};
use crate::error::Result;
use crate::graph::VariableId;
use crate::infer::{Editor, TypedGraph, TypedNode};
use crate::ops::{Concat, Expand, Gather, KeptTokens, RaggedSdpa, Reshape, Sdpa, Slice, Wire, call};
use crate::optimize::rewrite::PassContext;
use crate::tensor::DType;

/// A mask value at most this low hides its key, if each query has one above [`VISIBLE`]. Older exports have -10⁴.
const HIDDEN: f64 = -9e3;
const VISIBLE: f64 = -1e2;
/// A larger bias could outweigh a mask.
const MAX_BIAS: f64 = 1e3;
/// A token whose squared norm is not under this is kept, since it might reach the others through a mask.
const MAX_SQUARED_NORM: f64 = 1e8;

/// `None` if no attention can do without its padding.
pub fn unpadded(graph: &TypedGraph, context: &PassContext) -> Option<TypedGraph> {
    let region = Region::of(graph)?;
    let is_inside = |node: &TypedNode| region.outputs.contains(&node.outputs[0]);
    let is_late = descendants(graph, is_inside);
    let mut entries =
        Vec::from_iter(graph.nodes().iter().filter(|node| is_inside(node)).flat_map(|node| token_inputs(graph, node)));
    entries.retain(|id| !region.outputs.contains(id));
    entries.sort_by_key(|id| id.0);
    entries.dedup();
    let readers = Vec::from_iter(region.readers.iter().map(|&(index, reading)| (&graph.nodes()[index], reading)));
    // The kept tokens must be known before the region starts.
    let deciding = |&(node, reading): &(&TypedNode, Reading)| match reading {
        Reading::Keys => node.inputs[Sdpa::MASK..].to_vec(),
        Reading::Positions => node.inputs[1..].to_vec(),
        Reading::Weighted(id) | Reading::Chosen(id, _) => vec![Some(id)],
    };
    readers.iter().flat_map(deciding).flatten().chain(entries.iter().copied()).all(|id| !is_late[id.0]).then_some(())?;
    let whole = *entries
        .iter()
        .find(|&&id| graph.fact(id).dims.as_deref().is_some_and(|dims| dims.starts_with(&region.grid)))?;

    let mut packed = graph.clone();
    let (late, early): (Vec<_>, Vec<_>) =
        packed.take_needed_nodes().into_iter().partition(|node| is_late[node.outputs[0].0]);
    early.into_iter().for_each(|node| packed.push(node));
    let start = Editor::edit(&mut packed, &late[0].origin, |body| {
        let grid = body.wire(whole).shape().slice(0, [0], [2]);
        let floats = entries
            .iter()
            .map(|&id| body.wire(id))
            .filter(|entry| entry.dtype() == DType::F32 && entry.fact().rank() == graph.fact(whole).rank());
        let mut needs = Vec::from_iter(floats.map(is_extreme));
        for (at, reader @ &(node, reading)) in readers.iter().enumerate() {
            let is_new = !readers[..at].iter().any(|other| other.1 == reading && deciding(other) == deciding(reader));
            needs
                .extend((is_new || reading == Reading::Positions).then(|| is_needed(graph, body, node, reading, grid)));
        }
        let needed = needs.into_iter().reduce(|a, b| call!(Or(a, b))).expect("attention is among the readers");
        Ok([grid.id, body.apply(KeptTokens, &[Some(call!(Expand(needed, grid)))]).id])
    });
    let report = |error, node: &TypedNode| context.report.borrow_mut().note_refusal(error, &node.origin);
    let [grid, tokens] = start.map_err(|error| report(error, &late[0])).ok()?;
    let mut packer = Packer { graph, region: &region, grid, tokens, packed: HashMap::new(), padded: HashMap::new() };
    for node in &late {
        Editor::edit(&mut packed, &node.origin, |body| packer.add(body, node, context))
            .map_err(|error| report(error, node))
            .ok()?;
    }
    packed.outputs.iter_mut().for_each(|id| *id = packer.padded.get(id).copied().unwrap_or(*id));
    Some(packed)
}

/// The inputs of a node of the region that differ from token to token.
fn token_inputs(graph: &TypedGraph, node: &TypedNode) -> Vec<VariableId> {
    let rank = graph.fact(node.outputs[0]).rank().unwrap_or(0);
    let varies = |&id: &VariableId| {
        let dims = graph.fact(id).dims.as_deref().unwrap_or_default();
        dims[..(dims.len() + 2).saturating_sub(rank).min(dims.len())].iter().any(|dim| !dim.is(1))
    };
    let inputs = node.inputs.iter().flatten().copied();
    match node.schema.elementwise || node.is::<Concat>() {
        true => inputs.filter(varies).collect(),
        false => inputs.take(if node.is::<Sdpa>() { 3 } else { 1 }).collect(),
    }
}

fn with_rank(x: Wire, rank: usize) -> Wire {
    let missing = Vec::from_iter(0..rank.saturating_sub(x.fact().rank().unwrap_or(rank)) as i64);
    if missing.is_empty() { x } else { x.unsqueeze(missing) }
}

fn trailing_axes(x: Wire) -> Vec<i64> {
    (2..x.fact().rank().unwrap_or(0) as i64).collect()
}

fn is_extreme(x: Wire) -> Wire {
    call!(Not(call!(Less(call!(ReduceSumSquare(x, trailing_axes(x)), keepdims = false), x.like(MAX_SQUARED_NORM)))))
}

/// Attention broadcasts its masks by itself.
fn unexpanded(graph: &TypedGraph, id: VariableId) -> VariableId {
    graph
        .producer(id)
        .filter(|node| node.is::<Expand>())
        .and_then(|node| node.input(0))
        .filter(|&id| graph.fact(id).rank().is_some())
        .unwrap_or(id)
}

/// Whether a reader needs each token, in dims that broadcast to the grid's.
fn is_needed<'a>(graph: &TypedGraph, body: Editor<'a>, node: &TypedNode, reading: Reading, grid: Wire<'a>) -> Wire<'a> {
    let input = |input: usize| node.input(input).map(|id| body.wire(id));
    let any_of = |flags: Wire<'a>| {
        let flags = with_rank(flags, graph.fact(node.outputs[0]).rank().unwrap_or(0)).cast(DType::F32);
        call!(ReduceMax(flags, trailing_axes(flags)), keepdims = false).cast(DType::Bool)
    };
    match reading {
        Reading::Keys => {
            let term = |input: usize| node.input(input).map(|id| with_rank(body.wire(unexpanded(graph, id)), 4));
            let is_over = |x: Wire<'a>, bound: f64| call!(Not(call!(LessOrEqual(x, x.like(bound)))));
            let mask = term(Sdpa::MASK).expect("the region's attention has a mask");
            let is_seen = is_over(call!(ReduceMax(mask, [1, 2]), keepdims = false), HIDDEN);
            let is_blind = is_over(-call!(ReduceMin(call!(ReduceMax(mask, [3])), [1, 2]), keepdims = false), -VISIBLE);
            let extents = term(Sdpa::BIAS)
                .into_iter()
                .flat_map(|bias| [call!(ReduceMax(bias), keepdims = false), -call!(ReduceMin(bias), keepdims = false)]);
            extents.map(|extent| is_over(extent, MAX_BIAS)).fold(call!(Or(is_seen, is_blind)), |a, b| call!(Or(a, b)))
        }
        Reading::Positions => {
            let all = call!(Range(body.scalar(0i64), call!(Gather(grid, 1)), 1));
            let taken = match node.is::<Gather>() {
                true => call!(Gather(all, input(1))).reshape([-1]),
                false => call!(Slice(all, input(Slice::STARTS), input(Slice::ENDS), [0], input(Slice::STEPS))),
            };
            call!(ScatterElements(all * 0.0, taken, taken * 0.0 + 1.0)).cast(DType::Bool)
        }
        Reading::Weighted(factor) => any_of(body.wire(factor).cast(DType::Bool)),
        Reading::Chosen(condition, true) => any_of(body.wire(condition)),
        Reading::Chosen(condition, false) => any_of(call!(Not(body.wire(condition)))),
    }
}

struct Packer<'a> {
    graph: &'a TypedGraph,
    region: &'a Region,
    /// The padded batch's two dims, and the indices of the kept tokens in it.
    grid: VariableId,
    tokens: VariableId,
    /// The variables that stand for the graph's. A packed one is for a reader of that rank.
    packed: HashMap<(VariableId, usize), VariableId>,
    padded: HashMap<VariableId, VariableId>,
}

impl Packer<'_> {
    fn add(&mut self, body: Editor, node: &TypedNode, context: &PassContext) -> Result<()> {
        if !self.region.outputs.contains(&node.outputs[0]) {
            let inputs = Vec::from_iter(node.inputs.iter().map(|id| id.map(|id| self.padded(body, id))));
            self.padded.extend(node.outputs.iter().copied().zip(body.copy(node, &inputs).iter().map(|wire| wire.id)));
            return Ok(());
        }
        let (graph, varying) = (self.graph, token_inputs(self.graph, node));
        let rank = |id: VariableId| graph.fact(id).rank().unwrap_or(0);
        let mut input = |id: VariableId| match varying.contains(&id) {
            true => self.packed(body, id, rank(if node.schema.elementwise { node.outputs[0] } else { id })),
            false => body.wire(if node.is::<Sdpa>() { unexpanded(graph, id) } else { id }),
        };
        let mut inputs = Vec::from_iter(node.inputs.iter().map(|id| id.map(&mut input)));
        let outputs = if let Some(sdpa) = node.downcast::<Sdpa>() {
            inputs.resize(inputs.len().max(RaggedSdpa::TOKENS + 1), None);
            inputs[RaggedSdpa::TOKENS] = Some(body.wire(self.tokens));
            vec![body.apply(RaggedSdpa(Sdpa { bf16: context.may_use_bf16_in_attention(), ..*sdpa }), &inputs)]
        } else if let Some(input) = inputs[0].filter(|_| node.is::<Reshape>()) {
            vec![input.reshape([vec![0, 0], self.token_dims(node.outputs[0])].concat())]
        } else {
            body.copy(node, &inputs)
        };
        self.packed.extend(node.outputs.iter().zip(outputs).map(|(&id, wire)| ((id, rank(id)), wire.id)));
        Ok(())
    }

    fn token_dims(&self, id: VariableId) -> Vec<i64> {
        self.graph.fact(id).dims.iter().flatten().skip(2).filter_map(|dim| dim.fixed()).collect()
    }

    fn packed<'a>(&mut self, body: Editor<'a>, id: VariableId, rank: usize) -> Wire<'a> {
        body.wire(*self.packed.entry((id, rank)).or_insert_with(|| {
            let x = with_rank(body.wire(id), rank);
            // The index along a dim of 1 is always 0.
            let steps = body.list(&[0, 1].map(|axis| i64::from(!x.known_dim(axis).is(1))));
            call!(GatherND(x, body.wire(self.tokens) * steps)).unsqueeze([0]).id
        }))
    }

    /// With zeros for the tokens that were left out.
    fn padded<'a>(&mut self, body: Editor<'a>, id: VariableId) -> Wire<'a> {
        if self.region.outputs.contains(&id) && !self.padded.contains_key(&id) {
            let (dims, rank) = (self.token_dims(id), self.graph.fact(id).rank().unwrap_or(0));
            let packed = call!(Squeeze(self.packed(body, id, rank), [0]));
            let zeros = call!(Expand(packed.like(0.0), body.concat(&[body.wire(self.grid), body.list(&dims)], 0)));
            self.padded.insert(id, call!(ScatterND(zeros, body.wire(self.tokens), packed)).id);
        }
        body.wire(self.padded.get(&id).copied().unwrap_or(id))
    }
}
