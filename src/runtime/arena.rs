//! The memory of a run's variables.
//!
//! A slot is free when no variable shares its tensor, so views, sequences and subgraphs need no
//! planning. Each variable remembers its slot: once shapes repeat, a run replays the choices of the
//! last one and allocates nothing.

use std::sync::Arc;

use crate::error::Result;
use crate::tensor::{Budget, DType, Held, Region, Tensor};

/// How many times too large, or too small, a free slot may be and still be chosen.
const LOOSEST_FIT: usize = 16;
/// Sizes under this count as this, when a slot is chosen.
const SMALL: usize = 1 << 10;

pub struct Arena {
    /// `None` while a node writes to it.
    slots: Vec<Option<Held>>,
    /// For each slot, the most bytes that it was asked for since [`Arena::take_usage`].
    needed: Vec<usize>,
    most_slots: usize,
    /// For the slots that are made or grown in the run under way.
    region: Option<Arc<Region>>,
}

/// In bytes.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub kept: usize,
    pub needed: usize,
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Usage>>(parts: I) -> Usage {
        parts.fold(Usage::default(), |a, b| Usage { kept: a.kept + b.kept, needed: a.needed + b.needed })
    }
}

impl Arena {
    pub fn new(most_slots: usize) -> Self {
        Arena { slots: Vec::new(), needed: Vec::new(), most_slots, region: None }
    }

    /// Lets go of all slots. Each variable must forget its own.
    pub fn clear(&mut self) {
        *self = Arena::new(self.most_slots);
    }

    /// What it keeps, and how much of that was needed since the last call.
    pub fn take_usage(&mut self) -> Usage {
        let kept = self.slots.iter().flatten().map(Held::capacity).sum();
        Usage { kept, needed: self.needed.iter_mut().map(std::mem::take).sum() }
    }

    /// A tensor of arbitrary contents, to be given to [`Arena::keep`] once it is written.
    /// `slot` is where this variable was last time, and becomes where it is now.
    #[inline]
    pub fn take(&mut self, slot: &mut Option<usize>, dtype: DType, dims: &[usize], budget: &Budget) -> Result<Tensor> {
        let bytes = dtype.bytes_for(dims.iter().product());
        let tensor = match slot.and_then(|slot| self.slots[slot].take_if(|held| held.serves(bytes))) {
            Some(held) => held.into_tensor(dtype, dims),
            None => self.take_anew(slot, dtype, dims, budget)?,
        };
        if let Some(slot) = *slot {
            self.needed[slot] = self.needed[slot].max(bytes);
        }
        Ok(tensor)
    }

    #[cold]
    fn take_anew(&mut self, slot: &mut Option<usize>, dtype: DType, dims: &[usize], budget: &Budget) -> Result<Tensor> {
        if dtype == DType::String {
            return Tensor::zeros(dtype, dims, budget);
        }
        let bytes = dtype.bytes_for(dims.iter().product());
        *slot = slot.filter(|&slot| self.free_capacity(slot).is_some()).or_else(|| self.choose(bytes));
        let outgrown = match slot.and_then(|slot| self.slots[slot].take()) {
            Some(held) if held.serves(bytes) => return Ok(held.into_tensor(dtype, dims)),
            held => held.filter(Held::is_free).map_or(0, |held| held.capacity()),
        };
        // What outgrows its slot by a little, as a decoder's cache does, will soon do so again.
        let budget = budget.within(self.region.get_or_insert_default());
        let held = Held::new(bytes.max(outgrown / 4 * 5), &budget).or_else(|_| Held::new(bytes, &budget))?;
        Ok(held.into_tensor(dtype, dims))
    }

    /// Lets a tensor be written again, as if it had just been taken, if nothing else shares its memory.
    pub fn release(&mut self, slot: &mut Option<usize>, tensor: &Tensor) -> bool {
        let is_its = |&slot: &usize| self.slots[slot].as_ref().is_some_and(|held| tensor.is_alone_with(held));
        let Some(found) = slot.filter(is_its).or_else(|| (0..self.slots.len()).find(is_its)) else { return false };
        (self.slots[found], *slot) = (None, Some(found));
        true
    }

    /// Whether nothing shares a tensor's memory but one of the slots.
    pub fn alone_shares(&self, tensor: &Tensor) -> bool {
        self.slots.iter().flatten().any(|held| tensor.is_alone_with(held))
    }

    pub fn keep(&mut self, slot: usize, tensor: &Tensor) {
        self.slots[slot] = Some(tensor.held());
    }

    /// Ends a run, giving back the memory that its slots have outgrown.
    pub fn settle(&mut self) {
        self.region = None;
    }

    fn free_capacity(&self, slot: usize) -> Option<usize> {
        self.slots.get(slot)?.as_ref().filter(|held| held.is_free()).map(Held::capacity)
    }

    /// The tightest free slot that is large enough, else the largest to grow, else a new one.
    fn choose(&mut self, bytes: usize) -> Option<usize> {
        let free = (0..self.slots.len()).filter_map(|slot| Some((self.free_capacity(slot)?, slot)));
        let full = self.slots.len() >= self.most_slots;
        let near =
            free.filter(|&(capacity, _)| full || capacity.max(bytes) / LOOSEST_FIT <= capacity.min(bytes).max(SMALL));
        let chosen = near.min_by_key(|&(capacity, _)| (capacity < bytes, capacity.abs_diff(bytes)));
        if chosen.is_none() && full {
            // Whoever holds a tensor for long then keeps it, without the arena's knowing.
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
        assert!(!arena.release(&mut None, &tensor));
        drop(view);
        assert!(!arena.release(&mut None, &Tensor::scalar(1.0_f32).unwrap()));
        assert!(arena.release(&mut None, &tensor));
        tensor.dense_mut();
    }

    #[test]
    fn what_a_caller_holds_does_not_make_the_next_tensor_larger() {
        let (mut arena, mut slot) = (Arena::new(2), None);
        let held: Vec<_> = (0..40).map(|_| written(&mut arena, &mut slot, 100)).collect();
        assert!(held.iter().all(|tensor| tensor.held().capacity() == 400));
    }

    #[test]
    fn a_full_arena_forgets_what_is_held() {
        let (mut arena, mut slot) = (Arena::new(2), None);
        let held: Vec<_> = (0..10).map(|_| written(&mut arena, &mut slot, 100)).collect();
        assert_eq!(held.into_iter().map(|tensor| tensor.held()).filter(|held| !held.is_free()).count(), 2);
    }
}
