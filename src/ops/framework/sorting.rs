//! Sorting that a run's interruption stops, leaving the items in any order.

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};

use cameo_kernels::threads::ParallelContext;

/// So many plain numbers take the standard library a few milliseconds at most.
const AT_ONCE: usize = 1 << 15;
/// The items among which a pivot is the median.
const SAMPLE: usize = 15;

#[derive(Clone, Copy)]
pub struct Sorter<'a, F> {
    pub parallel: ParallelContext<'a>,
    /// The elements that one comparison may read.
    pub cost: usize,
    /// No two items may be equal by it.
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

    /// Puts the item of this rank in its place, with all lesser ones before it.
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
        items.len() > SAMPLE && items.len().saturating_mul(self.cost) > AT_ONCE
    }

    /// The place of a pivot, with the lesser items moved before it. The sample is random, so that no input is slow.
    fn partition<T: Copy>(&self, items: &mut [T]) -> Option<usize>
    where
        F: Fn(&T, &T) -> Ordering,
    {
        let (random, last) = (RandomState::new(), items.len() - 1);
        (0..SAMPLE).for_each(|at| items.swap(at, random.hash_one(at) as usize % (last + 1)));
        items[..SAMPLE].sort_unstable_by(&self.order);
        items.swap(SAMPLE / 2, last);
        let (pivot, mut lesser, step) = (items[last], 0, AT_ONCE.div_ceil(self.cost.max(1)));
        for start in (0..last).step_by(step) {
            if self.parallel.is_cancelled() {
                return None;
            }
            // Without a branch, which could not be predicted.
            for at in start..last.min(start + step) {
                let is_lesser = (self.order)(&items[at], &pivot).is_lt();
                items.swap(at, lesser);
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
        for (len, cost) in [(1, 1), (16, AT_ONCE), (1000, 500), (3 * AT_ONCE, 1)] {
            let sorter = Sorter { parallel: ParallelContext::default(), cost, order: usize::cmp };
            let shuffled: Vec<usize> = (0..len).map(|at| at * 7919 % len).collect();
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
    fn an_interrupted_sort_stops() {
        let mut items: Vec<usize> = (0..3 * AT_ONCE).rev().collect();
        Sorter { parallel: ParallelContext::default().with_cancellation(&|| true), cost: 1, order: usize::cmp }
            .sort(&mut items);
        assert!(!items.is_sorted());
    }
}
