//! Giving up within a task.
//!
//! A team asks whether it is interrupted between its tasks. Work that cannot be cut into short tasks
//! counts its cost on a [`Pace`], which asks now and then. Either way the outputs are left
//! incomplete, and whoever would read them must ask [`Team::is_interrupted`] first.

use std::ops::Range;

use super::Team;

/// The cost between two questions, in instructions of arithmetic, on single elements or on vectors. Asking may read the
/// clock, which takes some hundreds of them. The slowest are those on subnormal numbers, which take Intel's processors
/// some 50 ns each, and so 13 ms for all.
pub(crate) const STRIDE: usize = 1 << 18;

/// The cost of the work since a team was last asked.
pub struct Pace<'a> {
    team: Team<'a>,
    spent: usize,
}

impl Pace<'_> {
    /// Whether to go on with work of this cost. Once false, it stays so.
    #[inline]
    pub fn allows(&mut self, cost: usize) -> bool {
        if self.spent >= STRIDE {
            if self.team.is_interrupted() {
                return false;
            }
            self.spent = 0;
        }
        self.spent = self.spent.saturating_add(cost);
        true
    }
}

impl<'a> Team<'a> {
    /// A count of work that starts now.
    #[inline]
    pub fn pace(self) -> Pace<'a> {
        Pace { team: self, spent: 0 }
    }

    /// The items, each of this cost, until the team is interrupted.
    #[inline]
    pub fn paced<I: Iterator>(self, items: I, cost: usize) -> impl Iterator<Item = I::Item> {
        let mut pace = self.pace();
        items.take_while(move |_| pace.allows(cost.max(1)))
    }

    /// `0..len` in stretches, until the team is interrupted: for a loop too tight to count in.
    #[inline]
    pub fn stretches(self, len: usize) -> impl Iterator<Item = Range<usize>> {
        self.paced((0..len).step_by(STRIDE), STRIDE).map(move |start| start..len.min(start + STRIDE))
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
        let team = Team::default().until(&third_time);
        assert_eq!(team.paced(0..1000, 1).count(), 1000);
        assert_eq!(team.paced(0.., STRIDE / 8).count(), 3 * 8);
        assert_eq!(team.stretches(usize::MAX).collect::<Vec<_>>(), [const { 0..STRIDE }; 1]);
    }

    #[test]
    fn stretches_cover_their_range() {
        for len in [0, 1, STRIDE, 2 * STRIDE + 1] {
            assert!(Team::default().stretches(len).flatten().eq(0..len));
        }
    }
}
