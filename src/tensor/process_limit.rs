//! The default memory limit: the memory that is really available to the process.
//!
//! Linux overcommits: it grants any allocation, and kills the process once too much memory is touched. So large
//! allocations are *claimed* here against a ceiling, which is the bytes claimed at the last measurement plus the bytes
//! that were free then. The system reports claimed but untouched pages as free, so the lowest recent ceiling applies.
//!
//! This module takes no lock, because a fork could leave one held. A race only costs an extra measurement.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::SystemTime;

use super::available_memory::{Available, available_memory};
use crate::error::{Result, ensure};

/// Memory left for the host, for stacks and page tables, and for what is allocated between two measurements.
const MARGIN: u64 = 16 << 20;
/// The bytes that are allocated between two measurements: a share of what is free, within these bounds.
const MIN_INTERVAL: usize = 4 << 20;
const MAX_INTERVAL: usize = 32 << 20;

static CLAIMED: AtomicUsize = AtomicUsize::new(0);
static CEILING: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The bytes that may be allocated before the next measurement.
static BYTES_UNTIL_MEASUREMENT: AtomicUsize = AtomicUsize::new(MIN_INTERVAL);
/// When the last measurement was made, in whole seconds of Unix time.
static MEASURED_AT: AtomicU64 = AtomicU64::new(0);
/// The lowest ceiling in that second, and the lowest in the second before it.
static LOWEST_CEILINGS: [AtomicUsize; 2] = [const { AtomicUsize::new(usize::MAX) }; 2];

/// Bytes that count against the default limit until this is dropped.
#[derive(Default)]
pub struct Claim(usize);

impl Claim {
    /// Claims bytes that are about to be allocated.
    pub fn new(bytes: usize) -> Result<Claim> {
        Claim::with_unclaimed(0, bytes)
    }

    /// As [`Claim::new`], but also counts `unclaimed` bytes, already allocated, towards the next measurement.
    pub fn with_unclaimed(unclaimed: usize, bytes: usize) -> Result<Claim> {
        let try_claim = || {
            let within = |claimed: usize| claimed.checked_add(bytes).filter(|&total| total <= CEILING.load(Relaxed));
            CLAIMED.fetch_update(Relaxed, Relaxed, within).is_ok()
        };
        let volume = unclaimed.saturating_add(bytes);
        let is_ceiling_current =
            BYTES_UNTIL_MEASUREMENT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(volume)).is_ok();
        if !(is_ceiling_current && try_claim()) {
            let left = measure();
            ensure!(
                try_claim(),
                OutOfMemory,
                "it needs {bytes} bytes of memory, and the process can have only {left} more"
            );
        }
        Ok(Claim(bytes))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.0 > 0 {
            CLAIMED.fetch_sub(self.0, Relaxed);
        }
    }
}

/// Measures the available memory, updates the ceiling, and returns how many more bytes can be claimed.
#[cold]
fn measure() -> usize {
    let claimed = CLAIMED.load(Relaxed);
    let Available { free, total } = available_memory().unwrap_or(Available { free: u64::MAX, total: u64::MAX });
    let [free, total] = [free, total].map(|bytes| usize::try_from(bytes.saturating_sub(MARGIN)).unwrap_or(usize::MAX));
    // Claims that together fit in the free memory are safe, however much of them has been touched.
    let ceiling = lowest_recent_ceiling(claimed.saturating_add(free)).max(free).min(total);
    CEILING.store(ceiling, Relaxed);
    BYTES_UNTIL_MEASUREMENT.store((free / 16).clamp(MIN_INTERVAL, MAX_INTERVAL), Relaxed);
    ceiling.saturating_sub(claimed)
}

/// Records a ceiling, and returns the lowest of the last one to two seconds.
fn lowest_recent_ceiling(ceiling: usize) -> usize {
    let second = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
    let [current, previous] = &LOWEST_CEILINGS;
    let last = MEASURED_AT.swap(second, Relaxed);
    if last != second {
        let ended = current.swap(usize::MAX, Relaxed);
        previous.store(if last + 1 == second { ended } else { usize::MAX }, Relaxed);
    }
    current.fetch_min(ceiling, Relaxed).min(ceiling).min(previous.load(Relaxed))
}
