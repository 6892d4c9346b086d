//! A pool of huge pages for the buffers of one build or one run.
//!
//! A huge page faults in several times faster than the equivalent small pages, and takes one TLB entry. Few buffers
//! fill a huge page, so buffers are packed side by side. Freed pages are reused without a fault while the region lives,
//! and go back to the system when it is dropped.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use system::{has_unlimited_address_space, map, page_size, unmap};

use super::headroom::check_headroom_after;

const HUGE_PAGE: usize = 2 << 20;
/// How much address space is mapped at a time. It takes no memory until it is written.
const MAPPING_BYTES: usize = 64 << 20;
/// Smaller buffers would waste too much of their last page.
const MIN_BUFFER_BYTES: usize = 32 << 10;

#[derive(Debug, Default)]
pub struct Region(Mutex<FreeList>);

#[derive(Debug, Default)]
struct FreeList {
    /// The total bytes requested so far.
    requested: usize,
    /// The free spans, sorted by address. Adjacent spans are merged where [`Span::is_continued_by`] allows.
    spans: Vec<Span>,
}

#[derive(Debug)]
struct Span {
    addresses: Range<usize>,
    /// The address from which the span has never been written, and so is zero.
    untouched_from: usize,
}

/// An allocation of whole pages, which may outlive its region.
pub struct Pages {
    addresses: Range<usize>,
    region: Weak<Region>,
}

impl Region {
    fn free_list(&self) -> MutexGuard<'_, FreeList> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Allocates at least `len` bytes, and also returns the length of the prefix that may not be zero.
    ///
    /// `None` leaves the request to the global allocator. That is the answer to every request until they add up to half
    /// a huge page, so that a small model stays small.
    pub fn allocate(self: &Arc<Self>, len: usize) -> Option<(Pages, usize)> {
        if len < MIN_BUFFER_BYTES {
            return None;
        }
        let len = len.checked_next_multiple_of(page_size()?)?;
        let mut free_list = self.free_list();
        free_list.requested = free_list.requested.saturating_add(len);
        if free_list.requested < HUGE_PAGE / 2 {
            return None;
        }
        if free_list.best_fit(len).is_none() {
            let reserved = if has_unlimited_address_space() { len.max(MAPPING_BYTES) } else { len };
            let addresses = map(reserved.checked_next_multiple_of(HUGE_PAGE)?)?;
            if check_headroom_after(addresses.len()).is_err() {
                // SAFETY: these pages were just mapped, and have not been handed out.
                unsafe { unmap(addresses) };
                return None;
            }
            free_list.insert(Span { untouched_from: addresses.start, addresses });
        }
        let index = free_list.best_fit(len)?;
        let span = &mut free_list.spans[index];
        let start = span.addresses.start;
        let dirty_len = (span.untouched_from - start).min(len);
        span.addresses.start = start + len;
        span.untouched_from = span.untouched_from.max(start + len);
        if span.addresses.is_empty() {
            free_list.spans.remove(index);
        }
        Some((Pages { addresses: start..start + len, region: Arc::downgrade(self) }, dirty_len))
    }
}

impl FreeList {
    /// The index of the span that needs the fewest untouched pages; among equals, the smallest.
    fn best_fit(&self, len: usize) -> Option<usize> {
        let fitting = self.spans.iter().enumerate().filter(|(_, span)| span.addresses.len() >= len);
        let cost =
            |span: &Span| ((span.addresses.start + len).saturating_sub(span.untouched_from), span.addresses.len());
        fitting.min_by_key(|(_, span)| cost(span)).map(|(index, _)| index)
    }

    fn insert(&mut self, mut span: Span) {
        let index = self.spans.partition_point(|other| other.addresses.start < span.addresses.start);
        if self.spans.get(index).is_some_and(|next| span.is_continued_by(next)) {
            span.join(self.spans.remove(index));
        }
        match self.spans[..index].last_mut().filter(|previous| previous.is_continued_by(&span)) {
            Some(previous) => previous.join(span),
            None => self.spans.insert(index, span),
        }
    }
}

impl Span {
    /// Whether `next` can be merged onto this span. Untouched pages never go before written ones, where they would be
    /// zeroed needlessly.
    fn is_continued_by(&self, next: &Span) -> bool {
        self.addresses.end == next.addresses.start && self.untouched_from == self.addresses.end
    }

    fn join(&mut self, next: Span) {
        self.addresses.end = next.addresses.end;
        self.untouched_from = next.untouched_from;
    }
}

impl Drop for FreeList {
    fn drop(&mut self) {
        // SAFETY: free spans were mapped here, and no buffer has any part of them.
        self.spans.drain(..).for_each(|span| unsafe { unmap(span.addresses) });
    }
}

impl Pages {
    pub fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.addresses.start)
    }

    /// Makes the pages go back to the system when they are dropped, rather than to their region.
    pub fn unmap_on_drop(&mut self) {
        self.region = Weak::new();
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let addresses = self.addresses.clone();
        match self.region.upgrade() {
            Some(region) => region.free_list().insert(Span { untouched_from: addresses.end, addresses }),
            // SAFETY: `self` owns these pages.
            None => unsafe { unmap(addresses) },
        }
    }
}

/// Advises the system to use huge pages for those that fit entirely within this memory.
pub fn prefer_huge_pages(start: *mut u8, len: usize) {
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let whole = len.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        system::advise_huge_pages(start.wrapping_add(skipped), whole);
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::time::{Duration, Instant};

    use super::{HUGE_PAGE, Range};

    /// Longer than faulting in a huge page's worth of small pages takes.
    const SLOW_FAULT: Duration = Duration::from_millis(2);

    pub fn page_size() -> Option<usize> {
        // SAFETY: `sysconf` only reads a system parameter.
        usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()
    }

    /// Whether the process can map untouched pages without using up a resource limit.
    pub fn has_unlimited_address_space() -> bool {
        [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().all(|resource| {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            // SAFETY: `getrlimit` only writes to `limit`.
            unsafe { libc::getrlimit(resource, &mut limit) == 0 && limit.rlim_cur == libc::RLIM_INFINITY }
        })
    }

    pub fn advise_huge_pages(start: *mut u8, len: usize) {
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
    }

    /// Times the fault of one huge page. The fault is slow when the system must first compact memory, or reclaim it
    /// from a hypervisor, although small pages are still available.
    ///
    /// # Safety
    /// `page` must be the start of a huge page's worth of new memory.
    unsafe fn huge_page_faults_quickly(page: *mut u8) -> bool {
        advise_huge_pages(page, HUGE_PAGE);
        let began = Instant::now();
        // SAFETY: the caller's promise. The byte is zero already.
        unsafe { page.write_volatile(0) };
        began.elapsed() < SLOW_FAULT
    }

    /// Maps new memory, aligned to a huge page. `len` must be a positive multiple of [`HUGE_PAGE`].
    pub fn map(len: usize) -> Option<Range<usize>> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the system chooses addresses that nothing uses.
        let mapped = unsafe { libc::mmap(std::ptr::null_mut(), len.checked_add(HUGE_PAGE)?, access, flags, -1, 0) };
        let first = (mapped != libc::MAP_FAILED).then(|| mapped.expose_provenance())?;
        let start = first.next_multiple_of(HUGE_PAGE);
        // SAFETY: both ends were just mapped, and are not handed out.
        unsafe {
            unmap(first..start);
            unmap(start + len..first + len + HUGE_PAGE);
        }
        let page = mapped.with_addr(start).cast();
        // SAFETY: the page was just mapped, and has not been handed out.
        if unsafe { huge_page_faults_quickly(page) } {
            advise_huge_pages(page, len);
        }
        Some(start..start + len)
    }

    /// # Safety
    /// The pages must come from [`map`], and nothing may use them again.
    pub unsafe fn unmap(addresses: Range<usize>) {
        // SAFETY: the caller's promise. An empty range is refused, which does no harm.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(addresses.start), addresses.len()) };
    }
}

/// Other systems do not give huge pages on request, so the global allocator serves every buffer there.
#[cfg(not(target_os = "linux"))]
mod system {
    use super::Range;

    pub fn page_size() -> Option<usize> {
        None
    }

    pub fn has_unlimited_address_space() -> bool {
        false
    }

    pub fn advise_huge_pages(_start: *mut u8, _len: usize) {}

    pub fn map(_len: usize) -> Option<Range<usize>> {
        None
    }

    pub unsafe fn unmap(_addresses: Range<usize>) {}
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::tensor::{Budget, Buffer};

    #[test]
    fn a_small_model_takes_no_huge_page() {
        let region = Arc::new(Region::default());
        assert!((0..3).all(|_| region.allocate(HUGE_PAGE / 8).is_none()));
        assert!(region.allocate(HUGE_PAGE / 8).is_some());
    }

    #[test]
    fn adjacent_freed_spans_merge() {
        let region = Arc::new(Region::default());
        let [first, second, _third] = [(); 3].map(|()| region.allocate(HUGE_PAGE).unwrap().0);
        let start = first.as_ptr();
        drop((second, first));
        let (both, dirty_len) = region.allocate(2 * HUGE_PAGE).unwrap();
        assert_eq!((both.as_ptr(), dirty_len), (start, 2 * HUGE_PAGE));
    }

    #[test]
    fn buffers_are_zeroed_and_disjoint_and_outlive_their_region() {
        let budget = Budget::default().within(&Arc::default());
        let mut held = Vec::new();
        for round in 1..100_usize {
            let mut buffer = Buffer::new(round * 7919 % 101 * 10_001, &budget).unwrap();
            assert!(buffer.bytes() == vec![0; buffer.len()]);
            buffer.bytes_mut().fill(round as u8);
            held.push((round as u8, buffer));
            if round % 3 > 0 && held.len() > 4 {
                held.swap_remove(round * 31 % held.len());
            }
        }
        drop(budget);
        assert!(held.iter().all(|(mark, buffer)| buffer.bytes() == vec![*mark; buffer.len()]));
    }
}
