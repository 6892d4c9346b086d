//! Builds the graph that a generator runs.

use std::collections::HashSet;

use super::ports::{self, Feed, Input};
use crate::error::{Result, error};
use crate::graph::{Document, Graph, VariableId};
use crate::infer::{Action, Lowered, TypedGraph, lower};
use crate::ops::{Contents, CustomOperators, Dim, PagedAttention, Resources, SharedBatch, with_paged_cache};
use crate::optimize::paging::{self, ancestors};
use crate::optimize::{PassContext, Precision, fuse_attention};
use crate::tensor::DType;

/// What a model's file does not say about its cache.
#[derive(Clone, Copy)]
pub struct CacheSettings {
    /// The most tokens of a sequence.
    pub context_len: usize,
    pub head_size: Option<usize>,
    /// `None` keeps the type of the model's own cache.
    pub is_f16: Option<bool>,
    pub limit: Option<usize>,
}

pub struct Prepared {
    pub inputs: Vec<Input>,
    pub traits: Traits,
    pub batch: SharedBatch,
}

#[derive(Clone, Copy)]
pub struct Traits {
    pub vocabulary: usize,
    /// Otherwise the model gives only the last token's logits.
    pub has_all_logits: bool,
    /// Whether nothing but attention's masks depends on the length of the cache.
    pub may_batch: bool,
    /// Whether any paged attention is causal only by its masks.
    pub has_masks: bool,
    /// A longer sequence has other rotary embeddings, for all its tokens, as in Phi's LongRoPE.
    pub short_len: Option<usize>,
}

/// Adds the inputs that only a generator has.
fn add_input(graph: &mut Graph, inputs: &mut Vec<Input>, feed: Feed, dims: &[Option<usize>]) -> VariableId {
    let id = graph.add_variable(String::new(), None);
    inputs.push(Input { id, feed, dtype: DType::I64, dims: dims.to_vec() });
    id
}

/// The graph's outputs are the logits, and then the next value of each [`Feed::Past`].
pub fn prepare(document: &Document, settings: CacheSettings, resources: Resources) -> Result<(TypedGraph, Prepared)> {
    let (logits, mut model, mut inputs) = (ports::logits(document)?, document.graph.clone(), Vec::new());
    for (&id, port) in document.graph.inputs.iter().zip(&document.inputs) {
        match ports::fixed_value(port) {
            Some(value) => model.variables[id.0].constant = Some(value?.into()),
            None if model.variables[id.0].constant.is_some() => {}
            None => inputs.push(ports::input(document, id, port, settings.head_size)?),
        }
    }
    let positions = add_input(&mut model, &mut inputs, Feed::Positions, &[Some(1), None]);
    add_input(&mut model, &mut inputs, Feed::PastLen, &[Some(1)]);
    add_input(&mut model, &mut inputs, Feed::LogitRows, &[None]);
    page_group_query_attention(&mut model, &mut inputs, positions);

    let tokens = Dim::fresh();
    let presents =
        inputs.iter().filter_map(|input| if let Feed::Past(present) = input.feed { Some(present) } else { None });
    let outputs = Vec::from_iter([logits].into_iter().chain(presents));
    let facts = inputs.iter().map(|input| (input.id, input.fact(&tokens))).collect();
    let lowered = lower(&model, facts, &outputs, &CustomOperators::default(), resources.parallel)?;
    inputs.iter_mut().zip(&lowered.graph.inputs).for_each(|(input, &id)| input.id = id);
    let find = |feed: Feed| inputs.iter().find(|input| input.feed == feed).map(|input| input.id);
    let ids = find(Feed::Ids).ok_or_else(|| error!(InputNotFound, "the model has no input \"input_ids\""))?;
    let [past_len, rows] = [Feed::PastLen, Feed::LogitRows].map(|feed| find(feed).expect("it was added above"));
    let mask = find(Feed::Mask);
    let short_len = mask.and_then(|mask| find_short_len(&model, &lowered, mask));

    let (mut graph, batch) = (lowered.graph, SharedBatch::default());
    graph.check_headroom_for_work()?;
    let context = PassContext::new(resources, Precision::F32, graph.folding_budget());
    let pasts = Vec::from_iter(inputs.iter().filter(|input| matches!(input.feed, Feed::Past(_))).map(|input| input.id));
    fuse_attention(&mut graph, &context)?;
    let paged = paging::page_concatenations(&mut graph, &context, &paging::Decoder { pasts: &pasts, ids, past_len });
    let mut is_kept = [true].into_iter().chain(pasts.iter().map(|past| !paged.contains(past)));
    graph.outputs.retain(|_| is_kept.next() == Some(true));
    graph.inputs.retain(|input| !paged.contains(input));
    inputs.retain(|input| !paged.contains(&input.id));
    paging::bind_caches(&mut graph, &context, &batch, settings.is_f16)?;

    let (vocabulary, has_all_logits) = match graph.fact(graph.outputs[0]).dims.as_deref() {
        Some([_, length, Dim::Fixed(vocabulary @ 1..)]) => (*vocabulary as usize, !length.is(1)),
        Some([_, Dim::Fixed(vocabulary @ 1..)]) => (*vocabulary as usize, false),
        _ => {
            return Err(error!(Unsupported, "the logits must be [batch, sequence, vocabulary], of a fixed vocabulary"));
        }
    };
    if has_all_logits {
        paging::select_logits(&mut graph, &context, rows)?;
    }
    let has_masks = !paged.is_empty();
    let is_all_paged = graph.outputs.len() == 1 && !batch.lock().layers.is_empty();
    let may_batch = is_all_paged
        && has_all_logits
        && ignores_lengths(&graph, [mask, Some(past_len)], short_len.is_some() && !has_masks);
    Ok((
        graph,
        Prepared { inputs, traits: Traits { vocabulary, has_all_logits, may_batch, has_masks, short_len }, batch },
    ))
}

/// Pages each `GroupQueryAttention` whose caches no other node reads, and drops those from the inputs.
fn page_group_query_attention(model: &mut Graph, inputs: &mut Vec<Input>, positions: VariableId) {
    let reads = Vec::from_iter(model.nodes.iter().flat_map(|node| node.reads()));
    let (mut read, mut read_again) = (HashSet::new(), HashSet::new());
    read_again.extend(reads.into_iter().filter(|&id| !read.insert(id)));
    for node in &mut model.nodes {
        let Some((mut paged, pasts)) = with_paged_cache(node, positions) else { continue };
        let own = |part: usize| {
            let is_alone = !read_again.contains(&pasts[part]) && !read.contains(&node.outputs[1 + part]);
            inputs
                .iter()
                .find(|input| is_alone && input.id == pasts[part] && input.feed == Feed::Past(node.outputs[1 + part]))
        };
        if let Some((keys, _)) = own(0).zip(own(1)) {
            paged.attributes = paged.attributes.with("is_f16", keys.dtype == DType::F16);
            inputs.retain(|input| !pasts.contains(&input.id));
            *node = paged;
        }
    }
}

/// The constant of an `If` on whether the mask is longer than that.
fn find_short_len(model: &Graph, lowered: &Lowered, mask: VariableId) -> Option<usize> {
    let fact = |id: Option<VariableId>| Some(lowered.graph.fact(lowered.variables[id?.0]?));
    let length = lowered.graph.fact(mask).dims.as_ref()?.last()?;
    model.nodes.iter().filter(|node| node.op_type == "If").find_map(|choice| {
        let condition = model.nodes.iter().find(|node| {
            node.op_type == "Greater" && node.outputs.first() == choice.inputs.first().and_then(Option::as_ref)
        })?;
        let [compared, limit] = condition.inputs[..].try_into().ok()?;
        matches!(&fact(compared)?.contents, Contents::Dims(dims) if dims[..] == [length.clone()]).then_some(())?;
        Some(fact(limit)?.single()? as usize)
    })
}

/// Whether these inputs affect the logits only through attention's masks, or through the choice of rotary embeddings.
fn ignores_lengths(graph: &TypedGraph, lengths: [Option<VariableId>; 2], has_choice: bool) -> bool {
    let needed = ancestors(graph, |node, input| match &node.action {
        Action::Operator(_) => !(node.is::<PagedAttention>() && PagedAttention::MASKING_INPUTS.contains(&input)),
        _ => input > 0,
    });
    let nodes = graph.nodes().iter().filter(|node| node.outputs.iter().any(|output| needed.contains(output)));
    nodes.filter(|node| node.operator().is_none()).count() == usize::from(has_choice)
        && lengths.iter().flatten().all(|length| !needed.contains(length))
}
