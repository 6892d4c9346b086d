//! Text to ids and back, and pooling.
//!
//! Both file formats are `read` into one [`Definition`]. A text passes through its `prepare` stages,
//! which leave words; `pieces` cuts those into tokens; and `encoding` frames, truncates and pads them.

mod decode;
mod encoding;
mod memory;
mod options;
mod pieces;
mod pooling;
mod prepare;
mod read;
mod regex;
mod trie;
mod vocabulary;

use std::path::Path;
use std::sync::Arc;

pub use decode::Decoder;
pub use encoding::Encoding;
pub use pooling::Pooling;

use crate::error::{Result, error};
use options::Options;
use vocabulary::Vocabulary;

/// What a tokenizer file says.
struct Definition {
    vocabulary: Vocabulary,
    stages: Vec<prepare::Stage>,
    model: pieces::TokenizerModel,
    framing: encoding::Framing,
    /// A decoder that Cameo lacks does not keep a file from encoding.
    decoding: Result<decode::Decoding>,
}

/// Turns text into a model's ids, and back. A clone shares the vocabulary, and has options of its own.
#[derive(Clone)]
pub struct Tokenizer {
    definition: Arc<Definition>,
    options: Options,
}

impl Tokenizer {
    /// Reads Hugging Face's `tokenizer.json` or SentencePiece's `.model`, told apart by content.
    pub fn open(path: impl AsRef<Path>) -> Result<Tokenizer> {
        let path = path.as_ref();
        read::file(path).and_then(|bytes| Tokenizer::from_bytes(&bytes)).map_err(|fault| fault.in_file(path))
    }

    /// As [`Tokenizer::open`], from memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Tokenizer> {
        read::tokenizer(bytes).map(|(definition, options)| Tokenizer { definition: Arc::new(definition), options })
    }

    /// Sets one of the options that `docs/text.md` lists.
    pub fn set_option(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        self.options.set(key, value, &self.definition.vocabulary).map(|()| self)
    }

    /// One more than the largest id.
    pub fn piece_count(&self) -> usize {
        self.definition.vocabulary.len()
    }

    /// A piece as the vocabulary spells it. A NUL follows it in memory.
    pub fn piece(&self, id: i64) -> Result<&str> {
        self.definition.vocabulary.checked_piece(id)
    }

    /// The id of a piece.
    pub fn id(&self, piece: impl AsRef<[u8]>) -> Result<i64> {
        let piece = piece.as_ref();
        let id = self.definition.vocabulary.id(piece).map(i64::from);
        id.ok_or_else(|| error!(PieceNotFound, "there is no piece {:?}", String::from_utf8_lossy(piece)))
    }

    /// Encodes one text. Each byte of it that is not UTF-8 becomes U+FFFD.
    pub fn encode(&self, text: impl AsRef<[u8]>) -> Result<Encoding> {
        self.encode_batch([(text.as_ref(), None)])
    }

    /// Encodes a row for each text, or pair of texts.
    pub fn encode_batch<'a>(&self, rows: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>) -> Result<Encoding> {
        Encoding::new(&self.definition, &self.options, &mut rows.into_iter())
    }

    /// The text that these ids spell. Those past the vocabulary are skipped, and a negative one is an error.
    pub fn decode(&self, ids: &[i64]) -> Result<String> {
        let mut decoder = self.decoder()?;
        let text = decoder.push(ids)?;
        Ok(text + &decoder.finish()?)
    }

    /// A decoder for ids that come a few at a time.
    pub fn decoder(&self) -> Result<Decoder> {
        Decoder::new(self.clone())
    }
}
