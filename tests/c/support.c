#include "support.h"

#include <unistd.h>

void check(bool holds, const char *where, const char *condition) {
    if (holds) return;
    fprintf(stderr, "%s: not true: %s\n", where, condition);
    _Exit(EXIT_FAILURE);
}

void expect_ok(cameo_error *error, const char *where) {
    check(error == NULL, where, cameo_error_get_message(error));
}

void expect_error(cameo_error *error, int32_t code, const char *reason, const char *words, const char *where) {
    const char *found = cameo_error_get_reason(error), *text = cameo_error_get_message(error);
    if (cameo_error_get_code(error) != code || strcmp(found, reason) != 0 || strstr(text, words) == NULL) {
        fprintf(stderr, "%s: expected %d %s \"%s\", got %d %s \"%s\"\n", where, code, reason, words,
                cameo_error_get_code(error), found, text);
        _Exit(EXIT_FAILURE);
    }
    cameo_delete_error(error);
}

cameo_model_data *doubler(const char *dims) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, dims);
    add_node(&graph, "Add", "x x", "y");
    add_node(&graph, "Neg", "x", "z");
    add_output(&graph, "y");
    add_output(&graph, "z");
    return load_model(&graph);
}

cameo_model_builder *builder_for(const cameo_model_data *data) {
    cameo_profile_table *table;
    cameo_model_builder *builder;
    OK(cameo_build_profile_table(NULL, data, &table));
    OK(cameo_make_model_builder(table, &builder));
    cameo_delete_profile_table(table);
    return builder;
}

cameo_model *model_of(cameo_model_data *data) { return model_with(data, NULL, NULL); }

cameo_model *model_with(cameo_model_data *data, const char *key, const char *value) {
    cameo_model_builder *builder = builder_for(data);
    cameo_model *model;
    if (value != NULL) OK(cameo_model_builder_set_option(builder, key, value));
    OK(cameo_build_model(builder, data, &model));
    cameo_delete_model_data(data);
    cameo_delete_model_builder(builder);
    return model;
}

cameo_tensor *floats(const int64_t *dims, size_t rank, const float *values, size_t count) {
    cameo_tensor *tensor;
    OK(cameo_make_tensor(CAMEO_FLOAT32, dims, rank, values, count * sizeof *values, &tensor));
    return tensor;
}

void set_input(cameo_model *model, const char *name, cameo_tensor *tensor) {
    OK(cameo_model_set_input(model, name, tensor));
    cameo_delete_tensor(tensor);
}

const float *data_of(const cameo_tensor *tensor) {
    const void *data;
    size_t size;
    OK(cameo_tensor_get_data(tensor, &data, &size));
    return data;
}

bool has_values(const cameo_tensor *tensor, const float *values, size_t count) {
    size_t found;
    OK(cameo_tensor_get_element_count(tensor, &found));
    return found == count && memcmp(data_of(tensor), values, count * sizeof *values) == 0;
}

bool has_output(cameo_model *model, const char *name, const float *values, size_t count) {
    cameo_tensor *output;
    OK(cameo_model_get_output(model, name, &output));
    bool same = has_values(output, values, count);
    cameo_delete_tensor(output);
    return same;
}

bool settles_at_sleeping_workers(size_t count) {
    for (int attempt = 0; attempt < 3000; attempt++, usleep(10000)) {
        if (started_threads() == count && started_threads_sleep()) return true;
    }
    return false;
}

cameo_model *product_on(const char *threads) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "N 1");
    add_weights(&graph, "spread", "1 256", 1);
    add_weights(&graph, "w", "256 256", 1);
    add_node(&graph, "MatMul", "x spread", "wide");
    add_node(&graph, "MatMul", "wide w", "product");
    add_node(&graph, "ReduceMin", "product", "y");
    add_output(&graph, "y");
    return model_with(load_model(&graph), "threads", threads);
}

void run_rows(cameo_model *model, int64_t rows) {
    float values[100];
    for (int row = 0; row < rows; row++) values[row] = (float)(rows + row);
    set_input(model, "x", floats(DIMS(rows, 1), values, (size_t)rows));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", (float)(256 * rows));
}
