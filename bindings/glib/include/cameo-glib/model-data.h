/* A model's graph, and what is known of it before a run. */
#pragma once

#include <cameo-glib/value.h>

G_BEGIN_DECLS

#define GCAMEO_TYPE_PORT (gcameo_port_get_type())
G_DECLARE_FINAL_TYPE(GCameoPort, gcameo_port, GCAMEO, PORT, GObject)

const char *gcameo_port_get_name(GCameoPort *self);
GCameoKind gcameo_port_get_kind(GCameoPort *self);
gboolean gcameo_port_is_optional(GCameoPort *self);
GCameoDataType gcameo_port_get_key_type(GCameoPort *self);
GCameoDataType gcameo_port_get_value_type(GCameoPort *self);
gboolean gcameo_port_has_shape(GCameoPort *self);
const gint64 *gcameo_port_get_shape(GCameoPort *self, gsize *n_dimensions, GError **error);
const gint64 *gcameo_port_get_item_shape(GCameoPort *self, gsize *n_dimensions, GError **error);
const char *gcameo_port_get_dimension_name(GCameoPort *self, guint axis, GError **error);

#define GCAMEO_TYPE_MODEL_DATA (gcameo_model_data_get_type())
G_DECLARE_FINAL_TYPE(GCameoModelData, gcameo_model_data, GCAMEO, MODEL_DATA, GObject)

GCameoModelData *gcameo_model_data_new(const char *path, GError **error);
void gcameo_model_data_load_async(const char *path, GCancellable *cancellable, GAsyncReadyCallback callback,
                                  gpointer user_data);
GCameoModelData *gcameo_model_data_load_finish(GAsyncResult *result, GError **error);
GCameoModelData *gcameo_model_data_new_from_bytes(GBytes *bytes, const char *folder, GError **error);
GList *gcameo_model_data_get_inputs(GCameoModelData *self);
GList *gcameo_model_data_get_overridable_inputs(GCameoModelData *self);
GList *gcameo_model_data_get_outputs(GCameoModelData *self);
GHashTable *gcameo_model_data_get_metadata(GCameoModelData *self);

#define GCAMEO_TYPE_MODEL_DATA_BUILDER (gcameo_model_data_builder_get_type())
G_DECLARE_FINAL_TYPE(GCameoModelDataBuilder, gcameo_model_data_builder, GCAMEO, MODEL_DATA_BUILDER, GObject)

GCameoModelDataBuilder *gcameo_model_data_builder_new(gint64 opset, GError **error);
gboolean gcameo_model_data_builder_set_opset(GCameoModelDataBuilder *self, const char *domain, gint64 opset,
                                             GError **error);
gboolean gcameo_model_data_builder_add_input(GCameoModelDataBuilder *self, const char *name, GCameoDataType value_type,
                                             const gint64 *shape, gsize n_dimensions, GError **error);
gboolean gcameo_model_data_builder_add_output(GCameoModelDataBuilder *self, const char *name, GError **error);
gboolean gcameo_model_data_builder_add_parameter(GCameoModelDataBuilder *self, const char *name, GCameoTensor *tensor,
                                                 GError **error);
gboolean gcameo_model_data_builder_add_node(GCameoModelDataBuilder *self, const char *domain, const char *op_type,
                                            const char *const *inputs, gsize n_inputs, const char *const *outputs,
                                            gsize n_outputs, GError **error);
gboolean gcameo_model_data_builder_add_attribute_int(GCameoModelDataBuilder *self, const char *name, gint64 value,
                                                     GError **error);
gboolean gcameo_model_data_builder_add_attribute_float(GCameoModelDataBuilder *self, const char *name, float value,
                                                       GError **error);
gboolean gcameo_model_data_builder_add_attribute_string(GCameoModelDataBuilder *self, const char *name,
                                                        const char *value, GError **error);
gboolean gcameo_model_data_builder_add_attribute_ints(GCameoModelDataBuilder *self, const char *name,
                                                      const gint64 *values, gsize n_values, GError **error);
gboolean gcameo_model_data_builder_add_attribute_floats(GCameoModelDataBuilder *self, const char *name,
                                                        const float *values, gsize n_values, GError **error);
gboolean gcameo_model_data_builder_add_attribute_strings(GCameoModelDataBuilder *self, const char *name,
                                                         const char *const *values, gsize n_values, GError **error);
gboolean gcameo_model_data_builder_add_attribute_tensor(GCameoModelDataBuilder *self, const char *name,
                                                        GCameoTensor *tensor, GError **error);
gboolean gcameo_model_data_builder_add_attribute_graph(GCameoModelDataBuilder *self, const char *name,
                                                       GCameoModelDataBuilder *graph, GError **error);
GCameoModelData *gcameo_model_data_builder_build(GCameoModelDataBuilder *self, GError **error);

#define GCAMEO_TYPE_PROFILE_TABLE (gcameo_profile_table_get_type())
G_DECLARE_FINAL_TYPE(GCameoProfileTable, gcameo_profile_table, GCAMEO, PROFILE_TABLE, GObject)

GCameoProfileTable *gcameo_profile_table_new(GCameoModelData *data, GError **error);
GCameoDataType gcameo_profile_table_get_value_type(GCameoProfileTable *self, const char *name, GError **error);
const gint64 *gcameo_profile_table_get_shape(GCameoProfileTable *self, const char *name, gsize *n_dimensions,
                                             GError **error);

#define GCAMEO_TYPE_PROFILE_TABLE_BUILDER (gcameo_profile_table_builder_get_type())
G_DECLARE_FINAL_TYPE(GCameoProfileTableBuilder, gcameo_profile_table_builder, GCAMEO, PROFILE_TABLE_BUILDER, GObject)

GCameoProfileTableBuilder *gcameo_profile_table_builder_new(void);
gboolean gcameo_profile_table_builder_add_input_profile(GCameoProfileTableBuilder *self, const char *name,
                                                        GCameoDataType value_type, const gint64 *shape,
                                                        gsize n_dimensions, GError **error);
gboolean gcameo_profile_table_builder_add_output_name(GCameoProfileTableBuilder *self, const char *name,
                                                      GError **error);
GCameoProfileTable *gcameo_profile_table_builder_build(GCameoProfileTableBuilder *self, GCameoModelData *data,
                                                       GError **error);

G_END_DECLS
