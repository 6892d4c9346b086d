//! Tokens that are found in the text as they stand, such as `[SEP]`.

use std::ops::Range;

use regex_syntax::is_word_character;

use crate::text::trie::{ROOT, Trie};

#[derive(Clone, Copy)]
pub struct AddedToken {
    pub id: u32,
    /// It does not count within a longer word.
    pub single_word: bool,
    /// It takes the whitespace before it.
    pub strips_left: bool,
    pub strips_right: bool,
    /// It is found even with `literal_special_tokens`: it is plain text, which the model could lose.
    pub always_found: bool,
}

pub struct AddedTokens {
    places: Trie,
    tokens: Vec<AddedToken>,
}

impl AddedTokens {
    pub fn new(tokens: &[(String, AddedToken)]) -> Self {
        let places = Trie::new(tokens.iter().map(|(text, _)| text.as_str()).zip(0..));
        AddedTokens { places, tokens: tokens.iter().map(|&(_, token)| token).collect() }
    }

    /// The leftmost, longest matches, with the whitespace that they take. That may hold the next match.
    pub fn find(&self, text: &str, literal: bool) -> impl Iterator<Item = (u32, Range<usize>)> {
        let (mut searched, mut taken) = (0, 0);
        std::iter::from_fn(move || {
            loop {
                let counts = |&(_, place): &(usize, u32)| !literal || self.tokens[place as usize].always_found;
                let longest =
                    |at| Some((at, self.places.prefixes(ROOT, &text.as_bytes()[at..]).filter(counts).last()?));
                let (mut start, (len, place)) = (searched..text.len()).find_map(longest)?;
                let (token, mut end) = (self.tokens[place as usize], start + len);
                searched = end;
                let mut beside = text[..start].chars().next_back().into_iter().chain(text[end..].chars().next());
                if token.single_word && beside.any(is_word_character) {
                    continue;
                }
                if token.strips_left && taken < start {
                    start = taken + text[taken..start].trim_end().len();
                }
                if token.strips_right {
                    end = text.len() - text[end.max(taken)..].trim_start().len();
                }
                // Whitespace that an earlier token took, and this one would take from it, is no token.
                if token.strips_left && end <= taken {
                    continue;
                }
                taken = end;
                return Some((token.id, start..end));
            }
        })
    }
}
