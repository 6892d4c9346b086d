//! Huge pages, shared out among the buffers that one build or one run makes.
//!
//! A huge page faults in several times sooner than its small pages would, and takes one entry of
//! the TLB. Few buffers fill one, so they lie side by side. What one of them frees is used again
//! without a fault while the region lasts, and goes back to the system when it ends.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use system::{has_addresses_to_spare, map, page_size, unmap};

use super::expect_room_after;

const HUGE_PAGE: usize = 2 << 20;
/// The addresses that are reserved at a time. They take no memory until they are written.
const RESERVED: usize = 64 << 20;
/// Smaller buffers would waste too much of their last page.
const MIN_BUFFER: usize = 32 << 10;

#[derive(Debug, Default)]
pub struct Region(Mutex<Stock>);

#[derive(Debug, Default)]
struct Stock {
    /// The bytes that were asked for so far.
    asked: usize,
    /// In order of address, and none touching the next.
    free: Vec<Span>,
}

#[derive(Debug)]
struct Span {
    addresses: Range<usize>,
    /// From here on it has never been written, and so is zero.
    fresh: usize,
}

/// Whole pages, which may outlast their region.
pub struct Pages {
    addresses: Range<usize>,
    home: Weak<Region>,
}

impl Region {
    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// At least `len` bytes, and how many of the first ones may not be zero. `None` leaves the
    /// request to the allocator, as for all that come before half a huge page's worth, so that a small
    /// model stays small.
    pub fn take(self: &Arc<Self>, len: usize) -> Option<(Pages, usize)> {
        if len < MIN_BUFFER {
            return None;
        }
        let (len, mut stock) = (len.checked_next_multiple_of(page_size()?)?, self.stock());
        stock.asked = stock.asked.saturating_add(len);
        if stock.asked < HUGE_PAGE / 2 {
            return None;
        }
        if stock.best_fit(len).is_none() {
            let reserved = if has_addresses_to_spare() { len.max(RESERVED) } else { len };
            let addresses = map(reserved.checked_next_multiple_of(HUGE_PAGE)?)?;
            if expect_room_after(addresses.len()).is_err() {
                // SAFETY: they were just mapped, and are not handed out.
                unsafe { unmap(addresses) };
                return None;
            }
            stock.insert(Span { fresh: addresses.start, addresses });
        }
        let index = stock.best_fit(len)?;
        let span = &mut stock.free[index];
        let start = span.addresses.start;
        let written = (span.fresh - start).min(len);
        (span.addresses.start, span.fresh) = (start + len, span.fresh.max(start + len));
        if span.addresses.is_empty() {
            stock.free.remove(index);
        }
        Some((Pages { addresses: start..start + len, home: Arc::downgrade(self) }, written))
    }
}

impl Stock {
    /// The span that needs the fewest new pages, and then the tightest.
    fn best_fit(&self, len: usize) -> Option<usize> {
        let fitting = self.free.iter().enumerate().filter(|(_, span)| span.addresses.len() >= len);
        let cost = |span: &Span| ((span.addresses.start + len).saturating_sub(span.fresh), span.addresses.len());
        fitting.min_by_key(|(_, span)| cost(span)).map(|(index, _)| index)
    }

    fn insert(&mut self, mut span: Span) {
        let index = self.free.partition_point(|other| other.addresses.start < span.addresses.start);
        if self.free.get(index).is_some_and(|next| span.is_continued_by(next)) {
            span.join(self.free.remove(index));
        }
        match self.free[..index].last_mut().filter(|previous| previous.is_continued_by(&span)) {
            Some(previous) => previous.join(span),
            None => self.free.insert(index, span),
        }
    }
}

impl Span {
    /// Fresh pages never come before written ones, where they would be cleared for nothing.
    fn is_continued_by(&self, next: &Span) -> bool {
        self.addresses.end == next.addresses.start && self.fresh == self.addresses.end
    }

    fn join(&mut self, next: Span) {
        (self.addresses.end, self.fresh) = (next.addresses.end, next.fresh);
    }
}

impl Drop for Stock {
    fn drop(&mut self) {
        // SAFETY: free spans were mapped here, and no buffer has any part of them.
        self.free.drain(..).for_each(|span| unsafe { unmap(span.addresses) });
    }
}

impl Pages {
    pub fn as_ptr(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.addresses.start)
    }

    /// Has them go back to the system as soon as they are dropped.
    pub fn leave_region(&mut self) {
        self.home = Weak::new();
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let addresses = self.addresses.clone();
        match self.home.upgrade() {
            Some(region) => region.stock().insert(Span { fresh: addresses.end, addresses }),
            // SAFETY: these pages are its own.
            None => unsafe { unmap(addresses) },
        }
    }
}

/// Asks for huge pages where whole ones lie within some memory.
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

    /// Longer than all the small pages of a huge one take.
    const SLOW_FAULT: Duration = Duration::from_millis(2);

    pub fn page_size() -> Option<usize> {
        // SAFETY: it only reads a setting.
        usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()
    }

    /// Whether pages that are never written count against no limit of the process.
    pub fn has_addresses_to_spare() -> bool {
        [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().all(|resource| {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            // SAFETY: it only writes to `limit`.
            unsafe { libc::getrlimit(resource, &mut limit) == 0 && limit.rlim_cur == libc::RLIM_INFINITY }
        })
    }

    pub fn advise_huge_pages(start: *mut u8, len: usize) {
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
    }

    /// Times the fault of one huge page. It is slow where the system must first compact its memory, or
    /// get it back from a hypervisor, while small pages are still at hand.
    ///
    /// # Safety
    /// `page` must be the start of a huge page's worth of new memory.
    unsafe fn huge_page_comes_quickly(page: *mut u8) -> bool {
        advise_huge_pages(page, HUGE_PAGE);
        let began = Instant::now();
        // SAFETY: the caller's promise. The byte is zero already.
        unsafe { page.write_volatile(0) };
        began.elapsed() < SLOW_FAULT
    }

    /// New memory that starts on a huge page. `len` is a positive multiple of one.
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
        // SAFETY: it was just mapped, and is not handed out.
        if unsafe { huge_page_comes_quickly(page) } {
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

/// Other systems give no huge pages for the asking, so their allocator serves every buffer.
#[cfg(not(target_os = "linux"))]
mod system {
    use super::Range;

    pub fn page_size() -> Option<usize> {
        None
    }

    pub fn has_addresses_to_spare() -> bool {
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
        assert!((0..3).all(|_| region.take(HUGE_PAGE / 8).is_none()));
        assert!(region.take(HUGE_PAGE / 8).is_some());
    }

    #[test]
    fn neighbours_that_are_freed_serve_a_larger_buffer() {
        let region = Arc::new(Region::default());
        let [first, second, _third] = [(); 3].map(|()| region.take(HUGE_PAGE).unwrap().0);
        let start = first.as_ptr();
        drop((second, first));
        let (both, written) = region.take(2 * HUGE_PAGE).unwrap();
        assert_eq!((both.as_ptr(), written), (start, 2 * HUGE_PAGE));
    }

    #[test]
    fn buffers_start_as_zeros_lie_apart_and_outlast_their_region() {
        let (budget, mut held) = (Budget::default().within(&Arc::default()), Vec::new());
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
