//! Reads the files of a command line, and pairs them with a model's inputs or outputs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::photo::{Photo, is_photo};
use super::pictures::Pictures;
use super::{Result, npy, remark, tables};
use crate::{DType, Port, Tensor};

const KINDS: &str = ".npy, ONNX's .pb, .json, .csv, PNG, JPEG, PGM and PPM";

/// The tensors that files give.
#[derive(Default)]
pub struct Given {
    pub tensors: Vec<(String, Tensor)>,
    /// For each picture, its file and input, and how the tensor maps back to it.
    pub pictures: Vec<Value>,
}

pub struct Reader<'a> {
    ports: &'a [Port],
    /// "input" or "output".
    role: &'a str,
    pictures: &'a Pictures,
    given: Given,
    /// That of the port which is next for a file without a name.
    position: usize,
    /// The port of the last file, if that was a picture.
    batch: Option<String>,
    /// The pictures that join each given tensor, by its index.
    joined: BTreeMap<usize, Vec<Tensor>>,
}

impl Reader<'_> {
    /// Each argument is `[NAME=]FILE`.
    pub fn read(arguments: &[PathBuf], ports: &[Port], role: &str, pictures: &Pictures) -> Result<Given> {
        let mut reader = Reader {
            ports,
            role,
            pictures,
            given: Given::default(),
            position: 0,
            batch: None,
            joined: BTreeMap::new(),
        };
        for argument in arguments {
            let named = argument.to_str().and_then(|text| text.split_once('=')).filter(|_| !argument.exists());
            let path = named.map_or(&**argument, |(_, path)| Path::new(path));
            reader
                .add(named.map(|(name, _)| name), path)
                .map_err(|cause| format!("\"{}\": {cause}", path.display()))?;
        }
        for (index, later) in reader.joined {
            let first = &mut reader.given.tensors[index].1;
            let items: Vec<_> =
                [&*first].into_iter().chain(&later).map(Tensor::as_bytes).collect::<crate::Result<_>>()?;
            *first =
                Tensor::from_bytes(first.dtype(), &[&[items.len()], &first.dims()[1..]].concat(), &items.concat())?;
        }
        Ok(reader.given)
    }

    /// Binary formats are told by their bytes, and those of text by their extension.
    fn add(&mut self, name: Option<&str>, path: &Path) -> Result<()> {
        let bytes = std::fs::read(path)?;
        let has_extension = |wanted: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(wanted));
        let last_batch = self.batch.take();
        if has_extension("json") || has_extension("csv") {
            let entries = if has_extension("json") {
                tables::json(&bytes)?
            } else {
                tables::csv(&bytes, self.port(name).ok().as_ref(), self.ports)?
            };
            for (own, cells) in entries {
                let port = self.port(own.as_deref().or(name))?;
                self.push(&port, cells.into_tensor(&port)?)?;
            }
            Ok(())
        } else if is_photo(&bytes) {
            self.add_picture(name, last_batch, path, &Photo::decode(&bytes)?)
        } else if bytes.starts_with(npy::MAGIC) {
            self.push(&self.port(name)?, npy::decode(&bytes)?)
        } else if bytes.starts_with(b"PK") {
            Err("it is a zip archive, such as an .npz; extract its .npy files".into())
        } else {
            let (stored, tensor) = Tensor::from_proto(&bytes).map_err(|cause| match has_extension("pb") {
                true => format!("it is not an ONNX tensor: {cause}"),
                false => format!("it is not a kind of file that is read; those are {KINDS}"),
            })?;
            let stored = Some(&*stored).filter(|&stored| self.ports.iter().any(|port| port.name == stored));
            self.push(&self.port(name.or(stored))?, tensor)
        }
    }

    /// A mistyped name is refused later, with a list of the right ones.
    fn port(&self, name: Option<&str>) -> Result<Port> {
        let Some(name) = name else {
            let next = self.ports.get(self.position).cloned();
            return Ok(next.ok_or_else(|| format!("it is one {} more than the model has", self.role))?);
        };
        let port = self.ports.iter().find(|port| port.name == name).cloned();
        Ok(port.unwrap_or_else(|| Port { name: name.into(), ..Port::default() }))
    }

    fn push(&mut self, port: &Port, tensor: Tensor) -> Result<()> {
        if self.given.tensors.iter().any(|(other, _)| *other == port.name) {
            return Err(
                format!("the {} {:?} is given twice; name each file, as in NAME=FILE", self.role, port.name).into()
            );
        }
        self.position += 1;
        let tensor = if self.role == "input" { fitted(tensor, port)? } else { tensor };
        self.given.tensors.push((port.name.clone(), tensor));
        Ok(())
    }

    /// A picture joins the one before it if it has the same name, or has none and no other port is waiting for it.
    fn add_picture(
        &mut self,
        name: Option<&str>,
        last_batch: Option<String>,
        path: &Path,
        photo: &Photo,
    ) -> Result<()> {
        let is_awaited = self.ports.get(self.position).is_some_and(|port| self.pictures.suits(port));
        let joined = last_batch.filter(|last| name.map_or(!is_awaited, |name| name == last));
        let port = self.port(joined.as_deref().or(name))?;
        let (tensor, mapping) = self.pictures.convert(photo, &port)?;
        match self.given.tensors.last().filter(|_| joined.is_some()) {
            Some((_, first)) => {
                let later = self.joined.entry(self.given.tensors.len() - 1).or_default();
                check_room(first, 1 + later.len(), &tensor, &port)?;
                later.push(tensor);
            }
            None => self.push(&port, tensor)?,
        }
        self.given.pictures.push(json!({
            "file": path.display().to_string(),
            "input": port.name,
            "width": photo.width,
            "height": photo.height,
            "scale": mapping.scale,
            "offset": mapping.offset,
        }));
        self.batch = Some(port.name);
        Ok(())
    }
}

/// Fails unless `item` can join a batch of `count` pictures like `first`.
fn check_room(first: &Tensor, count: usize, item: &Tensor, port: &Port) -> Result<()> {
    let most = port.dims.as_deref().and_then(|dims| if dims.len() == 4 { dims[0] } else { Some(1) });
    if let Some(most) = most.filter(|&most| count >= most) {
        return Err(format!("{:?} is {port}, which holds {most} of these pictures at a time", port.name).into());
    }
    if first.dims() != item.dims() {
        return Err("the pictures of a batch differ in size; give one with --picture-option size=WIDTHxHEIGHT".into());
    }
    Ok(())
}

/// Mends what NumPy's defaults lead to: float64, and no batch dim.
fn fitted(mut tensor: Tensor, port: &Port) -> Result<Tensor> {
    if tensor.dtype() == DType::F64 && port.ty == Some(DType::F32.into()) {
        tensor = tables::narrowed(&tensor, DType::F32)?;
        remark(format_args!("the input {:?} is converted from float64 to float32", port.name));
    }
    let batched = [&[1], tensor.dims()].concat();
    if !port.admits(tensor.dims()) && port.admits(&batched) {
        tensor = tensor.reshaped(&batched);
        remark(format_args!("the input {:?} is given a batch dim of 1", port.name));
    }
    Ok(tensor)
}
