#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "host.h"

/* Calls `visit` with a field of /proc's status of each worker, and gives how many they are. */
static size_t for_workers(const char *field, void (*visit)(const char *value)) {
    glob_t files;
    size_t count = 0;
    CHECK(glob("/proc/self/task/*/status", 0, NULL, &files) == 0);
    for (size_t index = 0; index < files.gl_pathc; index++) {
        char text[8192] = "";
        FILE *file = fopen(files.gl_pathv[index], "r");
        CHECK(file != NULL && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
        if (strstr(text, "cameo-worker") == NULL) continue;
        CHECK(strstr(text, field) != NULL);
        visit(strstr(text, field) + strlen(field));
        count++;
    }
    globfree(&files);
    return count;
}

static uint64_t switches;

static void add_switches(const char *value) {
    switches += strtoull(value, NULL, 10);
}

static void an_idle_models_workers_never_wake(void) {
    cameo_model *model = product_on("3");
    run_rows(model, 100);
    CHECK(settles_at_sleeping_workers(2));
    /* A worker may still have been on its way to sleep. One that polled would never pass. */
    for (uint64_t before = UINT64_MAX, attempt = 0; before != switches; attempt++) {
        CHECK(attempt < 20 && usleep(200000) == 0);
        before = switches;
        switches = 0;
        CHECK(for_workers("\nvoluntary_ctxt_switches:", add_switches) == 2);
    }
    CHECK(started_threads_sleep());
    cameo_delete_model(model);
    CHECK(settles_at_sleeping_workers(0));
}

static void expect_blocked(const char *value) {
    uint64_t mask = strtoull(value, NULL, 16);
    const int blocked[] = {SIGHUP, SIGINT, SIGTERM, SIGCHLD, SIGALRM, SIGUSR1, SIGPIPE, SIGRTMIN};
    for (size_t index = 0; index < sizeof blocked / sizeof *blocked; index++) CHECK(mask >> (blocked[index] - 1) & 1);
    CHECK((mask >> (SIGSEGV - 1) & 1) == 0);
}

static void signals_stay_the_hosts(void) {
    struct sigaction before[NSIG] = {0}, after = {0};
    sigset_t mask_before, mask;
    for (int number = 1; number < NSIG; number++) sigaction(number, NULL, &before[number]);
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask_before) == 0);
    tour();
    CHECK(settles_at_sleeping_workers(0));
    cameo_model *model = product_on("3");
    CHECK(settles_at_sleeping_workers(2) && for_workers("SigBlk:", expect_blocked) == 2);
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    for (int number = 1; number < NSIG; number++) {
        if (sigaction(number, NULL, &after) == 0) CHECK(after.sa_handler == before[number].sa_handler);
        CHECK(sigismember(&mask, number) == sigismember(&mask_before, number));
    }
    cameo_delete_model(model);
    CHECK(settles_at_sleeping_workers(0));
}

static void workers_are_not_shared_across_affinities(void) {
    size_t processors = allowed_processors();
    cameo_model *roaming = product_on("2");
    confine_to_one_processor(true);
    cameo_model *confined = product_on("2");
    confine_to_one_processor(false);
    CHECK(started_threads() == (processors > 1 ? 2 : 1));
    cameo_delete_model(roaming);
    cameo_delete_model(confined);
}

int main(void) {
    signals_stay_the_hosts();
    an_idle_models_workers_never_wake();
    workers_are_not_shared_across_affinities();
}
