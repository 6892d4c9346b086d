#include "graphs.h"

static void gives_what_cameo_does(void) {
    cameo_model *direct;
    cameo_tensor *expected;
    menoh_model_data_handle data;
    menoh_variable_profile_table_builder_handle profiles;
    menoh_variable_profile_table_handle table;
    menoh_model_builder_handle builder;
    menoh_model_handle model;
    float pixels[28 * 28];
    for (size_t at = 0; at < 28 * 28; at++) pixels[at] = (float)(at % 7) / 7;
    OK(cameo_make_model_from_onnx(DIGITS, &direct));
    set_input(direct, "pixels", floats(DIMS(1, 1, 28, 28), pixels, 28 * 28));
    OK(cameo_model_run(direct, NULL));
    OK(cameo_model_get_output(direct, "probabilities", &expected));

    SUCCEEDS(menoh_make_model_data_from_onnx(DIGITS, &data));
    SUCCEEDS(menoh_make_variable_profile_table_builder(&profiles));
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    SUCCEEDS(menoh_variable_profile_table_builder_add_input_profile_dims_4(profiles, "pixels", 0, 1, 1, 28, 28));
    SUCCEEDS(menoh_variable_profile_table_builder_add_output_profile(profiles, "probabilities", menoh_dtype_int8));
    SUCCEEDS(menoh_build_variable_profile_table(profiles, data, &table));
    SUCCEEDS(menoh_make_model_builder(table, &builder));
    SUCCEEDS(menoh_model_builder_attach_external_buffer(builder, "pixels", pixels));
    SUCCEEDS(menoh_build_model(builder, data, "mkldnn", "", &model));
    menoh_delete_model_data(data);
    SUCCEEDS(menoh_model_run(model));
    CHECK(memcmp(floats_in(model, "probabilities"), data_of(expected), 10 * sizeof(float)) == 0);

    menoh_delete_variable_profile_table_builder(profiles);
    menoh_delete_variable_profile_table(table);
    menoh_delete_model_builder(builder);
    menoh_delete_model(model);
    cameo_delete_tensor(expected);
    cameo_delete_model(direct);
}

static void declarations_play_no_part_and_the_file_may_go(void) {
    message written = {0};
    menoh_model_data_handle data;
    add_input(&written, "x", CAMEO_INT8, "3");
    add_input(&written, "b", CAMEO_FLOAT32, "4");
    add_weights(&written, "b", "2", 1);
    add_node(&written, "Sub", "x b", "y");
    add_output(&written, "nothing");
    save_model(&written, "declared.onnx");
    SUCCEEDS(menoh_make_model_data_from_onnx("declared.onnx", &data));
    CHECK(remove("declared.onnx") == 0);

    /* A program may go on where the file ends. */
    graph more = {.data = data};
    node(&more, "FC", "y w", "z", "");
    parameter(&more, "w", "1 2", "10 1");
    menoh_model_handle model = new_model(data, "2 2", "z");
    run_with(model, "1 2 3 4");
    CHECK_VARIABLE(model, "z", "2 1", "1 23");
    menoh_delete_model(model);
    menoh_delete_model_data(data);
    free(more.proto.data);
}

static void a_reshape_does_not_fix_the_batch(void) {
    menoh_variable_profile_table_handle table;
    graph *made = new_graph();
    node(made, "Reshape", "x shape", "flat", "");
    node(made, "Dropout", "flat", "kept mask", "");
    node(made, "Gemm", "kept w b", "y", "transB=1");
    parameter(made, "shape", "2", "1 2");
    parameter(made, "w", "1 2", "10 1");
    parameter(made, "b", "1", "0.5");
    menoh_model_data_handle data = load_file_of(made, 8);
    menoh_model_handle model = new_model(data, "2 2 1 1", "y");
    run_with(model, "1 2 3 4");
    CHECK_VARIABLE(model, "y", "2 1", "12.5 34.5");
    REFUSES(build_table(data, "2 3 1 1", "y", &table), dimension_mismatch, "Reshape");
    menoh_delete_model_data(data);

    /* Menoh drops neither one that is added by hand, nor, as it refuses them, those of newer files. */
    REFUSES(build_table(made->data, "2 2 1 1", "y", &table), dimension_mismatch, "Reshape");
    data = load_file_of(made, 10);
    REFUSES(build_table(data, "2 2 1 1", "y", &table), dimension_mismatch, "Reshape");
    menoh_delete_model_data(data);
    menoh_delete_model(model);
    delete_graph(made);
}

static void opsets_count_beyond_menohs_operators_and_versions(void) {
    menoh_variable_profile_table_handle table;
    graph *made = new_graph();
    node(made, "Constant", "", "one", "value_float=1.0");
    node(made, "Max", "x one", "raised", "");
    node(made, "Softmax", "raised", "y", "");
    menoh_model_data_handle data = load_file_of(made, 12);
    menoh_model_handle model = new_model(data, "1 2 2", "y");
    run_with(model, "1 0 -1 -2");
    CHECK_VARIABLE(model, "y", "1 2 2", "0.25 0.25 0.25 0.25");
    menoh_delete_model_data(data);

    data = load_file_of(made, 6);
    REFUSES(build_table(data, "1 2", "y", &table), unsupported_operator, "Max needs a file of opset 7");
    menoh_delete_model_data(data);
    data = load_file_of(made, 1000);
    REFUSES(build_table(data, "1 2", "y", &table), unsupported_onnx_opset_version, "1000");
    menoh_delete_model_data(data);
    menoh_delete_model(model);
    delete_graph(made);
}

static void other_things_are_refused(void) {
    menoh_model_data_handle data = NULL;
    const uint8_t *words = (const uint8_t *)"dummy data";
    REFUSES(menoh_make_model_data_from_onnx("", &data), invalid_filename, "invalid filename");
    REFUSES(menoh_make_model_data_from_onnx("absent.onnx", &data), invalid_filename, "absent.onnx");
    REFUSES(menoh_make_model_data_from_onnx(".", &data), invalid_filename, "\".\"");
    REFUSES(menoh_make_model_data_from_onnx("/dev/null", &data), onnx_parse_error, "/dev/null");
    REFUSES(menoh_make_model_data_from_onnx_data_on_memory(words, 10, &data), onnx_parse_error, "parse error");
    REFUSES(menoh_make_model_data_from_onnx_data_on_memory(words, -1, &data), onnx_parse_error, "-1 bytes");
    REFUSES(menoh_make_model_data_from_onnx_data_on_memory(NULL, 0, &data), onnx_parse_error, "not an ONNX model");
    CHECK(data == NULL);
}

/* Gives whether a table could be built. */
static bool try_bytes(const uint8_t *bytes, size_t size) {
    menoh_model_data_handle data = NULL;
    menoh_variable_profile_table_handle table = NULL;
    menoh_error_code code = menoh_make_model_data_from_onnx_data_on_memory(bytes, (int32_t)size, &data);
    if (code == 0) code = build_table(data, "1 1 2 2", "y", &table);
    CHECK(code != menoh_error_code_unknown_error && code != menoh_error_code_std_error);
    menoh_delete_variable_profile_table(table);
    menoh_delete_model_data(data);
    return code == 0;
}

static void damage_is_an_error(void) {
    graph *made = new_graph();
    node(made, "MaxPool", "x", "pooled", "kernel_shape=[2 2];pads=[1 1];strides=[2 2]");
    node(made, "Reshape", "pooled", "flat", "shape=[1 4]");
    node(made, "FC", "flat w", "y", "axis=1");
    parameter(made, "w", "1 4", "1 2 3 4");
    buffer file = file_of(made, 0);
    CHECK(try_bytes(file.data, file.size));
    for (size_t at = 0; at < file.size; at++) {
        CHECK(!try_bytes(file.data, at));
        for (unsigned bit = 1; bit < 256; bit <<= 1) {
            file.data[at] ^= (unsigned char)bit;
            try_bytes(file.data, file.size);
            file.data[at] ^= (unsigned char)bit;
        }
    }
    free(file.data);
    delete_graph(made);
}

int main(void) {
    gives_what_cameo_does();
    declarations_play_no_part_and_the_file_may_go();
    a_reshape_does_not_fix_the_batch();
    opsets_count_beyond_menohs_operators_and_versions();
    other_things_are_refused();
    damage_is_an_error();
}
