//! The safe Rust API: model data, profile table, builders, model.

mod bindings;
mod builder;
mod catalogue;
mod data;
mod encoder;
mod engine;
mod instance;
pub(crate) mod language;
mod log;
mod options;
mod profile;
mod state;

pub use crate::onnx::{AttributeValue, ModelDataBuilder};
pub use builder::ModelBuilder;
pub use catalogue::{OperatorSupport, operators};
pub use data::{ModelData, OperatorUse};
pub(crate) use encoder::{EncoderModel, Head, TokenPooling, TokenRow};
pub use instance::Model;
pub(crate) use language::{CacheSettings, LanguageModel, SequenceCache, Work};
pub use log::LogLevel;
pub(crate) use options::Options;
pub use profile::{ProfileTable, ProfileTableBuilder};
