//! The safe Rust API: model data, profile table, builders, model.

mod bindings;
mod builder;
mod catalogue;
mod data;
mod instance;
mod log;
mod options;
mod profile;
mod state;

pub use crate::onnx::{AttributeValue, ModelDataBuilder};
pub use builder::ModelBuilder;
pub use catalogue::{OperatorSupport, operators};
pub use data::{ModelData, OperatorUse};
pub use instance::Model;
pub use log::LogLevel;
pub use profile::{ProfileTable, ProfileTableBuilder};
