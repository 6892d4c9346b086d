//! The caller's context for a callback.

use std::ffi::c_void;

use super::view::cameo_release_callback;

/// Calls `release` when it is dropped.
pub struct Context {
    pointer: *mut c_void,
    release: cameo_release_callback,
}

// SAFETY: the header says that callbacks may be called from any thread.
unsafe impl Send for Context {}
// SAFETY: the header says which callbacks may be called concurrently.
unsafe impl Sync for Context {}

impl Context {
    /// # Safety
    /// `release` must take `pointer`, once, on any thread.
    pub unsafe fn new(pointer: *mut c_void, release: cameo_release_callback) -> Self {
        Context { pointer, release }
    }

    pub fn pointer(&self) -> *mut c_void {
        self.pointer
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the caller supplied `release` for this context, which is no longer in use.
        self.release.inspect(|release| unsafe { release(self.pointer) });
    }
}
