//! Cancellation checks inside a task.
//!
//! A parallel loop checks for cancellation between tasks. Work that cannot be split into short tasks reports its cost
//! to a [`CancellationCheck`], which polls periodically. In both cases a cancelled kernel leaves its outputs
//! incomplete, so callers must check [`ParallelContext::is_cancelled`] before reading them.

use std::ops::Range;

use super::context::ParallelContext;

/// The work between two polls, in scalar or vector arithmetic instructions. A poll may read the clock, which costs a
/// few hundred instructions. The worst case is arithmetic on subnormals: about 50 ns each on Intel, or 13 ms per
/// interval.
pub(crate) const CHECK_INTERVAL: usize = 1 << 18;

/// Accumulates the cost of work, and polls for cancellation at regular intervals.
pub struct CancellationCheck<'a> {
    parallel: ParallelContext<'a>,
    cost_since_poll: usize,
}

impl CancellationCheck<'_> {
    /// Whether to proceed with work of this cost. Once false, it stays false.
    #[inline]
    pub fn should_continue(&mut self, cost: usize) -> bool {
        if self.cost_since_poll >= CHECK_INTERVAL {
            if self.parallel.is_cancelled() {
                return false;
            }
            self.cost_since_poll = 0;
        }
        self.cost_since_poll = self.cost_since_poll.saturating_add(cost);
        true
    }
}

impl<'a> ParallelContext<'a> {
    /// Starts a check with no accumulated cost.
    #[inline]
    pub fn cancellation_check(self) -> CancellationCheck<'a> {
        CancellationCheck { parallel: self, cost_since_poll: 0 }
    }

    /// Yields `items` until the run is cancelled. `cost` is the work per item.
    #[inline]
    pub fn until_cancelled<I: Iterator>(self, items: I, cost: usize) -> impl Iterator<Item = I::Item> {
        let mut check = self.cancellation_check();
        items.take_while(move |_| check.should_continue(cost.max(1)))
    }

    /// Yields `0..len` in chunks until the run is cancelled, for loops too tight to check on every iteration.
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
    fn cancellation_is_polled_once_per_interval() {
        let polls = AtomicUsize::new(0);
        let third_time = || polls.fetch_add(1, Ordering::Relaxed) >= 2;
        let parallel = ParallelContext::default().with_cancellation(&third_time);
        assert_eq!(parallel.until_cancelled(0..1000, 1).count(), 1000);
        assert_eq!(parallel.until_cancelled(0.., CHECK_INTERVAL / 8).count(), 3 * 8);
        assert_eq!(parallel.cancellable_ranges(usize::MAX).collect::<Vec<_>>(), [const { 0..CHECK_INTERVAL }; 1]);
    }

    #[test]
    fn cancellable_ranges_cover_the_whole_range() {
        for len in [0, 1, CHECK_INTERVAL, 2 * CHECK_INTERVAL + 1] {
            assert!(ParallelContext::default().cancellable_ranges(len).flatten().eq(0..len));
        }
    }
}
