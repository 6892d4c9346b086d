#include <pthread.h>

#include "support.h"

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
    CHECK(started_threads() == workers);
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

static void twenty_models_share_their_workers(void) {
    const char *threads[] = {"0", "2", "3", "5"};
    cameo_model *by_default = product_on(NULL), *models[20];
    size_t workers = started_threads();
    for (int index = 0; index < 20; index++) models[index] = product_on(threads[index % 4]);
    cameo_delete_model(by_default);
    for (int index = 0; index < 20; index++) run_rows(models[index], 100);
    CHECK(started_threads() == (workers > 4 ? workers : 4));
    for (int index = 0; index < 20; index++) cameo_delete_model(models[index]);
    CHECK(settles_at_sleeping_workers(0));
}

int main(void) {
    one_thread_is_the_callers_alone();
    the_default_is_as_many_as_the_process_may_use();
    clones_share_a_pool_whose_workers_sleep_between_runs();
    twenty_models_share_their_workers();
}
