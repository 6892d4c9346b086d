/* What a run and a clone allocate, on any thread. */
#include <stdatomic.h>

#include "support.h"

static atomic_size_t allocations, allocated_bytes;

static void count_allocation(size_t size) {
    allocations += 1;
    allocated_bytes += size;
}

static cameo_model_data *perceptron(void) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "1 512");
    add_weights(&graph, "w1", "512 512", 0.01f);
    add_weights(&graph, "b1", "512", 0.5f);
    add_weights(&graph, "w2", "512 8", 0.01f);
    add_node(&graph, "Gemm", "x w1 b1", "sums");
    add_node(&graph, "Relu", "sums", "hidden");
    add_node(&graph, "MatMul", "hidden w2", "scores");
    add_node(&graph, "Softmax", "scores", "y");
    add_output(&graph, "y");
    return load_model(&graph);
}

static cameo_model_data *convolutional_network(void) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "1 3 32 32");
    add_weights(&graph, "w1", "32 3 3 3", 0.01f);
    add_weights(&graph, "w2", "32 32 3 3", 0.01f);
    add_weights(&graph, "w3", "8 32 1 1", 0.01f);
    add_node_with(&graph, "Conv", "x w1", "stem", "pads", "1 1 1 1");
    add_node(&graph, "Relu", "stem", "first");
    add_node_with(&graph, "Conv", "first w2", "second", "pads", "1 1 1 1");
    add_node(&graph, "Add", "first second", "block");
    add_node_with(&graph, "MaxPool", "block", "pooled", "kernel_shape", "2 2");
    add_node(&graph, "Conv", "pooled w3", "scores");
    add_node(&graph, "GlobalAveragePool", "scores", "means");
    add_node(&graph, "Flatten", "means", "y");
    add_output(&graph, "y");
    return load_model(&graph);
}

static cameo_model_data *attention_block(void) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "1 4 48 32");
    add_weights(&graph, "gain", "32", 1);
    add_weights(&graph, "wq", "32 32", 0.01f);
    add_weights(&graph, "wk", "32 32", 0.02f);
    add_weights(&graph, "wv", "32 32", 0.03f);
    add_weights(&graph, "scale", "", 0.2f);
    add_node(&graph, "LayerNormalization", "x gain", "normal");
    add_node(&graph, "MatMul", "normal wq", "queries");
    add_node(&graph, "MatMul", "normal wk", "keys");
    add_node(&graph, "MatMul", "normal wv", "values");
    add_node_with(&graph, "Transpose", "keys", "turned", "perm", "0 1 3 2");
    add_node(&graph, "MatMul", "queries turned", "scores");
    add_node(&graph, "Mul", "scores scale", "scaled");
    add_node(&graph, "Softmax", "scaled", "shares");
    add_node(&graph, "MatMul", "shares values", "mixed");
    add_node(&graph, "Add", "mixed x", "sum");
    add_node(&graph, "Gelu", "sum", "y");
    add_output(&graph, "y");
    return load_model(&graph);
}

static size_t allocations_of_runs(cameo_model *model, int runs) {
    const size_t before = allocations;
    for (int run = 0; run < runs; run++) OK(cameo_model_run(model, NULL));
    return allocations - before;
}

/* Also deletes the data. */
static void a_run_with_attached_buffers_allocates_nothing(cameo_model_data *data, size_t inputs, size_t outputs) {
    float *x = calloc(inputs, sizeof *x), *y = calloc(outputs, sizeof *y);
    const char *const threads[] = {"1", "2"};
    for (int choice = 0; choice < 2; choice++) {
        cameo_model_builder *builder = builder_for(data);
        cameo_model *model;
        OK(cameo_model_builder_set_option(builder, "threads", threads[choice]));
        OK(cameo_model_builder_attach_external_buffer(builder, "x", x, inputs * sizeof *x));
        OK(cameo_model_builder_attach_external_buffer(builder, "y", y, outputs * sizeof *y));
        OK(cameo_build_model(builder, data, &model));
        CHECK(allocations_of_runs(model, 1) > 0);
        /* A worker allocates as it starts, and may start late. */
        size_t count = allocations_of_runs(model, 20);
        for (int again = 0; choice == 1 && count > 0 && again < 20; again++) count = allocations_of_runs(model, 20);
        CHECK(count == 0);
        cameo_delete_model(model);
        cameo_delete_model_builder(builder);
    }
    cameo_delete_model_data(data);
    free(x);
    free(y);
}

/* The limit holds the weights, which need not come from malloc, to one copy and the one on its way. */
static void a_clone_adds_only_its_arena(void) {
    static const float zeros[512];
    cameo_model_data *data = perceptron();
    cameo_model_builder *builder = builder_for(data);
    cameo_model *models[8];
    OK(cameo_model_builder_set_option(builder, "memory_limit", "2200K"));
    OK(cameo_build_model(builder, data, &models[0]));
    for (int clone = 1; clone < 8; clone++) {
        const size_t before = allocated_bytes;
        OK(cameo_model_clone(models[0], &models[clone]));
        set_input(models[clone], "x", floats(DIMS(1, 512), zeros, 512));
        OK(cameo_model_run(models[clone], NULL));
        CHECK(allocated_bytes - before < 32 << 10);
    }
    for (int clone = 0; clone < 8; clone++) cameo_delete_model(models[clone]);
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);
}

int main(void) {
    watch_allocations(count_allocation);
    a_run_with_attached_buffers_allocates_nothing(perceptron(), 512, 8);
    a_run_with_attached_buffers_allocates_nothing(convolutional_network(), 3 * 32 * 32, 8);
    a_run_with_attached_buffers_allocates_nothing(attention_block(), 4 * 48 * 32, 4 * 48 * 32);
    a_clone_adds_only_its_arena();
}
