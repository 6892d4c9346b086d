//! Finding external data, which must not lead out of the model's folder.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::Store;
use super::proto::{self, Span};
use crate::error::{Error, Result, ensure, error};

pub struct Folder {
    path: PathBuf,
    /// Where the model really is, if it is a link. Hugging Face's cache links every file to a folder of blobs.
    linked: PathBuf,
    files: RefCell<HashMap<String, Arc<Store>>>,
}

fn resolved(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| Error::from_io(&error))
}

impl Folder {
    pub fn at(path: &Path) -> Result<Folder> {
        let path = resolved(if path.as_os_str().is_empty() { Path::new(".") } else { path })?;
        Ok(Folder { linked: path.clone(), path, files: RefCell::default() })
    }

    pub fn of_model(model: &Path) -> Result<Folder> {
        let folder = Folder::at(model.parent().unwrap_or(model))?;
        // A descriptor's link under /proc leads to no real path.
        let linked = resolved(model).ok().and_then(|model| model.parent().map(Path::to_owned));
        Ok(Folder { linked: linked.unwrap_or(folder.linked), ..folder })
    }

    /// The file and the part of it that a tensor's `external_data` names. `len` is the default length.
    pub fn locate(&self, entries: &[proto::Entry], len: u64) -> Result<(Arc<Store>, Span)> {
        let entry = |key: &str| entries.iter().find(|entry| entry.key == key).map(|entry| proto::text(&entry.value));
        let number = |key: &str, default: u64| {
            let parse = |text: String| {
                text.trim().parse().map_err(|_| error!(InvalidModel, "its external data has the {key} {text:?}"))
            };
            entry(key).map_or(Ok(default), parse)
        };
        let location = entry("location").ok_or_else(|| error!(InvalidModel, "its external data has no location"))?;
        let store = self.file(&location).map_err(|error| error.within(format_args!("external data {location:?}")))?;
        let len = Some(number("length", len)?).filter(|&stated| stated > 0).unwrap_or(len);
        Ok((store, Span { offset: number("offset", 0)?, len }))
    }

    fn file(&self, location: &str) -> Result<Arc<Store>> {
        if let Some(store) = self.files.borrow().get(location) {
            return Ok(store.clone());
        }
        // Models that were saved on Windows have its separators.
        let relative = PathBuf::from(location.replace('\\', "/"));
        let descends = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(descends, InvalidModel, "it lies outside the model's folder");
        let path = resolved(&self.path.join(relative))?;
        let inside = path.starts_with(&self.path) || path.starts_with(&self.linked);
        ensure!(inside, InvalidModel, "it is a link that leads outside the model's folder");
        let store = Arc::new(Store::named(path)?);
        self.files.borrow_mut().insert(location.into(), store.clone());
        Ok(store)
    }
}
