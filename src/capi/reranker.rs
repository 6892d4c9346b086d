//! Scores passages for a query.

use std::ffi::c_char;

use super::arguments::{Out, array, byte_strings, delete, exclusive, file_path, shared, text};
use super::error::{cameo_error, guard};
use super::run_options::{cameo_run_options, or_default};
use super::text_results::cameo_text_results;
use crate::tasks::{Reranker, RerankerBuilder};

/// A cross-encoder. Threads may share it, and their passages run as the same batches.
pub struct cameo_reranker(Reranker);

/// The options that a reranker is loaded with.
pub struct cameo_reranker_builder(RerankerBuilder);

/// Creates a builder with the default options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_reranker_builder(out: *mut *mut cameo_reranker_builder) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_reranker_builder(RerankerBuilder::default())))
}

/// Sets an option. The folder's files give the defaults.
///
/// - "threads", "precision", "memory_limit", "optimize", "max_length", "overflow": as for an embedder
/// - "activation": "sigmoid" or "identity"; what makes a score of a logit
///
/// Errors: INVALID_ARGUMENT for an unknown key or value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_reranker_builder_set_option(
    builder: *mut cameo_reranker_builder,
    key: *const c_char,
    value: *const c_char,
) -> *mut cameo_error {
    guard(|| exclusive(builder, "builder")?.0.set_option(text(key, "key")?, text(value, "value")?).map(drop))
}

/// Frees a builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_reranker_builder(builder: *mut cameo_reranker_builder) {
    delete(builder);
}

/// Loads the model in a folder, as sentence-transformers, Optimum or transformers.js publish it. `path` may also be
/// one of its ONNX files. `builder` may be NULL, for the default options, and so may `run_options`.
///
/// Errors: NOT_FOUND and INVALID_ARGUMENT name the file, key or option that is missing or damaged; UNIMPLEMENTED
/// for a model of another kind; those of cameo_build_model_with_options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_reranker(
    path: *const c_char,
    builder: *const cameo_reranker_builder,
    run_options: *const cameo_run_options,
    out: *mut *mut cameo_reranker,
) -> *mut cameo_error {
    guard(|| {
        let (out, builder) =
            (Out::new(out, "out")?, builder.as_ref().map(|builder| builder.0.clone()).unwrap_or_default());
        out.give(cameo_reranker(builder.build_with(file_path(path, "path")?, or_default(run_options))?))
    })
}

/// Gets the most tokens that the model sees at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_reranker_get_max_length(
    reranker: *const cameo_reranker,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(reranker, "reranker")?.0.max_length()))
}

/// Scores how well each passage answers the `query_length` bytes at `query`. Higher is better. If `lengths` is NULL,
/// each passage ends in a NUL. `run_options` may be NULL.
///
/// Errors: as for cameo_embed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_rerank(
    reranker: *const cameo_reranker,
    query: *const c_char,
    query_length: usize,
    passages: *const *const c_char,
    lengths: *const usize,
    count: usize,
    run_options: *const cameo_run_options,
    out: *mut *mut cameo_text_results,
) -> *mut cameo_error {
    guard(|| {
        let (out, query) = (Out::new(out, "out")?, array(query.cast::<u8>(), query_length, "query")?);
        let passages = byte_strings(passages, lengths, count, "passages")?;
        out.give(cameo_text_results(shared(reranker, "reranker")?.0.score_with(
            query,
            &passages,
            or_default(run_options),
        )?))
    })
}

/// Frees a reranker.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_reranker(reranker: *mut cameo_reranker) {
    delete(reranker);
}
