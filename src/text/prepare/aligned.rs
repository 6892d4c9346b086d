//! Text that remembers where each of its bytes came from.

use std::hint::select_unpredictable;
use std::iter::repeat_n;
use std::ops::Range;

use crate::error::{Error, Result, ensure};
use crate::limits::MAX_TEXT_GROWTH;
use crate::text::memory::Meter;

/// Some bytes of the caller's text.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// Some text, and a span for each byte of it.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub text: &'a str,
    pub spans: &'a [Span],
}

impl<'a> Part<'a> {
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Part<'a> {
        Part { text: &self.text[range.clone()], spans: &self.spans[range] }
    }

    /// The origin of these bytes, of which there is at least one.
    #[inline]
    pub fn span(self, range: Range<usize>) -> Span {
        Span { start: self.spans[range.start].start, end: self.spans[range.end - 1].end }
    }

    pub fn chars(self) -> impl Iterator<Item = (char, Span)> {
        self.text.char_indices().map(move |(at, next)| (next, self.spans[at]))
    }
}

/// Text being written. Once something does not fit its room, or the memory limit, nothing more is written.
#[derive(Default)]
pub struct Aligned {
    text: String,
    spans: Vec<Span>,
    room: usize,
    /// The length up to which a write needs no further check.
    reserved: usize,
    meter: Meter,
    fault: Option<Error>,
}

impl Aligned {
    pub fn restart(&mut self, expected: usize, room: usize) {
        self.truncate(0);
        (self.room, self.reserved, self.fault) = (room, self.reserved.min(room), None);
        self.fits(expected.min(room));
    }

    #[inline]
    fn fits(&mut self, more: usize) -> bool {
        self.text.len() + more <= self.reserved || self.grow(more)
    }

    #[cold]
    fn grow(&mut self, more: usize) -> bool {
        if self.fault.is_none() {
            self.fault = self.reserve(more).err();
        }
        let capacity = self.text.capacity().min(self.spans.capacity());
        self.reserved = if self.overflowed() { 0 } else { capacity.min(self.room) };
        !self.overflowed()
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        let has_room = self.text.len() + more <= self.room;
        ensure!(has_room, LimitExceeded, "normalizing writes over {MAX_TEXT_GROWTH} times the text's length");
        self.meter.reserve(&mut self.text, more)?;
        self.meter.reserve(&mut self.spans, more)
    }

    /// Fails if something was not written.
    #[inline]
    pub fn check(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }

    /// Takes the caller's text, with U+FFFD for each byte that is not UTF-8.
    pub fn read(&mut self, bytes: &[u8]) -> Result<()> {
        self.restart(bytes.len(), usize::MAX);
        let mut at = 0;
        for chunk in bytes.utf8_chunks() {
            if !self.fits(chunk.valid().len()) {
                break;
            }
            self.text += chunk.valid();
            // A character's first byte tells its length, and the others share its span.
            let mut span = Span::default();
            self.spans.extend(chunk.valid().bytes().zip(at..).map(|(byte, start): (u8, u32)| {
                let whole = Span { start, end: start + byte.leading_ones().max(1) };
                span = select_unpredictable(byte.leading_ones() == 1, span, whole);
                span
            }));
            at += chunk.valid().len() as u32;
            for _ in chunk.invalid() {
                self.push(char::REPLACEMENT_CHARACTER, Span { start: at, end: at + 1 });
                at += 1;
            }
        }
        self.check()
    }

    pub fn part(&self) -> Part<'_> {
        Part { text: &self.text, spans: &self.spans }
    }

    pub fn overflowed(&self) -> bool {
        self.fault.is_some()
    }

    pub fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        self.spans.truncate(len);
    }

    #[inline]
    pub fn push(&mut self, next: char, span: Span) {
        if self.fits(next.len_utf8()) {
            self.text.push(next);
            (0..next.len_utf8()).for_each(|_| self.spans.push(span));
        }
    }

    pub fn push_str(&mut self, text: &str, span: Span) {
        if self.fits(text.len()) {
            self.text += text;
            self.spans.extend(repeat_n(span, text.len()));
        }
    }

    #[inline]
    pub fn push_part(&mut self, part: Part) {
        if self.fits(part.text.len()) {
            self.text += part.text;
            self.spans.extend_from_slice(part.spans);
        }
    }
}
