//! The C API, with one file for each handle type. The doc comments are copied into the generated header.
//!
//! Every export is unsafe for the same reason: its pointers must meet the header's rules. `arguments` turns
//! them into references, and `error::guard` stops panics from unwinding into C.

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

mod context;
mod decoder;

mod pooling;

mod generator;

mod generation;

mod text_results;

mod embedder;

mod reranker;

mod api;
