//! Naming the kinds of file that people mistake for a model.

use super::Store;
use crate::error::{Error, Result, error};

/// Bytes at an offset, and what a file with them is.
const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (0, b"version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the model itself"),
    (0, b"\x1f\x8b", "compressed with gzip; decompress it first"),
    (0, b"\xfd7zXZ\0", "compressed with xz; decompress it first"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd; decompress it first"),
    (0, b"BZh", "compressed with bzip2; decompress it first"),
    (257, b"ustar", "a tar archive; extract it first"),
    (0, b"PK\x03\x04", "a zip archive; extract it, or if it is a PyTorch checkpoint, export it to ONNX"),
    (0, b"\x80\x02", "a Python pickle, such as a PyTorch checkpoint; export it to ONNX"),
    (0, b"\x80\x04\x95", "a Python pickle; export it to ONNX"),
    (0, b"GGUF", "a GGUF file"),
    (4, b"TFL3", "a TensorFlow Lite model; convert it to ONNX"),
    (4, b"ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"),
    (0, b"\x89HDF", "an HDF5 file, such as a Keras model; convert it to ONNX"),
    (0, b"\x93NUMPY", "a NumPy array"),
    (0, b"\x89PNG", "a PNG picture"),
    (0, b"\xff\xd8\xff", "a JPEG picture"),
    (5, b"\0\0\0{", "a safetensors file, which has weights and no graph; export the model to ONNX"),
];

/// The error for a file that did not parse, if its kind can be told.
pub fn explain(store: &Store) -> Result<Option<Error>> {
    let mut head = vec![0; store.len().min(512) as usize];
    store.read(0, &mut head)?;
    Ok(kind_of(&head).map(|kind| error!(NotOnnx, "this is not an ONNX model: it is {kind}")))
}

/// What a file is, by its first bytes, and after a semicolon what to do about it.
pub fn kind_of(head: &[u8]) -> Option<&'static str> {
    let head = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head);
    let signed = SIGNATURES.iter().find(|(at, bytes, _)| head.get(*at..).is_some_and(|rest| rest.starts_with(bytes)));
    let text = head.trim_ascii_start().to_ascii_lowercase();
    match signed {
        Some(&(_, _, kind)) => Some(kind),
        None if head.is_empty() => Some("empty"),
        None if head.iter().all(|&byte| byte == 0) => Some("filled with zeros, as an incomplete download can be"),
        None if text.starts_with(b"<!doctype") || text.starts_with(b"<html") => {
            Some("an HTML page, as a failed download can be")
        }
        None if text.starts_with(b"<?xml") => Some("an XML document, as a failed download can be"),
        None if text.starts_with(b"{") => Some("JSON text"),
        None if head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) => Some("plain text"),
        None => None,
    }
}
