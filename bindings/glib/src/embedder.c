#include "private.h"

DECLARE_WRAPPER(Embedder, embedder);

/**
 * GCameoEmbedder:
 *
 * Turns texts into vectors. The texts of concurrent calls run as the same batches.
 */
DEFINE_WRAPPER(Embedder, embedder)
DEFINE_FOLDER_LOADER(Embedder, embedder)

/**
 * gcameo_embedder_new:
 * @path: (type filename): the model's folder, or one of the ONNX files in it
 * @options: (nullable):
 */
GCameoEmbedder *gcameo_embedder_new(const char *path, GCameoEmbedderOptions *options, GError **error) {
    g_auto(GStrv) settings = _gcameo_options_list(options);
    return load(NULL, path, settings, NULL, error);
}

/**
 * gcameo_embedder_load_async:
 * @path: (type filename):
 * @options: (nullable):
 *
 * As gcameo_embedder_new(), on another thread.
 */
void gcameo_embedder_load_async(const char *path, GCameoEmbedderOptions *options, GCancellable *cancellable,
                                GAsyncReadyCallback callback, gpointer user_data) {
    _gcameo_task_load(_gcameo_task_new(NULL, load_tag, cancellable, callback, user_data), load, path, options);
}

/**
 * gcameo_embedder_load_finish:
 *
 * Returns: (transfer full):
 */
GCameoEmbedder *gcameo_embedder_load_finish(GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(NULL, load_tag, result, error);
}

/**
 * gcameo_embedder_get_width:
 *
 * Returns: the length of a vector
 */
gsize gcameo_embedder_get_width(GCameoEmbedder *self) {
    gsize size = 0;
    cameo_delete_error(cameo_embedder_get_width(self->handle, &size));
    return size;
}

/**
 * gcameo_embedder_get_max_length:
 *
 * Returns: the most tokens of a text that the model sees at once
 */
gsize gcameo_embedder_get_max_length(GCameoEmbedder *self) {
    gsize size = 0;
    cameo_delete_error(cameo_embedder_get_max_length(self->handle, &size));
    return size;
}

static const char embed_tag[] = "gcameo_embedder_embed_async";

static gpointer embed(gpointer self, const char *prompt_name, GStrv texts, const cameo_run_options *stop,
                      GError **error) {
    NEW(TextResults, text_results, results);
    cameo_error *failure = cameo_embed(GCAMEO_EMBEDDER(self)->handle, (const char *const *)texts, NULL,
                                       texts != NULL ? g_strv_length(texts) : 0, prompt_name, stop, &results->handle);
    return CHECK(failure) ? g_steal_pointer(&results) : NULL;
}

/**
 * gcameo_embedder_embed:
 * @texts: (array zero-terminated=1):
 * @prompt_name: (nullable): "query", "document" or one of the folder's
 *
 * Returns: (transfer full): a vector for each text
 */
GCameoTextResults *gcameo_embedder_embed(GCameoEmbedder *self, const char *const *texts, const char *prompt_name,
                                         GCancellable *cancellable, GError **error) {
    return _gcameo_run_cancellable(self, embed, prompt_name, texts, cancellable, error);
}

/**
 * gcameo_embedder_embed_async:
 * @texts: (array zero-terminated=1):
 * @prompt_name: (nullable): "query", "document" or one of the folder's
 *
 * As gcameo_embedder_embed(), on another thread.
 */
void gcameo_embedder_embed_async(GCameoEmbedder *self, const char *const *texts, const char *prompt_name,
                                 GCancellable *cancellable, GAsyncReadyCallback callback, gpointer user_data) {
    _gcameo_task_run(_gcameo_task_new(self, embed_tag, cancellable, callback, user_data), embed, prompt_name, texts);
}

/**
 * gcameo_embedder_embed_finish:
 *
 * Returns: (transfer full):
 */
GCameoTextResults *gcameo_embedder_embed_finish(GCameoEmbedder *self, GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(self, embed_tag, result, error);
}
