#include "support.h"

static cameo_tensor *output_of(cameo_model *model, const char *name) {
    cameo_tensor *output;
    OK(cameo_model_run(model, NULL));
    OK(cameo_model_get_output(model, name, &output));
    return output;
}

static void a_tensor_is_a_checked_copy(void) {
    float values[] = {1, 2, 3, 4, 5, 6};
    cameo_tensor *tensor = floats(DIMS(2, 3), values, 6), *other;
    values[0] = 9;
    CHECK_VALUES(tensor, 1, 2, 3, 4, 5, 6);
    const int64_t *dims;
    size_t rank;
    OK(cameo_tensor_get_dims(tensor, &dims, &rank));
    CHECK(rank == 2 && dims[0] == 2 && dims[1] == 3);
    cameo_delete_tensor(tensor);

    FAILS(cameo_make_tensor(CAMEO_FLOAT32, DIMS(2, 3), values, 20, &other), 3, "size_mismatch", "24 bytes, not 20");
    FAILS(cameo_make_tensor(CAMEO_FLOAT32, DIMS(-1), values, 4, &other), 3, "invalid_argument", "negative");
    FAILS(cameo_make_tensor(99, DIMS(1), values, 4, &other), 3, "invalid_argument", "99");
    FAILS(cameo_make_tensor(CAMEO_STRING, DIMS(1), values, 4, &other), 3, "type_mismatch", "strings");
    FAILS(cameo_make_tensor(CAMEO_INT8, DIMS(INT64_MAX, INT64_MAX), values, 1, &other), 8, "limit_exceeded", "too large");
    OK(cameo_make_tensor(CAMEO_INT4, DIMS(3), values, 2, &other));
    cameo_delete_tensor(other);
    OK(cameo_make_tensor(CAMEO_FLOAT32, DIMS(3, 0), NULL, 0, &other));
    cameo_delete_tensor(other);
}

static void strings_hold_any_bytes_and_end_in_nul(void) {
    const char *const strings[] = {"a\0b", NULL, "caf\xc3\xa9 au lait"};
    cameo_tensor *tensor, *other;
    const char *text;
    const void *data;
    size_t length;
    OK(cameo_make_string_tensor(DIMS(3), strings, (size_t[]){3, 0, 5}, 3, &tensor));
    OK(cameo_tensor_get_string(tensor, 0, &text, &length));
    CHECK(length == 3 && memcmp(text, "a\0b", 4) == 0);
    OK(cameo_tensor_get_string(tensor, 1, &text, &length));
    CHECK(length == 0 && *text == 0);
    OK(cameo_tensor_get_string(tensor, 2, &text, &length));
    CHECK(strcmp(text, "caf\xc3\xa9") == 0);
    FAILS(cameo_tensor_get_string(tensor, 3, &text, &length), 11, "index_out_of_range", "string 3");
    FAILS(cameo_tensor_get_data(tensor, &data, &length), 3, "type_mismatch", "strings");
    FAILS(cameo_make_string_tensor(DIMS(2), strings, NULL, 3, &other), 3, "size_mismatch", "2 strings, not 3");
    FAILS(cameo_make_string_tensor(DIMS(3), strings, NULL, 3, &other), 3, "null_argument", "strings");
    cameo_delete_tensor(tensor);
}

static void inputs_and_outputs_are_not_copied(void) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "2");
    add_node(&graph, "Identity", "x", "y");
    add_output(&graph, "y");
    cameo_model *model = model_of(load_model(&graph));
    cameo_tensor *input = floats(DIMS(2), FLOATS(1, 2));
    OK(cameo_model_set_input(model, "x", input));
    cameo_tensor *output = output_of(model, "y");
    CHECK(data_of(output) == data_of(input));
    cameo_delete_tensor(input);
    cameo_delete_tensor(output);
    cameo_delete_model(model);
}

static void an_output_outlives_later_runs_and_its_model(void) {
    cameo_model *model = model_of(doubler("N"));
    cameo_tensor *outputs[5];
    for (int run = 0; run < 5; run++) {
        set_input(model, "x", floats(DIMS(1), FLOATS((float)run)));
        outputs[run] = output_of(model, "y");
    }
    cameo_delete_model(model);
    for (int run = 0; run < 5; run++) {
        CHECK_VALUES(outputs[run], (float)(2 * run));
        cameo_delete_tensor(outputs[run]);
    }
}

/* The sanitizer does not hand out freed memory again, so an equal address means that it was kept. */
static void an_outputs_memory_is_reused_once_the_caller_lets_go(void) {
    cameo_model *model = model_of(doubler("N"));
    set_input(model, "x", floats(DIMS(2), FLOATS(1, 2)));
    cameo_tensor *output = output_of(model, "y");
    uintptr_t address = (uintptr_t)data_of(output);
    cameo_delete_tensor(output);
    output = output_of(model, "y");
    CHECK((uintptr_t)data_of(output) == address);
    cameo_delete_tensor(output);
    cameo_delete_model(model);
}

static void an_output_can_be_the_next_input(void) {
    cameo_model *model = model_of(doubler("N"));
    set_input(model, "x", floats(DIMS(1), FLOATS(1)));
    for (int run = 0; run < 4; run++) set_input(model, "x", output_of(model, "y"));
    CHECK_OUTPUT(model, "y", 16);
    CHECK_OUTPUT(model, "z", -8);
    cameo_delete_model(model);
}

static void an_input_stays_set_until_it_is_replaced_or_the_model_is_reset(void) {
    cameo_model *model = model_of(doubler("N"));
    cameo_tensor *output;
    FAILS(cameo_model_run(model, NULL), 9, "input_not_set", "\"x\"");
    set_input(model, "x", floats(DIMS(1), FLOATS(1)));
    OK(cameo_model_run(model, NULL));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", 2);
    set_input(model, "x", floats(DIMS(2), FLOATS(3, 4)));
    OK(cameo_model_run(model, NULL));
    CHECK_OUTPUT(model, "y", 6, 8);
    OK(cameo_model_reset(model));
    FAILS(cameo_model_get_output(model, "y", &output), 9, "no_result", "\"y\"");
    FAILS(cameo_model_run(model, NULL), 9, "input_not_set", "\"x\"");
    cameo_delete_model(model);
}

int main(void) {
    a_tensor_is_a_checked_copy();
    strings_hold_any_bytes_and_end_in_nul();
    inputs_and_outputs_are_not_copied();
    an_output_outlives_later_runs_and_its_model();
    an_outputs_memory_is_reused_once_the_caller_lets_go();
    an_output_can_be_the_next_input();
    an_input_stays_set_until_it_is_replaced_or_the_model_is_reset();
}
