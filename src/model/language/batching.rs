//! Finds out by trial whether several sequences can run as one row of tokens.
//!
//! For that, the graph's masks must say no more than causality and a window do, and no other node may mix tokens.

use super::runner::{LanguageModel, SequenceCache, Work};
use crate::error::Result;
use crate::ops::Masking;

/// Of the largest logit. Kernels for one row and for many round differently, and float16 models round between layers.
const TOLERANCE: f32 = 5e-3;

type ShouldStop<'a> = &'a (dyn Fn() -> bool + Sync);

impl LanguageModel {
    /// A trial that fails leaves the model running one sequence at a time, with its own masks.
    pub(super) fn try_batching(&mut self, context_len: usize, should_stop: ShouldStop) {
        let (layers, longest) = (self.layers.clone(), context_len.min(self.traits.short_len.unwrap_or(usize::MAX)));
        let can_batch = self.traits.may_batch
            && longest >= 8
            && self.find_windows(context_len, should_stop).unwrap_or(false)
            && self.keeps_sequences_apart(longest, should_stop).unwrap_or(false);
        (self.masking, self.layers) =
            if can_batch { (Masking::Causal, self.layers.clone()) } else { (Masking::FromGraph, layers) };
        self.batch.lock().layers = self.layers.clone();
    }

    /// A sliding window is the same at two lengths, and a mask in chunks is not.
    fn find_windows(&mut self, context_len: usize, should_stop: ShouldStop) -> Result<bool> {
        if !self.traits.has_masks {
            return Ok(true);
        }
        let mut found = Vec::new();
        for len in [context_len - 1, context_len] {
            self.batch.lock().layers = self.layers.clone();
            self.masking = Masking::Probe(len);
            self.run(&mut [Work { cache: &mut SequenceCache::default(), tokens: &[0], logits: 1 }], should_stop)?;
            found.push(self.batch.lock().layers.clone());
        }
        self.layers = found[1].clone();
        Ok(found[0] == found[1] && !self.batch.lock().has_other_masks)
    }

    /// Compares a sequence alone and in two parts with the same after another one, which is at the last positions.
    fn keeps_sequences_apart(&mut self, longest: usize, should_stop: ShouldStop) -> Result<bool> {
        let tokens = [3, 5, 7, 11, 13, 17].map(|step| (self.vocabulary() * step / 19) as u32);
        let ((own, other), [mut alone, mut second, mut first]) = (tokens.split_at(4), <[SequenceCache; 3]>::default());
        self.masking = Masking::FromGraph;
        self.reserve(&mut alone, own.len())?;
        self.run(&mut [Work { cache: &mut alone, tokens: &own[..3], logits: 1 }], should_stop)?;
        self.set_len(&mut alone, 3);
        let expected = self.run(&mut [Work { cache: &mut alone, tokens: own, logits: 1 }], should_stop)?;

        (self.masking, first.position_offset) = (Masking::Causal, longest - other.len());
        self.reserve(&mut first, other.len()).and(self.reserve(&mut second, own.len()))?;
        let works =
            &mut [(&mut first, other), (&mut second, own)].map(|(cache, tokens)| Work { cache, tokens, logits: 1 });
        let found = self.run(works, should_stop)?;
        let (expected, found) = (expected.as_slice::<f32>()?, &found.as_slice::<f32>()?[self.vocabulary()..]);
        let allowed = TOLERANCE * expected.iter().fold(0f32, |largest, logit| largest.max(logit.abs()));
        Ok(expected.iter().zip(found).all(|(a, b)| (a - b).abs() <= allowed))
    }
}
