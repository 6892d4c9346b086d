/* The C that the manual quotes, where no example has it. It stands alone, with the examples' `check`. */
#undef NDEBUG
#include <assert.h>
#include <cameo/cameo.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cameo_error *error) {
    if (error == NULL) return;
    fprintf(stderr, "error: %s\n", cameo_error_get_message(error));
    exit(EXIT_FAILURE);
}

static bool has_near(const cameo_tensor *tensor, size_t index, float expected) {
    const void *data;
    size_t size;
    check(cameo_tensor_get_data(tensor, &data, &size));
    return index < size / sizeof(float) && fabsf(((const float *)data)[index] - expected) < 1e-5f;
}

static void say(void *context, cameo_log_level level, const char *message) {
    if (level >= CAMEO_LOG_WARNING) fprintf(context, "cameo: %s\n", message);
}

/* It also deletes the graph. */
static cameo_model *model_of(cameo_model_data_builder *graph, bool on_gpu_if_any) {
    cameo_model_data *data;
    cameo_profile_table *table;
    cameo_model_builder *builder;
    cameo_model *model;
    check(cameo_build_model_data(graph, &data));
    check(cameo_build_profile_table(NULL, data, &table));
    check(cameo_make_model_builder(table, &builder));
    check(cameo_model_builder_set_log_callback(builder, say, NULL, stderr));
    if (on_gpu_if_any) {
        cameo_error *problem = cameo_check_backend("cuda");
        if (problem == NULL) check(cameo_model_builder_set_option(builder, "backend", "cuda"));
        cameo_delete_error(problem);
    }
    check(cameo_build_model(builder, data, &model));
    cameo_delete_model_builder(builder);
    cameo_delete_profile_table(table);
    cameo_delete_model_data(data);
    cameo_delete_model_data_builder(graph);
    return model;
}

/* One node that reads the constant "table", of two rows, and then `input` unless that is NULL. */
static cameo_model_data_builder *graph_of(const char *domain, const char *op_type, const char *input,
                                          const char *output) {
    const float values[] = {0.25f, 0.75f, 5.75f, 7.25f};
    cameo_model_data_builder *graph;
    cameo_tensor *table;
    check(cameo_make_model_data_builder(21, &graph));
    check(cameo_make_tensor(CAMEO_FLOAT32, (int64_t[]){2, 2}, 2, values, sizeof values, &table));
    check(cameo_model_data_builder_add_parameter(graph, "table", table));
    if (input) check(cameo_model_data_builder_add_input(graph, input, CAMEO_INT64, (int64_t[]){-1, -1}, 2));
    const char *inputs[] = {"table", input};
    check(cameo_model_data_builder_add_node(graph, domain, op_type, inputs, input ? 2 : 1, &output, 1));
    check(cameo_model_data_builder_add_output(graph, output));
    cameo_delete_tensor(table);
    return graph;
}

static void text_becomes_a_vector(void) {
    FILE *file = fopen("tokenizer.json", "w");
    assert(file);
    fputs("{\"pre_tokenizer\": {\"type\": \"Whitespace\"},"
          " \"model\": {\"type\": \"WordLevel\", \"vocab\": {\"a\": 0, \"gem\": 1}, \"unk_token\": \"a\"}}",
          file);
    fclose(file);
    cameo_model *model = model_of(graph_of("", "Gather", "input_ids", "last_hidden_state"), true);
    const char *texts[] = {"a gem"};
    const size_t count = 1;
    cameo_tokenizer *tokenizer;
    cameo_encoding *encoding;
    cameo_tensor *states, *mask, *means, *vectors;

    check(cameo_make_tokenizer_from_file("tokenizer.json", &tokenizer));
    check(cameo_tokenizer_encode_batch(tokenizer, texts, NULL, NULL, NULL, count, &encoding));
    check(cameo_model_set_encoding(model, encoding));
    check(cameo_model_run(model, NULL));
    check(cameo_model_get_output(model, "last_hidden_state", &states));
    check(cameo_encoding_get_tensor(encoding, "attention_mask", &mask));
    check(cameo_tensor_pool(states, mask, CAMEO_POOLING_MEAN, &means));
    check(cameo_tensor_normalize(means, &vectors));

    assert(has_near(vectors, 0, 0.6f) && has_near(vectors, 1, 0.8f));
    remove("tokenizer.json");
    cameo_delete_tensor(vectors);
    cameo_delete_tensor(means);
    cameo_delete_tensor(mask);
    cameo_delete_tensor(states);
    cameo_delete_encoding(encoding);
    cameo_delete_tokenizer(tokenizer);
    cameo_delete_model(model);
}

static void a_classifiers_first_row_is_read(void) {
    cameo_model_data_builder *graph = graph_of("ai.onnx.ml", "ZipMap", NULL, "output_probability");
    check(cameo_model_data_builder_add_attribute_ints(graph, "classlabels_int64s", (int64_t[]){0, 1}, 2));
    cameo_model *model = model_of(graph, false);
    check(cameo_model_run(model, NULL));

    cameo_value *rows, *row;
    cameo_tensor *labels, *probabilities;
    check(cameo_model_get_output_value(model, "output_probability", &rows));
    check(cameo_value_get_item(rows, 0, &row));
    check(cameo_value_get_map(row, &labels, &probabilities));

    assert(has_near(probabilities, 1, 0.75f));
    cameo_delete_tensor(probabilities);
    cameo_delete_tensor(labels);
    cameo_delete_value(row);
    cameo_delete_value(rows);
    cameo_delete_model(model);
}

static void a_frame_is_cropped_and_a_box_mapped_back(void) {
    static unsigned char frame[112][224][4];
    const size_t width = 224, height = 112, stride = sizeof frame[0], frame_size = sizeof frame;
    const float box[] = {10, 20};
    memset(frame, 255, sizeof frame);

    cameo_pixel_converter *converter;
    check(cameo_make_pixel_converter(CAMEO_FLOAT32, 224, 224, &converter));
    check(cameo_pixel_converter_set_option(converter, "fit", "crop"));
    check(cameo_pixel_converter_set_normalization(converter, (float[]){0.485f, 0.456f, 0.406f},
                                                  (float[]){0.229f, 0.224f, 0.225f}, 3));

    cameo_tensor *tensor;
    check(cameo_pixel_converter_convert(converter, CAMEO_PIXEL_BGRA, width, height, stride, frame, frame_size, &tensor));

    double scale_x, scale_y, offset_x, offset_y;
    check(cameo_pixel_converter_get_mapping(converter, width, height, &scale_x, &scale_y, &offset_x, &offset_y));
    double left = box[0] * scale_x + offset_x, top = box[1] * scale_y + offset_y;

    assert(has_near(tensor, 0, (1 - 0.485f) / 0.229f) && left == 61 && top == 10);
    cameo_delete_tensor(tensor);
    cameo_delete_pixel_converter(converter);
}

int main(void) {
    text_becomes_a_vector();
    a_classifiers_first_row_is_read();
    a_frame_is_cropped_and_a_box_mapped_back();
}
