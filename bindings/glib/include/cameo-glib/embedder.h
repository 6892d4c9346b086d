/* Embedding and reranking. */
#pragma once

#include <cameo-glib/value.h>

G_BEGIN_DECLS

/**
 * GCameoOverflow:
 *
 * What becomes of a text that is longer than the model takes.
 */
typedef enum {
    GCAMEO_OVERFLOW_TRUNCATE,
    GCAMEO_OVERFLOW_ERROR,
    GCAMEO_OVERFLOW_WINDOWS,
} GCameoOverflow;

#define GCAMEO_TYPE_TEXT_RESULTS (gcameo_text_results_get_type())
G_DECLARE_FINAL_TYPE(GCameoTextResults, gcameo_text_results, GCAMEO, TEXT_RESULTS, GObject)

GCameoTensor *gcameo_text_results_get_values(GCameoTextResults *self, GError **error);
const gsize *gcameo_text_results_get_token_counts(GCameoTextResults *self, gsize *n_texts);
const gsize *gcameo_text_results_get_truncated_counts(GCameoTextResults *self, gsize *n_texts);

#define GCAMEO_TYPE_EMBEDDER_OPTIONS (gcameo_embedder_options_get_type())
G_DECLARE_FINAL_TYPE(GCameoEmbedderOptions, gcameo_embedder_options, GCAMEO, EMBEDDER_OPTIONS, GCameoOptions)

GCameoEmbedderOptions *gcameo_embedder_options_new(void);

#define GCAMEO_TYPE_EMBEDDER (gcameo_embedder_get_type())
G_DECLARE_FINAL_TYPE(GCameoEmbedder, gcameo_embedder, GCAMEO, EMBEDDER, GObject)

GCameoEmbedder *gcameo_embedder_new(const char *path, GCameoEmbedderOptions *options, GError **error);
void gcameo_embedder_load_async(const char *path, GCameoEmbedderOptions *options, GCancellable *cancellable,
                                GAsyncReadyCallback callback, gpointer user_data);
GCameoEmbedder *gcameo_embedder_load_finish(GAsyncResult *result, GError **error);
gsize gcameo_embedder_get_width(GCameoEmbedder *self);
gsize gcameo_embedder_get_max_length(GCameoEmbedder *self);
GCameoTextResults *gcameo_embedder_embed(GCameoEmbedder *self, const char *const *texts, const char *prompt_name,
                                         GCancellable *cancellable, GError **error);
void gcameo_embedder_embed_async(GCameoEmbedder *self, const char *const *texts, const char *prompt_name,
                                 GCancellable *cancellable, GAsyncReadyCallback callback, gpointer user_data);
GCameoTextResults *gcameo_embedder_embed_finish(GCameoEmbedder *self, GAsyncResult *result, GError **error);

#define GCAMEO_TYPE_RERANKER_OPTIONS (gcameo_reranker_options_get_type())
G_DECLARE_FINAL_TYPE(GCameoRerankerOptions, gcameo_reranker_options, GCAMEO, RERANKER_OPTIONS, GCameoOptions)

GCameoRerankerOptions *gcameo_reranker_options_new(void);

#define GCAMEO_TYPE_RERANKER (gcameo_reranker_get_type())
G_DECLARE_FINAL_TYPE(GCameoReranker, gcameo_reranker, GCAMEO, RERANKER, GObject)

GCameoReranker *gcameo_reranker_new(const char *path, GCameoRerankerOptions *options, GError **error);
void gcameo_reranker_load_async(const char *path, GCameoRerankerOptions *options, GCancellable *cancellable,
                                GAsyncReadyCallback callback, gpointer user_data);
GCameoReranker *gcameo_reranker_load_finish(GAsyncResult *result, GError **error);
gsize gcameo_reranker_get_max_length(GCameoReranker *self);
GCameoTextResults *gcameo_reranker_score(GCameoReranker *self, const char *query, const char *const *passages,
                                         GCancellable *cancellable, GError **error);
void gcameo_reranker_score_async(GCameoReranker *self, const char *query, const char *const *passages,
                                 GCancellable *cancellable, GAsyncReadyCallback callback, gpointer user_data);
GCameoTextResults *gcameo_reranker_score_finish(GCameoReranker *self, GAsyncResult *result, GError **error);

G_END_DECLS
