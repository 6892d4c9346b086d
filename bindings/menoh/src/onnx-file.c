/* Finds the nodes and parameters in an ONNX file. What is inside them is checked by Cameo, in each build. */
#include <errno.h>
#include <stdio.h>

#include "private.h"

/* Protobuf's own limit. */
#define MAX_FILE_SIZE ((size_t)INT32_MAX)

static bool has_whole_messages(span message, unsigned number) {
    FOR_EACH_FIELD(each, message, number) {
        if (each.bytes.data == NULL || !is_message(each.bytes)) return false;
    }
    return true;
}

static bool is_model(span model) {
    if (!is_message(model) || find_field(model, MODEL_GRAPH).number == 0) return false;
    FOR_EACH_FIELD(graph, model, MODEL_GRAPH) {
        if (!has_whole_messages(graph.bytes, GRAPH_NODE)) return false;
        if (!has_whole_messages(graph.bytes, GRAPH_INITIALIZER)) return false;
        FOR_EACH_FIELD(node, graph.bytes, GRAPH_NODE) {
            if (!has_whole_messages(node.bytes, NODE_ATTRIBUTE)) return false;
        }
    }
    return has_whole_messages(model, MODEL_GRAPH) && has_whole_messages(model, MODEL_OPSET);
}

static menoh_error_code take_graph(menoh_model_data_handle data, span graph) {
    FOR_EACH_FIELD(each, graph, ANY_FIELD) {
        if (each.number == GRAPH_NODE) {
            buffer node = {0};
            append(&node, each.bytes);
            TRY(push_node(data, node));
        } else if (each.number == GRAPH_INITIALIZER || each.number == GRAPH_SPARSE_INITIALIZER) {
            TRY(push_parameter(data, (parameter){.number = (unsigned)each.number, .proto = each.bytes}));
        }
    }
    return menoh_error_code_success;
}

static menoh_error_code parse(menoh_model_data_handle data, const char *source) {
    span model = contents(&data->file);
    if (data->file.failed) return out_of_memory();
    if (model.size > MAX_FILE_SIZE || !is_model(model)) {
        return fail(menoh_error_code_onnx_parse_error, "%s is damaged, or not an ONNX model", source);
    }
    FOR_EACH_FIELD(opset, model, MODEL_OPSET) {
        if (is_standard_domain(find_field(opset.bytes, OPSET_DOMAIN).bytes)) {
            data->opset = (int64_t)find_field(opset.bytes, OPSET_VERSION).value;
        }
    }
    FOR_EACH_FIELD(graph, model, MODEL_GRAPH) TRY(take_graph(data, graph.bytes));
    data->file_node_count = data->node_count;
    return menoh_error_code_success;
}

static menoh_error_code unreadable(const char *path, int cause) {
    return fail(menoh_error_code_invalid_filename, "\"%s\": %s", path, strerror(cause));
}

static menoh_error_code read_file(const char *path, buffer *into) {
    FILE *file = fopen(path, "rbe");
    if (file == NULL) return unreadable(path, errno);
    unsigned char piece[16384];
    while (!feof(file) && !ferror(file) && !into->failed && into->size <= MAX_FILE_SIZE) {
        append(into, (span){piece, fread(piece, 1, sizeof piece, file)});
    }
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    return cause != 0 ? unreadable(path, cause) : menoh_error_code_success;
}

/* Absolute, since the program may change its directory before it builds. NULL if there is none. */
static char *folder_of(const char *path) {
    const char *slash = strrchr(path, '/');
    char *given = copy_text(slash ? (span){(const unsigned char *)path, (size_t)(slash - path) + 1} : span_of("."));
    char *absolute = given ? realpath(given, NULL) : NULL;
    free(given);
    return absolute;
}

/* Takes over `file` and `folder`. */
static menoh_error_code load(buffer file, char *folder, const char *source, menoh_model_data_handle *out) {
    menoh_model_data_handle data = NULL;
    menoh_error_code code = menoh_make_model_data(&data);
    if (code != 0) {
        free(file.data);
        free(folder);
        return code;
    }
    data->file = file;
    data->folder = folder;
    code = parse(data, source);
    if (code == 0) *out = data;
    else menoh_delete_model_data(data);
    return code;
}

/** Reads a whole ONNX file into memory. The inputs, outputs and dims that it declares play no part. */
menoh_error_code menoh_make_model_data_from_onnx(const char *path, menoh_model_data_handle *out) {
    REQUIRE(path);
    REQUIRE(out);
    buffer file = {0};
    menoh_error_code code = read_file(path, &file);
    if (code == 0) return load(file, folder_of(path), path, out);
    free(file.data);
    return code;
}

/** Likewise, from the `size` bytes at `bytes`, which are copied. */
menoh_error_code menoh_make_model_data_from_onnx_data_on_memory(const uint8_t *bytes, int32_t size,
                                                                menoh_model_data_handle *out) {
    REQUIRE(out);
    if (size < 0) return fail(menoh_error_code_onnx_parse_error, "a model cannot have %d bytes", size);
    if (size > 0) REQUIRE(bytes);
    buffer file = {0};
    append(&file, (span){bytes, (size_t)size});
    return load(file, NULL, "the data in memory", out);
}
