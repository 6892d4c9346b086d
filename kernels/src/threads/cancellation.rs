//! Giving up within a task.
//!
//! A team asks whether it is interrupted between its tasks. Work that cannot be cut into short tasks
//! counts its cost on a [`CancellationCheck`], which asks now and then. Either way the outputs are left
//! incomplete, and whoever would read them must ask [`ParallelContext::is_cancelled`] first.

use std::ops::Range;

use super::context::ParallelContext;

/// The cost between two questions, in instructions of arithmetic, on single elements or on vectors. Asking may read the
/// clock, which takes some hundreds of them. The slowest are those on subnormal numbers, which take Intel's processors
/// some 50 ns each, and so 13 ms for all.
pub(crate) const CHECK_INTERVAL: usize = 1 << 18;

/// The cost of the work since a team was last asked.
pub struct CancellationCheck<'a> {
    parallel: ParallelContext<'a>,
    spent: usize,
}

impl CancellationCheck<'_> {
    /// Whether to go on with work of this cost. Once false, it stays so.
    #[inline]
    pub fn should_continue(&mut self, cost: usize) -> bool {
        if self.spent >= CHECK_INTERVAL {
            if self.parallel.is_cancelled() {
                return false;
            }
            self.spent = 0;
        }
        self.spent = self.spent.saturating_add(cost);
        true
    }
}

impl<'a> ParallelContext<'a> {
    /// A count of work that starts now.
    #[inline]
    pub fn cancellation_check(self) -> CancellationCheck<'a> {
        CancellationCheck { parallel: self, spent: 0 }
    }

    /// The items, each of this cost, until the team is interrupted.
    #[inline]
    pub fn until_cancelled<I: Iterator>(self, items: I, cost: usize) -> impl Iterator<Item = I::Item> {
        let mut check = self.cancellation_check();
        items.take_while(move |_| check.should_continue(cost.max(1)))
    }

    /// `0..len` in stretches, until the team is interrupted: for a loop too tight to count in.
    #[inline]
    pub fn cancellable_ranges(self, len: usize) -> impl Iterator<Item = Range<usize>> {
        self.until_cancelled((0..len).step_by(CHECK_INTERVAL), CHECK_INTERVAL)
            .map(move |start| start..len.min(start + CHECK_INTERVAL))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_team_is_asked_once_in_a_stride() {
        let asked = AtomicUsize::new(0);
        let third_time = || asked.fetch_add(1, Ordering::Relaxed) >= 2;
        let parallel = ParallelContext::default().with_cancellation(&third_time);
        assert_eq!(parallel.until_cancelled(0..1000, 1).count(), 1000);
        assert_eq!(parallel.until_cancelled(0.., CHECK_INTERVAL / 8).count(), 3 * 8);
        assert_eq!(parallel.cancellable_ranges(usize::MAX).collect::<Vec<_>>(), [const { 0..CHECK_INTERVAL }; 1]);
    }

    #[test]
    fn stretches_cover_their_range() {
        for len in [0, 1, CHECK_INTERVAL, 2 * CHECK_INTERVAL + 1] {
            assert!(ParallelContext::default().cancellable_ranges(len).flatten().eq(0..len));
        }
    }
}
