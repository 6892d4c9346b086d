//! Appending to a tensor without copying it, and without changing it for whoever holds it.
//!
//! The tensors that share a growing buffer are prefixes of it. Only one that reaches the end of
//! what is claimed may claim more, so no byte is written while a tensor has it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Budget, Buffer, Storage, Tensor};
use crate::error::Result;

pub struct Growing {
    buffer: Buffer,
    claimed: AtomicUsize,
}

impl Growing {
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
        let mut room = unsafe { std::slice::from_raw_parts_mut(self.buffer.as_ptr().add(start), end - start) };
        for part in parts {
            room.split_off_mut(..part.len()).expect("the parts fill the range").copy_from_slice(part);
        }
        true
    }
}

impl Tensor {
    /// A tensor of `dims` whose bytes are its own and then those of `parts`. All are row-major,
    /// and of whole bytes. Its own are copied only where there is no room after them.
    pub(crate) fn appended<'a>(
        &'a self,
        parts: impl Iterator<Item = &'a [u8]> + Clone,
        dims: &[usize],
        budget: &Budget,
    ) -> Result<Tensor> {
        let (own, len) = (self.dense().stored::<u8>(), self.dtype.bytes_for(dims.iter().product()));
        if matches!(&*self.storage, Storage::Growing(growing) if growing.extend(own.len(), len, parts.clone())) {
            return Ok(Tensor { dims: dims.into(), ..self.clone() });
        }
        let buffer = Buffer::new(len.saturating_add(len / 2), budget).or_else(|_| Buffer::new(len, budget))?;
        let growing = Growing { buffer, claimed: AtomicUsize::new(0) };
        growing.extend(0, len, [own].into_iter().chain(parts));
        Ok(Tensor { dtype: self.dtype, dims: dims.into(), storage: Arc::new(Storage::Growing(growing)) })
    }

    /// Its first elements under `dims`, without a copy, if it has room to grow.
    pub(crate) fn prefix(&self, dims: &[usize]) -> Option<Tensor> {
        let shared = matches!(*self.storage, Storage::Growing(_)) && dims.iter().product::<usize>() <= self.len();
        shared.then(|| Tensor { dims: dims.into(), ..self.clone() })
    }

    /// Frees the room after its elements for appending, if no longer tensor is left.
    pub(crate) fn reclaim_room(&mut self) {
        let len = self.dtype.bytes_for(self.len());
        if let Some(Storage::Growing(growing)) = Arc::get_mut(&mut self.storage) {
            *growing.claimed.get_mut() = len;
        }
    }
}
