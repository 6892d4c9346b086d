//! Runs a prepared decoder on the new tokens of some sequences.

use std::sync::Arc;

use cameo_kernels::Isa;
use cameo_kernels::threads::ParallelContext;

use super::ports::{Feed, Input};
use super::prepare::{CacheSettings, Prepared, Traits, prepare};
use crate::error::{Result, ensure};
use crate::model::engine::Engine;
use crate::model::{ModelData, Options};
use crate::ops::{CacheLayer, KvCache, Masking, Resources, SharedBatch};
use crate::runtime::RunOptions;
use crate::tensor::{Budget, DType, Tensor, Value};

/// What a model has kept of one sequence. Cloning it is cheap.
#[derive(Clone, Default)]
pub struct SequenceCache {
    kv: KvCache,
    /// The past inputs that are not paged; empty before the first run.
    states: Vec<Value>,
    /// Whether it is made with the rotary embeddings for long sequences.
    pub is_long: bool,
    /// Added to the position of each token.
    pub(super) position_offset: usize,
}

impl SequenceCache {
    pub fn new(is_long: bool) -> Self {
        SequenceCache { is_long, ..SequenceCache::default() }
    }

    /// The tokens that it covers.
    pub fn len(&self) -> usize {
        self.kv.len()
    }

    pub fn bytes(&self) -> usize {
        let of_state = |state: &Value| state.as_tensor().map_or(0, |tensor| tensor.dtype().bytes_for(tensor.len()));
        self.kv.bytes() + self.states.iter().map(of_state).sum::<usize>()
    }
}

/// One sequence's part of a run.
pub struct Work<'a> {
    /// It must have [room](LanguageModel::reserve) for the new tokens.
    pub cache: &'a mut SequenceCache,
    /// The cached tokens, and then at least one new one.
    pub tokens: &'a [u32],
    /// Of how many of the last tokens the logits are wanted: at least 1.
    pub logits: usize,
}

pub struct LanguageModel {
    engine: Engine,
    inputs: Vec<Input>,
    initial_states: Vec<Value>,
    pub(super) traits: Traits,
    pub(super) batch: SharedBatch,
    pub(super) masking: Masking,
    pub(super) layers: Vec<CacheLayer>,
    pub(super) cache_budget: Budget,
}

impl LanguageModel {
    pub fn new(data: &ModelData, options: &Options, settings: CacheSettings, run: &RunOptions) -> Result<Self> {
        let (engine, Prepared { inputs, traits, batch }) =
            Engine::new(data, options, run, |resources| prepare(&data.document, settings, resources))?;
        let pasts = inputs.iter().filter(|input| matches!(input.feed, Feed::Past(_)));
        let initial_states = pasts.map(|input| Ok(input.initial()?.into())).collect::<Result<_>>()?;
        let layers = batch.lock().layers.clone();
        let masking = Masking::FromGraph;
        let mut model = LanguageModel {
            cache_budget: engine.budget.clone(),
            engine,
            inputs,
            initial_states,
            traits,
            batch,
            masking,
            layers,
        };
        run.run_cancellable("build", ParallelContext::default(), |parallel| {
            model.try_batching(settings.context_len, &|| parallel.is_cancelled());
            Ok(())
        })?;
        model.cache_budget =
            settings.limit.map_or_else(|| model.engine.budget.clone(), Budget::limited_to).within(&Arc::default());
        Ok(model)
    }

    pub fn vocabulary(&self) -> usize {
        self.traits.vocabulary
    }

    /// Whether a run may have several sequences. They must agree in [`SequenceCache::is_long`].
    pub fn can_batch(&self) -> bool {
        self.masking == Masking::Causal
    }

    /// Whether tokens can be tried, and taken back.
    pub fn can_draft(&self) -> bool {
        self.initial_states.is_empty() && self.traits.has_all_logits
    }

    /// Whether a prompt may be run a part at a time.
    pub fn can_chunk(&self) -> bool {
        self.has_cache() && (self.traits.short_len.is_none() || self.can_batch())
    }

    fn has_cache(&self) -> bool {
        !self.layers.is_empty() || !self.initial_states.is_empty()
    }

    /// The [`SequenceCache::is_long`] that the next token of so long a sequence needs.
    pub fn is_long(&self, len: usize) -> bool {
        self.traits.short_len.is_some_and(|short_len| len > short_len)
    }

    pub fn reserve(&self, cache: &mut SequenceCache, count: usize) -> Result<()> {
        cache.kv.reserve(&self.layers, count, &self.cache_budget)
    }

    pub fn can_rewind(&self, cache: &SequenceCache, len: usize) -> bool {
        cache.kv.can_rewind_to(&self.layers, len) && (len == cache.len() || self.initial_states.is_empty())
    }

    /// Rewinds a cache, or keeps that many tokens of those that were just run.
    pub fn set_len(&self, cache: &mut SequenceCache, len: usize) {
        cache.kv.set_len(&self.layers, len)
    }

    /// Returns the logits as float32 rows. Each cache then needs [`LanguageModel::set_len`].
    pub fn run(&mut self, works: &mut [Work], should_stop: &(dyn Fn() -> bool + Sync)) -> Result<Tensor> {
        self.engine.restart_after_fork()?;
        let inputs = self.feeds(works)?;
        let mut batch = self.batch.lock();
        batch.masking = self.masking;
        let taken = |work: &mut Work| {
            let count = work.tokens.len() - work.cache.len();
            work.cache.kv.clear_new_pages(ParallelContext::new(&self.engine.pool));
            (std::mem::take(&mut work.cache.kv), count)
        };
        batch.sequences = works.iter_mut().map(taken).collect();
        drop(batch);

        // The next token's run is about to come, so the workers are left to fall asleep by themselves.
        let mut outputs = Vec::new();
        let parallel = ParallelContext::new(&self.engine.pool).with_cancellation(should_stop);
        let resources = Resources { isa: Isa::best(), parallel, budget: &self.engine.budget };
        let outcome = self.engine.session.run(&mut inputs.into_iter(), &[], resources, &mut outputs);
        works.iter_mut().zip(self.batch.lock().sequences.drain(..)).for_each(|(work, (kv, _))| work.cache.kv = kv);
        outcome?;

        let (logits, rows) = (outputs[0].as_tensor()?, works.iter().map(|work| work.logits).sum::<usize>());
        ensure!(
            logits.len() == rows * self.vocabulary(),
            ShapeMismatch,
            "the logits are {logits:?}, for {rows} tokens"
        );
        let logits = if logits.dtype() == DType::F32 { logits.clone() } else { logits.cast(DType::F32)? };
        works[0].cache.states = outputs.split_off(1);
        Ok(logits)
    }

    fn feeds(&self, works: &[Work]) -> Result<Vec<Value>> {
        let (mut ids, mut positions, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        for Work { cache, tokens, logits } in works {
            let new = if self.has_cache() { cache.len() } else { 0 }..tokens.len();
            ids.extend(tokens[new.clone()].iter().map(|&id| i64::from(id)));
            positions.extend(new.map(|position| (position + cache.position_offset) as i64));
            rows.extend((ids.len() - logits..ids.len()).map(|row| row as i64));
        }
        let first = &works[0];
        let (past_len, mask_len) = match (self.masking, self.traits.short_len) {
            (Masking::Causal, Some(short_len)) => (0, if first.cache.is_long { short_len + 1 } else { 1 }),
            (Masking::Causal, None) => (0, ids.len()),
            (Masking::Probe(len), _) => (len - 1, len),
            (Masking::FromGraph, _) => (first.tokens.len() - ids.len(), first.tokens.len()),
        };
        let mut states = if first.cache.states.is_empty() { &self.initial_states } else { &first.cache.states }.iter();
        let feed = |input: &Input| {
            let row = match input.feed {
                Feed::Past(_) => return Ok(states.next().cloned().unwrap_or_default()),
                Feed::Ids => &ids,
                Feed::Positions => &positions,
                Feed::LogitRows => &rows,
                Feed::Mask => &vec![1; mask_len],
                Feed::PastLen => &vec![past_len as i64],
            };
            let dims = Vec::from_iter(input.dims.iter().map(|dim| dim.unwrap_or(row.len())));
            // Multimodal rotary embeddings take the positions several times.
            let mut tensor = Tensor::zeros(DType::I64, &dims, &self.engine.budget)?;
            tensor.dense_mut().stored().chunks_exact_mut(row.len()).for_each(|copy| copy.copy_from_slice(row));
            Ok(if input.dtype == DType::I64 { tensor } else { tensor.cast(input.dtype)? }.into())
        };
        self.inputs.iter().map(feed).collect()
    }
}
