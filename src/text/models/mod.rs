//! Tokenizer models, which split a word into tokens of the vocabulary.

mod bpe;
mod merger;
mod sentencepiece_bpe;
mod unigram;
mod unknown;
mod wordpiece;

pub use bpe::{Bpe, Merges};
pub use merger::Merge;
pub use sentencepiece_bpe::SentencePieceBpe;
pub use unigram::Unigram;
pub use unknown::UnknownHandler;
pub use wordpiece::WordPiece;

use super::memory::MemoryTracker;
use super::normalized::{NormalizedSlice, Offsets};
use super::trie::Node;
use super::vocabulary::Vocabulary;
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Token {
    pub id: u32,
    pub offsets: Offsets,
}

pub enum TokenizerModel {
    /// Each word is one token.
    WordLevel(UnknownHandler),
    WordPiece(WordPiece),
    Bpe(Bpe),
    SentencePieceBpe(SentencePieceBpe),
    Unigram(Unigram<f64>),
    SentencePieceUnigram(Unigram<f32>),
}

/// Memory that is reused from word to word.
#[derive(Default)]
pub struct Scratch {
    /// Tracks the growth of the output tokens.
    pub memory: MemoryTracker,
    merger: merger::Merger,
    viterbi_f64: unigram::ViterbiScratch<f64>,
    viterbi_f32: unigram::ViterbiScratch<f32>,
}

/// The vocabulary as a model sees it, which hides the reserved tokens under `literal_special_tokens`.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub vocabulary: &'a Vocabulary,
    pub literal_special_tokens: bool,
}

impl Lookup<'_> {
    #[inline]
    pub fn allows(self, id: u32) -> bool {
        !(self.literal_special_tokens && self.vocabulary.is_reserved(id))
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

impl TokenizerModel {
    pub fn unknown(&self) -> &UnknownHandler {
        match self {
            TokenizerModel::WordLevel(unknown)
            | TokenizerModel::WordPiece(WordPiece { unknown, .. })
            | TokenizerModel::Bpe(Bpe { unknown, .. })
            | TokenizerModel::SentencePieceBpe(SentencePieceBpe { unknown, .. })
            | TokenizerModel::Unigram(Unigram { unknown, .. })
            | TokenizerModel::SentencePieceUnigram(Unigram { unknown, .. }) => unknown,
        }
    }

    /// Appends the tokens of `word`, which must not be empty.
    pub fn tokenize(
        &self,
        word: NormalizedSlice,
        lookup: Lookup,
        scratch: &mut Scratch,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        // A word has at most one token for each byte, except in `Bpe`, which reserves more itself.
        scratch.memory.reserve(tokens, word.text.len())?;
        match self {
            TokenizerModel::WordLevel(unknown) => {
                unknown.push_fused(word, [(word.text.len(), lookup.id(word.text))].into_iter(), tokens)
            }
            TokenizerModel::WordPiece(model) => model.tokenize(word, lookup, tokens),
            TokenizerModel::Bpe(model) => model.tokenize(word, lookup, &mut scratch.merger, tokens),
            TokenizerModel::SentencePieceBpe(model) => model.tokenize(word, lookup, &mut scratch.merger, tokens),
            TokenizerModel::Unigram(model) => model.tokenize(word, lookup, &mut scratch.viterbi_f64, tokens),
            TokenizerModel::SentencePieceUnigram(model) => {
                model.tokenize(word, lookup, &mut scratch.viterbi_f32, tokens)
            }
        }
    }
}
