//! Locates external data, whose paths must not escape the model's folder.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::proto::{self, Span};
use super::{Store, sniff};
use crate::error::{Error, Reason, Result, bail, ensure, error};

/// So many of a model's files are held open, and may then be deleted or replaced. A process may have as few as 256.
const MAX_OPEN_FILES: usize = 16;

/// The folder that holds a model's external data, and the files in it that have been referenced so far.
pub struct Folder {
    path: PathBuf,
    /// The folder of the link's target, if the model is a symlink. Hugging Face's cache links every file into a folder
    /// of blobs.
    link_target: PathBuf,
    files: RefCell<HashMap<String, Arc<Store>>>,
}

fn resolved(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| Error::from_io(&error))
}

impl Folder {
    pub fn at(path: &Path) -> Result<Folder> {
        let path = resolved(if path.as_os_str().is_empty() { Path::new(".") } else { path })?;
        Ok(Folder { link_target: path.clone(), path, files: RefCell::default() })
    }

    pub fn of_model(model: &Path) -> Result<Folder> {
        let folder = Folder::at(model.parent().unwrap_or(model))?;
        // A file descriptor's link under /proc may not resolve to a real path.
        let link_target = resolved(model).ok().and_then(|model| model.parent().map(Path::to_owned));
        Ok(Folder { link_target: link_target.unwrap_or(folder.link_target), ..folder })
    }

    /// The file and byte range that a tensor's `external_data` names. `len` is the default length.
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
        let store = self.file(&location).and_then(|store| check_within(&store, span).map(|()| store));
        Ok((store.map_err(|error| error.context(format_args!("external data {location:?}")))?, span))
    }

    fn file(&self, location: &str) -> Result<Arc<Store>> {
        if let Some(store) = self.files.borrow().get(location) {
            return Ok(store.clone());
        }
        // Models saved on Windows use backslashes.
        let relative = PathBuf::from(location.replace('\\', "/"));
        ensure!(
            stays_in_folder(&relative),
            InvalidModel,
            "it lies outside the model's folder; move it there, and save the model again"
        );
        let path = self.find(&relative)?;
        let inside = path.starts_with(&self.path) || path.starts_with(&self.link_target);
        ensure!(inside, InvalidModel, "it is a link that leads outside the model's folder; put a copy in its place");
        let stays_open = self.files.borrow().len() < MAX_OPEN_FILES;
        let store = Arc::new(if stays_open { Store::open(&path) } else { Store::named(path) }?);
        self.files.borrow_mut().insert(location.into(), store.clone());
        Ok(store)
    }

    /// Looks beside the model's path first, then beside the target of its symlink.
    fn find(&self, relative: &Path) -> Result<PathBuf> {
        for folder in [&self.path, &self.link_target] {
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

/// Checks the path lexically, so that a model cannot probe whether a file exists outside its folder.
fn stays_in_folder(relative: &Path) -> bool {
    let deeper = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    relative.components().try_fold(0, deeper).is_some()
}

fn check_within(store: &Store, span: Span) -> Result<()> {
    /// Only small files are sniffed: LFS pointers and error pages are small, and real weights can start with any bytes.
    const MAX_SNIFFED_BYTES: u64 = 256 << 10;

    let (end, size) = (span.offset.saturating_add(span.len), store.len());
    if end <= size {
        return Ok(());
    }
    let problem = format!("it is truncated: it has {size} bytes, and needs at least {end}");
    match (size <= MAX_SNIFFED_BYTES).then(|| sniff::kind(store)).flatten() {
        Some(kind) => bail!(InvalidModel, "{problem}, and it is {kind}"),
        None => bail!(InvalidModel, "{problem}; {}", sniff::FETCH_AGAIN),
    }
}
