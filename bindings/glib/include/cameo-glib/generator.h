/* Text generation and chat. */
#pragma once

#include <cameo-glib/value.h>

G_BEGIN_DECLS

/**
 * GCameoFinishReason:
 *
 * Why a generation has ended: by the model or the grammar, by a stop token or string, or at a limit.
 */
typedef enum {
    GCAMEO_FINISH_REASON_NONE,
    GCAMEO_FINISH_REASON_END,
    GCAMEO_FINISH_REASON_STOP,
    GCAMEO_FINISH_REASON_LENGTH,
} GCameoFinishReason;

#define GCAMEO_TYPE_GENERATOR_OPTIONS (gcameo_generator_options_get_type())
G_DECLARE_FINAL_TYPE(GCameoGeneratorOptions, gcameo_generator_options, GCAMEO, GENERATOR_OPTIONS, GCameoOptions)

GCameoGeneratorOptions *gcameo_generator_options_new(void);

#define GCAMEO_TYPE_GENERATOR (gcameo_generator_get_type())
G_DECLARE_FINAL_TYPE(GCameoGenerator, gcameo_generator, GCAMEO, GENERATOR, GObject)

GCameoGenerator *gcameo_generator_new(const char *path, GCameoGeneratorOptions *options, GError **error);
void gcameo_generator_load_async(const char *path, GCameoGeneratorOptions *options, GCancellable *cancellable,
                                 GAsyncReadyCallback callback, gpointer user_data);
GCameoGenerator *gcameo_generator_load_finish(GAsyncResult *result, GError **error);
gsize gcameo_generator_get_context_length(GCameoGenerator *self);

#define GCAMEO_TYPE_REQUEST (gcameo_request_get_type())
G_DECLARE_FINAL_TYPE(GCameoRequest, gcameo_request, GCAMEO, REQUEST, GObject)

GCameoRequest *gcameo_request_new(GCameoGenerator *generator, GError **error);
gboolean gcameo_request_set_text(GCameoRequest *self, const char *text, GError **error);
gboolean gcameo_request_set_ids(GCameoRequest *self, const gint64 *ids, gsize n_ids, GError **error);
gboolean gcameo_request_add_message(GCameoRequest *self, const char *role, const char *content, GError **error);
gboolean gcameo_request_set_messages(GCameoRequest *self, const char *json, GError **error);
gboolean gcameo_request_set_option(GCameoRequest *self, const char *key, const char *value, GError **error);

#define GCAMEO_TYPE_GENERATION (gcameo_generation_get_type())
G_DECLARE_FINAL_TYPE(GCameoGeneration, gcameo_generation, GCAMEO, GENERATION, GObject)

GCameoTensor *gcameo_generator_encode(GCameoGenerator *self, GCameoRequest *request, GError **error);
GCameoGeneration *gcameo_generator_generate(GCameoGenerator *self, GCameoRequest *request, GError **error);
char *gcameo_generation_run(GCameoGeneration *self, GCancellable *cancellable, GError **error);
void gcameo_generation_run_async(GCameoGeneration *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                                 gpointer user_data);
char *gcameo_generation_run_finish(GCameoGeneration *self, GAsyncResult *result, GError **error);
GCameoFinishReason gcameo_generation_get_finish_reason(GCameoGeneration *self);
gsize gcameo_generation_get_prompt_length(GCameoGeneration *self);

G_END_DECLS
