//! Regular expressions that match as Oniguruma's do in `tokenizers`, in time linear in the text.
//!
//! `regex-syntax` does the parsing. Most patterns run on a lazy DFA from `regex-automata`. Patterns with lookaround or
//! possessive repetition run on a memoizing backtracker, which also takes over when the DFA keeps rescanning a text.
//! The backtracker is Cameo's own because `fancy-regex` has a fixed stack, which a long run of spaces overflows, and
//! limits only the work of each match, so that a whole text can take quadratic time.

mod backtrack;
mod dfa;
mod parse;
mod program;
mod tree;

use std::ops::Range;

use crate::error::{Result, ensure};
use crate::limits::MAX_PATTERN_BYTES;
use backtrack::Backtracker;
use dfa::{Dfa, DfaSearch, GaveUp};
use program::Program;
use tree::Node;

pub struct Regex {
    dfa: Option<Dfa>,
    program: Program,
}

impl Regex {
    /// Compiles a pattern in Oniguruma's syntax.
    pub fn new(source: &str) -> Result<Regex> {
        ensure!(source.len() <= MAX_PATTERN_BYTES, LimitExceeded, "a pattern is longer than {MAX_PATTERN_BYTES} bytes");
        let compile = |tree: Node| Ok(Regex { program: Program::new(&tree)?, dfa: Dfa::new(&tree) });
        parse::parse(source).and_then(compile).map_err(|error| error.context(format_args!("the pattern {source:?}")))
    }

    /// Visits the matches from left to right. An empty match directly after another match is skipped.
    pub fn for_each_match(&self, text: &str, mut visit: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        let mut from = 0;
        if let Some(dfa) = &self.dfa {
            let mut search = DfaSearch::new(dfa, text);
            loop {
                match search.find(from) {
                    Ok(Some(found)) => {
                        from = found.end;
                        visit(found)?;
                    }
                    Ok(None) => return Ok(()),
                    Err(GaveUp) => break,
                }
            }
        }
        let mut backtracker = Backtracker::new(&self.program, text)?;
        let mut last_end = None;
        while let Some(found) = backtracker.find(from)? {
            if found.is_empty() && last_end == Some(found.end) {
                let Some(skipped) = text[from..].chars().next() else { break };
                from += skipped.len_utf8();
            } else {
                (from, last_end) = (found.end, Some(found.end));
                visit(found)?;
            }
        }
        Ok(())
    }
}
