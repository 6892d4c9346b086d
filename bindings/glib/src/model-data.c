#include "private.h"

/**
 * GCameoModelData:
 *
 * A model's graph and weights. It can be asked about even where Cameo cannot run it.
 */
DEFINE_CLASS(ModelData, model_data, G_TYPE_OBJECT, cameo_delete_model_data(self->handle);
             g_clear_pointer(&self->metadata, g_hash_table_unref))

static const char load_tag[] = "gcameo_model_data_load_async";

GCameoModelData *_gcameo_model_data_new(const char *path, const cameo_run_options *stop, GError **error) {
    NEW(ModelData, model_data, self);
    if (!CHECK(cameo_make_model_data_from_onnx_with_options(path, stop, &self->handle))) return NULL;
    return g_steal_pointer(&self);
}

/**
 * gcameo_model_data_new:
 * @path: (type filename):
 *
 * Reads an ONNX file. It stays open, and its large weights are read each time a model is built.
 */
GCameoModelData *gcameo_model_data_new(const char *path, GError **error) {
    return _gcameo_model_data_new(path, NULL, error);
}

static gpointer load(G_GNUC_UNUSED gpointer source, const char *path, G_GNUC_UNUSED GStrv settings,
                     const cameo_run_options *stop, GError **error) {
    return _gcameo_model_data_new(path, stop, error);
}

/**
 * gcameo_model_data_load_async:
 * @path: (type filename):
 *
 * As gcameo_model_data_new(), on another thread.
 */
void gcameo_model_data_load_async(const char *path, GCancellable *cancellable, GAsyncReadyCallback callback,
                                  gpointer user_data) {
    _gcameo_task_load(_gcameo_task_new(NULL, load_tag, cancellable, callback, user_data), load, path, NULL);
}

/**
 * gcameo_model_data_load_finish:
 *
 * Returns: (transfer full):
 */
GCameoModelData *gcameo_model_data_load_finish(GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(NULL, load_tag, result, error);
}

/**
 * gcameo_model_data_new_from_bytes:
 * @folder: (type filename) (nullable): where its external data lies, if it has any
 *
 * Reads an ONNX model from memory, such as a #GResource.
 */
GCameoModelData *gcameo_model_data_new_from_bytes(GBytes *bytes, const char *folder, GError **error) {
    gsize size;
    gconstpointer data = g_bytes_get_data(bytes, &size);
    NEW(ModelData, model_data, self);
    if (!CHECK(cameo_make_model_data_from_onnx_bytes(data, size, folder, &self->handle))) return NULL;
    return g_steal_pointer(&self);
}

static GList *list_ports(GCameoModelData *self,
                         cameo_error *(*get)(const cameo_model_data *, size_t, const cameo_port **)) {
    GList *ports = NULL;
    const cameo_port *port;
    for (gsize i = 0; _gcameo_check(get(self->handle, i, &port), NULL); i++)
        ports = g_list_prepend(ports, _gcameo_port_wrap(port, self));
    return g_list_reverse(ports);
}

/**
 * gcameo_model_data_get_inputs:
 *
 * Returns: (element-type GCameoPort) (transfer full): the inputs that it declares, but for those with an initializer
 */
GList *gcameo_model_data_get_inputs(GCameoModelData *self) {
    return list_ports(self, cameo_model_data_get_input_port);
}

/**
 * gcameo_model_data_get_overridable_inputs:
 *
 * Returns: (element-type GCameoPort) (transfer full): the inputs that have an initializer; each is a constant, unless
 *   it is given a profile
 */
GList *gcameo_model_data_get_overridable_inputs(GCameoModelData *self) {
    return list_ports(self, cameo_model_data_get_overridable_input_port);
}

/**
 * gcameo_model_data_get_outputs:
 *
 * Returns: (element-type GCameoPort) (transfer full): the outputs that it declares
 */
GList *gcameo_model_data_get_outputs(GCameoModelData *self) {
    return list_ports(self, cameo_model_data_get_output_port);
}

/**
 * gcameo_model_data_get_metadata:
 *
 * Returns: (element-type utf8 utf8) (transfer none): the model's own entries, and those of the file's header, such
 *   as "onnx.producer_name"
 */
GHashTable *gcameo_model_data_get_metadata(GCameoModelData *self) {
    if (g_once_init_enter(&self->metadata)) {
        GHashTable *metadata = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        const char *key, *value;
        for (gsize i = 0; _gcameo_check(cameo_model_data_get_metadata(self->handle, i, &key, &value), NULL); i++)
            g_hash_table_insert(metadata, g_strdup(key), g_strdup(value));
        g_once_init_leave(&self->metadata, metadata);
    }
    return self->metadata;
}
