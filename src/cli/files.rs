//! Reads input tensors from files, and writes outputs to files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::{Port, Tensor};

use super::photo::{Photo, is_photo};
use super::pictures::Pictures;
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

enum Contents {
    Tensor(Tensor),
    /// Converted to a tensor once its port is known.
    Photo(Photo),
}

/// Returns the tensor name stored in the file, if any, and the contents. The format is detected from the bytes.
fn read(path: &Path) -> Result<(String, Contents)> {
    match std::fs::read(path)? {
        bytes if bytes.starts_with(npy::MAGIC) => Ok((String::new(), Contents::Tensor(npy::decode(&bytes)?))),
        bytes if is_photo(&bytes) => Ok((String::new(), Contents::Photo(Photo::decode(&bytes)?))),
        bytes if bytes.starts_with(b"PK") => Err("it is a zip archive, such as an .npz; extract its .npy files".into()),
        bytes => Tensor::from_proto(&bytes)
            .map(|(name, tensor)| (name, Contents::Tensor(tensor)))
            .map_err(|cause| format!("it is neither an .npy file nor an ONNX tensor, a PNG or a JPEG: {cause}").into()),
    }
}

/// Reads arguments of the form `[NAME=]FILE`, and pairs each tensor with its port's name.
pub fn read_for_ports(
    arguments: &[PathBuf],
    ports: &[Port],
    role: &str,
    pictures: &Pictures,
) -> Result<Vec<(String, Tensor)>> {
    let mut tensors: Vec<(String, Tensor)> = Vec::new();
    let port_named = |name: &str| ports.iter().find(|port| port.name == name);
    for (position, argument) in arguments.iter().enumerate() {
        let named = argument.to_str().and_then(|text| text.split_once('=')).filter(|_| !argument.exists());
        let path = named.map_or(&**argument, |(_, path)| Path::new(path));
        let in_file = |cause| format!("\"{}\": {cause}", path.display());
        let (stored, contents) = read(path).map_err(in_file)?;
        let port = port_named(&stored).or(ports.get(position)).map(|port| &*port.name);
        let name = named
            .map(|(name, _)| name)
            .or(port)
            .ok_or_else(|| format!("\"{}\" is one {role} more than the model has", argument.display()))?;
        if tensors.iter().any(|(other, _)| other == name) {
            return Err(format!("the {role} {name:?} is given twice; name each file, as in NAME=FILE").into());
        }
        let tensor = match contents {
            Contents::Tensor(tensor) => tensor,
            // A mistyped name is rejected later, with a list of the valid names.
            Contents::Photo(photo) => {
                pictures.convert(&photo, port_named(name).unwrap_or(&Port::default())).map_err(in_file)?
            }
        };
        tensors.push((name.into(), tensor));
    }
    Ok(tensors)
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
