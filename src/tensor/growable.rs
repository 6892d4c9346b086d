//! Appending to a tensor in place, as for a KV cache, without changing what its existing clones see.
//!
//! All tensors that share a growable buffer are prefixes of it. Only a tensor that ends where the claimed bytes end may
//! claim more, so no byte is written while a tensor can read it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Budget, Buffer, Storage, Tensor};
use crate::error::Result;

pub struct Growable {
    buffer: Buffer,
    /// The length of the prefix of `buffer` that is in use.
    claimed: AtomicUsize,
}

impl Growable {
    /// # Safety
    /// `len` must be the size of a tensor that has this storage.
    pub unsafe fn prefix(&self, len: usize) -> &[u8] {
        // SAFETY: these bytes were written before that tensor was made, and stay as they are while it lives.
        unsafe { std::slice::from_raw_parts(self.buffer.as_ptr(), len) }
    }

    /// Claims the bytes from `start` to `end` and fills them with `parts`, if they are the next free ones.
    fn extend<'a>(&self, start: usize, end: usize, parts: impl Iterator<Item = &'a [u8]>) -> bool {
        let fits = (start..=self.buffer.len()).contains(&end);
        if !fits || self.claimed.compare_exchange(start, end, Ordering::Relaxed, Ordering::Relaxed).is_err() {
            return false;
        }
        // SAFETY: the range lies within the buffer, and has just been claimed, so no tensor has any of it.
        let mut unfilled = unsafe { std::slice::from_raw_parts_mut(self.buffer.as_ptr().add(start), end - start) };
        for part in parts {
            unfilled.split_off_mut(..part.len()).expect("the parts fill the range").copy_from_slice(part);
        }
        true
    }
}

impl Tensor {
    /// A tensor of `dims` that holds the bytes of `self` followed by `parts`. All must be row-major, and fill whole
    /// bytes. `self` is copied only if there is no free capacity right after it.
    pub(crate) fn appended<'a>(
        &'a self,
        parts: impl Iterator<Item = &'a [u8]> + Clone,
        dims: &[usize],
        budget: &Budget,
    ) -> Result<Tensor> {
        let existing = self.dense().stored::<u8>();
        let len = self.dtype.bytes_for(dims.iter().product());
        if matches!(&*self.storage, Storage::Growable(growable) if growable.extend(existing.len(), len, parts.clone()))
        {
            return Ok(Tensor { dims: dims.into(), ..self.clone() });
        }
        let buffer = Buffer::new(len.saturating_add(len / 2), budget).or_else(|_| Buffer::new(len, budget))?;
        let growable = Growable { buffer, claimed: AtomicUsize::new(0) };
        growable.extend(0, len, [existing].into_iter().chain(parts));
        Ok(Tensor { dtype: self.dtype, dims: dims.into(), storage: Arc::new(Storage::Growable(growable)) })
    }

    /// A tensor of `dims` that shares the first elements of `self`, if the storage is growable.
    pub(crate) fn prefix(&self, dims: &[usize]) -> Option<Tensor> {
        let shared = matches!(*self.storage, Storage::Growable(_)) && dims.iter().product::<usize>() <= self.len();
        shared.then(|| Tensor { dims: dims.into(), ..self.clone() })
    }

    /// Makes the bytes after this tensor's elements available for appending again, if no other tensor shares its
    /// buffer.
    pub(crate) fn reclaim_room(&mut self) {
        let len = self.dtype.bytes_for(self.len());
        if let Some(Storage::Growable(growable)) = Arc::get_mut(&mut self.storage) {
            *growable.claimed.get_mut() = len;
        }
    }
}
