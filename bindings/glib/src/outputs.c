#include "model-private.h"

/**
 * GCameoOutputs:
 *
 * What one run gave, by name. It never changes.
 */
struct _GCameoOutputs {
    GObject parent;
    GPtrArray *names;
    GHashTable *values;
};

G_DEFINE_TYPE(GCameoOutputs, gcameo_outputs, G_TYPE_OBJECT)

static void gcameo_outputs_init(GCameoOutputs *self) {
    self->names = g_ptr_array_new();
    self->values = _gcameo_values_new();
}

static void gcameo_outputs_finalize(GObject *object) {
    GCameoOutputs *self = GCAMEO_OUTPUTS(object);
    g_ptr_array_unref(self->names);
    g_hash_table_unref(self->values);
    G_OBJECT_CLASS(gcameo_outputs_parent_class)->finalize(object);
}

static void gcameo_outputs_class_init(GCameoOutputsClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = gcameo_outputs_finalize;
}

void _gcameo_outputs_add(GCameoOutputs *self, const char *name, cameo_value *handle) {
    char *key = g_strdup(name);
    /* A model may declare an output twice. The table then keeps the first key. */
    if (!g_hash_table_contains(self->values, name)) g_ptr_array_add(self->names, key);
    g_hash_table_insert(self->values, key, _gcameo_value_wrap(handle));
}

/**
 * gcameo_outputs_get_names:
 * @n_names: (out):
 *
 * Returns: (array length=n_names) (transfer none): their names, in the model's order
 */
const char *const *gcameo_outputs_get_names(GCameoOutputs *self, gsize *n_names) {
    *n_names = self->names->len;
    return (const char *const *)self->names->pdata;
}

static gboolean find(GCameoOutputs *self, const char *name, gpointer *value, GError **error) {
    return g_hash_table_lookup_extended(self->values, name, NULL, value) ||
           _gcameo_fail(error, GCAMEO_ERROR_NOT_FOUND, "output_not_found", "the run gave no output \"%s\"", name);
}

/**
 * gcameo_outputs_get_value:
 *
 * Returns: (transfer full) (nullable): an output of any kind; none for an optional without a value
 */
GCameoValue *gcameo_outputs_get_value(GCameoOutputs *self, const char *name, GError **error) {
    gpointer value;
    return find(self, name, &value, error) && value != NULL ? g_object_ref(value) : NULL;
}

/**
 * gcameo_outputs_get_tensor:
 *
 * Returns: (transfer full): an output, which must be a tensor
 */
GCameoTensor *gcameo_outputs_get_tensor(GCameoOutputs *self, const char *name, GError **error) {
    gpointer value;
    if (!find(self, name, &value, error)) return NULL;
    if (GCAMEO_IS_TENSOR(value)) return g_object_ref(value);
    _gcameo_fail(error, GCAMEO_ERROR_INVALID_ARGUMENT, "type_mismatch", "the output \"%s\" is not a tensor", name);
    return NULL;
}
