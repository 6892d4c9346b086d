//! Byte-pair encoding: joining neighbours, the best pair first.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;

use super::{Lookup, Unknown};
use crate::error::Result;
use crate::text::memory::Meter;
use crate::text::prepare::{Part, Token};
use crate::text::trie::{ROOT, Trie};

/// What a pair becomes. The lowest rank goes first, and the leftmost of equals.
#[derive(Clone, Copy)]
pub struct Merge {
    pub rank: u32,
    pub id: u32,
}

pub type Merges = HashMap<(u32, u32), Merge, foldhash::fast::RandomState>;

#[derive(Clone, Copy)]
struct Symbol {
    id: u32,
    start: u32,
    end: u32,
    previous: u32,
    next: u32,
    /// With the next symbol.
    merge: Option<Merge>,
}

impl Symbol {
    fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A linked list of symbols, and a queue of merges, so that a long word costs only a logarithm more.
#[derive(Default)]
pub struct Chain {
    symbols: Vec<Symbol>,
    /// A rank in the upper half, and a place in the lower.
    queue: BinaryHeap<Reverse<u64>>,
    meter: Meter,
}

impl Chain {
    #[inline]
    fn push(&mut self, id: u32, range: Range<usize>) -> Result<()> {
        let (place, start, end) = (self.symbols.len() as u32, range.start as u32, range.end as u32);
        let symbol = Symbol { id, start, end, previous: place.wrapping_sub(1), next: place + 1, merge: None };
        self.meter.push(&mut self.symbols, symbol)
    }

    #[inline]
    fn consider(&mut self, place: u32, merge_of: impl Fn(&Symbol, &Symbol) -> Option<Merge>) {
        let Some(left) = self.symbols.get(place as usize) else { return };
        let merge = self.symbols.get(left.next as usize).and_then(|right| merge_of(left, right));
        self.symbols[place as usize].merge = merge;
        if let Some(merge) = merge {
            self.queue.push(Reverse(u64::from(merge.rank) << 32 | u64::from(place)));
        }
    }

    /// Merges all that can be, and gives the symbols that are left.
    fn merged(
        &mut self,
        merge_of: impl Fn(&Symbol, &Symbol) -> Option<Merge>,
    ) -> Result<impl Iterator<Item = &Symbol>> {
        // Each merge takes one entry, and adds two at most.
        self.meter.reserve(&mut self.queue, 2 * self.symbols.len())?;
        (0..self.symbols.len() as u32).for_each(|place| self.consider(place, &merge_of));
        while let Some(Reverse(entry)) = self.queue.pop() {
            let (rank, place) = ((entry >> 32) as u32, entry as u32);
            let left = self.symbols[place as usize];
            // An entry is stale once either of its symbols has changed.
            let Some(merge) = left.merge.filter(|merge| merge.rank == rank) else { continue };
            let right = &mut self.symbols[left.next as usize];
            right.merge = None;
            let (end, next) = (right.end, right.next);
            self.symbols[place as usize] = Symbol { id: merge.id, end, next, ..left };
            if let Some(after) = self.symbols.get_mut(next as usize) {
                after.previous = place;
            }
            self.consider(left.previous, &merge_of);
            self.consider(place, &merge_of);
        }
        let symbols = &self.symbols;
        Ok(std::iter::successors(symbols.first(), |symbol| symbols.get(symbol.next as usize)))
    }
}

/// The kind in a `tokenizer.json`, which lists its merges.
pub struct Bpe {
    pub merges: Merges,
    /// Before each character of a word but the first.
    pub prefix: String,
    /// After the last.
    pub suffix: String,
    /// A word that is a piece stays whole.
    pub whole_words: bool,
    pub fuses_unknown: bool,
    /// Without an id, unknown characters are dropped.
    pub unknown: Unknown,
}

impl Bpe {
    pub fn cut(&self, word: Part, lookup: Lookup, chain: &mut Chain, tokens: &mut Vec<Token>) -> Result<()> {
        if let Some(id) = self.whole_words.then(|| lookup.id(word.text)).flatten() {
            tokens.push(Token { id, span: word.span(0..word.text.len()) });
            return Ok(());
        }
        self.spell(word.text, lookup, chain)?;
        // Byte fallback spells the affixes too, so there may be more symbols than bytes.
        chain.meter.reserve(tokens, chain.symbols.len())?;
        let merge_of = |left: &Symbol, right: &Symbol| {
            self.merges.get(&(left.id, right.id)).copied().filter(|merge| lookup.allows(merge.id))
        };
        tokens.extend(chain.merged(merge_of)?.map(|symbol| Token { id: symbol.id, span: word.span(symbol.range()) }));
        Ok(())
    }

    /// Starts the chain with a symbol for each character.
    fn spell(&self, text: &str, lookup: Lookup, chain: &mut Chain) -> Result<()> {
        chain.symbols.clear();
        // As in `tokenizers`, an unknown waits for the next known character, while bytes pass it.
        let mut waiting: Option<Range<usize>> = None;
        let flush = |waiting: Option<Range<usize>>, chain: &mut Chain| {
            self.unknown.id.zip(waiting).map_or(Ok(()), |(id, range)| chain.push(id, range))
        };
        let mut affixed = String::new();
        for (start, next) in text.char_indices() {
            let range = start..start + next.len_utf8();
            let mut piece = &text[range.clone()];
            if !self.prefix.is_empty() || !self.suffix.is_empty() {
                let prefix = if start == 0 { "" } else { &self.prefix };
                affixed.clear();
                affixed.extend([prefix, piece, if range.end == text.len() { &self.suffix } else { "" }]);
                piece = &affixed;
            }
            if let Some(id) = lookup.id(piece) {
                flush(waiting.take(), chain)?;
                chain.push(id, range)?;
            } else if let Some(mut ids) = self.unknown.byte_ids(piece) {
                ids.try_for_each(|id| chain.push(id, range.clone()))?;
            } else if let Some(run) = waiting.as_mut().filter(|_| self.fuses_unknown) {
                run.end = range.end;
            } else {
                flush(waiting.replace(range), chain)?;
            }
        }
        flush(waiting, chain)
    }
}

/// SentencePiece's kind, where any two neighbours that spell a piece may merge, by its score.
pub struct ScoredBpe {
    /// By id; `None` for a piece that text never becomes.
    pub ranks: Vec<Option<u32>>,
    /// These are taken first, and merge with nothing.
    pub user_symbols: Trie,
    /// A piece of one character, which no piece has after any other. Nothing merges across the start of a run of them.
    pub boundary: Option<char>,
    pub unknown: Unknown,
}

/// Marks the id of a user symbol.
const FROZEN: u32 = 1 << 31;
const UNKNOWN: u32 = FROZEN - 1;

impl ScoredBpe {
    pub fn cut(&self, text: Part, lookup: Lookup, chain: &mut Chain, tokens: &mut Vec<Token>) -> Result<()> {
        let merge_into = |piece: &str| {
            let id = lookup.id(piece)?;
            Some(Merge { rank: self.ranks[id as usize]?, id })
        };
        let mut rest = text;
        while !rest.text.is_empty() {
            chain.symbols.clear();
            let (mut at, mut within_word) = (0, false);
            while let Some(next) = rest.text[at..].chars().next() {
                let is_boundary = Some(next) == self.boundary;
                if is_boundary && within_word {
                    break;
                }
                within_word = !is_boundary;
                let user_symbols = self.user_symbols.prefixes(ROOT, &rest.text.as_bytes()[at..]);
                let (len, id) = match user_symbols.filter(|&(_, id)| lookup.allows(id)).last() {
                    Some((len, id)) => (len, id | FROZEN),
                    None => {
                        let one = &rest.text[at..at + next.len_utf8()];
                        (one.len(), merge_into(one).map_or(UNKNOWN, |merge| merge.id))
                    }
                };
                chain.push(id, at..at + len)?;
                at += len;
            }
            let merge_of = |left: &Symbol, right: &Symbol| match (left.id | right.id) & FROZEN {
                0 => merge_into(&rest.text[left.start as usize..right.end as usize]),
                _ => None,
            };
            let known = |symbol: &Symbol| Some(symbol.id & !FROZEN).filter(|&id| id != UNKNOWN);
            let pieces = chain.merged(merge_of)?.map(|symbol| (symbol.end as usize, known(symbol)));
            self.unknown.push_fused(rest, pieces, tokens)?;
            rest = rest.slice(at..rest.text.len());
        }
        Ok(())
    }
}
