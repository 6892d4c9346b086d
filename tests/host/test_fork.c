#include <pthread.h>
#include <stdatomic.h>

#include "host.h"

static cameo_model *inherited, *busy;
static atomic_bool ending;

static void *keep_touring(void *unused) {
    while (!ending) tour();
    return unused;
}

static void *keep_running(void *unused) {
    while (!ending) run_rows(busy, 100);
    return unused;
}

static void go_on_with_workers_of_its_own(void) {
    run_rows(inherited, 100);
    CHECK(started_threads() == 2);
    cameo_model *clone;
    OK(cameo_model_clone(inherited, &clone));
    run_rows(clone, 50);
    cameo_delete_model(clone);
    tour();
}

static void delete_without_running(void) {
    cameo_delete_model(inherited);
}

static void fork_again(void) {
    run_rows(inherited, 100);
    in_child(go_on_with_workers_of_its_own);
    run_rows(inherited, 100);
    cameo_delete_model(inherited);
    CHECK(settles_at_sleeping_workers(0));
}

/* Each child is a new process, in which the library has yet to set anything up. */
static void fork_while_the_library_is_first_used(void) {
    pthread_t tourist;
    CHECK(pthread_create(&tourist, NULL, keep_touring, NULL) == 0);
    for (int round = 0; round < 4; round++) in_child(tour);
    ending = true;
    CHECK(pthread_join(tourist, NULL) == 0);
}

int main(void) {
    for (int round = 0; round < 10; round++) in_child(fork_while_the_library_is_first_used);

    inherited = product_on("3");
    run_rows(inherited, 100);
    in_child(go_on_with_workers_of_its_own);
    in_child(delete_without_running);
    in_child(fork_again);

    pthread_t tourist, runner;
    OK(cameo_model_clone(inherited, &busy));
    CHECK(pthread_create(&tourist, NULL, keep_touring, NULL) == 0);
    CHECK(pthread_create(&runner, NULL, keep_running, NULL) == 0);
    for (int round = 0; round < 50; round++) in_child(go_on_with_workers_of_its_own);
    ending = true;
    CHECK(pthread_join(tourist, NULL) == 0 && pthread_join(runner, NULL) == 0);
    run_rows(inherited, 100);
    cameo_delete_model(inherited);
    cameo_delete_model(busy);
}
