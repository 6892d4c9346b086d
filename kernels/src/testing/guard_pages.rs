//! The global allocator of the kernel tests. Each allocation borders an inaccessible guard page, so a kernel that
//! overruns a buffer by even one byte faults.
//!
//! By default the guard page follows the allocation. `CAMEO_GUARD_PAGE=before` puts it in front, and `none` uses the
//! system allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

#[global_allocator]
static ALLOCATOR: GuardPageAllocator = GuardPageAllocator;

struct GuardPageAllocator;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Before,
    After,
}

static SIDE: LazyLock<Option<Side>> = LazyLock::new(|| {
    // SAFETY: no test sets an environment variable. `std::env::var` is not usable here because it allocates.
    let value = unsafe { libc::getenv(c"CAMEO_GUARD_PAGE".as_ptr()).as_ref().map(|value| CStr::from_ptr(value)) };
    match value.map(CStr::to_bytes) {
        Some(b"none") => None,
        Some(b"before") => Some(Side::Before),
        _ => Some(Side::After),
    }
});

// SAFETY: `sysconf` only reads a system setting.
static PAGE_SIZE: LazyLock<usize> = LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);

/// Free lists, indexed by a block's number of pages. Each free block starts with the address of the next. Mapping a new
/// block for every allocation would take far longer than the tests themselves.
static FREE_LISTS: [AtomicPtr<u8>; 64] = [const { AtomicPtr::new(null_mut()) }; 64];

/// Replaces the head of a free list under a spin lock, and returns the old head.
fn with_list(list: &AtomicPtr<u8>, change: impl FnOnce(*mut u8) -> *mut u8) -> *mut u8 {
    let busy = std::ptr::dangling_mut();
    loop {
        let head = list.swap(busy, Acquire);
        if head != busy {
            list.store(change(head), Release);
            return head;
        }
        std::thread::yield_now();
    }
}

/// The size of a block without its guard pages, and the offset of the allocation in it.
fn size_and_offset(layout: Layout, side: Side) -> (usize, usize) {
    let len = layout.size().next_multiple_of(*PAGE_SIZE);
    (len, if side == Side::Before { 0 } else { len - layout.pad_to_align().size() })
}

// SAFETY: a block is mapped for one allocation at a time, and starts on a page, which is aligned enough for any test.
unsafe impl GlobalAlloc for GuardPageAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let Some(side) = *SIDE else { return unsafe { System.alloc(layout) } };
        let (len, offset) = size_and_offset(layout, side);
        // SAFETY: a free block starts with a pointer, and `mmap` picks unused addresses for a new block.
        unsafe {
            let pop = |head: *mut u8| if head.is_null() { head } else { head.cast::<*mut u8>().read() };
            let mut block = FREE_LISTS.get(len / *PAGE_SIZE).map_or(null_mut(), |list| with_list(list, pop));
            if block.is_null() {
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
                let mapped = libc::mmap(null_mut(), len + 2 * *PAGE_SIZE, libc::PROT_NONE, flags, -1, 0);
                block = mapped.cast::<u8>().wrapping_add(*PAGE_SIZE);
                if libc::mprotect(block.cast(), len, libc::PROT_READ | libc::PROT_WRITE) != 0 {
                    return null_mut();
                }
            }
            block.add(offset)
        }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        let Some(side) = *SIDE else { return unsafe { System.dealloc(start, layout) } };
        let (len, offset) = size_and_offset(layout, side);
        // SAFETY: `alloc` used the same offset, and nothing uses the block any longer.
        unsafe {
            let block = start.sub(offset);
            let push = |head| {
                block.cast::<*mut u8>().write(head);
                block
            };
            match FREE_LISTS.get(len / *PAGE_SIZE) {
                Some(list) => _ = with_list(list, push),
                None => _ = libc::munmap(block.sub(*PAGE_SIZE).cast(), len + 2 * *PAGE_SIZE),
            }
        }
    }
}

#[test]
fn the_byte_beside_a_buffer_cannot_be_read() {
    use std::os::fd::AsRawFd;

    let (_reader, writer) = std::io::pipe().unwrap();
    // SAFETY: the system checks the address, and refuses one that it cannot read.
    let is_readable = |byte: *const u8| unsafe { libc::write(writer.as_raw_fd(), byte.cast(), 1) } == 1;
    for len in [1, 7, 1024, 1025, 100_000] {
        let buffer = crate::testing::random_floats(len, 1);
        let bytes = bytemuck::cast_slice::<_, u8>(&buffer).as_ptr_range();
        assert!(is_readable(bytes.start) && is_readable(bytes.end.wrapping_sub(1)));
        let beside = if *SIDE == Some(Side::Before) { bytes.start.wrapping_sub(1) } else { bytes.end };
        assert!(!is_readable(beside), "{len} floats, guarded {:?}", *SIDE);
    }
}
