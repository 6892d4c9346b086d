//! Patterns, and splitting text at them.

use std::ops::Range;

use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input};
use unicode_categories::UnicodeCategories;

use crate::error::Result;

/// It never matches an empty text.
pub enum Pattern {
    Char(char),
    /// Any one character of a class.
    Class(fn(char) -> bool),
    /// A second pattern, if it has one, is a run of whitespace that leaves its last character to what follows.
    Regex(Regex),
}

impl Pattern {
    fn find(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let mut chars = text[from..].char_indices();
        let (at, found) = match self {
            Pattern::Char(wanted) => chars.find(|(_, next)| next == wanted)?,
            Pattern::Class(has) => chars.find(|&(_, next)| has(next))?,
            Pattern::Regex(regex) => return search(regex, text, from),
        };
        Some(from + at..from + at + found.len_utf8())
    }

    /// All of the text in ranges, none empty, and whether each is a match.
    pub fn segments(&self, text: &str) -> impl Iterator<Item = (Range<usize>, bool)> {
        let (mut at, mut waiting) = (0, None);
        std::iter::from_fn(move || {
            if at == text.len() {
                return None;
            }
            let found = waiting.take().or_else(|| self.find(text, at)).unwrap_or(text.len()..text.len());
            let matched = found.start == at;
            let range = if matched { found } else { at..waiting.insert(found).start };
            at = range.end;
            Some((range, matched))
        })
    }
}

fn search(regex: &Regex, text: &str, from: usize) -> Option<Range<usize>> {
    let input = Input::new(text).range(from..);
    // Most patterns match everywhere, and then there is no start to search for.
    let (range, pattern) = match regex.search_half(&input.clone().anchored(Anchored::Yes)) {
        Some(found) => (from..found.offset(), found.pattern()),
        None => regex.search(&input).map(|found| (found.range(), found.pattern()))?,
    };
    let last = text.floor_char_boundary(range.end - 1);
    let gives_back = pattern.as_usize() == 1 && range.end < text.len() && last > range.start;
    Some(if gives_back { range.start..last } else { range })
}

pub fn is_punctuation(next: char) -> bool {
    if next.is_ascii() { next.is_ascii_punctuation() } else { next.is_punctuation() }
}

/// What becomes of a match.
#[derive(Clone, Copy, PartialEq)]
pub enum Delimiter {
    Removed,
    Isolated,
    /// Isolated, with the matches next to it.
    Contiguous,
    MergedWithPrevious,
    MergedWithNext,
}

pub struct Split {
    pub pattern: Pattern,
    pub delimiter: Delimiter,
    /// The delimiters are what does not match.
    pub inverted: bool,
}

impl Split {
    /// Visits each part. Some may be empty.
    pub fn each(&self, text: &str, mut visit: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        let (mut start, mut previous) = (0, false);
        for (range, matched) in self.pattern.segments(text) {
            let current = matched != self.inverted;
            let joined = match self.delimiter {
                Delimiter::Removed | Delimiter::Isolated => false,
                Delimiter::Contiguous => current == previous,
                Delimiter::MergedWithPrevious => current && !previous,
                Delimiter::MergedWithNext => previous && !current,
            };
            if !joined && start < range.start {
                visit(start..range.start)?;
                start = range.start;
            }
            if current && self.delimiter == Delimiter::Removed {
                start = range.end;
            }
            previous = current;
        }
        visit(start..text.len())
    }
}
