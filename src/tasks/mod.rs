//! Whole tasks, which take a model's folder as it is published, and give answers.

mod embed;
mod folder;
mod generate;
mod monitor;

pub use embed::{Embedder, EmbedderBuilder, Reranker, RerankerBuilder, TextResults};
#[cfg(feature = "cli")]
pub use folder::Folder;
pub use generate::{FinishReason, Generation, Generator, GeneratorBuilder, Request, Token};
