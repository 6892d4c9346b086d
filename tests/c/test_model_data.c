#include "support.h"

#ifdef _WIN32
/* In no code page, and with a letter that takes two units of UTF-16. */
#define PATH "model data é камея 模型 𝔠.onnx"
#define PATH_IN_MESSAGES PATH
#else
/* Not UTF-8, which a path on Unix need not be. */
#define PATH "model data \xff.onnx"
#define PATH_IN_MESSAGES "model data \xef\xbf\xbd.onnx"
#endif

/* Four layers, of a MiB of weights each. With x all ones, y is all `4096 * last`. */
static void save_layers(float last) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "1");
    add_weights(&graph, "ones", "512", 1);
    add_node(&graph, "Mul", "x ones", "h0");
    for (int layer = 0; layer < 4; layer++) {
        char weights[8], inputs[16], output[8];
        sprintf(weights, "w%d", layer);
        sprintf(inputs, "h%d w%d", layer, layer);
        sprintf(output, "h%d", layer + 1);
        add_weights(&graph, weights, "512 512", layer == 3 ? last : 1.0f / 256);
        add_node(&graph, "MatMul", inputs, output);
    }
    add_node(&graph, "ReduceMax", "h4", "y");
    add_output(&graph, "y");
    save_model(&graph, PATH);
}

static cameo_model_data *open_layers(void) {
    cameo_model_data *data;
    OK(cameo_make_model_data_from_onnx(PATH, &data));
    return data;
}

/* Also deletes the model. */
static void check_layers(cameo_model *model, float last) {
    set_input(model, "x", floats(DIMS(1), FLOATS(1)));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", 4096 * last);
    cameo_delete_model(model);
}

static void a_file_that_has_changed_is_refused(void) {
    save_layers(1);
    cameo_model_data *data = open_layers();
    cameo_model_builder *builder = builder_for(data);
    cameo_model *model;
    save_layers(2);
    FAILS(cameo_build_model(builder, data, &model), 15, "file_changed", "model data ");
    truncate_file(PATH, 100);
    FAILS(cameo_build_model(builder, data, &model), 15, "file_changed", "has changed");
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);
}

static void the_file_stays_open_when_another_takes_its_name(void) {
    save_layers(1);
    cameo_model_data *data = open_layers();
    /* Windows may keep the name of a deleted file until it is closed. */
    rename_file(PATH, "old model data.onnx");
    remove_file("old model data.onnx");
    save_layers(2);
    check_layers(model_of(data), 1);
}

static void a_built_model_never_touches_the_file(void) {
    const char *const backends[] = {"cpu", "tract"};
    for (int backend = 0; backend < (HAS_TRACT ? 2 : 1); backend++) {
        save_layers(3);
        cameo_model_data *data = open_layers();
        cameo_model_builder *builder = builder_for(data);
        cameo_model *model, *clone;
        OK(cameo_model_builder_set_option(builder, "backend", backends[backend]));
        OK(cameo_build_model(builder, data, &model));
        truncate_file(PATH, 0);
        OK(cameo_model_clone(model, &clone));
        check_layers(model, 3);
        check_layers(clone, 3);
        cameo_delete_model_builder(builder);
        cameo_delete_model_data(data);
    }
}

static void only_the_packed_weights_stay_in_memory_and_clones_share_them(void) {
    save_layers(1);
    cameo_model_data *data = open_layers();
    cameo_model_builder *builder = builder_for(data);
    cameo_model *models[4];
    OK(cameo_model_builder_set_option(builder, "memory_limit", "2M"));
    FAILS(cameo_build_model(builder, data, &models[0]), 8, "memory_limit", "2097152");
    /* The four packed, in the 16 bits that these fit, and one on its way. */
    OK(cameo_model_builder_set_option(builder, "memory_limit", "3152K"));
    OK(cameo_build_model(builder, data, &models[0]));
    for (int clone = 1; clone < 4; clone++) OK(cameo_model_clone(models[0], &models[clone]));
    for (int clone = 0; clone < 4; clone++) check_layers(models[clone], 1);
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);
}

static void one_call_gives_a_model_or_says_what_is_wrong_with_the_file(void) {
    cameo_model *model;
    save_layers(1);
    OK(cameo_make_model_from_onnx(PATH, &model));
    check_layers(model, 1);
    truncate_file(PATH, 2000000);
    FAILS(cameo_make_model_from_onnx(PATH, &model), 3, "invalid_model", "truncated");
    remove_file(PATH);
    FAILS(cameo_make_model_from_onnx(PATH, &model), 5, "file_not_found", "\"" PATH_IN_MESSAGES "\"");
    FAILS(cameo_make_model_from_onnx(".", &model), 3, "not_onnx", "folder");
#ifdef _WIN32
    FAILS(cameo_make_model_from_onnx("caf\xe9.onnx", &model), 3, "invalid_argument", "not UTF-8");
#endif
}

static void a_model_that_cannot_run_can_still_be_asked_about(void) {
    message graph = {0};
    add_input(&graph, "ids", CAMEO_INT64, "batch 7");
    add_node(&graph, "Frobnicate", "ids", "y");
    add_output(&graph, "y");
    cameo_model_data *data = load_model(&graph);
    const cameo_port *port;
    const char *name, *value;
    const int64_t *dims;
    size_t count, rank;
    cameo_dtype dtype;
    OK(cameo_model_data_get_input_count(data, &count));
    OK(cameo_model_data_get_input_port(data, 0, &port));
    OK(cameo_port_get_name(port, &name));
    OK(cameo_port_get_dtype(port, &dtype));
    OK(cameo_port_get_dims(port, &dims, &rank));
    OK(cameo_port_get_dim_name(port, 0, &value));
    CHECK(count == 1 && strcmp(name, "ids") == 0 && dtype == CAMEO_INT64);
    CHECK(rank == 2 && dims[0] == -1 && dims[1] == 7 && strcmp(value, "batch") == 0);
    FAILS(cameo_port_get_dim_name(port, 2, &value), 11, "index_out_of_range", "axis 2");

    OK(cameo_model_data_get_output_count(data, &count));
    FAILS(cameo_model_data_get_output_port(data, count, &port), 11, "index_out_of_range", "output 1");
    OK(cameo_model_data_get_metadata_count(data, &count));
    OK(cameo_model_data_get_metadata(data, 0, &name, &value));
    CHECK(count == 1 && strcmp(name, "colour") == 0 && strcmp(value, "blue") == 0);
    cameo_delete_model_data(data);
}

int main(void) {
    a_file_that_has_changed_is_refused();
    the_file_stays_open_when_another_takes_its_name();
    a_built_model_never_touches_the_file();
    only_the_packed_weights_stay_in_memory_and_clones_share_them();
    one_call_gives_a_model_or_says_what_is_wrong_with_the_file();
    a_model_that_cannot_run_can_still_be_asked_about();
}
