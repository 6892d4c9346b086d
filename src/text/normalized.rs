//! Normalized text that keeps the alignment of each byte with the original text, for token offsets.

use std::hint::select_unpredictable;
use std::iter::repeat_n;
use std::ops::Range;

use super::memory::MemoryTracker;
use crate::error::{Error, Result, ensure};
use crate::limits::MAX_TEXT_GROWTH;

/// A byte range in the original text.
#[derive(Clone, Copy, Default)]
pub struct Offsets {
    pub start: u32,
    pub end: u32,
}

/// A borrowed part of a [`NormalizedString`].
#[derive(Clone, Copy)]
pub struct NormalizedSlice<'a> {
    pub text: &'a str,
    /// The original offsets of each byte of `text`.
    pub alignments: &'a [Offsets],
}

impl<'a> NormalizedSlice<'a> {
    #[inline]
    pub fn slice(self, range: Range<usize>) -> NormalizedSlice<'a> {
        NormalizedSlice { text: &self.text[range.clone()], alignments: &self.alignments[range] }
    }

    /// The original offsets of `range`, which must not be empty.
    #[inline]
    pub fn offsets(self, range: Range<usize>) -> Offsets {
        Offsets { start: self.alignments[range.start].start, end: self.alignments[range.end - 1].end }
    }

    pub fn chars(self) -> impl Iterator<Item = (char, Offsets)> {
        self.text.char_indices().map(move |(at, c)| (c, self.alignments[at]))
    }
}

/// The output buffer of a normalizer. Once a write exceeds `max_len` or the memory limit, all further writes are
/// dropped, and [`NormalizedString::check`] returns the error.
#[derive(Default)]
pub struct NormalizedString {
    text: String,
    alignments: Vec<Offsets>,
    max_len: usize,
    /// The length up to which a write needs no further check.
    reserved: usize,
    memory: MemoryTracker,
    error: Option<Error>,
}

impl NormalizedString {
    pub fn reset(&mut self, expected_len: usize, max_len: usize) {
        self.truncate(0);
        self.max_len = max_len;
        self.reserved = self.reserved.min(max_len);
        self.error = None;
        self.make_room(expected_len.min(max_len));
    }

    #[inline]
    fn make_room(&mut self, more: usize) -> bool {
        self.text.len() + more <= self.reserved || self.grow(more)
    }

    #[cold]
    fn grow(&mut self, more: usize) -> bool {
        if self.error.is_none() {
            self.error = self.reserve(more).err();
        }
        let capacity = self.text.capacity().min(self.alignments.capacity());
        self.reserved = if self.has_failed() { 0 } else { capacity.min(self.max_len) };
        !self.has_failed()
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        let fits = self.text.len() + more <= self.max_len;
        ensure!(fits, LimitExceeded, "normalizing writes over {MAX_TEXT_GROWTH} times the text's length");
        self.memory.reserve(&mut self.text, more)?;
        self.memory.reserve(&mut self.alignments, more)
    }

    /// Fails if a write was dropped.
    #[inline]
    pub fn check(&mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Replaces the contents with the original text, with U+FFFD for each byte that is not valid UTF-8.
    pub fn set_original(&mut self, bytes: &[u8]) -> Result<()> {
        self.reset(bytes.len(), usize::MAX);
        let mut at = 0;
        for chunk in bytes.utf8_chunks() {
            if !self.make_room(chunk.valid().len()) {
                break;
            }
            self.text += chunk.valid();
            // A character's first byte gives its length, and the continuation bytes get the same offsets.
            let mut offsets = Offsets::default();
            self.alignments.extend(chunk.valid().bytes().zip(at..).map(|(byte, start): (u8, u32)| {
                let of_char = Offsets { start, end: start + byte.leading_ones().max(1) };
                offsets = select_unpredictable(byte.leading_ones() == 1, offsets, of_char);
                offsets
            }));
            at += chunk.valid().len() as u32;
            for _ in chunk.invalid() {
                self.push(char::REPLACEMENT_CHARACTER, Offsets { start: at, end: at + 1 });
                at += 1;
            }
        }
        self.check()
    }

    pub fn as_slice(&self) -> NormalizedSlice<'_> {
        NormalizedSlice { text: &self.text, alignments: &self.alignments }
    }

    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    pub fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        self.alignments.truncate(len);
    }

    #[inline]
    pub fn push(&mut self, c: char, offsets: Offsets) {
        if self.make_room(c.len_utf8()) {
            self.text.push(c);
            (0..c.len_utf8()).for_each(|_| self.alignments.push(offsets));
        }
    }

    pub fn push_str(&mut self, text: &str, offsets: Offsets) {
        if self.make_room(text.len()) {
            self.text += text;
            self.alignments.extend(repeat_n(offsets, text.len()));
        }
    }

    #[inline]
    pub fn push_slice(&mut self, slice: NormalizedSlice) {
        if self.make_room(slice.text.len()) {
            self.text += slice.text;
            self.alignments.extend_from_slice(slice.alignments);
        }
    }
}
