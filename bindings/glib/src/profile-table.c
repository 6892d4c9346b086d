#include "private.h"

/**
 * GCameoProfileTable:
 *
 * The type and shape of each variable that the chosen outputs need.
 */
DEFINE_WRAPPER(ProfileTable, profile_table)

GCameoProfileTable *_gcameo_profile_table_new(GCameoModelData *data, const cameo_run_options *stop, GError **error) {
    NEW(ProfileTable, profile_table, self);
    if (!CHECK(cameo_build_profile_table_with_options(NULL, HANDLE(data), stop, &self->handle))) return NULL;
    return g_steal_pointer(&self);
}

/**
 * gcameo_profile_table_new:
 *
 * Checks a graph, with the inputs and outputs that it declares. A #GCameoProfileTableBuilder chooses others.
 */
GCameoProfileTable *gcameo_profile_table_new(GCameoModelData *data, GError **error) {
    return _gcameo_profile_table_new(data, NULL, error);
}

/**
 * gcameo_profile_table_get_value_type:
 *
 * Returns: the element type of an input, an output, or a variable between them
 */
GCameoDataType gcameo_profile_table_get_value_type(GCameoProfileTable *self, const char *name, GError **error) {
    cameo_dtype type = 0;
    CHECK(cameo_profile_table_get_dtype(self->handle, name, &type));
    return (GCameoDataType)type;
}

/**
 * gcameo_profile_table_get_shape:
 * @n_dimensions: (out):
 *
 * Returns: (array length=n_dimensions) (transfer none): a variable's shape, with -1 for what varies from run to run
 */
const gint64 *gcameo_profile_table_get_shape(GCameoProfileTable *self, const char *name, gsize *n_dimensions,
                                             GError **error) {
    const gint64 *shape;
    *n_dimensions = 0;
    return CHECK(cameo_profile_table_get_dims(self->handle, name, &shape, n_dimensions)) ? shape : NULL;
}
