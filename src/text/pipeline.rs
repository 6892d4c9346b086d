//! The components of a loaded tokenizer, and running a text through them.

use super::added_tokens::AddedTokens;
use super::decoders::DecoderConfig;
use super::models::{Lookup, Scratch, Token, TokenizerModel};
use super::normalized::{NormalizedSlice, NormalizedString};
use super::normalizers::Normalizer;
use super::post_processor::PostProcessor;
use super::pre_tokenizers::{DelimiterBehavior, Split};
use super::vocabulary::Vocabulary;
use crate::error::{Result, ensure};
use crate::limits::{MAX_ENCODED_BYTES, MAX_PIECE_BYTES, MAX_TEXT_GROWTH};

/// Everything that a tokenizer file defines, apart from its default options.
pub struct Pipeline {
    pub vocabulary: Vocabulary,
    /// The added tokens, normalizers and pre-tokenizers, in the order that they run.
    pub stages: Vec<Stage>,
    pub model: TokenizerModel,
    pub post_processor: PostProcessor,
    /// An error if the decoder is not supported. Such a tokenizer can still encode.
    pub decoder: Result<DecoderConfig>,
}

/// A step before the model. It takes one slice of the text, and passes any number of slices to the next stage.
pub enum Stage {
    AddedTokens(AddedTokens),
    Normalize(Normalizer),
    Split(Split),
}

impl Stage {
    /// Whether the stage never loses a character.
    pub fn is_lossless(&self) -> bool {
        match self {
            Stage::AddedTokens(_) => true,
            Stage::Normalize(normalizer) => normalizer.is_lossless(),
            Stage::Split(split) => split.behavior != DelimiterBehavior::Removed,
        }
    }
}

/// Tokenizes the texts of one batch, reusing its buffers from text to text.
pub struct BatchTokenizer<'a> {
    input: NormalizedString,
    /// The output buffer of each stage.
    buffers: Vec<NormalizedString>,
    runner: StageRunner<'a>,
}

struct StageRunner<'a> {
    pipeline: &'a Pipeline,
    lookup: Lookup<'a>,
    /// If set, added tokens are recognized except where they start at one of these offsets, which are sorted.
    literal_offsets: Option<&'a [u32]>,
    scratch: Scratch,
    /// How many more bytes the normalizers may write for the current text.
    bytes_left: usize,
}

impl<'a> BatchTokenizer<'a> {
    pub fn new(pipeline: &'a Pipeline, literal_special_tokens: bool) -> Self {
        let lookup = Lookup { vocabulary: &pipeline.vocabulary, literal_special_tokens };
        BatchTokenizer {
            input: NormalizedString::default(),
            buffers: pipeline.stages.iter().map(|_| NormalizedString::default()).collect(),
            runner: StageRunner { pipeline, lookup, literal_offsets: None, scratch: Scratch::default(), bytes_left: 0 },
        }
    }

    /// For markup, in which only the added tokens that start at these sorted offsets are plain text.
    #[cfg(feature = "chat")]
    pub fn for_markup(pipeline: &'a Pipeline, literal_offsets: &'a [u32]) -> Self {
        let mut tokenizer = BatchTokenizer::new(pipeline, true);
        tokenizer.runner.literal_offsets = Some(literal_offsets);
        tokenizer
    }

    pub fn tokenize(&mut self, text: &[u8], tokens: &mut Vec<Token>) -> Result<()> {
        let len = text.len();
        ensure!(len <= MAX_ENCODED_BYTES, LimitExceeded, "its {len} bytes are over the limit of {MAX_ENCODED_BYTES}");
        tokens.clear();
        self.input.set_original(text)?;
        self.runner.bytes_left = len.saturating_mul(MAX_TEXT_GROWTH).min(i32::MAX as usize) + MAX_PIECE_BYTES;
        self.runner.run(&self.runner.pipeline.stages, &mut self.buffers, self.input.as_slice(), tokens)
    }
}

impl StageRunner<'_> {
    /// Runs `input` through `stages` and then the model, depth first.
    fn run(
        &mut self,
        stages: &[Stage],
        buffers: &mut [NormalizedString],
        input: NormalizedSlice,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        if input.text.is_empty() {
            return Ok(());
        }
        let ([stage, stages @ ..], [buffer, buffers @ ..]) = (stages, buffers) else {
            return self.pipeline.model.tokenize(input, self.lookup, &mut self.scratch, tokens);
        };
        match stage {
            Stage::AddedTokens(added) => {
                let mut consumed = 0;
                let (offsets, is_all_literal) = (self.literal_offsets, self.lookup.literal_special_tokens);
                let is_listed = |offsets: &[u32], at| offsets.binary_search(&input.offsets(at..at + 1).start).is_ok();
                for (id, range) in
                    added.find(input.text, |at| offsets.map_or(is_all_literal, |offsets| is_listed(offsets, at)))
                {
                    self.run(stages, buffers, input.slice(consumed.min(range.start)..range.start), tokens)?;
                    consumed = range.end;
                    self.scratch.memory.push(tokens, Token { id, offsets: input.offsets(range) })?;
                }
                self.run(stages, buffers, input.slice(consumed..input.text.len()), tokens)
            }
            Stage::Normalize(normalizer) if normalizer.can_skip(input.text) => self.run(stages, buffers, input, tokens),
            Stage::Normalize(normalizer) => {
                self.bytes_left -= normalizer.normalize(input, buffer, self.bytes_left)?;
                self.run(stages, buffers, buffer.as_slice(), tokens)
            }
            Stage::Split(split) => {
                split.for_each(input.text, |range| self.run(stages, buffers, input.slice(range), tokens))
            }
        }
    }
}
