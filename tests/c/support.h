/* What the C tests share. Each failure ends the test, saying where it was. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <cameo/cameo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

#define STRING(x) #x
#define LINE(x) STRING(x)
#define HERE __FILE__ ":" LINE(__LINE__)

#define CHECK(condition) check((condition), HERE, #condition)
#define OK(call) expect_ok((call), HERE)
/* The call must fail with this code and reason, and with `words` in its message. */
#define FAILS(call, code, reason, words) expect_error((call), code, reason, words, HERE)
#define FLOATS(...) (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float)
#define DIMS(...) (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)
#define CHECK_VALUES(tensor, ...) CHECK(has_values(tensor, FLOATS(__VA_ARGS__)))
#define CHECK_OUTPUT(model, name, ...) CHECK(has_output(model, name, FLOATS(__VA_ARGS__)))

void check(bool holds, const char *where, const char *condition);
void expect_ok(cameo_error *error, const char *where);
void expect_error(cameo_error *error, int32_t code, const char *reason, const char *words, const char *where);

/* A model being written. Lists are words with spaces between; a dim that is not a number is free,
 * and NULL for dims leaves the rank unknown. */
typedef struct {
    unsigned char *bytes;
    size_t size;
} message;

void add_input(message *graph, const char *name, cameo_dtype dtype, const char *dims);
void add_output(message *graph, const char *name);
/* Floats that all have one value. */
void add_weights(message *graph, const char *name, const char *dims, float value);
void add_node(message *graph, const char *op_type, const char *inputs, const char *outputs);
/* The node has one attribute, a list of integers. */
void add_node_with(message *graph, const char *op_type, const char *inputs, const char *outputs, const char *name,
                   const char *ints);
/* These three empty the graph. The model has the metadata "colour" = "blue". */
message encode_model(message *graph);
void save_model(message *graph, const char *path);
cameo_model_data *load_model(message *graph);

/* y = x + x and z = -x, for x of these dims. */
cameo_model_data *doubler(const char *dims);
/* These take the declared inputs and outputs. `model_of` also deletes the data. */
cameo_model_builder *builder_for(const cameo_model_data *data);
cameo_model *model_of(cameo_model_data *data);
/* Likewise, with one option set unless `value` is NULL. */
cameo_model *model_with(cameo_model_data *data, const char *key, const char *value);

/* A model whose products are worth sharing among threads, and a run of up to 100 rows that checks its result. */
cameo_model *product_on(const char *threads);
void run_rows(cameo_model *model, int64_t rows);
/* Threads take a moment to fall asleep, and to be gone. */
bool settles_at_sleeping_workers(size_t count);

cameo_tensor *floats(const int64_t *dims, size_t rank, const float *values, size_t count);
/* Also deletes the tensor. */
void set_input(cameo_model *model, const char *name, cameo_tensor *tensor);
const float *data_of(const cameo_tensor *tensor);
bool has_values(const cameo_tensor *tensor, const float *values, size_t count);
bool has_output(cameo_model *model, const char *name, const float *values, size_t count);

#endif
