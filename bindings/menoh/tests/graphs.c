#include "graphs.h"

#include <math.h>

#define FOR_EACH_PART(part, text, separators)                                                               \
    for (char copy_[256], *rest_, *part = strtok_r(strcpy(copy_, text), separators, &rest_); part != NULL; \
         part = strtok_r(NULL, separators, &rest_))

typedef struct {
    float floats[MAX_NUMBERS];
    int32_t ints[MAX_NUMBERS], count;
} numbers;

static numbers parse(const char *text) {
    numbers list = {0};
    FOR_EACH_PART(word, text, "[ ]") {
        CHECK(list.count < MAX_NUMBERS);
        list.floats[list.count] = strtof(word, NULL);
        list.ints[list.count++] = atoi(word);
    }
    return list;
}

void expect_code(menoh_error_code found, menoh_error_code code, const char *words, const char *where) {
    const char *text = menoh_get_last_error_message();
    if (found == code && strstr(text, words) != NULL) return;
    fprintf(stderr, "%s: expected %d \"%s\", got %d \"%s\"\n", where, code, words, found, text);
    _Exit(EXIT_FAILURE);
}

graph *new_graph(void) {
    graph *made = calloc(1, sizeof *made);
    CHECK(made != NULL);
    SUCCEEDS(menoh_make_model_data(&made->data));
    return made;
}

void delete_graph(graph *made) {
    menoh_delete_model_data(made->data);
    free(made->proto.data);
    free(made);
}

static void attribute(graph *to, const char *name, const char *value) {
    numbers list = parse(value);
    int kind = *value == '[' ? KIND_INTS : strchr(value, '.') ? KIND_FLOAT : KIND_INT;
    size_t start = begin_attribute(&to->proto, NODE_ATTRIBUTE, name, kind);
    if (kind == KIND_INTS) {
        SUCCEEDS(menoh_model_data_add_attribute_ints_to_current_node(to->data, name, list.count, list.ints));
        for (int32_t at = 0; at < list.count; at++) put_int(&to->proto, ATTRIBUTE_INTS, list.ints[at]);
    } else if (kind == KIND_FLOAT) {
        SUCCEEDS(menoh_model_data_add_attribute_float_to_current_node(to->data, name, list.floats[0]));
        put_float(&to->proto, ATTRIBUTE_FLOAT, list.floats[0]);
    } else {
        SUCCEEDS(menoh_model_data_add_attribute_int_to_current_node(to->data, name, list.ints[0]));
        put_int(&to->proto, ATTRIBUTE_INT, list.ints[0]);
    }
    end_field(&to->proto, start);
}

void node(graph *to, const char *op_type, const char *inputs, const char *outputs, const char *attributes) {
    size_t start = begin_field(&to->proto, GRAPH_NODE);
    SUCCEEDS(menoh_model_data_add_new_node(to->data, op_type));
    put_text(&to->proto, NODE_OP_TYPE, op_type);
    FOR_EACH_PART(name, inputs, " ") {
        SUCCEEDS(menoh_model_data_add_input_name_to_current_node(to->data, name));
        put_text(&to->proto, NODE_INPUT, name);
    }
    FOR_EACH_PART(name, outputs, " ") {
        SUCCEEDS(menoh_model_data_add_output_name_to_current_node(to->data, name));
        put_text(&to->proto, NODE_OUTPUT, name);
    }
    FOR_EACH_PART(pair, attributes, ";") {
        char *value = pair, *name = strsep(&value, "=");
        attribute(to, name, value);
    }
    end_field(&to->proto, start);
}

elements *parameter(graph *to, const char *name, const char *dims, const char *values) {
    CHECK(to->parameter_count < MAX_PARAMETERS);
    elements *kept = &to->parameters[to->parameter_count++];
    numbers shape = parse(dims), list = parse(values);
    bool is_ints = strcmp(name, "shape") == 0;
    for (int32_t at = 0; at < list.count; at++) {
        if (is_ints) kept->ints[at] = list.ints[at];
        else kept->floats[at] = list.floats[at];
    }
    menoh_dtype dtype = is_ints ? menoh_dtype_int64 : menoh_dtype_float;
    SUCCEEDS(menoh_model_data_add_parameter(to->data, name, dtype, shape.count, shape.ints, kept));

    size_t start = begin_field(&to->proto, GRAPH_INITIALIZER);
    put_text(&to->proto, TENSOR_NAME, name);
    put_int(&to->proto, TENSOR_DTYPE, is_ints ? CAMEO_INT64 : CAMEO_FLOAT32);
    for (int32_t axis = 0; axis < shape.count; axis++) put_int(&to->proto, TENSOR_DIMS, shape.ints[axis]);
    put_bytes(&to->proto, TENSOR_DATA, (span){(unsigned char *)kept, (size_t)list.count * (is_ints ? 8 : 4)});
    end_field(&to->proto, start);
    return kept;
}

buffer file_of(const graph *from, int64_t opset) {
    buffer file = {0};
    put_int(&file, MODEL_IR_VERSION, 3);
    put_bytes(&file, MODEL_GRAPH, contents(&from->proto));
    if (opset != 0) put_opset(&file, MODEL_OPSET, "", opset);
    return file;
}

menoh_model_data_handle load_file_of(const graph *from, int64_t opset) {
    menoh_model_data_handle data;
    buffer file = file_of(from, opset);
    SUCCEEDS(menoh_make_model_data_from_onnx_data_on_memory(file.data, (int32_t)file.size, &data));
    free(file.data);
    return data;
}

menoh_error_code build_table(menoh_model_data_handle data, const char *dims, const char *outputs,
                             menoh_variable_profile_table_handle *table) {
    menoh_variable_profile_table_builder_handle builder;
    SUCCEEDS(menoh_make_variable_profile_table_builder(&builder));
    if (dims != NULL) {
        numbers shape = parse(dims);
        SUCCEEDS(menoh_variable_profile_table_builder_add_input_profile(builder, "x", menoh_dtype_float, shape.count,
                                                                        shape.ints));
    }
    FOR_EACH_PART(name, outputs, " ") SUCCEEDS(menoh_variable_profile_table_builder_add_output_name(builder, name));
    menoh_error_code code = menoh_build_variable_profile_table(builder, data, table);
    menoh_delete_variable_profile_table_builder(builder);
    return code;
}

menoh_model_builder_handle new_builder(menoh_model_data_handle data, const char *dims, const char *outputs) {
    menoh_variable_profile_table_handle table;
    menoh_model_builder_handle builder;
    SUCCEEDS(build_table(data, dims, outputs, &table));
    SUCCEEDS(menoh_model_data_optimize(data, table));
    SUCCEEDS(menoh_make_model_builder(table, &builder));
    menoh_delete_variable_profile_table(table);
    return builder;
}

menoh_model_handle new_model(menoh_model_data_handle data, const char *dims, const char *outputs) {
    menoh_model_handle model;
    menoh_model_builder_handle builder = new_builder(data, dims, outputs);
    SUCCEEDS(menoh_build_model(builder, data, "mkldnn", "", &model));
    menoh_delete_model_builder(builder);
    return model;
}

float *floats_in(menoh_model_handle model, const char *name) {
    void *data;
    SUCCEEDS(menoh_model_get_variable_buffer_handle(model, name, &data));
    return data;
}

void run_with(menoh_model_handle model, const char *x) {
    numbers list = parse(x);
    memcpy(floats_in(model, "x"), list.floats, (size_t)list.count * sizeof(float));
    SUCCEEDS(menoh_model_run(model));
}

bool are_dims(const int32_t *dims, int32_t rank, const char *expected) {
    numbers shape = parse(expected);
    return rank == shape.count && memcmp(dims, shape.ints, (size_t)rank * sizeof *dims) == 0;
}

void check_variable(menoh_model_handle model, const char *name, const char *dims, const char *values,
                    const char *where) {
    numbers list = parse(values);
    int32_t rank, count = 1;
    const int32_t *found;
    SUCCEEDS(menoh_model_get_variable_dims(model, name, &rank, &found));
    check(are_dims(found, rank, dims), where, dims);
    for (int32_t axis = 0; axis < rank; axis++) count *= found[axis];
    check(count == list.count, where, "a value is given for each element");
    for (int32_t at = 0; at < count; at++) {
        check(fabsf(floats_in(model, name)[at] - list.floats[at]) <= 1e-5f, where, values);
    }
}
