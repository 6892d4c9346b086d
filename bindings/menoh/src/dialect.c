/* Where Menoh's operators are not the standard's. A file of an opset that Menoh refuses is taken at its word. */
#include "private.h"

/* Cameo's operators start at this opset. Menoh's mean the same in all of its own, so older files are raised to it. */
enum { OLDEST_OPSET = 7 };
/* From this opset on, Softmax works along one axis, as Menoh's always does. A function may have an opset of its own. */
enum { ONE_AXIS_OPSET = 13 };
#define FUNCTIONS "ai.cameo.menoh"

static const char *const OPERATORS[] = {
    "Abs", "Add", "AveragePool", "BatchNormalization", "Concat", "Constant", "Conv", "ConvTranspose", "Dropout",
    "Elu", "FC", "Gemm", "GlobalAveragePool", "GlobalMaxPool", "Identity", "LeakyRelu", "LRN", "MaxPool", "Mul",
    "Relu", "Reshape", "Sigmoid", "Softmax", "Sqrt", "Sum", "Tanh", "Transpose",
};

static bool is_menoh_operator(span op_type) {
    for (size_t at = 0; at < LENGTH(OPERATORS); at++) {
        if (span_is(op_type, OPERATORS[at])) return true;
    }
    return false;
}

static span first_field(span node, unsigned number) {
    field first = {.rest = node};
    return next_field(&first, number) ? first.bytes : (span){0};
}

/* The name of a variable that exists only in the translation of this node. */
static void put_derived_name(buffer *to, unsigned number, span node, const char *suffix) {
    size_t start = begin_field(to, number);
    append(to, first_field(node, NODE_OUTPUT));
    append(to, span_of(suffix));
    end_field(to, start);
}

static size_t begin_node(buffer *graph, span node, span op_type) {
    size_t start = begin_field(graph, GRAPH_NODE);
    copy_fields(graph, node, NODE_NAME);
    put_bytes(graph, NODE_OP_TYPE, op_type);
    return start;
}

/* Early exporters gave one pad for both ends of each axis. */
static bool has_symmetric_pads(span node, int64_t pads[2]) {
    return read_ints(find_attribute(node, "pads"), ATTRIBUTE_INTS, pads, 2) == 2 &&
           read_ints(find_attribute(node, "kernel_shape"), ATTRIBUTE_INTS, NULL, 0) == 2;
}

/* Menoh wants the size of an LRN as a float in one place, and as an integer in another. */
static bool is_whole_float(span attribute, int64_t *whole) {
    uint32_t bits = (uint32_t)find_field(attribute, ATTRIBUTE_FLOAT).value;
    float value;
    memcpy(&value, &bits, sizeof value);
    if (!(value >= 1 && value <= INT16_MAX)) return false;
    *whole = (int64_t)value;
    return (float)*whole == value;
}

static void put_attributes(buffer *graph, span node) {
    FOR_EACH_FIELD(attribute, node, NODE_ATTRIBUTE) {
        span name = find_field(attribute.bytes, ATTRIBUTE_NAME).bytes;
        int64_t values[2];
        if (span_is(name, "broadcast") || span_is(name, "is_test")) continue;
        if (span_is(name, "pads") && has_symmetric_pads(node, values)) {
            size_t start = begin_attribute(graph, NODE_ATTRIBUTE, "pads", KIND_INTS);
            for (size_t at = 0; at < 4; at++) put_int(graph, ATTRIBUTE_INTS, values[at % 2]);
            end_field(graph, start);
        } else if (span_is(name, "size") && is_whole_float(attribute.bytes, values)) {
            put_int_attribute(graph, NODE_ATTRIBUTE, "size", values[0]);
        } else {
            put_bytes(graph, NODE_ATTRIBUTE, attribute.bytes);
        }
    }
}

static void write_flatten(buffer *graph, span node, span input, const char *suffix, span axis) {
    size_t start = begin_node(graph, node, span_of("Flatten"));
    put_bytes(graph, NODE_INPUT, input);
    put_derived_name(graph, NODE_OUTPUT, node, suffix);
    if (axis.size > 0) put_int_attribute(graph, NODE_ATTRIBUTE, "axis", (int64_t)find_field(axis, ATTRIBUTE_INT).value);
    end_field(graph, start);
}

/* Gemm and FC take factors of any rank, as matrices that keep their first dim. */
static void write_product(buffer *graph, const struct menoh_model_data *data, span node, bool is_fc) {
    static const char *const FLAT[] = {" (flat input)", " (flat weights)"}, *const AXES[] = {"axis", "axis_w"};
    bool is_flattened[LENGTH(FLAT)] = {false};
    field input = {.rest = node};
    for (size_t at = 0; at < LENGTH(FLAT) && next_field(&input, NODE_INPUT); at++) {
        /* Weights are best packed straight from their bytes. */
        const parameter *stored = find_parameter(data, input.bytes);
        is_flattened[at] = stored == NULL || read_ints(stored->proto, TENSOR_DIMS, NULL, 0) != 2;
        if (is_flattened[at]) write_flatten(graph, node, input.bytes, FLAT[at], find_attribute(node, AXES[at]));
    }

    size_t start = begin_node(graph, node, span_of("Gemm")), at = 0;
    FOR_EACH_FIELD(each, node, NODE_INPUT) {
        if (at < LENGTH(FLAT) && is_flattened[at]) put_derived_name(graph, NODE_INPUT, node, FLAT[at]);
        else put_bytes(graph, NODE_INPUT, each.bytes);
        at++;
    }
    copy_fields(graph, node, NODE_OUTPUT);
    if (is_fc) put_int_attribute(graph, NODE_ATTRIBUTE, "transB", 1);
    else put_attributes(graph, node);
    end_field(graph, start);
}

static void write_identity(buffer *graph, span node) {
    size_t start = begin_node(graph, node, span_of("Identity"));
    put_bytes(graph, NODE_INPUT, first_field(node, NODE_INPUT));
    copy_fields(graph, node, NODE_OUTPUT);
    end_field(graph, start);
}

/* Before opset 5 the new dims were an attribute. */
static void write_early_reshape(buffer *graph, span node, span shape) {
    size_t start = begin_field(graph, GRAPH_INITIALIZER);
    put_derived_name(graph, TENSOR_NAME, node, " (shape)");
    put_int(graph, TENSOR_DTYPE, CAMEO_INT64);
    put_int(graph, TENSOR_DIMS, (int64_t)read_ints(shape, ATTRIBUTE_INTS, NULL, 0));
    FOR_EACH_FIELD(dims, shape, ATTRIBUTE_INTS) {
        if (dims.bytes.data != NULL) put_bytes(graph, TENSOR_INT64S, dims.bytes);
        else put_int(graph, TENSOR_INT64S, (int64_t)dims.value);
    }
    end_field(graph, start);

    start = begin_node(graph, node, span_of("Reshape"));
    copy_fields(graph, node, NODE_INPUT);
    put_derived_name(graph, NODE_INPUT, node, " (shape)");
    copy_fields(graph, node, NODE_OUTPUT);
    end_field(graph, start);
}

static void write_plain(buffer *graph, span node, span op_type) {
    size_t start = begin_node(graph, node, op_type);
    if (span_is(op_type, "Softmax")) put_text(graph, NODE_DOMAIN, FUNCTIONS);
    copy_fields(graph, node, NODE_INPUT);
    /* Menoh only ever infers, whatever statistics of training a node names. */
    if (span_is(op_type, "BatchNormalization")) put_bytes(graph, NODE_OUTPUT, first_field(node, NODE_OUTPUT));
    else copy_fields(graph, node, NODE_OUTPUT);
    put_attributes(graph, node);
    end_field(graph, start);
}

static menoh_error_code write_node(buffer *graph, const struct menoh_model_data *data, span node, bool drops_reshape) {
    span op_type = find_field(node, NODE_OP_TYPE).bytes, shape = find_attribute(node, "shape");
    bool is_standard = is_standard_domain(find_field(node, NODE_DOMAIN).bytes);
    bool is_menohs = is_standard && data->opset <= MENOH_SUPPORTED_ONNX_OPSET_VERSION && is_menoh_operator(op_type);
    if (is_standard && !is_menohs && data->opset < OLDEST_OPSET) {
        return fail(menoh_error_code_unsupported_operator, "%.*s needs a file of opset %d or later", SHOWN(op_type),
                    OLDEST_OPSET);
    }
    if (find_field(node, NODE_OUTPUT).number == 0) {
        return fail(menoh_error_code_failed_to_configure_operator, "a node of %.*s has no output", SHOWN(op_type));
    }

    if (is_standard && span_is(op_type, "FC")) write_product(graph, data, node, true);
    else if (!is_menohs) put_bytes(graph, GRAPH_NODE, node);
    else if (span_is(op_type, "Gemm")) write_product(graph, data, node, false);
    else if (span_is(op_type, "Reshape") && drops_reshape) write_identity(graph, node);
    else if (span_is(op_type, "Reshape") && shape.size > 0) write_early_reshape(graph, node, shape);
    else write_plain(graph, node, op_type);
    return menoh_error_code_success;
}

menoh_error_code write_nodes(buffer *graph, const struct menoh_model_data *data, bool drops_reshapes) {
    for (size_t at = 0; at < data->node_count; at++) {
        TRY(write_node(graph, data, contents(&data->nodes[at]), drops_reshapes && at < data->file_node_count));
    }
    return menoh_error_code_success;
}

static void write_softmax_function(buffer *model) {
    size_t function = begin_field(model, MODEL_FUNCTION);
    put_text(model, FUNCTION_DOMAIN, FUNCTIONS);
    put_text(model, FUNCTION_NAME, "Softmax");
    put_opset(model, FUNCTION_OPSET, "", ONE_AXIS_OPSET);
    put_text(model, FUNCTION_INPUT, "input");
    put_text(model, FUNCTION_OUTPUT, "output");
    put_int_attribute(model, FUNCTION_ATTRIBUTE_DEFAULT, "axis", 1);

    size_t node = begin_field(model, FUNCTION_NODE);
    put_text(model, NODE_OP_TYPE, "Softmax");
    put_text(model, NODE_INPUT, "input");
    put_text(model, NODE_OUTPUT, "output");
    size_t axis = begin_attribute(model, NODE_ATTRIBUTE, "axis", KIND_INT);
    put_text(model, ATTRIBUTE_REFERENCE, "axis");
    end_field(model, axis);
    end_field(model, node);
    end_field(model, function);
}

void write_imports(buffer *model, const struct menoh_model_data *data) {
    put_opset(model, MODEL_OPSET, "", data->opset < OLDEST_OPSET ? OLDEST_OPSET : data->opset);
    put_opset(model, MODEL_OPSET, FUNCTIONS, 1);
    FOR_EACH_FIELD(opset, contents(&data->file), MODEL_OPSET) {
        span domain = find_field(opset.bytes, OPSET_DOMAIN).bytes;
        if (!is_standard_domain(domain)) put_bytes(model, MODEL_OPSET, opset.bytes);
    }
    copy_fields(model, contents(&data->file), MODEL_FUNCTION);
    write_softmax_function(model);
}
