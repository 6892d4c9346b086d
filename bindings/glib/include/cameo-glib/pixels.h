/* Pictures to tensors. */
#pragma once

#include <cameo-glib/value.h>

G_BEGIN_DECLS

/**
 * GCameoPixelFormat:
 *
 * The bytes of one pixel, in their order in memory. A GdkPixbuf has RGB or RGBA.
 */
typedef enum {
    GCAMEO_PIXEL_FORMAT_GREY = CAMEO_PIXEL_GREY,
    GCAMEO_PIXEL_FORMAT_RGB = CAMEO_PIXEL_RGB,
    GCAMEO_PIXEL_FORMAT_BGR = CAMEO_PIXEL_BGR,
    GCAMEO_PIXEL_FORMAT_RGBA = CAMEO_PIXEL_RGBA,
    GCAMEO_PIXEL_FORMAT_BGRA = CAMEO_PIXEL_BGRA,
} GCameoPixelFormat;

/**
 * GCameoChannels:
 *
 * A tensor's channels, whatever the picture's are.
 */
typedef enum {
    GCAMEO_CHANNELS_RGB,
    GCAMEO_CHANNELS_BGR,
    GCAMEO_CHANNELS_GREY,
} GCameoChannels;

/**
 * GCameoLayout:
 *
 * The order of a tensor's dimensions.
 */
typedef enum {
    GCAMEO_LAYOUT_NCHW,
    GCAMEO_LAYOUT_NHWC,
} GCameoLayout;

/**
 * GCameoFit:
 *
 * How a picture of other proportions fills a tensor.
 */
typedef enum {
    GCAMEO_FIT_STRETCH,
    GCAMEO_FIT_CROP,
    GCAMEO_FIT_LETTERBOX,
} GCameoFit;

/**
 * GCameoAlign:
 *
 * Where a cropped or padded picture lies. CENTRE_EVEN rounds as torchvision does.
 */
typedef enum {
    GCAMEO_ALIGN_CENTRE,
    GCAMEO_ALIGN_CENTRE_EVEN,
    GCAMEO_ALIGN_TOP_LEFT,
} GCameoAlign;

/**
 * GCameoFilter:
 *
 * How a picture is resized. The first three are Pillow's, and the last is OpenCV's.
 */
typedef enum {
    GCAMEO_FILTER_BILINEAR,
    GCAMEO_FILTER_BICUBIC,
    GCAMEO_FILTER_LANCZOS,
    GCAMEO_FILTER_BILINEAR_ALIASED,
} GCameoFilter;

#define GCAMEO_TYPE_PIXEL_OPTIONS (gcameo_pixel_options_get_type())
G_DECLARE_FINAL_TYPE(GCameoPixelOptions, gcameo_pixel_options, GCAMEO, PIXEL_OPTIONS, GCameoOptions)

GCameoPixelOptions *gcameo_pixel_options_new(void);

#define GCAMEO_TYPE_PIXEL_CONVERTER (gcameo_pixel_converter_get_type())
G_DECLARE_FINAL_TYPE(GCameoPixelConverter, gcameo_pixel_converter, GCAMEO, PIXEL_CONVERTER, GObject)

GCameoPixelConverter *gcameo_pixel_converter_new(GCameoDataType value_type, guint width, guint height,
                                                 GCameoPixelOptions *options, GError **error);
gboolean gcameo_pixel_converter_set_normalization(GCameoPixelConverter *self, const float *means, gsize n_means,
                                                  const float *deviations, gsize n_deviations, GError **error);
GCameoTensor *gcameo_pixel_converter_convert(GCameoPixelConverter *self, GBytes *pixels, GCameoPixelFormat format,
                                             guint width, guint height, gsize row_stride, GError **error);
gboolean gcameo_pixel_converter_get_mapping(GCameoPixelConverter *self, guint width, guint height, double *scale_x,
                                            double *scale_y, double *offset_x, double *offset_y, GError **error);

G_END_DECLS
