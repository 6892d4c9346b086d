/* Small graphs for the tests, each made both by Menoh's calls and as a file. Lists are words with spaces between. */
#ifndef GRAPHS_H
#define GRAPHS_H

#include <menoh/menoh.h>

#include "support.h"
#include "wire.h"

#define SUCCEEDS(call) expect_code((call), menoh_error_code_success, "", HERE)
/* The call must give this menoh_error_code_*, and `words` in its message. */
#define REFUSES(call, code, words) expect_code((call), menoh_error_code_##code, words, HERE)
#define CHECK_VARIABLE(model, name, dims, values) check_variable(model, name, dims, values, HERE)

void expect_code(menoh_error_code found, menoh_error_code code, const char *words, const char *where);

enum { MAX_NUMBERS = 32, MAX_PARAMETERS = 8 };

typedef union {
    float floats[MAX_NUMBERS];
    int64_t ints[MAX_NUMBERS];
} elements;

typedef struct {
    menoh_model_data_handle data;
    buffer proto;
    elements parameters[MAX_PARAMETERS];
    size_t parameter_count;
} graph;

graph *new_graph(void);
void delete_graph(graph *made);
/* `attributes` is like "axis=1;alpha=0.5;pads=[1 1]". */
void node(graph *to, const char *op_type, const char *inputs, const char *outputs, const char *attributes);
/* Of float32, or of int64 if it is called "shape". Gives the elements that the data borrows. */
elements *parameter(graph *to, const char *name, const char *dims, const char *values);
/* An opset of 0 is left out. */
buffer file_of(const graph *from, int64_t opset);
menoh_model_data_handle load_file_of(const graph *from, int64_t opset);

/* The input is "x", of float32; NULL for `dims` gives it no profile. */
menoh_error_code build_table(menoh_model_data_handle data, const char *dims, const char *outputs,
                             menoh_variable_profile_table_handle *table);
menoh_model_builder_handle new_builder(menoh_model_data_handle data, const char *dims, const char *outputs);
menoh_model_handle new_model(menoh_model_data_handle data, const char *dims, const char *outputs);
float *floats_in(menoh_model_handle model, const char *name);
void run_with(menoh_model_handle model, const char *x);
bool are_dims(const int32_t *dims, int32_t rank, const char *expected);
void check_variable(menoh_model_handle model, const char *name, const char *dims, const char *values,
                    const char *where);

#endif
