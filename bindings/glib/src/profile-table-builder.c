#include "private.h"

/**
 * GCameoProfileTableBuilder:
 *
 * Chooses the shapes of a model's inputs, and its outputs.
 */
DECLARE_WRAPPER(ProfileTableBuilder, profile_table_builder);

G_DEFINE_TYPE(GCameoProfileTableBuilder, gcameo_profile_table_builder, G_TYPE_OBJECT)

static void gcameo_profile_table_builder_init(GCameoProfileTableBuilder *self) {
    cameo_delete_error(cameo_make_profile_table_builder(&self->handle));
}

static void gcameo_profile_table_builder_finalize(GObject *object) {
    GCameoProfileTableBuilder *self = GCAMEO_PROFILE_TABLE_BUILDER(object);
    cameo_delete_profile_table_builder(self->handle);
    g_rw_lock_clear(&self->lock);
    G_OBJECT_CLASS(gcameo_profile_table_builder_parent_class)->finalize(object);
}

static void gcameo_profile_table_builder_class_init(GCameoProfileTableBuilderClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = gcameo_profile_table_builder_finalize;
}

GCameoProfileTableBuilder *gcameo_profile_table_builder_new(void) {
    return g_object_new(GCAMEO_TYPE_PROFILE_TABLE_BUILDER, NULL);
}

/**
 * gcameo_profile_table_builder_add_input_profile:
 * @shape: (array length=n_dimensions): with -1 for what varies from run to run
 *
 * Overrides an input's declared shape.
 */
gboolean gcameo_profile_table_builder_add_input_profile(GCameoProfileTableBuilder *self, const char *name,
                                                        GCameoDataType value_type, const gint64 *shape,
                                                        gsize n_dimensions, GError **error) {
    WRITING(self);
    return CHECK(cameo_profile_table_builder_add_input_profile(self->handle, name, (cameo_dtype)value_type, shape,
                                                               n_dimensions));
}

/**
 * gcameo_profile_table_builder_add_output_name:
 *
 * Names an output, which may be any variable of the main graph. With none named, the declared ones are taken.
 */
gboolean gcameo_profile_table_builder_add_output_name(GCameoProfileTableBuilder *self, const char *name,
                                                      GError **error) {
    WRITING(self);
    return CHECK(cameo_profile_table_builder_add_output_name(self->handle, name));
}

/**
 * gcameo_profile_table_builder_build:
 *
 * Checks every node that the outputs need, and infers what can be known before a run.
 *
 * Returns: (transfer full):
 */
GCameoProfileTable *gcameo_profile_table_builder_build(GCameoProfileTableBuilder *self, GCameoModelData *data,
                                                       GError **error) {
    READING(self);
    NEW(ProfileTable, profile_table, table);
    if (!CHECK(cameo_build_profile_table(self->handle, HANDLE(data), &table->handle))) return NULL;
    return g_steal_pointer(&table);
}
