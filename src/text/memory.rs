//! Fallible growth of collections, within the default memory limit. One byte of text can need hundreds of bytes of
//! memory.

use std::collections::{BinaryHeap, TryReserveError};

use crate::error::Result;
use crate::tensor::{Budget, Charge, refused};

/// Smaller collections are not worth tracking.
const MIN_TRACKED_BYTES: usize = 64 << 10;

pub trait Growable {
    const ITEM_BYTES: usize;
    fn len_and_capacity(&self) -> (usize, usize);
    fn try_grow(&mut self, additional: usize) -> Result<(), TryReserveError>;
}

macro_rules! growable {
    ([$($generics:tt)*] $collection:ty, $item:ty) => {
        impl<$($generics)*> Growable for $collection {
            const ITEM_BYTES: usize = size_of::<$item>();

            #[inline]
            fn len_and_capacity(&self) -> (usize, usize) {
                (self.len(), self.capacity())
            }

            fn try_grow(&mut self, additional: usize) -> Result<(), TryReserveError> {
                self.try_reserve_exact(additional)
            }
        }
    };
}

growable!([T] Vec<T>, T);
growable!([T: Ord] BinaryHeap<T>, T);
growable!([] String, u8);

/// Grows collections, and charges the added capacity to the default budget until the tracker is dropped.
#[derive(Default)]
pub struct MemoryTracker {
    charges: Vec<Charge>,
}

impl MemoryTracker {
    /// Ensures capacity for `additional` more items.
    #[inline]
    pub fn reserve(&mut self, items: &mut impl Growable, additional: usize) -> Result<()> {
        let (len, capacity) = items.len_and_capacity();
        if additional <= capacity - len { Ok(()) } else { self.grow(items, additional) }
    }

    #[inline]
    pub fn push<T>(&mut self, items: &mut Vec<T>, item: T) -> Result<()> {
        self.reserve(items, 1).map(|()| items.push(item))
    }

    #[cold]
    fn grow<C: Growable>(&mut self, items: &mut C, additional: usize) -> Result<()> {
        let (len, capacity) = items.len_and_capacity();
        let new_capacity = len.saturating_add(additional).max(capacity + capacity / 2).max(32);
        let bytes = new_capacity.saturating_mul(C::ITEM_BYTES);
        if bytes >= MIN_TRACKED_BYTES {
            self.charges.push(Budget::default().reserve(bytes - capacity * C::ITEM_BYTES)?);
        }
        items.try_grow(new_capacity - len).map_err(|_| refused(bytes))
    }
}
