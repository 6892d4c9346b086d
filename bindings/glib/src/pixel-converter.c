#include "private.h"

/**
 * GCameoPixelConverter:
 *
 * Turns pictures of any size and format into tensors of one type and shape.
 */
DECLARE_WRAPPER(PixelConverter, pixel_converter);
DEFINE_WRAPPER(PixelConverter, pixel_converter)

/**
 * gcameo_pixel_converter_new:
 * @value_type: a float; or uint8 or int32, which hold the levels as they are
 * @options: (nullable):
 *
 * Makes a converter to tensors of @width by @height pixels.
 */
GCameoPixelConverter *gcameo_pixel_converter_new(GCameoDataType value_type, guint width, guint height,
                                                 GCameoPixelOptions *options, GError **error) {
    NEW(PixelConverter, pixel_converter, self);
    if (!CHECK(cameo_make_pixel_converter((cameo_dtype)value_type, width, height, &self->handle))) return NULL;
    g_auto(GStrv) settings = _gcameo_options_list(options);
    for (GStrv setting = settings; *setting != NULL; setting += 2)
        if (!CHECK(cameo_pixel_converter_set_option(self->handle, setting[0], setting[1]))) return NULL;
    return g_steal_pointer(&self);
}

/**
 * gcameo_pixel_converter_set_normalization:
 * @means: (array length=n_means): one for all channels, or one for each in the tensor's order
 * @deviations: (array length=n_deviations): as many
 *
 * Makes each element (level / 255 * white - mean) / deviation.
 */
gboolean gcameo_pixel_converter_set_normalization(GCameoPixelConverter *self, const float *means, gsize n_means,
                                                  const float *deviations, gsize n_deviations, GError **error) {
    if (n_means != n_deviations)
        return _gcameo_fail(error, GCAMEO_ERROR_INVALID_ARGUMENT, "invalid_argument",
                            "%zu deviations were given for %zu means", n_deviations, n_means);
    WRITING(self);
    return CHECK(cameo_pixel_converter_set_normalization(self->handle, means, deviations, n_means));
}

/**
 * gcameo_pixel_converter_convert:
 * @pixels: rows from the top, as gdk_pixbuf_read_pixel_bytes() gives them; the last needs no padding
 * @row_stride: the bytes from the start of one row to that of the next
 *
 * Returns: (transfer full): a batch of one picture
 */
GCameoTensor *gcameo_pixel_converter_convert(GCameoPixelConverter *self, GBytes *pixels, GCameoPixelFormat format,
                                             guint width, guint height, gsize row_stride, GError **error) {
    READING(self);
    gsize size;
    gconstpointer data = g_bytes_get_data(pixels, &size);
    cameo_tensor *tensor;
    if (!CHECK(cameo_pixel_converter_convert(self->handle, (cameo_pixel_format)format, width, height, row_stride, data,
                                             size, &tensor)))
        return NULL;
    return _gcameo_tensor_wrap(tensor);
}

/**
 * gcameo_pixel_converter_get_mapping:
 * @scale_x: (out):
 * @scale_y: (out):
 * @offset_x: (out):
 * @offset_y: (out):
 *
 * Gets the way back to a picture of @width by @height pixels: the tensor's point (x, y) is the
 * picture's (x * scale_x + offset_x, y * scale_y + offset_y).
 */
gboolean gcameo_pixel_converter_get_mapping(GCameoPixelConverter *self, guint width, guint height, double *scale_x,
                                            double *scale_y, double *offset_x, double *offset_y, GError **error) {
    READING(self);
    return CHECK(cameo_pixel_converter_get_mapping(self->handle, width, height, scale_x, scale_y, offset_x, offset_y));
}
