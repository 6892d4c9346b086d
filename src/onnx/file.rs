//! Reads the bytes of a model or of its external data, and detects files that change after loading.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cameo_kernels::threads::ParallelContext;

use crate::error::{Error, Result, check_cancellation, ensure, error};
use crate::tensor::{Budget, Buffer};

/// The coarsest resolution of the clock that the OS uses for file modification times.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(if cfg!(windows) { 17 } else { 11 });

/// Random access to the bytes of a model or an external data file.
pub enum Store {
    Open {
        file: File,
        path: PathBuf,
        stamp: FileStamp,
    },
    /// Reopened for each read, because a model can have more external files than a process may hold open.
    Named {
        path: PathBuf,
        stamp: FileStamp,
    },
    Memory(Buffer),
}

/// The metadata that is compared to detect a changed file.
#[derive(PartialEq)]
pub struct FileStamp {
    len: u64,
    modified: Option<SystemTime>,
}

impl From<Metadata> for FileStamp {
    fn from(metadata: Metadata) -> Self {
        FileStamp { len: metadata.len(), modified: metadata.modified().ok() }
    }
}

fn from_io(error: io::Error) -> Error {
    Error::from_io(&error)
}

fn open_regular(path: &Path) -> Result<(File, FileStamp)> {
    // Merely opening a device can have side effects, so check before opening, and again after in case the path was
    // swapped.
    check_regular(path.metadata())?;
    let mut options = OpenOptions::new();
    // Opening a pipe would wait for its writer.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | libc::O_NOCTTY);
    let file = options.read(true).open(path).map_err(from_io)?;
    check_regular(file.metadata()).map(|stamp| (file, stamp))
}

fn check_regular(metadata: io::Result<Metadata>) -> Result<FileStamp> {
    let metadata = metadata.map_err(from_io)?;
    ensure!(!metadata.is_dir(), NotOnnx, "it is a folder; give the path of a file within it");
    ensure!(
        metadata.is_file(),
        NotOnnx,
        "it is a pipe, a socket or a device, not a regular file; copy it to one first"
    );
    Ok(metadata.into())
}

/// Waits until another write would give the file a different modification time.
fn wait_for_clock_tick(stamp: &FileStamp) {
    if let Some(age) = stamp.modified.and_then(|modified| modified.elapsed().ok()) {
        std::thread::sleep(FILE_CLOCK_TICK.saturating_sub(age));
    }
}

impl Store {
    pub fn open(path: &Path) -> Result<Store> {
        let (file, stamp) = open_regular(path)?;
        wait_for_clock_tick(&stamp);
        Ok(Store::Open { file, path: path.into(), stamp })
    }

    /// The path must be absolute.
    pub fn named(path: PathBuf) -> Result<Store> {
        let (_, stamp) = open_regular(&path)?;
        wait_for_clock_tick(&stamp);
        Ok(Store::Named { path, stamp })
    }

    pub fn copy_of(bytes: &[u8], parallel: ParallelContext) -> Result<Store> {
        let mut copy = Buffer::new(bytes.len(), &Budget::default())?;
        parallel
            .cancellable_ranges(bytes.len())
            .for_each(|part| copy.bytes_mut()[part.clone()].copy_from_slice(&bytes[part]));
        check_cancellation(parallel).map(|()| Store::Memory(copy))
    }

    pub fn len(&self) -> u64 {
        match self {
            Store::Open { stamp, .. } | Store::Named { stamp, .. } => stamp.len,
            Store::Memory(buffer) => buffer.len() as u64,
        }
    }

    /// Fills `target` from `offset` on. The range must lie within [`Store::len`].
    pub fn read(&self, offset: u64, target: &mut [u8]) -> Result<()> {
        let read = match self {
            Store::Open { file, .. } => read_at(file, offset, target).map_err(from_io),
            Store::Named { path, .. } => {
                open_regular(path).and_then(|(file, _)| read_at(&file, offset, target).map_err(from_io))
            }
            Store::Memory(buffer) => {
                target.copy_from_slice(&buffer.bytes()[offset as usize..][..target.len()]);
                Ok(())
            }
        };
        self.check_unchanged().and(read)
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let (now, path, stamp) = match self {
            Store::Open { file, path, stamp } => (file.metadata(), path, stamp),
            Store::Named { path, stamp } => (path.metadata(), path, stamp),
            Store::Memory(_) => return Ok(()),
        };
        match now.map(FileStamp::from) {
            Ok(now) if now == *stamp => Ok(()),
            _ => Err(error!(FileChanged, "the file has changed since the model data was made from it").in_file(path)),
        }
    }
}

#[cfg(unix)]
fn read_at(file: &File, offset: u64, target: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, target, offset)
}

#[cfg(windows)]
fn read_at(file: &File, offset: u64, target: &mut [u8]) -> io::Result<()> {
    let mut done = 0;
    while done < target.len() {
        match std::os::windows::fs::FileExt::seek_read(file, &mut target[done..], offset + done as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}
