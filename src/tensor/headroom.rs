//! Checking for memory before Rust's collections allocate it, since they abort when an allocation fails.
//!
//! Code that allocates a lot, or often, reports the amount here. A probe asks the system for that much plus a margin,
//! and frees it untouched. The margin covers the small allocations that nobody reports. The default memory limit is
//! checked too.

use std::cell::Cell;

use super::process_limit::Claim;
use crate::error::{Error, Result, error};

const MARGIN: usize = 4 << 20;
/// How many bytes of the margin a thread may use before it probes again.
const PROBE_INTERVAL: usize = 256 << 10;

thread_local! {
    static BYTES_SINCE_PROBE: Cell<usize> = const { Cell::new(PROBE_INTERVAL) };
}

/// Checks that `bytes` bytes can be allocated next, in any number of allocations.
pub fn check_headroom(bytes: usize) -> Result<()> {
    probe_if_due(bytes, bytes)
}

/// Checks that the margin is still available, after `bytes` bytes have been allocated.
pub fn check_headroom_after(bytes: usize) -> Result<()> {
    probe_if_due(bytes, 0)
}

fn probe_if_due(bytes: usize, upcoming: usize) -> Result<()> {
    BYTES_SINCE_PROBE.set(BYTES_SINCE_PROBE.get().saturating_add(bytes));
    if BYTES_SINCE_PROBE.get() >= PROBE_INTERVAL {
        let with_margin = upcoming.saturating_add(MARGIN);
        // The allocator may hold free memory when the system has no more.
        if !can_map(with_margin) && !can_allocate(with_margin) {
            return Err(refused(with_margin));
        }
        Claim::with_unclaimed(BYTES_SINCE_PROBE.get() - upcoming, upcoming)?;
        BYTES_SINCE_PROBE.set(0);
    }
    Ok(())
}

/// The error for a failed allocation.
pub fn refused(bytes: usize) -> Error {
    error!(OutOfMemory, "the system refused to allocate {bytes} bytes of memory")
}

fn can_allocate(bytes: usize) -> bool {
    let mut block = Vec::<u8>::new();
    let granted = block.try_reserve_exact(bytes).is_ok();
    // The compiler assumes that an unused allocation succeeds.
    std::hint::black_box(&mut block);
    granted
}

/// Probes with `mmap` to bypass the allocator, which would retune its thresholds on seeing a large block freed.
#[cfg(unix)]
fn can_map(bytes: usize) -> bool {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the system chooses addresses that nothing uses, and only those are unmapped.
    unsafe {
        let mapped = libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0);
        mapped != libc::MAP_FAILED && libc::munmap(mapped, bytes) == 0
    }
}

#[cfg(not(unix))]
fn can_map(_bytes: usize) -> bool {
    false
}
