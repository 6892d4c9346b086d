//! The caches of requests that have ended, kept for later prompts that start the same way.

use std::collections::VecDeque;

use crate::model::SequenceCache;

/// The latest cache is always kept. Older ones are kept while there are no more than this many, of this size in all.
const MAX_CACHES: usize = 16;
const MAX_BYTES: usize = 128 << 20;

/// Each has the tokens that it covers. The oldest comes first.
#[derive(Default)]
pub struct Prefixes(VecDeque<(Vec<u32>, SequenceCache)>);

pub fn common_len(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

impl Prefixes {
    pub fn keep(&mut self, mut tokens: Vec<u32>, cache: SequenceCache) {
        tokens.truncate(cache.len());
        if tokens.is_empty() {
            return;
        }
        self.0.retain(|(older, _)| !tokens.starts_with(older));
        self.0.push_back((tokens, cache));
        while self.0.len() > MAX_CACHES
            || (self.0.len() > 1 && self.iter().map(|(_, cache)| cache.bytes()).sum::<usize>() > MAX_BYTES)
        {
            self.evict();
        }
    }

    /// Drops the oldest. Returns whether there was one.
    pub fn evict(&mut self) -> bool {
        self.0.pop_front().is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u32], &SequenceCache)> {
        self.0.iter().map(|(tokens, cache)| (&tokens[..], cache))
    }
}
