//! The tasks of a parallel loop, as one range for each thread. The owner takes from its front, and others steal from
//! its back.
//!
//! Nothing is reset between loops: a range that bears an earlier loop's epoch counts as full. So starting a loop costs
//! the same for any number of threads.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::padded::Padded;

/// The most claims on a range, which leaves 48 bits for the epoch: nine years of a loop every microsecond. More tasks than
/// that are claimed several at a time.
const MAX_UNITS: usize = u8::MAX as usize;

/// What a thread must know of a loop to claim a part of it.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The loop's number, from 1 on.
    pub epoch: u64,
    pub threads: usize,
    /// At least one for each thread.
    pub units: usize,
}

impl Shape {
    pub fn new(epoch: u64, threads: usize, tasks: usize) -> Self {
        Shape { epoch, threads, units: tasks.min(MAX_UNITS * threads) }
    }

    /// All but the epoch's high bits.
    pub fn to_bits(self) -> u64 {
        self.epoch << 36 | (self.threads as u64) << 22 | self.units as u64
    }

    /// `None` if the bits are those of another loop.
    pub fn from_bits(epoch: u64, bits: u64) -> Option<Self> {
        let [threads, units] = [bits >> 22 & 0x3fff, bits & 0x3f_ffff].map(|field| field as usize);
        Some(Shape { epoch, threads, units }).filter(|shape| shape.to_bits() == bits)
    }
}

/// Part `index` of `parts` nearly equal ones.
pub(super) fn part(total: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| total / parts * index + total % parts * index / parts;
    start(index)..start(index + 1)
}

/// Each has an epoch, and the start and end of what is left.
pub(super) struct Shards(Box<[Padded<AtomicU64>]>);

impl Shards {
    pub fn new(threads: usize) -> Self {
        assert!(threads < 1 << 14);
        Shards((0..threads).map(|_| Padded::default()).collect())
    }

    /// Claims a unit from a thread's range. That fails for a loop which has ended, since it has emptied all its ranges.
    pub fn claim(&self, shape: Shape, owner: usize, from_front: bool) -> Option<usize> {
        let (units, mut claimed) = (part(shape.units, shape.threads, owner), 0);
        let take = |bits: u64| {
            let left = if bits >> 16 < shape.epoch { 0..units.len() as u64 } else { bits >> 8 & 0xff..bits & 0xff };
            (bits >> 16 <= shape.epoch && !left.is_empty()).then_some(())?;
            let (start, end) = if from_front { (left.start + 1, left.end) } else { (left.start, left.end - 1) };
            claimed = if from_front { left.start } else { end };
            Some(shape.epoch << 16 | start << 8 | end)
        };
        self.0[owner].fetch_update(Relaxed, Relaxed, take).ok().map(|_| units.start + claimed as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owner_and_a_thief_meet_and_a_late_thread_gets_nothing() {
        let (shards, first, second) = (Shards::new(2), Shape::new(1, 2, 7), Shape::new(2, 2, 7));
        let claims = [true, false, true, false, true].map(|from_front| shards.claim(first, 1, from_front));
        assert_eq!(claims, [Some(3), Some(6), Some(4), Some(5), None]);
        assert_eq!([second, first].map(|shape| shards.claim(shape, 1, true)), [Some(3), None]);
        assert!(Shape::from_bits(1, first.to_bits()).is_some() && Shape::from_bits(1, second.to_bits()).is_none());
    }
}
