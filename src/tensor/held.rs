//! Keeping a tensor's memory so that a later tensor can reuse it.

use std::sync::Arc;

use super::{Budget, Buffer, DType, RawView, Shape, Storage, Tensor};
use crate::error::Result;

/// A reference to a tensor's storage, which an arena keeps for reuse.
pub struct Held(Arc<Storage>);

impl Held {
    pub fn new(capacity: usize, budget: &Budget) -> Result<Self> {
        Ok(Held(Arc::new(Storage::Owned(Buffer::blank(capacity, budget)?))))
    }

    /// Whether no tensor uses the storage any more.
    pub fn is_free(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// Whether the storage is free, and large enough for a tensor of this size.
    pub fn serves(&self, bytes: usize) -> bool {
        self.is_free() && matches!(&*self.0, Storage::Owned(buffer) if buffer.len() >= bytes)
    }

    pub fn capacity(&self) -> usize {
        if let Storage::Owned(buffer) = &*self.0 { buffer.len() } else { 0 }
    }

    /// Makes a tensor with arbitrary contents. The storage must [serve](Held::serves) its size, and `dtype` must not be
    /// string.
    pub fn into_tensor(self, dtype: DType, dims: &[usize]) -> Tensor {
        Tensor { dtype, dims: Shape::from_slice(dims), storage: self.0 }
    }
}

impl Tensor {
    /// Whether this tensor shares its memory with `held` and nothing else.
    pub(crate) fn is_alone_with(&self, held: &Held) -> bool {
        Arc::ptr_eq(&self.storage, &held.0) && Arc::strong_count(&held.0) == 2 && held.capacity() > 0
    }

    pub(crate) fn held(&self) -> Held {
        Held(self.storage.clone())
    }

    /// Turns the tensor into a writable view that owns its elements, which are copied if anything else could read them.
    /// `is_only_held` says that only a [`Held`] shares them.
    pub(crate) fn into_writable(self, is_only_held: bool, budget: &Budget) -> Result<Tensor> {
        let is_unique = is_only_held || Arc::strong_count(&self.storage) == 1;
        let (dtype, dims) = (self.dtype, self.dims.clone());
        let data = match &*self.storage {
            Storage::Owned(buffer) if is_unique => buffer.as_ptr(),
            _ => {
                super::check_fixed_size(dtype)?;
                let mut copy = Tensor::zeros(dtype, &dims, budget)?;
                copy.dense_mut().copy_from(self.dense());
                return copy.into_writable(false, budget);
            }
        };
        let size = dtype.bytes_for(self.len());
        let release = Some(Box::new(move || drop(self)) as _);
        let raw = RawView { writable: true, release, taken: true, ..RawView::new(dtype, &dims, data, size) };
        // SAFETY: the view keeps the memory alive. Nothing else reads it, and it is not reused until the view is
        // dropped.
        unsafe { Tensor::from_raw_view(raw) }
    }
}
