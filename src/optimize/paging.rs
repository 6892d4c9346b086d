//! Prepares a decoder for a generator: its attention moves to paged caches, and it computes only the logits that are wanted.

use std::collections::HashSet;

use cameo_kernels::attention::paged::PageLayout;

use super::cleanup::hoist::hoist_along;
use super::rewrite::{PassContext, Rewriter, SWAP_SEQUENCE_AND_HEADS, rewrite};
use crate::error::{Result, error};
use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode, build};
use crate::ops::{
    CacheLayer, Cast, Concat, Dim, Gather, HeadLayout, PagedAttention, Sdpa, ShapeOf, SharedBatch, Wire, call,
    resolve_axis,
};
use crate::tensor::DType;

/// The variables of a decoder that paging needs to know.
pub struct Decoder<'a> {
    /// The past keys and values.
    pub pasts: &'a [VariableId],
    /// The ids, as `[1, tokens]`.
    pub ids: VariableId,
    /// A list of one number: the tokens in the cache.
    pub past_len: VariableId,
}

/// Replaces each fused attention whose keys and values are a past input with the new ones appended. Returns the inputs
/// that it has paged, or nothing if other nodes need their elements. The first output must be the logits.
pub fn page_concatenations(graph: &mut TypedGraph, context: &PassContext, decoder: &Decoder) -> Vec<VariableId> {
    let (mut paged, mut pasts, mut lengths) = (graph.clone(), Vec::new(), Vec::new());
    rewrite(&mut paged, context, |graph, node| {
        let sdpa = node.downcast::<Sdpa>().filter(|sdpa| sdpa.layouts[1..3] == [HeadLayout::Bhsd; 2])?;
        let [keys, values] = [1, 2].map(|input| Appended::of(graph, node.input(input)?, decoder));
        let (keys, values) = keys.zip(values).filter(|(keys, values)| keys.past != values.past)?;
        (!pasts.contains(&keys.past) && !pasts.contains(&values.past)).then_some(())?;
        let is_f16 = graph.fact(keys.past).dtype() == DType::F16;
        let attention = PagedAttention {
            cache: None,
            scale: sdpa.scale,
            softcap: sdpa.softcap,
            is_causal: false,
            window: None,
            is_f16,
        };
        let output = graph.build(node, |body| {
            let swapped = |wire, layout| {
                if layout == HeadLayout::Bshd { wire } else { Wire::transpose(wire, SWAP_SEQUENCE_AND_HEADS) }
            };
            let mut inputs = body.wires(&node.inputs);
            inputs[0] = inputs[0].map(|queries| swapped(queries, sdpa.layouts[0]));
            [inputs[1], inputs[2]] =
                [&keys, &values].map(|own| Some(swapped(body.wire(own.new).cast(DType::F32), HeadLayout::Bhsd)));
            swapped(body.apply(attention, &inputs), sdpa.layouts[3]).id
        })?;
        for Appended { past, past_len, total_len, .. } in [keys, values] {
            pasts.push(past);
            lengths.extend([(past_len, false), (total_len, true)]);
        }
        Some(output)
    });
    rewrite(&mut paged, context, |graph, node| shape_from_lengths(graph, node, decoder, &lengths));
    let needed = ancestors(&paged, |_, _| true);
    if pasts.iter().any(|past| needed.contains(past)) {
        return Vec::new();
    }
    *graph = paged;
    pasts
}

/// A past input with new rows after it.
struct Appended {
    past: VariableId,
    new: VariableId,
    past_len: Dim,
    total_len: Dim,
}

impl Appended {
    fn of(graph: &Rewriter, id: VariableId, decoder: &Decoder) -> Option<Appended> {
        let uncast = |id: VariableId| std::iter::successors(Some(id), |&id| graph.input_of::<Cast>(id)).last();
        let concat = graph.made_by::<Concat>(uncast(id)?)?;
        let (&[Some(past), Some(new)], [_, _, total_len, _]) = (&concat.inputs[..], graph.dims(id)?) else {
            return None;
        };
        let past = uncast(past).filter(|past| decoder.pasts.contains(past))?;
        let is_along_tokens = resolve_axis(concat.downcast::<Concat>()?.axis, 4).is_ok_and(|axis| axis == 2);
        let past_len = graph.dims(past)?[2].clone();
        (is_along_tokens && past_len.fixed().is_none()).then(|| Appended {
            past,
            new,
            past_len,
            total_len: total_len.clone(),
        })
    }
}

/// Rebuilds a Shape that has any of these lengths: those of the cache, without and with the new tokens.
fn shape_from_lengths(
    graph: &mut Rewriter,
    node: &TypedNode,
    decoder: &Decoder,
    lengths: &[(Dim, bool)],
) -> Option<VariableId> {
    let (dims, tokens) =
        (node.downcast::<ShapeOf>()?.part(graph.dims(node.input(0)?)?).to_vec(), graph.dims(decoder.ids)?[1].clone());
    let has_new = |dim: &Dim| lengths.iter().find(|(length, _)| length == dim).map(|&(_, has_new)| has_new);
    let is_known = |dim: &Dim| dim.fixed().is_some() || *dim == tokens || has_new(dim).is_some();
    (dims.iter().any(|dim| has_new(dim).is_some()) && dims.iter().all(is_known)).then_some(())?;
    graph.build(node, |body| {
        let (past, new) = (body.wire(decoder.past_len), body.wire(decoder.ids).dim(1));
        let wire = |dim: &Dim| match (dim.fixed(), has_new(dim)) {
            (Some(size), _) => body.list(&[size]),
            (_, Some(true)) => past + new,
            (_, Some(false)) => past,
            (_, None) => new,
        };
        body.concat(&Vec::from_iter(dims.iter().map(wire)), 0).id
    })
}

/// The variables that the first output depends on, through the inputs that `follows(node, input)` allows.
pub fn ancestors(graph: &TypedGraph, follows: impl Fn(&TypedNode, usize) -> bool) -> HashSet<VariableId> {
    let mut needed = HashSet::from([graph.outputs[0]]);
    for node in graph.nodes().iter().rev() {
        if node.outputs.iter().any(|output| needed.contains(output)) {
            needed.extend(
                (0..node.inputs.len()).filter(|&input| follows(node, input)).filter_map(|input| node.input(input)),
            );
        }
    }
    needed
}

/// Gives each paged attention its layer of `batch`. `is_f16` overrides the model's own type of cache.
pub fn bind_caches(
    graph: &mut TypedGraph,
    context: &PassContext,
    batch: &SharedBatch,
    is_f16: Option<bool>,
) -> Result<()> {
    let mut outcome = Ok(());
    rewrite(graph, context, |graph, node| {
        let attention = node.downcast::<PagedAttention>()?;
        let size =
            |input: usize, axis: usize| usize::try_from(graph.dims(node.input(input)?)?.get(axis)?.fixed()?).ok();
        let (Some(kv_heads), Some(head_size), Some(value_size)) = (size(1, 2), size(1, 3), size(2, 3)) else {
            outcome = Err(error!(Unsupported, "the sizes of its heads are not fixed").context(&node.origin));
            return None;
        };
        let layout = PageLayout { kv_heads, head_size, value_size, is_f16: is_f16.unwrap_or(attention.is_f16) };
        let layers = &mut batch.lock().layers;
        layers.push(CacheLayer { layout, window: attention.window });
        graph.replace_operator(
            node,
            PagedAttention { cache: Some((batch.clone(), layers.len() - 1)), ..attention.clone() },
        )
    });
    outcome
}

/// Makes the first output, of `[1, tokens, vocabulary]`, only its `rows`. The last layer then computes no others.
pub fn select_logits(graph: &mut TypedGraph, context: &PassContext, rows: VariableId) -> Result<()> {
    let logits = graph.outputs[0];
    let origin = graph.producer(logits).map(|node| node.origin.clone()).unwrap_or_default();
    graph.outputs[0] =
        build(graph, &origin, |body| Ok(call!(Gather(body.wire(logits), body.wire(rows)), axis = 1).id))?;
    rewrite(graph, context, |graph, node| {
        (node.is::<Gather>() && node.input(1) == Some(rows)).then(|| hoist_along(graph, node, 1))?
    });
    Ok(())
}
