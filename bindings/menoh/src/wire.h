/* Protobuf's wire format, and the numbers that onnx.proto gives to the fields used here. */
#ifndef WIRE_H
#define WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ANY_FIELD };
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_SPARSE_INITIALIZER = 15 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP_TYPE = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_FLOAT = 2, ATTRIBUTE_INT = 3, ATTRIBUTE_FLOATS = 7, ATTRIBUTE_INTS = 8 };
enum { ATTRIBUTE_KIND = 20, ATTRIBUTE_REFERENCE = 21 };
enum { KIND_FLOAT = 1, KIND_INT = 2, KIND_FLOATS = 6, KIND_INTS = 7 };
enum { TENSOR_DIMS = 1, TENSOR_DTYPE = 2, TENSOR_INT64S = 7, TENSOR_NAME = 8, TENSOR_DATA = 9, SPARSE_VALUES = 1 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2, TYPE_TENSOR = 1, TYPE_DTYPE = 1, TYPE_SHAPE = 2, SHAPE_DIM = 1, DIM_VALUE = 1 };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT = 5, FUNCTION_NODE = 7, FUNCTION_OPSET = 9 };
enum { FUNCTION_DOMAIN = 10, FUNCTION_ATTRIBUTE_DEFAULT = 11 };

/* Bytes that something else owns. */
typedef struct {
    const unsigned char *data;
    size_t size;
} span;

/* For "%.*s". */
#define SHOWN(text) (int)(text).size, (text).size > 0 ? (const char *)(text).data : ""

span span_of(const char *text);
int span_compare(span left, span right);
bool span_is(span bytes, const char *text);

/* A field of a message, and the way to the next. */
typedef struct {
    uint64_t number; /* 0 if there is no such field */
    uint64_t value;  /* of an integer, or the bits of a float */
    span bytes;      /* of a string, a message or a packed list; NULL for any other */
    span rest;
} field;

/* Moves to the next field of that number. It stops at damage, which then stays in `rest`. */
bool next_field(field *at, unsigned number);
#define FOR_EACH_FIELD(name, message, number) for (field name = {.rest = (message)}; next_field(&name, number);)

/* The last of that number, as protobuf's readers take it. */
field find_field(span message, unsigned number);
/* Gives the length of a list, packed or not, and at most `most` of its integers. */
size_t read_ints(span message, unsigned number, int64_t *values, size_t most);
/* It does not look inside the fields. */
bool is_message(span bytes);

/* Bytes being written. Once memory is refused it takes no more, so one check at the end is enough. */
typedef struct {
    unsigned char *data;
    size_t size, capacity;
    bool failed;
} buffer;

span contents(const buffer *from);
void append(buffer *to, span bytes);
void put_int(buffer *to, unsigned number, int64_t value);
void put_float(buffer *to, unsigned number, float value);
void put_bytes(buffer *to, unsigned number, span bytes);
void put_text(buffer *to, unsigned number, const char *text);
/* Copies each string or message of that number. */
void copy_fields(buffer *to, span message, unsigned number);
/* What is written until end_field becomes the content of one field. */
size_t begin_field(buffer *to, unsigned number);
void end_field(buffer *to, size_t start);

/* A node's attribute; empty if it has none of that name. */
span find_attribute(span node, const char *name);
/* As begin_field, for an attribute that lacks only its value. */
size_t begin_attribute(buffer *to, unsigned number, const char *name, int kind);
void put_int_attribute(buffer *to, unsigned number, const char *name, int64_t value);
void put_opset(buffer *to, unsigned number, const char *domain, int64_t version);
bool is_standard_domain(span domain);

#endif
