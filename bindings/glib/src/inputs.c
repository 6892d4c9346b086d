#include "model-private.h"

/**
 * GCameoInputs:
 *
 * What a run is given, by name. A run takes them as they are at its call, so they can be changed and used again.
 */
DEFINE_CLASS(Inputs, inputs, G_TYPE_OBJECT, g_clear_pointer(&self->values, g_hash_table_unref);
             g_clear_pointer(&self->bound_outputs, g_hash_table_unref); g_clear_object(&self->encoding);
             g_rw_lock_clear(&self->lock))

GCameoInputs *gcameo_inputs_new(void) {
    return g_object_new(GCAMEO_TYPE_INPUTS, NULL);
}

static void drop_value(gpointer value) {
    if (value != NULL) g_object_unref(value);
}

GHashTable *_gcameo_values_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, drop_value);
}

static void add_value(gpointer name, gpointer value, gpointer values) {
    g_hash_table_insert(values, g_strdup(name), value != NULL ? g_object_ref(value) : NULL);
}

/**
 * gcameo_inputs_set:
 * @value: (nullable): none is an optional without a value
 *
 * Sets or replaces an input. The run checks it.
 */
void gcameo_inputs_set(GCameoInputs *self, const char *name, GCameoValue *value) {
    WRITING(self);
    if (self->values == NULL) self->values = _gcameo_values_new();
    add_value((gpointer)name, value, self->values);
}

/**
 * gcameo_inputs_bind_output:
 * @tensor: (nullable): a mutable one, with the output's type and shape; none undoes the binding
 *
 * Has runs write an output into @tensor. The run checks it.
 */
void gcameo_inputs_bind_output(GCameoInputs *self, const char *name, GCameoTensor *tensor) {
    WRITING(self);
    if (self->bound_outputs == NULL) self->bound_outputs = _gcameo_values_new();
    if (tensor != NULL)
        add_value((gpointer)name, tensor, self->bound_outputs);
    else
        g_hash_table_remove(self->bound_outputs, name);
}

/**
 * gcameo_inputs_set_encoding:
 * @encoding: (nullable):
 *
 * Has an encoding give the ids, mask and token types that the model takes, in the type that it takes.
 * An input that is set by name wins.
 */
void gcameo_inputs_set_encoding(GCameoInputs *self, GCameoEncoding *encoding) {
    WRITING(self);
    g_set_object(&self->encoding, encoding);
}

GCameoInputs *_gcameo_inputs_copy(GCameoInputs *self) {
    GCameoInputs *copy = gcameo_inputs_new();
    copy->values = _gcameo_values_new();
    copy->bound_outputs = _gcameo_values_new();
    READING(self);
    if (self->bound_outputs != NULL) g_hash_table_foreach(self->bound_outputs, add_value, copy->bound_outputs);
    if (self->values != NULL) g_hash_table_foreach(self->values, add_value, copy->values);
    g_set_object(&copy->encoding, self->encoding);
    return copy;
}
