/* Generated from cameo.h by scripts/header. Do not edit.
 *
 * Each function calls the field of that name in cameo_go_table. Bytes are passed as `char *` and a
 * context as an integer, so that cgo does not search the memory around them for Go pointers.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CAMEO_VERSION "1.1.0"
#define CAMEO_VERSION_MAJOR 1
#define CAMEO_VERSION_MINOR 1
#define CAMEO_VERSION_PATCH 0
#define CAMEO_CANCELLED 1
#define CAMEO_INVALID_ARGUMENT 3
#define CAMEO_DEADLINE_EXCEEDED 4
#define CAMEO_NOT_FOUND 5
#define CAMEO_ALREADY_EXISTS 6
#define CAMEO_PERMISSION_DENIED 7
#define CAMEO_RESOURCE_EXHAUSTED 8
#define CAMEO_FAILED_PRECONDITION 9
#define CAMEO_OUT_OF_RANGE 11
#define CAMEO_UNIMPLEMENTED 12
#define CAMEO_INTERNAL 13
#define CAMEO_UNAVAILABLE 14
#define CAMEO_DATA_LOSS 15
#define CAMEO_API_VERSION 2
#define CAMEO_FLOAT32 1
#define CAMEO_UINT8 2
#define CAMEO_INT8 3
#define CAMEO_UINT16 4
#define CAMEO_INT16 5
#define CAMEO_INT32 6
#define CAMEO_INT64 7
#define CAMEO_STRING 8
#define CAMEO_BOOL 9
#define CAMEO_FLOAT16 10
#define CAMEO_FLOAT64 11
#define CAMEO_UINT32 12
#define CAMEO_UINT64 13
#define CAMEO_COMPLEX64 14
#define CAMEO_COMPLEX128 15
#define CAMEO_BFLOAT16 16
#define CAMEO_FLOAT8E4M3FN 17
#define CAMEO_FLOAT8E4M3FNUZ 18
#define CAMEO_FLOAT8E5M2 19
#define CAMEO_FLOAT8E5M2FNUZ 20
#define CAMEO_UINT4 21
#define CAMEO_INT4 22
#define CAMEO_FLOAT4E2M1 23
#define CAMEO_FLOAT8E8M0 24
#define CAMEO_UINT2 25
#define CAMEO_INT2 26
#define CAMEO_FLOAT6E2M3 27
#define CAMEO_FLOAT6E3M2 28
#define CAMEO_KIND_NONE 0
#define CAMEO_KIND_TENSOR 1
#define CAMEO_KIND_SEQUENCE 2
#define CAMEO_KIND_MAP 3
#define CAMEO_KIND_MAP_SEQUENCE 4
#define CAMEO_LOG_INFO 20
#define CAMEO_LOG_WARNING 30
#define CAMEO_PIXEL_GREY 1
#define CAMEO_PIXEL_RGB 2
#define CAMEO_PIXEL_BGR 3
#define CAMEO_PIXEL_RGBA 4
#define CAMEO_PIXEL_BGRA 5
#define CAMEO_POOLING_MEAN 0
#define CAMEO_POOLING_FIRST 1
#define CAMEO_POOLING_LAST 2
#define CAMEO_FINISH_NONE 0
#define CAMEO_FINISH_END 1
#define CAMEO_FINISH_STOP 2
#define CAMEO_FINISH_LENGTH 3

typedef struct cameo_api cameo_api;
typedef struct cameo_call cameo_call;
typedef struct cameo_decoder cameo_decoder;
typedef struct cameo_embedder cameo_embedder;
typedef struct cameo_embedder_builder cameo_embedder_builder;
typedef struct cameo_encoding cameo_encoding;
typedef struct cameo_error cameo_error;
typedef struct cameo_generation cameo_generation;
typedef struct cameo_generator cameo_generator;
typedef struct cameo_generator_builder cameo_generator_builder;
typedef struct cameo_inference cameo_inference;
typedef struct cameo_model cameo_model;
typedef struct cameo_model_builder cameo_model_builder;
typedef struct cameo_model_data cameo_model_data;
typedef struct cameo_model_data_builder cameo_model_data_builder;
typedef struct cameo_node cameo_node;
typedef struct cameo_pixel_converter cameo_pixel_converter;
typedef struct cameo_port cameo_port;
typedef struct cameo_profile_table cameo_profile_table;
typedef struct cameo_profile_table_builder cameo_profile_table_builder;
typedef struct cameo_request cameo_request;
typedef struct cameo_reranker cameo_reranker;
typedef struct cameo_reranker_builder cameo_reranker_builder;
typedef struct cameo_run_options cameo_run_options;
typedef struct cameo_tensor cameo_tensor;
typedef struct cameo_text_results cameo_text_results;
typedef struct cameo_timeline cameo_timeline;
typedef struct cameo_tokenizer cameo_tokenizer;
typedef struct cameo_value cameo_value;
typedef int32_t cameo_dtype;
typedef void (*cameo_release_callback)(void *context);
typedef int32_t cameo_kind;
typedef struct cameo_error *(*cameo_infer_callback)(void *context, const struct cameo_node *node, struct cameo_inference *inference);
typedef struct cameo_error *(*cameo_run_callback)(void *context, const struct cameo_node *node, struct cameo_call *call);
typedef int32_t cameo_log_level;
typedef void (*cameo_log_callback)(void *context, cameo_log_level level, const char *message);
typedef bool (*cameo_abort_callback)(void *context);
typedef int32_t cameo_pixel_format;
typedef int32_t cameo_pooling;
typedef int32_t cameo_finish_reason;

struct cameo_api {
    int32_t (*error_get_code)(const struct cameo_error *error);
    const char *(*error_get_message)(const struct cameo_error *error);
    const char *(*error_get_reason)(const struct cameo_error *error);
    void (*delete_error)(struct cameo_error *error);
    const char *(*get_dtype_name)(cameo_dtype dtype);
    const char *(*get_version)(void);
    const char *(*get_instruction_set)(void);
    struct cameo_error *(*make_tensor)(cameo_dtype dtype, const int64_t *dims, size_t rank, const void *data, size_t size, struct cameo_tensor **out);
    struct cameo_error *(*make_string_tensor)(const int64_t *dims, size_t rank, const char *const *strings, const size_t *lengths, size_t count, struct cameo_tensor **out);
    struct cameo_error *(*tensor_clone)(const struct cameo_tensor *tensor, struct cameo_tensor **out);
    struct cameo_error *(*tensor_get_dtype)(const struct cameo_tensor *tensor, cameo_dtype *out);
    struct cameo_error *(*tensor_get_dims)(const struct cameo_tensor *tensor, const int64_t **dims, size_t *rank);
    struct cameo_error *(*tensor_get_element_count)(const struct cameo_tensor *tensor, size_t *out);
    struct cameo_error *(*tensor_get_data)(const struct cameo_tensor *tensor, const void **data, size_t *size);
    struct cameo_error *(*tensor_get_string)(const struct cameo_tensor *tensor, size_t index, const char **text, size_t *length);
    struct cameo_error *(*tensor_equals)(const struct cameo_tensor *tensor, const struct cameo_tensor *other, bool *out);
    void (*delete_tensor)(struct cameo_tensor *tensor);
    struct cameo_error *(*make_tensor_view)(cameo_dtype dtype, const int64_t *dims, const int64_t *strides, const char *const *dim_names, size_t rank, const void *data, size_t size, cameo_release_callback release, void *context, struct cameo_tensor **out);
    struct cameo_error *(*make_writable_tensor_view)(cameo_dtype dtype, const int64_t *dims, const int64_t *strides, const char *const *dim_names, size_t rank, void *data, size_t size, cameo_release_callback release, void *context, struct cameo_tensor **out);
    struct cameo_error *(*tensor_get_strided_data)(const struct cameo_tensor *tensor, const void **data, size_t *size, const int64_t **strides);
    struct cameo_error *(*tensor_get_dim_name)(const struct cameo_tensor *tensor, size_t axis, const char **out);
    struct cameo_error *(*tensor_is_row_major)(const struct cameo_tensor *tensor, bool *out);
    struct cameo_error *(*tensor_is_column_major)(const struct cameo_tensor *tensor, bool *out);
    struct cameo_error *(*tensor_is_contiguous)(const struct cameo_tensor *tensor, bool *out);
    struct cameo_error *(*tensor_is_writable)(const struct cameo_tensor *tensor, bool *out);
    struct cameo_error *(*port_get_name)(const struct cameo_port *port, const char **out);
    struct cameo_error *(*port_get_dtype)(const struct cameo_port *port, cameo_dtype *out);
    struct cameo_error *(*port_get_dims)(const struct cameo_port *port, const int64_t **dims, size_t *rank);
    struct cameo_error *(*port_get_dim_name)(const struct cameo_port *port, size_t axis, const char **out);
    struct cameo_error *(*make_model_data_from_onnx)(const char *path, struct cameo_model_data **out);
    struct cameo_error *(*make_model_data_from_onnx_bytes)(const void *bytes, size_t size, const char *folder, struct cameo_model_data **out);
    struct cameo_error *(*model_data_get_input_count)(const struct cameo_model_data *data, size_t *out);
    struct cameo_error *(*model_data_get_input_port)(const struct cameo_model_data *data, size_t index, const struct cameo_port **out);
    struct cameo_error *(*model_data_get_output_count)(const struct cameo_model_data *data, size_t *out);
    struct cameo_error *(*model_data_get_output_port)(const struct cameo_model_data *data, size_t index, const struct cameo_port **out);
    struct cameo_error *(*model_data_get_metadata_count)(const struct cameo_model_data *data, size_t *out);
    struct cameo_error *(*model_data_get_metadata)(const struct cameo_model_data *data, size_t index, const char **key, const char **value);
    void (*delete_model_data)(struct cameo_model_data *data);
    struct cameo_error *(*make_profile_table_builder)(struct cameo_profile_table_builder **out);
    struct cameo_error *(*profile_table_builder_add_input_profile)(struct cameo_profile_table_builder *builder, const char *name, cameo_dtype dtype, const int64_t *dims, size_t rank);
    struct cameo_error *(*profile_table_builder_add_output_name)(struct cameo_profile_table_builder *builder, const char *name);
    void (*delete_profile_table_builder)(struct cameo_profile_table_builder *builder);
    struct cameo_error *(*build_profile_table)(const struct cameo_profile_table_builder *builder, const struct cameo_model_data *data, struct cameo_profile_table **out);
    struct cameo_error *(*profile_table_get_dtype)(const struct cameo_profile_table *table, const char *name, cameo_dtype *out);
    struct cameo_error *(*profile_table_get_dims)(const struct cameo_profile_table *table, const char *name, const int64_t **dims, size_t *rank);
    void (*delete_profile_table)(struct cameo_profile_table *table);
    struct cameo_error *(*make_model_builder)(const struct cameo_profile_table *table, struct cameo_model_builder **out);
    struct cameo_error *(*model_builder_set_option)(struct cameo_model_builder *builder, const char *key, const char *value);
    struct cameo_error *(*model_builder_attach_external_buffer)(struct cameo_model_builder *builder, const char *name, void *data, size_t size);
    void (*delete_model_builder)(struct cameo_model_builder *builder);
    struct cameo_error *(*make_run_options)(struct cameo_run_options **out);
    struct cameo_error *(*run_options_set_timeout)(struct cameo_run_options *options, uint64_t microseconds);
    struct cameo_error *(*run_options_cancel)(const struct cameo_run_options *options);
    void (*delete_run_options)(struct cameo_run_options *options);
    struct cameo_error *(*build_model)(const struct cameo_model_builder *builder, const struct cameo_model_data *data, struct cameo_model **out);
    struct cameo_error *(*make_model_from_onnx)(const char *path, struct cameo_model **out);
    struct cameo_error *(*model_clone)(const struct cameo_model *model, struct cameo_model **out);
    struct cameo_error *(*model_get_input_count)(const struct cameo_model *model, size_t *out);
    struct cameo_error *(*model_get_input_port)(const struct cameo_model *model, size_t index, const struct cameo_port **out);
    struct cameo_error *(*model_get_output_count)(const struct cameo_model *model, size_t *out);
    struct cameo_error *(*model_get_output_port)(const struct cameo_model *model, size_t index, const struct cameo_port **out);
    struct cameo_error *(*model_set_input)(struct cameo_model *model, const char *name, const struct cameo_tensor *tensor);
    struct cameo_error *(*model_bind_output)(struct cameo_model *model, const char *name, const struct cameo_tensor *view);
    struct cameo_error *(*model_unbind_output)(struct cameo_model *model, const char *name);
    struct cameo_error *(*model_run)(struct cameo_model *model, const struct cameo_run_options *options);
    struct cameo_error *(*model_get_output)(struct cameo_model *model, const char *name, struct cameo_tensor **out);
    struct cameo_error *(*model_reset)(struct cameo_model *model);
    void (*delete_model)(struct cameo_model *model);
    const struct cameo_api *(*get_api)(uint32_t version);
    struct cameo_error *(*make_none_value)(struct cameo_value **out);
    struct cameo_error *(*make_tensor_value)(const struct cameo_tensor *tensor, struct cameo_value **out);
    struct cameo_error *(*make_sequence_value)(cameo_dtype dtype, const struct cameo_tensor *const *items, size_t count, struct cameo_value **out);
    struct cameo_error *(*make_map_value)(const struct cameo_tensor *keys, const struct cameo_tensor *values, struct cameo_value **out);
    struct cameo_error *(*make_map_sequence_value)(cameo_dtype key_dtype, cameo_dtype dtype, const struct cameo_value *const *items, size_t count, struct cameo_value **out);
    struct cameo_error *(*value_get_kind)(const struct cameo_value *value, cameo_kind *out);
    struct cameo_error *(*value_get_dtype)(const struct cameo_value *value, cameo_dtype *out);
    struct cameo_error *(*value_get_key_dtype)(const struct cameo_value *value, cameo_dtype *out);
    struct cameo_error *(*value_get_tensor)(const struct cameo_value *value, struct cameo_tensor **out);
    struct cameo_error *(*value_get_item_count)(const struct cameo_value *value, size_t *out);
    struct cameo_error *(*value_get_item)(const struct cameo_value *value, size_t index, struct cameo_value **out);
    struct cameo_error *(*value_get_map)(const struct cameo_value *value, struct cameo_tensor **keys, struct cameo_tensor **values);
    void (*delete_value)(struct cameo_value *value);
    struct cameo_error *(*port_get_kind)(const struct cameo_port *port, cameo_kind *out);
    struct cameo_error *(*port_get_key_dtype)(const struct cameo_port *port, cameo_dtype *out);
    struct cameo_error *(*port_is_optional)(const struct cameo_port *port, bool *out);
    struct cameo_error *(*model_set_input_value)(struct cameo_model *model, const char *name, const struct cameo_value *value);
    struct cameo_error *(*model_get_output_value)(struct cameo_model *model, const char *name, struct cameo_value **out);
    struct cameo_error *(*make_model_data_builder)(int64_t opset, struct cameo_model_data_builder **out);
    struct cameo_error *(*model_data_builder_set_opset)(struct cameo_model_data_builder *builder, const char *domain, int64_t opset);
    struct cameo_error *(*model_data_builder_add_input)(struct cameo_model_data_builder *builder, const char *name, cameo_dtype dtype, const int64_t *dims, size_t rank);
    struct cameo_error *(*model_data_builder_add_output)(struct cameo_model_data_builder *builder, const char *name);
    struct cameo_error *(*model_data_builder_add_parameter)(struct cameo_model_data_builder *builder, const char *name, const struct cameo_tensor *tensor);
    struct cameo_error *(*model_data_builder_add_node)(struct cameo_model_data_builder *builder, const char *domain, const char *op_type, const char *const *inputs, size_t input_count, const char *const *outputs, size_t output_count);
    struct cameo_error *(*model_data_builder_add_attribute_int)(struct cameo_model_data_builder *builder, const char *name, int64_t value);
    struct cameo_error *(*model_data_builder_add_attribute_float)(struct cameo_model_data_builder *builder, const char *name, float value);
    struct cameo_error *(*model_data_builder_add_attribute_string)(struct cameo_model_data_builder *builder, const char *name, const char *value);
    struct cameo_error *(*model_data_builder_add_attribute_ints)(struct cameo_model_data_builder *builder, const char *name, const int64_t *values, size_t count);
    struct cameo_error *(*model_data_builder_add_attribute_floats)(struct cameo_model_data_builder *builder, const char *name, const float *values, size_t count);
    struct cameo_error *(*model_data_builder_add_attribute_strings)(struct cameo_model_data_builder *builder, const char *name, const char *const *values, size_t count);
    struct cameo_error *(*model_data_builder_add_attribute_tensor)(struct cameo_model_data_builder *builder, const char *name, const struct cameo_tensor *tensor);
    struct cameo_error *(*model_data_builder_add_attribute_graph)(struct cameo_model_data_builder *builder, const char *name, const struct cameo_model_data_builder *graph);
    struct cameo_error *(*build_model_data)(const struct cameo_model_data_builder *builder, struct cameo_model_data **out);
    void (*delete_model_data_builder)(struct cameo_model_data_builder *builder);
    struct cameo_error *(*make_error)(int32_t code, const char *message);
    struct cameo_error *(*node_get_opset)(const struct cameo_node *node, int64_t *out);
    struct cameo_error *(*node_get_input_count)(const struct cameo_node *node, size_t *out);
    struct cameo_error *(*node_get_input_port)(const struct cameo_node *node, size_t index, const struct cameo_port **out);
    struct cameo_error *(*node_get_constant_input)(const struct cameo_node *node, size_t index, const struct cameo_tensor **out);
    struct cameo_error *(*node_get_output_count)(const struct cameo_node *node, size_t *out);
    struct cameo_error *(*node_get_attribute)(const struct cameo_node *node, const char *name, const struct cameo_tensor **out);
    struct cameo_error *(*profile_table_builder_add_operator)(struct cameo_profile_table_builder *builder, const char *domain, const char *op_type, cameo_infer_callback infer, cameo_run_callback run, cameo_release_callback release, void *context);
    struct cameo_error *(*inference_set_dtype)(struct cameo_inference *inference, size_t output, cameo_dtype dtype);
    struct cameo_error *(*inference_set_dims)(struct cameo_inference *inference, size_t output, const int64_t *dims, size_t rank);
    struct cameo_error *(*inference_set_like)(struct cameo_inference *inference, size_t output, const struct cameo_port *port);
    struct cameo_error *(*call_get_input)(const struct cameo_call *call, size_t index, const struct cameo_tensor **out);
    struct cameo_error *(*call_allocate_output)(struct cameo_call *call, size_t output, const int64_t *dims, size_t rank, void **data, size_t *size);
    struct cameo_error *(*call_set_output)(struct cameo_call *call, size_t output, const struct cameo_tensor *tensor);
    struct cameo_error *(*call_check_interruption)(const struct cameo_call *call);
    struct cameo_error *(*model_builder_add_state)(struct cameo_model_builder *builder, const char *input, const char *output, const struct cameo_tensor *initial);
    struct cameo_error *(*model_get_state)(const struct cameo_model *model, const char *name, struct cameo_tensor **out);
    struct cameo_error *(*model_truncate_state)(struct cameo_model *model, const char *name, int64_t axis, size_t length);
    struct cameo_error *(*model_reset_state)(struct cameo_model *model);
    struct cameo_error *(*model_run_timed)(struct cameo_model *model, const struct cameo_run_options *options, struct cameo_timeline **out);
    struct cameo_error *(*timeline_get_step_count)(const struct cameo_timeline *timeline, size_t *out);
    struct cameo_error *(*timeline_get_step_names)(const struct cameo_timeline *timeline, size_t index, const char **node, const char **op_type, const char **kind);
    struct cameo_error *(*timeline_get_step_cost)(const struct cameo_timeline *timeline, size_t index, uint64_t *nanoseconds, uint64_t *operations, uint64_t *bytes);
    struct cameo_error *(*timeline_get_chrome_trace)(const struct cameo_timeline *timeline, const char **out);
    void (*delete_timeline)(struct cameo_timeline *timeline);
    struct cameo_error *(*make_pixel_converter)(cameo_dtype dtype, size_t width, size_t height, struct cameo_pixel_converter **out);
    struct cameo_error *(*pixel_converter_set_option)(struct cameo_pixel_converter *converter, const char *key, const char *value);
    struct cameo_error *(*pixel_converter_set_normalization)(struct cameo_pixel_converter *converter, const float *means, const float *deviations, size_t count);
    struct cameo_error *(*pixel_converter_convert)(const struct cameo_pixel_converter *converter, cameo_pixel_format format, size_t width, size_t height, size_t stride, const void *pixels, size_t size, struct cameo_tensor **out);
    struct cameo_error *(*pixel_converter_convert_into)(const struct cameo_pixel_converter *converter, cameo_pixel_format format, size_t width, size_t height, size_t stride, const void *pixels, size_t size, void *buffer, size_t buffer_size);
    struct cameo_error *(*pixel_converter_get_mapping)(const struct cameo_pixel_converter *converter, size_t width, size_t height, double *scale_x, double *scale_y, double *offset_x, double *offset_y);
    void (*delete_pixel_converter)(struct cameo_pixel_converter *converter);
    struct cameo_error *(*make_tokenizer_from_file)(const char *path, struct cameo_tokenizer **out);
    struct cameo_error *(*make_tokenizer_from_bytes)(const void *bytes, size_t size, struct cameo_tokenizer **out);
    struct cameo_error *(*tokenizer_clone)(const struct cameo_tokenizer *tokenizer, struct cameo_tokenizer **out);
    struct cameo_error *(*tokenizer_set_option)(struct cameo_tokenizer *tokenizer, const char *key, const char *value);
    struct cameo_error *(*tokenizer_get_piece_count)(const struct cameo_tokenizer *tokenizer, size_t *out);
    struct cameo_error *(*tokenizer_get_piece)(const struct cameo_tokenizer *tokenizer, int64_t id, const char **piece, size_t *length);
    struct cameo_error *(*tokenizer_get_id)(const struct cameo_tokenizer *tokenizer, const char *piece, size_t length, int64_t *out);
    void (*delete_tokenizer)(struct cameo_tokenizer *tokenizer);
    struct cameo_error *(*tokenizer_encode)(const struct cameo_tokenizer *tokenizer, const char *text, size_t length, struct cameo_encoding **out);
    struct cameo_error *(*tokenizer_encode_batch)(const struct cameo_tokenizer *tokenizer, const char *const *texts, const size_t *lengths, const char *const *seconds, const size_t *second_lengths, size_t count, struct cameo_encoding **out);
    struct cameo_error *(*encoding_get_tensor)(const struct cameo_encoding *encoding, const char *name, struct cameo_tensor **out);
    struct cameo_error *(*model_set_encoding)(struct cameo_model *model, const struct cameo_encoding *encoding);
    void (*delete_encoding)(struct cameo_encoding *encoding);
    struct cameo_error *(*tokenizer_decode)(const struct cameo_tokenizer *tokenizer, const int64_t *ids, size_t count, struct cameo_tensor **out);
    struct cameo_error *(*make_decoder)(const struct cameo_tokenizer *tokenizer, struct cameo_decoder **out);
    struct cameo_error *(*decoder_push)(struct cameo_decoder *decoder, const int64_t *ids, size_t count, const char **text, size_t *length);
    struct cameo_error *(*decoder_finish)(struct cameo_decoder *decoder, const char **text, size_t *length);
    void (*delete_decoder)(struct cameo_decoder *decoder);
    struct cameo_error *(*tensor_pool)(const struct cameo_tensor *tensor, const struct cameo_tensor *mask, cameo_pooling pooling, struct cameo_tensor **out);
    struct cameo_error *(*tensor_normalize)(const struct cameo_tensor *tensor, struct cameo_tensor **out);
    struct cameo_error *(*model_take_output)(struct cameo_model *model, const char *name, struct cameo_tensor **out, void **data);
    struct cameo_error *(*model_data_get_overridable_input_count)(const struct cameo_model_data *data, size_t *out);
    struct cameo_error *(*model_data_get_overridable_input_port)(const struct cameo_model_data *data, size_t index, const struct cameo_port **out);
    struct cameo_error *(*model_builder_set_log_callback)(struct cameo_model_builder *builder, cameo_log_callback log, cameo_release_callback release, void *context);
    const char *(*get_backend_name)(size_t index);
    struct cameo_error *(*check_backend)(const char *name);
    struct cameo_error *(*encoding_get_truncated_counts)(const struct cameo_encoding *encoding, const size_t **counts, size_t *rows);
    struct cameo_error *(*make_model_data_from_onnx_with_options)(const char *path, const struct cameo_run_options *options, struct cameo_model_data **out);
    struct cameo_error *(*make_model_data_from_onnx_bytes_with_options)(const void *bytes, size_t size, const char *folder, const struct cameo_run_options *options, struct cameo_model_data **out);
    struct cameo_error *(*build_profile_table_with_options)(const struct cameo_profile_table_builder *builder, const struct cameo_model_data *data, const struct cameo_run_options *options, struct cameo_profile_table **out);
    struct cameo_error *(*build_model_with_options)(const struct cameo_model_builder *builder, const struct cameo_model_data *data, const struct cameo_run_options *options, struct cameo_model **out);
    struct cameo_error *(*model_clear)(struct cameo_model *model);
    struct cameo_error *(*run_options_set_abort_callback)(struct cameo_run_options *options, cameo_abort_callback should_abort, cameo_release_callback release, void *context);
    struct cameo_error *(*make_generator_builder)(struct cameo_generator_builder **out);
    struct cameo_error *(*generator_builder_set_option)(struct cameo_generator_builder *builder, const char *key, const char *value);
    void (*delete_generator_builder)(struct cameo_generator_builder *builder);
    struct cameo_error *(*make_generator)(const char *path, const struct cameo_generator_builder *builder, const struct cameo_run_options *run_options, struct cameo_generator **out);
    struct cameo_error *(*generator_get_context_length)(const struct cameo_generator *generator, size_t *out);
    struct cameo_error *(*generator_encode)(const struct cameo_generator *generator, const struct cameo_request *request, struct cameo_tensor **out);
    void (*delete_generator)(struct cameo_generator *generator);
    struct cameo_error *(*make_request)(const struct cameo_generator *generator, struct cameo_request **out);
    struct cameo_error *(*request_set_text)(struct cameo_request *request, const char *text, size_t length);
    struct cameo_error *(*request_set_ids)(struct cameo_request *request, const int64_t *ids, size_t count);
    struct cameo_error *(*request_add_message)(struct cameo_request *request, const char *role, const char *content, size_t length);
    struct cameo_error *(*request_set_messages)(struct cameo_request *request, const char *json);
    struct cameo_error *(*request_set_option)(struct cameo_request *request, const char *key, const char *value);
    void (*delete_request)(struct cameo_request *request);
    struct cameo_error *(*generate)(const struct cameo_generator *generator, const struct cameo_request *request, struct cameo_generation **out);
    struct cameo_error *(*generation_next)(struct cameo_generation *generation, const struct cameo_run_options *run_options, int64_t *id);
    struct cameo_error *(*generation_get_text)(const struct cameo_generation *generation, const char **text, size_t *length);
    struct cameo_error *(*generation_get_logprob)(const struct cameo_generation *generation, float *out);
    struct cameo_error *(*generation_get_finish_reason)(const struct cameo_generation *generation, cameo_finish_reason *out);
    struct cameo_error *(*generation_get_prompt_length)(const struct cameo_generation *generation, size_t *out);
    void (*delete_generation)(struct cameo_generation *generation);
    struct cameo_error *(*text_results_get_values)(const struct cameo_text_results *results, struct cameo_tensor **out);
    struct cameo_error *(*text_results_get_token_counts)(const struct cameo_text_results *results, const size_t **counts, size_t *count);
    struct cameo_error *(*text_results_get_truncated_counts)(const struct cameo_text_results *results, const size_t **counts, size_t *count);
    void (*delete_text_results)(struct cameo_text_results *results);
    struct cameo_error *(*make_embedder_builder)(struct cameo_embedder_builder **out);
    struct cameo_error *(*embedder_builder_set_option)(struct cameo_embedder_builder *builder, const char *key, const char *value);
    void (*delete_embedder_builder)(struct cameo_embedder_builder *builder);
    struct cameo_error *(*make_embedder)(const char *path, const struct cameo_embedder_builder *builder, const struct cameo_run_options *run_options, struct cameo_embedder **out);
    struct cameo_error *(*embedder_get_max_length)(const struct cameo_embedder *embedder, size_t *out);
    struct cameo_error *(*embedder_get_width)(const struct cameo_embedder *embedder, size_t *out);
    struct cameo_error *(*embed)(const struct cameo_embedder *embedder, const char *const *texts, const size_t *lengths, size_t count, const char *prompt_name, const struct cameo_run_options *run_options, struct cameo_text_results **out);
    void (*delete_embedder)(struct cameo_embedder *embedder);
    struct cameo_error *(*make_reranker_builder)(struct cameo_reranker_builder **out);
    struct cameo_error *(*reranker_builder_set_option)(struct cameo_reranker_builder *builder, const char *key, const char *value);
    void (*delete_reranker_builder)(struct cameo_reranker_builder *builder);
    struct cameo_error *(*make_reranker)(const char *path, const struct cameo_reranker_builder *builder, const struct cameo_run_options *run_options, struct cameo_reranker **out);
    struct cameo_error *(*reranker_get_max_length)(const struct cameo_reranker *reranker, size_t *out);
    struct cameo_error *(*rerank)(const struct cameo_reranker *reranker, const char *query, size_t query_length, const char *const *passages, const size_t *lengths, size_t count, const struct cameo_run_options *run_options, struct cameo_text_results **out);
    void (*delete_reranker)(struct cameo_reranker *reranker);
    struct cameo_error *(*port_get_item_dims)(const struct cameo_port *port, const int64_t **dims, size_t *rank);
};

/* NULL until a library is loaded; until then, every call that can fail gives cameo_go_not_loaded. */
extern const cameo_api *_Atomic cameo_go_table;
extern cameo_error *const cameo_go_not_loaded;

static inline int32_t cameo_error_get_code(const cameo_error *error) { return cameo_go_table ? cameo_go_table->error_get_code(error) : 0; }
static inline const char *cameo_error_get_message(const cameo_error *error) { return cameo_go_table ? cameo_go_table->error_get_message(error) : 0; }
static inline const char *cameo_error_get_reason(const cameo_error *error) { return cameo_go_table ? cameo_go_table->error_get_reason(error) : 0; }
static inline void cameo_delete_error(cameo_error *error) { cameo_go_table->delete_error(error); }
static inline const char *cameo_get_dtype_name(cameo_dtype dtype) { return cameo_go_table ? cameo_go_table->get_dtype_name(dtype) : 0; }
static inline const char *cameo_get_version(void) { return cameo_go_table ? cameo_go_table->get_version() : 0; }
static inline const char *cameo_get_instruction_set(void) { return cameo_go_table ? cameo_go_table->get_instruction_set() : 0; }
static inline cameo_error *cameo_make_tensor(cameo_dtype dtype, const int64_t *dims, size_t rank, const char *data, size_t size, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->make_tensor(dtype, dims, rank, data, size, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_string_tensor(const int64_t *dims, size_t rank, const char *const *strings, const size_t *lengths, size_t count, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->make_string_tensor(dims, rank, strings, lengths, count, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_clone(const cameo_tensor *tensor, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->tensor_clone(tensor, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_get_dtype(const cameo_tensor *tensor, cameo_dtype *out) { return cameo_go_table ? cameo_go_table->tensor_get_dtype(tensor, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_get_dims(const cameo_tensor *tensor, const int64_t **dims, size_t *rank) { return cameo_go_table ? cameo_go_table->tensor_get_dims(tensor, dims, rank) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_get_element_count(const cameo_tensor *tensor, size_t *out) { return cameo_go_table ? cameo_go_table->tensor_get_element_count(tensor, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_get_data(const cameo_tensor *tensor, const void **data, size_t *size) { return cameo_go_table ? cameo_go_table->tensor_get_data(tensor, data, size) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_get_string(const cameo_tensor *tensor, size_t index, const char **text, size_t *length) { return cameo_go_table ? cameo_go_table->tensor_get_string(tensor, index, text, length) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_equals(const cameo_tensor *tensor, const cameo_tensor *other, bool *out) { return cameo_go_table ? cameo_go_table->tensor_equals(tensor, other, out) : cameo_go_not_loaded; }
static inline void cameo_delete_tensor(cameo_tensor *tensor) { cameo_go_table->delete_tensor(tensor); }
static inline cameo_error *cameo_make_tensor_view(cameo_dtype dtype, const int64_t *dims, const int64_t *strides, const char *const *dim_names, size_t rank, const char *data, size_t size, cameo_release_callback release, uintptr_t context, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->make_tensor_view(dtype, dims, strides, dim_names, rank, data, size, release, (void *)context, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_writable_tensor_view(cameo_dtype dtype, const int64_t *dims, const int64_t *strides, const char *const *dim_names, size_t rank, char *data, size_t size, cameo_release_callback release, uintptr_t context, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->make_writable_tensor_view(dtype, dims, strides, dim_names, rank, data, size, release, (void *)context, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_get_strided_data(const cameo_tensor *tensor, const void **data, size_t *size, const int64_t **strides) { return cameo_go_table ? cameo_go_table->tensor_get_strided_data(tensor, data, size, strides) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_get_dim_name(const cameo_tensor *tensor, size_t axis, const char **out) { return cameo_go_table ? cameo_go_table->tensor_get_dim_name(tensor, axis, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_is_row_major(const cameo_tensor *tensor, bool *out) { return cameo_go_table ? cameo_go_table->tensor_is_row_major(tensor, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_is_column_major(const cameo_tensor *tensor, bool *out) { return cameo_go_table ? cameo_go_table->tensor_is_column_major(tensor, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_is_contiguous(const cameo_tensor *tensor, bool *out) { return cameo_go_table ? cameo_go_table->tensor_is_contiguous(tensor, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_is_writable(const cameo_tensor *tensor, bool *out) { return cameo_go_table ? cameo_go_table->tensor_is_writable(tensor, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_port_get_name(const cameo_port *port, const char **out) { return cameo_go_table ? cameo_go_table->port_get_name(port, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_port_get_dtype(const cameo_port *port, cameo_dtype *out) { return cameo_go_table ? cameo_go_table->port_get_dtype(port, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_port_get_dims(const cameo_port *port, const int64_t **dims, size_t *rank) { return cameo_go_table ? cameo_go_table->port_get_dims(port, dims, rank) : cameo_go_not_loaded; }
static inline cameo_error *cameo_port_get_dim_name(const cameo_port *port, size_t axis, const char **out) { return cameo_go_table ? cameo_go_table->port_get_dim_name(port, axis, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_model_data_from_onnx(const char *path, cameo_model_data **out) { return cameo_go_table ? cameo_go_table->make_model_data_from_onnx(path, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_model_data_from_onnx_bytes(const char *bytes, size_t size, const char *folder, cameo_model_data **out) { return cameo_go_table ? cameo_go_table->make_model_data_from_onnx_bytes(bytes, size, folder, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_get_input_count(const cameo_model_data *data, size_t *out) { return cameo_go_table ? cameo_go_table->model_data_get_input_count(data, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_get_input_port(const cameo_model_data *data, size_t index, const cameo_port **out) { return cameo_go_table ? cameo_go_table->model_data_get_input_port(data, index, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_get_output_count(const cameo_model_data *data, size_t *out) { return cameo_go_table ? cameo_go_table->model_data_get_output_count(data, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_get_output_port(const cameo_model_data *data, size_t index, const cameo_port **out) { return cameo_go_table ? cameo_go_table->model_data_get_output_port(data, index, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_get_metadata_count(const cameo_model_data *data, size_t *out) { return cameo_go_table ? cameo_go_table->model_data_get_metadata_count(data, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_get_metadata(const cameo_model_data *data, size_t index, const char **key, const char **value) { return cameo_go_table ? cameo_go_table->model_data_get_metadata(data, index, key, value) : cameo_go_not_loaded; }
static inline void cameo_delete_model_data(cameo_model_data *data) { cameo_go_table->delete_model_data(data); }
static inline cameo_error *cameo_make_profile_table_builder(cameo_profile_table_builder **out) { return cameo_go_table ? cameo_go_table->make_profile_table_builder(out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_profile_table_builder_add_input_profile(cameo_profile_table_builder *builder, const char *name, cameo_dtype dtype, const int64_t *dims, size_t rank) { return cameo_go_table ? cameo_go_table->profile_table_builder_add_input_profile(builder, name, dtype, dims, rank) : cameo_go_not_loaded; }
static inline cameo_error *cameo_profile_table_builder_add_output_name(cameo_profile_table_builder *builder, const char *name) { return cameo_go_table ? cameo_go_table->profile_table_builder_add_output_name(builder, name) : cameo_go_not_loaded; }
static inline void cameo_delete_profile_table_builder(cameo_profile_table_builder *builder) { cameo_go_table->delete_profile_table_builder(builder); }
static inline cameo_error *cameo_build_profile_table(const cameo_profile_table_builder *builder, const cameo_model_data *data, cameo_profile_table **out) { return cameo_go_table ? cameo_go_table->build_profile_table(builder, data, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_profile_table_get_dtype(const cameo_profile_table *table, const char *name, cameo_dtype *out) { return cameo_go_table ? cameo_go_table->profile_table_get_dtype(table, name, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_profile_table_get_dims(const cameo_profile_table *table, const char *name, const int64_t **dims, size_t *rank) { return cameo_go_table ? cameo_go_table->profile_table_get_dims(table, name, dims, rank) : cameo_go_not_loaded; }
static inline void cameo_delete_profile_table(cameo_profile_table *table) { cameo_go_table->delete_profile_table(table); }
static inline cameo_error *cameo_make_model_builder(const cameo_profile_table *table, cameo_model_builder **out) { return cameo_go_table ? cameo_go_table->make_model_builder(table, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_builder_set_option(cameo_model_builder *builder, const char *key, const char *value) { return cameo_go_table ? cameo_go_table->model_builder_set_option(builder, key, value) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_builder_attach_external_buffer(cameo_model_builder *builder, const char *name, char *data, size_t size) { return cameo_go_table ? cameo_go_table->model_builder_attach_external_buffer(builder, name, data, size) : cameo_go_not_loaded; }
static inline void cameo_delete_model_builder(cameo_model_builder *builder) { cameo_go_table->delete_model_builder(builder); }
static inline cameo_error *cameo_make_run_options(cameo_run_options **out) { return cameo_go_table ? cameo_go_table->make_run_options(out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_run_options_set_timeout(cameo_run_options *options, uint64_t microseconds) { return cameo_go_table ? cameo_go_table->run_options_set_timeout(options, microseconds) : cameo_go_not_loaded; }
static inline cameo_error *cameo_run_options_cancel(const cameo_run_options *options) { return cameo_go_table ? cameo_go_table->run_options_cancel(options) : cameo_go_not_loaded; }
static inline void cameo_delete_run_options(cameo_run_options *options) { cameo_go_table->delete_run_options(options); }
static inline cameo_error *cameo_build_model(const cameo_model_builder *builder, const cameo_model_data *data, cameo_model **out) { return cameo_go_table ? cameo_go_table->build_model(builder, data, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_model_from_onnx(const char *path, cameo_model **out) { return cameo_go_table ? cameo_go_table->make_model_from_onnx(path, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_clone(const cameo_model *model, cameo_model **out) { return cameo_go_table ? cameo_go_table->model_clone(model, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_get_input_count(const cameo_model *model, size_t *out) { return cameo_go_table ? cameo_go_table->model_get_input_count(model, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_get_input_port(const cameo_model *model, size_t index, const cameo_port **out) { return cameo_go_table ? cameo_go_table->model_get_input_port(model, index, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_get_output_count(const cameo_model *model, size_t *out) { return cameo_go_table ? cameo_go_table->model_get_output_count(model, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_get_output_port(const cameo_model *model, size_t index, const cameo_port **out) { return cameo_go_table ? cameo_go_table->model_get_output_port(model, index, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_set_input(cameo_model *model, const char *name, const cameo_tensor *tensor) { return cameo_go_table ? cameo_go_table->model_set_input(model, name, tensor) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_bind_output(cameo_model *model, const char *name, const cameo_tensor *view) { return cameo_go_table ? cameo_go_table->model_bind_output(model, name, view) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_unbind_output(cameo_model *model, const char *name) { return cameo_go_table ? cameo_go_table->model_unbind_output(model, name) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_run(cameo_model *model, const cameo_run_options *options) { return cameo_go_table ? cameo_go_table->model_run(model, options) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_get_output(cameo_model *model, const char *name, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->model_get_output(model, name, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_reset(cameo_model *model) { return cameo_go_table ? cameo_go_table->model_reset(model) : cameo_go_not_loaded; }
static inline void cameo_delete_model(cameo_model *model) { cameo_go_table->delete_model(model); }
static inline cameo_error *cameo_make_none_value(cameo_value **out) { return cameo_go_table ? cameo_go_table->make_none_value(out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_tensor_value(const cameo_tensor *tensor, cameo_value **out) { return cameo_go_table ? cameo_go_table->make_tensor_value(tensor, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_sequence_value(cameo_dtype dtype, const cameo_tensor *const *items, size_t count, cameo_value **out) { return cameo_go_table ? cameo_go_table->make_sequence_value(dtype, items, count, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_map_value(const cameo_tensor *keys, const cameo_tensor *values, cameo_value **out) { return cameo_go_table ? cameo_go_table->make_map_value(keys, values, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_map_sequence_value(cameo_dtype key_dtype, cameo_dtype dtype, const cameo_value *const *items, size_t count, cameo_value **out) { return cameo_go_table ? cameo_go_table->make_map_sequence_value(key_dtype, dtype, items, count, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_value_get_kind(const cameo_value *value, cameo_kind *out) { return cameo_go_table ? cameo_go_table->value_get_kind(value, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_value_get_dtype(const cameo_value *value, cameo_dtype *out) { return cameo_go_table ? cameo_go_table->value_get_dtype(value, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_value_get_key_dtype(const cameo_value *value, cameo_dtype *out) { return cameo_go_table ? cameo_go_table->value_get_key_dtype(value, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_value_get_tensor(const cameo_value *value, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->value_get_tensor(value, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_value_get_item_count(const cameo_value *value, size_t *out) { return cameo_go_table ? cameo_go_table->value_get_item_count(value, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_value_get_item(const cameo_value *value, size_t index, cameo_value **out) { return cameo_go_table ? cameo_go_table->value_get_item(value, index, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_value_get_map(const cameo_value *value, cameo_tensor **keys, cameo_tensor **values) { return cameo_go_table ? cameo_go_table->value_get_map(value, keys, values) : cameo_go_not_loaded; }
static inline void cameo_delete_value(cameo_value *value) { cameo_go_table->delete_value(value); }
static inline cameo_error *cameo_port_get_kind(const cameo_port *port, cameo_kind *out) { return cameo_go_table ? cameo_go_table->port_get_kind(port, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_port_get_key_dtype(const cameo_port *port, cameo_dtype *out) { return cameo_go_table ? cameo_go_table->port_get_key_dtype(port, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_port_is_optional(const cameo_port *port, bool *out) { return cameo_go_table ? cameo_go_table->port_is_optional(port, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_set_input_value(cameo_model *model, const char *name, const cameo_value *value) { return cameo_go_table ? cameo_go_table->model_set_input_value(model, name, value) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_get_output_value(cameo_model *model, const char *name, cameo_value **out) { return cameo_go_table ? cameo_go_table->model_get_output_value(model, name, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_model_data_builder(int64_t opset, cameo_model_data_builder **out) { return cameo_go_table ? cameo_go_table->make_model_data_builder(opset, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_set_opset(cameo_model_data_builder *builder, const char *domain, int64_t opset) { return cameo_go_table ? cameo_go_table->model_data_builder_set_opset(builder, domain, opset) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_input(cameo_model_data_builder *builder, const char *name, cameo_dtype dtype, const int64_t *dims, size_t rank) { return cameo_go_table ? cameo_go_table->model_data_builder_add_input(builder, name, dtype, dims, rank) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_output(cameo_model_data_builder *builder, const char *name) { return cameo_go_table ? cameo_go_table->model_data_builder_add_output(builder, name) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_parameter(cameo_model_data_builder *builder, const char *name, const cameo_tensor *tensor) { return cameo_go_table ? cameo_go_table->model_data_builder_add_parameter(builder, name, tensor) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_node(cameo_model_data_builder *builder, const char *domain, const char *op_type, const char *const *inputs, size_t input_count, const char *const *outputs, size_t output_count) { return cameo_go_table ? cameo_go_table->model_data_builder_add_node(builder, domain, op_type, inputs, input_count, outputs, output_count) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_attribute_int(cameo_model_data_builder *builder, const char *name, int64_t value) { return cameo_go_table ? cameo_go_table->model_data_builder_add_attribute_int(builder, name, value) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_attribute_float(cameo_model_data_builder *builder, const char *name, float value) { return cameo_go_table ? cameo_go_table->model_data_builder_add_attribute_float(builder, name, value) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_attribute_string(cameo_model_data_builder *builder, const char *name, const char *value) { return cameo_go_table ? cameo_go_table->model_data_builder_add_attribute_string(builder, name, value) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_attribute_ints(cameo_model_data_builder *builder, const char *name, const int64_t *values, size_t count) { return cameo_go_table ? cameo_go_table->model_data_builder_add_attribute_ints(builder, name, values, count) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_attribute_floats(cameo_model_data_builder *builder, const char *name, const float *values, size_t count) { return cameo_go_table ? cameo_go_table->model_data_builder_add_attribute_floats(builder, name, values, count) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_attribute_strings(cameo_model_data_builder *builder, const char *name, const char *const *values, size_t count) { return cameo_go_table ? cameo_go_table->model_data_builder_add_attribute_strings(builder, name, values, count) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_attribute_tensor(cameo_model_data_builder *builder, const char *name, const cameo_tensor *tensor) { return cameo_go_table ? cameo_go_table->model_data_builder_add_attribute_tensor(builder, name, tensor) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_builder_add_attribute_graph(cameo_model_data_builder *builder, const char *name, const cameo_model_data_builder *graph) { return cameo_go_table ? cameo_go_table->model_data_builder_add_attribute_graph(builder, name, graph) : cameo_go_not_loaded; }
static inline cameo_error *cameo_build_model_data(const cameo_model_data_builder *builder, cameo_model_data **out) { return cameo_go_table ? cameo_go_table->build_model_data(builder, out) : cameo_go_not_loaded; }
static inline void cameo_delete_model_data_builder(cameo_model_data_builder *builder) { cameo_go_table->delete_model_data_builder(builder); }
static inline cameo_error *cameo_make_error(int32_t code, const char *message) { return cameo_go_table ? cameo_go_table->make_error(code, message) : cameo_go_not_loaded; }
static inline cameo_error *cameo_node_get_opset(const cameo_node *node, int64_t *out) { return cameo_go_table ? cameo_go_table->node_get_opset(node, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_node_get_input_count(const cameo_node *node, size_t *out) { return cameo_go_table ? cameo_go_table->node_get_input_count(node, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_node_get_input_port(const cameo_node *node, size_t index, const cameo_port **out) { return cameo_go_table ? cameo_go_table->node_get_input_port(node, index, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_node_get_constant_input(const cameo_node *node, size_t index, const cameo_tensor **out) { return cameo_go_table ? cameo_go_table->node_get_constant_input(node, index, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_node_get_output_count(const cameo_node *node, size_t *out) { return cameo_go_table ? cameo_go_table->node_get_output_count(node, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_node_get_attribute(const cameo_node *node, const char *name, const cameo_tensor **out) { return cameo_go_table ? cameo_go_table->node_get_attribute(node, name, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_profile_table_builder_add_operator(cameo_profile_table_builder *builder, const char *domain, const char *op_type, cameo_infer_callback infer, cameo_run_callback run, cameo_release_callback release, uintptr_t context) { return cameo_go_table ? cameo_go_table->profile_table_builder_add_operator(builder, domain, op_type, infer, run, release, (void *)context) : cameo_go_not_loaded; }
static inline cameo_error *cameo_inference_set_dtype(cameo_inference *inference, size_t output, cameo_dtype dtype) { return cameo_go_table ? cameo_go_table->inference_set_dtype(inference, output, dtype) : cameo_go_not_loaded; }
static inline cameo_error *cameo_inference_set_dims(cameo_inference *inference, size_t output, const int64_t *dims, size_t rank) { return cameo_go_table ? cameo_go_table->inference_set_dims(inference, output, dims, rank) : cameo_go_not_loaded; }
static inline cameo_error *cameo_inference_set_like(cameo_inference *inference, size_t output, const cameo_port *port) { return cameo_go_table ? cameo_go_table->inference_set_like(inference, output, port) : cameo_go_not_loaded; }
static inline cameo_error *cameo_call_get_input(const cameo_call *call, size_t index, const cameo_tensor **out) { return cameo_go_table ? cameo_go_table->call_get_input(call, index, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_call_allocate_output(cameo_call *call, size_t output, const int64_t *dims, size_t rank, void **data, size_t *size) { return cameo_go_table ? cameo_go_table->call_allocate_output(call, output, dims, rank, data, size) : cameo_go_not_loaded; }
static inline cameo_error *cameo_call_set_output(cameo_call *call, size_t output, const cameo_tensor *tensor) { return cameo_go_table ? cameo_go_table->call_set_output(call, output, tensor) : cameo_go_not_loaded; }
static inline cameo_error *cameo_call_check_interruption(const cameo_call *call) { return cameo_go_table ? cameo_go_table->call_check_interruption(call) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_builder_add_state(cameo_model_builder *builder, const char *input, const char *output, const cameo_tensor *initial) { return cameo_go_table ? cameo_go_table->model_builder_add_state(builder, input, output, initial) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_get_state(const cameo_model *model, const char *name, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->model_get_state(model, name, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_truncate_state(cameo_model *model, const char *name, int64_t axis, size_t length) { return cameo_go_table ? cameo_go_table->model_truncate_state(model, name, axis, length) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_reset_state(cameo_model *model) { return cameo_go_table ? cameo_go_table->model_reset_state(model) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_run_timed(cameo_model *model, const cameo_run_options *options, cameo_timeline **out) { return cameo_go_table ? cameo_go_table->model_run_timed(model, options, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_timeline_get_step_count(const cameo_timeline *timeline, size_t *out) { return cameo_go_table ? cameo_go_table->timeline_get_step_count(timeline, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_timeline_get_step_names(const cameo_timeline *timeline, size_t index, const char **node, const char **op_type, const char **kind) { return cameo_go_table ? cameo_go_table->timeline_get_step_names(timeline, index, node, op_type, kind) : cameo_go_not_loaded; }
static inline cameo_error *cameo_timeline_get_step_cost(const cameo_timeline *timeline, size_t index, uint64_t *nanoseconds, uint64_t *operations, uint64_t *bytes) { return cameo_go_table ? cameo_go_table->timeline_get_step_cost(timeline, index, nanoseconds, operations, bytes) : cameo_go_not_loaded; }
static inline cameo_error *cameo_timeline_get_chrome_trace(const cameo_timeline *timeline, const char **out) { return cameo_go_table ? cameo_go_table->timeline_get_chrome_trace(timeline, out) : cameo_go_not_loaded; }
static inline void cameo_delete_timeline(cameo_timeline *timeline) { cameo_go_table->delete_timeline(timeline); }
static inline cameo_error *cameo_make_pixel_converter(cameo_dtype dtype, size_t width, size_t height, cameo_pixel_converter **out) { return cameo_go_table ? cameo_go_table->make_pixel_converter(dtype, width, height, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_pixel_converter_set_option(cameo_pixel_converter *converter, const char *key, const char *value) { return cameo_go_table ? cameo_go_table->pixel_converter_set_option(converter, key, value) : cameo_go_not_loaded; }
static inline cameo_error *cameo_pixel_converter_set_normalization(cameo_pixel_converter *converter, const float *means, const float *deviations, size_t count) { return cameo_go_table ? cameo_go_table->pixel_converter_set_normalization(converter, means, deviations, count) : cameo_go_not_loaded; }
static inline cameo_error *cameo_pixel_converter_convert(const cameo_pixel_converter *converter, cameo_pixel_format format, size_t width, size_t height, size_t stride, const char *pixels, size_t size, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->pixel_converter_convert(converter, format, width, height, stride, pixels, size, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_pixel_converter_convert_into(const cameo_pixel_converter *converter, cameo_pixel_format format, size_t width, size_t height, size_t stride, const char *pixels, size_t size, char *buffer, size_t buffer_size) { return cameo_go_table ? cameo_go_table->pixel_converter_convert_into(converter, format, width, height, stride, pixels, size, buffer, buffer_size) : cameo_go_not_loaded; }
static inline cameo_error *cameo_pixel_converter_get_mapping(const cameo_pixel_converter *converter, size_t width, size_t height, double *scale_x, double *scale_y, double *offset_x, double *offset_y) { return cameo_go_table ? cameo_go_table->pixel_converter_get_mapping(converter, width, height, scale_x, scale_y, offset_x, offset_y) : cameo_go_not_loaded; }
static inline void cameo_delete_pixel_converter(cameo_pixel_converter *converter) { cameo_go_table->delete_pixel_converter(converter); }
static inline cameo_error *cameo_make_tokenizer_from_file(const char *path, cameo_tokenizer **out) { return cameo_go_table ? cameo_go_table->make_tokenizer_from_file(path, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_tokenizer_from_bytes(const char *bytes, size_t size, cameo_tokenizer **out) { return cameo_go_table ? cameo_go_table->make_tokenizer_from_bytes(bytes, size, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tokenizer_clone(const cameo_tokenizer *tokenizer, cameo_tokenizer **out) { return cameo_go_table ? cameo_go_table->tokenizer_clone(tokenizer, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tokenizer_set_option(cameo_tokenizer *tokenizer, const char *key, const char *value) { return cameo_go_table ? cameo_go_table->tokenizer_set_option(tokenizer, key, value) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tokenizer_get_piece_count(const cameo_tokenizer *tokenizer, size_t *out) { return cameo_go_table ? cameo_go_table->tokenizer_get_piece_count(tokenizer, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tokenizer_get_piece(const cameo_tokenizer *tokenizer, int64_t id, const char **piece, size_t *length) { return cameo_go_table ? cameo_go_table->tokenizer_get_piece(tokenizer, id, piece, length) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tokenizer_get_id(const cameo_tokenizer *tokenizer, const char *piece, size_t length, int64_t *out) { return cameo_go_table ? cameo_go_table->tokenizer_get_id(tokenizer, piece, length, out) : cameo_go_not_loaded; }
static inline void cameo_delete_tokenizer(cameo_tokenizer *tokenizer) { cameo_go_table->delete_tokenizer(tokenizer); }
static inline cameo_error *cameo_tokenizer_encode(const cameo_tokenizer *tokenizer, const char *text, size_t length, cameo_encoding **out) { return cameo_go_table ? cameo_go_table->tokenizer_encode(tokenizer, text, length, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tokenizer_encode_batch(const cameo_tokenizer *tokenizer, const char *const *texts, const size_t *lengths, const char *const *seconds, const size_t *second_lengths, size_t count, cameo_encoding **out) { return cameo_go_table ? cameo_go_table->tokenizer_encode_batch(tokenizer, texts, lengths, seconds, second_lengths, count, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_encoding_get_tensor(const cameo_encoding *encoding, const char *name, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->encoding_get_tensor(encoding, name, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_set_encoding(cameo_model *model, const cameo_encoding *encoding) { return cameo_go_table ? cameo_go_table->model_set_encoding(model, encoding) : cameo_go_not_loaded; }
static inline void cameo_delete_encoding(cameo_encoding *encoding) { cameo_go_table->delete_encoding(encoding); }
static inline cameo_error *cameo_tokenizer_decode(const cameo_tokenizer *tokenizer, const int64_t *ids, size_t count, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->tokenizer_decode(tokenizer, ids, count, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_decoder(const cameo_tokenizer *tokenizer, cameo_decoder **out) { return cameo_go_table ? cameo_go_table->make_decoder(tokenizer, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_decoder_push(cameo_decoder *decoder, const int64_t *ids, size_t count, const char **text, size_t *length) { return cameo_go_table ? cameo_go_table->decoder_push(decoder, ids, count, text, length) : cameo_go_not_loaded; }
static inline cameo_error *cameo_decoder_finish(cameo_decoder *decoder, const char **text, size_t *length) { return cameo_go_table ? cameo_go_table->decoder_finish(decoder, text, length) : cameo_go_not_loaded; }
static inline void cameo_delete_decoder(cameo_decoder *decoder) { cameo_go_table->delete_decoder(decoder); }
static inline cameo_error *cameo_tensor_pool(const cameo_tensor *tensor, const cameo_tensor *mask, cameo_pooling pooling, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->tensor_pool(tensor, mask, pooling, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_tensor_normalize(const cameo_tensor *tensor, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->tensor_normalize(tensor, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_take_output(cameo_model *model, const char *name, cameo_tensor **out, void **data) { return cameo_go_table ? cameo_go_table->model_take_output(model, name, out, data) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_get_overridable_input_count(const cameo_model_data *data, size_t *out) { return cameo_go_table ? cameo_go_table->model_data_get_overridable_input_count(data, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_data_get_overridable_input_port(const cameo_model_data *data, size_t index, const cameo_port **out) { return cameo_go_table ? cameo_go_table->model_data_get_overridable_input_port(data, index, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_builder_set_log_callback(cameo_model_builder *builder, cameo_log_callback log, cameo_release_callback release, uintptr_t context) { return cameo_go_table ? cameo_go_table->model_builder_set_log_callback(builder, log, release, (void *)context) : cameo_go_not_loaded; }
static inline const char *cameo_get_backend_name(size_t index) { return cameo_go_table ? cameo_go_table->get_backend_name(index) : 0; }
static inline cameo_error *cameo_check_backend(const char *name) { return cameo_go_table ? cameo_go_table->check_backend(name) : cameo_go_not_loaded; }
static inline cameo_error *cameo_encoding_get_truncated_counts(const cameo_encoding *encoding, const size_t **counts, size_t *rows) { return cameo_go_table ? cameo_go_table->encoding_get_truncated_counts(encoding, counts, rows) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_model_data_from_onnx_with_options(const char *path, const cameo_run_options *options, cameo_model_data **out) { return cameo_go_table ? cameo_go_table->make_model_data_from_onnx_with_options(path, options, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_model_data_from_onnx_bytes_with_options(const char *bytes, size_t size, const char *folder, const cameo_run_options *options, cameo_model_data **out) { return cameo_go_table ? cameo_go_table->make_model_data_from_onnx_bytes_with_options(bytes, size, folder, options, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_build_profile_table_with_options(const cameo_profile_table_builder *builder, const cameo_model_data *data, const cameo_run_options *options, cameo_profile_table **out) { return cameo_go_table ? cameo_go_table->build_profile_table_with_options(builder, data, options, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_build_model_with_options(const cameo_model_builder *builder, const cameo_model_data *data, const cameo_run_options *options, cameo_model **out) { return cameo_go_table ? cameo_go_table->build_model_with_options(builder, data, options, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_model_clear(cameo_model *model) { return cameo_go_table ? cameo_go_table->model_clear(model) : cameo_go_not_loaded; }
static inline cameo_error *cameo_run_options_set_abort_callback(cameo_run_options *options, cameo_abort_callback should_abort, cameo_release_callback release, uintptr_t context) { return cameo_go_table ? cameo_go_table->run_options_set_abort_callback(options, should_abort, release, (void *)context) : cameo_go_not_loaded; }
static inline cameo_error *cameo_make_generator_builder(cameo_generator_builder **out) { return cameo_go_table ? cameo_go_table->make_generator_builder(out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_generator_builder_set_option(cameo_generator_builder *builder, const char *key, const char *value) { return cameo_go_table ? cameo_go_table->generator_builder_set_option(builder, key, value) : cameo_go_not_loaded; }
static inline void cameo_delete_generator_builder(cameo_generator_builder *builder) { cameo_go_table->delete_generator_builder(builder); }
static inline cameo_error *cameo_make_generator(const char *path, const cameo_generator_builder *builder, const cameo_run_options *run_options, cameo_generator **out) { return cameo_go_table ? cameo_go_table->make_generator(path, builder, run_options, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_generator_get_context_length(const cameo_generator *generator, size_t *out) { return cameo_go_table ? cameo_go_table->generator_get_context_length(generator, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_generator_encode(const cameo_generator *generator, const cameo_request *request, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->generator_encode(generator, request, out) : cameo_go_not_loaded; }
static inline void cameo_delete_generator(cameo_generator *generator) { cameo_go_table->delete_generator(generator); }
static inline cameo_error *cameo_make_request(const cameo_generator *generator, cameo_request **out) { return cameo_go_table ? cameo_go_table->make_request(generator, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_request_set_text(cameo_request *request, const char *text, size_t length) { return cameo_go_table ? cameo_go_table->request_set_text(request, text, length) : cameo_go_not_loaded; }
static inline cameo_error *cameo_request_set_ids(cameo_request *request, const int64_t *ids, size_t count) { return cameo_go_table ? cameo_go_table->request_set_ids(request, ids, count) : cameo_go_not_loaded; }
static inline cameo_error *cameo_request_add_message(cameo_request *request, const char *role, const char *content, size_t length) { return cameo_go_table ? cameo_go_table->request_add_message(request, role, content, length) : cameo_go_not_loaded; }
static inline cameo_error *cameo_request_set_messages(cameo_request *request, const char *json) { return cameo_go_table ? cameo_go_table->request_set_messages(request, json) : cameo_go_not_loaded; }
static inline cameo_error *cameo_request_set_option(cameo_request *request, const char *key, const char *value) { return cameo_go_table ? cameo_go_table->request_set_option(request, key, value) : cameo_go_not_loaded; }
static inline void cameo_delete_request(cameo_request *request) { cameo_go_table->delete_request(request); }
static inline cameo_error *cameo_generate(const cameo_generator *generator, const cameo_request *request, cameo_generation **out) { return cameo_go_table ? cameo_go_table->generate(generator, request, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_generation_next(cameo_generation *generation, const cameo_run_options *run_options, int64_t *id) { return cameo_go_table ? cameo_go_table->generation_next(generation, run_options, id) : cameo_go_not_loaded; }
static inline cameo_error *cameo_generation_get_text(const cameo_generation *generation, const char **text, size_t *length) { return cameo_go_table ? cameo_go_table->generation_get_text(generation, text, length) : cameo_go_not_loaded; }
static inline cameo_error *cameo_generation_get_logprob(const cameo_generation *generation, float *out) { return cameo_go_table ? cameo_go_table->generation_get_logprob(generation, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_generation_get_finish_reason(const cameo_generation *generation, cameo_finish_reason *out) { return cameo_go_table ? cameo_go_table->generation_get_finish_reason(generation, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_generation_get_prompt_length(const cameo_generation *generation, size_t *out) { return cameo_go_table ? cameo_go_table->generation_get_prompt_length(generation, out) : cameo_go_not_loaded; }
static inline void cameo_delete_generation(cameo_generation *generation) { cameo_go_table->delete_generation(generation); }
static inline cameo_error *cameo_text_results_get_values(const cameo_text_results *results, cameo_tensor **out) { return cameo_go_table ? cameo_go_table->text_results_get_values(results, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_text_results_get_token_counts(const cameo_text_results *results, const size_t **counts, size_t *count) { return cameo_go_table ? cameo_go_table->text_results_get_token_counts(results, counts, count) : cameo_go_not_loaded; }
static inline cameo_error *cameo_text_results_get_truncated_counts(const cameo_text_results *results, const size_t **counts, size_t *count) { return cameo_go_table ? cameo_go_table->text_results_get_truncated_counts(results, counts, count) : cameo_go_not_loaded; }
static inline void cameo_delete_text_results(cameo_text_results *results) { cameo_go_table->delete_text_results(results); }
static inline cameo_error *cameo_make_embedder_builder(cameo_embedder_builder **out) { return cameo_go_table ? cameo_go_table->make_embedder_builder(out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_embedder_builder_set_option(cameo_embedder_builder *builder, const char *key, const char *value) { return cameo_go_table ? cameo_go_table->embedder_builder_set_option(builder, key, value) : cameo_go_not_loaded; }
static inline void cameo_delete_embedder_builder(cameo_embedder_builder *builder) { cameo_go_table->delete_embedder_builder(builder); }
static inline cameo_error *cameo_make_embedder(const char *path, const cameo_embedder_builder *builder, const cameo_run_options *run_options, cameo_embedder **out) { return cameo_go_table ? cameo_go_table->make_embedder(path, builder, run_options, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_embedder_get_max_length(const cameo_embedder *embedder, size_t *out) { return cameo_go_table ? cameo_go_table->embedder_get_max_length(embedder, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_embedder_get_width(const cameo_embedder *embedder, size_t *out) { return cameo_go_table ? cameo_go_table->embedder_get_width(embedder, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_embed(const cameo_embedder *embedder, const char *const *texts, const size_t *lengths, size_t count, const char *prompt_name, const cameo_run_options *run_options, cameo_text_results **out) { return cameo_go_table ? cameo_go_table->embed(embedder, texts, lengths, count, prompt_name, run_options, out) : cameo_go_not_loaded; }
static inline void cameo_delete_embedder(cameo_embedder *embedder) { cameo_go_table->delete_embedder(embedder); }
static inline cameo_error *cameo_make_reranker_builder(cameo_reranker_builder **out) { return cameo_go_table ? cameo_go_table->make_reranker_builder(out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_reranker_builder_set_option(cameo_reranker_builder *builder, const char *key, const char *value) { return cameo_go_table ? cameo_go_table->reranker_builder_set_option(builder, key, value) : cameo_go_not_loaded; }
static inline void cameo_delete_reranker_builder(cameo_reranker_builder *builder) { cameo_go_table->delete_reranker_builder(builder); }
static inline cameo_error *cameo_make_reranker(const char *path, const cameo_reranker_builder *builder, const cameo_run_options *run_options, cameo_reranker **out) { return cameo_go_table ? cameo_go_table->make_reranker(path, builder, run_options, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_reranker_get_max_length(const cameo_reranker *reranker, size_t *out) { return cameo_go_table ? cameo_go_table->reranker_get_max_length(reranker, out) : cameo_go_not_loaded; }
static inline cameo_error *cameo_rerank(const cameo_reranker *reranker, const char *query, size_t query_length, const char *const *passages, const size_t *lengths, size_t count, const cameo_run_options *run_options, cameo_text_results **out) { return cameo_go_table ? cameo_go_table->rerank(reranker, query, query_length, passages, lengths, count, run_options, out) : cameo_go_not_loaded; }
static inline void cameo_delete_reranker(cameo_reranker *reranker) { cameo_go_table->delete_reranker(reranker); }
static inline cameo_error *cameo_port_get_item_dims(const cameo_port *port, const int64_t **dims, size_t *rank) { return cameo_go_table ? cameo_go_table->port_get_item_dims(port, dims, rank) : cameo_go_not_loaded; }
