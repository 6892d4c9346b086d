//! Loading tokenizer files, and detecting their format.

mod components;
mod hugging_face;
mod json;
mod sentencepiece;

use std::path::Path;

use super::options::Options;
use super::pipeline::Pipeline;
use crate::error::{Error, Reason, Result, ensure, error};
use crate::limits::MAX_TOKENIZER_BYTES;
use crate::onnx::kind_of;
use crate::stack::with_large_stack;
use crate::tensor::{Budget, Charge};

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let metadata = path.metadata().map_err(|error| Error::from_io(&error))?;
    ensure!(!metadata.is_dir(), NotTokenizer, "it is a folder; name the tokenizer.json or the .model in it");
    ensure!(metadata.is_file(), NotTokenizer, "it is not a regular file; read it first, and load it from memory");
    check_size(metadata.len())?;
    let _charge = Budget::default().reserve(metadata.len() as usize)?;
    std::fs::read(path).map_err(|error| Error::from_io(&error))
}

fn check_size(size: u64) -> Result<()> {
    let max = MAX_TOKENIZER_BYTES;
    ensure!(size <= max, LimitExceeded, "its {size} bytes are over the limit of {max} for a tokenizer");
    Ok(())
}

/// Reserves a generous estimate of the memory that parsing takes. `cost` gives the estimate for each byte of the file.
fn reserve_for_parsing(bytes: &[u8], cost: impl Fn(u8) -> usize) -> Result<Charge> {
    Budget::default().reserve(bytes.iter().fold(0usize, |sum, &byte| sum.saturating_add(cost(byte))))
}

pub fn from_bytes(bytes: &[u8]) -> Result<(Pipeline, Options)> {
    check_size(bytes.len() as u64)?;
    let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    // JSON may start with a line feed and a brace, but so may a SentencePiece model: its first tag is a line feed, and
    // the length that follows can be any byte. So look for 0x15, the tag of the first piece's score, which never occurs
    // in text.
    let is_sentencepiece =
        matches!(bytes, [b'\n', size, b'\n', len, ..] if len < size && bytes.get(4 + usize::from(*len)) == Some(&0x15));
    if is_sentencepiece {
        sentencepiece::read(bytes)
    } else if text.trim_ascii_start().starts_with(b"{") {
        with_large_stack(|| hugging_face::read(text))
    } else {
        let is_out_of_memory = |error: &Error| matches!(error.reason(), Reason::MemoryLimit | Reason::OutOfMemory);
        sentencepiece::read(bytes).map_err(|error| if is_out_of_memory(&error) { error } else { unknown_format(bytes) })
    }
}

fn unknown_format(bytes: &[u8]) -> Error {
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
