/* Writes ONNX's protobuf. The numbers are those of the fields in onnx.proto. */
#include <ctype.h>

#include "support.h"

static void append(message *to, const void *bytes, size_t size) {
    to->bytes = realloc(to->bytes, to->size + size + 1);
    CHECK(to->bytes != NULL);
    if (size > 0) memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

static void varint(message *to, uint64_t value) {
    for (; value >= 128; value >>= 7) append(to, &(unsigned char){(unsigned char)(value | 128)}, 1);
    append(to, &(unsigned char){(unsigned char)value}, 1);
}

static void number(message *to, unsigned field, uint64_t value) {
    varint(to, field << 3);
    varint(to, value);
}

static void bytes(message *to, unsigned field, const void *data, size_t size) {
    varint(to, field << 3 | 2);
    varint(to, size);
    append(to, data, size);
}

static void text(message *to, unsigned field, const char *string) {
    bytes(to, field, string, strlen(string));
}

/* Empties `child`. */
static void nest(message *to, unsigned field, message *child) {
    bytes(to, field, child->bytes, child->size);
    free(child->bytes);
    *child = (message){0};
}

/* Moves `word` to the next word of a list, and gives its length; 0 at the end. */
static size_t next_word(const char **word, size_t length) {
    *word += length;
    *word += strspn(*word, " ");
    return strcspn(*word, " ");
}

void add_input(message *graph, const char *name, cameo_dtype dtype, const char *dims) {
    message info = {0}, type = {0}, tensor = {0}, shape = {0}, dim = {0};
    number(&tensor, 1, (uint64_t)dtype);
    if (dims != NULL) {
        for (size_t length = 0; (length = next_word(&dims, length)) > 0; nest(&shape, 1, &dim)) {
            isdigit(*dims) ? number(&dim, 1, strtoull(dims, NULL, 10)) : bytes(&dim, 2, dims, length);
        }
        nest(&tensor, 2, &shape);
    }
    nest(&type, 1, &tensor);
    text(&info, 1, name);
    nest(&info, 2, &type);
    nest(graph, 11, &info);
}

void add_output(message *graph, const char *name) {
    message info = {0};
    text(&info, 1, name);
    nest(graph, 12, &info);
}

void add_weights(message *graph, const char *name, const char *dims, float value) {
    message tensor = {0};
    size_t count = 1;
    for (size_t length = 0; (length = next_word(&dims, length)) > 0; count *= strtoull(dims, NULL, 10)) {
        number(&tensor, 1, strtoull(dims, NULL, 10));
    }
    float *values = malloc(count * sizeof *values);
    CHECK(values != NULL);
    for (size_t at = 0; at < count; at++) values[at] = value;
    number(&tensor, 2, CAMEO_FLOAT32);
    text(&tensor, 8, name);
    bytes(&tensor, 9, values, count * sizeof *values);
    nest(graph, 5, &tensor);
    free(values);
}

void add_node(message *graph, const char *op_type, const char *inputs, const char *outputs) {
    add_node_with(graph, op_type, inputs, outputs, NULL, "");
}

void add_node_with(message *graph, const char *op_type, const char *inputs, const char *outputs, const char *name,
                   const char *ints) {
    message node = {0}, attribute = {0};
    if (name != NULL) {
        text(&attribute, 1, name);
        for (size_t length = 0; (length = next_word(&ints, length)) > 0;) {
            number(&attribute, 8, strtoull(ints, NULL, 10));
        }
        nest(&node, 5, &attribute);
    }
    for (size_t length = 0; (length = next_word(&inputs, length)) > 0;) bytes(&node, 1, inputs, length);
    for (size_t length = 0; (length = next_word(&outputs, length)) > 0;) bytes(&node, 2, outputs, length);
    text(&node, 4, op_type);
    nest(graph, 1, &node);
}

message encode_model(message *graph) {
    message model = {0}, opset = {0}, entry = {0};
    number(&model, 1, 10);
    nest(&model, 7, graph);
    number(&opset, 2, 21);
    nest(&model, 8, &opset);
    text(&entry, 1, "colour");
    text(&entry, 2, "blue");
    nest(&model, 14, &entry);
    return model;
}

void save_model(message *graph, const char *path) {
    message model = encode_model(graph);
    FILE *file = create_file(path);
    CHECK(fwrite(model.bytes, model.size, 1, file) == 1 && fclose(file) == 0);
    free(model.bytes);
}

cameo_model_data *load_model(message *graph) {
    message model = encode_model(graph);
    cameo_model_data *data;
    OK(cameo_make_model_data_from_onnx_bytes(model.bytes, model.size, NULL, &data));
    free(model.bytes);
    return data;
}
