//! A model that gives one vector for each text: an embedding model with its pooling, or a cross-encoder.

mod prepare;
mod runner;

pub use prepare::{Head, TokenPooling};
pub use runner::{EncoderModel, TokenRow};
