/* What goes into a model and comes out of it. */
#pragma once

#include <cameo-glib/library.h>

G_BEGIN_DECLS

/**
 * GCameoKind:
 *
 * How a value holds its elements. An optional without a value is %NULL.
 */
typedef enum {
    GCAMEO_KIND_NONE = CAMEO_KIND_NONE,
    GCAMEO_KIND_TENSOR = CAMEO_KIND_TENSOR,
    GCAMEO_KIND_SEQUENCE = CAMEO_KIND_SEQUENCE,
    GCAMEO_KIND_MAP = CAMEO_KIND_MAP,
    GCAMEO_KIND_MAP_SEQUENCE = CAMEO_KIND_MAP_SEQUENCE,
} GCameoKind;

/**
 * GCameoPooling:
 *
 * Which of a text's tokens make its vector.
 */
typedef enum {
    GCAMEO_POOLING_MEAN = CAMEO_POOLING_MEAN,
    GCAMEO_POOLING_FIRST = CAMEO_POOLING_FIRST,
    GCAMEO_POOLING_LAST = CAMEO_POOLING_LAST,
} GCameoPooling;

#define GCAMEO_TYPE_VALUE (gcameo_value_get_type())
G_DECLARE_FINAL_TYPE(GCameoValue, gcameo_value, GCAMEO, VALUE, GObject)

GCameoKind gcameo_value_get_kind(GCameoValue *self);

#define GCAMEO_TYPE_TENSOR (gcameo_tensor_get_type())
G_DECLARE_FINAL_TYPE(GCameoTensor, gcameo_tensor, GCAMEO, TENSOR, GCameoValue)

GCameoTensor *gcameo_tensor_new(GCameoDataType value_type, GBytes *data, const gint64 *shape, gsize n_dimensions,
                                const gint64 *strides, gsize n_strides, const char *const *dimension_names,
                                gsize n_dimension_names, GError **error);
GCameoTensor *gcameo_tensor_new_mutable(GCameoDataType value_type, GBytes *data, const gint64 *shape,
                                        gsize n_dimensions, const gint64 *strides, gsize n_strides,
                                        const char *const *dimension_names, gsize n_dimension_names, GError **error);
GCameoTensor *gcameo_tensor_new_strings(const char *const *strings, gsize n_strings, const gint64 *shape,
                                        gsize n_dimensions, GError **error);
GCameoTensor *gcameo_tensor_new_string_bytes(GList *strings, const gint64 *shape, gsize n_dimensions, GError **error);
gboolean gcameo_tensor_equal(GCameoTensor *self, GCameoTensor *other);
GCameoDataType gcameo_tensor_get_value_type(GCameoTensor *self);
GBytes *gcameo_tensor_get_buffer(GCameoTensor *self, GError **error);
const gint64 *gcameo_tensor_get_shape(GCameoTensor *self, gsize *n_dimensions);
const gint64 *gcameo_tensor_get_strides(GCameoTensor *self, gsize *n_strides);
guint gcameo_tensor_get_n_dimensions(GCameoTensor *self);
const char *gcameo_tensor_get_dimension_name(GCameoTensor *self, guint axis, GError **error);
gsize gcameo_tensor_get_size(GCameoTensor *self);
gboolean gcameo_tensor_is_mutable(GCameoTensor *self);
gboolean gcameo_tensor_is_contiguous(GCameoTensor *self);
gboolean gcameo_tensor_is_row_major(GCameoTensor *self);
gboolean gcameo_tensor_is_column_major(GCameoTensor *self);
const char *gcameo_tensor_get_string(GCameoTensor *self, gsize index, GError **error);
GBytes *gcameo_tensor_get_string_bytes(GCameoTensor *self, gsize index, GError **error);
GCameoTensor *gcameo_tensor_pool(GCameoTensor *self, GCameoTensor *mask, GCameoPooling pooling, GError **error);
GCameoTensor *gcameo_tensor_normalize(GCameoTensor *self, GError **error);

#define GCAMEO_TYPE_SEQUENCE (gcameo_sequence_get_type())
G_DECLARE_FINAL_TYPE(GCameoSequence, gcameo_sequence, GCAMEO, SEQUENCE, GCameoValue)

GCameoSequence *gcameo_sequence_new(GCameoDataType value_type, GList *tensors, GError **error);
GCameoSequence *gcameo_sequence_new_maps(GCameoDataType key_type, GCameoDataType value_type, GList *maps,
                                         GError **error);
GCameoDataType gcameo_sequence_get_key_type(GCameoSequence *self);
GCameoDataType gcameo_sequence_get_value_type(GCameoSequence *self);
gsize gcameo_sequence_get_n_items(GCameoSequence *self);
GCameoValue *gcameo_sequence_get_item(GCameoSequence *self, gsize index, GError **error);

#define GCAMEO_TYPE_MAP (gcameo_map_get_type())
G_DECLARE_FINAL_TYPE(GCameoMap, gcameo_map, GCAMEO, MAP, GCameoValue)

GCameoMap *gcameo_map_new(GCameoTensor *keys, GCameoTensor *values, GError **error);
GCameoTensor *gcameo_map_get_keys(GCameoMap *self);
GCameoTensor *gcameo_map_get_values(GCameoMap *self);

G_END_DECLS
