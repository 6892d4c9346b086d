//! Aligned buffers that count against a budget, and whose allocation can fail without aborting.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;

use super::budget::{BUFFER_OVERHEAD, Budget, Charge};
use super::headroom::{check_headroom_after, refused};
use super::region::{Pages, prefer_huge_pages};
use crate::error::Result;

const CACHE_LINE: usize = 64;

/// Owned bytes, aligned to a cache line.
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
        // SAFETY: the block was allocated with this layout.
        unsafe { dealloc(self.0.as_ptr(), self.1) }
    }
}

// SAFETY: a buffer owns its memory, as a `Vec<u8>` does.
unsafe impl Send for Buffer {}
// SAFETY: a buffer owns its memory, and safe code needs `&mut` to write to it, as with a `Vec<u8>`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Allocates `len` zero bytes.
    pub fn new(len: usize, budget: &Budget) -> Result<Self> {
        let (mut buffer, dirty_len) = Buffer::allocate(len, budget)?;
        buffer.bytes_mut()[..dirty_len.min(len)].fill(0);
        Ok(buffer)
    }

    /// Allocates `len` bytes with arbitrary contents.
    pub fn blank(len: usize, budget: &Budget) -> Result<Self> {
        Ok(Buffer::allocate(len, budget)?.0)
    }

    /// Returns a buffer, and the length of its prefix that may not be zero.
    fn allocate(len: usize, budget: &Budget) -> Result<(Self, usize)> {
        let _charge = budget.charge(len)?;
        if let Some((mut _pages, dirty_len)) = budget.region.as_ref().and_then(|region| region.allocate(len)) {
            if budget.is_limited() {
                // Freed pages that the region kept for reuse would stay resident without counting against the limit.
                _pages.unmap_on_drop();
            }
            check_headroom_after(BUFFER_OVERHEAD)?;
            return Ok((Buffer { start: _pages.as_ptr(), len, _owner: Owner::Region { _pages }, _charge }, dirty_len));
        }
        // Aligned manually, because only requests with a small alignment reach `calloc`, which leaves fresh pages
        // untouched.
        let layout = Layout::array::<u8>(len.saturating_add(CACHE_LINE)).map_err(|_| refused(len))?;
        // SAFETY: the layout is not empty.
        let _block = Block(NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or_else(|| refused(len))?, layout);
        let start = _block.0.as_ptr().wrapping_add(_block.0.addr().get().wrapping_neg() % CACHE_LINE);
        check_headroom_after(len + BUFFER_OVERHEAD)?;
        prefer_huge_pages(start, len);
        Ok((Buffer { start, len, _owner: Owner::Allocator { _block }, _charge }, 0))
    }

    pub fn of_floats(count: usize, budget: &Budget) -> Result<Self> {
        Buffer::new(count.saturating_mul(size_of::<f32>()), budget)
    }

    /// Makes `slot` at least `len` bytes long, without keeping its contents.
    pub fn grow<'a>(slot: &'a mut Option<Buffer>, len: usize, budget: &Budget) -> Result<&'a mut Buffer> {
        // The old buffer is freed first, so that the two never count against the budget together.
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
        // SAFETY: `_owner` keeps `len` initialized bytes alive at `start`.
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
