//! Byte-pair encoding as in a `tokenizer.json`, which lists its merges.

use std::collections::HashMap;
use std::ops::Range;

use super::merger::{Merge, Merger, Symbol};
use super::unknown::UnknownHandler;
use super::{Lookup, Token};
use crate::error::Result;
use crate::text::normalized::NormalizedSlice;

/// The merge for each pair of token ids.
pub type Merges = HashMap<(u32, u32), Merge, foldhash::fast::RandomState>;

pub struct Bpe {
    pub merges: Merges,
    /// `continuing_subword_prefix`, which goes before each character of a word but the first.
    pub prefix: String,
    /// `end_of_word_suffix`, which goes after the last character.
    pub suffix: String,
    /// Whether a word that is in the vocabulary becomes one token, without merging.
    pub ignore_merges: bool,
    pub fuse_unknown: bool,
    /// Unknown characters are dropped if there is no unknown token.
    pub unknown: UnknownHandler,
}

impl Bpe {
    pub fn tokenize(
        &self,
        word: NormalizedSlice,
        lookup: Lookup,
        merger: &mut Merger,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        if let Some(id) = self.ignore_merges.then(|| lookup.id(word.text)).flatten() {
            tokens.push(Token { id, offsets: word.offsets(0..word.text.len()) });
            return Ok(());
        }
        self.split_into_symbols(word.text, lookup, merger)?;
        // Byte fallback also encodes the prefix and the suffix, so there may be more symbols than bytes.
        merger.memory.reserve(tokens, merger.symbols.len())?;
        let merge_of = |left: &Symbol, right: &Symbol| {
            self.merges.get(&(left.id, right.id)).copied().filter(|merge| lookup.allows(merge.id))
        };
        tokens.extend(
            merger.merge_all(merge_of)?.map(|symbol| Token { id: symbol.id, offsets: word.offsets(symbol.range()) }),
        );
        Ok(())
    }

    /// Fills `merger` with the initial symbols: one for each character, or for each byte under byte fallback.
    fn split_into_symbols(&self, text: &str, lookup: Lookup, merger: &mut Merger) -> Result<()> {
        merger.symbols.clear();
        // As in `tokenizers`, an unknown token is held back until the next known character, so byte-fallback tokens can
        // overtake it.
        let mut pending_unknown: Option<Range<usize>> = None;
        let flush = |pending_unknown: Option<Range<usize>>, merger: &mut Merger| {
            self.unknown.id.zip(pending_unknown).map_or(Ok(()), |(id, range)| merger.push(id, range))
        };
        let mut affixed = String::new();
        for (start, c) in text.char_indices() {
            let range = start..start + c.len_utf8();
            let mut piece = &text[range.clone()];
            if !self.prefix.is_empty() || !self.suffix.is_empty() {
                let prefix = if start == 0 { "" } else { &self.prefix };
                affixed.clear();
                affixed.extend([prefix, piece, if range.end == text.len() { &self.suffix } else { "" }]);
                piece = &affixed;
            }
            if let Some(id) = lookup.id(piece) {
                flush(pending_unknown.take(), merger)?;
                merger.push(id, range)?;
            } else if let Some(mut ids) = self.unknown.fallback_ids(piece) {
                ids.try_for_each(|id| merger.push(id, range.clone()))?;
            } else if let Some(run) = pending_unknown.as_mut().filter(|_| self.fuse_unknown) {
                run.end = range.end;
            } else {
                flush(pending_unknown.replace(range), merger)?;
            }
        }
        flush(pending_unknown, merger)
    }
}
