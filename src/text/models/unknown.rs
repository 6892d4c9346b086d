//! Text that is not in the vocabulary, which becomes byte-fallback tokens or the unknown token.

use std::ops::Range;

use super::Token;
use crate::error::{Result, error};
use crate::text::normalized::NormalizedSlice;

pub struct UnknownHandler {
    /// The id of the unknown token, if there is one.
    pub id: Option<u32>,
    /// The id of the token for each byte value; empty without byte fallback.
    pub byte_ids: Vec<Option<u32>>,
}

impl UnknownHandler {
    pub fn has_byte_fallback(&self) -> bool {
        !self.byte_ids.is_empty() && self.byte_ids.iter().all(Option::is_some)
    }

    /// The byte-fallback tokens for `text`, if the vocabulary has all of them.
    pub(super) fn fallback_ids(&self, text: &str) -> Option<impl Iterator<Item = u32>> {
        let ids = text.bytes().map(|byte| self.byte_ids.get(usize::from(byte)).copied().flatten());
        ids.clone().all(|id| id.is_some()).then(|| ids.flatten())
    }

    /// Appends the tokens for an unknown `range` of `word`.
    pub(super) fn push(&self, word: NormalizedSlice, range: Range<usize>, tokens: &mut Vec<Token>) -> Result<()> {
        let text = &word.text[range.clone()];
        if let Some(ids) = self.fallback_ids(text) {
            tokens.extend(ids.zip(&word.alignments[range]).map(|(id, &offsets)| Token { id, offsets }));
            return Ok(());
        }
        let missing = || {
            let start = &text[..text.floor_char_boundary(40)];
            error!(InvalidValue, "no piece spells {start:?}, and the tokenizer has no unknown token")
        };
        tokens.push(Token { id: self.id.ok_or_else(missing)?, offsets: word.offsets(range) });
        Ok(())
    }

    /// Appends consecutive pieces of `word`, each given as its end offset and its id. A run of pieces without ids is
    /// fused into one unknown range.
    pub(super) fn push_fused(
        &self,
        word: NormalizedSlice,
        pieces: impl Iterator<Item = (usize, Option<u32>)>,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        let (mut pushed, mut start) = (0, 0);
        for (end, id) in pieces {
            if let Some(id) = id {
                if pushed < start {
                    self.push(word, pushed..start, tokens)?;
                }
                tokens.push(Token { id, offsets: word.offsets(start..end) });
                pushed = end;
            }
            start = end;
        }
        if pushed < start { self.push(word, pushed..start, tokens) } else { Ok(()) }
    }
}
