//! Loading and packing a model's constants, each once, on all threads.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::graph::{Constant, Origin};
use crate::infer::{TypedGraph, TypedNode};
use crate::limits::{MAX_PACKED_FORMS, SMALL_TENSOR_BYTES};
use crate::ops::{Operator, PackedWeights, Resources, Source};
use crate::tensor::{Buffer, expect_room};

/// A weight that has under this share of a thread's bytes is left to one thread. Larger ones would
/// keep the others waiting, and hold too much memory at once in their unpacked form.
const SMALL_SHARE: usize = 8;
/// The bytes of a weight that are packed at a time, where it can be packed in pieces.
const PIECE: usize = 512 << 10;
/// The bytes of a weight, and its pieces for each thread, that make this worth their copying.
const MIN_IN_PIECES: usize = 16 << 20;
const MIN_PIECES: usize = 4;

/// One input of a node, whose operator may pack it.
struct Use<'a> {
    node: &'a TypedNode,
    operator: &'a dyn Operator,
    input: usize,
}

impl Use<'_> {
    /// Compares everything that decides how a constant is packed.
    fn is_like(&self, other: &Use) -> bool {
        self.input == other.input && self.node.has_same_operator(other.node)
    }
}

/// A node, by its address, and one of its inputs; `None` for an output of a graph.
type Reader = Option<(usize, usize)>;

fn address(reader: Option<(&TypedNode, usize)>) -> Reader {
    reader.map(|(node, input)| (std::ptr::from_ref(node).addr(), input))
}

struct Weight<'a> {
    constant: &'a Constant,
    /// The first node that reads it.
    origin: Option<&'a Origin>,
    /// Those of its uses that differ. `None` takes it as it is.
    uses: Vec<Option<Use<'a>>>,
    /// One for each use.
    forms: OnceLock<Result<Vec<Source>>>,
}

#[derive(Default)]
pub struct Weights<'a> {
    weights: Vec<Weight<'a>>,
    /// By the constant's identity.
    places: HashMap<usize, usize>,
    /// By a weight's place and its reader, which of its uses that is.
    uses: HashMap<(usize, Reader), usize>,
}

impl<'a> Weights<'a> {
    /// Those of a graph and its subgraphs, which have only the nodes that they need.
    pub fn new(graph: &'a TypedGraph, resources: Resources) -> Result<Self> {
        let mut all = Weights::default();
        all.gather(graph);
        all.prepare(Resources { budget: &resources.budget.within(&Arc::default()), ..resources });
        resources.check_cancellation()?;
        let failure = all.weights.iter().find_map(|weight| Some((weight.forms.get()?.as_ref().err()?, weight.origin)));
        match failure {
            Some((error, Some(origin))) => Err(error.clone().within(origin)),
            Some((error, None)) => Err(error.clone()),
            None => Ok(all),
        }
    }

    /// A constant as it is, or in the form that an input of a node runs fastest with.
    pub fn source(&self, constant: &Constant, reader: Option<(&TypedNode, usize)>) -> Source {
        let place = self.places[&constant.identity()];
        self.weights[place].forms()[self.uses[&(place, address(reader))]].clone()
    }

    /// The bytes of the large constants that were in memory before, and are kept as they are.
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
        let place = *self.places.entry(constant.identity()).or_insert(self.weights.len());
        if place == self.weights.len() {
            let origin = reader.map(|(node, _)| &*node.origin);
            self.weights.push(Weight { constant, origin, uses: Vec::new(), forms: OnceLock::new() });
        }
        self.uses.entry((place, address(reader))).or_insert_with(|| self.weights[place].add(reader.and_then(as_use)));
    }

    /// Stops at the first failure. The largest come first, so that the later ones fill the memory
    /// that those were read into.
    fn prepare(&self, resources: Resources) {
        let mut queue: Vec<_> = self.weights.iter().collect();
        queue.sort_by_cached_key(|weight| Reverse(weight.constant.bytes()));
        let total = queue.iter().fold(0_usize, |total, weight| total.saturating_add(weight.constant.bytes()));
        // Whether a model fits a limit must not depend on how its threads meet.
        let small = if resources.budget.is_limited() { 0 } else { total / resources.parallel.threads() / SMALL_SHARE };
        let (shared, apart) = queue.split_at(queue.partition_point(|weight| weight.constant.bytes() >= small));
        let prepare = |weight: &Weight, resources| weight.forms.get_or_init(|| weight.make_forms(resources)).is_ok();
        if shared.iter().all(|weight| prepare(weight, resources)) {
            let (next, alone) = (AtomicUsize::new(0), Resources { parallel: resources.parallel.serial(), ..resources });
            resources.parallel.for_each(resources.parallel.threads(), &|_, _| {
                while let Some(weight) = apart.get(next.fetch_add(1, Ordering::Relaxed)) {
                    if !prepare(weight, alone) {
                        next.store(apart.len(), Ordering::Relaxed);
                    }
                }
            });
        }
    }
}

fn as_use((node, input): (&TypedNode, usize)) -> Option<Use<'_>> {
    Some(Use { node, operator: &**node.operator()?, input })
}

impl<'a> Weight<'a> {
    /// Returns which of its uses this one is.
    fn add(&mut self, wanted: Option<Use<'a>>) -> usize {
        let is_wanted = |known: &Option<Use>| match (known, &wanted) {
            (Some(known), Some(wanted)) => known.is_like(wanted),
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
            && let Some(pieces) = only.pieces(self.constant, resources)
        {
            return Ok(vec![packed(only.pack_pieces(&pieces, resources)?)]);
        }
        let tensor = self.constant.load_on(resources.parallel, resources.budget)?;
        let form = |wanted: &Option<Use>| {
            let buffer = wanted.as_ref().map(|wanted| wanted.operator.pack(wanted.input, tensor.dense(), resources));
            Ok(buffer.transpose()?.flatten().map_or_else(|| Source::Constant(tensor.clone().into()), packed))
        };
        expect_room(2 * self.uses.len() * size_of::<Source>())?;
        self.uses.iter().map(form).collect()
    }
}

impl Use<'_> {
    /// The runs of rows in which a large weight can be read and packed, so that it is never in memory twice.
    fn pieces(&self, constant: &Constant, resources: Resources) -> Option<Vec<Constant>> {
        let rows = *constant.dims().first().filter(|_| constant.bytes() >= MIN_IN_PIECES)?;
        let unit = self.operator.rows_packed_apart(self.input, constant.dtype(), constant.dims(), resources)?;
        let step = (PIECE / (constant.bytes() / rows).max(1)).max(1).next_multiple_of(unit);
        let pieces = (0..rows).step_by(step).map(|first| constant.rows(first..rows.min(first + step)));
        (pieces.len() >= MIN_PIECES * resources.parallel.threads()).then(|| pieces.collect()).flatten()
    }

    fn pack_pieces(&self, pieces: &[Constant], resources: Resources) -> Result<Buffer> {
        let pack = |piece: &Constant, parallel| {
            let (tensor, resources) = (piece.load_on(parallel, resources.budget)?, Resources { parallel, ..resources });
            Result::Ok(self.operator.pack(self.input, tensor.dense(), resources)?.expect("it packs this input"))
        };
        // The two ends tell the length of the whole.
        let (first, last) =
            (pack(&pieces[0], resources.parallel)?, pack(&pieces[pieces.len() - 1], resources.parallel)?);
        let (step, failure) = (first.len(), OnceLock::new());
        let mut whole = Buffer::blank(step * (pieces.len() - 1) + last.len(), resources.budget)?;
        let (start, rest) = whole.bytes_mut().split_at_mut(step);
        let (middle, end) = rest.split_at_mut(rest.len() - last.len());
        start.copy_from_slice(first.bytes());
        end.copy_from_slice(last.bytes());
        drop((first, last));
        let parallel = if resources.budget.is_limited() { resources.parallel.serial() } else { resources.parallel };
        parallel.for_each_chunk(middle, step, &|at, target| match pack(&pieces[1 + at / step], parallel.serial()) {
            Ok(piece) => target.copy_from_slice(piece.bytes()),
            Err(error) => _ = failure.set(error),
        });
        failure.into_inner().map_or(Ok(whole), Err)
    }
}
