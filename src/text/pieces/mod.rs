//! Cutting a word into pieces of the vocabulary.

mod bpe;
mod unigram;

use std::ops::Range;

pub use bpe::{Bpe, Merge, Merges, ScoredBpe};
pub use unigram::Unigram;

use super::memory::Meter;
use super::prepare::{Part, Token};
use super::trie::{Node, ROOT};
use super::vocabulary::Vocabulary;
use crate::error::{Result, error};

pub enum TokenizerModel {
    /// A word is one piece.
    Whole(Unknown),
    WordPiece(WordPiece),
    Bpe(Bpe),
    ScoredBpe(ScoredBpe),
    Unigram(Unigram<f64>),
    SingleUnigram(Unigram<f32>),
}

/// Memory that is reused from word to word.
#[derive(Default)]
pub struct Scratch {
    /// For the tokens.
    pub meter: Meter,
    chain: bpe::Chain,
    lattice: unigram::Strides<f64>,
    single_lattice: unigram::Strides<f32>,
}

/// The pieces that text may become.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub vocabulary: &'a Vocabulary,
    /// No text becomes a reserved token, however it is spelled.
    pub literal: bool,
}

impl Lookup<'_> {
    #[inline]
    pub fn allows(self, id: u32) -> bool {
        !(self.literal && self.vocabulary.is_reserved(id))
    }

    #[inline]
    fn id(self, piece: &str) -> Option<u32> {
        self.vocabulary.trie.get(piece.as_bytes()).filter(|&id| self.allows(id))
    }

    #[inline]
    fn prefixes(self, from: Node, text: &[u8]) -> impl Iterator<Item = (usize, u32)> {
        self.vocabulary.trie.prefixes(from, text).filter(move |&(_, id)| self.allows(id))
    }
}

/// What stands for text that no piece spells.
pub struct Unknown {
    pub id: Option<u32>,
    /// The id of each byte; empty unless the tokenizer falls back on bytes.
    pub bytes: Vec<Option<u32>>,
}

impl Unknown {
    pub fn has_byte_fallback(&self) -> bool {
        !self.bytes.is_empty() && self.bytes.iter().all(Option::is_some)
    }

    fn byte_ids(&self, text: &str) -> Option<impl Iterator<Item = u32>> {
        let ids = text.bytes().map(|byte| self.bytes.get(usize::from(byte)).copied().flatten());
        ids.clone().all(|id| id.is_some()).then(|| ids.flatten())
    }

    fn push(&self, word: Part, range: Range<usize>, tokens: &mut Vec<Token>) -> Result<()> {
        let text = &word.text[range.clone()];
        if let Some(ids) = self.byte_ids(text) {
            tokens.extend(ids.zip(&word.spans[range]).map(|(id, &span)| Token { id, span }));
            return Ok(());
        }
        let missing = || {
            let start = &text[..text.floor_char_boundary(40)];
            error!(InvalidValue, "no piece spells {start:?}, and the tokenizer has no unknown token")
        };
        tokens.push(Token { id: self.id.ok_or_else(missing)?, span: word.span(range) });
        Ok(())
    }

    /// Pushes pieces that follow each other, each an end and an id. A run without ids is one unknown.
    fn push_fused(
        &self,
        word: Part,
        pieces: impl Iterator<Item = (usize, Option<u32>)>,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        let (mut pushed, mut start) = (0, 0);
        for (end, id) in pieces {
            if let Some(id) = id {
                if pushed < start {
                    self.push(word, pushed..start, tokens)?;
                }
                tokens.push(Token { id, span: word.span(start..end) });
                pushed = end;
            }
            start = end;
        }
        if pushed < start { self.push(word, pushed..start, tokens) } else { Ok(()) }
    }
}

/// Takes the longest piece again and again. A word that this fails on is unknown as a whole.
pub struct WordPiece {
    /// Where the prefix of pieces within a word, such as `##`, leads.
    pub continuing: Option<Node>,
    pub most_chars: usize,
    pub unknown: Unknown,
}

impl WordPiece {
    fn cut(&self, word: Part, lookup: Lookup, tokens: &mut Vec<Token>) -> Result<()> {
        let (bytes, before) = (word.text.as_bytes(), tokens.len());
        let too_long = bytes.len() > self.most_chars && word.text.chars().count() > self.most_chars;
        let (mut at, mut from) = (0, (!too_long).then_some(ROOT));
        while at < bytes.len() {
            let Some((len, id)) = from.and_then(|from| lookup.prefixes(from, &bytes[at..]).last()) else {
                tokens.truncate(before);
                return self.unknown.push(word, 0..bytes.len(), tokens);
            };
            tokens.push(Token { id, span: word.span(at..at + len) });
            (at, from) = (at + len, self.continuing);
        }
        Ok(())
    }
}

impl TokenizerModel {
    pub fn unknown(&self) -> &Unknown {
        match self {
            TokenizerModel::Whole(unknown)
            | TokenizerModel::WordPiece(WordPiece { unknown, .. })
            | TokenizerModel::Bpe(Bpe { unknown, .. })
            | TokenizerModel::ScoredBpe(ScoredBpe { unknown, .. })
            | TokenizerModel::Unigram(Unigram { unknown, .. })
            | TokenizerModel::SingleUnigram(Unigram { unknown, .. }) => unknown,
        }
    }

    /// The word is not empty.
    pub fn cut(&self, word: Part, lookup: Lookup, scratch: &mut Scratch, tokens: &mut Vec<Token>) -> Result<()> {
        // No token is shorter than a byte, except in `Bpe`.
        scratch.meter.reserve(tokens, word.text.len())?;
        match self {
            TokenizerModel::Whole(unknown) => {
                unknown.push_fused(word, [(word.text.len(), lookup.id(word.text))].into_iter(), tokens)
            }
            TokenizerModel::WordPiece(model) => model.cut(word, lookup, tokens),
            TokenizerModel::Bpe(model) => model.cut(word, lookup, &mut scratch.chain, tokens),
            TokenizerModel::ScoredBpe(model) => model.cut(word, lookup, &mut scratch.chain, tokens),
            TokenizerModel::Unigram(model) => model.cut(word, lookup, &mut scratch.lattice, tokens),
            TokenizerModel::SingleUnigram(model) => model.cut(word, lookup, &mut scratch.single_lattice, tokens),
        }
    }
}
