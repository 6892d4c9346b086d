#define _GNU_SOURCE
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "support.h"

/* The threads of this process that are in one of `states`, as /proc names them. */
static size_t threads_in(const char *states) {
    glob_t files;
    size_t count = 0;
    CHECK(glob("/proc/self/task/*/stat", 0, NULL, &files) == 0);
    for (size_t index = 0; index < files.gl_pathc; index++) {
        char state;
        FILE *file = fopen(files.gl_pathv[index], "r");
        if (file == NULL) continue;
        count += fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && strchr(states, state) != NULL;
        fclose(file);
    }
    globfree(&files);
    return count;
}

/* Threads take a moment to fall asleep, and to leave /proc. */
static bool settles_at(size_t count, const char *states) {
    for (int attempt = 0; attempt < 3000 && threads_in(states) != count; attempt++) usleep(10000);
    return threads_in(states) == count;
}

static cameo_model *product_on(const char *threads) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "N 1");
    add_weights(&graph, "spread", "1 256", 1);
    add_weights(&graph, "w", "256 256", 1);
    add_node(&graph, "MatMul", "x spread", "wide");
    add_node(&graph, "MatMul", "wide w", "product");
    add_node(&graph, "ReduceMin", "product", "y");
    add_output(&graph, "y");
    cameo_model_data *data = load_model(&graph);
    cameo_model_builder *builder = builder_for(data);
    cameo_model *model;
    if (threads != NULL) OK(cameo_model_builder_set_option(builder, "threads", threads));
    OK(cameo_build_model(builder, data, &model));
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);
    return model;
}

static void run_rows(cameo_model *model, int64_t rows) {
    float values[100];
    for (int row = 0; row < rows; row++) values[row] = (float)(rows + row);
    set_input(model, "x", floats(DIMS(rows, 1), values, (size_t)rows));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", (float)(256 * rows));
}

static void one_thread_is_the_callers_alone(void) {
    cameo_model *model = product_on("1");
    run_rows(model, 100);
    CHECK(threads_in("RSD") == 1);
    cameo_delete_model(model);
}

static void the_default_is_as_many_as_the_process_may_use(void) {
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    cameo_model *by_default = product_on(NULL);
    size_t threads = threads_in("RSD");
    /* A container's quota may allow fewer. */
    CHECK(threads <= (size_t)CPU_COUNT(&allowed));
    cameo_model *by_zero = product_on("0");
    CHECK(threads_in("RSD") == 2 * threads - 1);
    cameo_delete_model(by_default);
    cameo_delete_model(by_zero);
    CHECK(settles_at(1, "RSD"));

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    cameo_model *confined = product_on(NULL);
    CHECK(threads_in("RSD") == 1 && sched_setaffinity(0, sizeof allowed, &allowed) == 0);
    cameo_delete_model(confined);
}

static void *serve(void *shared) {
    cameo_model *clone;
    OK(cameo_model_clone(shared, &clone));
    for (int64_t rows = 1; rows <= 100; rows++) run_rows(clone, rows);
    return clone;
}

static void clones_share_a_pool_whose_workers_sleep_between_runs(void) {
    cameo_model *model = product_on("3");
    pthread_t callers[4];
    void *clones[4];
    for (int index = 0; index < 4; index++) CHECK(pthread_create(&callers[index], NULL, serve, model) == 0);
    for (int index = 0; index < 4; index++) CHECK(pthread_join(callers[index], &clones[index]) == 0);
    cameo_delete_model(model);
    CHECK(settles_at(3, "RSD") && settles_at(2, "S"));
    for (int index = 0; index < 4; index++) cameo_delete_model(clones[index]);
    CHECK(settles_at(1, "RSD"));
}

int main(void) {
    one_thread_is_the_callers_alone();
    the_default_is_as_many_as_the_process_may_use();
    clones_share_a_pool_whose_workers_sleep_between_runs();
}
