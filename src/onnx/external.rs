//! Finding external data, which must not lead out of the model's folder.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::proto::{self, Span};
use super::{Store, sniff};
use crate::error::{Error, Reason, Result, bail, ensure, error};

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
        let len = Some(number("length", len)?).filter(|&stated| stated > 0).unwrap_or(len);
        let span = Span { offset: number("offset", 0)?, len };
        let store = self.file(&location).and_then(|store| expect_within(&store, span).map(|()| store));
        Ok((store.map_err(|error| error.within(format_args!("external data {location:?}")))?, span))
    }

    fn file(&self, location: &str) -> Result<Arc<Store>> {
        if let Some(store) = self.files.borrow().get(location) {
            return Ok(store.clone());
        }
        // Models that were saved on Windows have its separators.
        let relative = PathBuf::from(location.replace('\\', "/"));
        ensure!(
            stays_below(&relative),
            InvalidModel,
            "it lies outside the model's folder; move it there, and save the model again"
        );
        let path = self.find(&relative)?;
        let inside = path.starts_with(&self.path) || path.starts_with(&self.linked);
        ensure!(inside, InvalidModel, "it is a link that leads outside the model's folder; put a copy in its place");
        let store = Arc::new(Store::named(path)?);
        self.files.borrow_mut().insert(location.into(), store.clone());
        Ok(store)
    }

    /// Beside the model's path, or else beside the file that this is a link to.
    fn find(&self, relative: &Path) -> Result<PathBuf> {
        for folder in [&self.path, &self.linked] {
            match resolved(&folder.join(relative)) {
                Err(error) if error.reason() == Reason::FileNotFound => {}
                found => return found,
            }
        }
        bail!(
            FileNotFound,
            "the model keeps weights in this file, which is missing from \"{}\"; download or copy it there too",
            self.path.display()
        )
    }
}

/// By its spelling alone, so that a model cannot ask whether a file exists elsewhere.
fn stays_below(relative: &Path) -> bool {
    let deeper = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    relative.components().try_fold(0, deeper).is_some()
}

fn expect_within(store: &Store, span: Span) -> Result<()> {
    /// Pointers and error pages are smaller, and weights can start with any bytes.
    const MAX_STAND_IN: u64 = 256 << 10;

    let (end, size) = (span.offset.saturating_add(span.len), store.len());
    if end <= size {
        return Ok(());
    }
    let fault = format!("it is truncated: it has {size} bytes, and needs at least {end}");
    match (size <= MAX_STAND_IN).then(|| sniff::kind(store)).flatten() {
        Some(kind) => bail!(InvalidModel, "{fault}, and it is {kind}"),
        None => bail!(InvalidModel, "{fault}; {}", sniff::FETCH_AGAIN),
    }
}
