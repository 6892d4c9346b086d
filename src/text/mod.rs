//! Tokenizers, and pooling of token embeddings.
//!
//! The structure follows Hugging Face's `tokenizers`. Both file formats `load` into one [`Pipeline`], which takes a
//! text through `added_tokens`, `normalizers`, `pre_tokenizers` and one of the `models`. Then `encoding` truncates the
//! tokens, applies the `post_processor` and pads them. `decoders` turn ids back into text.
//!
//! As in SentencePiece, a *piece* is the string of a token in the vocabulary.

mod added_tokens;
mod byte_level;
mod decoders;
mod encoding;
mod load;
#[cfg(feature = "chat")]
mod markup;
mod memory;
mod models;
mod normalized;
mod normalizers;
mod options;
mod pattern;
mod pipeline;
mod pooling;
mod post_processor;
mod pre_tokenizers;
mod regex;
mod trie;
mod vocabulary;
mod windows;

use std::path::Path;
use std::sync::Arc;

pub use decoders::Decoder;
pub use encoding::Encoding;
pub use pooling::Pooling;
pub(crate) use pooling::normalize;
pub(crate) use windows::{Overflow, Windows};

use crate::error::{Result, error};
use options::Options;
use pipeline::Pipeline;

/// Turns text into a model's ids, and back. A clone shares the vocabulary, and has options of its own.
#[derive(Clone)]
pub struct Tokenizer {
    pipeline: Arc<Pipeline>,
    options: Options,
}

impl Tokenizer {
    /// Reads Hugging Face's `tokenizer.json` or SentencePiece's `.model`, told apart by content.
    pub fn open(path: impl AsRef<Path>) -> Result<Tokenizer> {
        let path = path.as_ref();
        load::read_file(path).and_then(|bytes| Tokenizer::from_bytes(&bytes)).map_err(|error| error.in_file(path))
    }

    /// As [`Tokenizer::open`], from memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Tokenizer> {
        load::from_bytes(bytes).map(|(pipeline, options)| Tokenizer { pipeline: Arc::new(pipeline), options })
    }

    /// Sets one of the options that `docs/text.md` lists.
    pub fn set_option(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        self.options.set(key, value, &self.pipeline.vocabulary).map(|()| self)
    }

    /// A copy that neither truncates nor pads, whatever the file says, and takes each text as plain text.
    pub(crate) fn for_plain_text(&self) -> Tokenizer {
        let options = Options {
            literal_special_tokens: true,
            max_length: 0,
            pad_to: 0,
            pad_to_multiple_of: 0,
            ..self.options.clone()
        };
        Tokenizer { pipeline: self.pipeline.clone(), options }
    }

    /// One that makes each text lower case first. This one must have no clones.
    pub(crate) fn lowercasing(mut self) -> Result<Tokenizer> {
        let pipeline =
            Arc::get_mut(&mut self.pipeline).ok_or_else(|| error!(Unsupported, "the tokenizer is in use"))?;
        pipeline.stages.insert(0, pipeline::Stage::Normalize(normalizers::Normalizer::Lowercase));
        Ok(self)
    }

    /// One more than the largest id.
    pub fn piece_count(&self) -> usize {
        self.pipeline.vocabulary.len()
    }

    /// The piece, or token string, with this id. A NUL follows it in memory.
    pub fn piece(&self, id: i64) -> Result<&str> {
        self.pipeline.vocabulary.checked_piece(id)
    }

    /// The id of a piece.
    pub fn id(&self, piece: impl AsRef<[u8]>) -> Result<i64> {
        let piece = piece.as_ref();
        let id = self.pipeline.vocabulary.id(piece).map(i64::from);
        id.ok_or_else(|| error!(PieceNotFound, "there is no piece {:?}", String::from_utf8_lossy(piece)))
    }

    /// Encodes one text. Each byte that is not valid UTF-8 becomes U+FFFD.
    pub fn encode(&self, text: impl AsRef<[u8]>) -> Result<Encoding> {
        self.encode_batch([(text.as_ref(), None)])
    }

    /// Encodes a row for each text, or pair of texts.
    pub fn encode_batch<'a>(&self, rows: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>) -> Result<Encoding> {
        Encoding::new(&self.pipeline, &self.options, &mut rows.into_iter())
    }

    /// Decodes ids to text. Ids past the vocabulary are skipped, and a negative id is an error.
    pub fn decode(&self, ids: &[i64]) -> Result<String> {
        let mut decoder = self.decoder()?;
        let text = decoder.push(ids)?;
        Ok(text + &decoder.finish()?)
    }

    /// Makes a streaming decoder, for ids that arrive a few at a time.
    pub fn decoder(&self) -> Result<Decoder> {
        Decoder::new(self.clone())
    }
}
