//! Tokenizer files.

mod hugging_face;
mod json;
mod sentencepiece;
mod steps;

use std::path::Path;

use super::Definition;
use super::options::Options;
use crate::error::{Error, Reason, Result, ensure, error};
use crate::limits::MAX_TOKENIZER_BYTES;
use crate::onnx::kind_of;
use crate::stack::with_room;
use crate::tensor::{Budget, Charge};

pub fn file(path: &Path) -> Result<Vec<u8>> {
    let metadata = path.metadata().map_err(|fault| Error::from_io(&fault))?;
    ensure!(!metadata.is_dir(), NotTokenizer, "it is a folder; name the tokenizer.json or the .model in it");
    ensure!(metadata.is_file(), NotTokenizer, "it is not a regular file; read it first, and load it from memory");
    expect_size(metadata.len())?;
    let _charge = Budget::default().reserve(metadata.len() as usize)?;
    std::fs::read(path).map_err(|fault| Error::from_io(&fault))
}

fn expect_size(size: u64) -> Result<()> {
    let most = MAX_TOKENIZER_BYTES;
    ensure!(size <= most, LimitExceeded, "its {size} bytes are over the limit of {most} for a tokenizer");
    Ok(())
}

/// Counts a generous guess at the memory that parsing takes, from what each byte of the file may become.
fn reserve_for_parsing(bytes: &[u8], cost: impl Fn(u8) -> usize) -> Result<Charge> {
    Budget::default().reserve(bytes.iter().fold(0usize, |sum, &byte| sum.saturating_add(cost(byte))))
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
        let lacks_memory = |fault: &Error| matches!(fault.reason(), Reason::MemoryLimit | Reason::OutOfMemory);
        sentencepiece::read(bytes).map_err(|fault| if lacks_memory(&fault) { fault } else { foreign(bytes) })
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
