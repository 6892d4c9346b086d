//! Added tokens, such as `[SEP]`, which are matched in the text and bypass the model.

use std::ops::Range;

use regex_syntax::is_word_character;

use crate::text::trie::{ROOT, Trie};

#[derive(Clone, Copy)]
pub struct AddedToken {
    pub id: u32,
    /// Whether the token is ignored inside a longer word.
    pub single_word: bool,
    /// Whether the token absorbs the whitespace before it.
    pub lstrip: bool,
    /// Whether the token absorbs the whitespace after it.
    pub rstrip: bool,
    /// Whether the token matches even with `literal_special_tokens`, because it is plain text that the model could
    /// lose.
    pub always_matches: bool,
}

pub struct AddedTokens {
    /// Maps the text of a token to its index in `tokens`.
    trie: Trie,
    tokens: Vec<AddedToken>,
}

impl AddedTokens {
    pub fn new(tokens: &[(String, AddedToken)]) -> Self {
        let trie = Trie::new(tokens.iter().map(|(text, _)| text.as_str()).zip(0..));
        AddedTokens { trie, tokens: tokens.iter().map(|&(_, token)| token).collect() }
    }

    /// Whether `text` starts with a token for which `is_control` holds, or could once more is appended to it.
    #[cfg(feature = "chat")]
    pub fn may_start(&self, text: &str, is_control: impl Fn(u32) -> bool) -> bool {
        let is_unfinished = |start: &str| !start.is_empty() && self.trie.walk(ROOT, start.as_bytes()).is_some();
        self.trie.prefixes(ROOT, text.as_bytes()).any(|(_, index)| is_control(self.tokens[index as usize].id))
            || is_unfinished(text)
    }

    /// Finds the leftmost-longest matches. A range includes the whitespace that its token absorbs, so it may overlap
    /// the next range. A token that starts where `is_literal` holds is plain text.
    pub fn find(&self, text: &str, is_literal: impl Fn(usize) -> bool) -> impl Iterator<Item = (u32, Range<usize>)> {
        let (mut search_from, mut previous_end) = (0, 0);
        std::iter::from_fn(move || {
            loop {
                let longest_at = |at| {
                    let is_enabled =
                        |&(_, index): &(usize, u32)| self.tokens[index as usize].always_matches || !is_literal(at);
                    Some((at, self.trie.prefixes(ROOT, &text.as_bytes()[at..]).filter(is_enabled).last()?))
                };
                let (mut start, (len, index)) = (search_from..text.len()).find_map(longest_at)?;
                let token = self.tokens[index as usize];
                let mut end = start + len;
                search_from = end;
                let mut neighbours = text[..start].chars().next_back().into_iter().chain(text[end..].chars().next());
                if token.single_word && neighbours.any(is_word_character) {
                    continue;
                }
                if token.lstrip && previous_end < start {
                    start = previous_end + text[previous_end..start].trim_end().len();
                }
                if token.rstrip {
                    end = text.len() - text[end.max(previous_end)..].trim_start().len();
                }
                // An `lstrip` token does not match inside whitespace that the previous token has absorbed.
                if token.lstrip && end <= previous_end {
                    continue;
                }
                previous_end = end;
                return Some((token.id, start..end));
            }
        })
    }
}
