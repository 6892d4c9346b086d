//! Text generation, with continuous batching.
//!
//! There is no thread of its own. A caller that waits for a token runs one step for all requests, unless another is
//! doing so; then it waits for that step.

#[cfg_attr(not(feature = "chat"), path = "without_chat.rs")]
mod chat;
mod draft;
mod generator;
mod prefixes;
mod queue;
mod request;
mod sampler;
mod scheduler;
mod sequence;
mod settings;
mod text_stream;

pub use generator::{Generator, GeneratorBuilder};
pub use queue::Generation;
pub use request::Request;
pub use sequence::{FinishReason, Token};
