#include "support.h"

static cameo_profile_table_builder *new_builder(void) {
    cameo_profile_table_builder *builder;
    OK(cameo_make_profile_table_builder(&builder));
    return builder;
}

/* Also deletes the builder. */
static cameo_profile_table *table_of(cameo_profile_table_builder *builder, const cameo_model_data *data) {
    cameo_profile_table *table;
    OK(cameo_build_profile_table(builder, data, &table));
    cameo_delete_profile_table_builder(builder);
    return table;
}

/* Also deletes the table. */
static cameo_model *model_from(cameo_profile_table *table, const cameo_model_data *data) {
    cameo_model_builder *builder;
    cameo_model *model;
    OK(cameo_make_model_builder(table, &builder));
    cameo_delete_profile_table(table);
    OK(cameo_build_model(builder, data, &model));
    cameo_delete_model_builder(builder);
    return model;
}

static bool has_dims(const cameo_profile_table *table, const char *name, const int64_t *expected, size_t count) {
    const int64_t *dims;
    size_t rank;
    OK(cameo_profile_table_get_dims(table, name, &dims, &rank));
    return rank == count && memcmp(dims, expected, rank * sizeof *dims) == 0;
}

static void a_profile_overrides_the_declared_dims_and_rank(void) {
    cameo_model_data *data = doubler("1 3");
    cameo_profile_table_builder *builder = new_builder();
    OK(cameo_profile_table_builder_add_input_profile(builder, "x", CAMEO_FLOAT32, DIMS(2, -1, 1)));
    cameo_profile_table *table = table_of(builder, data);
    cameo_dtype dtype;
    OK(cameo_profile_table_get_dtype(table, "y", &dtype));
    CHECK(dtype == CAMEO_FLOAT32 && has_dims(table, "y", DIMS(2, -1, 1)));

    cameo_model *model = model_from(table, data);
    set_input(model, "x", floats(DIMS(2, 1, 1), FLOATS(1, 2)));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", 2, 4);
    cameo_delete_model(model);
    cameo_delete_model_data(data);
}

static void without_a_profile_the_declared_rank_and_fixed_dims_are_enforced(void) {
    cameo_model *model = model_of(doubler("N 2"));
    cameo_tensor *flat = floats(DIMS(2), FLOATS(1, 2)), *wide = floats(DIMS(1, 3), FLOATS(1, 2, 3)), *integers;
    OK(cameo_make_tensor(CAMEO_INT32, DIMS(1, 2), (int32_t[]){1, 2}, 8, &integers));
    FAILS(cameo_model_set_input(model, "x", flat), 3, "shape_mismatch", "\"x\" is float32[N, 2], but was given float32[2]");
    FAILS(cameo_model_set_input(model, "x", wide), 3, "shape_mismatch", "float32[1, 3]");
    FAILS(cameo_model_set_input(model, "x", integers), 3, "type_mismatch", "int32");
    FAILS(cameo_model_set_input(model, "X", flat), 5, "input_not_found", "\"X\" (did you mean \"x\"?); there are: \"x\"");
    cameo_delete_tensor(flat);
    cameo_delete_tensor(wide);
    cameo_delete_tensor(integers);
    cameo_delete_model(model);
}

static void dims_of_one_name_may_differ_until_an_operator_needs_them_equal(void) {
    message graph = {0};
    add_input(&graph, "a", CAMEO_FLOAT32, "N N");
    add_input(&graph, "b", CAMEO_FLOAT32, "N N");
    add_node(&graph, "MatMul", "a b", "product");
    add_output(&graph, "product");
    cameo_model *model = model_of(load_model(&graph));
    set_input(model, "a", floats(DIMS(1, 2), FLOATS(1, 2)));
    set_input(model, "b", floats(DIMS(2, 3), FLOATS(1, 2, 3, 4, 5, 6)));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "product", 9, 12, 15);
    set_input(model, "b", floats(DIMS(3, 2), FLOATS(1, 2, 3, 4, 5, 6)));
    FAILS(cameo_model_run(model, NULL), 3, "shape_mismatch", "(MatMul): dims [1, 2] and [3, 2]");
    cameo_delete_model(model);
}

static void an_input_with_an_initializer_is_constant_unless_it_is_profiled(void) {
    message graph = {0};
    add_input(&graph, "w", CAMEO_FLOAT32, "N");
    add_weights(&graph, "w", "2", 5);
    add_node(&graph, "Neg", "w", "y");
    add_output(&graph, "y");
    cameo_model_data *data = load_model(&graph);
    cameo_profile_table *table = table_of(NULL, data);
    CHECK(has_dims(table, "w", DIMS(2)));
    cameo_model *constant = model_from(table, data);
    cameo_tensor *other = floats(DIMS(3), FLOATS(1, 2, 3));
    FAILS(cameo_model_set_input(constant, "w", other), 5, "input_not_found", "\"w\"");
    OK(cameo_model_run(constant, NULL));
    CHECK_OUTPUT(constant, "y", -5, -5);

    cameo_profile_table_builder *builder = new_builder();
    OK(cameo_profile_table_builder_add_input_profile(builder, "w", CAMEO_FLOAT32, DIMS(3)));
    cameo_model *variable = model_from(table_of(builder, data), data);
    set_input(variable, "w", other);
    OK(cameo_model_run(variable, NULL));
    CHECK_OUTPUT(variable, "y", -1, -2, -3);
    cameo_delete_model(constant);
    cameo_delete_model(variable);
    cameo_delete_model_data(data);
}

static void an_intermediate_may_be_named_and_the_rest_is_pruned(void) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "2");
    add_input(&graph, "later", CAMEO_FLOAT32, "2");
    add_node(&graph, "Relu", "x", "hidden");
    add_node(&graph, "Frobnicate", "hidden later", "y");
    add_output(&graph, "y");
    cameo_model_data *data = load_model(&graph);
    cameo_profile_table *table;
    FAILS(cameo_build_profile_table(NULL, data, &table), 12, "unsupported", "Frobnicate");

    cameo_profile_table_builder *builder = new_builder();
    OK(cameo_profile_table_builder_add_output_name(builder, "hidden"));
    cameo_model *model = model_from(table_of(builder, data), data);
    set_input(model, "x", floats(DIMS(2), FLOATS(-1, 2)));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "hidden", 0, 2);
    cameo_tensor *output;
    FAILS(cameo_model_get_output(model, "y", &output), 5, "output_not_found", "there are: \"hidden\"");
    cameo_delete_model(model);
    cameo_delete_model_data(data);
}

static void names_are_given_once_and_must_exist(void) {
    cameo_model_data *data = doubler("2");
    cameo_profile_table *table;
    cameo_profile_table_builder *inputs = new_builder(), *outputs = new_builder(), *types = new_builder();
    OK(cameo_profile_table_builder_add_input_profile(inputs, "w", CAMEO_FLOAT32, NULL, 0));
    FAILS(cameo_profile_table_builder_add_input_profile(inputs, "w", CAMEO_FLOAT32, DIMS(2)), 6, "duplicate_name", "\"w\"");
    FAILS(cameo_profile_table_builder_add_input_profile(inputs, "x", CAMEO_FLOAT32, DIMS(-2)), 3, "invalid_argument", "-2");
    FAILS(cameo_build_profile_table(inputs, data, &table), 5, "input_not_found", "there are: \"x\"");
    OK(cameo_profile_table_builder_add_output_name(outputs, "w"));
    FAILS(cameo_profile_table_builder_add_output_name(outputs, "w"), 6, "duplicate_name", "\"w\"");
    FAILS(cameo_build_profile_table(outputs, data, &table), 5, "output_not_found", "there are: \"y\", \"z\"");
    OK(cameo_profile_table_builder_add_input_profile(types, "x", CAMEO_INT8, DIMS(2)));
    FAILS(cameo_build_profile_table(types, data, &table), 3, "type_mismatch", "int8");
    cameo_delete_profile_table_builder(inputs);
    cameo_delete_profile_table_builder(outputs);
    cameo_delete_profile_table_builder(types);
    cameo_delete_model_data(data);
}

static void an_unknown_rank_has_no_dims_but_runs(void) {
    cameo_model_data *data = doubler(NULL);
    cameo_profile_table *table = table_of(NULL, data);
    const int64_t *dims;
    size_t rank;
    FAILS(cameo_profile_table_get_dims(table, "y", &dims, &rank), 9, "unknown_rank", "\"y\"");
    FAILS(cameo_profile_table_get_dims(table, "w", &dims, &rank), 5, "variable_not_found", "\"x\", \"y\", \"z\"");
    cameo_model *model = model_from(table, data);
    set_input(model, "x", floats(NULL, 0, FLOATS(4)));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", 8);
    cameo_delete_model(model);
    cameo_delete_model_data(data);
}

static void a_model_is_built_only_from_its_tables_data(void) {
    cameo_model_data *data = doubler("2"), *twin = doubler("2");
    cameo_model_builder *builder = builder_for(data);
    cameo_model *model;
    FAILS(cameo_build_model(builder, twin, &model), 3, "wrong_model_data", "other model data");
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);
    cameo_delete_model_data(twin);
}

int main(void) {
    a_profile_overrides_the_declared_dims_and_rank();
    without_a_profile_the_declared_rank_and_fixed_dims_are_enforced();
    dims_of_one_name_may_differ_until_an_operator_needs_them_equal();
    an_input_with_an_initializer_is_constant_unless_it_is_profiled();
    an_intermediate_may_be_named_and_the_rest_is_pruned();
    names_are_given_once_and_must_exist();
    an_unknown_rank_has_no_dims_but_runs();
    a_model_is_built_only_from_its_tables_data();
}
