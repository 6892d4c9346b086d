#include <pthread.h>
#include <semaphore.h>

#include "host.h"

static cameo_model *model;
static sem_t has_run;

static void leave_handles_open(void) {
    model = product_on("3");
    run_rows(model, 100);
}

static void *run_for_ever(void *unused) {
    for (;; sem_post(&has_run)) run_rows(model, 100);
    return unused;
}

static void leave_a_run_going(void) {
    pthread_t runner;
    leave_handles_open();
    CHECK(sem_init(&has_run, 0, 0) == 0 && pthread_create(&runner, NULL, run_for_ever, NULL) == 0);
    CHECK(sem_wait(&has_run) == 0);
}

static void use_and_delete(void) {
    run_rows(model, 100);
    cameo_delete_model(model);
    leave_handles_open();
}

/* As a C++ destructor of a static object is, this is called once the thread's own storage is gone. */
static void go_on_in_an_exit_handler(void) {
    CHECK(atexit(use_and_delete) == 0);
    leave_handles_open();
    tour();
}

int main(void) {
    in_child(leave_handles_open);
    for (int round = 0; round < 20; round++) in_child(leave_a_run_going);
    in_child(go_on_in_an_exit_handler);
}
