//! Writing to disjoint parts of one slice from several threads.

/// A slice whose parts are written by different threads.
pub(crate) struct Disjoint<'a, T> {
    start: *mut T,
    borrow: std::marker::PhantomData<&'a mut [T]>,
}

// SAFETY: the only access is through subslices and pointers, which callers promise do not overlap.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub(crate) fn new(slice: &'a mut [T]) -> Self {
        Disjoint { start: slice.as_mut_ptr(), borrow: std::marker::PhantomData }
    }

    pub(crate) fn as_ptr(&self) -> *mut T {
        self.start
    }

    /// # Safety
    /// The range must lie within the slice, and nothing else may access it while the result is in use.
    pub(crate) unsafe fn slice(&self, start: usize, len: usize) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(start), len) }
    }
}
