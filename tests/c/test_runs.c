#include <pthread.h>
#include <unistd.h>

#include "support.h"

static cameo_tensor *integer(int64_t value) {
    cameo_tensor *tensor;
    OK(cameo_make_tensor(CAMEO_INT64, DIMS(1), &value, sizeof value, &tensor));
    return tensor;
}

static void a_failed_run_leaves_the_model_usable_and_no_old_result(void) {
    message graph = {0};
    add_input(&graph, "index", CAMEO_INT64, "1");
    add_weights(&graph, "table", "3", 7);
    add_node(&graph, "Gather", "table index", "y");
    add_output(&graph, "y");
    cameo_model *model = model_of(load_model(&graph));
    cameo_tensor *output;
    FAILS(cameo_model_get_output(model, "y", &output), 9, "no_result", "\"y\"");
    for (int round = 0; round < 2; round++) {
        set_input(model, "index", integer(2));
        OK(cameo_model_run(model, NULL));
        CHECK_OUTPUT(model, "y", 7);
        set_input(model, "index", integer(3));
        FAILS(cameo_model_run(model, NULL), 11, "index_out_of_range", "node \"y\" (Gather): the index 3");
        FAILS(cameo_model_get_output(model, "y", &output), 9, "no_result", "\"y\"");
    }
    cameo_delete_model(model);
}

/* Multiplies `rows` rows by a matrix 2,000 times: at once for one row, and in minutes for 100,000. */
static cameo_model_data *treadmill(void) {
    message graph = {0};
    add_input(&graph, "rows", CAMEO_INT64, "2");
    add_weights(&graph, "one", "1", 1);
    add_weights(&graph, "w", "256 256", 1.0f / 256);
    add_node(&graph, "Expand", "one rows", "h0");
    for (int layer = 0; layer < 2000; layer++) {
        char inputs[32], output[32];
        sprintf(inputs, "h%d w", layer);
        sprintf(output, "h%d", layer + 1);
        add_node(&graph, "MatMul", inputs, output);
    }
    add_node(&graph, "ReduceMax", "h2000", "y");
    add_output(&graph, "y");
    return load_model(&graph);
}

static cameo_error *tread(cameo_model *model, int64_t rows, const cameo_run_options *options) {
    cameo_tensor *dims;
    OK(cameo_make_tensor(CAMEO_INT64, DIMS(2), (int64_t[]){rows, 256}, 16, &dims));
    set_input(model, "rows", dims);
    return cameo_model_run(model, options);
}

static void *cancel_soon(void *options) {
    usleep(20000);
    OK(cameo_run_options_cancel(options));
    return NULL;
}

static void a_cancel_or_a_timeout_ends_its_own_run_alone(void) {
    cameo_model *model = model_of(treadmill());
    cameo_run_options *cancelled, *timed;
    cameo_tensor *output;
    pthread_t canceller;
    OK(cameo_make_run_options(&cancelled));
    OK(cameo_make_run_options(&timed));
    CHECK(pthread_create(&canceller, NULL, cancel_soon, cancelled) == 0);
    FAILS(tread(model, 100000, cancelled), 1, "cancelled", "cancelled");
    CHECK(pthread_join(canceller, NULL) == 0);
    FAILS(tread(model, 1, cancelled), 1, "cancelled", "cancelled");

    OK(cameo_run_options_set_timeout(timed, 20000));
    FAILS(tread(model, 100000, timed), 4, "timeout", "20ms");
    FAILS(cameo_model_get_output(model, "y", &output), 9, "no_result", "\"y\"");
    OK(cameo_run_options_set_timeout(timed, UINT64_MAX));
    OK(tread(model, 1, timed));
    CHECK_OUTPUT(model, "y", 1);
    cameo_delete_run_options(cancelled);
    cameo_delete_run_options(timed);
    cameo_delete_model(model);
}

typedef struct {
    pthread_t caller;
    int calls, releases;
} poller;

static bool abort_the_second_time(void *context) {
    poller *polled = context;
    CHECK(pthread_equal(pthread_self(), polled->caller));
    return ++polled->calls == 2;
}

static void count_release(void *context) {
    ((poller *)context)->releases++;
}

static void an_abort_callback_is_asked_on_the_calling_thread_and_ends_one_run(void) {
    cameo_model *model = model_of(treadmill());
    cameo_run_options *options;
    poller polled = {pthread_self(), 0, 0};
    OK(cameo_make_run_options(&options));
    FAILS(cameo_run_options_set_abort_callback(options, NULL, count_release, &polled), 3, "null_argument", "should");
    OK(cameo_run_options_set_abort_callback(options, abort_the_second_time, count_release, &polled));
    FAILS(tread(model, 100000, options), 1, "cancelled", "cancelled");
    CHECK(polled.calls == 2 && polled.releases == 0);
    OK(tread(model, 1, options));
    cameo_delete_run_options(options);
    CHECK(polled.releases == 1);
    cameo_delete_model(model);
}

static void a_clone_has_the_options_and_survives_passing_the_memory_limit(void) {
    cameo_model_data *data = treadmill();
    cameo_model_builder *builder = builder_for(data);
    cameo_model *model, *clone;
    OK(cameo_model_builder_set_option(builder, "memory_limit", "1M"));
    OK(cameo_build_model(builder, data, &model));
    OK(cameo_model_clone(model, &clone));
    cameo_delete_model(model);
    FAILS(tread(clone, 2000, NULL), 8, "memory_limit", "(Expand)");
    OK(tread(clone, 2, NULL));
    CHECK_OUTPUT(clone, "y", 1);
    cameo_delete_model(clone);
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);
}

static void a_timed_run_gives_its_outputs_and_its_steps(void) {
    cameo_model *model = model_of(doubler("N"));
    cameo_timeline *timeline;
    FAILS(cameo_model_run_timed(model, NULL, &timeline), 9, "input_not_set", "\"x\"");
    set_input(model, "x", floats(DIMS(3), FLOATS(1, 2, 3)));
    OK(cameo_model_run(model, NULL));
    OK(cameo_model_run_timed(model, NULL, &timeline));
    CHECK_OUTPUT(model, "y", 2, 4, 6);
    cameo_delete_model(model);

    const char *node, *op_type, *kind, *trace;
    uint64_t nanoseconds, operations, bytes;
    size_t count;
    OK(cameo_timeline_get_step_count(timeline, &count));
    OK(cameo_timeline_get_step_names(timeline, 1, &node, &op_type, &kind));
    OK(cameo_timeline_get_step_cost(timeline, 1, &nanoseconds, &operations, &bytes));
    OK(cameo_timeline_get_chrome_trace(timeline, &trace));
    CHECK(count == 2 && strcmp(node, "z") == 0 && strcmp(op_type, "Neg") == 0 && operations == 0 && bytes == 24);
    CHECK(strstr(trace, "\"name\":\"Neg\"") != NULL);
    FAILS(cameo_timeline_get_step_names(timeline, 2, &node, &op_type, &kind), 11, "index_out_of_range", "step 2");
    cameo_delete_timeline(timeline);
}

int main(void) {
    a_timed_run_gives_its_outputs_and_its_steps();
    a_failed_run_leaves_the_model_usable_and_no_old_result();
    a_cancel_or_a_timeout_ends_its_own_run_alone();
    an_abort_callback_is_asked_on_the_calling_thread_and_ends_one_run();
    a_clone_has_the_options_and_survives_passing_the_memory_limit();
}
