//! The normalizer of a SentencePiece model.

use super::aligned::{Aligned, Part, Span};
use super::charmap::CharMap;
use crate::text::trie::{ROOT, Trie};

pub const SPACE_SYMBOL: char = '▁';

pub struct SentenceRules {
    pub map: Option<CharMap>,
    /// These are never normalized.
    pub user_symbols: Trie,
    pub space: char,
    pub collapses_spaces: bool,
    pub space_before: bool,
    pub space_after: bool,
}

impl SentenceRules {
    pub fn apply(&self, part: Part, out: &mut Aligned) {
        let len = part.text.len();
        let mut at = 0;
        while self.collapses_spaces && at < len {
            let (taken, " ") = self.next(part, at) else { break };
            at += taken;
        }
        if at == len {
            return;
        }
        let empty_at = |start| Span { start, end: start };
        if self.space_before {
            out.push(self.space, empty_at(part.spans[at].start));
        }
        let mut after_space = self.collapses_spaces;
        while at < len {
            let (taken, replacement) = self.next(part, at);
            let span = part.span(at..at + taken);
            at += taken;
            let replacement = if after_space { replacement.trim_start_matches(' ') } else { replacement };
            for next in replacement.chars() {
                out.push(if next == ' ' { self.space } else { next }, span);
                after_space = self.collapses_spaces && next == ' ';
            }
        }
        if self.collapses_spaces && !out.overflowed() {
            out.truncate(out.part().text.trim_end_matches(self.space).len());
        }
        if self.space_after {
            out.push(self.space, empty_at(part.spans[len - 1].end));
        }
    }

    /// The number of bytes to take at this place, and what they become.
    #[inline]
    fn next<'a>(&'a self, part: Part<'a>, at: usize) -> (usize, &'a str) {
        let rest = &part.text[at..];
        let kept = |len: usize| (len, &rest[..len]);
        let one = rest.ceil_char_boundary(1);
        // The U+FFFD that stands for a bad byte is not mapped, though a real one may be.
        if one > 1 && part.spans[at].end - part.spans[at].start == 1 {
            return kept(one);
        }
        if let Some((len, _)) = self.user_symbols.prefixes(ROOT, rest.as_bytes()).last() {
            return kept(len);
        }
        let mapped = |map: &'a CharMap| map.prefixes(rest).last().map(|(len, place)| (len, map.replacement(place)));
        self.map.as_ref().and_then(mapped).unwrap_or_else(|| kept(one))
    }
}
