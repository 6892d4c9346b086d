//! Sorting and selection that stop when the run is cancelled, leaving the items in an arbitrary order.

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};

use cameo_kernels::threads::ParallelContext;

/// The most work done between cancellation checks. The standard library sorts this many numbers in a few milliseconds.
const MAX_UNCHECKED_WORK: usize = 1 << 15;
/// The pivot is the median of this many items.
const PIVOT_SAMPLE: usize = 15;

/// A cancellable quicksort and quickselect.
#[derive(Clone, Copy)]
pub struct Sorter<'a, F> {
    pub parallel: ParallelContext<'a>,
    /// The number of elements that one comparison may read.
    pub cost: usize,
    /// The comparator. No two items may compare equal.
    pub order: F,
}

impl<F> Sorter<'_, F> {
    pub fn sort<T: Copy>(&self, mut items: &mut [T])
    where
        F: Fn(&T, &T) -> Ordering,
    {
        while self.is_long(items) {
            let Some(pivot) = self.partition(items) else { return };
            let (low, high) = items.split_at_mut(pivot);
            let mut sides = [low, &mut high[1..]];
            sides.sort_by_key(|side| side.len());
            let [shorter, longer] = sides;
            self.sort(shorter);
            items = longer;
        }
        items.sort_unstable_by(&self.order);
    }

    /// Moves the item that sorts at index `rank` to that index, with all smaller items before it.
    pub fn select<T: Copy>(&self, mut items: &mut [T], mut rank: usize)
    where
        F: Fn(&T, &T) -> Ordering,
    {
        while self.is_long(items) {
            match self.partition(items) {
                Some(pivot) if pivot > rank => items = &mut items[..pivot],
                Some(pivot) if pivot < rank => (items, rank) = (&mut items[pivot + 1..], rank - pivot - 1),
                _ => return,
            }
        }
        items.select_nth_unstable_by(rank, &self.order);
    }

    fn is_long<T>(&self, items: &[T]) -> bool {
        items.len() > PIVOT_SAMPLE && items.len().saturating_mul(self.cost) > MAX_UNCHECKED_WORK
    }

    /// Partitions around a pivot and returns its index, or `None` if cancelled. The sample is random, so that no input
    /// is reliably slow.
    fn partition<T: Copy>(&self, items: &mut [T]) -> Option<usize>
    where
        F: Fn(&T, &T) -> Ordering,
    {
        let random = RandomState::new();
        let last = items.len() - 1;
        (0..PIVOT_SAMPLE).for_each(|i| items.swap(i, random.hash_one(i) as usize % (last + 1)));
        items[..PIVOT_SAMPLE].sort_unstable_by(&self.order);
        items.swap(PIVOT_SAMPLE / 2, last);
        let pivot = items[last];
        let step = MAX_UNCHECKED_WORK.div_ceil(self.cost.max(1));
        let mut lesser = 0;
        for start in (0..last).step_by(step) {
            if self.parallel.is_cancelled() {
                return None;
            }
            // Branchless, since the comparison is unpredictable.
            for i in start..last.min(start + step) {
                let is_lesser = (self.order)(&items[i], &pivot).is_lt();
                items.swap(i, lesser);
                lesser += usize::from(is_lesser);
            }
        }
        items.swap(lesser, last);
        Some(lesser)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_sorted_and_selected_from() {
        for (len, cost) in [(1, 1), (16, MAX_UNCHECKED_WORK), (1000, 500), (3 * MAX_UNCHECKED_WORK, 1)] {
            let sorter = Sorter { parallel: ParallelContext::default(), cost, order: usize::cmp };
            let shuffled: Vec<usize> = (0..len).map(|i| i * 7919 % len).collect();
            for rank in [0, len / 3, len - 1] {
                let mut items = shuffled.clone();
                sorter.select(&mut items, rank);
                assert!(items[rank] == rank && items[..rank].iter().all(|&item| item < rank));
                sorter.sort(&mut items);
                assert!(items.into_iter().eq(0..len));
            }
        }
    }

    #[test]
    fn a_cancelled_sort_stops() {
        let mut items: Vec<usize> = (0..3 * MAX_UNCHECKED_WORK).rev().collect();
        Sorter { parallel: ParallelContext::default().with_cancellation(&|| true), cost: 1, order: usize::cmp }
            .sort(&mut items);
        assert!(!items.is_sorted());
    }
}
