//! Growing collections within the default memory limit. A byte of text can take hundreds in memory.

use std::collections::{BinaryHeap, TryReserveError};

use crate::error::Result;
use crate::tensor::{Budget, Charge, refused};

/// A smaller collection is not worth counting.
const MIN_COUNTED_BYTES: usize = 64 << 10;

pub trait Growable {
    const ITEM_BYTES: usize;
    fn len_and_capacity(&self) -> (usize, usize);
    fn try_reserve_more(&mut self, more: usize) -> Result<(), TryReserveError>;
}

macro_rules! growable {
    ([$($generics:tt)*] $collection:ty, $item:ty) => {
        impl<$($generics)*> Growable for $collection {
            const ITEM_BYTES: usize = size_of::<$item>();

            #[inline]
            fn len_and_capacity(&self) -> (usize, usize) {
                (self.len(), self.capacity())
            }

            fn try_reserve_more(&mut self, more: usize) -> Result<(), TryReserveError> {
                self.try_reserve_exact(more)
            }
        }
    };
}

growable!([T] Vec<T>, T);
growable!([T: Ord] BinaryHeap<T>, T);
growable!([] String, u8);

/// Counts the capacity that it gives to collections against the default budget, until it is dropped.
#[derive(Default)]
pub struct Meter {
    charges: Vec<Charge>,
}

impl Meter {
    /// Makes room for so many more items.
    #[inline]
    pub fn reserve(&mut self, items: &mut impl Growable, more: usize) -> Result<()> {
        let (len, capacity) = items.len_and_capacity();
        if more <= capacity - len { Ok(()) } else { self.grow(items, more) }
    }

    #[inline]
    pub fn push<T>(&mut self, items: &mut Vec<T>, item: T) -> Result<()> {
        self.reserve(items, 1).map(|()| items.push(item))
    }

    #[cold]
    fn grow<C: Growable>(&mut self, items: &mut C, more: usize) -> Result<()> {
        let (len, capacity) = items.len_and_capacity();
        let wanted = len.saturating_add(more).max(capacity + capacity / 2).max(32);
        let bytes = wanted.saturating_mul(C::ITEM_BYTES);
        if bytes >= MIN_COUNTED_BYTES {
            self.charges.push(Budget::default().reserve(bytes - capacity * C::ITEM_BYTES)?);
        }
        items.try_reserve_more(wanted - len).map_err(|_| refused(bytes))
    }
}
