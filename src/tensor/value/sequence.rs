//! Sequences, which grow at their end and shrink at either without a copy, and without changing for whoever holds one.
//!
//! The sequences that share a store are runs of its items. Only one that reaches the end of what is
//! claimed may claim more, so no item is written while a sequence has it.

use std::cell::UnsafeCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Kind, Type, Value};
use crate::error::{Result, ensure};
use crate::limits::MAX_SEQUENCE_ITEMS;
use crate::tensor::{Budget, Charge};

/// What a tensor takes beside its elements, which is most of it in a long sequence.
const TENSOR_OVERHEAD: usize = 256;

/// Tensors, or maps, of one element type.
#[derive(Clone)]
pub struct Sequence {
    ty: Type,
    store: Arc<Store>,
    run: Range<usize>,
}

struct Store {
    slots: Vec<UnsafeCell<Value>>,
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

    /// As [`Sequence::new`]. Its memory is counted before the first item is made.
    pub(crate) fn collected(item: Type, items: impl Iterator<Item = Result<Value>>, budget: &Budget) -> Result<Self> {
        Sequence::with_room(item, items.size_hint().0, budget)?.followed_by(items, budget)
    }

    pub(crate) fn with_room(item: Type, room: usize, budget: &Budget) -> Result<Sequence> {
        expect_few(room)?;
        let tensors = if item.kind == Kind::Tensor { 1 } else { 2 };
        let _charge = budget.reserve(room * (size_of::<Value>() + tensors * TENSOR_OVERHEAD))?;
        let slots = std::iter::repeat_with(UnsafeCell::default).take(room).collect();
        let store = Arc::new(Store { slots, claimed: AtomicUsize::new(0), _charge });
        Ok(Sequence { ty: item.sequence()?, store, run: 0..0 })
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
        let slots = &self.store.slots[self.run.clone()];
        // SAFETY: a cell has the layout of its value. These were written before the sequence had them, and never again.
        unsafe { std::slice::from_raw_parts(slots.as_ptr().cast(), slots.len()) }
    }

    /// Appends an item. Its clones stay as they are.
    pub(crate) fn push(&mut self, value: Value, budget: &Budget) -> Result<()> {
        let (item, len) = (self.item_type(), self.run.len());
        ensure!(value.ty() == Some(item), TypeMismatch, "a sequence of {item} cannot hold {}", value.describe());
        let value =
            if matches!(&value, Value::Tensor(tensor) if tensor.is_view()) { value.owned(budget)? } else { value };
        while !self.claim_next() {
            let room = (len + len / 2).min(MAX_SEQUENCE_ITEMS).max(len + 1);
            *self =
                Sequence::with_room(item, room, budget)?.followed_by(self.items().iter().cloned().map(Ok), budget)?;
        }
        // SAFETY: the slot has just been claimed, so no sequence has it.
        unsafe { *self.store.slots[self.run.end].get() = value };
        self.run.end += 1;
        Ok(())
    }

    /// This sequence with `added` before its item number `at`, or at its end.
    pub(crate) fn with(&self, at: usize, added: Value, budget: &Budget) -> Result<Sequence> {
        if at == self.run.len() {
            return self.clone().followed_by([Ok(added)].into_iter(), budget);
        }
        let (before, after) = self.items().split_at(at);
        let items = before.iter().cloned().chain([added]).chain(after.iter().cloned());
        Sequence::collected(self.item_type(), items.map(Ok), budget)
    }

    /// This sequence without its item number `at`.
    pub(crate) fn without(&self, at: usize, budget: &Budget) -> Result<Sequence> {
        let (before, after) = (&self.items()[..at], &self.items()[at + 1..]);
        // A store keeps the items that were dropped alive, so it is left once they are the greater part.
        let shares = 2 * (self.run.len() - 1) >= self.store.claimed.load(Ordering::Relaxed);
        match (before, after) {
            ([], _) if shares => Ok(Sequence { run: self.run.start + 1..self.run.end, ..self.clone() }),
            (_, []) if shares => Ok(Sequence { run: self.run.start..self.run.end - 1, ..self.clone() }),
            _ => Sequence::collected(self.item_type(), before.iter().chain(after).cloned().map(Ok), budget),
        }
    }

    fn followed_by(mut self, mut items: impl Iterator<Item = Result<Value>>, budget: &Budget) -> Result<Sequence> {
        items.try_for_each(|item| self.push(item?, budget)).map(|()| self)
    }

    fn claim_next(&self) -> bool {
        let (Store { slots, claimed, .. }, end) = (&*self.store, self.run.end);
        end < slots.len() && claimed.compare_exchange(end, end + 1, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }
}

fn expect_few(items: usize) -> Result<()> {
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
    fn no_change_of_a_sequence_shows_in_an_earlier_one() {
        let budget = Budget::default();
        let mut all = vec![(Sequence::new(DType::I64.into(), []).unwrap(), Vec::new())];
        for step in 0..2000_usize {
            let choice = step.wrapping_mul(2_654_435_761) >> 7;
            let (sequence, mut numbers) = all[step.saturating_sub(choice % 7 / 5)].clone();
            let place = |places: usize| [0, places / 2, places - 1, places - 1][choice / 7 % 4];
            let changed = if choice / 28 % 3 == 0 && !numbers.is_empty() {
                let at = place(numbers.len());
                numbers.remove(at);
                sequence.without(at, &budget)
            } else {
                let at = place(numbers.len() + 1);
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
