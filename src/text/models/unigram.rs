//! The Unigram model: Viterbi search for the segmentation whose scores have the highest sum.

use std::hint::select_unpredictable;

use num_traits::Float;

use super::unknown::UnknownHandler;
use super::{Lookup, Token};
use crate::error::Result;
use crate::text::memory::MemoryTracker;
use crate::text::normalized::NormalizedSlice;
use crate::text::trie::ROOT;

const UNKNOWN: u32 = u32::MAX;

/// The type that scores are summed in: f32 in SentencePiece, and f64 in `tokenizers`. Rounding decides ties, so the
/// precision must match.
pub trait Score: Float + Default {
    /// How far an unknown character scores below the lowest-scoring piece.
    const UNKNOWN_PENALTY: Self;
    /// Path scores are rebased to zero when their magnitude exceeds this.
    const MAX_SUM: Self;
}

impl Score for f32 {
    const UNKNOWN_PENALTY: f32 = 10.0;
    const MAX_SUM: f32 = 1e5;
}

impl Score for f64 {
    const UNKNOWN_PENALTY: f64 = 10.0;
    const MAX_SUM: f64 = f64::INFINITY;
}

pub struct Unigram<S> {
    /// The score of each id; NaN for a piece that text never encodes to.
    pub scores: Vec<S>,
    pub min_score: S,
    pub unknown: UnknownHandler,
}

/// The best path to a byte offset in the word: its total score, and the length and id of its last piece. `len` is 0
/// until a path is found.
#[derive(Clone, Copy, Default)]
struct Path<S> {
    score: S,
    len: u32,
    id: u32,
}

#[derive(Default)]
pub struct ViterbiScratch<S> {
    paths: Vec<Path<S>>,
    /// The end offsets of the pieces on the best path, last first.
    ends: Vec<u32>,
    memory: MemoryTracker,
}

impl<S: Score> Unigram<S> {
    pub fn tokenize(
        &self,
        word: NormalizedSlice,
        lookup: Lookup,
        scratch: &mut ViterbiScratch<S>,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        let ViterbiScratch { paths, ends, memory } = scratch;
        paths.clear();
        memory.reserve(paths, word.text.len() + 1)?;
        paths.resize(word.text.len() + 1, Path::default());
        self.viterbi(word.text, lookup, paths);
        ends.clear();
        memory.reserve(ends, word.text.len())?;
        let previous_end = |&end: &u32| Some(end - paths[end as usize].len).filter(|&start| start > 0);
        ends.extend(std::iter::successors(Some(word.text.len() as u32), previous_end));
        let known = |&id: &u32| id != UNKNOWN && Some(id) != self.unknown.id;
        let pieces = ends.iter().rev().map(|&end| (end as usize, Some(paths[end as usize].id).filter(known)));
        self.unknown.push_fused(word, pieces, tokens)
    }

    fn viterbi(&self, text: &str, lookup: Lookup, paths: &mut [Path<S>]) {
        let mut furthest = 0;
        for (start, c) in text.char_indices() {
            let base_score = paths[start].score;
            if base_score.abs() > S::MAX_SUM {
                paths[start..=furthest].iter_mut().for_each(|path| path.score = path.score - base_score);
            }
            let base_score = paths[start].score;
            let mut relax = |len: usize, id: u32, score: S| {
                let best = &mut paths[start + len];
                let path = Path { score: base_score + score, len: len as u32, id };
                // This branch would be unpredictable.
                *best = select_unpredictable((best.len == 0) | (path.score > best.score), path, *best);
                furthest = furthest.max(start + len);
            };
            let mut has_single_char_piece = false;
            for (len, id) in lookup.prefixes(ROOT, &text.as_bytes()[start..]) {
                let score = self.scores[id as usize];
                if !score.is_nan() {
                    relax(len, id, score);
                    has_single_char_piece |= len == c.len_utf8();
                }
            }
            if !has_single_char_piece {
                relax(c.len_utf8(), UNKNOWN, self.min_score - S::UNKNOWN_PENALTY);
            }
        }
    }
}
