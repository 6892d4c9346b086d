#include "model-private.h"

/**
 * GCameoModelBuilder:
 *
 * A model's options and states. It can build any number of models.
 */
struct _GCameoModelBuilder {
    GObject parent;
    cameo_model_builder *handle;
    GRWLock lock;
    GCameoModelData *data;
    GHashTable *states;
};

DEFINE_CLASS(ModelBuilder, model_builder, G_TYPE_OBJECT, cameo_delete_model_builder(self->handle);
             g_rw_lock_clear(&self->lock); g_clear_object(&self->data);
             g_clear_pointer(&self->states, g_hash_table_unref))

static const char build_tag[] = "gcameo_model_builder_build_async";

static GHashTable *new_names(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void add_names(gpointer input, gpointer output, gpointer names) {
    g_hash_table_insert(names, g_strdup(input), g_strdup(output));
}

/* GLib prints these only if G_MESSAGES_DEBUG asks for them. Its warnings are for bugs, and may be fatal. */
static void forward_log(G_GNUC_UNUSED void *context, cameo_log_level level, const char *message) {
    g_log("Cameo", level >= CAMEO_LOG_WARNING ? G_LOG_LEVEL_INFO : G_LOG_LEVEL_DEBUG, "%s", message);
}

GCameoModelBuilder *_gcameo_model_builder_new(GCameoModelData *data, GCameoProfileTable *table, GStrv settings,
                                              GError **error) {
    g_autoptr(GCameoProfileTable) declared = NULL;
    if (table == NULL && (table = declared = gcameo_profile_table_new(data, error)) == NULL) return NULL;
    NEW(ModelBuilder, model_builder, self);
    if (!CHECK(cameo_make_model_builder(table->handle, &self->handle))) return NULL;
    if (!CHECK(cameo_model_builder_set_log_callback(self->handle, forward_log, NULL, NULL))) return NULL;
    for (; *settings != NULL; settings += 2)
        if (!CHECK(cameo_model_builder_set_option(self->handle, settings[0], settings[1]))) return NULL;
    g_set_object(&self->data, data);
    self->states = new_names();
    return g_steal_pointer(&self);
}

/**
 * gcameo_model_builder_new:
 * @table: (nullable): one that was built from @data; none takes the inputs and outputs that it declares
 * @options: (nullable):
 */
GCameoModelBuilder *gcameo_model_builder_new(GCameoModelData *data, GCameoProfileTable *table,
                                             GCameoModelOptions *options, GError **error) {
    g_auto(GStrv) settings = _gcameo_options_list(options);
    return _gcameo_model_builder_new(data, table, settings, error);
}

/**
 * gcameo_model_builder_add_state:
 * @initial: (nullable): none means zeros, and needs an input of a fixed shape
 *
 * Adds a state, which has the input's name: each successful run leaves @output as the next run's @input.
 */
gboolean gcameo_model_builder_add_state(GCameoModelBuilder *self, const char *input, const char *output,
                                        GCameoTensor *initial, GError **error) {
    WRITING(self);
    if (!CHECK(cameo_model_builder_add_state(self->handle, input, output, HANDLE(initial)))) return FALSE;
    add_names((gpointer)input, (gpointer)output, self->states);
    return TRUE;
}

GCameoModel *_gcameo_model_builder_build(GCameoModelBuilder *self, const cameo_run_options *stop, GError **error) {
    READING(self);
    cameo_model *handle;
    if (!CHECK(cameo_build_model_with_options(self->handle, HANDLE(self->data), stop, &handle))) return NULL;
    g_autoptr(GHashTable) states = new_names();
    g_hash_table_foreach(self->states, add_names, states);
    return _gcameo_model_wrap(handle, gcameo_model_data_get_metadata(self->data), states, error);
}

/**
 * gcameo_model_builder_build:
 *
 * Optimizes the graph, and reads and packs the weights.
 *
 * Returns: (transfer full):
 */
GCameoModel *gcameo_model_builder_build(GCameoModelBuilder *self, GError **error) {
    return _gcameo_model_builder_build(self, NULL, error);
}

static gpointer build(gpointer self, G_GNUC_UNUSED const char *path, G_GNUC_UNUSED GStrv settings,
                      const cameo_run_options *stop, GError **error) {
    return _gcameo_model_builder_build(self, stop, error);
}

/**
 * gcameo_model_builder_build_async:
 *
 * As gcameo_model_builder_build(), on another thread. A state that is added meanwhile may become part of the model.
 */
void gcameo_model_builder_build_async(GCameoModelBuilder *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                                      gpointer user_data) {
    _gcameo_task_load(_gcameo_task_new(self, build_tag, cancellable, callback, user_data), build, NULL, NULL);
}

/**
 * gcameo_model_builder_build_finish:
 *
 * Returns: (transfer full):
 */
GCameoModel *gcameo_model_builder_build_finish(GCameoModelBuilder *self, GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(self, build_tag, result, error);
}
