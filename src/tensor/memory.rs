//! Aligned memory whose refusal is an error, and the budget that it counts against.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Result, error};

const CACHE_LINE: usize = 64;

/// A limit on the bytes in use at once. Clones count together; the default has no limit.
#[derive(Clone, Debug, Default)]
pub struct Budget(Option<Arc<Account>>);

#[derive(Debug)]
struct Account {
    limit: usize,
    used: AtomicUsize,
}

/// Bytes that count against a budget until this is dropped.
pub struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    pub fn limited_to(limit: usize) -> Self {
        Budget(Some(Arc::new(Account { limit, used: AtomicUsize::new(0) })))
    }

    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        if let Some(Account { limit, used }) = self.0.as_deref() {
            let within = |used: usize| used.checked_add(bytes).filter(|total| total <= limit);
            used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within).map_err(|used| {
                error!(MemoryLimit, "{bytes} bytes more, with {used} in use, would pass the memory limit of {limit}")
            })?;
        }
        Ok(Charge { budget: self.clone(), bytes })
    }

    /// A vector for an operator's own use, whose length the model decides. It must fit the budget
    /// as that stands, but is too short-lived to be counted.
    pub fn vector<T: Clone>(&self, len: usize, value: T) -> Result<Vec<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        self.charge(bytes)?;
        let mut vector = Vec::new();
        vector.try_reserve_exact(len).map_err(|_| refused(bytes))?;
        vector.resize(len, value);
        Ok(vector)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some(account) = &self.budget.0 {
            account.used.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}

fn refused(bytes: usize) -> crate::error::Error {
    error!(OutOfMemory, "the system refused to allocate {bytes} bytes of memory")
}

/// Bytes that start on a cache line and are zero at first.
pub struct Buffer {
    allocation: NonNull<u8>,
    layout: Layout,
    len: usize,
    _charge: Charge,
}

// SAFETY: it owns its memory, as a `Vec<u8>` does.
unsafe impl Send for Buffer {}
// SAFETY: likewise.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(len: usize, budget: &Budget) -> Result<Self> {
        let charge = budget.charge(len)?;
        // Aligned by hand: only unaligned requests reach `calloc`, which leaves fresh pages untouched.
        let layout = Layout::array::<u8>(len.saturating_add(CACHE_LINE)).map_err(|_| refused(len))?;
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or_else(|| refused(len))?;
        let buffer = Buffer { allocation, layout, len, _charge: charge };
        buffer.prefer_huge_pages();
        Ok(buffer)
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
        let start = self.allocation.as_ptr();
        start.wrapping_add(start.addr().wrapping_neg() % CACHE_LINE)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the allocation has `len` initialized bytes after its first cache line starts.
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

    /// Large weights and activations fault in sooner, and miss the TLB less, on huge pages.
    fn prefer_huge_pages(&self) {
        #[cfg(target_os = "linux")]
        {
            const HUGE_PAGE: usize = 2 << 20;
            let skipped = self.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
            let whole = self.len.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
            if whole > 0 {
                // SAFETY: the range lies within the allocation, and the advice changes no contents.
                unsafe { libc::madvise(self.as_ptr().add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
            }
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.allocation.as_ptr(), self.layout) }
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
