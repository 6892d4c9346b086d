//! The normalizer of a SentencePiece model.

use super::aligned::{Aligned, Part, Span};
use super::charmap::CharMap;
use crate::text::trie::{ROOT, Trie};

pub const SPACE_SYMBOL: char = '▁';

pub struct SentenceRules {
    pub changes: Changes,
    pub space: char,
    pub collapses_spaces: bool,
    pub space_before: bool,
    pub space_after: bool,
}

/// What is not simply copied: spaces, the keys of the map, and the user symbols, which the map may not touch.
pub struct Changes {
    map: Option<CharMap>,
    user_symbols: Trie,
    /// For each pair of bytes, whether a change may begin with it.
    beginnings: Vec<[bool; 256]>,
}

/// A number of bytes, and what they become.
type Change<'a> = (usize, &'a str);

impl SentenceRules {
    pub fn apply(&self, part: Part, out: &mut Aligned) {
        let len = part.text.len();
        let mut at = 0;
        while self.collapses_spaces && at < len {
            let Some((taken, " ")) = self.changes.at(part, at) else { break };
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
            let (start, change) = self.changes.next(part, at);
            out.push_part(part.slice(at..start));
            after_space &= start == at;
            let Some((taken, replacement)) = change else { break };
            at = start + taken;
            let replacement = if after_space { replacement.trim_start_matches(' ') } else { replacement };
            for next in replacement.chars() {
                out.push(if next == ' ' { self.space } else { next }, part.span(start..at));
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
}

impl Changes {
    pub fn new(map: Option<CharMap>, user_symbols: Trie) -> Self {
        let may_begin = |pair: [u8; 2]| {
            let in_symbols = user_symbols.get(&pair[..1]).is_some() || user_symbols.walk(ROOT, &pair).is_some();
            let starts_a_character = pair[0].leading_ones() != 1;
            pair[0] == b' ' || in_symbols || (starts_a_character && map.as_ref().is_some_and(|map| map.may_begin(pair)))
        };
        let row = |first| std::array::from_fn(|second| may_begin([first, second as u8]));
        Changes { beginnings: (0..=u8::MAX).map(row).collect(), map, user_symbols }
    }

    /// The first change from this place on, and where it is.
    fn next<'a>(&'a self, part: Part<'a>, from: usize) -> (usize, Option<Change<'a>>) {
        let bytes = part.text.as_bytes();
        for at in from..bytes.len() {
            let second = bytes.get(at + 1).copied().unwrap_or_default();
            if self.beginnings[usize::from(bytes[at])][usize::from(second)]
                && let Some(change) = self.at(part, at)
            {
                return (at, Some(change));
            }
        }
        (bytes.len(), None)
    }

    /// `None` if the character at this place is simply copied.
    #[inline(always)]
    fn at<'a>(&'a self, part: Part<'a>, at: usize) -> Option<Change<'a>> {
        let (rest, span) = (&part.text[at..], part.spans[at]);
        // The U+FFFD that stands for a bad byte is not mapped, though a real one may be.
        if rest.starts_with(char::REPLACEMENT_CHARACTER) && span.end - span.start == 1 {
            return None;
        }
        if let Some((len, _)) = self.user_symbols.prefixes(ROOT, rest.as_bytes()).last() {
            return Some((len, &rest[..len]));
        }
        if let Some(map) = &self.map
            && let Some((len, place)) = map.prefixes(rest).last()
        {
            return Some((len, map.replacement(place)));
        }
        rest.starts_with(' ').then_some((1, " "))
    }
}
