//! Text that remembers where each of its bytes came from.

use std::hint::select_unpredictable;
use std::iter::repeat_n;
use std::ops::Range;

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

/// Text being written. What would not fit its room is dropped, and it is then overflowed.
#[derive(Default)]
pub struct Aligned {
    text: String,
    spans: Vec<Span>,
    room: usize,
}

impl Aligned {
    pub fn restart(&mut self, expected: usize, room: usize) {
        self.truncate(0);
        self.text.reserve(expected);
        self.spans.reserve(expected);
        self.room = room;
    }

    /// Takes the caller's text, with U+FFFD for each byte that is not UTF-8.
    pub fn read(&mut self, bytes: &[u8]) {
        self.restart(bytes.len(), usize::MAX);
        let mut at = 0;
        for chunk in bytes.utf8_chunks() {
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
    }

    pub fn part(&self) -> Part<'_> {
        Part { text: &self.text, spans: &self.spans }
    }

    pub fn overflowed(&self) -> bool {
        self.text.len() > self.room
    }

    pub fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        self.spans.truncate(len);
    }

    #[inline]
    pub fn push(&mut self, next: char, span: Span) {
        if !self.overflowed() {
            self.text.push(next);
            (0..next.len_utf8()).for_each(|_| self.spans.push(span));
        }
    }

    pub fn push_str(&mut self, text: &str, span: Span) {
        if !self.overflowed() {
            self.text += text;
            self.spans.extend(repeat_n(span, text.len()));
        }
    }

    #[inline]
    pub fn push_part(&mut self, part: Part) {
        if !self.overflowed() {
            self.text += part.text;
            self.spans.extend_from_slice(part.spans);
        }
    }
}
