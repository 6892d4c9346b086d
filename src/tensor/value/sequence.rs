//! Sequences. Appending an item, or removing the first or last, needs no copy and does not change what existing clones
//! see.
//!
//! All sequences that share a store are ranges of its slots. Only a sequence that ends where the claimed slots end may
//! claim more, so no slot is written while a sequence can read it.

use std::cell::UnsafeCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Kind, Type, Value};
use crate::error::{Result, ensure};
use crate::limits::MAX_SEQUENCE_ITEMS;
use crate::tensor::{Budget, Charge};

/// The bytes that a tensor takes in addition to its elements, which dominate in a long sequence.
const TENSOR_OVERHEAD: usize = 256;

/// A list of tensors, or of maps, with one element type.
#[derive(Clone)]
pub struct Sequence {
    ty: Type,
    store: Arc<Store>,
    range: Range<usize>,
}

struct Store {
    slots: Vec<UnsafeCell<Value>>,
    /// The number of leading slots that are in use.
    claimed: AtomicUsize,
    _charge: Charge,
}

// SAFETY: a slot is written once, by the thread that claimed it, before any sequence has it.
unsafe impl Sync for Store {}

impl Sequence {
    /// A sequence whose items are all of type `item`. Views among them are copied.
    pub fn new(item: Type, items: impl IntoIterator<Item = Value>) -> Result<Sequence> {
        Sequence::collected(item, items.into_iter().map(Ok), &Budget::default())
    }

    /// As [`Sequence::new`], but charges the memory to `budget` before the first item is produced.
    pub(crate) fn collected(item: Type, items: impl Iterator<Item = Result<Value>>, budget: &Budget) -> Result<Self> {
        Sequence::with_capacity(item, items.size_hint().0, budget)?.extended(items, budget)
    }

    /// An empty sequence with the given capacity.
    pub(crate) fn with_capacity(item: Type, capacity: usize, budget: &Budget) -> Result<Sequence> {
        check_len(capacity)?;
        let tensors = if item.kind == Kind::Tensor { 1 } else { 2 };
        let _charge = budget.reserve(capacity * (size_of::<Value>() + tensors * TENSOR_OVERHEAD))?;
        let slots = std::iter::repeat_with(UnsafeCell::default).take(capacity).collect();
        let store = Arc::new(Store { slots, claimed: AtomicUsize::new(0), _charge });
        Ok(Sequence { ty: item.sequence()?, store, range: 0..0 })
    }

    pub(super) fn ty(&self) -> Type {
        self.ty
    }

    /// The type of its items.
    pub fn item_type(&self) -> Type {
        self.ty.item().expect("it is the type of a sequence")
    }

    /// Its items.
    pub fn items(&self) -> &[Value] {
        let slots = &self.store.slots[self.range.clone()];
        // SAFETY: an `UnsafeCell` has the layout of its value. These slots were written before they became part of the
        // sequence, and are never written again.
        unsafe { std::slice::from_raw_parts(slots.as_ptr().cast(), slots.len()) }
    }

    /// Appends an item. Clones of the sequence are not affected.
    pub(crate) fn push(&mut self, value: Value, budget: &Budget) -> Result<()> {
        let item = self.item_type();
        let len = self.range.len();
        ensure!(value.ty() == Some(item), TypeMismatch, "a sequence of {item} cannot hold {}", value.describe());
        let value =
            if matches!(&value, Value::Tensor(tensor) if tensor.is_view()) { value.owned(budget)? } else { value };
        while !self.claim_next() {
            let capacity = (len + len / 2).min(MAX_SEQUENCE_ITEMS).max(len + 1);
            *self = Sequence::with_capacity(item, capacity, budget)?
                .extended(self.items().iter().cloned().map(Ok), budget)?;
        }
        // SAFETY: the slot has just been claimed, so no sequence has it.
        unsafe { *self.store.slots[self.range.end].get() = value };
        self.range.end += 1;
        Ok(())
    }

    /// A new sequence with `added` inserted at index `at`, which may be the length.
    pub(crate) fn with(&self, at: usize, added: Value, budget: &Budget) -> Result<Sequence> {
        if at == self.range.len() {
            return self.clone().extended([Ok(added)].into_iter(), budget);
        }
        let (before, after) = self.items().split_at(at);
        let items = before.iter().cloned().chain([added]).chain(after.iter().cloned());
        Sequence::collected(self.item_type(), items.map(Ok), budget)
    }

    /// A new sequence with the item at index `at` removed.
    pub(crate) fn without(&self, at: usize, budget: &Budget) -> Result<Sequence> {
        let (before, after) = (&self.items()[..at], &self.items()[at + 1..]);
        // A shared store keeps removed items alive, so the rest are copied out once the removed ones are the majority.
        let can_share = 2 * (self.range.len() - 1) >= self.store.claimed.load(Ordering::Relaxed);
        match (before, after) {
            ([], _) if can_share => Ok(Sequence { range: self.range.start + 1..self.range.end, ..self.clone() }),
            (_, []) if can_share => Ok(Sequence { range: self.range.start..self.range.end - 1, ..self.clone() }),
            _ => Sequence::collected(self.item_type(), before.iter().chain(after).cloned().map(Ok), budget),
        }
    }

    fn extended(mut self, mut items: impl Iterator<Item = Result<Value>>, budget: &Budget) -> Result<Sequence> {
        items.try_for_each(|item| self.push(item?, budget)).map(|()| self)
    }

    fn claim_next(&self) -> bool {
        let Store { slots, claimed, .. } = &*self.store;
        let end = self.range.end;
        end < slots.len() && claimed.compare_exchange(end, end + 1, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }
}

fn check_len(items: usize) -> Result<()> {
    ensure!(items <= MAX_SEQUENCE_ITEMS, LimitExceeded, "a sequence holds at most {MAX_SEQUENCE_ITEMS} items");
    Ok(())
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Sequence").field("ty", &self.ty).field("items", &self.items()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::{DType, Tensor};

    #[test]
    fn changing_a_sequence_leaves_earlier_clones_unchanged() {
        let budget = Budget::default();
        let mut all = vec![(Sequence::new(DType::I64.into(), []).unwrap(), Vec::new())];
        for step in 0..2000_usize {
            let choice = step.wrapping_mul(2_654_435_761) >> 7;
            let (sequence, mut numbers) = all[step.saturating_sub(choice % 7 / 5)].clone();
            let pick_index = |count: usize| [0, count / 2, count - 1, count - 1][choice / 7 % 4];
            let changed = if choice / 28 % 3 == 0 && !numbers.is_empty() {
                let at = pick_index(numbers.len());
                numbers.remove(at);
                sequence.without(at, &budget)
            } else {
                let at = pick_index(numbers.len() + 1);
                numbers.insert(at, step as i64);
                sequence.with(at, Tensor::scalar(step as i64).unwrap().into(), &budget)
            };
            all.push((changed.unwrap(), numbers));
        }
        for (sequence, numbers) in all {
            assert!(sequence.items().iter().map(|item| item.as_tensor().unwrap().dense().int().unwrap()).eq(numbers));
        }
    }
}
