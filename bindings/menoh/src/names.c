/* Menoh has a code for each way in which names can fail to meet, where Cameo has one for all. */
#include "private.h"

static int compare_names(const void *left, const void *right) {
    return span_compare(*(const span *)left, *(const span *)right);
}

static bool contains(const names *sorted, span name) {
    return sorted->count > 0 && bsearch(&name, sorted->items, sorted->count, sizeof name, compare_names) != NULL;
}

/* An empty name stands for an input or output that is left out. */
static menoh_error_code define(names *defined, span name) {
    if (name.size == 0) return menoh_error_code_success;
    span *items = with_room(defined->items, defined->count, sizeof name);
    if (items == NULL) return out_of_memory();
    defined->items = items;
    items[defined->count++] = name;
    return menoh_error_code_success;
}

static bool is_read(const struct menoh_model_data *data, const char *name) {
    for (size_t at = 0; at < data->node_count; at++) {
        FOR_EACH_FIELD(input, contents(&data->nodes[at]), NODE_INPUT) {
            if (span_is(input.bytes, name)) return true;
        }
    }
    /* Only a subgraph may be reading one that the file declares. */
    FOR_EACH_FIELD(input, find_field(contents(&data->file), MODEL_GRAPH).bytes, GRAPH_INPUT) {
        if (span_is(find_field(input.bytes, VALUE_NAME).bytes, name)) return true;
    }
    return false;
}

static menoh_error_code list_definitions(const struct menoh_model_data *data, const variables *inputs, names *defined) {
    for (size_t at = 0; at < inputs->count; at++) {
        const char *name = inputs->items[at].name;
        if (!is_read(data, name)) return fail(menoh_error_code_input_not_found_error, "no node reads \"%s\"", name);
        TRY(define(defined, span_of(name)));
    }
    for (size_t at = 0; at < data->parameter_count; at++) {
        if (!has_variable(inputs, data->parameters[at].name)) TRY(define(defined, data->parameters[at].name));
    }
    for (size_t at = 0; at < data->node_count; at++) {
        FOR_EACH_FIELD(output, contents(&data->nodes[at]), NODE_OUTPUT) TRY(define(defined, output.bytes));
    }
    return menoh_error_code_success;
}

menoh_error_code resolve_names(const struct menoh_model_data *data, const variables *inputs, const variables *outputs,
                               names *defined) {
    TRY(list_definitions(data, inputs, defined));
    if (defined->count > 0) qsort(defined->items, defined->count, sizeof *defined->items, compare_names);
    for (size_t at = 1; at < defined->count; at++) {
        span name = defined->items[at];
        if (span_compare(defined->items[at - 1], name) != 0) continue;
        return fail(menoh_error_code_same_named_variable_already_exist, "\"%.*s\" is defined twice", SHOWN(name));
    }
    for (size_t at = 0; at < data->node_count; at++) {
        FOR_EACH_FIELD(input, contents(&data->nodes[at]), NODE_INPUT) {
            if (input.bytes.size == 0 || contains(defined, input.bytes)) continue;
            return fail(menoh_error_code_variable_not_found,
                        "\"%.*s\" has no input profile, and is neither a parameter nor a node's output",
                        SHOWN(input.bytes));
        }
    }
    for (size_t at = 0; at < outputs->count; at++) {
        const char *name = outputs->items[at].name;
        if (!contains(defined, span_of(name))) return fail(menoh_error_code_output_not_found_error, "%s", name);
    }
    return menoh_error_code_success;
}
