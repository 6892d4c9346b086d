#include <math.h>

#include "support.h"

#define option cameo_pixel_converter_set_option
#define normalize cameo_pixel_converter_set_normalization
#define convert cameo_pixel_converter_convert
#define convert_into cameo_pixel_converter_convert_into

static cameo_pixel_converter *converter_to(cameo_dtype dtype, size_t width, size_t height) {
    cameo_pixel_converter *converter;
    OK(cameo_make_pixel_converter(dtype, width, height, &converter));
    return converter;
}

static void a_frame_goes_straight_into_an_attached_buffer(void) {
    cameo_model_data *data = doubler("1 3 2 1");
    cameo_model_builder *builder = builder_for(data);
    cameo_model *model;
    float x[6];
    OK(cameo_model_builder_attach_external_buffer(builder, "x", x, sizeof x));
    OK(cameo_build_model(builder, data, &model));

    cameo_pixel_converter *converter = converter_to(CAMEO_FLOAT32, 1, 2);
    const unsigned char frame[] = {30, 20, 10, 0, 99, 60, 50, 40, 0};
    OK(option(converter, "white", "255"));
    OK(normalize(converter, (float[]){10, 0, 0}, (float[]){1, 2, 10}, 3));
    OK(convert_into(converter, CAMEO_PIXEL_BGRA, 1, 2, 5, frame, sizeof frame, x, sizeof x));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", 0, 60, 20, 50, 6, 12);

    cameo_delete_pixel_converter(converter);
    cameo_delete_model(model);
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);
}

static void a_letterbox_pads_and_gives_the_way_back(void) {
    cameo_pixel_converter *converter = converter_to(CAMEO_FLOAT32, 2, 3);
    const unsigned char white[] = {255, 255, 255, 255, 255, 255, 255, 255};
    cameo_tensor *centred, *raised;
    double scale_x, scale_y, offset_x, offset_y;
    OK(option(converter, "channels", "grey"));
    OK(option(converter, "fit", "letterbox"));
    OK(option(converter, "pad", "0"));
    OK(convert(converter, CAMEO_PIXEL_GREY, 4, 2, 4, white, sizeof white, &centred));
    OK(cameo_pixel_converter_get_mapping(converter, 4, 2, &scale_x, &scale_y, &offset_x, &offset_y));
    CHECK(scale_x == 2 && scale_y == 2 && offset_x == 0 && offset_y == -2);
    OK(option(converter, "align", "top_left"));
    OK(convert(converter, CAMEO_PIXEL_GREY, 4, 2, 4, white, sizeof white, &raised));
    cameo_delete_pixel_converter(converter);

    CHECK_VALUES(centred, 0, 0, 1, 1, 0, 0);
    CHECK_VALUES(raised, 1, 1, 0, 0, 0, 0);
    cameo_delete_tensor(centred);
    cameo_delete_tensor(raised);
}

static void a_picture_must_lie_within_its_memory(void) {
    cameo_pixel_converter *converter = converter_to(CAMEO_UINT8, 1, 1);
    unsigned char pixels[14] = {0};
    cameo_tensor *tensor = NULL;
    FAILS(convert(converter, CAMEO_PIXEL_RGB, 2, 2, 5, pixels, 14, &tensor), 3, "invalid_argument", "stride 5 is too small");
    FAILS(convert(converter, CAMEO_PIXEL_RGB, 2, 2, 8, pixels, 13, &tensor), 3, "size_mismatch", "take 14 bytes, not 13");
    FAILS(convert(converter, CAMEO_PIXEL_RGB, 2, 3, SIZE_MAX, pixels, 14, &tensor), 3, "size_mismatch", "not 14");
    FAILS(convert(converter, CAMEO_PIXEL_RGB, 2, 0, 6, pixels, 14, &tensor), 3, "invalid_argument", "2 by 0");
    FAILS(convert(converter, CAMEO_PIXEL_RGB, SIZE_MAX, 1, 6, pixels, 14, &tensor), 8, "limit_exceeded", "65535");
    FAILS(convert(converter, CAMEO_PIXEL_RGB, 2, 2, 6, NULL, 14, &tensor), 3, "null_argument", "pixels");
    FAILS(convert(converter, 0, 2, 2, 6, pixels, 14, &tensor), 3, "invalid_argument", "pixel format 0");
    CHECK(tensor == NULL);
    cameo_delete_pixel_converter(converter);
}

static void a_buffer_must_be_exact_and_apart_from_the_picture(void) {
    cameo_pixel_converter *converter = converter_to(CAMEO_UINT8, 1, 1);
    unsigned char bytes[5] = {7};
    FAILS(convert_into(converter, CAMEO_PIXEL_GREY, 1, 1, 1, bytes, 1, bytes + 1, 2), 3, "size_mismatch", "3 bytes, not 2");
    FAILS(convert_into(converter, CAMEO_PIXEL_GREY, 1, 1, 1, bytes, 1, bytes + 1, 4), 3, "size_mismatch", "3 bytes, not 4");
    FAILS(convert_into(converter, CAMEO_PIXEL_GREY, 1, 1, 1, bytes, 1, NULL, 0), 3, "size_mismatch", "3 bytes, not 0");
    FAILS(convert_into(converter, CAMEO_PIXEL_GREY, 1, 1, 1, bytes, 1, NULL, 3), 3, "null_argument", "buffer");
    FAILS(convert_into(converter, CAMEO_PIXEL_GREY, 1, 1, 1, bytes, 1, bytes, 3), 3, "overlap", "overlaps the pixels");
    CHECK(memcmp(bytes, "\7\0\0\0\0", 5) == 0);
    OK(convert_into(converter, CAMEO_PIXEL_GREY, 1, 1, 1, bytes, 1, bytes + 1, 3));
    CHECK(memcmp(bytes, "\7\7\7\7\0", 5) == 0);
    cameo_delete_pixel_converter(converter);
}

static void sizes_are_bounded(void) {
    cameo_pixel_converter *converter;
    FAILS(cameo_make_pixel_converter(CAMEO_FLOAT32, 0, 1, &converter), 3, "invalid_argument", "0 by 1");
    FAILS(cameo_make_pixel_converter(CAMEO_FLOAT32, 1, SIZE_MAX, &converter), 8, "limit_exceeded", "a side");
    FAILS(cameo_make_pixel_converter(CAMEO_FLOAT32, 65535, 65535, &converter), 8, "limit_exceeded", "in all");
}

static void settings_are_checked(void) {
    cameo_pixel_converter *floats = converter_to(CAMEO_FLOAT32, 1, 1), *bytes = converter_to(CAMEO_UINT8, 1, 1), *none;
    const float ones[] = {1, 1, 1};
    cameo_tensor *tensor;
    FAILS(cameo_make_pixel_converter(CAMEO_STRING, 1, 1, &none), 3, "type_mismatch", "not string");
    FAILS(option(floats, "size", "1"), 3, "unknown_option", "\"filter\"");
    FAILS(option(floats, "fit", "zoom"), 3, "invalid_option_value", "\"letterbox\"");
    FAILS(option(floats, "pad", "256"), 3, "invalid_option_value", "from 0 to 255");
    FAILS(option(bytes, "white", "1"), 3, "invalid_option_value", "uint8");
    FAILS(normalize(bytes, ones, ones, 1), 3, "type_mismatch", "only floats");
    FAILS(normalize(floats, ones, ones, 2), 3, "invalid_argument", "1 or 3");
    FAILS(normalize(floats, ones, (float[]){1, 0, 1}, 3), 3, "invalid_argument", "above zero, not 0");
    FAILS(normalize(floats, (float[]){NAN}, ones, 1), 3, "invalid_argument", "finite");

    OK(normalize(floats, ones, ones, 3));
    OK(option(floats, "channels", "grey"));
    FAILS(convert(floats, CAMEO_PIXEL_GREY, 1, 1, 1, "", 1, &tensor), 3, "invalid_argument", "one grey channel");
    OK(option(bytes, "shorter_side", "8"));
    FAILS(convert(bytes, CAMEO_PIXEL_GREY, 1, 1, 1, "", 1, &tensor), 3, "invalid_option_value", "\"crop\"");
    cameo_delete_pixel_converter(floats);
    cameo_delete_pixel_converter(bytes);
}

int main(void) {
    a_frame_goes_straight_into_an_attached_buffer();
    a_letterbox_pads_and_gives_the_way_back();
    a_picture_must_lie_within_its_memory();
    a_buffer_must_be_exact_and_apart_from_the_picture();
    sizes_are_bounded();
    settings_are_checked();
}
