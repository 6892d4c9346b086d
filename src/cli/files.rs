//! Writes outputs to files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::Tensor;

use super::{Result, npy};

/// Whether `Y.npy` and `y.npy` are the same file on this platform's usual file system.
const IGNORES_CASE: bool = cfg!(any(windows, target_vendor = "apple"));

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// NumPy's .npy
    Npy,
    /// ONNX's TensorProto
    Pb,
}

/// Makes a safe file name. An output's name may contain slashes, or be a Windows device name such as `aux`.
fn file_stem(name: &str) -> String {
    let sanitize =
        |character: char| if character.is_alphanumeric() || "-.".contains(character) { character } else { '_' };
    let mut stem: String = name.chars().take(60).map(sanitize).collect();
    let first_dot = stem.find('.').unwrap_or(stem.len());
    if cfg!(windows) && is_device(&stem[..first_dot].to_uppercase()) {
        stem.insert(first_dot, '_');
    }
    stem
}

fn is_device(name: &str) -> bool {
    let port = name.strip_prefix("COM").or(name.strip_prefix("LPT"));
    ["AUX", "CON", "NUL", "PRN"].contains(&name)
        || port.and_then(|number| number.parse().ok()).is_some_and(char::is_numeric)
}

/// Writes each tensor to a file in `folder`, and returns the paths. Nothing is written unless all can be encoded.
pub fn write_all(folder: &Path, tensors: &[(String, Tensor)], format: Format) -> Result<Vec<PathBuf>> {
    let mut files: Vec<(PathBuf, Vec<u8>)> = Vec::new();
    let mut stems = HashSet::new();
    for (name, tensor) in tensors {
        let (extension, bytes) = match format {
            Format::Npy => ("npy", npy::encode(tensor).map_err(|cause| format!("the output {name:?}: {cause}"))?),
            Format::Pb => ("pb", tensor.to_proto(name)?),
        };
        let mut stem = file_stem(name);
        while !stems.insert(if IGNORES_CASE { stem.to_uppercase() } else { stem.clone() }) {
            stem.push('_');
        }
        files.push((folder.join(format!("{stem}.{extension}")), bytes));
    }
    let failed = |path: &Path, cause: std::io::Error| format!("cannot write \"{}\": {cause}", path.display());
    std::fs::create_dir_all(folder).map_err(|cause| failed(folder, cause))?;
    files
        .into_iter()
        .map(|(path, bytes)| Ok(std::fs::write(&path, bytes).map_err(|cause| failed(&path, cause)).map(|()| path)?))
        .collect()
}
