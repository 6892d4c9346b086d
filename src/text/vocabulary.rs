//! Pieces and their ids.

use std::ops::Range;

use super::prepare::SPACE_SYMBOL;
use super::trie::Trie;
use crate::error::{Result, ensure, error};
use crate::limits::{MAX_PIECE_BYTES, MAX_PIECES, MAX_VOCABULARY_BYTES};

#[derive(Clone, Default)]
struct Entry {
    /// Its place among the spellings, with its NUL; empty for an id that the file skips.
    spelling: Range<u32>,
    special: bool,
    /// No text becomes it with `literal_special_tokens`.
    reserved: bool,
}

pub struct Vocabulary {
    spellings: String,
    entries: Vec<Entry>,
    /// The pieces that words are cut into.
    pub trie: Trie,
    /// Those that a `tokenizer.json` adds to them.
    added: Trie,
}

impl Vocabulary {
    pub fn new(pieces: Vec<(&str, u32)>) -> Result<Self> {
        let mut vocabulary =
            Vocabulary { spellings: String::new(), entries: Vec::new(), trie: Trie::new([]), added: Trie::new([]) };
        ensure!(!pieces.is_empty(), InvalidTokenizer, "the vocabulary is empty");
        pieces.iter().try_for_each(|&(piece, id)| vocabulary.spell(id, piece))?;
        Ok(Vocabulary { trie: Trie::new(pieces), ..vocabulary })
    }

    /// Says how an id is spelled.
    pub fn spell(&mut self, id: u32, piece: &str) -> Result<()> {
        let (id, start) = (id as usize, self.spellings.len());
        ensure!(id < MAX_PIECES, LimitExceeded, "the id {id} is over the limit of {MAX_PIECES}");
        ensure!(piece.len() <= MAX_PIECE_BYTES, LimitExceeded, "piece {id} has over {MAX_PIECE_BYTES} bytes");
        ensure!(start <= MAX_VOCABULARY_BYTES, LimitExceeded, "the pieces have over {MAX_VOCABULARY_BYTES} bytes");
        self.spellings.extend([piece, "\0"]);
        self.entries.resize(self.entries.len().max(id + 1), Entry::default());
        self.entries[id].spelling = start as u32..self.spellings.len() as u32;
        Ok(())
    }

    pub fn set_added(&mut self, added: Trie) {
        self.added = added;
    }

    /// The id must have been spelled.
    pub fn mark_special(&mut self, id: u32) {
        self.entries[id as usize].special = true;
        self.entries[id as usize].reserved = true;
    }

    /// Reserves a token that may be a control token, whether or not the file marks it as special. Whitespace is none.
    /// Nor is a single character, unless byte fallback can spell it: text would have no other way to hold it.
    pub fn reserve_unless_plain(&mut self, id: u32, has_byte_fallback: bool) {
        let Some(piece) = self.piece(id.into()) else { return };
        let is_whitespace = piece.chars().all(|one| one.is_whitespace() || one == SPACE_SYMBOL);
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
        let Range { start, end } = self.entries.get(usize::try_from(id).ok()?)?.spelling;
        (start < end).then(|| &self.spellings[start as usize..end as usize - 1])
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
