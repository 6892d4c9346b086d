//! The arena that holds a run's intermediate tensors.
//!
//! A slot is free when no variable shares its tensor, so views, sequences and subgraphs need no memory planning. Each
//! variable remembers its slot: once shapes repeat, a run reuses the slots of the last run and allocates nothing.

use std::sync::Arc;

use crate::error::Result;
use crate::tensor::{Budget, DType, Held, Region, Tensor};

/// A free slot is chosen only if its size is within this factor of the request.
const MAX_SIZE_RATIO: usize = 16;
/// When choosing a slot, smaller sizes are rounded up to this.
const MIN_COMPARED_BYTES: usize = 1 << 10;

pub struct Arena {
    /// A slot is `None` while a node writes to it.
    slots: Vec<Option<Held>>,
    /// The largest request, in bytes, that each slot has served since [`Arena::take_usage`].
    needed: Vec<usize>,
    max_slots: usize,
    /// Backs the slots that are created or grown during the current run.
    region: Option<Arc<Region>>,
}

/// How many bytes are allocated, and how many of those were needed.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub allocated: usize,
    pub needed: usize,
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Usage>>(parts: I) -> Usage {
        parts.fold(Usage::default(), |a, b| Usage { allocated: a.allocated + b.allocated, needed: a.needed + b.needed })
    }
}

impl Arena {
    pub fn new(max_slots: usize) -> Self {
        Arena { slots: Vec::new(), needed: Vec::new(), max_slots, region: None }
    }

    /// Frees all slots. The caller must also reset every variable's slot index.
    pub fn clear(&mut self) {
        *self = Arena::new(self.max_slots);
    }

    /// The allocated bytes, and how many were needed since the last call.
    pub fn take_usage(&mut self) -> Usage {
        let allocated = self.slots.iter().flatten().map(Held::capacity).sum();
        Usage { allocated, needed: self.needed.iter_mut().map(std::mem::take).sum() }
    }

    /// Returns a tensor with arbitrary contents. Pass it to [`Arena::keep`] once it is written.
    ///
    /// `slot` is the slot that this variable used last time, and is updated to the one that it uses now.
    #[inline]
    pub fn take(&mut self, slot: &mut Option<usize>, dtype: DType, dims: &[usize], budget: &Budget) -> Result<Tensor> {
        let bytes = dtype.bytes_for(dims.iter().product());
        let tensor = match slot.and_then(|slot| self.slots[slot].take_if(|held| held.serves(bytes))) {
            Some(held) => held.into_tensor(dtype, dims),
            None => self.take_slow(slot, dtype, dims, budget)?,
        };
        if let Some(slot) = *slot {
            self.needed[slot] = self.needed[slot].max(bytes);
        }
        Ok(tensor)
    }

    #[cold]
    fn take_slow(&mut self, slot: &mut Option<usize>, dtype: DType, dims: &[usize], budget: &Budget) -> Result<Tensor> {
        if dtype == DType::String {
            return Tensor::zeros(dtype, dims, budget);
        }
        let bytes = dtype.bytes_for(dims.iter().product());
        *slot = slot.filter(|&slot| self.free_capacity(slot).is_some()).or_else(|| self.choose(bytes));
        let outgrown = match slot.and_then(|slot| self.slots[slot].take()) {
            Some(held) if held.serves(bytes) => return Ok(held.into_tensor(dtype, dims)),
            held => held.filter(Held::is_free).map_or(0, |held| held.capacity()),
        };
        // A tensor that slightly outgrows its slot, like a KV cache, will soon do so again, so grow by at least 25%.
        let budget = budget.within(self.region.get_or_insert_default());
        let held = Held::new(bytes.max(outgrown / 4 * 5), &budget).or_else(|_| Held::new(bytes, &budget))?;
        Ok(held.into_tensor(dtype, dims))
    }

    /// Makes `tensor` writable again, as if it came from [`Arena::take`], for an in-place operator. Returns false
    /// unless its memory belongs to a slot and nothing else shares it.
    pub fn reuse_in_place(&mut self, slot: &mut Option<usize>, tensor: &Tensor) -> bool {
        let holds = |&slot: &usize| self.slots[slot].as_ref().is_some_and(|held| tensor.is_alone_with(held));
        let Some(found) = slot.filter(holds).or_else(|| (0..self.slots.len()).find(holds)) else { return false };
        (self.slots[found], *slot) = (None, Some(found));
        true
    }

    /// Whether a slot is the only other owner of the tensor's memory.
    pub fn is_only_other_owner(&self, tensor: &Tensor) -> bool {
        self.slots.iter().flatten().any(|held| tensor.is_alone_with(held))
    }

    pub fn keep(&mut self, slot: usize, tensor: &Tensor) {
        self.slots[slot] = Some(tensor.held());
    }

    /// Ends a run, and returns the memory that slots have outgrown to the system.
    pub fn end_run(&mut self) {
        self.region = None;
    }

    fn free_capacity(&self, slot: usize) -> Option<usize> {
        self.slots.get(slot)?.as_ref().filter(|held| held.is_free()).map(Held::capacity)
    }

    /// Picks the smallest free slot that fits, or else the largest free one to grow, or else a new one.
    fn choose(&mut self, bytes: usize) -> Option<usize> {
        let free = (0..self.slots.len()).filter_map(|slot| Some((self.free_capacity(slot)?, slot)));
        let full = self.slots.len() >= self.max_slots;
        let near = free.filter(|&(capacity, _)| {
            full || capacity.max(bytes) / MAX_SIZE_RATIO <= capacity.min(bytes).max(MIN_COMPARED_BYTES)
        });
        let chosen = near.min_by_key(|&(capacity, _)| (capacity < bytes, capacity.abs_diff(bytes)));
        if chosen.is_none() && full {
            // Evict a slot that is in use. Its tensor stays with its holder, and the arena stops tracking it.
            return self.slots.iter().rposition(Option::is_some);
        }
        chosen.map(|(_, slot)| slot).or_else(|| {
            self.slots.push(None);
            self.needed.push(0);
            Some(self.slots.len() - 1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(arena: &mut Arena, slot: &mut Option<usize>, len: usize) -> Tensor {
        let tensor = arena.take(slot, DType::F32, &[len], &Budget::default()).unwrap();
        arena.keep(slot.unwrap(), &tensor);
        tensor
    }

    #[test]
    fn memory_is_reused_only_once_nobody_holds_it() {
        let (mut arena, mut slot) = (Arena::new(8), None);
        let first = written(&mut arena, &mut slot, 100);
        let second = written(&mut arena, &mut slot, 100);
        assert_ne!(first.memory(), second.memory());
        let address = first.memory().start;
        drop(first);
        assert_eq!(written(&mut arena, &mut None, 60).memory().start, address);
    }

    #[test]
    fn a_tensor_is_overwritten_only_if_nothing_shares_it() {
        let mut arena = Arena::new(8);
        let mut tensor = written(&mut arena, &mut None, 100);
        let view = tensor.reshaped(&[10, 10]);
        assert!(!arena.reuse_in_place(&mut None, &tensor));
        drop(view);
        assert!(!arena.reuse_in_place(&mut None, &Tensor::scalar(1.0_f32).unwrap()));
        assert!(arena.reuse_in_place(&mut None, &tensor));
        tensor.dense_mut();
    }

    #[test]
    fn tensors_held_by_the_caller_do_not_inflate_later_allocations() {
        let (mut arena, mut slot) = (Arena::new(2), None);
        let held: Vec<_> = (0..40).map(|_| written(&mut arena, &mut slot, 100)).collect();
        assert!(held.iter().all(|tensor| tensor.held().capacity() == 400));
    }

    #[test]
    fn a_full_arena_evicts_slots_that_are_in_use() {
        let (mut arena, mut slot) = (Arena::new(2), None);
        let held: Vec<_> = (0..10).map(|_| written(&mut arena, &mut slot, 100)).collect();
        assert_eq!(held.into_iter().map(|tensor| tensor.held()).filter(|held| !held.is_free()).count(), 2);
    }
}
