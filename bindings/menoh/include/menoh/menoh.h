/* The C API of Menoh 1.2, served by Cameo.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 * Generated from bindings/menoh/src by scripts/header. Do not edit.
 *
 *     model data --> variable profile table --> model builder --> model --> run
 *
 * - A handle that you get is yours, and is freed by its menoh_delete_*, which takes NULL. Handles may
 *   be deleted in any order.
 * - A call that can fail returns a code, which is 0 on success, and writes its out parameters only
 *   then. A NULL argument, or memory that the system refuses, is menoh_error_code_std_error.
 * - Names and dims are copied. Only the elements of parameters and attached buffers are borrowed.
 */

#ifndef MENOH_C_INTERFACE_H
#define MENOH_C_INTERFACE_H

#include <stdint.h>

/* The opset of a graph that is built by hand. Files may be newer. */
#define MENOH_SUPPORTED_ONNX_OPSET_VERSION 9

/* No message is longer, with its NUL. */
#if !defined(MENOH_ERROR_MESSAGE_MAX_LENGTH) || MENOH_ERROR_MESSAGE_MAX_LENGTH < 1024
#undef MENOH_ERROR_MESSAGE_MAX_LENGTH
#define MENOH_ERROR_MESSAGE_MAX_LENGTH 1024
#endif

#ifdef __GNUC__
#define MENOH_DEPRECATED_ATTRIBUTE(message) __attribute__((deprecated(message)))
#else
#define MENOH_DEPRECATED_ATTRIBUTE(message)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** The type of an array's elements. */
typedef int32_t menoh_dtype;

enum menoh_dtype_constant {
    menoh_dtype_float = 0,
    menoh_dtype_float32 = 0,
    menoh_dtype_float16 = 1,
    menoh_dtype_float64 = 2,
    menoh_dtype_int8 = 3,
    menoh_dtype_int16 = 4,
    menoh_dtype_int32 = 5,
    menoh_dtype_int64 = 6
};

/** The kind of a failure. menoh_get_last_error_message tells its cause. */
typedef int32_t menoh_error_code;

enum menoh_error_code_constant {
    menoh_error_code_success = 0,
    menoh_error_code_std_error = 1,
    menoh_error_code_unknown_error = 2,
    menoh_error_code_invalid_filename = 3,
    menoh_error_code_unsupported_onnx_opset_version = 4,
    menoh_error_code_onnx_parse_error = 5,
    menoh_error_code_invalid_dtype = 6,
    menoh_error_code_invalid_attribute_type = 7,
    menoh_error_code_unsupported_operator_attribute = 8,
    menoh_error_code_dimension_mismatch = 9,
    menoh_error_code_variable_not_found = 10,
    menoh_error_code_index_out_of_range = 11,
    menoh_error_code_json_parse_error = 12,
    menoh_error_code_invalid_backend_name = 13,
    menoh_error_code_unsupported_operator = 14,
    menoh_error_code_failed_to_configure_operator = 15,
    menoh_error_code_backend_error = 16,
    menoh_error_code_same_named_variable_already_exist = 17,
    menoh_error_code_unsupported_input_dims = 18,
    menoh_error_code_same_named_parameter_already_exist = 19,
    menoh_error_code_same_named_attribute_already_exist = 20,
    menoh_error_code_invalid_backend_config_error = 21,
    menoh_error_code_input_not_found_error = 22,
    menoh_error_code_output_not_found_error = 23
};

/** A graph and its parameters. */
typedef struct menoh_model_data *menoh_model_data_handle;

/** Chooses the dims of a graph's inputs, and its outputs. */
typedef struct menoh_variable_profile_table_builder *menoh_variable_profile_table_builder_handle;

/** The type and dims of each variable of a graph. */
typedef struct menoh_variable_profile_table *menoh_variable_profile_table_handle;

/** The caller's buffers. It can build any number of models. */
typedef struct menoh_model_builder *menoh_model_builder_handle;

/** A graph that is ready to run, with a buffer for each input and output. */
typedef struct menoh_model *menoh_model_handle;

/** Why the last call that failed did so. The text is the library's, and stays until this thread fails
 * or asks again. A thread that has already been told of its own failure gets a newer one of another
 * thread that nobody has asked about, so a goroutine may change threads in between. */
const char *menoh_get_last_error_message(void);

/** Gets the size of one element in bytes. */
menoh_error_code menoh_dtype_size(menoh_dtype dtype, int32_t *size);

/** Reads a whole ONNX file into memory. The inputs, outputs and dims that it declares play no part. */
menoh_error_code menoh_make_model_data_from_onnx(const char *path, menoh_model_data_handle *out);

/** Likewise, from the `size` bytes at `bytes`, which are copied. */
menoh_error_code menoh_make_model_data_from_onnx_data_on_memory(const uint8_t *bytes, int32_t size,
                                                                menoh_model_data_handle *out);

/** Makes model data with an empty graph, whose operators have the meaning of opset 9. */
menoh_error_code menoh_make_model_data(menoh_model_data_handle *out);

/** Frees model data. The tables and models that were built from it do not need it. */
void menoh_delete_model_data(menoh_model_data_handle data);

/** Adds a constant, such as a layer's weights. `elements` are in row-major order, and borrowed: they
 * are read whenever a table or a model is built from the data, and a model keeps a copy. */
menoh_error_code menoh_model_data_add_parameter(menoh_model_data_handle data, const char *name, menoh_dtype dtype,
                                                int32_t rank, const int32_t *dims, void *elements);

/** Adds a node, which becomes the current one. Nodes may come in any order, and are checked when a
 * table is built. */
menoh_error_code menoh_model_data_add_new_node(menoh_model_data_handle data, const char *op_type);

/** Gives the current node its next input. */
menoh_error_code menoh_model_data_add_input_name_to_current_node(menoh_model_data_handle data, const char *name);

/** Gives the current node its next output. */
menoh_error_code menoh_model_data_add_output_name_to_current_node(menoh_model_data_handle data, const char *name);

/** Gives the current node an attribute, under a name that it does not have yet. */
menoh_error_code menoh_model_data_add_attribute_int_to_current_node(menoh_model_data_handle data, const char *name,
                                                                    int32_t value);

/** Likewise, a float. */
menoh_error_code menoh_model_data_add_attribute_float_to_current_node(menoh_model_data_handle data, const char *name,
                                                                      float value);

/** Likewise, a list of integers. */
menoh_error_code menoh_model_data_add_attribute_ints_to_current_node(menoh_model_data_handle data, const char *name,
                                                                     int32_t count, const int32_t *values);

/** Likewise, a list of floats. */
menoh_error_code menoh_model_data_add_attribute_floats_to_current_node(menoh_model_data_handle data, const char *name,
                                                                       int32_t count, const float *values);

/** Leaves the data as it is, and is not needed: building a model always drops what no output depends on. */
menoh_error_code menoh_model_data_optimize(menoh_model_data_handle data, menoh_variable_profile_table_handle table);

/** Makes a builder with no inputs and no outputs. */
menoh_error_code menoh_make_variable_profile_table_builder(menoh_variable_profile_table_builder_handle *out);

/** Frees a table builder. */
void menoh_delete_variable_profile_table_builder(menoh_variable_profile_table_builder_handle builder);

/** Gives an input its type and dims, which every input needs. Of two profiles for one name, the first counts. */
menoh_error_code menoh_variable_profile_table_builder_add_input_profile(
    menoh_variable_profile_table_builder_handle builder, const char *name, menoh_dtype dtype, int32_t rank,
    const int32_t *dims);

/** Likewise, with two dims. */
MENOH_DEPRECATED_ATTRIBUTE("use menoh_variable_profile_table_builder_add_input_profile")
menoh_error_code menoh_variable_profile_table_builder_add_input_profile_dims_2(
    menoh_variable_profile_table_builder_handle builder, const char *name, menoh_dtype dtype, int32_t batch,
    int32_t size);

/** Likewise, with four. */
MENOH_DEPRECATED_ATTRIBUTE("use menoh_variable_profile_table_builder_add_input_profile")
menoh_error_code menoh_variable_profile_table_builder_add_input_profile_dims_4(
    menoh_variable_profile_table_builder_handle builder, const char *name, menoh_dtype dtype, int32_t batch,
    int32_t channels, int32_t height, int32_t width);

/** Asks for a variable as an output. Any variable of the graph will do, once. */
menoh_error_code menoh_variable_profile_table_builder_add_output_name(
    menoh_variable_profile_table_builder_handle builder, const char *name);

/** Likewise. `dtype` is ignored, since an output's type is inferred. */
MENOH_DEPRECATED_ATTRIBUTE("use menoh_variable_profile_table_builder_add_output_name")
menoh_error_code menoh_variable_profile_table_builder_add_output_profile(
    menoh_variable_profile_table_builder_handle builder, const char *name, menoh_dtype dtype);

/** Checks the whole graph, and infers the type and dims of each of its variables.
 *
 * Errors: input_not_found_error for a profile that no node reads; variable_not_found for an input
 * without one; output_not_found_error; dimension_mismatch; unsupported_operator; those of attributes. */
menoh_error_code menoh_build_variable_profile_table(menoh_variable_profile_table_builder_handle builder,
                                                    menoh_model_data_handle data,
                                                    menoh_variable_profile_table_handle *out);

/** Frees a table. */
void menoh_delete_variable_profile_table(menoh_variable_profile_table_handle table);

/** Gets the element type of any variable: an input, a parameter or a node's output. */
menoh_error_code menoh_variable_profile_table_get_dtype(menoh_variable_profile_table_handle table, const char *name,
                                                        menoh_dtype *dtype);

/** Gets the number of its dims. */
menoh_error_code menoh_variable_profile_table_get_dims_size(menoh_variable_profile_table_handle table, const char *name,
                                                            int32_t *rank);

/** Gets one of its dims. */
menoh_error_code menoh_variable_profile_table_get_dims_at(menoh_variable_profile_table_handle table, const char *name,
                                                          int32_t index, int32_t *dim);

/** Gets all its dims, which live as long as the table. */
menoh_error_code menoh_variable_profile_table_get_dims(menoh_variable_profile_table_handle table, const char *name,
                                                       int32_t *rank, const int32_t **dims);

/** Makes a builder of models with the table's inputs and outputs. It does not keep the table. */
menoh_error_code menoh_make_model_builder(menoh_variable_profile_table_handle table, menoh_model_builder_handle *out);

/** Frees a model builder. */
void menoh_delete_model_builder(menoh_model_builder_handle builder);

/** Has models read an input from, or write an output to, the caller's memory. That holds the whole
 * variable in row-major order, is aligned for its elements, and is borrowed until the model is deleted.
 * A name that is neither an input nor an output has no effect. */
menoh_error_code menoh_model_builder_attach_external_buffer(menoh_model_builder_handle builder, const char *name,
                                                            void *elements);

/** Builds a model, which needs neither the builder nor the data afterwards.
 *
 * `backend` is "mkldnn", "mkldnn_with_generic_fallback" or "composite_backend", and each gives Cameo's
 * processor backend. `config` is a JSON object or empty, and is only checked. The environment variable
 * OMP_NUM_THREADS sets the number of threads. */
menoh_error_code menoh_build_model(menoh_model_builder_handle builder, menoh_model_data_handle data,
                                   const char *backend, const char *config, menoh_model_handle *out);

/** Frees a model, and the buffers that were not attached. */
void menoh_delete_model(menoh_model_handle model);

/** Gets the buffer of an input or an output: the attached one, or else the model's own, which starts as
 * zeros. Its address never changes. */
menoh_error_code menoh_model_get_variable_buffer_handle(menoh_model_handle model, const char *name, void **data);

/** Gets the element type of an input or an output. */
menoh_error_code menoh_model_get_variable_dtype(menoh_model_handle model, const char *name, menoh_dtype *dtype);

/** Gets the number of its dims. */
menoh_error_code menoh_model_get_variable_dims_size(menoh_model_handle model, const char *name, int32_t *rank);

/** Gets one of its dims. */
menoh_error_code menoh_model_get_variable_dims_at(menoh_model_handle model, const char *name, int32_t index,
                                                  int32_t *dim);

/** Gets all its dims, which live as long as the model. */
menoh_error_code menoh_model_get_variable_dims(menoh_model_handle model, const char *name, int32_t *rank,
                                               const int32_t **dims);

/** Computes the outputs' buffers from the inputs'. A model runs on one thread at a time. */
menoh_error_code menoh_model_run(menoh_model_handle model);

#ifdef __cplusplus
}
#endif

#endif
