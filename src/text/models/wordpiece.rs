//! BERT's WordPiece: greedy longest match. If any part of a word has no match, the whole word is unknown.

use super::unknown::UnknownHandler;
use super::{Lookup, Token};
use crate::error::Result;
use crate::text::normalized::NormalizedSlice;
use crate::text::trie::{Node, ROOT};

pub struct WordPiece {
    /// The trie node that `continuing_subword_prefix`, such as `##`, leads to. Matches inside a word start there.
    pub subword_root: Option<Node>,
    pub max_input_chars_per_word: usize,
    pub unknown: UnknownHandler,
}

impl WordPiece {
    pub fn tokenize(&self, word: NormalizedSlice, lookup: Lookup, tokens: &mut Vec<Token>) -> Result<()> {
        let bytes = word.text.as_bytes();
        let first_token = tokens.len();
        let too_long =
            bytes.len() > self.max_input_chars_per_word && word.text.chars().count() > self.max_input_chars_per_word;
        let mut at = 0;
        let mut root = (!too_long).then_some(ROOT);
        while at < bytes.len() {
            let Some((len, id)) = root.and_then(|root| lookup.prefixes(root, &bytes[at..]).last()) else {
                tokens.truncate(first_token);
                return self.unknown.push(word, 0..bytes.len(), tokens);
            };
            tokens.push(Token { id, offsets: word.offsets(at..at + len) });
            at += len;
            root = self.subword_root;
        }
        Ok(())
    }
}
