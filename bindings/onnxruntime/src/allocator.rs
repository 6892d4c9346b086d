//! Allocators: the client's, and the one that serves for all of ours.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};

use ort_sys::{ORT_API_VERSION, OrtAllocator, OrtKeyValuePairs, OrtMemoryInfo};

use crate::boundary::{Handle, Ignored, Out, entry};
use crate::memory_info::{self, MemoryInfo};
use crate::pairs::Pairs;
use crate::status::{Result, error};

const ALIGNMENT: usize = 64;

/// It has no state, so it outlives whatever it was made for. On Unix, programs also pass its memory to `free`.
static OWN: OrtAllocator = OrtAllocator {
    version: ORT_API_VERSION,
    Alloc: Some(entry!(Alloc, own_allocate)),
    Free: Some(entry!(Free, own_free)),
    Info: Some(entry!(Info, |_: Ignored| memory_info::CPU.as_raw())),
    Reserve: Some(entry!(Reserve, own_allocate)),
    GetStats: Some(entry!(GetStats, get_stats)),
    AllocOnStream: None,
    Shrink: None,
};

#[cfg(not(windows))]
fn own_allocate(_: Ignored, size: usize) -> *mut c_void {
    let mut memory = ptr::null_mut();
    // SAFETY: the alignment is a power of two, and a multiple of a pointer's size.
    let has_failed = size == 0 || unsafe { libc::posix_memalign(&mut memory, ALIGNMENT, size) } != 0;
    if has_failed { ptr::null_mut() } else { memory }
}

#[cfg(windows)]
fn own_allocate(_: Ignored, size: usize) -> *mut c_void {
    // SAFETY: the alignment is a power of two.
    if size == 0 { ptr::null_mut() } else { unsafe { libc::aligned_malloc(size, ALIGNMENT) } }
}

fn own_free(_: Ignored, memory: *mut c_void) {
    #[cfg(windows)]
    use libc::aligned_free as free;
    #[cfg(not(windows))]
    use libc::free;
    // SAFETY: the client passes NULL, or what `own_allocate` gave.
    unsafe { free(memory) }
}

/// A client's may be of an older, shorter version, so it is only read field by field.
#[derive(Clone, Copy)]
pub struct Allocator(NonNull<OrtAllocator>);

/// Memory that goes back to its allocator, unless it is handed to the client.
pub struct Allocation {
    allocator: Allocator,
    pub start: *mut u8,
}

impl Allocator {
    /// # Safety
    /// `raw` must be an allocator that outlives this, and its allocations.
    pub unsafe fn new(raw: NonNull<OrtAllocator>) -> Self {
        Allocator(raw)
    }

    pub fn own() -> Self {
        Allocator(NonNull::from(&OWN))
    }

    pub fn allocate(self, size: usize) -> Result<Allocation> {
        let raw = self.0.as_ptr();
        // SAFETY: see `new`.
        let start = unsafe { (*raw).Alloc.filter(|_| size > 0).map_or(ptr::null_mut(), |alloc| alloc(raw, size)) };
        if start.is_null() && size > 0 {
            return Err(error!(ORT_FAIL, "the allocator could not give {size} bytes"));
        }
        Ok(Allocation { allocator: self, start: start.cast() })
    }

    /// # Safety
    /// `start` must be NULL, or memory of this allocator's that nothing else will free.
    pub unsafe fn adopt(self, start: *mut u8) -> Allocation {
        Allocation { allocator: self, start }
    }

    pub fn copy<T: Copy>(self, items: &[T]) -> Result<Allocation> {
        let copy = self.allocate(size_of_val(items))?;
        // SAFETY: it has room for them.
        unsafe { copy.start.copy_from_nonoverlapping(items.as_ptr().cast(), size_of_val(items)) };
        Ok(copy)
    }

    /// Gives the client a copy of a string.
    pub fn give_text(self, text: &CStr, out: Out<*mut c_char>) -> Result {
        out.set(self.copy(text.to_bytes_with_nul())?.hand_over())
    }

    /// An array of copies of strings, all of which the client is to free.
    pub fn copy_texts<'a>(self, texts: impl IntoIterator<Item = &'a CStr>) -> Result<*mut *mut c_char> {
        let copies = texts.into_iter().map(|text| self.copy(text.to_bytes_with_nul())).collect::<Result<Vec<_>>>()?;
        let array = self.copy(&copies.iter().map(|copy| copy.start).collect::<Vec<_>>())?;
        copies.into_iter().for_each(std::mem::forget);
        Ok(array.hand_over())
    }

    pub fn info(&self) -> Result<&MemoryInfo> {
        let raw = self.0.as_ptr();
        // SAFETY: see `new`. Every `OrtMemoryInfo` in the process is one of ours.
        let info = unsafe { (*raw).Info.and_then(|info| info(raw).cast::<MemoryInfo>().as_ref()) };
        info.ok_or_else(|| error!(ORT_INVALID_ARGUMENT, "the allocator has no memory info"))
    }
}

impl Allocation {
    pub fn hand_over<T>(self) -> *mut T {
        std::mem::ManuallyDrop::new(self).start.cast()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let raw = self.allocator.0.as_ptr();
        // SAFETY: the allocator outlives its memory, and this owns that.
        unsafe {
            if let Some(free) = (*raw).Free.filter(|_| !self.start.is_null()) {
                free(raw, self.start.cast());
            }
        }
    }
}

pub fn get_default(out: Out<*mut OrtAllocator>) -> Result {
    out.set(Allocator::own().0.as_ptr())
}

pub fn create(_session: Ignored, info: &MemoryInfo, out: Out<*mut OrtAllocator>) -> Result {
    info.expect_host()?;
    get_default(out)
}

/// To find none is no error.
pub fn get_shared(_environment: Ignored, info: &MemoryInfo, out: Out<*mut OrtAllocator>) -> Result {
    if info.expect_host().is_ok() { get_default(out) } else { out.set(ptr::null_mut()) }
}

pub fn allocate(allocator: Allocator, size: usize, out: Out<*mut c_void>) -> Result {
    out.set(allocator.allocate(size)?.hand_over())
}

pub fn free(allocator: Allocator, memory: *mut c_void) -> Result {
    // SAFETY: the client gives up memory that it had from there.
    drop(unsafe { allocator.adopt(memory.cast()) });
    Ok(())
}

pub fn get_info(allocator: Allocator, out: Out<*const OrtMemoryInfo>) -> Result {
    out.lend(Some(allocator.info()?))
}

/// The API's answer for an allocator that keeps none. Ours sees nothing of a model's memory.
pub fn get_stats(allocator: Allocator, out: Out<*mut OrtKeyValuePairs>) -> Result {
    if allocator.0 != Allocator::own().0 {
        return Err(error!(ORT_NOT_IMPLEMENTED, "AllocatorGetStats is not implemented for a program's own allocator"));
    }
    out.give(Pairs::default())
}

/// Ours stays, and a client's is not ours to free.
pub fn release(_allocator: Ignored) {}
