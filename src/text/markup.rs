//! What chat templates and grammars need of a tokenizer: text within markup, and the bytes of each token.

use super::Tokenizer;
use super::pipeline::{BatchTokenizer, Stage};
use crate::error::Result;

impl Tokenizer {
    /// Puts `marker` after the first character of anything in `text` that is a control token, or could become one with
    /// what follows the text.
    pub(crate) fn escape(&self, text: &str, marker: char) -> String {
        let is_control = |id| self.pipeline.vocabulary.is_reserved(id);
        let starts_token = |rest: &str| {
            self.pipeline
                .stages
                .iter()
                .any(|stage| matches!(stage, Stage::AddedTokens(added) if added.may_start(rest, is_control)))
        };
        // Templates often trim a message.
        let (mut escaped, trimmed_len) = (String::new(), text.trim_end().len());
        for (at, character) in text.char_indices() {
            escaped.push(character);
            if at < trimmed_len
                && !character.is_whitespace()
                && (starts_token(&text[at..]) || starts_token(&text[at..trimmed_len]))
            {
                escaped.push(marker);
            }
        }
        escaped
    }

    /// Encodes markup that holds [escaped](Tokenizer::escape) texts. It adds no tokens around it.
    pub(crate) fn encode_markup(&self, markup: &str, marker: char) -> Result<Vec<u32>> {
        let (mut text, mut literal_offsets, mut tokens) = (String::new(), Vec::new(), Vec::new());
        for part in markup.split_inclusive(marker) {
            text += part.trim_end_matches(marker);
            literal_offsets
                .extend(text.char_indices().next_back().filter(|_| part.ends_with(marker)).map(|(at, _)| at as u32));
        }
        BatchTokenizer::for_markup(&self.pipeline, &literal_offsets).tokenize(text.as_bytes(), &mut tokens)?;
        Ok(tokens.into_iter().map(|token| token.id).collect())
    }

    /// What a token adds to the middle of a text. `None` for a special token, which adds nothing.
    pub(crate) fn token_bytes(&self, id: u32) -> Result<Option<Vec<u8>>> {
        let (vocabulary, decoder) = (&self.pipeline.vocabulary, self.pipeline.decoder.as_ref().map_err(Clone::clone)?);
        let is_unknown = decoder.unknown.as_ref().is_some_and(|(unknown, _)| *unknown == id);
        let piece = vocabulary.piece(id.into()).filter(|_| !vocabulary.is_special(id) && !is_unknown);
        piece.map(|piece| decoder.bytes_of(piece)).transpose()
    }
}
