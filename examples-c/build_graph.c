/* Builds a dense layer node by node, without a file, and runs it. */

#include <cameo/cameo.h>
#include <stdio.h>
#include <stdlib.h>

static void check(cameo_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", cameo_error_get_message(error));
        exit(1);
    }
}

/* y = Relu(0.5 * x * transposed weights), for any number of rows. */
static cameo_model_data *dense_layer(void) {
    const float values[] = {2, 4, 6, -2, -2, -2};
    cameo_tensor *weights;
    check(cameo_make_tensor(CAMEO_FLOAT32, (int64_t[]){2, 3}, 2, values, sizeof values, &weights));

    cameo_model_data_builder *graph;
    check(cameo_make_model_data_builder(21, &graph));
    check(cameo_model_data_builder_add_input(graph, "x", CAMEO_FLOAT32, (int64_t[]){-1, 3}, 2));
    check(cameo_model_data_builder_add_parameter(graph, "weights", weights));
    check(cameo_model_data_builder_add_node(graph, "", "Gemm", (const char *[]){"x", "weights"}, 2,
                                            (const char *[]){"sums"}, 1));
    check(cameo_model_data_builder_add_attribute_int(graph, "transB", 1));
    check(cameo_model_data_builder_add_attribute_float(graph, "alpha", 0.5f));
    check(cameo_model_data_builder_add_node(graph, "", "Relu", (const char *[]){"sums"}, 1,
                                            (const char *[]){"y"}, 1));
    check(cameo_model_data_builder_add_output(graph, "y"));

    cameo_model_data *data;
    check(cameo_build_model_data(graph, &data));
    cameo_delete_model_data_builder(graph);
    cameo_delete_tensor(weights);
    return data;
}

int main(void) {
    cameo_model_data *data = dense_layer();
    cameo_profile_table_builder *profiles;
    cameo_profile_table *table;
    check(cameo_make_profile_table_builder(&profiles));
    check(cameo_profile_table_builder_add_input_profile(profiles, "x", CAMEO_FLOAT32, (int64_t[]){1, 3}, 2));
    check(cameo_build_profile_table(profiles, data, &table));

    float x[] = {1, 2, 3}, y[2];
    cameo_model_builder *builder;
    cameo_model *model;
    check(cameo_make_model_builder(table, &builder));
    check(cameo_model_builder_attach_external_buffer(builder, "x", x, sizeof x));
    check(cameo_model_builder_attach_external_buffer(builder, "y", y, sizeof y));
    check(cameo_build_model(builder, data, &model));
    check(cameo_model_run(model, NULL));
    printf("y = %g %g\n", (double)y[0], (double)y[1]);

    cameo_delete_model(model);
    cameo_delete_model_builder(builder);
    cameo_delete_profile_table(table);
    cameo_delete_profile_table_builder(profiles);
    cameo_delete_model_data(data);
    return y[0] == 14 && y[1] == 0 ? 0 : 1;
}
