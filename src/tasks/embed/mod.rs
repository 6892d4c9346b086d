//! Embedding and reranking: any number of texts in, and a vector or a score for each out.

mod embedder;
mod encoder;
mod modules;
mod queue;
mod reranker;

pub use embedder::{Embedder, EmbedderBuilder};
pub use encoder::TextResults;
pub use reranker::{Reranker, RerankerBuilder};
