/* From model data and the caller's profiles to a standard model, and Cameo's table of it. */
#include "private.h"

/* The first with functions. */
enum { IR_VERSION = 8 };
/* Floats of more bytes than this are weights, whose values decide no dims. */
enum { MIN_WEIGHTS_SIZE = 4096, MAX_WEIGHTS_RANK = 8 };

static void write_input(buffer *graph, span name, cameo_dtype dtype, const int32_t *dims, size_t rank) {
    size_t input = begin_field(graph, GRAPH_INPUT);
    put_bytes(graph, VALUE_NAME, name);
    size_t type = begin_field(graph, VALUE_TYPE), tensor = begin_field(graph, TYPE_TENSOR);
    put_int(graph, TYPE_DTYPE, dtype);
    size_t shape = begin_field(graph, TYPE_SHAPE);
    for (size_t axis = 0; axis < rank; axis++) {
        size_t dim = begin_field(graph, SHAPE_DIM);
        put_int(graph, DIM_VALUE, dims[axis]);
        end_field(graph, dim);
    }
    end_field(graph, shape);
    end_field(graph, tensor);
    end_field(graph, type);
    end_field(graph, input);
}

static void write_output(buffer *graph, span name) {
    if (name.size == 0) return;
    size_t output = begin_field(graph, GRAPH_OUTPUT);
    put_bytes(graph, VALUE_NAME, name);
    end_field(graph, output);
}

/* Where only dims are asked for, an input stands in for weights, and saves copying them. */
static bool write_stand_in(buffer *graph, const parameter *stored) {
    int64_t wide[MAX_WEIGHTS_RANK];
    int32_t dims[MAX_WEIGHTS_RANK];
    if (stored->number != GRAPH_INITIALIZER || stored->proto.size + stored->elements.size < MIN_WEIGHTS_SIZE) {
        return false;
    }
    size_t rank = read_ints(stored->proto, TENSOR_DIMS, wide, MAX_WEIGHTS_RANK);
    if (rank > MAX_WEIGHTS_RANK || find_field(stored->proto, TENSOR_DTYPE).value != CAMEO_FLOAT32) return false;
    for (size_t axis = 0; axis < rank; axis++) {
        if (wide[axis] < 0 || wide[axis] > INT32_MAX) return false;
        dims[axis] = (int32_t)wide[axis];
    }
    write_input(graph, stored->name, CAMEO_FLOAT32, dims, rank);
    return true;
}

static void write_parameter(buffer *graph, const parameter *stored) {
    size_t start = begin_field(graph, stored->number);
    append(graph, stored->proto);
    if (stored->elements.size > 0) put_bytes(graph, TENSOR_DATA, stored->elements);
    end_field(graph, start);
}

static void write_outputs(buffer *graph, const struct menoh_model_data *data, const variables *outputs) {
    if (outputs != NULL) {
        for (size_t at = 0; at < outputs->count; at++) write_output(graph, span_of(outputs->items[at].name));
        return;
    }
    for (size_t at = 0; at < data->parameter_count; at++) write_output(graph, data->parameters[at].name);
    for (size_t at = 0; at < data->node_count; at++) {
        /* One output of a node brings the others. */
        field output = {.rest = contents(&data->nodes[at])};
        while (next_field(&output, NODE_OUTPUT) && output.bytes.size == 0) continue;
        if (output.number == NODE_OUTPUT) write_output(graph, output.bytes);
    }
}

static menoh_error_code write_model(buffer *model, const struct menoh_model_data *data, request asked) {
    put_int(model, MODEL_IR_VERSION, IR_VERSION);
    write_imports(model, data);
    size_t graph = begin_field(model, MODEL_GRAPH);
    TRY(write_nodes(model, data, asked.drops_reshapes));
    for (size_t at = 0; at < asked.inputs->count; at++) {
        const variable *input = &asked.inputs->items[at];
        write_input(model, span_of(input->name), dtype_to_cameo(input->dtype), input->dims, (size_t)input->rank);
    }
    write_outputs(model, data, asked.outputs);
    for (size_t at = 0; at < data->parameter_count; at++) {
        const parameter *stored = &data->parameters[at];
        if (has_variable(asked.inputs, stored->name)) continue;
        if (asked.outputs != NULL || !write_stand_in(model, stored)) write_parameter(model, stored);
    }
    end_field(model, graph);
    return model->failed ? out_of_memory() : menoh_error_code_success;
}

menoh_error_code translate(const struct menoh_model_data *data, request asked, translation *out) {
    const menoh_error_code bad_node = menoh_error_code_failed_to_configure_operator;
    buffer model = {0};
    menoh_error_code code = write_model(&model, data, asked);
    if (code == 0) {
        cameo_error *error = cameo_make_model_data_from_onnx_bytes(model.data, model.size, data->folder, &out->data);
        code = from_cameo(error, data->file.size > 0 ? menoh_error_code_onnx_parse_error : bad_node);
    }
    free(model.data);
    return code != 0 ? code : from_cameo(cameo_build_profile_table(NULL, out->data, &out->table), bad_node);
}

void free_translation(translation *made) {
    cameo_delete_profile_table(made->table);
    cameo_delete_model_data(made->data);
    *made = (translation){0};
}
