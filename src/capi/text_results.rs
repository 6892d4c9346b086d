//! Reads the vectors or scores of texts.

use super::arguments::{Out, delete, shared, write_array};
use super::error::{cameo_error, guard};
use super::tensor::cameo_tensor;
use crate::tasks::TextResults;

/// What cameo_embed and cameo_rerank give, in the order of the texts.
pub struct cameo_text_results(pub(super) TextResults);

/// Gets float32 vectors of [texts, width], or scores of [texts]. The tensor may outlive the results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_text_results_get_values(
    results: *const cameo_text_results,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(shared(results, "results")?.0.values.clone().into()))
}

/// Gets the number of tokens in each whole text, with its prompt or query and its special tokens.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_text_results_get_token_counts(
    results: *const cameo_text_results,
    counts: *mut *const usize,
    count: *mut usize,
) -> *mut cameo_error {
    guard(|| write_array(&shared(results, "results")?.0.token_counts, (counts, "counts"), (count, "count")))
}

/// Gets how many tokens were cut from each text, because it is longer than the model takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_text_results_get_truncated_counts(
    results: *const cameo_text_results,
    counts: *mut *const usize,
    count: *mut usize,
) -> *mut cameo_error {
    guard(|| write_array(&shared(results, "results")?.0.truncated_counts, (counts, "counts"), (count, "count")))
}

/// Frees results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_text_results(results: *mut cameo_text_results) {
    delete(results);
}
