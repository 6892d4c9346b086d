//! Recognizes files that people mistake for an ONNX model, to give a helpful error.

use super::Store;

pub const FETCH_AGAIN: &str = "download or copy it again";

/// Magic numbers: the offset, the bytes, and a description of such a file.
const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (0, b"version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the file itself"),
    (0, b"/annex/objects/", "a git-annex pointer; `git annex get` fetches the file itself"),
    (0, b"outs:", "a DVC pointer; `dvc pull` fetches the file itself"),
    (0, b"\x1f\x8b", "compressed with gzip; decompress it first"),
    (0, b"\xfd7zXZ\0", "compressed with xz; decompress it first"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd; decompress it first"),
    (0, b"BZh", "compressed with bzip2; decompress it first"),
    (257, b"ustar", "a tar archive; extract it first"),
    (0, b"7z\xbc\xaf", "a 7-Zip archive; extract it first"),
    (0, b"Rar!", "a RAR archive; extract it first"),
    (0, b"\x80\x02", "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX"),
    (0, b"\x80\x03", PICKLE),
    (0, b"\x80\x04\x95", PICKLE),
    (0, b"\x80\x05\x95", PICKLE),
    (0, b"GGUF", "a GGUF file, as llama.cpp runs; export the original model to ONNX"),
    (4, b"TFL3", "a TensorFlow Lite model; convert it to ONNX"),
    (4, b"ET12", "an ExecuTorch program; export the original model to ONNX"),
    (4, b"ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"),
    (0, b"ftrt", "a TensorRT engine; use the .onnx file that it was made from"),
    (0, b"\x89HDF", "an HDF5 file, such as a Keras model; convert it to ONNX"),
    (0, b"ir_version:", AS_TEXT),
    (0, b"<\n   ir_version:", AS_TEXT),
    (
        0,
        b"\xff\xfe",
        "UTF-16 text, which a redirection in PowerShell makes of any file; download it straight to a file",
    ),
    (0, b"\0\x05\x16\x07", "the metadata that macOS keeps for a file; use the one whose name lacks the \"._\""),
    (0, b"\x93NUMPY", "a NumPy array; check the path"),
    (0, b"\x89PNG", "a PNG picture; check the path"),
    (0, b"\xff\xd8\xff", "a JPEG picture; check the path"),
    (0, b"\x7fELF", "a program or a library; check the path"),
    (5, b"\0\0\0{", "a safetensors file, which has weights and no graph; export the model to ONNX"),
];
const PICKLE: &str = "a Python pickle; export the model to ONNX";
const AS_TEXT: &str = "ONNX written as text; load it with the `onnx` package, and save it as binary";

/// Describes the file, if its format is recognized: what it is, then a semicolon and what to do about it.
pub fn kind(store: &Store) -> Option<&'static str> {
    let mut head = vec![0; store.len().min(512) as usize];
    store.read(0, &mut head).ok()?;
    kind_of(&head)
}

/// Like [`kind`], given the file's first bytes.
pub fn kind_of(head: &[u8]) -> Option<&'static str> {
    let head = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head);
    let signature =
        SIGNATURES.iter().find(|(offset, bytes, _)| head.get(*offset..).is_some_and(|rest| rest.starts_with(bytes)));
    let text = head.trim_ascii_start().to_ascii_lowercase();
    let has = |word: &[u8]| text.windows(word.len()).any(|window| window == word);
    Some(match signature {
        Some(&(_, _, kind)) => kind,
        None if head.is_empty() => "empty; download or save it again",
        None if head.iter().all(|&byte| byte == 0) => {
            "filled with zeros, as an incomplete download can be; download it again"
        }
        None if head.starts_with(b"PK\x03\x04") && has(b"data.pkl") => {
            "a PyTorch checkpoint; export the model to ONNX, with `torch.onnx.export`"
        }
        None if head.starts_with(b"PK\x03\x04") => {
            "a zip archive; extract it, or if it is a PyTorch or Keras model, export that to ONNX"
        }
        None if text.starts_with(b"<") && (has(b"<!doctype html") || has(b"<html") || has(b"<body")) => {
            "an HTML page, as a failed download can be; download the raw file, not the page that shows it"
        }
        None if text.starts_with(b"<") && has(b"<net ") => {
            "an OpenVINO model; use the .onnx file that it was made from"
        }
        None if text.starts_with(b"<?xml") => {
            "an XML document, as a failed download can be; read it, and download the file again"
        }
        None if text.starts_with(b"{") => "JSON text; check the path, or read it if it comes from a download",
        None if head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) => {
            "plain text; check the path, or read it if it comes from a download"
        }
        None => return None,
    })
}
