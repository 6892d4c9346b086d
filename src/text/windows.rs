//! The rows that an encoder runs for a text that may be longer than it takes.

use super::Tokenizer;
use super::encoding::truncated_lengths;
use super::models::Token;
use super::options::{Options, Truncation};
use super::pipeline::BatchTokenizer;
use super::post_processor::TemplatePiece;
use crate::error::{Result, ensure};
use crate::model::TokenRow;
use crate::tensor::check_headroom;

/// What becomes of a text that is too long.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Overflow {
    #[default]
    Truncate,
    Refuse,
    /// It is cut into windows of nearly equal lengths. Each has the prompt, or the first text of a pair.
    Windows,
}

#[derive(Clone, Default)]
pub struct Windows {
    /// Each has the tokens up to the end of the prompt as `unpooled`.
    pub rows: Vec<TokenRow>,
    /// Of the whole text, with its special tokens.
    pub token_count: usize,
    pub truncated: usize,
}

impl Tokenizer {
    /// `prompt` is put before the first text.
    pub(crate) fn windows(
        &self,
        prompt: &str,
        (first, second): (&[u8], Option<&[u8]>),
        max_len: usize,
        overflow: Overflow,
    ) -> Result<Windows> {
        let mut tokenizer = BatchTokenizer::new(&self.pipeline, true);
        let [mut of_prompt, mut firsts, mut seconds] = [const { Vec::new() }; 3];
        tokenizer.tokenize(prompt.as_bytes(), &mut of_prompt)?;
        check_headroom(first.len())?;
        tokenizer.tokenize(&[prompt.as_bytes(), first].concat(), &mut firsts)?;
        tokenizer.tokenize(second.unwrap_or_default(), &mut seconds)?;

        let template =
            if second.is_some() { &self.pipeline.post_processor.pair } else { &self.pipeline.post_processor.single };
        let is_special = |(piece, _): &&(TemplatePiece, u32)| matches!(piece, TemplatePiece::SpecialToken(_));
        let (specials, leading) =
            (template.iter().filter(is_special).count(), template.iter().take_while(is_special).count());
        let row = |texts: [&[Token]; 2]| {
            let piece = |&(piece, type_id): &(TemplatePiece, u32)| match piece {
                TemplatePiece::SpecialToken(id) => vec![(id, type_id)],
                TemplatePiece::Sequence(text) => texts[text].iter().map(|token| (token.id, type_id)).collect(),
            };
            TokenRow {
                tokens: template.iter().flat_map(piece).collect(),
                unpooled: if prompt.is_empty() { 0 } else { leading + of_prompt.len() },
            }
        };
        let token_count = firsts.len() + seconds.len() + specials;
        ensure!(
            token_count <= max_len || overflow != Overflow::Refuse,
            TooLong,
            "it has {token_count} tokens, and the model takes {max_len}"
        );
        if token_count <= max_len || overflow == Overflow::Truncate {
            let options = Options { max_length: max_len, truncation: Truncation::LongestFirst, ..Options::default() };
            let kept = truncated_lengths([firsts.len(), seconds.len()], specials, &options)?;
            let rows = vec![row([&firsts[..kept[0]], &seconds[..kept[1]]])];
            return Ok(Windows { rows, token_count, truncated: token_count.saturating_sub(max_len) });
        }

        // The last token of a prompt may have merged with the text's first.
        let shared = of_prompt.iter().zip(&firsts).take_while(|(a, b)| a.id == b.id).count();
        let (repeated, rest) = if second.is_some() { (&firsts[..], &seconds[..]) } else { firsts.split_at(shared) };
        let room = max_len.saturating_sub(specials + repeated.len());
        ensure!(
            room >= max_len.div_ceil(8),
            TooLong,
            "its query or prompt has {} tokens, which leave too little of a window of {max_len}",
            repeated.len()
        );
        let count = rest.len().div_ceil(room);
        check_headroom(count.saturating_mul(max_len).saturating_mul(16))?;
        let window = |at: usize| match &rest[at * rest.len() / count..(at + 1) * rest.len() / count] {
            part if second.is_some() => row([repeated, part]),
            part => row([&[repeated, part].concat(), &[]]),
        };
        Ok(Windows { rows: (0..count).map(window).collect(), token_count, truncated: 0 })
    }
}
