//! Tokenizer files.

mod hugging_face;
mod json;
mod regex;
mod sentencepiece;
mod steps;

use std::path::Path;

use super::Definition;
use super::options::Options;
use crate::error::{Error, Result, ensure, error};
use crate::limits::MOST_TOKENIZER_BYTES;
use crate::onnx::kind_of;
use crate::stack::with_room;

pub fn file(path: &Path) -> Result<Vec<u8>> {
    let metadata = path.metadata().map_err(|fault| Error::from_io(&fault))?;
    ensure!(!metadata.is_dir(), NotTokenizer, "it is a folder; name the tokenizer.json or the .model in it");
    ensure!(metadata.is_file(), NotTokenizer, "it is not a regular file; read it first, and load it from memory");
    expect_size(metadata.len())?;
    std::fs::read(path).map_err(|fault| Error::from_io(&fault))
}

fn expect_size(size: u64) -> Result<()> {
    let most = MOST_TOKENIZER_BYTES;
    ensure!(size <= most, LimitExceeded, "its {size} bytes are over the limit of {most} for a tokenizer");
    Ok(())
}

pub fn tokenizer(bytes: &[u8]) -> Result<(Definition, Options)> {
    expect_size(bytes.len() as u64)?;
    let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    // A SentencePiece model begins with a line feed too, and the length that follows may be a brace.
    // Its first piece has a score, whose tag no text holds.
    let is_model =
        matches!(bytes, [b'\n', size, b'\n', len, ..] if len < size && bytes.get(4 + usize::from(*len)) == Some(&0x15));
    if is_model {
        sentencepiece::read(bytes)
    } else if text.trim_ascii_start().starts_with(b"{") {
        with_room(|| hugging_face::read(text))
    } else {
        sentencepiece::read(bytes).map_err(|_| foreign(bytes))
    }
}

fn foreign(bytes: &[u8]) -> Error {
    let kind = match kind_of(&bytes[..bytes.len().min(512)]) {
        _ if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") => "UTF-16 text; save it as UTF-8",
        Some(kind) if kind.starts_with("plain text") => {
            "plain text, as vocab.txt and merges.txt are; use the model's tokenizer.json"
        }
        // Advice on getting an ONNX model does not apply.
        Some(kind) if kind.to_lowercase().contains("onnx") => kind.split(';').next().unwrap_or(kind),
        Some(kind) => kind,
        None => "of another kind, or damaged",
    };
    error!(NotTokenizer, "this is neither a tokenizer.json nor a SentencePiece model: it is {kind}")
}
