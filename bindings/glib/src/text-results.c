#include "private.h"

/**
 * GCameoTextResults:
 *
 * What an embedder or a reranker gives, in the order of the texts.
 */
DEFINE_WRAPPER(TextResults, text_results)

/**
 * gcameo_text_results_get_values:
 *
 * Returns: (transfer full): float32 vectors of shape [texts, width], or scores of shape [texts]
 */
GCameoTensor *gcameo_text_results_get_values(GCameoTextResults *self, GError **error) {
    cameo_tensor *values;
    return CHECK(cameo_text_results_get_values(self->handle, &values)) ? _gcameo_tensor_wrap(values) : NULL;
}

/**
 * gcameo_text_results_get_token_counts:
 * @n_texts: (out):
 *
 * Returns: (array length=n_texts) (element-type gsize) (transfer none): the tokens of each whole text
 */
const gsize *gcameo_text_results_get_token_counts(GCameoTextResults *self, gsize *n_texts) {
    const gsize *counts = NULL;
    *n_texts = 0;
    cameo_delete_error(cameo_text_results_get_token_counts(self->handle, &counts, n_texts));
    return counts;
}

/**
 * gcameo_text_results_get_truncated_counts:
 * @n_texts: (out):
 *
 * Returns: (array length=n_texts) (element-type gsize) (transfer none): how many tokens were cut from each text
 */
const gsize *gcameo_text_results_get_truncated_counts(GCameoTextResults *self, gsize *n_texts) {
    const gsize *counts = NULL;
    *n_texts = 0;
    cameo_delete_error(cameo_text_results_get_truncated_counts(self->handle, &counts, n_texts));
    return counts;
}
