//! The pieces whose scores have the greatest sum, by Viterbi's algorithm.

use super::{Lookup, Unknown};
use crate::error::Result;
use crate::text::prepare::{Part, Token};
use crate::text::trie::ROOT;

/// How far an unknown character scores below the worst piece.
const UNKNOWN_PENALTY: f64 = 10.0;

/// SentencePiece starts its sums again from zero when they pass this.
const LARGEST_SINGLE_SUM: f64 = 1e5;

const UNKNOWN: u32 = u32::MAX;

pub struct Unigram {
    /// By id; NaN for a piece that text never becomes.
    pub scores: Vec<f64>,
    pub worst_score: f64,
    /// SentencePiece adds in single precision, and `tokenizers` in double. Ties fall as they round.
    pub single_precision: bool,
    pub unknown: Unknown,
}

/// The best path to a place in the word, by its last piece. None is known while `len` is 0.
#[derive(Clone, Copy, Default)]
struct Path {
    score: f64,
    len: u32,
    id: u32,
}

#[derive(Default)]
pub struct Lattice {
    paths: Vec<Path>,
    ends: Vec<u32>,
}

impl Unigram {
    pub fn cut(&self, word: Part, lookup: Lookup, lattice: &mut Lattice, tokens: &mut Vec<Token>) -> Result<()> {
        let Lattice { paths, ends } = lattice;
        paths.clear();
        paths.resize(word.text.len() + 1, Path::default());
        match self.single_precision {
            true => self.search::<true>(word.text, lookup, paths),
            false => self.search::<false>(word.text, lookup, paths),
        }
        ends.clear();
        let before = |&end: &u32| Some(end - paths[end as usize].len).filter(|&start| start > 0);
        ends.extend(std::iter::successors(Some(word.text.len() as u32), before));
        let known = |&id: &u32| id != UNKNOWN && Some(id) != self.unknown.id;
        let pieces = ends.iter().rev().map(|&end| (end as usize, Some(paths[end as usize].id).filter(known)));
        self.unknown.push_fused(word, pieces, tokens)
    }

    fn search<const SINGLE: bool>(&self, text: &str, lookup: Lookup, paths: &mut [Path]) {
        let round = |score: f64| if SINGLE { f64::from(score as f32) } else { score };
        let unknown_score = round(self.worst_score - UNKNOWN_PENALTY);
        let mut furthest = 0;
        for (start, next) in text.char_indices() {
            let reached = paths[start].score;
            if SINGLE && reached.abs() > LARGEST_SINGLE_SUM {
                paths[start..=furthest].iter_mut().for_each(|path| path.score = round(path.score - reached));
            }
            let reached = paths[start].score;
            let mut offer = |len: usize, id: u32, score: f64| {
                let (best, score) = (&mut paths[start + len], round(reached + score));
                if best.len == 0 || score > best.score {
                    *best = Path { score, len: len as u32, id };
                }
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
                offer(next.len_utf8(), UNKNOWN, unknown_score);
            }
        }
    }
}
