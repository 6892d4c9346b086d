//! The default memory limit: what the process can really have.
//!
//! Linux grants any allocation, and kills the process once too much of it is touched. So large allocations are
//! *claimed* here, against a ceiling: the bytes that were claimed when the system was last asked, and those it had
//! free. Claimed pages that are still untouched count as free there, so the lowest recent ceiling holds.
//!
//! It takes no lock, which a fork could leave held. A race only costs an extra measurement.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::SystemTime;

use super::available::{Available, available_memory};
use crate::error::{Result, ensure};

/// Left for the host, for stacks and page tables, and for what is allocated between two measurements.
const MARGIN: u64 = 16 << 20;
/// The bytes that are allocated between two measurements: a share of what is free, within these bounds.
const MIN_INTERVAL: usize = 4 << 20;
const MAX_INTERVAL: usize = 32 << 20;

static CLAIMED: AtomicUsize = AtomicUsize::new(0);
static CEILING: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The bytes that may be allocated before the next measurement.
static UNTIL_DUE: AtomicUsize = AtomicUsize::new(MIN_INTERVAL);
/// The second of the last measurement, and the lowest ceilings of that second and of the one before.
static SECOND: AtomicU64 = AtomicU64::new(0);
static LOWEST: [AtomicUsize; 2] = [const { AtomicUsize::new(usize::MAX) }; 2];

/// Bytes that count against the default limit until this is dropped.
#[derive(Default)]
pub struct Claim(usize);

impl Claim {
    /// For bytes that are about to be allocated.
    pub fn new(bytes: usize) -> Result<Claim> {
        Claim::after(0, bytes)
    }

    /// Likewise, once so many others have been allocated without a claim.
    pub fn after(unclaimed: usize, bytes: usize) -> Result<Claim> {
        let take = || {
            let within = |claimed: usize| claimed.checked_add(bytes).filter(|&total| total <= CEILING.load(Relaxed));
            CLAIMED.fetch_update(Relaxed, Relaxed, within).is_ok()
        };
        let volume = unclaimed.saturating_add(bytes);
        let is_current = UNTIL_DUE.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(volume)).is_ok();
        if !(is_current && take()) {
            let left = measure();
            ensure!(take(), OutOfMemory, "it needs {bytes} bytes of memory, and the process can have only {left} more");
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

/// Sets the ceiling, and returns how far the claims are under it.
#[cold]
fn measure() -> usize {
    let claimed = CLAIMED.load(Relaxed);
    let Available { free, total } = available_memory().unwrap_or(Available { free: u64::MAX, total: u64::MAX });
    let [free, total] = [free, total].map(|bytes| usize::try_from(bytes.saturating_sub(MARGIN)).unwrap_or(usize::MAX));
    // Whatever has been touched, claims that all fit in the free memory are safe.
    let ceiling = lowest_lately(claimed.saturating_add(free)).max(free).min(total);
    CEILING.store(ceiling, Relaxed);
    UNTIL_DUE.store((free / 16).clamp(MIN_INTERVAL, MAX_INTERVAL), Relaxed);
    ceiling.saturating_sub(claimed)
}

/// Records a ceiling, and returns the lowest of the last one to two seconds.
fn lowest_lately(ceiling: usize) -> usize {
    let second = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
    let ([current, previous], last) = (&LOWEST, SECOND.swap(second, Relaxed));
    if last != second {
        let ended = current.swap(usize::MAX, Relaxed);
        previous.store(if last + 1 == second { ended } else { usize::MAX }, Relaxed);
    }
    current.fetch_min(ceiling, Relaxed).min(ceiling).min(previous.load(Relaxed))
}
