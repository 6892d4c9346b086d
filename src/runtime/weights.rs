//! Loads and prepacks a model's weights in parallel, each of them once.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::graph::{Constant, Origin};
use crate::infer::{TypedGraph, TypedNode};
use crate::limits::{MAX_PACKED_FORMS, SMALL_TENSOR_BYTES};
use crate::ops::{Operator, PackedWeights, Resources, Source};
use crate::tensor::{Buffer, check_headroom};

/// A weight under 1/`SMALL_WEIGHT_RATIO` of the bytes per thread is packed by a single thread. A larger one uses all
/// threads, because it would otherwise keep the others waiting, and too many unpacked weights would be in memory at
/// once.
const SMALL_WEIGHT_RATIO: usize = 8;
/// The bytes that are packed at a time, for a weight that can be packed in chunks.
const CHUNK_BYTES: usize = 512 << 10;
/// Chunked packing costs an extra copy, which pays off only from this size and this many chunks per thread.
const MIN_CHUNKED_BYTES: usize = 16 << 20;
const MIN_CHUNKS_PER_THREAD: usize = 4;

/// One use of a weight as a node's input. The node's operator may pack it.
struct Use<'a> {
    node: &'a TypedNode,
    operator: &'a dyn Operator,
    input: usize,
}

impl Use<'_> {
    /// Whether both uses pack a constant in the same way.
    fn packs_like(&self, other: &Use) -> bool {
        self.input == other.input && self.node.has_same_operator(other.node)
    }
}

/// A node's address and input index; `None` for a graph output.
type Reader = Option<(usize, usize)>;

fn address(reader: Option<(&TypedNode, usize)>) -> Reader {
    reader.map(|(node, input)| (std::ptr::from_ref(node).addr(), input))
}

struct Weight<'a> {
    constant: &'a Constant,
    /// The first node that reads it.
    origin: Option<&'a Origin>,
    /// The distinct uses. `None` needs the weight unpacked.
    uses: Vec<Option<Use<'a>>>,
    /// The packed or unpacked form for each use.
    forms: OnceLock<Result<Vec<Source>>>,
}

#[derive(Default)]
pub struct Weights<'a> {
    weights: Vec<Weight<'a>>,
    /// Maps a constant's identity to its index in `weights`.
    indices: HashMap<usize, usize>,
    /// Maps a weight's index and a reader to an index in that weight's `uses`.
    uses: HashMap<(usize, Reader), usize>,
}

impl<'a> Weights<'a> {
    /// Loads and packs the weights of a graph and its subgraphs, which must already be pruned.
    pub fn new(graph: &'a TypedGraph, resources: Resources) -> Result<Self> {
        let mut all = Weights::default();
        all.gather(graph);
        all.prepare(Resources { budget: &resources.budget.within(&Arc::default()), ..resources });
        resources.check_cancellation()?;
        let failure = all.weights.iter().find_map(|weight| Some((weight.forms.get()?.as_ref().err()?, weight.origin)));
        match failure {
            Some((error, Some(origin))) => Err(error.clone().context(origin)),
            Some((error, None)) => Err(error.clone()),
            None => Ok(all),
        }
    }

    /// The form of `constant` that `reader` needs: packed if its operator packs it, and otherwise unchanged.
    pub fn source(&self, constant: &Constant, reader: Option<(&TypedNode, usize)>) -> Source {
        let index = self.indices[&constant.identity()];
        self.weights[index].forms()[self.uses[&(index, address(reader))]].clone()
    }

    /// The total bytes of the large constants that were already in memory and are used unpacked.
    pub fn shared_bytes(&self) -> usize {
        let is_kept = |weight: &&Weight| {
            weight.constant.loaded().is_some() && weight.forms().iter().any(|form| matches!(form, Source::Constant(_)))
        };
        let bytes = self.weights.iter().filter(is_kept).map(|weight| weight.constant.memory());
        bytes.filter(|&bytes| bytes > SMALL_TENSOR_BYTES).fold(0, usize::saturating_add)
    }

    fn gather(&mut self, graph: &'a TypedGraph) {
        for node in graph.nodes() {
            node.subgraphs().into_iter().for_each(|subgraph| self.gather(subgraph));
            for input in 0..node.own_inputs() {
                if let Some(constant) = node.input(input).and_then(|id| graph.fact(id).constant()) {
                    self.add(constant, Some((node, input)));
                }
            }
        }
        graph.outputs.iter().filter_map(|&id| graph.fact(id).constant()).for_each(|constant| self.add(constant, None));
    }

    fn add(&mut self, constant: &'a Constant, reader: Option<(&'a TypedNode, usize)>) {
        let index = *self.indices.entry(constant.identity()).or_insert(self.weights.len());
        if index == self.weights.len() {
            let origin = reader.map(|(node, _)| &*node.origin);
            self.weights.push(Weight { constant, origin, uses: Vec::new(), forms: OnceLock::new() });
        }
        self.uses.entry((index, address(reader))).or_insert_with(|| self.weights[index].add(reader.and_then(as_use)));
    }

    /// Stops at the first failure. The largest weights go first, so that later ones reuse the memory that those were
    /// read into.
    fn prepare(&self, resources: Resources) {
        let mut queue: Vec<_> = self.weights.iter().collect();
        queue.sort_by_cached_key(|weight| Reverse(weight.constant.bytes()));
        let total = queue.iter().fold(0_usize, |total, weight| total.saturating_add(weight.constant.bytes()));
        // Under a memory limit, pack one weight at a time: whether a model fits must not depend on thread timing.
        let threshold =
            if resources.budget.is_limited() { 0 } else { total / resources.parallel.threads() / SMALL_WEIGHT_RATIO };
        let (large, small) = queue.split_at(queue.partition_point(|weight| weight.constant.bytes() >= threshold));
        let prepare = |weight: &Weight, resources| weight.forms.get_or_init(|| weight.make_forms(resources)).is_ok();
        if !large.iter().all(|weight| prepare(weight, resources)) {
            return;
        }
        let next = AtomicUsize::new(0);
        let serial = Resources { parallel: resources.parallel.serial(), ..resources };
        resources.parallel.for_each(resources.parallel.threads(), &|_, _| {
            while let Some(weight) = small.get(next.fetch_add(1, Ordering::Relaxed)) {
                if !prepare(weight, serial) {
                    next.store(small.len(), Ordering::Relaxed);
                }
            }
        });
    }
}

fn as_use((node, input): (&TypedNode, usize)) -> Option<Use<'_>> {
    Some(Use { node, operator: &**node.operator()?, input })
}

impl<'a> Weight<'a> {
    /// Returns the index of this use in `uses`, and adds it if it is new.
    fn add(&mut self, wanted: Option<Use<'a>>) -> usize {
        let is_wanted = |known: &Option<Use>| match (known, &wanted) {
            (Some(known), Some(wanted)) => known.packs_like(wanted),
            _ => known.is_none() && wanted.is_none(),
        };
        match self.uses.iter().position(is_wanted) {
            Some(alike) => alike,
            None if wanted.is_some() && self.uses.len() >= MAX_PACKED_FORMS => self.add(None),
            None => {
                self.uses.push(wanted);
                self.uses.len() - 1
            }
        }
    }

    fn forms(&self) -> &[Source] {
        self.forms.get().and_then(|forms| forms.as_ref().ok()).expect("all weights are prepared")
    }

    fn make_forms(&self, resources: Resources) -> Result<Vec<Source>> {
        resources.check_cancellation()?;
        let (dtype, dims) = (self.constant.dtype(), self.constant.dims());
        let packed = |buffer| Source::Packed(Arc::new(PackedWeights { dtype, dims: dims.into(), buffer }));
        if let [Some(only)] = &self.uses[..]
            && let Some(chunks) = only.chunks(self.constant, resources)
        {
            return Ok(vec![packed(only.pack_chunks(&chunks, resources)?)]);
        }
        let tensor = self.constant.load_on(resources.parallel, resources.budget)?;
        let form = |wanted: &Option<Use>| {
            let buffer = wanted.as_ref().map(|wanted| wanted.operator.pack(wanted.input, tensor.dense(), resources));
            Ok(buffer.transpose()?.flatten().map_or_else(|| Source::Constant(tensor.clone().into()), packed))
        };
        check_headroom(2 * self.uses.len() * size_of::<Source>())?;
        self.uses.iter().map(form).collect()
    }
}

impl Use<'_> {
    /// Splits a large weight into row ranges that are read and packed separately, so that it is never in memory twice.
    fn chunks(&self, constant: &Constant, resources: Resources) -> Option<Vec<Constant>> {
        let rows = *constant.dims().first().filter(|_| constant.bytes() >= MIN_CHUNKED_BYTES)?;
        let unit = self.operator.packing_granularity(self.input, constant.dtype(), constant.dims(), resources)?;
        let step = (CHUNK_BYTES / (constant.bytes() / rows).max(1)).max(1).next_multiple_of(unit);
        let chunks = (0..rows).step_by(step).map(|first| constant.rows(first..rows.min(first + step)));
        (chunks.len() >= MIN_CHUNKS_PER_THREAD * resources.parallel.threads()).then(|| chunks.collect()).flatten()
    }

    fn pack_chunks(&self, chunks: &[Constant], resources: Resources) -> Result<Buffer> {
        let pack = |chunk: &Constant, parallel| {
            let tensor = chunk.load_on(parallel, resources.budget)?;
            let resources = Resources { parallel, ..resources };
            Result::Ok(self.operator.pack(self.input, tensor.dense(), resources)?.expect("it packs this input"))
        };
        // All chunks but the last pack to the same size, so the first and the last give the total.
        let first = pack(&chunks[0], resources.parallel)?;
        let last = pack(&chunks[chunks.len() - 1], resources.parallel)?;
        let step = first.len();
        let mut whole = Buffer::blank(step * (chunks.len() - 1) + last.len(), resources.budget)?;
        let (start, rest) = whole.bytes_mut().split_at_mut(step);
        let (middle, end) = rest.split_at_mut(rest.len() - last.len());
        start.copy_from_slice(first.bytes());
        end.copy_from_slice(last.bytes());
        drop((first, last));
        let parallel = if resources.budget.is_limited() { resources.parallel.serial() } else { resources.parallel };
        let failure = OnceLock::new();
        parallel.for_each_chunk(middle, step, &|offset, target| match pack(
            &chunks[1 + offset / step],
            parallel.serial(),
        ) {
            Ok(chunk) => target.copy_from_slice(chunk.bytes()),
            Err(error) => _ = failure.set(error),
        });
        failure.into_inner().map_or(Ok(whole), Err)
    }
}
