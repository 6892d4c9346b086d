//! Aligned memory whose refusal is an error, and the budget that it counts against.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::quota::Claim;
use super::region::{Pages, Region, prefer_huge_pages};
use super::room::{expect_room, expect_room_after, refused};
use crate::error::{Result, error};

const CACHE_LINE: usize = 64;
/// About what a tensor's handle and the allocator add to a buffer.
const BUFFER_OVERHEAD: usize = 256;
/// Smaller allocations are touched at once, and so show in what the system has free.
const MIN_CLAIMED: usize = 64 << 10;

/// A limit on the bytes in use at once. Clones count together. The default has only the limit of the process.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    account: Option<Arc<Account>>,
    /// Where its large buffers come from, if not from the allocator.
    region: Option<Arc<Region>>,
}

#[derive(Debug)]
struct Account {
    limit: usize,
    used: AtomicUsize,
}

/// Bytes that count against a budget until this is dropped.
pub struct Charge {
    account: Option<Arc<Account>>,
    bytes: usize,
    _claim: Claim,
}

impl Budget {
    pub fn limited_to(limit: usize) -> Self {
        Budget { account: Some(Arc::new(Account { limit, used: AtomicUsize::new(0) })), region: None }
    }

    /// The same limit, for buffers that are taken from `region`.
    pub fn within(&self, region: &Arc<Region>) -> Self {
        Budget { account: self.account.clone(), region: Some(region.clone()) }
    }

    pub fn is_limited(&self) -> bool {
        self.account.is_some()
    }

    /// Counts bytes that are about to be allocated.
    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = self.charge_existing(bytes)?;
        if bytes >= MIN_CLAIMED {
            charge._claim = Claim::new(bytes)?;
        }
        Ok(charge)
    }

    /// Counts bytes that are in memory already.
    pub fn charge_existing(&self, bytes: usize) -> Result<Charge> {
        if let Some(Account { limit, used }) = self.account.as_deref() {
            let within = |used: usize| used.checked_add(bytes).filter(|total| total <= limit);
            used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within).map_err(|used| {
                error!(MemoryLimit, "{bytes} bytes more, with {used} in use, would pass the memory limit of {limit}")
            })?;
        }
        Ok(Charge { account: self.account.clone(), bytes, _claim: Claim::default() })
    }

    /// Counts the bytes that a collection is about to allocate, and checks that the system has them.
    pub fn reserve(&self, bytes: usize) -> Result<Charge> {
        // The limit of the process is checked twice, and must not count these bytes both times.
        drop(self.charge_existing(bytes)?);
        expect_room(bytes)?;
        self.charge(bytes)
    }

    /// A vector whose length the model decides.
    pub fn vector<T: Clone>(&self, len: usize, value: T) -> Result<Counted<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        let (_charge, mut items) = (self.charge(bytes)?, Vec::new());
        items.try_reserve_exact(len).map_err(|_| refused(bytes))?;
        expect_room_after(bytes + BUFFER_OVERHEAD)?;
        items.resize(len, value);
        Ok(Counted { items, _charge })
    }
}

/// Items that count against a budget.
pub struct Counted<T> {
    items: Vec<T>,
    _charge: Charge,
}

impl<T> Deref for Counted<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Counted<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some(account) = &self.account {
            account.used.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}

/// Bytes that start on a cache line.
pub struct Buffer {
    start: *mut u8,
    len: usize,
    _owner: Owner,
    _charge: Charge,
}

enum Owner {
    Allocator { _block: Block },
    Region { _pages: Pages },
}

struct Block(NonNull<u8>, Layout);

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.0.as_ptr(), self.1) }
    }
}

// SAFETY: it owns its memory, as a `Vec<u8>` does.
unsafe impl Send for Buffer {}
// SAFETY: likewise.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// All zeros.
    pub fn new(len: usize, budget: &Budget) -> Result<Self> {
        let (mut buffer, written) = Buffer::obtain(len, budget)?;
        buffer.bytes_mut()[..written.min(len)].fill(0);
        Ok(buffer)
    }

    /// Of arbitrary contents.
    pub fn blank(len: usize, budget: &Budget) -> Result<Self> {
        Ok(Buffer::obtain(len, budget)?.0)
    }

    /// Also tells how many of its first bytes may not be zero.
    fn obtain(len: usize, budget: &Budget) -> Result<(Self, usize)> {
        let _charge = budget.charge(len)?;
        if let Some((mut _pages, written)) = budget.region.as_ref().and_then(|region| region.take(len)) {
            if budget.is_limited() {
                // Pages that wait in the region for another buffer would be in memory, and not counted.
                _pages.leave_region();
            }
            expect_room_after(BUFFER_OVERHEAD)?;
            return Ok((Buffer { start: _pages.as_ptr(), len, _owner: Owner::Region { _pages }, _charge }, written));
        }
        // Aligned by hand: only unaligned requests reach `calloc`, which leaves fresh pages untouched.
        let layout = Layout::array::<u8>(len.saturating_add(CACHE_LINE)).map_err(|_| refused(len))?;
        // SAFETY: the layout is not empty.
        let _block = Block(NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or_else(|| refused(len))?, layout);
        let start = _block.0.as_ptr().wrapping_add(_block.0.addr().get().wrapping_neg() % CACHE_LINE);
        expect_room_after(len + BUFFER_OVERHEAD)?;
        prefer_huge_pages(start, len);
        Ok((Buffer { start, len, _owner: Owner::Allocator { _block }, _charge }, 0))
    }

    pub fn of_floats(count: usize, budget: &Budget) -> Result<Self> {
        Buffer::new(count.saturating_mul(size_of::<f32>()), budget)
    }

    /// Makes `slot` at least `len` bytes long, without keeping its contents.
    pub fn grow<'a>(slot: &'a mut Option<Buffer>, len: usize, budget: &Budget) -> Result<&'a mut Buffer> {
        // The old one goes first, so that the two never count together.
        let kept = slot.take().filter(|buffer| buffer.len >= len);
        Ok(slot.insert(kept.map_or_else(|| Buffer::new(len, budget), Ok)?))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: its owner has `len` initialized bytes from `start` on.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.len) }
    }

    pub fn floats(&self) -> &[f32] {
        bytemuck::cast_slice(self.bytes())
    }

    pub fn floats_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Reason;

    #[test]
    fn a_budget_counts_what_is_in_use() {
        let budget = Budget::limited_to(100);
        let first = Buffer::new(60, &budget).unwrap();
        assert_eq!(Buffer::new(60, &budget).err().unwrap().reason(), Reason::MemoryLimit);
        let grown =
            Buffer::grow(&mut Some(first), 100, &budget).map(|buffer| (buffer.len(), buffer.as_ptr().addr() % 64));
        assert_eq!(grown.unwrap(), (100, 0));
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        for len in [usize::MAX, usize::MAX / 4] {
            assert_eq!(Buffer::new(len, &Budget::default()).err().unwrap().reason(), Reason::OutOfMemory);
        }
    }
}
