#include "private.h"

DECLARE_WRAPPER(Reranker, reranker);

/**
 * GCameoReranker:
 *
 * A cross-encoder. The passages of concurrent calls run as the same batches.
 */
DEFINE_WRAPPER(Reranker, reranker)
DEFINE_FOLDER_LOADER(Reranker, reranker)

/**
 * gcameo_reranker_new:
 * @path: (type filename): the model's folder, or one of the ONNX files in it
 * @options: (nullable):
 */
GCameoReranker *gcameo_reranker_new(const char *path, GCameoRerankerOptions *options, GError **error) {
    g_auto(GStrv) settings = _gcameo_options_list(options);
    return load(NULL, path, settings, NULL, error);
}

/**
 * gcameo_reranker_load_async:
 * @path: (type filename):
 * @options: (nullable):
 *
 * As gcameo_reranker_new(), on another thread.
 */
void gcameo_reranker_load_async(const char *path, GCameoRerankerOptions *options, GCancellable *cancellable,
                                GAsyncReadyCallback callback, gpointer user_data) {
    _gcameo_task_load(_gcameo_task_new(NULL, load_tag, cancellable, callback, user_data), load, path, options);
}

/**
 * gcameo_reranker_load_finish:
 *
 * Returns: (transfer full):
 */
GCameoReranker *gcameo_reranker_load_finish(GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(NULL, load_tag, result, error);
}

/**
 * gcameo_reranker_get_max_length:
 *
 * Returns: the most tokens of a query and a passage that the model sees at once
 */
gsize gcameo_reranker_get_max_length(GCameoReranker *self) {
    gsize size = 0;
    cameo_delete_error(cameo_reranker_get_max_length(self->handle, &size));
    return size;
}

static const char score_tag[] = "gcameo_reranker_score_async";

static gpointer score(gpointer self, const char *query, GStrv passages, const cameo_run_options *stop, GError **error) {
    NEW(TextResults, text_results, results);
    cameo_error *failure =
        cameo_rerank(GCAMEO_RERANKER(self)->handle, query, strlen(query), (const char *const *)passages, NULL,
                     passages != NULL ? g_strv_length(passages) : 0, stop, &results->handle);
    return CHECK(failure) ? g_steal_pointer(&results) : NULL;
}

/**
 * gcameo_reranker_score:
 * @passages: (array zero-terminated=1):
 *
 * Returns: (transfer full): a score for each passage; higher is better
 */
GCameoTextResults *gcameo_reranker_score(GCameoReranker *self, const char *query, const char *const *passages,
                                         GCancellable *cancellable, GError **error) {
    return _gcameo_run_cancellable(self, score, query, passages, cancellable, error);
}

/**
 * gcameo_reranker_score_async:
 * @passages: (array zero-terminated=1):
 *
 * As gcameo_reranker_score(), on another thread.
 */
void gcameo_reranker_score_async(GCameoReranker *self, const char *query, const char *const *passages,
                                 GCancellable *cancellable, GAsyncReadyCallback callback, gpointer user_data) {
    _gcameo_task_run(_gcameo_task_new(self, score_tag, cancellable, callback, user_data), score, query, passages);
}

/**
 * gcameo_reranker_score_finish:
 *
 * Returns: (transfer full):
 */
GCameoTextResults *gcameo_reranker_score_finish(GCameoReranker *self, GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(self, score_tag, result, error);
}
