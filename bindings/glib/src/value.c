/* Values, and those of them that are not tensors. */
#include "private.h"

/**
 * GCameoValue:
 *
 * Anything that an input or an output can be. It never changes.
 */
G_DEFINE_ABSTRACT_TYPE(GCameoValue, gcameo_value, G_TYPE_OBJECT)

static void gcameo_value_finalize(GObject *object) {
    cameo_delete_value(GCAMEO_VALUE(object)->handle);
    G_OBJECT_CLASS(gcameo_value_parent_class)->finalize(object);
}

static void gcameo_value_class_init(GCameoValueClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = gcameo_value_finalize;
}

static void gcameo_value_init(G_GNUC_UNUSED GCameoValue *self) {}

/* For the getters of a kind or a type. */
static gint32 ask(const cameo_value *handle, cameo_error *(*question)(const cameo_value *, gint32 *)) {
    gint32 answer = 0;
    cameo_delete_error(question(handle, &answer));
    return answer;
}

GCameoKind gcameo_value_get_kind(GCameoValue *self) {
    return (GCameoKind)ask(self->handle, cameo_value_get_kind);
}

GCameoValue *_gcameo_value_wrap(cameo_value *handle) {
    cameo_kind kind = ask(handle, cameo_value_get_kind);
    if (kind == CAMEO_KIND_NONE) {
        cameo_delete_value(handle);
        return NULL;
    }
    GType type = kind == CAMEO_KIND_TENSOR ? GCAMEO_TYPE_TENSOR
                 : kind == CAMEO_KIND_MAP  ? GCAMEO_TYPE_MAP
                                           : GCAMEO_TYPE_SEQUENCE;
    GCameoValue *self = g_object_new(type, NULL);
    self->handle = handle;
    if (kind == CAMEO_KIND_TENSOR) cameo_delete_error(cameo_value_get_tensor(handle, &GCAMEO_TENSOR(self)->handle));
    return self;
}

#define DEFINE_VALUE(Name, name)                                                                                       \
    struct _GCameo##Name {                                                                                             \
        GCameoValue parent;                                                                                            \
    };                                                                                                                 \
    G_DEFINE_TYPE(GCameo##Name, gcameo_##name, GCAMEO_TYPE_VALUE)                                                      \
    static void gcameo_##name##_class_init(G_GNUC_UNUSED GCameo##Name##Class *klass) {}                                \
    static void gcameo_##name##_init(G_GNUC_UNUSED GCameo##Name *self) {}

/**
 * GCameoSequence:
 *
 * A list of tensors of one element type, or of maps of one type.
 */
DEFINE_VALUE(Sequence, sequence)

/**
 * gcameo_sequence_new:
 * @tensors: (element-type GCameoTensor): their shapes may differ
 *
 * Makes a sequence of tensors. Those that were made from bytes are copied.
 */
GCameoSequence *gcameo_sequence_new(GCameoDataType value_type, GList *tensors, GError **error) {
    gsize count = g_list_length(tensors);
    g_autofree const cameo_tensor **items = g_new(const cameo_tensor *, count);
    for (gsize i = 0; i < count; i++, tensors = tensors->next) items[i] = HANDLE((GCameoTensor *)tensors->data);
    NEW(Sequence, sequence, self);
    if (!CHECK(cameo_make_sequence_value((cameo_dtype)value_type, items, count, &self->parent.handle))) return NULL;
    return g_steal_pointer(&self);
}

/**
 * gcameo_sequence_new_maps:
 * @maps: (element-type GCameoMap):
 *
 * Makes a sequence of maps.
 */
GCameoSequence *gcameo_sequence_new_maps(GCameoDataType key_type, GCameoDataType value_type, GList *maps,
                                         GError **error) {
    gsize count = g_list_length(maps);
    g_autofree const cameo_value **items = g_new(const cameo_value *, count);
    for (gsize i = 0; i < count; i++, maps = maps->next) items[i] = HANDLE((GCameoValue *)maps->data);
    NEW(Sequence, sequence, self);
    if (!CHECK(cameo_make_map_sequence_value((cameo_dtype)key_type, (cameo_dtype)value_type, items, count,
                                             &self->parent.handle)))
        return NULL;
    return g_steal_pointer(&self);
}

/**
 * gcameo_sequence_get_key_type:
 *
 * Returns: the type of the keys of its maps; undefined for a sequence of tensors
 */
GCameoDataType gcameo_sequence_get_key_type(GCameoSequence *self) {
    return (GCameoDataType)ask(self->parent.handle, cameo_value_get_key_dtype);
}

/**
 * gcameo_sequence_get_value_type:
 *
 * Returns: the type of the elements of its tensors, or of the values of its maps
 */
GCameoDataType gcameo_sequence_get_value_type(GCameoSequence *self) {
    return (GCameoDataType)ask(self->parent.handle, cameo_value_get_dtype);
}

gsize gcameo_sequence_get_n_items(GCameoSequence *self) {
    gsize count = 0;
    cameo_delete_error(cameo_value_get_item_count(self->parent.handle, &count));
    return count;
}

/**
 * gcameo_sequence_get_item:
 *
 * Returns: (transfer full): a #GCameoTensor or a #GCameoMap
 */
GCameoValue *gcameo_sequence_get_item(GCameoSequence *self, gsize index, GError **error) {
    cameo_value *item;
    return CHECK(cameo_value_get_item(self->parent.handle, index, &item)) ? _gcameo_value_wrap(item) : NULL;
}

/**
 * GCameoMap:
 *
 * A map from integers or strings to single elements.
 */
DEFINE_VALUE(Map, map)

/**
 * gcameo_map_new:
 *
 * Makes a map from two tensors of one dimension: its keys, and the value of each.
 */
GCameoMap *gcameo_map_new(GCameoTensor *keys, GCameoTensor *values, GError **error) {
    NEW(Map, map, self);
    if (!CHECK(cameo_make_map_value(HANDLE(keys), HANDLE(values), &self->parent.handle))) return NULL;
    return g_steal_pointer(&self);
}

/**
 * gcameo_map_get_keys:
 *
 * Returns: (transfer full): a tensor of one dimension
 */
GCameoTensor *gcameo_map_get_keys(GCameoMap *self) {
    cameo_tensor *keys = NULL;
    g_autoptr(cameo_tensor) values = NULL;
    cameo_delete_error(cameo_value_get_map(self->parent.handle, &keys, &values));
    return _gcameo_tensor_wrap(keys);
}

/**
 * gcameo_map_get_values:
 *
 * Returns: (transfer full): a tensor of one dimension, in the order of the keys
 */
GCameoTensor *gcameo_map_get_values(GCameoMap *self) {
    g_autoptr(cameo_tensor) keys = NULL;
    cameo_tensor *values = NULL;
    cameo_delete_error(cameo_value_get_map(self->parent.handle, &keys, &values));
    return _gcameo_tensor_wrap(values);
}
