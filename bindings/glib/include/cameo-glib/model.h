/* Models that are ready to run. */
#pragma once

#include <cameo-glib/model-data.h>
#include <cameo-glib/text.h>

G_BEGIN_DECLS

/**
 * GCameoBackend:
 *
 * What runs a model: Cameo's own engine, tract for a second opinion, or an NVIDIA GPU (experimental).
 */
typedef enum {
    GCAMEO_BACKEND_CPU,
    GCAMEO_BACKEND_TRACT,
    GCAMEO_BACKEND_CUDA,
} GCameoBackend;

gboolean gcameo_check_backend(GCameoBackend backend, GError **error);

/**
 * GCameoPrecision:
 *
 * The type in which weights are multiplied.
 */
typedef enum {
    GCAMEO_PRECISION_F32,
    GCAMEO_PRECISION_BF16,
    GCAMEO_PRECISION_INT8,
} GCameoPrecision;

#define GCAMEO_TYPE_MODEL_OPTIONS (gcameo_model_options_get_type())
G_DECLARE_FINAL_TYPE(GCameoModelOptions, gcameo_model_options, GCAMEO, MODEL_OPTIONS, GCameoOptions)

GCameoModelOptions *gcameo_model_options_new(void);

#define GCAMEO_TYPE_INPUTS (gcameo_inputs_get_type())
G_DECLARE_FINAL_TYPE(GCameoInputs, gcameo_inputs, GCAMEO, INPUTS, GObject)

GCameoInputs *gcameo_inputs_new(void);
void gcameo_inputs_set(GCameoInputs *self, const char *name, GCameoValue *value);
void gcameo_inputs_bind_output(GCameoInputs *self, const char *name, GCameoTensor *tensor);
void gcameo_inputs_set_encoding(GCameoInputs *self, GCameoEncoding *encoding);

#define GCAMEO_TYPE_OUTPUTS (gcameo_outputs_get_type())
G_DECLARE_FINAL_TYPE(GCameoOutputs, gcameo_outputs, GCAMEO, OUTPUTS, GObject)

const char *const *gcameo_outputs_get_names(GCameoOutputs *self, gsize *n_names);
GCameoValue *gcameo_outputs_get_value(GCameoOutputs *self, const char *name, GError **error);
GCameoTensor *gcameo_outputs_get_tensor(GCameoOutputs *self, const char *name, GError **error);

#define GCAMEO_TYPE_MODEL (gcameo_model_get_type())
G_DECLARE_FINAL_TYPE(GCameoModel, gcameo_model, GCAMEO, MODEL, GObject)

GCameoModel *gcameo_model_new(const char *path, GCameoModelOptions *options, GError **error);
void gcameo_model_load_async(const char *path, GCameoModelOptions *options, GCancellable *cancellable,
                             GAsyncReadyCallback callback, gpointer user_data);
GCameoModel *gcameo_model_load_finish(GAsyncResult *result, GError **error);
GCameoModel *gcameo_model_clone(GCameoModel *self, GError **error);
GList *gcameo_model_get_inputs(GCameoModel *self);
GList *gcameo_model_get_outputs(GCameoModel *self);
GHashTable *gcameo_model_get_metadata(GCameoModel *self);
GCameoTensor *gcameo_model_get_state(GCameoModel *self, const char *name, GError **error);
gboolean gcameo_model_truncate_state(GCameoModel *self, const char *name, int axis, gsize length, GError **error);
gboolean gcameo_model_reset_state(GCameoModel *self, GError **error);
GCameoOutputs *gcameo_model_run(GCameoModel *self, GCameoInputs *inputs, GCancellable *cancellable, GError **error);
void gcameo_model_run_async(GCameoModel *self, GCameoInputs *inputs, GCancellable *cancellable,
                            GAsyncReadyCallback callback, gpointer user_data);
GCameoOutputs *gcameo_model_run_finish(GCameoModel *self, GAsyncResult *result, GError **error);

#define GCAMEO_TYPE_MODEL_BUILDER (gcameo_model_builder_get_type())
G_DECLARE_FINAL_TYPE(GCameoModelBuilder, gcameo_model_builder, GCAMEO, MODEL_BUILDER, GObject)

GCameoModelBuilder *gcameo_model_builder_new(GCameoModelData *data, GCameoProfileTable *table,
                                             GCameoModelOptions *options, GError **error);
gboolean gcameo_model_builder_add_state(GCameoModelBuilder *self, const char *input, const char *output,
                                        GCameoTensor *initial, GError **error);
GCameoModel *gcameo_model_builder_build(GCameoModelBuilder *self, GError **error);
void gcameo_model_builder_build_async(GCameoModelBuilder *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                                      gpointer user_data);
GCameoModel *gcameo_model_builder_build_finish(GCameoModelBuilder *self, GAsyncResult *result, GError **error);

G_END_DECLS
