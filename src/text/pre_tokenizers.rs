//! Pre-tokenizers, which split text into words. Each is built from one or more [`Split`]s.

use std::ops::Range;

use unicode_categories::UnicodeCategories;

use super::pattern::Pattern;
use crate::error::Result;

pub fn is_punctuation(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_punctuation() } else { c.is_punctuation() }
}

/// What a split does with each delimiter, as `SplitDelimiterBehavior` in `tokenizers`.
#[derive(Clone, Copy, PartialEq)]
pub enum DelimiterBehavior {
    Removed,
    Isolated,
    /// As `Isolated`, but adjacent delimiters stay together.
    Contiguous,
    MergedWithPrevious,
    MergedWithNext,
}

pub struct Split {
    pub pattern: Pattern,
    pub behavior: DelimiterBehavior,
    /// Whether the delimiters are the text that does not match the pattern.
    pub invert: bool,
}

impl Split {
    /// Visits the range of each word. Some ranges may be empty.
    pub fn for_each(&self, text: &str, mut visit: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        let mut start = 0;
        let mut after_delimiter = false;
        self.pattern.for_each_segment(text, |range, matched| {
            let is_delimiter = matched != self.invert;
            let joins_previous = match self.behavior {
                DelimiterBehavior::Removed | DelimiterBehavior::Isolated => false,
                DelimiterBehavior::Contiguous => is_delimiter == after_delimiter,
                DelimiterBehavior::MergedWithPrevious => is_delimiter && !after_delimiter,
                DelimiterBehavior::MergedWithNext => after_delimiter && !is_delimiter,
            };
            if !joins_previous && start < range.start {
                visit(start..range.start)?;
                start = range.start;
            }
            if is_delimiter && self.behavior == DelimiterBehavior::Removed {
                start = range.end;
            }
            after_delimiter = is_delimiter;
            Ok(())
        })?;
        visit(start..text.len())
    }
}
