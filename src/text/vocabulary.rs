//! Pieces and their ids.

use std::ops::Range;

use super::trie::Trie;
use crate::error::{Result, ensure, error};
use crate::limits::{MOST_PIECE_BYTES, MOST_PIECES, MOST_VOCABULARY_BYTES};

#[derive(Clone, Default)]
struct Entry {
    /// Its place among the spellings, with its NUL; empty for an id that the file skips.
    spelling: Range<u32>,
    special: bool,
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
        ensure!(id < MOST_PIECES, LimitExceeded, "the id {id} is over the limit of {MOST_PIECES}");
        ensure!(piece.len() <= MOST_PIECE_BYTES, LimitExceeded, "piece {id} has over {MOST_PIECE_BYTES} bytes");
        ensure!(start <= MOST_VOCABULARY_BYTES, LimitExceeded, "the pieces have over {MOST_VOCABULARY_BYTES} bytes");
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

    pub fn checked_piece(&self, id: i64) -> Result<&str> {
        let entry = usize::try_from(id).ok().and_then(|id| self.entries.get(id));
        let Range { start, end } = entry
            .map(|entry| entry.spelling.clone())
            .ok_or_else(|| error!(IndexOutOfRange, "the id {id} is out of range: ids are 0 to {}", self.len() - 1))?;
        ensure!(start < end, IndexOutOfRange, "the vocabulary skips the id {id}");
        Ok(&self.spellings[start as usize..end as usize - 1])
    }

    /// The ids of `<0x00>` to `<0xFF>`.
    pub fn byte_ids(&self) -> Vec<Option<u32>> {
        (0..=u8::MAX).map(|byte| self.trie.get(format!("<0x{byte:02X}>").as_bytes())).collect()
    }
}
