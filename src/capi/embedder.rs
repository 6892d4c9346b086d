//! Turns texts into vectors.

use std::ffi::c_char;

use super::arguments::{Out, byte_strings, delete, exclusive, file_path, shared, text};
use super::error::{cameo_error, guard};
use super::run_options::{cameo_run_options, or_default};
use super::text_results::cameo_text_results;
use crate::tasks::{Embedder, EmbedderBuilder};

/// A model that turns texts into vectors. Threads may share it, and their texts run as the same batches.
pub struct cameo_embedder(Embedder);

/// The options that an embedder is loaded with.
pub struct cameo_embedder_builder(EmbedderBuilder);

/// Creates a builder with the default options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_embedder_builder(out: *mut *mut cameo_embedder_builder) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_embedder_builder(EmbedderBuilder::default())))
}

/// Sets an option. The folder's files give the defaults.
///
/// - "threads", "precision", "memory_limit", "optimize": as for cameo_model_builder_set_option
/// - "pooling": "mean", "cls", "lasttoken", "max", "weightedmean" or "mean_sqrt_len_tokens"
/// - "normalize": "true" or "false"; whether each vector gets a length of 1
/// - "query_prompt", "document_prompt": what is put before each text under those prompt names
/// - "max_length": the most tokens that the model sees at once
/// - "overflow": "truncate" (the default), "error" or "windows"; what becomes of a longer text
///
/// Errors: INVALID_ARGUMENT for an unknown key or value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_embedder_builder_set_option(
    builder: *mut cameo_embedder_builder,
    key: *const c_char,
    value: *const c_char,
) -> *mut cameo_error {
    guard(|| exclusive(builder, "builder")?.0.set_option(text(key, "key")?, text(value, "value")?).map(drop))
}

/// Frees a builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_embedder_builder(builder: *mut cameo_embedder_builder) {
    delete(builder);
}

/// Loads the model in a folder, as sentence-transformers, Optimum or transformers.js publish it. `path` may also be
/// one of its ONNX files. `builder` may be NULL, for the default options, and so may `run_options`.
///
/// Errors: NOT_FOUND and INVALID_ARGUMENT name the file, key or option that is missing or damaged; UNIMPLEMENTED
/// for a model of another kind; those of cameo_build_model_with_options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_embedder(
    path: *const c_char,
    builder: *const cameo_embedder_builder,
    run_options: *const cameo_run_options,
    out: *mut *mut cameo_embedder,
) -> *mut cameo_error {
    guard(|| {
        let (out, builder) =
            (Out::new(out, "out")?, builder.as_ref().map(|builder| builder.0.clone()).unwrap_or_default());
        out.give(cameo_embedder(builder.build_with(file_path(path, "path")?, or_default(run_options))?))
    })
}

/// Gets the most tokens that the model sees at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_embedder_get_max_length(
    embedder: *const cameo_embedder,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(embedder, "embedder")?.0.max_length()))
}

/// Gets the length of a vector.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_embedder_get_width(
    embedder: *const cameo_embedder,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(embedder, "embedder")?.0.width()))
}

/// Embeds any number of texts. If `lengths` is NULL, each ends in a NUL. `prompt_name` is "query", "document", one
/// of the folder's, or NULL for its default. `run_options` may be NULL.
///
/// Errors: INVALID_ARGUMENT for an unknown prompt; OUT_OF_RANGE for a text that is too long, if "overflow" is
/// "error"; CANCELLED; DEADLINE_EXCEEDED; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_embed(
    embedder: *const cameo_embedder,
    texts: *const *const c_char,
    lengths: *const usize,
    count: usize,
    prompt_name: *const c_char,
    run_options: *const cameo_run_options,
    out: *mut *mut cameo_text_results,
) -> *mut cameo_error {
    guard(|| {
        let (out, texts) = (Out::new(out, "out")?, byte_strings(texts, lengths, count, "texts")?);
        let prompt_name = (!prompt_name.is_null()).then(|| text(prompt_name, "prompt_name")).transpose()?;
        out.give(cameo_text_results(shared(embedder, "embedder")?.0.embed_with(
            &texts,
            prompt_name,
            or_default(run_options),
        )?))
    })
}

/// Frees an embedder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_embedder(embedder: *mut cameo_embedder) {
    delete(embedder);
}
