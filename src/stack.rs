//! Stack growth for recursion. A host's thread may have as little as 128 KiB of stack; when too little is left, the
//! work continues on a newly mapped stack.

/// The size of a newly mapped stack. Only the pages that are used take memory.
const NEW_STACK_BYTES: usize = 2 << 20;

/// Runs one level of Cameo's own recursion, with enough stack for any single operator at the deepest level. A graph
/// needs many levels to exhaust the host's stack, so runs and callbacks seldom leave it.
#[inline]
pub fn grow_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(72 << 10, NEW_STACK_BYTES, level)
}

/// Runs work whose recursion is bounded but cannot call [`deeper`] at each level, because it is in another crate or
/// spread over many functions.
pub fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(NEW_STACK_BYTES / 2, NEW_STACK_BYTES, work)
}
