//! The elements of string tensors.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Budget, Charge};
use crate::error::Result;

/// The bytes of memory that a string takes in addition to its contents.
const OVERHEAD: usize = 96;

/// An element of a string tensor: any bytes, cheap to clone, and followed by a NUL for C's sake.
#[derive(Clone, Default)]
pub struct Text(Option<Arc<Inner>>);

struct Inner {
    with_nul: Box<[u8]>,
    /// A string can outlive the tensor that it was made for, so it has its own charge.
    _charge: Option<Charge>,
}

impl Text {
    /// Concatenates `parts`. The string counts against `budget` for as long as any tensor holds it.
    pub(crate) fn joined(parts: &[&[u8]], budget: &Budget) -> Result<Text> {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        Ok(Text::from_parts(parts, (len > 0).then(|| budget.reserve(len + OVERHEAD)).transpose()?))
    }

    pub(crate) fn copied(bytes: impl AsRef<[u8]>, budget: &Budget) -> Result<Text> {
        Text::joined(&[bytes.as_ref()], budget)
    }

    fn from_parts(parts: &[&[u8]], _charge: Option<Charge>) -> Text {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        Text((len > 0).then(|| {
            let mut with_nul = Vec::with_capacity(len + 1);
            parts.iter().for_each(|part| with_nul.extend_from_slice(part));
            with_nul.push(0);
            Arc::new(Inner { with_nul: with_nul.into(), _charge })
        }))
    }

    /// Its bytes, without the closing NUL.
    pub fn as_bytes(&self) -> &[u8] {
        let with_nul = self.0.as_ref().map_or(&b"\0"[..], |inner| &inner.with_nul);
        &with_nul[..with_nul.len() - 1]
    }

    /// Its bytes as UTF-8, with U+FFFD for those that are not.
    pub fn to_string_lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.as_bytes())
    }

    /// The total length of `texts`. Strings may share their bytes, so this can be far more than the memory that they
    /// take.
    pub(crate) fn total_bytes(texts: &[Text]) -> usize {
        texts.iter().fold(0, |total, text| text.as_bytes().len().saturating_add(total))
    }
}

impl<T: AsRef<[u8]>> From<T> for Text {
    fn from(bytes: T) -> Self {
        Text::from_parts(&[bytes.as_ref()], None)
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_string_lossy().fmt(f)
    }
}
