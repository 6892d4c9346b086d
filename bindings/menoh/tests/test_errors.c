#include <pthread.h>

#include "graphs.h"

/* Of one node, which may read the parameter "w". */
static menoh_error_code try_node(const char *op_type, const char *inputs, const char *outputs, const char *attributes,
                                 const char *dims, const char *asked) {
    menoh_variable_profile_table_handle table = NULL;
    graph *made = new_graph();
    node(made, op_type, inputs, outputs, attributes);
    parameter(made, "w", "1 2", "1 2");
    menoh_error_code code = build_table(made->data, dims, asked, &table);
    CHECK((code == 0) == (table != NULL));
    menoh_delete_variable_profile_table(table);
    delete_graph(made);
    return code;
}

static void a_table_finds_each_fault_of_a_graph(void) {
    REFUSES(try_node("Relu", "x", "y", "", NULL, ""), variable_not_found, "variable not found error: \"x\"");
    REFUSES(try_node("Relu", "w", "y", "", "1", "y"), input_not_found_error, "\"x\"");
    REFUSES(try_node("Relu", "x", "y", "", "1", "z"), output_not_found_error, "output not found error: z");
    REFUSES(try_node("Relu", "x", "w", "", "1", ""), same_named_variable_already_exist, "\"w\"");
    REFUSES(try_node("FC", "x w", "y", "", "1 3", ""), dimension_mismatch, "dimension mismatch");
    REFUSES(try_node("Blur", "x", "y", "", "1", "y"), unsupported_operator, "Blur");
    REFUSES(try_node("Relu", "x", "y", "leak=1", "1", "y"), unsupported_operator_attribute, "leak");
    REFUSES(try_node("Concat", "x", "y", "axis=0.5", "1", "y"), invalid_attribute_type, "axis");
    REFUSES(try_node("MaxPool", "x", "y", "", "1 1 2 2", "y"), failed_to_configure_operator, "kernel_shape");
    REFUSES(try_node("Relu", "x", "", "", "1", ""), failed_to_configure_operator, "no output");
    REFUSES(try_node("FC", "x", "y", "", "1 2", "y"), failed_to_configure_operator, "\"y\"");
    REFUSES(try_node("Add", "x y", "y", "", "1", "y"), failed_to_configure_operator, "cycle");
    REFUSES(try_node("Gather", "w x", "y", "", "1", "y"), invalid_dtype, "Gather");
    /* What Menoh cannot describe is a fault only in an output. */
    REFUSES(try_node("IsNaN", "x", "y", "", "1", "y"), invalid_dtype, "\"y\"");
    REFUSES(try_node("NonZero", "x", "y", "", "1", "y"), failed_to_configure_operator, "not known before a run");
    SUCCEEDS(try_node("NonZero", "x", "y", "", "1", ""));
}

static void calls_check_their_arguments(void) {
    graph *made = new_graph();
    menoh_model_data_handle data = made->data;
    menoh_variable_profile_table_builder_handle profiles;
    float list[] = {1, 2};
    const int32_t huge[] = {INT32_MAX, INT32_MAX, INT32_MAX};
    REFUSES(menoh_model_data_add_input_name_to_current_node(data, "x"), std_error, "no node");
    node(made, "Any", "", "", "a=1");
    SUCCEEDS(menoh_model_data_add_attribute_floats_to_current_node(data, "b", 2, list));
    REFUSES(menoh_model_data_add_attribute_float_to_current_node(data, "a", 1),
            same_named_attribute_already_exist, ": a");
    REFUSES(menoh_model_data_add_attribute_int_to_current_node(data, "b", 1),
            same_named_attribute_already_exist, ": b");
    REFUSES(menoh_model_data_add_attribute_ints_to_current_node(data, "c", -1, huge), std_error, "-1 values");
    REFUSES(menoh_model_data_add_attribute_ints_to_current_node(data, "c", 1, NULL), std_error, "values is NULL");
    parameter(made, "w", "1", "1");
    REFUSES(menoh_model_data_add_parameter(data, "w", 0, 0, NULL, list), same_named_parameter_already_exist, ": w");
    REFUSES(menoh_model_data_add_parameter(data, "v", 7, 0, NULL, list), invalid_dtype, "7");
    REFUSES(menoh_model_data_add_parameter(data, "v", -1, 0, NULL, list), invalid_dtype, "-1");
    REFUSES(menoh_model_data_add_parameter(data, "v", 0, -1, NULL, list), unsupported_input_dims, "-1 dims");
    REFUSES(menoh_model_data_add_parameter(data, "v", 0, 1, (int32_t[]){-1}, list), unsupported_input_dims, "of -1");
    REFUSES(menoh_model_data_add_parameter(data, "v", 0, 3, huge, list), unsupported_input_dims, "too large");
    REFUSES(menoh_model_data_add_parameter(data, "v", 0, 0, NULL, NULL), std_error, "elements is NULL");
    REFUSES(menoh_model_run(NULL), std_error, "model is NULL");
    delete_graph(made);

    SUCCEEDS(menoh_make_variable_profile_table_builder(&profiles));
    SUCCEEDS(menoh_variable_profile_table_builder_add_output_name(profiles, "y"));
    REFUSES(menoh_variable_profile_table_builder_add_output_name(profiles, "y"),
            same_named_variable_already_exist, "y");
    REFUSES(menoh_variable_profile_table_builder_add_input_profile(profiles, "x", 9, 0, NULL), invalid_dtype, "9");
    menoh_delete_variable_profile_table_builder(profiles);
}

static void *fail_to_open(void *path) {
    CHECK(menoh_make_model_data_from_onnx(path, &(menoh_model_data_handle){NULL}) == menoh_error_code_invalid_filename);
    return NULL;
}

static void *expect_message(void *words) {
    CHECK(strstr(menoh_get_last_error_message(), words) != NULL);
    return NULL;
}

static void *fail_and_ask(void *path) {
    fail_to_open(path);
    return expect_message(path);
}

static void on_another_thread(void *(*step)(void *), char *text) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, step, text) == 0 && pthread_join(thread, NULL) == 0);
}

static void threads_keep_their_own_messages(void) {
    fail_to_open("first");
    on_another_thread(fail_to_open, "second");
    expect_message("first");
    expect_message("first");
    on_another_thread(fail_and_ask, "third");
    expect_message("first");
}

static void a_message_follows_a_goroutine(void) {
    fail_to_open("away");
    on_another_thread(expect_message, "away");
    on_another_thread(fail_to_open, "back");
    expect_message("back");
}

static void a_long_message_ends_between_characters(void) {
    char path[2000] = "";
    while (strlen(path) < 1990) strcat(path, "é");
    for (size_t shift = 0; shift < 2; shift++) {
        memmove(path + 1, path, strlen(path) + 1);
        path[0] = 'a';
        fail_to_open(path);
        const char *text = menoh_get_last_error_message();
        CHECK(strlen(text) > 1000 && strlen(text) < 1024 && strcmp(text + strlen(text) - 2, "é") == 0);
    }
}

int main(void) {
    CHECK(*menoh_get_last_error_message() == '\0');
    a_table_finds_each_fault_of_a_graph();
    calls_check_their_arguments();
    threads_keep_their_own_messages();
    a_message_follows_a_goroutine();
    a_long_message_ends_between_characters();
}
