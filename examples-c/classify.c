/* An image classifier: fix the shapes with a profile, attach buffers, run, print the top five.
 *
 *     classify digits.onnx digit.pgm
 *
 * The model takes float32[batch, channels, height, width], from 0 to 1, and gives a score for each class.
 */
#include <cameo/cameo.h>
#include <errno.h>
#include <string.h>

#include "picture.h"

static void fail(const char *subject, const char *problem) {
    fprintf(stderr, "%s: %s\n", subject, problem);
    exit(EXIT_FAILURE);
}

static void check(cameo_error *error) {
    if (error != NULL) fail("error", cameo_error_get_message(error));
}

/* Attaches a new buffer to a variable, and gives the number of its elements. */
static float *attach(cameo_model_builder *builder, const cameo_profile_table *table, const char *name, size_t *count) {
    const int64_t *dims;
    size_t rank;
    check(cameo_profile_table_get_dims(table, name, &dims, &rank));
    for (*count = 1; rank > 0; rank--) *count *= (size_t)dims[rank - 1];
    float *buffer = calloc(*count, sizeof *buffer);
    if (buffer == NULL) fail(name, "its size is not fixed, or is too large");
    check(cameo_model_builder_attach_external_buffer(builder, name, buffer, *count * sizeof *buffer));
    return buffer;
}

static void print_top_five(const float *scores, size_t count) {
    size_t top[5], found = 0;
    for (size_t label = 0; label < count; label++) {
        size_t place = found < 5 ? found++ : 5;
        for (; place > 0 && scores[top[place - 1]] < scores[label]; place--) {
            if (place < 5) top[place] = top[place - 1];
        }
        if (place < 5) top[place] = label;
    }
    for (size_t place = 0; place < found; place++) printf("class %zu: %.4f\n", top[place], scores[top[place]]);
}

int main(int argc, char **argv) {
    if (argc != 3) fail("usage", "classify MODEL.onnx PICTURE.pgm");
    picture image;
    FILE *file = fopen(argv[2], "rb");
    const char *problem = file == NULL ? strerror(errno) : read_picture(file, &image);
    if (problem != NULL) fail(argv[2], problem);
    fclose(file);

    /* What the model declares. */
    cameo_model_data *data;
    const cameo_port *input, *output;
    const char *input_name, *output_name;
    const int64_t *declared;
    size_t rank;
    check(cameo_make_model_data_from_onnx(argv[1], &data));
    check(cameo_model_data_get_input_port(data, 0, &input));
    check(cameo_model_data_get_output_port(data, 0, &output));
    check(cameo_port_get_name(input, &input_name));
    check(cameo_port_get_name(output, &output_name));
    check(cameo_port_get_dims(input, &declared, &rank));
    if (rank != 4) fail(argv[1], "its input is not a batch of pictures");

    /* A batch of one, and the picture's own size wherever the model leaves that free. */
    int64_t dims[4] = {1, (int64_t)image.channels, (int64_t)image.height, (int64_t)image.width};
    for (int axis = 1; axis < 4; axis++) {
        if (declared[axis] > 0) dims[axis] = declared[axis];
    }
    cameo_profile_table_builder *profiles;
    cameo_profile_table *table;
    check(cameo_make_profile_table_builder(&profiles));
    check(cameo_profile_table_builder_add_input_profile(profiles, input_name, CAMEO_FLOAT32, dims, 4));
    check(cameo_profile_table_builder_add_output_name(profiles, output_name));
    check(cameo_build_profile_table(profiles, data, &table));

    cameo_model_builder *builder;
    cameo_model *model;
    size_t pixel_count, class_count;
    check(cameo_make_model_builder(table, &builder));
    float *pixels = attach(builder, table, input_name, &pixel_count);
    float *scores = attach(builder, table, output_name, &class_count);
    check(cameo_build_model(builder, data, &model));

    /* The model needs none of these any more. */
    cameo_delete_model_builder(builder);
    cameo_delete_profile_table(table);
    cameo_delete_profile_table_builder(profiles);
    cameo_delete_model_data(data);

    /* Resize the picture straight into the input's buffer. */
    cameo_pixel_converter *converter;
    size_t stride = image.width * image.channels;
    check(cameo_make_pixel_converter(CAMEO_FLOAT32, (size_t)dims[3], (size_t)dims[2], &converter));
    check(cameo_pixel_converter_set_option(converter, "channels", dims[1] == 1 ? "grey" : "rgb"));
    check(cameo_pixel_converter_convert_into(converter, image.channels == 1 ? CAMEO_PIXEL_GREY : CAMEO_PIXEL_RGB,
                                             image.width, image.height, stride, image.samples, stride * image.height,
                                             pixels, pixel_count * sizeof *pixels));
    check(cameo_model_run(model, NULL));
    print_top_five(scores, class_count);

    cameo_delete_pixel_converter(converter);
    cameo_delete_model(model);
    free(scores);
    free(pixels);
    free(image.samples);
    return 0;
}
