//! The patterns that normalizers, pre-tokenizers and decoders search for.

use std::ops::Range;

use super::regex::Regex;
use crate::error::Result;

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

    /// Compiles a regular expression in Oniguruma's syntax.
    pub fn regex(source: &str) -> Result<Pattern> {
        Regex::new(source).map(|regex| Pattern::Regex(Box::new(regex)))
    }

    /// Divides the whole text into matches and the gaps between them. Calls `visit(range, is_match)` for each, in
    /// order. Only a match can be empty.
    pub fn for_each_segment(&self, text: &str, mut visit: impl FnMut(Range<usize>, bool) -> Result<()>) -> Result<()> {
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
        let mut visit_char = |(at, c): (usize, char)| visit_match(at..at + c.len_utf8());
        match self {
            Pattern::Char(wanted) => text.char_indices().filter(|(_, c)| c == wanted).try_for_each(&mut visit_char),
            Pattern::Class(is_member) => {
                text.char_indices().filter(|&(_, c)| is_member(c)).try_for_each(&mut visit_char)
            }
            Pattern::Regex(regex) => regex.for_each_match(text, visit_match),
        }?;
        if visited < text.len() { visit(visited..text.len(), false) } else { Ok(()) }
    }
}
