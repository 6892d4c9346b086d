//! Chooses the tokens of each step, finds memory for them, and runs them.

use super::draft::draft;
use super::prefixes::{Prefixes, common_len};
use super::sequence::Sequence;
use crate::error::Result;
use crate::model::{LanguageModel, SequenceCache, Work};

/// The tokens of prompts in one step. More would keep the other requests waiting, and no longer fit the processor's cache.
const CHUNK_TOKENS: usize = 256;
/// A request with no more than this to run is generating, and joins every step.
const FEW_TOKENS: usize = 16;
/// The most tokens of a step. Each generating request needs a row of logits.
const MAX_STEP_TOKENS: usize = 512;
/// Drafting pays only while a step has so few tokens that its time goes to reading the weights.
const MAX_DRAFTING_STEP: usize = 24;

pub struct Scheduler {
    model: LanguageModel,
    /// In the order of their arrival, which is that of their claim to memory.
    pub sequences: Vec<Sequence>,
    prefixes: Prefixes,
    context_len: usize,
    steps: u64,
    logits: Vec<f32>,
}

/// One sequence's part of a step.
struct Part {
    sequence: usize,
    /// The length of its tokens that are cached after the step, without the draft.
    end: usize,
    draft: Vec<u32>,
}

impl Scheduler {
    pub fn new(model: LanguageModel, context_len: usize) -> Self {
        Scheduler {
            model,
            sequences: Vec::new(),
            prefixes: Prefixes::default(),
            context_len,
            steps: 0,
            logits: Vec::new(),
        }
    }

    /// Removes the sequences for which `has_ended` holds, and keeps their caches for later prompts.
    pub fn remove(&mut self, mut has_ended: impl FnMut(&mut Sequence) -> bool) {
        let count = self.sequences.len();
        for Sequence { tokens, progress, .. } in self.sequences.extract_if(.., |sequence| has_ended(sequence)) {
            self.prefixes.keep(tokens, progress.cache);
        }
        if self.sequences.len() < count {
            self.sequences.iter_mut().for_each(|sequence| sequence.progress.is_waiting = false);
        }
    }

    /// Runs one step. `should_stop` interrupts it only if the sequence `caller` is alone in it.
    pub fn step(&mut self, caller: u64, should_stop: &(dyn Fn() -> bool + Sync)) {
        self.steps += 1;
        let parts = self.choose_parts();
        let is_alone = matches!(&parts[..], [only] if self.sequences[only.sequence].id == caller);
        if parts.len() > 1 && self.run(&parts, &|| false).is_ok() {
            return;
        }
        // After a failure, each is tried alone, so that only those that cause it fail.
        for part in parts {
            if let Err(error) = self.run(std::slice::from_ref(&part), if is_alone { should_stop } else { &|| false }) {
                self.sequences[part.sequence].progress.outcome = Some(Err(error));
            }
        }
    }

    fn choose_parts(&mut self) -> Vec<Part> {
        let is_ready = |sequence: &Sequence| !sequence.progress.is_paused && !sequence.progress.is_waiting;
        if !self.sequences.iter().any(is_ready) {
            self.sequences.iter_mut().for_each(|sequence| sequence.progress.is_waiting = false);
        }
        let ready = Vec::from_iter((0..self.sequences.len()).filter(|&index| is_ready(&self.sequences[index])));
        // Those that cannot run together take turns.
        let Some(first) = ready.iter().copied().min_by_key(|&index| self.sequences[index].progress.last_step) else {
            return Vec::new();
        };
        let is_long = |scheduler: &Self, index: usize| scheduler.model.is_long(scheduler.sequences[index].tokens.len());
        let joins =
            |&index: &usize| index == first || (self.model.can_batch() && is_long(self, index) == is_long(self, first));
        let joining = Vec::from_iter(ready.into_iter().filter(joins));
        let max_draft = (MAX_DRAFTING_STEP / joining.len()).saturating_sub(1);
        let (mut parts, mut left) = (Vec::<Part>::new(), MAX_STEP_TOKENS.min(self.context_len));
        let mut chunk = if self.model.can_chunk() { CHUNK_TOKENS } else { usize::MAX };
        // All before any reserves a page, which must then stay its own until the step has run.
        joining.iter().for_each(|&index| self.share_prefix(index));
        for index in joining {
            if left == 0 || self.sequences[index].progress.is_waiting {
                continue;
            }
            let sequence = &self.sequences[index];
            let (cached, pending) = (sequence.progress.cache.len(), sequence.pending());
            let is_computed_by =
                |part: &Part| common_len(&self.sequences[part.sequence].tokens, &sequence.tokens) > cached + FEW_TOKENS;
            let count = match pending {
                _ if !self.model.can_chunk() => pending,
                ..=FEW_TOKENS => pending.min(left),
                _ if chunk == 0 || parts.iter().any(is_computed_by) => continue,
                _ => pending.min(chunk).min(left),
            };
            let room = if count == pending { left.saturating_sub(count).min(max_draft) } else { 0 };
            let part = Part { sequence: index, end: cached + count, draft: self.draft(sequence, room) };
            if self.reserve(index, count + part.draft.len()) {
                left = left.saturating_sub(count + part.draft.len());
                chunk -= if pending > FEW_TOKENS { count } else { 0 };
                self.sequences[index].progress.last_step = self.steps;
                parts.push(part);
            }
        }
        parts
    }

    fn draft(&self, sequence: &Sequence, room: usize) -> Vec<u32> {
        let len = sequence.tokens.len();
        let max_len = room.min(sequence.draft_tokens).min(sequence.max_len - len - 1);
        let is_allowed = self.model.can_draft() && self.model.is_long(len + max_len) == self.model.is_long(len);
        draft(&sequence.tokens, if is_allowed { max_len } else { 0 })
    }

    /// Gives a sequence the cache of any other that covers more of its tokens than its own does.
    fn share_prefix(&mut self, index: usize) {
        let (model, is_long) = (&self.model, self.model.is_long(self.sequences[index].tokens.len()));
        if self.sequences[index].progress.cache.is_long != is_long {
            self.sequences[index].progress.cache = SequenceCache::new(is_long);
        }
        let sequence = &self.sequences[index];
        if sequence.pending() == 1 {
            return;
        }
        let others = self
            .sequences
            .iter()
            .map(|other| (other.cached_tokens(), &other.progress.cache))
            .chain(self.prefixes.iter());
        let offers =
            others.map(|(tokens, cache)| (common_len(tokens, &sequence.tokens[..sequence.tokens.len() - 1]), cache));
        let is_better = |&(len, cache): &(usize, &SequenceCache)| {
            len > sequence.progress.cache.len() && cache.is_long == is_long && model.can_rewind(cache, len)
        };
        if let Some((len, cache)) = offers.filter(is_better).max_by_key(|&(len, _)| len) {
            let mut cache = cache.clone();
            model.set_len(&mut cache, len);
            self.sequences[index].progress.cache = cache;
        }
    }

    /// Finds room in the cache. It takes that of ended requests, and then that of paused or later ones, which will
    /// compute their tokens again. Failing that, the sequence waits for earlier ones, or fails if there are none.
    fn reserve(&mut self, index: usize, count: usize) -> bool {
        while let Err(error) = self.model.reserve(&mut self.sequences[index].progress.cache, count) {
            if self.prefixes.evict() {
                continue;
            }
            let holders = || {
                (0..self.sequences.len())
                    .filter(|&other| other != index && self.sequences[other].progress.cache.bytes() > 0)
            };
            let victim = holders().find(|&other| self.sequences[other].progress.is_paused).or(holders().next_back());
            let yielding =
                victim.filter(|&other| other > index || self.sequences[other].progress.is_paused).unwrap_or(index);
            let progress = &mut self.sequences[yielding].progress;
            (progress.cache, progress.is_waiting) = (SequenceCache::default(), true);
            if victim.is_none() {
                progress.outcome = Some(Err(error.context("the KV cache")));
            }
            if yielding == index {
                return false;
            }
        }
        true
    }

    fn run(&mut self, parts: &[Part], should_stop: &(dyn Fn() -> bool + Sync)) -> Result<()> {
        let tokens = Vec::from_iter(
            parts.iter().map(|part| [&self.sequences[part.sequence].tokens[..part.end], &part.draft].concat()),
        );
        let mut chosen = Vec::from_iter(
            self.sequences.iter_mut().enumerate().filter(|(index, _)| parts.iter().any(|part| part.sequence == *index)),
        );
        let works = chosen.iter_mut().zip(parts).zip(&tokens);
        let mut works = Vec::from_iter(works.map(|(((_, sequence), part), tokens)| Work {
            cache: &mut sequence.progress.cache,
            tokens,
            logits: 1 + part.draft.len(),
        }));
        let logits = self.model.run(&mut works, should_stop)?;
        let mut rows = logits.as_slice::<f32>()?.chunks_exact(self.model.vocabulary());
        for ((_, sequence), Part { end, draft, .. }) in chosen.into_iter().zip(parts) {
            let own = Vec::from_iter(rows.by_ref().take(1 + draft.len()));
            let is_at_end = *end == sequence.tokens.len();
            let accepted = if is_at_end { sequence.advance(draft, own.into_iter(), &mut self.logits) } else { Ok(0) };
            let accepted = accepted.map_err(|error| sequence.progress.outcome = Some(Err(error))).unwrap_or(0);
            self.model.set_len(&mut sequence.progress.cache, end + accepted);
        }
        Ok(())
    }
}
