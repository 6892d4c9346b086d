#include <pthread.h>
#include <unistd.h>

#include "support.h"

/* Threads take a moment to fall asleep, and to be gone. */
static bool settles_at_sleeping_workers(size_t count) {
    for (int attempt = 0; attempt < 3000; attempt++, usleep(10000)) {
        if (started_threads() == count && started_threads_sleep()) return true;
    }
    return false;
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
    CHECK(started_threads() == 0);
    cameo_delete_model(model);
}

static void the_default_is_as_many_as_the_process_may_use(void) {
    cameo_model *by_default = product_on(NULL);
    size_t workers = started_threads();
    /* A container's quota may allow fewer. */
    CHECK(workers < allowed_processors());
    cameo_model *by_zero = product_on("0");
    CHECK(started_threads() == 2 * workers);
    cameo_delete_model(by_default);
    cameo_delete_model(by_zero);
    CHECK(settles_at_sleeping_workers(0));

    confine_to_one_processor(true);
    cameo_model *confined = product_on(NULL);
    CHECK(started_threads() == 0);
    confine_to_one_processor(false);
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
    CHECK(settles_at_sleeping_workers(2));
    for (int index = 0; index < 4; index++) cameo_delete_model(clones[index]);
    CHECK(settles_at_sleeping_workers(0));
}

int main(void) {
    one_thread_is_the_callers_alone();
    the_default_is_as_many_as_the_process_may_use();
    clones_share_a_pool_whose_workers_sleep_between_runs();
}
