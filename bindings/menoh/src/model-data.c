/* Model data, and building its graph by hand. */
#include "private.h"

/** Makes model data with an empty graph, whose operators have the meaning of opset 9. */
menoh_error_code menoh_make_model_data(menoh_model_data_handle *out) {
    REQUIRE(out);
    menoh_model_data_handle data = calloc(1, sizeof *data);
    if (data == NULL) return out_of_memory();
    data->opset = MENOH_SUPPORTED_ONNX_OPSET_VERSION;
    *out = data;
    return menoh_error_code_success;
}

/** Frees model data. The tables and models that were built from it do not need it. */
void menoh_delete_model_data(menoh_model_data_handle data) {
    if (data == NULL) return;
    for (size_t at = 0; at < data->node_count; at++) free(data->nodes[at].data);
    for (size_t at = 0; at < data->parameter_count; at++) free(data->parameters[at].header.data);
    free(data->nodes);
    free(data->parameters);
    free(data->folder);
    free(data->file.data);
    free(data);
}

menoh_error_code push_node(menoh_model_data_handle data, buffer node) {
    buffer *nodes = node.failed ? NULL : with_room(data->nodes, data->node_count, sizeof node);
    if (nodes == NULL) {
        free(node.data);
        return out_of_memory();
    }
    data->nodes = nodes;
    nodes[data->node_count++] = node;
    return menoh_error_code_success;
}

menoh_error_code push_parameter(menoh_model_data_handle data, parameter added) {
    parameter *all = added.header.failed ? NULL : with_room(data->parameters, data->parameter_count, sizeof added);
    if (all == NULL) {
        free(added.header.data);
        return out_of_memory();
    }
    span tensor = added.number == GRAPH_INITIALIZER ? added.proto : find_field(added.proto, SPARSE_VALUES).bytes;
    added.name = find_field(tensor, TENSOR_NAME).bytes;
    data->parameters = all;
    all[data->parameter_count++] = added;
    return menoh_error_code_success;
}

const parameter *find_parameter(const struct menoh_model_data *data, span name) {
    for (size_t at = 0; at < data->parameter_count; at++) {
        if (span_compare(data->parameters[at].name, name) == 0) return &data->parameters[at];
    }
    return NULL;
}

/** Adds a constant, such as a layer's weights. `elements` are in row-major order, and borrowed: they
 * are read whenever a table or a model is built from the data, and a model keeps a copy. */
menoh_error_code menoh_model_data_add_parameter(menoh_model_data_handle data, const char *name, menoh_dtype dtype,
                                                int32_t rank, const int32_t *dims, void *elements) {
    REQUIRE(data);
    REQUIRE(name);
    parameter added = {.number = GRAPH_INITIALIZER, .elements.data = elements};
    TRY(measure(name, dtype, rank, dims, &added.elements.size));
    if (added.elements.size > 0) REQUIRE(elements);
    if (find_parameter(data, span_of(name))) {
        return fail(menoh_error_code_same_named_parameter_already_exist, "%s", name);
    }
    put_text(&added.header, TENSOR_NAME, name);
    put_int(&added.header, TENSOR_DTYPE, dtype_to_cameo(dtype));
    for (int32_t axis = 0; axis < rank; axis++) put_int(&added.header, TENSOR_DIMS, dims[axis]);
    added.proto = contents(&added.header);
    return push_parameter(data, added);
}

/** Adds a node, which becomes the current one. Nodes may come in any order, and are checked when a
 * table is built. */
menoh_error_code menoh_model_data_add_new_node(menoh_model_data_handle data, const char *op_type) {
    REQUIRE(data);
    REQUIRE(op_type);
    buffer node = {0};
    put_text(&node, NODE_OP_TYPE, op_type);
    return push_node(data, node);
}

static menoh_error_code check_current_node(menoh_model_data_handle data, const char *name) {
    REQUIRE(data);
    REQUIRE(name);
    if (data->node_count == 0) return fail(menoh_error_code_std_error, "no node has been added for \"%s\"", name);
    return menoh_error_code_success;
}

static menoh_error_code check_new_attribute(menoh_model_data_handle data, const char *name) {
    TRY(check_current_node(data, name));
    bool is_taken = find_attribute(contents(&data->nodes[data->node_count - 1]), name).size > 0;
    return is_taken ? fail(menoh_error_code_same_named_attribute_already_exist, "%s", name) : menoh_error_code_success;
}

static menoh_error_code check_new_list(menoh_model_data_handle data, const char *name, int32_t count,
                                       const void *values) {
    TRY(check_new_attribute(data, name));
    if (count < 0) return fail(menoh_error_code_std_error, "\"%s\" cannot have %d values", name, count);
    if (count > 0) REQUIRE(values);
    return menoh_error_code_success;
}

/* Gives the current node a whole field or nothing, and frees the field. */
static menoh_error_code extend_current_node(menoh_model_data_handle data, buffer addition) {
    buffer *node = &data->nodes[data->node_count - 1];
    if (!addition.failed) append(node, contents(&addition));
    bool failed = addition.failed || node->failed;
    node->failed = false;
    free(addition.data);
    return failed ? out_of_memory() : menoh_error_code_success;
}

static menoh_error_code add_name(menoh_model_data_handle data, unsigned number, const char *name) {
    TRY(check_current_node(data, name));
    buffer addition = {0};
    put_text(&addition, number, name);
    return extend_current_node(data, addition);
}

/** Gives the current node its next input. */
menoh_error_code menoh_model_data_add_input_name_to_current_node(menoh_model_data_handle data, const char *name) {
    return add_name(data, NODE_INPUT, name);
}

/** Gives the current node its next output. */
menoh_error_code menoh_model_data_add_output_name_to_current_node(menoh_model_data_handle data, const char *name) {
    return add_name(data, NODE_OUTPUT, name);
}

/** Gives the current node an attribute, under a name that it does not have yet. */
menoh_error_code menoh_model_data_add_attribute_int_to_current_node(menoh_model_data_handle data, const char *name,
                                                                    int32_t value) {
    TRY(check_new_attribute(data, name));
    buffer addition = {0};
    put_int_attribute(&addition, NODE_ATTRIBUTE, name, value);
    return extend_current_node(data, addition);
}

/** Likewise, a float. */
menoh_error_code menoh_model_data_add_attribute_float_to_current_node(menoh_model_data_handle data, const char *name,
                                                                      float value) {
    TRY(check_new_attribute(data, name));
    buffer addition = {0};
    size_t start = begin_attribute(&addition, NODE_ATTRIBUTE, name, KIND_FLOAT);
    put_float(&addition, ATTRIBUTE_FLOAT, value);
    end_field(&addition, start);
    return extend_current_node(data, addition);
}

/** Likewise, a list of integers. */
menoh_error_code menoh_model_data_add_attribute_ints_to_current_node(menoh_model_data_handle data, const char *name,
                                                                     int32_t count, const int32_t *values) {
    TRY(check_new_list(data, name, count, values));
    buffer addition = {0};
    size_t start = begin_attribute(&addition, NODE_ATTRIBUTE, name, KIND_INTS);
    for (int32_t at = 0; at < count; at++) put_int(&addition, ATTRIBUTE_INTS, values[at]);
    end_field(&addition, start);
    return extend_current_node(data, addition);
}

/** Likewise, a list of floats. */
menoh_error_code menoh_model_data_add_attribute_floats_to_current_node(menoh_model_data_handle data, const char *name,
                                                                       int32_t count, const float *values) {
    TRY(check_new_list(data, name, count, values));
    buffer addition = {0};
    size_t start = begin_attribute(&addition, NODE_ATTRIBUTE, name, KIND_FLOATS);
    for (int32_t at = 0; at < count; at++) put_float(&addition, ATTRIBUTE_FLOATS, values[at]);
    end_field(&addition, start);
    return extend_current_node(data, addition);
}

/** Leaves the data as it is, and is not needed: building a model always drops what no output depends on. */
menoh_error_code menoh_model_data_optimize(menoh_model_data_handle data, menoh_variable_profile_table_handle table) {
    REQUIRE(data);
    REQUIRE(table);
    return menoh_error_code_success;
}
