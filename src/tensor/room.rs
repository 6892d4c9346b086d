//! Asking the system for memory before Rust's collections do, since they abort where it is refused.
//!
//! Work that allocates a lot, or often, says so here. The system is asked for that much and a margin, which
//! is given back untouched, and serves the small allocations that nobody announces. The default limit is checked too.

use std::cell::Cell;

use super::quota::Claim;
use crate::error::{Error, Result, error};

const MARGIN: usize = 4 << 20;
/// The bytes that a thread takes out of the margin before it asks again.
const BETWEEN_QUESTIONS: usize = 256 << 10;

thread_local! {
    static TAKEN: Cell<usize> = const { Cell::new(BETWEEN_QUESTIONS) };
}

/// Checks that so many bytes can be allocated next, in any number of parts.
pub fn expect_room(bytes: usize) -> Result<()> {
    ask_if_due(bytes, bytes)
}

/// Checks that the margin is left, now that so many bytes have been allocated.
pub fn expect_room_after(bytes: usize) -> Result<()> {
    ask_if_due(bytes, 0)
}

fn ask_if_due(bytes: usize, wanted: usize) -> Result<()> {
    TAKEN.set(TAKEN.get().saturating_add(bytes));
    if TAKEN.get() >= BETWEEN_QUESTIONS {
        let with_margin = wanted.saturating_add(MARGIN);
        // The allocator may hold free memory when the system has no more.
        if !can_map(with_margin) && !can_allocate(with_margin) {
            return Err(refused(with_margin));
        }
        Claim::after(TAKEN.get() - wanted, wanted)?;
        TAKEN.set(0);
    }
    Ok(())
}

pub fn refused(bytes: usize) -> Error {
    error!(OutOfMemory, "the system refused to allocate {bytes} bytes of memory")
}

fn can_allocate(bytes: usize) -> bool {
    let mut block = Vec::<u8>::new();
    let granted = block.try_reserve_exact(bytes).is_ok();
    // The compiler takes an allocation that is never used to succeed.
    std::hint::black_box(&mut block);
    granted
}

/// Past the allocator, which would retune itself on seeing a large block freed.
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
