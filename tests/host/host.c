#include "host.h"

#include <sys/wait.h>
#include <unistd.h>

void in_child(void (*body)(void)) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        body();
        exit(EXIT_SUCCESS);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS);
}

/* Gives y = `expected` for x = [[1, 3]]. */
static void run_node(const char *op_type, const char *backend, const float *expected, size_t count) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "N 2");
    add_weights(&graph, "w", "2 2", 1);
    add_node(&graph, op_type, strcmp(op_type, "MatMul") == 0 ? "x w" : "x", "y");
    add_output(&graph, "y");
    cameo_model *model = model_with(load_model(&graph), "backend", backend);
    set_input(model, "x", floats(DIMS(1, 2), FLOATS(1, 3)));
    OK(cameo_model_run(model, NULL));
    CHECK(has_output(model, "y", expected, count));
    cameo_delete_model(model);
}

void tour(void) {
    cameo_model *model = product_on("2");
    FAILS(cameo_model_run(model, NULL), 9, "input_not_set", "x");
    run_rows(model, 100);
    cameo_delete_model(model);
    run_node("Hardmax", "cpu", FLOATS(0, 1));
    if (HAS_TRACT) {
        run_node("MatMul", "tract", FLOATS(4, 4));
    }
    FAILS(cameo_make_model_from_onnx(SOURCE_DIR "/README.md", &model), 3, "not_onnx", "README");
}
