//! A tensor's memory, kept for the next tensor.

use std::sync::Arc;

use super::{Budget, Buffer, DType, Shape, Storage, Tensor};
use crate::error::Result;

pub struct Held(Arc<Storage>);

impl Held {
    pub fn new(capacity: usize, budget: &Budget) -> Result<Self> {
        Ok(Held(Arc::new(Storage::Owned(Buffer::blank(capacity, budget)?))))
    }

    /// Whether no tensor has it any more.
    pub fn is_free(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// Whether it is free, and can be a tensor of this size.
    pub fn serves(&self, bytes: usize) -> bool {
        self.is_free() && matches!(&*self.0, Storage::Owned(buffer) if buffer.len() >= bytes)
    }

    pub fn capacity(&self) -> usize {
        if let Storage::Owned(buffer) = &*self.0 { buffer.len() } else { 0 }
    }

    /// A tensor of arbitrary contents. The memory must serve its size, and the type not that of strings.
    pub fn into_tensor(self, dtype: DType, dims: &[usize]) -> Tensor {
        Tensor { dtype, dims: Shape::from_slice(dims), storage: self.0 }
    }
}

impl Tensor {
    /// Whether nothing but `held` shares its memory.
    pub(crate) fn is_alone_with(&self, held: &Held) -> bool {
        Arc::ptr_eq(&self.storage, &held.0) && Arc::strong_count(&held.0) == 2 && held.capacity() > 0
    }

    pub(crate) fn held(&self) -> Held {
        Held(self.storage.clone())
    }
}
