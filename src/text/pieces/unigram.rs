//! The pieces whose scores have the greatest sum, by Viterbi's algorithm.

use std::hint::select_unpredictable;

use num_traits::Float;

use super::{Lookup, Unknown};
use crate::error::Result;
use crate::text::memory::Meter;
use crate::text::prepare::{Part, Token};
use crate::text::trie::ROOT;

const UNKNOWN: u32 = u32::MAX;

/// SentencePiece adds in single precision, and `tokenizers` in double. Ties fall as they round.
pub trait Score: Float + Default {
    /// How far an unknown character scores below the worst piece.
    const UNKNOWN_PENALTY: Self;
    /// Sums start again from zero when they pass this.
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
    /// By id; NaN for a piece that text never becomes.
    pub scores: Vec<S>,
    pub worst_score: S,
    pub unknown: Unknown,
}

/// The best path to a place in the word, by its last piece. None is known while `len` is 0.
#[derive(Clone, Copy, Default)]
struct Path<S> {
    score: S,
    len: u32,
    id: u32,
}

#[derive(Default)]
pub struct Strides<S> {
    paths: Vec<Path<S>>,
    ends: Vec<u32>,
    meter: Meter,
}

impl<S: Score> Unigram<S> {
    pub fn cut(&self, word: Part, lookup: Lookup, lattice: &mut Strides<S>, tokens: &mut Vec<Token>) -> Result<()> {
        let Strides { paths, ends, meter } = lattice;
        paths.clear();
        meter.reserve(paths, word.text.len() + 1)?;
        paths.resize(word.text.len() + 1, Path::default());
        self.search(word.text, lookup, paths);
        ends.clear();
        meter.reserve(ends, word.text.len())?;
        let before = |&end: &u32| Some(end - paths[end as usize].len).filter(|&start| start > 0);
        ends.extend(std::iter::successors(Some(word.text.len() as u32), before));
        let known = |&id: &u32| id != UNKNOWN && Some(id) != self.unknown.id;
        let pieces = ends.iter().rev().map(|&end| (end as usize, Some(paths[end as usize].id).filter(known)));
        self.unknown.push_fused(word, pieces, tokens)
    }

    fn search(&self, text: &str, lookup: Lookup, paths: &mut [Path<S>]) {
        let mut furthest = 0;
        for (start, next) in text.char_indices() {
            let reached = paths[start].score;
            if reached.abs() > S::MAX_SUM {
                paths[start..=furthest].iter_mut().for_each(|path| path.score = path.score - reached);
            }
            let reached = paths[start].score;
            let mut offer = |len: usize, id: u32, score: S| {
                let (best, path) = (&mut paths[start + len], Path { score: reached + score, len: len as u32, id });
                // No predictor can guess this.
                *best = select_unpredictable((best.len == 0) | (path.score > best.score), path, *best);
                furthest = furthest.max(start + len);
            };
            let mut spelled = false;
            for (len, id) in lookup.prefixes(ROOT, &text.as_bytes()[start..]) {
                let score = self.scores[id as usize];
                if !score.is_nan() {
                    offer(len, id, score);
                    spelled |= len == next.len_utf8();
                }
            }
            if !spelled {
                offer(next.len_utf8(), UNKNOWN, self.worst_score - S::UNKNOWN_PENALTY);
            }
        }
    }
}
