//! The vocabulary, which maps pieces to ids and back.

use std::ops::Range;

use super::trie::Trie;
use crate::error::{Result, ensure, error};
use crate::limits::{MAX_PIECE_BYTES, MAX_PIECES, MAX_VOCABULARY_BYTES};

/// U+2581, which stands for a space in SentencePiece's pieces.
pub const SPACE_SYMBOL: char = '▁';

#[derive(Clone, Default)]
struct Entry {
    /// The range of the piece in `strings`, including its NUL; empty for an id that the file skips.
    range: Range<u32>,
    special: bool,
    /// Whether `literal_special_tokens` keeps text from encoding to this token.
    reserved: bool,
}

pub struct Vocabulary {
    /// All the pieces, each terminated by a NUL.
    strings: String,
    entries: Vec<Entry>,
    /// The pieces of the tokenizer model.
    pub trie: Trie,
    /// The added tokens of a `tokenizer.json`.
    added: Trie,
}

impl Vocabulary {
    pub fn new(pieces: Vec<(&str, u32)>) -> Result<Self> {
        let mut vocabulary =
            Vocabulary { strings: String::new(), entries: Vec::new(), trie: Trie::new([]), added: Trie::new([]) };
        ensure!(!pieces.is_empty(), InvalidTokenizer, "the vocabulary is empty");
        pieces.iter().try_for_each(|&(piece, id)| vocabulary.set_piece(id, piece))?;
        Ok(Vocabulary { trie: Trie::new(pieces), ..vocabulary })
    }

    pub fn set_piece(&mut self, id: u32, piece: &str) -> Result<()> {
        let (id, start) = (id as usize, self.strings.len());
        ensure!(id < MAX_PIECES, LimitExceeded, "the id {id} is over the limit of {MAX_PIECES}");
        ensure!(piece.len() <= MAX_PIECE_BYTES, LimitExceeded, "piece {id} has over {MAX_PIECE_BYTES} bytes");
        ensure!(start <= MAX_VOCABULARY_BYTES, LimitExceeded, "the pieces have over {MAX_VOCABULARY_BYTES} bytes");
        self.strings.extend([piece, "\0"]);
        self.entries.resize(self.entries.len().max(id + 1), Entry::default());
        self.entries[id].range = start as u32..self.strings.len() as u32;
        Ok(())
    }

    pub fn set_added(&mut self, added: Trie) {
        self.added = added;
    }

    /// The id must already have a piece.
    pub fn mark_special(&mut self, id: u32) {
        self.entries[id as usize].special = true;
        self.entries[id as usize].reserved = true;
    }

    /// Reserves a token that may be a control token, even if the file does not mark it as special. Whitespace is never
    /// reserved. Neither is a single character without byte fallback, since it could not be encoded any other way.
    pub fn reserve_unless_plain_text(&mut self, id: u32, has_byte_fallback: bool) {
        let Some(piece) = self.piece(id.into()) else { return };
        let is_whitespace = piece.chars().all(|c| c.is_whitespace() || c == SPACE_SYMBOL);
        let is_plain = is_whitespace || (piece.chars().nth(1).is_none() && !has_byte_fallback);
        self.entries[id as usize].reserved |= !is_plain;
    }

    pub fn is_reserved(&self, id: u32) -> bool {
        self.entries.get(id as usize).is_some_and(|entry| entry.reserved)
    }

    pub fn is_special(&self, id: u32) -> bool {
        self.entries.get(id as usize).is_some_and(|entry| entry.special)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn id(&self, piece: &[u8]) -> Option<u32> {
        self.added.get(piece).or_else(|| self.trie.get(piece))
    }

    pub fn piece(&self, id: i64) -> Option<&str> {
        let Range { start, end } = self.entries.get(usize::try_from(id).ok()?)?.range;
        (start < end).then(|| &self.strings[start as usize..end as usize - 1])
    }

    pub fn checked_piece(&self, id: i64) -> Result<&str> {
        let last = self.len() as i64 - 1;
        ensure!((0..=last).contains(&id), IndexOutOfRange, "the id {id} is out of range: ids are 0 to {last}");
        self.piece(id).ok_or_else(|| error!(IndexOutOfRange, "the vocabulary skips the id {id}"))
    }

    /// The ids of `<0x00>` to `<0xFF>`.
    pub fn byte_ids(&self) -> Vec<Option<u32>> {
        (0..=u8::MAX).map(|byte| self.trie.get(format!("<0x{byte:02X}>").as_bytes())).collect()
    }
}
