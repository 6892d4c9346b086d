/* Keeps a cache that grows from run to run, as a decoder does, and then takes some of it back. */

#include <cameo/cameo.h>
#include <stdio.h>
#include <stdlib.h>

static void check(cameo_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", cameo_error_get_message(error));
        exit(1);
    }
}

/* present = past with the item joined to it; total = the sum of all that. */
static cameo_model_data *running_total(void) {
    cameo_model_data_builder *graph;
    cameo_model_data *data;
    check(cameo_make_model_data_builder(21, &graph));
    check(cameo_model_data_builder_add_input(graph, "item", CAMEO_FLOAT32, (int64_t[]){1}, 1));
    check(cameo_model_data_builder_add_input(graph, "past", CAMEO_FLOAT32, (int64_t[]){-1}, 1));
    check(cameo_model_data_builder_add_node(graph, "", "Concat", (const char *[]){"past", "item"}, 2,
                                            (const char *[]){"present"}, 1));
    check(cameo_model_data_builder_add_attribute_int(graph, "axis", 0));
    check(cameo_model_data_builder_add_node(graph, "", "ReduceSum", (const char *[]){"present"}, 1,
                                            (const char *[]){"total"}, 1));
    check(cameo_model_data_builder_add_output(graph, "present"));
    check(cameo_model_data_builder_add_output(graph, "total"));
    check(cameo_build_model_data(graph, &data));
    cameo_delete_model_data_builder(graph);
    return data;
}

static float item, total;

static void step(cameo_model *model, float next, float expected) {
    item = next;
    check(cameo_model_run(model, NULL));
    printf("after %g the total is %g\n", (double)item, (double)total);
    if (total != expected) exit(1);
}

int main(void) {
    cameo_model_data *data = running_total();
    cameo_profile_table *table;
    cameo_model_builder *builder;
    cameo_tensor *empty;
    cameo_model *model;
    check(cameo_build_profile_table(NULL, data, &table));
    check(cameo_make_model_builder(table, &builder));
    check(cameo_make_tensor(CAMEO_FLOAT32, (int64_t[]){0}, 1, NULL, 0, &empty));
    check(cameo_model_builder_add_state(builder, "past", "present", empty));
    check(cameo_model_builder_attach_external_buffer(builder, "item", &item, sizeof item));
    check(cameo_model_builder_attach_external_buffer(builder, "total", &total, sizeof total));
    check(cameo_build_model(builder, data, &model));

    step(model, 1, 1);
    step(model, 20, 21);
    step(model, 300, 321);
    check(cameo_model_truncate_state(model, "past", 0, 1));
    step(model, 50, 51);
    check(cameo_model_reset_state(model));
    step(model, 7, 7);

    cameo_delete_model(model);
    cameo_delete_tensor(empty);
    cameo_delete_model_builder(builder);
    cameo_delete_profile_table(table);
    cameo_delete_model_data(data);
    return 0;
}
