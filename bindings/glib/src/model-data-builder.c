#include "private.h"

/**
 * GCameoModelDataBuilder:
 *
 * A graph that is being put together, in any order. It copies all that it is given.
 */
struct _GCameoModelDataBuilder {
    GObject parent;
    cameo_model_data_builder *handle;
};

DEFINE_CLASS(ModelDataBuilder, model_data_builder, G_TYPE_OBJECT, cameo_delete_model_data_builder(self->handle))

/* One lock serves all builders, since adding a subgraph uses two. */
static GMutex lock;

static gboolean unlock(gboolean result) {
    g_mutex_unlock(&lock);
    return result;
}

#define CHECK_LOCKED(call) (g_mutex_lock(&lock), unlock(CHECK(call)))

/**
 * gcameo_model_data_builder_new:
 *
 * Makes an empty graph, whose standard operators have the meaning that they had at @opset.
 */
GCameoModelDataBuilder *gcameo_model_data_builder_new(gint64 opset, GError **error) {
    NEW(ModelDataBuilder, model_data_builder, self);
    return CHECK(cameo_make_model_data_builder(opset, &self->handle)) ? g_steal_pointer(&self) : NULL;
}

/**
 * gcameo_model_data_builder_set_opset:
 *
 * Sets the version of a domain's operators, which is otherwise 1.
 */
gboolean gcameo_model_data_builder_set_opset(GCameoModelDataBuilder *self, const char *domain, gint64 opset,
                                             GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_set_opset(self->handle, domain, opset));
}

/**
 * gcameo_model_data_builder_add_input:
 * @shape: (array length=n_dimensions): with -1 for what varies from run to run
 *
 * Declares the next input.
 */
gboolean gcameo_model_data_builder_add_input(GCameoModelDataBuilder *self, const char *name, GCameoDataType value_type,
                                             const gint64 *shape, gsize n_dimensions, GError **error) {
    return CHECK_LOCKED(
        cameo_model_data_builder_add_input(self->handle, name, (cameo_dtype)value_type, shape, n_dimensions));
}

/**
 * gcameo_model_data_builder_add_output:
 *
 * Declares the next output, whose type and shape are inferred.
 */
gboolean gcameo_model_data_builder_add_output(GCameoModelDataBuilder *self, const char *name, GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_output(self->handle, name));
}

/**
 * gcameo_model_data_builder_add_parameter:
 *
 * Adds a constant, such as a layer's weights.
 */
gboolean gcameo_model_data_builder_add_parameter(GCameoModelDataBuilder *self, const char *name, GCameoTensor *tensor,
                                                 GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_parameter(self->handle, name, HANDLE(tensor)));
}

/**
 * gcameo_model_data_builder_add_node:
 * @domain: "" for the standard's
 * @inputs: (array length=n_inputs): their names, with "" for one that is left out
 * @outputs: (array length=n_outputs): likewise
 *
 * Adds a node.
 */
gboolean gcameo_model_data_builder_add_node(GCameoModelDataBuilder *self, const char *domain, const char *op_type,
                                            const char *const *inputs, gsize n_inputs, const char *const *outputs,
                                            gsize n_outputs, GError **error) {
    return CHECK_LOCKED(
        cameo_model_data_builder_add_node(self->handle, domain, op_type, inputs, n_inputs, outputs, n_outputs));
}

/**
 * gcameo_model_data_builder_add_attribute_int:
 *
 * Gives an integer to the node that was added last.
 */
gboolean gcameo_model_data_builder_add_attribute_int(GCameoModelDataBuilder *self, const char *name, gint64 value,
                                                     GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_attribute_int(self->handle, name, value));
}

/**
 * gcameo_model_data_builder_add_attribute_float:
 *
 * Gives a float to the node that was added last.
 */
gboolean gcameo_model_data_builder_add_attribute_float(GCameoModelDataBuilder *self, const char *name, float value,
                                                       GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_attribute_float(self->handle, name, value));
}

/**
 * gcameo_model_data_builder_add_attribute_string:
 *
 * Gives a string to the node that was added last.
 */
gboolean gcameo_model_data_builder_add_attribute_string(GCameoModelDataBuilder *self, const char *name,
                                                        const char *value, GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_attribute_string(self->handle, name, value));
}

/**
 * gcameo_model_data_builder_add_attribute_ints:
 * @values: (array length=n_values):
 *
 * Gives a list of integers to the node that was added last.
 */
gboolean gcameo_model_data_builder_add_attribute_ints(GCameoModelDataBuilder *self, const char *name,
                                                      const gint64 *values, gsize n_values, GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_attribute_ints(self->handle, name, values, n_values));
}

/**
 * gcameo_model_data_builder_add_attribute_floats:
 * @values: (array length=n_values):
 *
 * Gives a list of floats to the node that was added last.
 */
gboolean gcameo_model_data_builder_add_attribute_floats(GCameoModelDataBuilder *self, const char *name,
                                                        const float *values, gsize n_values, GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_attribute_floats(self->handle, name, values, n_values));
}

/**
 * gcameo_model_data_builder_add_attribute_strings:
 * @values: (array length=n_values):
 *
 * Gives a list of strings to the node that was added last.
 */
gboolean gcameo_model_data_builder_add_attribute_strings(GCameoModelDataBuilder *self, const char *name,
                                                         const char *const *values, gsize n_values, GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_attribute_strings(self->handle, name, values, n_values));
}

/**
 * gcameo_model_data_builder_add_attribute_tensor:
 *
 * Gives a tensor to the node that was added last.
 */
gboolean gcameo_model_data_builder_add_attribute_tensor(GCameoModelDataBuilder *self, const char *name,
                                                        GCameoTensor *tensor, GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_attribute_tensor(self->handle, name, HANDLE(tensor)));
}

/**
 * gcameo_model_data_builder_add_attribute_graph:
 *
 * Gives a subgraph, which may read the variables around it, to the node that was added last.
 */
gboolean gcameo_model_data_builder_add_attribute_graph(GCameoModelDataBuilder *self, const char *name,
                                                       GCameoModelDataBuilder *graph, GError **error) {
    return CHECK_LOCKED(cameo_model_data_builder_add_attribute_graph(self->handle, name, HANDLE(graph)));
}

/**
 * gcameo_model_data_builder_build:
 *
 * Returns: (transfer full): the graph as it stands. Its nodes are checked when a profile table is built.
 */
GCameoModelData *gcameo_model_data_builder_build(GCameoModelDataBuilder *self, GError **error) {
    NEW(ModelData, model_data, data);
    return CHECK_LOCKED(cameo_build_model_data(self->handle, &data->handle)) ? g_steal_pointer(&data) : NULL;
}
