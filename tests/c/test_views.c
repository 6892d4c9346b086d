#include "support.h"

#define STRIDES(...) (const int64_t[]){__VA_ARGS__}

static void count_release(void *count) {
    ++*(int *)count;
}

/* A view of two by two floats. */
static cameo_error *make_square(float *data, size_t count, const int64_t *strides, int *releases, cameo_tensor **out) {
    return cameo_make_writable_tensor_view(CAMEO_FLOAT32, (int64_t[]){2, 2}, strides, NULL, 2, data, count * sizeof *data,
                                           releases != NULL ? count_release : NULL, releases, out);
}

static cameo_tensor *square(float *data, size_t count, const int64_t *strides) {
    cameo_tensor *view;
    OK(make_square(data, count, strides, NULL, &view));
    return view;
}

/* Also deletes the view. */
static cameo_error *bind(cameo_model *model, const char *name, cameo_tensor *view) {
    cameo_error *error = cameo_model_bind_output(model, name, view);
    cameo_delete_tensor(view);
    return error;
}

static void the_caller_may_write_to_a_view_between_runs(void) {
    cameo_model *model = model_of(doubler("N N"));
    float rows[] = {1, 2, 3, 4}, spaced[] = {1, 3, 0, 2, 4};
    set_input(model, "x", square(rows, 4, NULL));
    OK(cameo_model_run(model, NULL));
    rows[3] = 5;
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", 2, 4, 6, 10);

    set_input(model, "x", square(spaced, 5, STRIDES(4, 12)));
    OK(cameo_model_run(model, NULL));
    spaced[0] = 7;
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", 14, 4, 6, 8);
    cameo_delete_model(model);
}

static void the_last_reference_releases_a_view_once(void) {
    cameo_model *model = model_of(doubler("N N"));
    float values[4] = {0}, results[4];
    int releases = 0;
    cameo_tensor *view, *clone;
    FAILS(make_square(values, 3, NULL, &releases, &view), 3, "size_mismatch", "16 bytes, not 12");
    OK(make_square(values, 4, NULL, &releases, &view));
    OK(cameo_tensor_clone(view, &clone));
    set_input(model, "x", view);
    cameo_delete_tensor(clone);
    OK(cameo_model_run(model, NULL));
    CHECK(releases == 0);
    set_input(model, "x", square(values, 4, NULL));
    CHECK(releases == 1);

    OK(make_square(results, 4, NULL, &releases, &view));
    OK(bind(model, "y", view));
    OK(cameo_model_run(model, NULL));
    CHECK(releases == 1);
    OK(cameo_model_unbind_output(model, "y"));
    CHECK(releases == 2);

    OK(make_square(values, 4, NULL, &releases, &view));
    set_input(model, "x", view);
    cameo_delete_model(model);
    CHECK(releases == 3);
}

static void an_output_never_aliases_the_callers_memory(void) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "2 2");
    add_node(&graph, "Identity", "x", "same");
    add_node(&graph, "Neg", "x", "bound");
    add_node(&graph, "Identity", "bound", "twin");
    add_output(&graph, "same");
    add_output(&graph, "twin");
    add_output(&graph, "bound");
    cameo_model *model = model_of(load_model(&graph));
    float values[] = {1, 2, 3, 4}, results[4];
    cameo_tensor *bound;
    set_input(model, "x", square(values, 4, NULL));
    OK(bind(model, "bound", square(results, 4, NULL)));
    OK(cameo_model_run(model, NULL));
    OK(cameo_model_get_output(model, "bound", &bound));
    values[0] = results[0] = 9;
    CHECK_OUTPUT(model, "same", 1, 2, 3, 4);
    CHECK_OUTPUT(model, "twin", -1, -2, -3, -4);
    CHECK_VALUES(bound, -1, -2, -3, -4);
    cameo_delete_tensor(bound);
    cameo_delete_model(model);
}

static void a_view_that_is_not_row_major_gives_its_base_and_strides(void) {
    const float values[] = {1, 4, 2, 5, 3, 6};
    cameo_tensor *view, *rows = floats(DIMS(2, 3), FLOATS(1, 2, 3, 4, 5, 6));
    OK(cameo_make_tensor_view(CAMEO_FLOAT32, (int64_t[]){2, 3}, STRIDES(4, 8), (const char *[]){"row", "column"}, 2, values,
                              sizeof values, NULL, NULL, &view));
    const void *data;
    const int64_t *strides;
    const char *name;
    size_t size;
    FAILS(cameo_tensor_get_data(view, &data, &size), 9, "not_row_major", "[4, 8]");
    OK(cameo_tensor_get_strided_data(view, &data, &size, &strides));
    OK(cameo_tensor_get_dim_name(view, 1, &name));
    CHECK(data == values && size == sizeof values && strides[0] == 4 && strides[1] == 8 && strcmp(name, "column") == 0);

    bool row_major, column_major, contiguous, writable, equal;
    OK(cameo_tensor_is_row_major(view, &row_major));
    OK(cameo_tensor_is_column_major(view, &column_major));
    OK(cameo_tensor_is_contiguous(view, &contiguous));
    OK(cameo_tensor_is_writable(view, &writable));
    OK(cameo_tensor_equals(view, rows, &equal));
    CHECK(!row_major && column_major && contiguous && !writable && equal);
    cameo_delete_tensor(view);
    cameo_delete_tensor(rows);
}

static void a_view_must_lie_within_its_memory(void) {
    float values[8] = {0};
    cameo_tensor *view;
    FAILS(make_square(values, 4, STRIDES(12, 4), NULL, &view), 3, "size_mismatch", "20 bytes, not 16");
    FAILS(make_square(values, 8, STRIDES(INT64_MAX - 3, INT64_MAX - 3), NULL, &view), 3, "size_mismatch", "not 32");
    FAILS(make_square(values, 8, STRIDES(8, -4), NULL, &view), 3, "invalid_argument", "negative");
    FAILS(make_square(values, 8, STRIDES(9, 4), NULL, &view), 3, "misaligned", "[9, 4]");
    FAILS(make_square(NULL, 4, NULL, NULL, &view), 3, "null_argument", "data");
}

static void a_run_writes_to_the_view_that_is_bound_to_its_own_output(void) {
    cameo_model *model = model_of(doubler("N N")), *clone;
    float rows[4] = {0}, spaced[] = {0, 0, 7, 0, 0};
    OK(bind(model, "y", square(rows, 4, NULL)));
    OK(cameo_model_clone(model, &clone));
    OK(bind(clone, "y", square(spaced, 5, STRIDES(4, 12))));
    set_input(clone, "x", floats(DIMS(2, 2), FLOATS(1, 2, 3, 4)));
    OK(cameo_model_run(clone, NULL));
    CHECK(memcmp(spaced, (float[]){2, 6, 7, 4, 8}, sizeof spaced) == 0 && rows[0] == 0);

    set_input(model, "x", floats(DIMS(1, 4), FLOATS(1, 1, 1, 1)));
    FAILS(cameo_model_run(model, NULL), 3, "shape_mismatch", "\"y\": it is float32[1, 4]");
    set_input(model, "x", floats(DIMS(2, 2), FLOATS(5, 6, 7, 8)));
    OK(cameo_model_run(model, NULL));
    CHECK(memcmp(rows, (float[]){10, 12, 14, 16}, sizeof rows) == 0);

    OK(cameo_model_unbind_output(model, "y"));
    set_input(model, "x", floats(DIMS(2, 2), FLOATS(1, 1, 1, 1)));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", 2, 2, 2, 2);
    CHECK(rows[0] == 10);
    cameo_delete_model(model);
    cameo_delete_model(clone);
}

static void only_a_writable_view_that_overlaps_nothing_can_be_bound(void) {
    cameo_model *model = model_of(doubler("2 2"));
    float values[7] = {0};
    cameo_tensor *view;
    OK(cameo_make_tensor_view(CAMEO_FLOAT32, (int64_t[]){2, 2}, NULL, NULL, 2, values, 16, NULL, NULL, &view));
    FAILS(bind(model, "y", view), 3, "not_writable", "\"y\"");
    FAILS(bind(model, "y", floats(DIMS(2, 2), values, 4)), 3, "not_writable", "\"y\"");
    FAILS(bind(model, "y", square(values, 4, STRIDES(4, 4))), 3, "overlap", "each other");
    OK(bind(model, "y", square(values, 4, NULL)));
    FAILS(bind(model, "z", square(values + 3, 4, NULL)), 3, "overlap", "\"z\" overlaps that of \"y\"");
    set_input(model, "x", square(values + 3, 4, NULL));
    FAILS(cameo_model_run(model, NULL), 3, "overlap", "\"y\" overlaps that of \"x\"");
    cameo_delete_model(model);
}

int main(void) {
    the_caller_may_write_to_a_view_between_runs();
    the_last_reference_releases_a_view_once();
    an_output_never_aliases_the_callers_memory();
    a_view_that_is_not_row_major_gives_its_base_and_strides();
    a_view_must_lie_within_its_memory();
    a_run_writes_to_the_view_that_is_bound_to_its_own_output();
    only_a_writable_view_that_overlaps_nothing_can_be_bound();
}
