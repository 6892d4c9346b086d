#include "private.h"

/**
 * GCameoTensor:
 *
 * An array of elements of one type, in any layout. It never changes, unless it is mutable.
 */
DEFINE_CLASS(Tensor, tensor, GCAMEO_TYPE_VALUE, cameo_delete_tensor(self->handle); g_bytes_unref(self->bytes))

GCameoTensor *_gcameo_tensor_wrap(cameo_tensor *handle) {
    GCameoTensor *self = g_object_new(GCAMEO_TYPE_TENSOR, NULL);
    self->handle = handle;
    cameo_delete_error(cameo_make_tensor_value(handle, &self->parent.handle));
    return self;
}

static gboolean check_one_for_each_dimension(gsize count, const char *what, gsize n_dimensions, GError **error) {
    return count == 0 || count == n_dimensions ||
           _gcameo_fail(error, GCAMEO_ERROR_INVALID_ARGUMENT, "invalid_argument",
                        "%zu %s were given for %zu dimensions", count, what, n_dimensions);
}

static GCameoTensor *new_view(gboolean is_mutable, GCameoDataType value_type, GBytes *data, const gint64 *shape,
                              gsize n_dimensions, const gint64 *strides, gsize n_strides, const char *const *names,
                              gsize n_names, GError **error) {
    if (!check_one_for_each_dimension(n_strides, "strides", n_dimensions, error) ||
        !check_one_for_each_dimension(n_names, "names", n_dimensions, error))
        return NULL;
    if (n_strides == 0) strides = NULL;
    if (n_names == 0) names = NULL;
    gsize size;
    gconstpointer first = g_bytes_get_data(data, &size);
    cameo_dtype type = (cameo_dtype)value_type;
    cameo_release_callback release = (cameo_release_callback)g_bytes_unref;
    cameo_tensor *handle;
    if (!CHECK(is_mutable ? cameo_make_writable_tensor_view(type, shape, strides, names, n_dimensions, (gpointer)first,
                                                            size, release, data, &handle)
                          : cameo_make_tensor_view(type, shape, strides, names, n_dimensions, first, size, release,
                                                   data, &handle)))
        return NULL;
    g_bytes_ref(data); /* for the view, which may outlive this object */
    GCameoTensor *self = _gcameo_tensor_wrap(handle);
    self->bytes = g_bytes_ref(data);
    return self;
}

/**
 * gcameo_tensor_new:
 * @data: the elements, which are not copied
 * @shape: (array length=n_dimensions):
 * @strides: (array length=n_strides) (nullable): in bytes; none means row-major order, and @data must then fit exactly
 * @dimension_names: (array length=n_dimension_names) (nullable):
 *
 * Makes a tensor of any type but strings.
 */
GCameoTensor *gcameo_tensor_new(GCameoDataType value_type, GBytes *data, const gint64 *shape, gsize n_dimensions,
                                const gint64 *strides, gsize n_strides, const char *const *dimension_names,
                                gsize n_dimension_names, GError **error) {
    return new_view(FALSE, value_type, data, shape, n_dimensions, strides, n_strides, dimension_names,
                    n_dimension_names, error);
}

/**
 * gcameo_tensor_new_mutable:
 * @data: memory that runs may write to, which is not copied. It must be neither read-only nor shared with other bytes
 * @shape: (array length=n_dimensions):
 * @strides: (array length=n_strides) (nullable):
 * @dimension_names: (array length=n_dimension_names) (nullable):
 *
 * As gcameo_tensor_new(), for a tensor that gcameo_inputs_bind_output() takes.
 */
GCameoTensor *gcameo_tensor_new_mutable(GCameoDataType value_type, GBytes *data, const gint64 *shape,
                                        gsize n_dimensions, const gint64 *strides, gsize n_strides,
                                        const char *const *dimension_names, gsize n_dimension_names, GError **error) {
    return new_view(TRUE, value_type, data, shape, n_dimensions, strides, n_strides, dimension_names,
                    n_dimension_names, error);
}

/**
 * gcameo_tensor_new_strings:
 * @strings: (array length=n_strings): the elements, in row-major order
 * @shape: (array length=n_dimensions):
 *
 * Makes a tensor from copies of some strings.
 */
GCameoTensor *gcameo_tensor_new_strings(const char *const *strings, gsize n_strings, const gint64 *shape,
                                        gsize n_dimensions, GError **error) {
    cameo_tensor *handle;
    if (!CHECK(cameo_make_string_tensor(shape, n_dimensions, strings, NULL, n_strings, &handle))) return NULL;
    return _gcameo_tensor_wrap(handle);
}

/**
 * gcameo_tensor_new_string_bytes:
 * @strings: (element-type GBytes): the elements, in row-major order
 * @shape: (array length=n_dimensions):
 *
 * As gcameo_tensor_new_strings(), for strings that hold any bytes.
 */
GCameoTensor *gcameo_tensor_new_string_bytes(GList *strings, const gint64 *shape, gsize n_dimensions, GError **error) {
    gsize count = g_list_length(strings);
    g_autofree const char **texts = g_new(const char *, count);
    g_autofree gsize *lengths = g_new(gsize, count);
    for (gsize i = 0; i < count; i++, strings = strings->next) {
        if (strings->data == NULL) {
            _gcameo_fail(error, GCAMEO_ERROR_INVALID_ARGUMENT, "null_argument", "string %zu is NULL", i);
            return NULL;
        }
        texts[i] = g_bytes_get_data(strings->data, &lengths[i]);
    }
    cameo_tensor *handle;
    if (!CHECK(cameo_make_string_tensor(shape, n_dimensions, texts, lengths, count, &handle))) return NULL;
    return _gcameo_tensor_wrap(handle);
}

/**
 * gcameo_tensor_equal:
 *
 * Returns: whether the two have the same type, shape and values, whatever their layout. NaN equals nothing.
 */
gboolean gcameo_tensor_equal(GCameoTensor *self, GCameoTensor *other) {
    bool equal = false;
    cameo_delete_error(cameo_tensor_equals(self->handle, HANDLE(other), &equal));
    return equal;
}

GCameoDataType gcameo_tensor_get_value_type(GCameoTensor *self) {
    cameo_dtype type = 0;
    cameo_delete_error(cameo_tensor_get_dtype(self->handle, &type));
    return (GCameoDataType)type;
}

/* The bytes hold a handle and not the object, since a garbage collector may drop them on any thread. */
static GBytes *lend(cameo_tensor *owner, gconstpointer data, gsize size) {
    return g_bytes_new_with_free_func(data, size, (GDestroyNotify)cameo_delete_tensor, owner);
}

/**
 * gcameo_tensor_get_buffer:
 *
 * Gets the elements of any type but strings, as gcameo_tensor_get_strides() lays them out. Nothing is copied.
 *
 * Returns: (transfer full): bytes that keep their memory alive
 */
GBytes *gcameo_tensor_get_buffer(GCameoTensor *self, GError **error) {
    if (self->bytes != NULL) return g_bytes_ref(self->bytes);
    g_autoptr(cameo_tensor) owner = NULL;
    gconstpointer data;
    gsize size;
    const gint64 *strides;
    if (!CHECK(cameo_tensor_clone(self->handle, &owner)) ||
        !CHECK(cameo_tensor_get_strided_data(owner, &data, &size, &strides)))
        return NULL;
    return lend(g_steal_pointer(&owner), data, size);
}

/**
 * gcameo_tensor_get_shape:
 * @n_dimensions: (out):
 *
 * Returns: (array length=n_dimensions) (transfer none): the size along each dimension
 */
const gint64 *gcameo_tensor_get_shape(GCameoTensor *self, gsize *n_dimensions) {
    const gint64 *shape = NULL;
    *n_dimensions = 0;
    cameo_delete_error(cameo_tensor_get_dims(self->handle, &shape, n_dimensions));
    return shape;
}

/**
 * gcameo_tensor_get_strides:
 * @n_strides: (out):
 *
 * Returns: (array length=n_strides) (transfer none): the bytes between neighbours along each dimension: zeros for
 *   packed types, and none for strings
 */
const gint64 *gcameo_tensor_get_strides(GCameoTensor *self, gsize *n_strides) {
    gconstpointer data;
    gsize size;
    const gint64 *strides = NULL;
    cameo_delete_error(cameo_tensor_get_strided_data(self->handle, &data, &size, &strides));
    *n_strides = strides != NULL ? gcameo_tensor_get_n_dimensions(self) : 0;
    return strides;
}

guint gcameo_tensor_get_n_dimensions(GCameoTensor *self) {
    gsize n_dimensions;
    gcameo_tensor_get_shape(self, &n_dimensions);
    return (guint)n_dimensions;
}

/**
 * gcameo_tensor_get_dimension_name:
 *
 * Returns: the name that a dimension was given; empty where there is none
 */
const char *gcameo_tensor_get_dimension_name(GCameoTensor *self, guint axis, GError **error) {
    const char *name;
    return CHECK(cameo_tensor_get_dim_name(self->handle, axis, &name)) ? name : NULL;
}

/**
 * gcameo_tensor_get_size:
 *
 * Returns: the number of elements
 */
gsize gcameo_tensor_get_size(GCameoTensor *self) {
    gsize count = 0;
    cameo_delete_error(cameo_tensor_get_element_count(self->handle, &count));
    return count;
}

static gboolean ask(GCameoTensor *self, cameo_error *(*question)(const cameo_tensor *, bool *)) {
    bool answer = false;
    cameo_delete_error(question(self->handle, &answer));
    return answer;
}

/**
 * gcameo_tensor_is_mutable:
 *
 * Returns: whether a run may write to it, as to one from gcameo_tensor_new_mutable()
 */
gboolean gcameo_tensor_is_mutable(GCameoTensor *self) {
    return ask(self, cameo_tensor_is_writable);
}

/**
 * gcameo_tensor_is_contiguous:
 *
 * Returns: whether it is row-major or column-major
 */
gboolean gcameo_tensor_is_contiguous(GCameoTensor *self) {
    return ask(self, cameo_tensor_is_contiguous);
}

/**
 * gcameo_tensor_is_row_major:
 *
 * Returns: whether its elements lie without gaps, the last index running fastest
 */
gboolean gcameo_tensor_is_row_major(GCameoTensor *self) {
    return ask(self, cameo_tensor_is_row_major);
}

/**
 * gcameo_tensor_is_column_major:
 *
 * Returns: whether its elements lie without gaps, the first index running fastest
 */
gboolean gcameo_tensor_is_column_major(GCameoTensor *self) {
    return ask(self, cameo_tensor_is_column_major);
}

/**
 * gcameo_tensor_get_string:
 * @index: its place in row-major order
 *
 * Gets one string, which must be UTF-8 without a NUL. gcameo_tensor_get_string_bytes() gets any.
 */
const char *gcameo_tensor_get_string(GCameoTensor *self, gsize index, GError **error) {
    const char *text;
    gsize length;
    if (!CHECK(cameo_tensor_get_string(self->handle, index, &text, &length))) return NULL;
    if (g_utf8_validate_len(text, length, NULL)) return text;
    _gcameo_fail(error, GCAMEO_ERROR_INVALID_ARGUMENT, "invalid_value", "string %zu is not UTF-8, or has a NUL", index);
    return NULL;
}

/**
 * gcameo_tensor_get_string_bytes:
 * @index: its place in row-major order
 *
 * Returns: (transfer full): one string, as bytes that keep their memory alive
 */
GBytes *gcameo_tensor_get_string_bytes(GCameoTensor *self, gsize index, GError **error) {
    g_autoptr(cameo_tensor) owner = NULL;
    const char *text;
    gsize length;
    if (!CHECK(cameo_tensor_clone(self->handle, &owner)) ||
        !CHECK(cameo_tensor_get_string(owner, index, &text, &length)))
        return NULL;
    return lend(g_steal_pointer(&owner), text, length);
}

/**
 * gcameo_tensor_pool:
 * @mask: (nullable): of shape [rows, length], with zeros for the tokens to leave out
 *
 * Makes one vector for each text, from floats of shape [rows, length, width].
 *
 * Returns: (transfer full): float32, of shape [rows, width]
 */
GCameoTensor *gcameo_tensor_pool(GCameoTensor *self, GCameoTensor *mask, GCameoPooling pooling, GError **error) {
    cameo_tensor *pooled;
    if (!CHECK(cameo_tensor_pool(self->handle, HANDLE(mask), (cameo_pooling)pooling, &pooled))) return NULL;
    return _gcameo_tensor_wrap(pooled);
}

/**
 * gcameo_tensor_normalize:
 *
 * Returns: (transfer full): a float32 copy, with each vector along the last dimension scaled to a length of 1
 */
GCameoTensor *gcameo_tensor_normalize(GCameoTensor *self, GError **error) {
    cameo_tensor *normalized;
    return CHECK(cameo_tensor_normalize(self->handle, &normalized)) ? _gcameo_tensor_wrap(normalized) : NULL;
}
