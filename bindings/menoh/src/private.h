/* Menoh reads ONNX more loosely than the standard allows, and lets a program add to a graph that it has
 * loaded. So model data keeps the graph as protobuf, and each build gives Cameo a standard model written from it.
 *
 * A comment that opens with two stars goes into menoh.h, with the declaration under it. */
#ifndef PRIVATE_H
#define PRIVATE_H

#include <cameo/cameo.h>
#include <menoh/menoh.h>
#include <stdlib.h>
#include <string.h>

#include "wire.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* error.c. Each records a message, and gives its code. */
__attribute__((format(printf, 2, 3))) menoh_error_code fail(menoh_error_code code, const char *format, ...);
menoh_error_code out_of_memory(void);
/* Deletes the error, which may be NULL. `otherwise` is for the causes that Menoh has no code for. */
menoh_error_code from_cameo(cameo_error *error, menoh_error_code otherwise);

#define TRY(call)                      \
    do {                               \
        menoh_error_code code_ = call; \
        if (code_ != 0) return code_;  \
    } while (0)
#define REQUIRE(pointer) \
    if ((pointer) == NULL) return fail(menoh_error_code_std_error, "the argument %s is NULL", #pointer)

/* dtype.c */
enum { NO_DTYPE = -1 };
/* The type must be one of Menoh's. */
cameo_dtype dtype_to_cameo(menoh_dtype dtype);
menoh_dtype dtype_from_cameo(cameo_dtype dtype);
/* Checks a type and dims from the caller, and gives the size of such an array in bytes. */
menoh_error_code measure(const char *name, menoh_dtype dtype, int32_t rank, const int32_t *dims, size_t *size);

/* variables.c */
enum { NO_FIXED_DIMS = -1 };

typedef struct {
    char *name;
    menoh_dtype dtype; /* or NO_DTYPE */
    int32_t rank;      /* or NO_FIXED_DIMS */
    int32_t *dims;
    void *data; /* not owned */
} variable;

typedef struct {
    variable *items;
    size_t count;
} variables;

/* An array that only ever grew by this call, with room for one more item; NULL leaves it as it was. */
void *with_room(void *items, size_t count, size_t item_size);
char *copy_text(span text);
/* Copies the name and the dims. */
menoh_error_code add_variable(variables *to, const char *name, menoh_dtype dtype, int32_t rank, const int32_t *dims);
menoh_error_code add_variables(variables *to, const variables *from);
variable *find_variable(const variables *among, const char *name);
bool has_variable(const variables *among, span name);
void free_variables(variables *all);
/* These fail for a variable that Menoh's types cannot describe. */
menoh_error_code get_dtype(const variables *among, const char *name, menoh_dtype *dtype);
menoh_error_code get_dims(const variables *among, const char *name, int32_t *rank, const int32_t **dims);
menoh_error_code get_dim(const variables *among, const char *name, int32_t index, int32_t *dim);
menoh_error_code get_data(const variables *among, const char *name, void **data);

/* model-data.c and onnx-file.c */
typedef struct {
    span name;
    unsigned number; /* of its field in a graph */
    span proto;      /* in the file, or in `header` */
    buffer header;   /* of one that the caller added: all but its elements */
    span elements;   /* the caller's */
} parameter;

struct menoh_model_data {
    buffer file;
    char *folder; /* of the file, for its external data */
    int64_t opset;
    buffer *nodes; /* a NodeProto each, the file's first */
    size_t node_count, file_node_count;
    parameter *parameters;
    size_t parameter_count;
};

/* Both take over the buffer, also when they fail. */
menoh_error_code push_node(menoh_model_data_handle data, buffer node);
menoh_error_code push_parameter(menoh_model_data_handle data, parameter added);
const parameter *find_parameter(const struct menoh_model_data *data, span name);

/* profile-table.c */
struct menoh_variable_profile_table_builder {
    variables inputs, outputs;
};

/* It holds nothing of the model data, whose memory a program expects back on deleting it. */
struct menoh_variable_profile_table {
    variables inputs, outputs, all;
    bool drops_reshapes;
};

/* Adds what Cameo has inferred of a variable, if it has it. */
menoh_error_code add_inferred(variables *to, const cameo_profile_table *table, const char *name);

/* model-builder.c */
struct menoh_model_builder {
    variables inputs, outputs, attached;
    bool drops_reshapes;
};

/* names.c */
typedef struct {
    span *items;
    size_t count;
} names;

/* Lists every variable, and checks that each name in use has exactly one definition. Free `items` in any case. */
menoh_error_code resolve_names(const struct menoh_model_data *data, const variables *inputs, const variables *outputs,
                               names *defined);

/* dialect.c */
/* Writes to a graph the standard nodes that do what Menoh does for each of the data's. */
menoh_error_code write_nodes(buffer *graph, const struct menoh_model_data *data, bool drops_reshapes);
/* Writes to a model the opsets and functions that those need. */
void write_imports(buffer *model, const struct menoh_model_data *data);

/* translate.c */
typedef struct {
    const variables *inputs;
    /* NULL asks for the dims of every variable, in a table that no model is built from. */
    const variables *outputs;
    bool drops_reshapes;
} request;

typedef struct {
    cameo_model_data *data;
    cameo_profile_table *table;
} translation;

/* Free `out` in any case. */
menoh_error_code translate(const struct menoh_model_data *data, request asked, translation *out);
void free_translation(translation *made);

/* json.c. Each value is a span of the text, a string's with its quotes. */
/* Gives NULL for valid JSON, or else where it goes wrong. */
const char *read_json(const char *text, span *value);
/* Empty if `object` is no object, or lacks the key. */
span json_member(span object, const char *key);
/* Moves `item`, which starts empty, to the next item of an array. */
bool next_json_item(span array, span *item);

/* backend.c */
menoh_error_code check_backend(const char *name, const char *config);
menoh_error_code set_threads(cameo_model_builder *builder);

#endif
