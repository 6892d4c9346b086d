//! The `extern "C"` functions, a file for each handle. Their doc comments become the header's.
//!
//! Every export is unsafe for one reason: its pointers must be as the header says. `arguments`
//! turns them into references, and `error::guard` keeps panics in.

#![allow(non_camel_case_types, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

mod arguments;

mod error;

#[expect(dead_code, reason = "the constants are for the header")]
mod dtype;

mod library;

mod tensor;

mod view;

mod value;

mod port;

mod model_data;

mod model_data_builder;

mod profile_table;

mod node;

mod operator;

mod model_builder;

mod log;

mod run_options;

mod model;

mod timeline;

mod pixel_converter;

mod tokenizer;

mod encoding;

mod decoder;

mod pooling;

mod api;
