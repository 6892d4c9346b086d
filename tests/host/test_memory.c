/* Resident memory stays flat. With any argument, it prints how much there was. */
#include <unistd.h>

#include "host.h"

/* The allocator keeps some of what is freed. Leaking one allocation in a run is more, as is 1.2 KiB in a round. */
enum { SLACK_KIB = 1024, WINDOWS = 10 };

static bool is_verbose;

static long resident_kib(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file != NULL && fscanf(file, "%*d %ld", &pages) == 1 && fclose(file) == 0);
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

/* Compares the least that is resident in the first and in the last tenth of the rounds, after two more to warm up. */
static void expect_flat(const char *what, void (*body)(void), int rounds) {
    long least[2 + WINDOWS];
    for (int window = 0; window < 2 + WINDOWS; window++) {
        least[window] = INT32_MAX;
        for (int round = 0; round < rounds / WINDOWS; round++) {
            body();
            long now = round % (rounds / WINDOWS / 20) == 0 ? resident_kib() : INT32_MAX;
            if (now < least[window]) least[window] = now;
        }
    }
    if (is_verbose) printf("%d %s: from %ld to %ld KiB\n", rounds, what, least[2], least[1 + WINDOWS]);
    check(least[1 + WINDOWS] - least[2] < SLACK_KIB, "resident memory is flat", what);
}

static void load_run_and_delete(void) {
    static const float blank[28 * 28];
    cameo_model *model;
    OK(cameo_make_model_from_onnx(SOURCE_DIR "/examples-c/digits.onnx", &model));
    set_input(model, "pixels", floats(DIMS(1, 1, 28, 28), blank, 28 * 28));
    OK(cameo_model_run(model, NULL));
    cameo_delete_model(model);

    /* Large enough for huge pages, and for the workers. */
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "1 784");
    add_weights(&graph, "w", "784 400", 1);
    add_node(&graph, "MatMul", "x w", "y");
    add_output(&graph, "y");
    model = model_with(load_model(&graph), "threads", "2");
    set_input(model, "x", floats(DIMS(1, 784), blank, 784));
    OK(cameo_model_run(model, NULL));
    cameo_delete_model(model);
}

static cameo_model *attention;

static void run_a_random_shape(void) {
    static const float values[8 * 40 * 16];
    int64_t batch = 1 + rand() % 8, length = 1 + rand() % 40;
    cameo_tensor *output;
    set_input(attention, "x", floats(DIMS(batch, length, 16), values, (size_t)(batch * length * 16)));
    OK(cameo_model_run(attention, NULL));
    OK(cameo_model_get_output(attention, "y", &output));
    cameo_delete_tensor(output);
}

int main(int count, char **arguments) {
    is_verbose = count > 1 && arguments[1] != NULL;
    expect_flat("rounds of load, run and delete", load_run_and_delete, 1000);

    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "B T 16");
    add_weights(&graph, "w", "16 16", 1);
    add_node(&graph, "MatMul", "x w", "q");
    add_node_with(&graph, "Transpose", "x", "k", "perm", "0 2 1");
    add_node(&graph, "MatMul", "q k", "scores");
    add_node(&graph, "Softmax", "scores", "weights");
    add_node(&graph, "MatMul", "weights x", "mixed");
    add_node(&graph, "Shape", "x", "dims");
    add_node(&graph, "Reshape", "mixed dims", "shaped");
    add_node(&graph, "Add", "shaped q", "y");
    add_output(&graph, "y");
    attention = model_with(load_model(&graph), "threads", "2");
    expect_flat("runs of random shapes", run_a_random_shape, 100000);
    cameo_delete_model(attention);
}
