//! Patterns, and splitting text at them.

use std::ops::Range;

use unicode_categories::UnicodeCategories;

use crate::error::Result;
use crate::text::regex::Regex;

pub enum Pattern {
    Char(char),
    /// Any one character of a class.
    Class(fn(char) -> bool),
    Regex(Box<Regex>),
}

impl Pattern {
    pub fn literal(text: &str) -> Result<Pattern> {
        text.parse().map(Pattern::Char).or_else(|_| Pattern::regex(&regex_syntax::escape(text)))
    }

    /// In the syntax of Oniguruma.
    pub fn regex(source: &str) -> Result<Pattern> {
        Regex::new(source).map(|regex| Pattern::Regex(Box::new(regex)))
    }

    /// Visits all of the text in ranges, and tells whether each is a match. Only a match can be empty.
    pub fn each_segment(&self, text: &str, mut visit: impl FnMut(Range<usize>, bool) -> Result<()>) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        let mut visited = 0;
        let mut visit_match = |found: Range<usize>| {
            if visited < found.start {
                visit(visited..found.start, false)?;
            }
            visited = found.end;
            visit(found, true)
        };
        let mut visit_char = |(at, one): (usize, char)| visit_match(at..at + one.len_utf8());
        match self {
            Pattern::Char(wanted) => text.char_indices().filter(|(_, one)| one == wanted).try_for_each(&mut visit_char),
            Pattern::Class(has) => text.char_indices().filter(|&(_, one)| has(one)).try_for_each(&mut visit_char),
            Pattern::Regex(regex) => regex.each_match(text, visit_match),
        }?;
        if visited < text.len() { visit(visited..text.len(), false) } else { Ok(()) }
    }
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
        self.pattern.each_segment(text, |range, matched| {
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
            Ok(())
        })?;
        visit(start..text.len())
    }
}
