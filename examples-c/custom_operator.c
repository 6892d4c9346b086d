/* Adds an operator that rounds to a multiple of its attribute "step", and runs a model that uses it. */

#include <cameo/cameo.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cameo_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", cameo_error_get_message(error));
        exit(1);
    }
}

/* A callback passes an error on by returning it. */
#define TRY(call)                      \
    do {                               \
        cameo_error *failure = (call); \
        if (failure) return failure;   \
    } while (0)

typedef struct {
    float default_step;
} settings;

static cameo_error *get_step(const settings *context, const cameo_node *node, float *step) {
    const cameo_tensor *attribute;
    *step = context->default_step;
    TRY(cameo_node_get_attribute(node, "step", &attribute));
    if (!attribute) return NULL;

    cameo_dtype dtype;
    const void *data;
    size_t size;
    TRY(cameo_tensor_get_dtype(attribute, &dtype));
    TRY(cameo_tensor_get_data(attribute, &data, &size));
    if (dtype != CAMEO_FLOAT32 || size != sizeof *step) {
        return cameo_make_error(CAMEO_INVALID_ARGUMENT, "step must be a float");
    }
    memcpy(step, data, size);
    return NULL;
}

static cameo_error *infer(void *context, const cameo_node *node, cameo_inference *inference) {
    const cameo_port *input;
    cameo_dtype dtype;
    float step;
    TRY(get_step(context, node, &step));
    TRY(cameo_node_get_input_port(node, 0, &input));
    TRY(cameo_port_get_dtype(input, &dtype));
    if (dtype != CAMEO_FLOAT32) return cameo_make_error(CAMEO_UNIMPLEMENTED, "only float32 is supported");
    return cameo_inference_set_like(inference, 0, input);
}

static cameo_error *run(void *context, const cameo_node *node, cameo_call *call) {
    const cameo_tensor *input;
    const int64_t *dims;
    const void *from;
    void *to;
    size_t rank, size;
    float step;
    TRY(get_step(context, node, &step));
    TRY(cameo_call_get_input(call, 0, &input));
    TRY(cameo_tensor_get_dims(input, &dims, &rank));
    TRY(cameo_tensor_get_data(input, &from, &size));
    TRY(cameo_call_allocate_output(call, 0, dims, rank, &to, &size));
    for (size_t i = 0; i < size / sizeof(float); i++) {
        ((float *)to)[i] = step * roundf(((const float *)from)[i] / step);
    }
    return NULL;
}

static cameo_model_data *small_model(void) {
    cameo_model_data_builder *graph;
    cameo_model_data *data;
    check(cameo_make_model_data_builder(21, &graph));
    check(cameo_model_data_builder_add_input(graph, "x", CAMEO_FLOAT32, (int64_t[]){3}, 1));
    check(cameo_model_data_builder_add_node(graph, "com.example", "Snap", (const char *[]){"x"}, 1,
                                            (const char *[]){"y"}, 1));
    check(cameo_model_data_builder_add_attribute_float(graph, "step", 0.5f));
    check(cameo_model_data_builder_add_output(graph, "y"));
    check(cameo_build_model_data(graph, &data));
    cameo_delete_model_data_builder(graph);
    return data;
}

int main(void) {
    settings *context = malloc(sizeof *context);
    if (!context) return 1;
    context->default_step = 1;

    cameo_model_data *data = small_model();
    cameo_profile_table_builder *profiles;
    cameo_profile_table *table;
    check(cameo_make_profile_table_builder(&profiles));
    /* The library frees the context, once nothing uses the operator. */
    check(cameo_profile_table_builder_add_operator(profiles, "com.example", "Snap", infer, run, free, context));
    check(cameo_build_profile_table(profiles, data, &table));
    cameo_delete_profile_table_builder(profiles);

    float x[] = {0.2f, 1.4f, -2.9f}, y[3];
    cameo_model_builder *builder;
    cameo_model *model;
    check(cameo_make_model_builder(table, &builder));
    check(cameo_model_builder_attach_external_buffer(builder, "x", x, sizeof x));
    check(cameo_model_builder_attach_external_buffer(builder, "y", y, sizeof y));
    check(cameo_build_model(builder, data, &model));
    cameo_delete_model_builder(builder);
    cameo_delete_profile_table(table);
    cameo_delete_model_data(data);

    check(cameo_model_run(model, NULL));
    printf("y = %g %g %g\n", (double)y[0], (double)y[1], (double)y[2]);
    cameo_delete_model(model);
    return y[0] == 0 && y[1] == 1.5f && y[2] == -3 ? 0 : 1;
}
