//! An ONNX inference engine. This is its safe Rust API; the C API is a thin layer over it.
//!
//! ```
//! use cameo::{Model, Tensor};
//!
//! let mut model = Model::open("examples-c/digits.onnx")?;
//! model.set_input("pixels", Tensor::from_slice(&[1, 1, 28, 28], &[0.0f32; 28 * 28])?)?;
//! model.run()?;
//! let probabilities = model.output("probabilities")?;
//! assert_eq!(probabilities.as_slice::<f32>()?.len(), 10);
//! # Ok::<(), cameo::Error>(())
//! ```
//!
//! [`Model::open`] is a shortcut for three stages: [`ModelData`] loads the file, [`ProfileTable`] fixes the input
//! shapes and chooses the outputs, and [`ModelBuilder`] sets the options.

// Each module imports only those below it; `scripts/check_layers.py` enforces this.
#[cfg(feature = "cli")]
mod cli;

mod capi;

mod tasks;

mod text;

mod model;

mod backend;

mod runtime;

mod optimize;

mod infer;

mod ops;

mod onnx;

mod graph;

mod pixels;

mod setting;

mod tensor;

mod stack;

mod panic;

mod error;

mod limits;

pub use backend::{backends, check_backend};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_tool;
pub use error::{Code, Error, Reason, Result};
pub use graph::Port;
pub use model::{
    AttributeValue, LogLevel, Model, ModelBuilder, ModelData, ModelDataBuilder, OperatorSupport, OperatorUse,
    ProfileTable, ProfileTableBuilder, operators,
};
pub use ndarray;
pub use ops::{CustomCall, CustomKernel, CustomNode};
pub use optimize::{Int8Layer, MissedFusion};
pub use pixels::{Picture, PixelConverter, PixelFormat, PixelMapping};
pub use runtime::{RunOptions, StepTime, Timeline};
pub use tasks::{
    Embedder, EmbedderBuilder, FinishReason, Generation, Generator, GeneratorBuilder, Request, Reranker,
    RerankerBuilder, TextResults, Token,
};
pub use tensor::{Bool, DType, Element, Kind, Map, RawView, Sequence, Tensor, Text, Type, Value};
pub use text::{Decoder, Encoding, Pooling, Tokenizer};

/// The library's version, as `major.minor.patch`.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The instruction set that the kernels use on this machine: `avx512`, `avx2`, `neon` or `scalar`.
pub fn instruction_set() -> &'static str {
    cameo_kernels::Isa::best().name()
}
