#include "private.h"

/**
 * GCameoPort:
 *
 * The description of an input or an output.
 */
struct _GCameoPort {
    GObject parent;
    const cameo_port *handle;
    GObject *owner;
};

DEFINE_CLASS(Port, port, G_TYPE_OBJECT, g_clear_object(&self->owner))

GCameoPort *_gcameo_port_wrap(const cameo_port *handle, gpointer owner) {
    GCameoPort *self = g_object_new(GCAMEO_TYPE_PORT, NULL);
    self->handle = handle;
    self->owner = g_object_ref(owner);
    return self;
}

const char *gcameo_port_get_name(GCameoPort *self) {
    const char *name = "";
    cameo_delete_error(cameo_port_get_name(self->handle, &name));
    return name;
}

/* For the getters of a kind or a type. */
static gint32 ask(GCameoPort *self, cameo_error *(*question)(const cameo_port *, gint32 *)) {
    gint32 answer = 0;
    cameo_delete_error(question(self->handle, &answer));
    return answer;
}

/**
 * gcameo_port_get_kind:
 *
 * Returns: its kind, or that of an optional's value; none if the model states no type that Cameo has
 */
GCameoKind gcameo_port_get_kind(GCameoPort *self) {
    return (GCameoKind)ask(self, cameo_port_get_kind);
}

/**
 * gcameo_port_is_optional:
 *
 * Returns: whether the model declares it as an optional, so that it may be %NULL or left out
 */
gboolean gcameo_port_is_optional(GCameoPort *self) {
    bool optional = false;
    cameo_delete_error(cameo_port_is_optional(self->handle, &optional));
    return optional;
}

/**
 * gcameo_port_get_key_type:
 *
 * Returns: the type of the keys of its maps; undefined if it has none
 */
GCameoDataType gcameo_port_get_key_type(GCameoPort *self) {
    return (GCameoDataType)ask(self, cameo_port_get_key_dtype);
}

/**
 * gcameo_port_get_value_type:
 *
 * Returns: the type of its elements; undefined if the model states none that Cameo has
 */
GCameoDataType gcameo_port_get_value_type(GCameoPort *self) {
    return (GCameoDataType)ask(self, cameo_port_get_dtype);
}

/**
 * gcameo_port_has_shape:
 *
 * Returns: whether it is a tensor with a known number of dimensions
 */
gboolean gcameo_port_has_shape(GCameoPort *self) {
    const gint64 *shape;
    gsize n_dimensions;
    return _gcameo_check(cameo_port_get_dims(self->handle, &shape, &n_dimensions), NULL);
}

/**
 * gcameo_port_get_shape:
 * @n_dimensions: (out):
 *
 * Fails unless gcameo_port_has_shape().
 *
 * Returns: (array length=n_dimensions) (transfer none): its shape, with -1 for what varies from run to run
 */
const gint64 *gcameo_port_get_shape(GCameoPort *self, gsize *n_dimensions, GError **error) {
    const gint64 *shape;
    *n_dimensions = 0;
    return CHECK(cameo_port_get_dims(self->handle, &shape, n_dimensions)) ? shape : NULL;
}

/**
 * gcameo_port_get_item_shape:
 * @n_dimensions: (out):
 *
 * Fails unless it is a sequence, and the model declares a shape for its tensors.
 *
 * Returns: (array length=n_dimensions) (transfer none): that shape, with -1 for what varies
 */
const gint64 *gcameo_port_get_item_shape(GCameoPort *self, gsize *n_dimensions, GError **error) {
    const gint64 *shape;
    *n_dimensions = 0;
    return CHECK(cameo_port_get_item_dims(self->handle, &shape, n_dimensions)) ? shape : NULL;
}

/**
 * gcameo_port_get_dimension_name:
 *
 * Returns: the model's name for a dimension, such as "batch"; empty where there is none
 */
const char *gcameo_port_get_dimension_name(GCameoPort *self, guint axis, GError **error) {
    const char *name;
    return CHECK(cameo_port_get_dim_name(self->handle, axis, &name)) ? name : NULL;
}
