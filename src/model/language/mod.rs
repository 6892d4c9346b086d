//! A decoder-only language model, which runs the new tokens of some sequences and keeps their caches.
//!
//! Attention that can be recognized gets a paged cache. Any other past input is an ordinary tensor that is fed back.
//! Several sequences run as one row of tokens where a trial shows that they do not affect each other.

mod batching;
mod ports;
mod prepare;
mod runner;

#[cfg(feature = "cli")]
pub use ports::{cache_name, fixed_value};
pub use prepare::CacheSettings;
pub use runner::{LanguageModel, SequenceCache, Work};
