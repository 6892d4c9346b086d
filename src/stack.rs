//! Room for recursion on a host's thread, whose stack may be as small as 128 KiB. Where too little is
//! left, the work goes on in a stack that is mapped for it.

/// Of a stack that is mapped. Only the pages that are used take memory.
const SPARE: usize = 2 << 20;

/// For one level of our own recursion, whose last must still have room for any one operator.
/// A graph needs many levels to leave the host's stack, so runs and callbacks seldom do.
#[inline]
pub fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(72 << 10, SPARE, level)
}

/// For work that recurses, within some limit, where [`deeper`] cannot be put: in other crates, or in many places.
pub fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(SPARE / 2, SPARE, work)
}
