//! Attention over a paged KV cache, for the tokens of several sequences at once.
//!
//! The query heads that share a KV head are rows of one tile, so keys and values are read once for all of them. Keys are
//! taken in spans that start at fixed positions, and the spans are merged in order. So a token's result has the same bits
//! in any batch, and whether or not its spans are spread over the threads.

mod driver;
mod page;
mod span;
#[cfg(test)]
mod tests;

pub use driver::{PagedAttention, PagedSequence};
pub use page::{PAGE_TOKENS, PageLayout, Slots};
