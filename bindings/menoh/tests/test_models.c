/* Tables, buffers and backends. */
#include "graphs.h"

/* y = relu(x w' + b) and z = |x|, with the nodes out of order. */
static graph *two_branches(void) {
    graph *made = new_graph();
    node(made, "Relu", "product", "y", "");
    node(made, "FC", "x w b", "product", "");
    node(made, "Abs", "x", "z", "");
    parameter(made, "w", "2 2", "1 1 1 -1");
    parameter(made, "b", "2", "0 0");
    parameter(made, "shape", "1", "0");
    return made;
}

static void a_table_knows_every_variable(graph *made) {
    menoh_variable_profile_table_handle table;
    menoh_dtype dtype;
    int32_t number;
    const int32_t *dims;
    SUCCEEDS(build_table(made->data, "3 2 1", "z", &table));
    const char *const expected[][2] = {{"x", "3 2 1"}, {"w", "2 2"}, {"shape", "1"}, {"product", "3 2"}, {"y", "3 2"}};
    for (size_t at = 0; at < 5; at++) {
        SUCCEEDS(menoh_variable_profile_table_get_dims(table, expected[at][0], &number, &dims));
        CHECK(are_dims(dims, number, expected[at][1]));
    }
    CHECK(!menoh_variable_profile_table_get_dtype(table, "shape", &dtype) && dtype == menoh_dtype_int64);
    CHECK(!menoh_variable_profile_table_get_dims_size(table, "z", &number) && number == 3);
    CHECK(!menoh_variable_profile_table_get_dims_at(table, "z", 1, &number) && number == 2);
    REFUSES(menoh_variable_profile_table_get_dims_at(table, "z", 3, &number), index_out_of_range, "none at 3");
    REFUSES(menoh_variable_profile_table_get_dims_at(table, "z", -1, &number), index_out_of_range, "none at -1");
    REFUSES(menoh_variable_profile_table_get_dtype(table, "other", &dtype), variable_not_found, "other");
    menoh_delete_variable_profile_table(table);
}

static void buffers_start_as_zeros_and_stay_in_place(graph *made) {
    menoh_model_handle model = new_model(made->data, "1 2", "product y w x");
    menoh_dtype dtype;
    int32_t number;
    float *y = floats_in(model, "y");
    CHECK_VARIABLE(model, "x", "1 2", "0 0");
    CHECK_VARIABLE(model, "y", "1 2", "0 0");
    run_with(model, "1 2");
    CHECK_VARIABLE(model, "product", "1 2", "3 -1");
    CHECK_VARIABLE(model, "w", "2 2", "1 1 1 -1");
    run_with(model, "5 1");
    CHECK(y == floats_in(model, "y") && y[0] == 6 && y[1] == 4);
    CHECK(!menoh_model_get_variable_dtype(model, "y", &dtype) && dtype == menoh_dtype_float);
    CHECK(!menoh_model_get_variable_dims_size(model, "y", &number) && number == 2);
    CHECK(!menoh_model_get_variable_dims_at(model, "y", 0, &number) && number == 1);
    REFUSES(menoh_model_get_variable_buffer_handle(model, "z", &(void *){NULL}), variable_not_found, "z");
    menoh_delete_model(model);
}

static void there_may_be_nothing_to_compute(graph *made) {
    menoh_model_handle model = new_model(made->data, "1 2", "");
    run_with(model, "1 2");
    CHECK_VARIABLE(model, "x", "1 2", "1 2");
    menoh_delete_model(model);
    model = new_model(made->data, "0 2", "y");
    run_with(model, "");
    CHECK_VARIABLE(model, "y", "0 2", "");
    menoh_delete_model(model);
}

static void attached_buffers_may_overlap(graph *made) {
    float state[] = {5, -1}, z[2];
    menoh_model_handle model;
    menoh_model_builder_handle builder = new_builder(made->data, "1 2", "y z");
    SUCCEEDS(menoh_model_builder_attach_external_buffer(builder, "y", state));
    SUCCEEDS(menoh_model_builder_attach_external_buffer(builder, "x", state));
    SUCCEEDS(menoh_model_builder_attach_external_buffer(builder, "z", z));
    SUCCEEDS(menoh_model_builder_attach_external_buffer(builder, "unknown", z));
    REFUSES(menoh_model_builder_attach_external_buffer(builder, "z", z), same_named_variable_already_exist, "\"z\"");
    SUCCEEDS(menoh_build_model(builder, made->data, "mkldnn", "", &model));
    CHECK(floats_in(model, "y") == state && floats_in(model, "z") == z);
    SUCCEEDS(menoh_model_run(model));
    CHECK(state[0] == 4 && state[1] == 6 && z[0] == 5 && z[1] == 1);
    SUCCEEDS(menoh_model_run(model));
    CHECK(state[0] == 10 && state[1] == 0);
    menoh_delete_model(model);
    menoh_delete_model_builder(builder);
}

static void a_model_takes_the_data_as_it_is_when_built(void) {
    graph *first = two_branches(), *second = two_branches(), *other = new_graph();
    menoh_model_handle model;
    menoh_model_builder_handle builder = new_builder(first->data, "1 2", "y");
    delete_graph(first);
    second->parameters[1].floats[0] = 100;
    SUCCEEDS(menoh_build_model(builder, second->data, "mkldnn", "", &model));
    delete_graph(second);
    run_with(model, "2 1");
    CHECK_VARIABLE(model, "y", "1 2", "103 1");
    menoh_delete_model(model);

    node(other, "Transpose", "x", "y", "");
    REFUSES(menoh_build_model(builder, other->data, "mkldnn", "", &model), dimension_mismatch, "\"y\"");
    delete_graph(other);
    menoh_delete_model_builder(builder);
}

static void a_table_does_not_read_large_weights(void) {
    graph *made = new_graph();
    menoh_variable_profile_table_handle table;
    int32_t dim;
    float too_few;
    node(made, "FC", "x w", "y", "");
    SUCCEEDS(menoh_model_data_add_parameter(made->data, "w", menoh_dtype_float, 2, (int32_t[]){4096, 2}, &too_few));
    SUCCEEDS(build_table(made->data, "1 2", "y", &table));
    CHECK(!menoh_variable_profile_table_get_dims_at(table, "y", 1, &dim) && dim == 4096);
    menoh_delete_variable_profile_table(table);
    delete_graph(made);
}

static void a_profile_may_replace_a_parameter_and_have_any_type(void) {
    for (menoh_dtype dtype = 0; dtype <= menoh_dtype_int64; dtype++) {
        const int32_t sizes[] = {4, 2, 8, 1, 2, 4, 8};
        int32_t size;
        menoh_dtype found;
        menoh_variable_profile_table_builder_handle profiles;
        menoh_variable_profile_table_handle table;
        graph *made = new_graph();
        node(made, "Identity", "x", "y", "");
        parameter(made, "x", "1", "1");
        CHECK(!menoh_dtype_size(dtype, &size) && size == sizes[dtype]);
        SUCCEEDS(menoh_make_variable_profile_table_builder(&profiles));
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        SUCCEEDS(menoh_variable_profile_table_builder_add_input_profile_dims_2(profiles, "x", dtype, 2, 3));
        SUCCEEDS(menoh_variable_profile_table_builder_add_input_profile(profiles, "x", dtype, 0, NULL));
        SUCCEEDS(menoh_build_variable_profile_table(profiles, made->data, &table));
        CHECK(!menoh_variable_profile_table_get_dtype(table, "y", &found) && found == dtype);
        CHECK(!menoh_variable_profile_table_get_dims_at(table, "y", 1, &size) && size == 3);
        menoh_delete_variable_profile_table(table);
        menoh_delete_variable_profile_table_builder(profiles);
        delete_graph(made);
    }
}

static menoh_error_code try_backend(graph *made, const char *backend, const char *config) {
    menoh_model_handle model = NULL;
    menoh_model_builder_handle builder = new_builder(made->data, "1 2", "y");
    menoh_error_code code = menoh_build_model(builder, made->data, backend, config, &model);
    menoh_delete_model(model);
    menoh_delete_model_builder(builder);
    return code;
}

static void backends_are_checked(graph *made) {
    const char *composite = "composite_backend";
    SUCCEEDS(try_backend(made, "mkldnn", "{\"cpu_id\":0, \"more\": [-1.5e+3, true, null, {}, [], \"\\u00e9\\\"\"]}"));
    SUCCEEDS(try_backend(made, "mkldnn_with_generic_fallback", " { \"log_output\" : \"stdout\" } "));
    SUCCEEDS(try_backend(made, composite, "{\"backends\": [{\"type\": \"mkldnn\"} , {\"type\": \"generic\"}]}"));
    SUCCEEDS(try_backend(made, composite, "{\"note\": \"log_output\", \"backends\": []}"));
    REFUSES(try_backend(made, "cuda", ""), invalid_backend_name, "backend name error: \"cuda\"");
    REFUSES(try_backend(made, composite, "{\"a\":1,\"log_output\":\"tape\"}"), invalid_backend_config_error, "tape");
    REFUSES(try_backend(made, composite, "{\"backends\":[{\"type\":1},{}]}"), invalid_backend_config_error, "{} has");
    REFUSES(try_backend(made, composite, "{\"backends\":3}"), invalid_backend_config_error, "a list");

    char deep[1000] = {0};
    memset(deep, '[', sizeof deep - 1);
    const char *const bad[] = {" ", "{", "{1:2}", "{\"a\"}", "[1,]", "01", "1.", "-", "\"a", "\"\\", "\"\\u12\"", deep};
    for (size_t at = 0; at < sizeof bad / sizeof *bad; at++) {
        REFUSES(try_backend(made, "mkldnn", bad[at]), json_parse_error, "at byte");
    }
}

static void threads_are_set_as_for_openmp(graph *made) {
    setenv("OMP_NUM_THREADS", "5,1", true);
    menoh_model_handle model = new_model(made->data, "1 2", "y");
    CHECK(started_threads() == 4);
    menoh_delete_model(model);
    setenv("OMP_NUM_THREADS", "many", true);
    SUCCEEDS(try_backend(made, "mkldnn", ""));
}

int main(void) {
    graph *made = two_branches();
    /* First, while no thread of another model may be ending. */
    threads_are_set_as_for_openmp(made);
    a_table_knows_every_variable(made);
    buffers_start_as_zeros_and_stay_in_place(made);
    there_may_be_nothing_to_compute(made);
    attached_buffers_may_overlap(made);
    backends_are_checked(made);
    delete_graph(made);
    a_model_takes_the_data_as_it_is_when_built();
    a_table_does_not_read_large_weights();
    a_profile_may_replace_a_parameter_and_have_any_type();
}
