/* Cameo: an ONNX inference engine.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 * Generated from src/capi by scripts/header. Do not edit.
 *
 *     model data --> profile table --> model builder --> model --> run
 *     (graph and     (type and dims    (options, the     (one thread at a time;
 *      weights)       of each variable) caller's buffers) clones share the weights)
 *
 * cameo_make_model_from_onnx takes all those steps at once.
 *
 * - Every object is an opaque handle. One that you get through a `T **` is yours, and is freed by
 *   its cameo_delete_*, which takes NULL. Handles may be deleted in any order.
 * - A call that can fail returns `cameo_error *`: NULL on success, and otherwise yours to delete.
 *   It writes its out parameters only on success, and leaves every handle usable.
 * - Besides the errors that its comment lists, any such call gives INVALID_ARGUMENT for a NULL
 *   pointer or for text that is not UTF-8, and INTERNAL for a bug of ours. The codes are those of
 *   the canonical status set, so a service can pass them on.
 * - A `const` handle may be used from many threads at once; any other from one at a time. There is
 *   no global set-up, and no state that belongs to a thread.
 * - Text and paths are UTF-8, on Windows too; on Unix a path is any bytes. Arguments are not kept
 *   past the call unless its comment says so.
 * - A pointer to an array may be NULL when its count is 0. Dims, data, strings and ports that a
 *   getter gives live as long as their handle; strings end in NUL.
 * - Tensor bytes have the layout of ONNX's raw_data. A dim of -1 varies from run to run.
 * - The ABI only grows.
 */

#ifndef CAMEO_H
#define CAMEO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CAMEO_VERSION "1.1.0"
#define CAMEO_VERSION_MAJOR 1
#define CAMEO_VERSION_MINOR 1
#define CAMEO_VERSION_PATCH 0

/**
 * The run was cancelled.
 */
#define CAMEO_CANCELLED 1

/**
 * An argument, a file or a model is wrong.
 */
#define CAMEO_INVALID_ARGUMENT 3

/**
 * The run exceeded its timeout.
 */
#define CAMEO_DEADLINE_EXCEEDED 4

/**
 * There is no such file or name.
 */
#define CAMEO_NOT_FOUND 5

/**
 * A name was given twice.
 */
#define CAMEO_ALREADY_EXISTS 6

/**
 * There is no permission to read a file.
 */
#define CAMEO_PERMISSION_DENIED 7

/**
 * The system refused memory or threads, or a limit was exceeded.
 */
#define CAMEO_RESOURCE_EXHAUSTED 8

/**
 * The handle is in the wrong state for this call.
 */
#define CAMEO_FAILED_PRECONDITION 9

/**
 * An index is out of range, in a call or in a model's data.
 */
#define CAMEO_OUT_OF_RANGE 11

/**
 * The model is valid, but Cameo cannot run it.
 */
#define CAMEO_UNIMPLEMENTED 12

/**
 * A bug in Cameo. The handle stays usable.
 */
#define CAMEO_INTERNAL 13

/**
 * A backend cannot be used in this build or on this machine, or the system could not read a file.
 */
#define CAMEO_UNAVAILABLE 14

/**
 * A file has changed since it was opened.
 */
#define CAMEO_DATA_LOSS 15

/**
 * The newest version of the table that this header describes.
 */
#define CAMEO_API_VERSION 2

/**
 * A pointer to each function, for a program that loads the library at run time.
 */
typedef struct cameo_api cameo_api;

/**
 * One run of a custom operator's node. A callback borrows the call and everything obtained from it; do not
 * delete them.
 */
typedef struct cameo_call cameo_call;

/**
 * A streaming decoder, for ids that arrive a few at a time, as from a language model. Its results,
 * concatenated, equal what cameo_tokenizer_decode returns for all the ids.
 */
typedef struct cameo_decoder cameo_decoder;

/**
 * A model that turns texts into vectors. Threads may share it, and their texts run as the same batches.
 */
typedef struct cameo_embedder cameo_embedder;

/**
 * The options that an embedder is loaded with.
 */
typedef struct cameo_embedder_builder cameo_embedder_builder;

/**
 * A batch of tokenized texts: one row for each text, all padded to the same length.
 */
typedef struct cameo_encoding cameo_encoding;

/**
 * Why a call failed.
 */
typedef struct cameo_error cameo_error;

/**
 * A request that has been started. Its tokens are computed as they are taken.
 */
typedef struct cameo_generation cameo_generation;

/**
 * A language model that generates text. Threads may share it, and their requests run as one batch.
 */
typedef struct cameo_generator cameo_generator;

/**
 * The options that a generator is loaded with.
 */
typedef struct cameo_generator_builder cameo_generator_builder;

/**
 * Receives the types and dims that a custom operator infers for a node's outputs. A callback borrows it; do
 * not delete it.
 */
typedef struct cameo_inference cameo_inference;

/**
 * A model that is ready to run, on one thread at a time. It never reads its file again.
 */
typedef struct cameo_model cameo_model;

/**
 * Holds a model's options and the caller's buffers. One builder can build any number of models.
 */
typedef struct cameo_model_builder cameo_model_builder;

/**
 * A model's graph and weights. It can be inspected even if Cameo cannot run the model.
 */
typedef struct cameo_model_data cameo_model_data;

/**
 * Builds a graph, whose parts may be added in any order. It copies all its arguments.
 */
typedef struct cameo_model_data_builder cameo_model_data_builder;

/**
 * A node of a custom operator. A callback borrows the node and everything obtained from it; do not delete
 * them.
 */
typedef struct cameo_node cameo_node;

/**
 * Converts pictures of any size and format to tensors of one type and shape.
 */
typedef struct cameo_pixel_converter cameo_pixel_converter;

/**
 * Describes an input or an output. It is owned by the handle that it came from; do not delete it.
 */
typedef struct cameo_port cameo_port;

/**
 * The type and dims of each variable that the chosen outputs need.
 */
typedef struct cameo_profile_table cameo_profile_table;

/**
 * Chooses a model's input shapes, outputs and custom operators.
 */
typedef struct cameo_profile_table_builder cameo_profile_table_builder;

/**
 * A prompt and its options. It can be used for many generations.
 */
typedef struct cameo_request cameo_request;

/**
 * A cross-encoder. Threads may share it, and their passages run as the same batches.
 */
typedef struct cameo_reranker cameo_reranker;

/**
 * The options that a reranker is loaded with.
 */
typedef struct cameo_reranker_builder cameo_reranker_builder;

/**
 * Cancellation and a timeout for a run, a load or a build. Create one for each request, so that a late
 * cancel cannot hit the next request.
 */
typedef struct cameo_run_options cameo_run_options;

/**
 * An array of elements of one type. Its memory is reference-counted, so a model that has the tensor as an
 * input keeps the memory alive. A tensor that the library created is row-major and immutable.
 */
typedef struct cameo_tensor cameo_tensor;

/**
 * What cameo_embed and cameo_rerank give, in the order of the texts.
 */
typedef struct cameo_text_results cameo_text_results;

/**
 * The profile of one run, with a step for each node that remains after optimization.
 */
typedef struct cameo_timeline cameo_timeline;

/**
 * Converts text to token ids, and back.
 */
typedef struct cameo_tokenizer cameo_tokenizer;

/**
 * Any value that an input or output can have. It is immutable, and shares memory with the tensors that it
 * was created from. The caller still owns those tensors' handles.
 */
typedef struct cameo_value cameo_value;

/**
 * The type of a tensor's elements, numbered as in ONNX's TensorProto.DataType.
 *
 * A bool is one byte. Elements of fewer than 8 bits are packed, with the first in the lowest bits.
 */
typedef int32_t cameo_dtype;

/**
 * Tells the caller that the library no longer uses `context` or the memory that goes with it. It may be
 * called from any thread.
 */
typedef void (*cameo_release_callback)(void *context);

/**
 * The kind of a value: a tensor or a container.
 */
typedef int32_t cameo_kind;

/**
 * Checks a node, and sets each output's type and any known dims. It is called at least once for each node
 * when a profile table is built.
 *
 * It returns NULL on success, or an error from cameo_make_error or from any failed call. The library takes
 * ownership of the error. The callback must not throw or longjmp.
 */
typedef struct cameo_error *(*cameo_infer_callback)(void *context,
                                                    const struct cameo_node *node,
                                                    struct cameo_inference *inference);

/**
 * Computes a node, and must allocate or set each output exactly once. It is called on the thread that runs
 * the model, so clones may call it concurrently. It returns under the same rules as cameo_infer_callback,
 * and must not use the running model.
 */
typedef struct cameo_error *(*cameo_run_callback)(void *context,
                                                  const struct cameo_node *node,
                                                  struct cameo_call *call);

/**
 * The severity of a log message; higher is more severe. Later versions may add levels.
 */
typedef int32_t cameo_log_level;

/**
 * Receives one human-readable line, which is valid until the callback returns. It is called on the thread
 * that builds or runs a model, so clones may call it concurrently. It must not throw or longjmp.
 */
typedef void (*cameo_log_callback)(void *context, cameo_log_level level, const char *message);

/**
 * Returns whether to cancel the call that asks. It must not throw or longjmp, or use the model that is running.
 */
typedef bool (*cameo_abort_callback)(void *context);

/**
 * The bytes of one pixel, in their order in memory. Alpha is ignored.
 */
typedef int32_t cameo_pixel_format;

/**
 * How a text's token embeddings are pooled into one. Masked tokens are always ignored.
 */
typedef int32_t cameo_pooling;

/**
 * Why a generation has ended: one of the constants CAMEO_FINISH_*.
 */
typedef int32_t cameo_finish_reason;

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

/**
 * An empty optional. An optional that has a value is represented as that value.
 */
#define CAMEO_KIND_NONE 0

/**
 * A tensor.
 */
#define CAMEO_KIND_TENSOR 1

/**
 * A sequence of tensors of one element type.
 */
#define CAMEO_KIND_SEQUENCE 2

/**
 * A map from integers or strings to scalars.
 */
#define CAMEO_KIND_MAP 3

/**
 * A sequence of maps of one type.
 */
#define CAMEO_KIND_MAP_SEQUENCE 4

/**
 * Reports a choice or an action.
 */
#define CAMEO_LOG_INFO 20

/**
 * Something is not working as requested.
 */
#define CAMEO_LOG_WARNING 30

#define CAMEO_PIXEL_GREY 1

#define CAMEO_PIXEL_RGB 2

#define CAMEO_PIXEL_BGR 3

#define CAMEO_PIXEL_RGBA 4

#define CAMEO_PIXEL_BGRA 5

/**
 * The mean of all tokens.
 */
#define CAMEO_POOLING_MEAN 0

/**
 * The first token, such as "[CLS]".
 */
#define CAMEO_POOLING_FIRST 1

/**
 * The last token, for a causal model.
 */
#define CAMEO_POOLING_LAST 2

/**
 * More tokens follow.
 */
#define CAMEO_FINISH_NONE 0

/**
 * The model gave an end-of-sequence token, or the output's grammar is complete.
 */
#define CAMEO_FINISH_END 1

/**
 * One of the request's stop tokens or stop strings came.
 */
#define CAMEO_FINISH_STOP 2

/**
 * "max_tokens" or the context length was reached, so the text may be cut short.
 */
#define CAMEO_FINISH_LENGTH 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Creates an error for a callback to return, with the reason "custom_operator" and a copy of `message`.
 * `code` may be any code above except INTERNAL; any other value becomes INVALID_ARGUMENT. Never returns
 * NULL.
 */
struct cameo_error *cameo_make_error(int32_t code, const char *message);

/**
 * Returns the error's code, which is one of those above, or 0 for NULL.
 */
int32_t cameo_error_get_code(const struct cameo_error *error);

/**
 * Returns a human-readable message that says what went wrong and where; empty for NULL.
 */
const char *cameo_error_get_message(const struct cameo_error *error);

/**
 * Returns a stable name for the cause, such as "output_not_found"; empty for NULL. The string is never
 * freed.
 */
const char *cameo_error_get_reason(const struct cameo_error *error);

/**
 * Frees an error.
 */
void cameo_delete_error(struct cameo_error *error);

/**
 * Returns the name of an element type, such as "float32", or NULL for an unknown type. The string is never
 * freed.
 */
const char *cameo_get_dtype_name(cameo_dtype dtype);

/**
 * Returns the version of the loaded library, as "major.minor.patch". The string is never freed.
 */
const char *cameo_get_version(void);

/**
 * Returns the instruction set that the kernels use on this machine: "avx512", "avx2", "neon" or "scalar".
 * The string is never freed.
 */
const char *cameo_get_instruction_set(void);

/**
 * Enumerates the values of the "backend" option from index 0, including those that are not usable here.
 * Returns NULL past the last one. The strings are never freed.
 */
const char *cameo_get_backend_name(size_t index);

/**
 * Succeeds if the backend is usable in this build and on this machine. For "cuda" this loads NVIDIA's driver
 * and libraries, which then stay loaded.
 *
 * Errors: UNAVAILABLE, naming what is missing; INVALID_ARGUMENT for an unknown name.
 */
struct cameo_error *cameo_check_backend(const char *name);

/**
 * Creates a tensor from a copy of the `size` bytes at `data`, which are in row-major order.
 *
 * Errors: INVALID_ARGUMENT if the type is unknown or strings, a dim is negative, or `size` is not
 * exactly that of the elements; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_make_tensor(cameo_dtype dtype,
                                      const int64_t *dims,
                                      size_t rank,
                                      const void *data,
                                      size_t size,
                                      struct cameo_tensor **out);

/**
 * Creates a tensor from copies of `count` strings, which may hold any bytes. If `lengths` is NULL, each
 * string is NUL-terminated.
 *
 * Errors: INVALID_ARGUMENT if a dim is negative, or `count` is not the product of the dims;
 * RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_make_string_tensor(const int64_t *dims,
                                             size_t rank,
                                             const char *const *strings,
                                             const size_t *lengths,
                                             size_t count,
                                             struct cameo_tensor **out);

/**
 * Creates another handle to the same tensor. Nothing is copied.
 */
struct cameo_error *cameo_tensor_clone(const struct cameo_tensor *tensor, struct cameo_tensor **out);

/**
 * Gets the tensor's element type.
 */
struct cameo_error *cameo_tensor_get_dtype(const struct cameo_tensor *tensor, cameo_dtype *out);

/**
 * Gets the tensor's dims. A scalar has rank 0.
 */
struct cameo_error *cameo_tensor_get_dims(const struct cameo_tensor *tensor,
                                          const int64_t **dims,
                                          size_t *rank);

/**
 * Gets the number of elements in the tensor.
 */
struct cameo_error *cameo_tensor_get_element_count(const struct cameo_tensor *tensor, size_t *out);

/**
 * Gets the tensor's elements, in row-major order, and their size in bytes.
 *
 * Errors: FAILED_PRECONDITION for a view that is not row-major (see cameo_tensor_get_strided_data);
 * INVALID_ARGUMENT for strings.
 */
struct cameo_error *cameo_tensor_get_data(const struct cameo_tensor *tensor, const void **data, size_t *size);

/**
 * Gets the string at a row-major index. `length` excludes the terminating NUL.
 *
 * Errors: INVALID_ARGUMENT if the tensor is not of strings; OUT_OF_RANGE.
 */
struct cameo_error *cameo_tensor_get_string(const struct cameo_tensor *tensor,
                                            size_t index,
                                            const char **text,
                                            size_t *length);

/**
 * Tells whether two tensors have the same type, dims and values, whatever their layout.
 * NaN equals nothing.
 */
struct cameo_error *cameo_tensor_equals(const struct cameo_tensor *tensor,
                                        const struct cameo_tensor *other,
                                        bool *out);

/**
 * Frees a tensor handle. The memory is freed with the last reference to it.
 */
void cameo_delete_tensor(struct cameo_tensor *tensor);

/**
 * Creates a read-only view: a tensor over the `size` bytes at `data`, which are not copied. The
 * caller may write to them between runs.
 *
 * `strides` are in bytes and must not be negative. NULL means row-major order, and `size` must then be
 * exact. `dim_names` are copied, and may be NULL. If `release` is not NULL, it is called once with
 * `context`, by the call that drops the last reference. It is not called if this call fails.
 *
 * Errors: INVALID_ARGUMENT for strings, if the elements reach past `size`, or if `data` or a
 * stride is not aligned for them.
 */
struct cameo_error *cameo_make_tensor_view(cameo_dtype dtype,
                                           const int64_t *dims,
                                           const int64_t *strides,
                                           const char *const *dim_names,
                                           size_t rank,
                                           const void *data,
                                           size_t size,
                                           cameo_release_callback release,
                                           void *context,
                                           struct cameo_tensor **out);

/**
 * Like cameo_make_tensor_view, for a view that may also be bound to an output.
 */
struct cameo_error *cameo_make_writable_tensor_view(cameo_dtype dtype,
                                                    const int64_t *dims,
                                                    const int64_t *strides,
                                                    const char *const *dim_names,
                                                    size_t rank,
                                                    void *data,
                                                    size_t size,
                                                    cameo_release_callback release,
                                                    void *context,
                                                    struct cameo_tensor **out);

/**
 * For a tensor in any layout, gets the address of its first element, the number of bytes from there to the
 * end of its last element, and each dim's stride in bytes. Packed types are row-major, and report strides of
 * 0.
 *
 * Errors: INVALID_ARGUMENT for strings.
 */
struct cameo_error *cameo_tensor_get_strided_data(const struct cameo_tensor *tensor,
                                                  const void **data,
                                                  size_t *size,
                                                  const int64_t **strides);

/**
 * Gets the name that a view was given for one of its dims; empty if it has none.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_tensor_get_dim_name(const struct cameo_tensor *tensor,
                                              size_t axis,
                                              const char **out);

/**
 * Tells whether the tensor is contiguous with the last index varying fastest.
 */
struct cameo_error *cameo_tensor_is_row_major(const struct cameo_tensor *tensor, bool *out);

/**
 * Tells whether the tensor is contiguous with the first index varying fastest.
 */
struct cameo_error *cameo_tensor_is_column_major(const struct cameo_tensor *tensor, bool *out);

/**
 * Tells whether the tensor is row-major or column-major.
 */
struct cameo_error *cameo_tensor_is_contiguous(const struct cameo_tensor *tensor, bool *out);

/**
 * Tells whether the tensor is a view that may be bound to an output.
 */
struct cameo_error *cameo_tensor_is_writable(const struct cameo_tensor *tensor, bool *out);

/**
 * Creates an empty optional.
 */
struct cameo_error *cameo_make_none_value(struct cameo_value **out);

/**
 * Wraps a tensor as a value. A view stays a view.
 */
struct cameo_error *cameo_make_tensor_value(const struct cameo_tensor *tensor, struct cameo_value **out);

/**
 * Creates a sequence of `count` tensors, whose dims may differ. Views among them are copied.
 *
 * Errors: INVALID_ARGUMENT if `dtype` is unknown, or not that of every item; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_make_sequence_value(cameo_dtype dtype,
                                              const struct cameo_tensor *const *items,
                                              size_t count,
                                              struct cameo_value **out);

/**
 * Creates a map from a 1-D tensor of keys and a 1-D tensor of their values. Views are copied.
 *
 * Errors: INVALID_ARGUMENT if the keys are not integers or strings, or the two are not lists of
 * one length; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_make_map_value(const struct cameo_tensor *keys,
                                         const struct cameo_tensor *values,
                                         struct cameo_value **out);

/**
 * Creates a sequence of `count` maps from `key_dtype` to `dtype`.
 *
 * Errors: INVALID_ARGUMENT if a type is unknown, or an item is not such a map.
 */
struct cameo_error *cameo_make_map_sequence_value(cameo_dtype key_dtype,
                                                  cameo_dtype dtype,
                                                  const struct cameo_value *const *items,
                                                  size_t count,
                                                  struct cameo_value **out);

/**
 * Gets the value's kind.
 */
struct cameo_error *cameo_value_get_kind(const struct cameo_value *value, cameo_kind *out);

/**
 * Gets the element type of the value's tensors, or the value type of its maps.
 *
 * Errors: INVALID_ARGUMENT for an empty optional.
 */
struct cameo_error *cameo_value_get_dtype(const struct cameo_value *value, cameo_dtype *out);

/**
 * Gets the key type of the value's maps.
 *
 * Errors: INVALID_ARGUMENT unless it is a map or a sequence of maps.
 */
struct cameo_error *cameo_value_get_key_dtype(const struct cameo_value *value, cameo_dtype *out);

/**
 * Gets the value as a tensor. The caller owns the new handle. Nothing is copied.
 *
 * Errors: INVALID_ARGUMENT if it is not a tensor.
 */
struct cameo_error *cameo_value_get_tensor(const struct cameo_value *value, struct cameo_tensor **out);

/**
 * Gets the number of items in a sequence of tensors or of maps.
 *
 * Errors: INVALID_ARGUMENT if it is not a sequence.
 */
struct cameo_error *cameo_value_get_item_count(const struct cameo_value *value, size_t *out);

/**
 * Gets the sequence item at `index`. The caller owns the new handle. Nothing is copied.
 *
 * Errors: INVALID_ARGUMENT if it is not a sequence; OUT_OF_RANGE.
 */
struct cameo_error *cameo_value_get_item(const struct cameo_value *value,
                                         size_t index,
                                         struct cameo_value **out);

/**
 * Gets a map's keys and values as two 1-D tensors. The caller owns both handles. Nothing is copied.
 *
 * Errors: INVALID_ARGUMENT if it is not a map.
 */
struct cameo_error *cameo_value_get_map(const struct cameo_value *value,
                                        struct cameo_tensor **keys,
                                        struct cameo_tensor **values);

/**
 * Frees a handle to a value.
 */
void cameo_delete_value(struct cameo_value *value);

/**
 * Gets the port's name.
 */
struct cameo_error *cameo_port_get_name(const struct cameo_port *port, const char **out);

/**
 * Gets the port's kind. For an optional this is the kind of the contained value, never CAMEO_KIND_NONE.
 *
 * Errors: UNIMPLEMENTED if the model states no type, or one that Cameo lacks.
 */
struct cameo_error *cameo_port_get_kind(const struct cameo_port *port, cameo_kind *out);

/**
 * Tells whether the model declares the port as an optional. An optional input is empty until it is set.
 */
struct cameo_error *cameo_port_is_optional(const struct cameo_port *port, bool *out);

/**
 * Gets the key type of the port's maps.
 *
 * Errors: as cameo_port_get_kind; INVALID_ARGUMENT unless it is a map or a sequence of maps.
 */
struct cameo_error *cameo_port_get_key_dtype(const struct cameo_port *port, cameo_dtype *out);

/**
 * Gets the element type of the port's tensors, or the value type of its maps.
 *
 * Errors: UNIMPLEMENTED if the model states none, or one that Cameo lacks.
 */
struct cameo_error *cameo_port_get_dtype(const struct cameo_port *port, cameo_dtype *out);

/**
 * Gets the port's dims, with -1 for each dynamic dim.
 *
 * Errors: FAILED_PRECONDITION if its rank is unknown, or it is not a tensor.
 */
struct cameo_error *cameo_port_get_dims(const struct cameo_port *port, const int64_t **dims, size_t *rank);

/**
 * Gets the dims that the model declares for each tensor of a sequence, with -1 for each dynamic dim.
 *
 * Errors: FAILED_PRECONDITION if it declares none, or the port is not a sequence of tensors.
 */
struct cameo_error *cameo_port_get_item_dims(const struct cameo_port *port,
                                             const int64_t **dims,
                                             size_t *rank);

/**
 * Gets the model's name for one of the port's dims or item dims, such as "batch"; empty if it has none.
 *
 * Errors: FAILED_PRECONDITION if its rank is unknown; OUT_OF_RANGE.
 */
struct cameo_error *cameo_port_get_dim_name(const struct cameo_port *port, size_t axis, const char **out);

/**
 * Reads an ONNX file. The file stays open, and its large weights are read each time a model is built.
 * External data must be under the file's folder or, if the file is a symlink, under its target's folder.
 *
 * Errors: NOT_FOUND; PERMISSION_DENIED; INVALID_ARGUMENT if it is damaged or not a model;
 * RESOURCE_EXHAUSTED if it passes a limit; UNIMPLEMENTED for an unknown element type.
 */
struct cameo_error *cameo_make_model_data_from_onnx(const char *path, struct cameo_model_data **out);

/**
 * Like cameo_make_model_data_from_onnx, with cancellation and a timeout from `options`, which may be NULL.
 *
 * Errors: also CANCELLED; DEADLINE_EXCEEDED.
 */
struct cameo_error *cameo_make_model_data_from_onnx_with_options(const char *path,
                                                                 const struct cameo_run_options *options,
                                                                 struct cameo_model_data **out);

/**
 * Reads an ONNX model from memory, which is copied. `folder` holds the model's external data, and may be
 * NULL if there is none.
 *
 * Errors: as cameo_make_model_data_from_onnx.
 */
struct cameo_error *cameo_make_model_data_from_onnx_bytes(const void *bytes,
                                                          size_t size,
                                                          const char *folder,
                                                          struct cameo_model_data **out);

/**
 * Like cameo_make_model_data_from_onnx_bytes, with cancellation and a timeout from `options`, which may be
 * NULL.
 *
 * Errors: also CANCELLED; DEADLINE_EXCEEDED.
 */
struct cameo_error *cameo_make_model_data_from_onnx_bytes_with_options(const void *bytes,
                                                                       size_t size,
                                                                       const char *folder,
                                                                       const struct cameo_run_options *options,
                                                                       struct cameo_model_data **out);

/**
 * Gets the number of declared inputs, excluding those that have an initializer.
 */
struct cameo_error *cameo_model_data_get_input_count(const struct cameo_model_data *data, size_t *out);

/**
 * Gets the port of the declared input at `index`.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_data_get_input_port(const struct cameo_model_data *data,
                                                    size_t index,
                                                    const struct cameo_port **out);

/**
 * Gets the number of inputs that have an initializer. Each is a constant, unless it is given a profile.
 */
struct cameo_error *cameo_model_data_get_overridable_input_count(const struct cameo_model_data *data,
                                                                 size_t *out);

/**
 * Gets the port of the overridable input at `index`.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_data_get_overridable_input_port(const struct cameo_model_data *data,
                                                                size_t index,
                                                                const struct cameo_port **out);

/**
 * Gets the number of declared outputs.
 */
struct cameo_error *cameo_model_data_get_output_count(const struct cameo_model_data *data, size_t *out);

/**
 * Gets the port of the declared output at `index`.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_data_get_output_port(const struct cameo_model_data *data,
                                                     size_t index,
                                                     const struct cameo_port **out);

/**
 * Gets the number of metadata entries. The model's own entries come first, then whichever of these header
 * fields are set: "onnx.producer_name", "onnx.producer_version", "onnx.domain", "onnx.model_version",
 * "onnx.doc_string", "onnx.graph_name" and "onnx.graph_doc_string".
 */
struct cameo_error *cameo_model_data_get_metadata_count(const struct cameo_model_data *data, size_t *out);

/**
 * Gets the metadata entry at `index`.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_data_get_metadata(const struct cameo_model_data *data,
                                                  size_t index,
                                                  const char **key,
                                                  const char **value);

/**
 * Frees model data. The file is closed once every table and builder made from the data is freed too.
 */
void cameo_delete_model_data(struct cameo_model_data *data);

/**
 * Creates an empty graph that imports version `opset` of the standard domain.
 *
 * Errors: INVALID_ARGUMENT if `opset` is not positive.
 */
struct cameo_error *cameo_make_model_data_builder(int64_t opset, struct cameo_model_data_builder **out);

/**
 * Sets a domain's opset version. The default is 1.
 *
 * Errors: INVALID_ARGUMENT if `opset` is not positive.
 */
struct cameo_error *cameo_model_data_builder_set_opset(struct cameo_model_data_builder *builder,
                                                       const char *domain,
                                                       int64_t opset);

/**
 * Declares the next input, which is a tensor. A dim of -1 is dynamic.
 *
 * Errors: ALREADY_EXISTS; INVALID_ARGUMENT for an empty name, an unknown type, or a dim under -1.
 */
struct cameo_error *cameo_model_data_builder_add_input(struct cameo_model_data_builder *builder,
                                                       const char *name,
                                                       cameo_dtype dtype,
                                                       const int64_t *dims,
                                                       size_t rank);

/**
 * Declares the next output. Its type and dims are inferred when a profile table is built.
 */
struct cameo_error *cameo_model_data_builder_add_output(struct cameo_model_data_builder *builder,
                                                        const char *name);

/**
 * Adds an initializer, such as a layer's weights. The caller still owns the tensor.
 *
 * Errors: ALREADY_EXISTS; INVALID_ARGUMENT for an empty name; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_model_data_builder_add_parameter(struct cameo_model_data_builder *builder,
                                                           const char *name,
                                                           const struct cameo_tensor *tensor);

/**
 * Adds a node, given the names of its inputs and outputs. Use "" for the standard domain, and as the name of
 * an omitted input or output. Messages identify the node by its first output.
 *
 * Errors: ALREADY_EXISTS if an output's name is taken.
 */
struct cameo_error *cameo_model_data_builder_add_node(struct cameo_model_data_builder *builder,
                                                      const char *domain,
                                                      const char *op_type,
                                                      const char *const *inputs,
                                                      size_t input_count,
                                                      const char *const *outputs,
                                                      size_t output_count);

/**
 * Adds an integer attribute to the last node.
 *
 * Errors: FAILED_PRECONDITION if there is no node yet; ALREADY_EXISTS.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_int(struct cameo_model_data_builder *builder,
                                                               const char *name,
                                                               int64_t value);

/**
 * Like cameo_model_data_builder_add_attribute_int, for a float.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_float(struct cameo_model_data_builder *builder,
                                                                 const char *name,
                                                                 float value);

/**
 * Like cameo_model_data_builder_add_attribute_int, for a string.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_string(struct cameo_model_data_builder *builder,
                                                                  const char *name,
                                                                  const char *value);

/**
 * Like cameo_model_data_builder_add_attribute_int, for a list of integers.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_ints(struct cameo_model_data_builder *builder,
                                                                const char *name,
                                                                const int64_t *values,
                                                                size_t count);

/**
 * Like cameo_model_data_builder_add_attribute_int, for a list of floats.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_floats(struct cameo_model_data_builder *builder,
                                                                  const char *name,
                                                                  const float *values,
                                                                  size_t count);

/**
 * Like cameo_model_data_builder_add_attribute_int, for a list of strings.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_strings(struct cameo_model_data_builder *builder,
                                                                   const char *name,
                                                                   const char *const *values,
                                                                   size_t count);

/**
 * Like cameo_model_data_builder_add_attribute_int, for a tensor. The caller still owns the tensor.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_tensor(struct cameo_model_data_builder *builder,
                                                                  const char *name,
                                                                  const struct cameo_tensor *tensor);

/**
 * Like cameo_model_data_builder_add_attribute_int, for a subgraph. The caller still owns `graph`. The
 * subgraph may read variables of the enclosing graphs, and uses the outermost graph's opsets.
 *
 * Errors: also INVALID_ARGUMENT if `graph` is `builder`; RESOURCE_EXHAUSTED if graphs nest too deeply.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_graph(struct cameo_model_data_builder *builder,
                                                                 const char *name,
                                                                 const struct cameo_model_data_builder *graph);

/**
 * Creates model data from the graph built so far. The nodes are checked when a profile table is built.
 *
 * Errors: INVALID_ARGUMENT if nothing defines a name that is used, or there is a cycle; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_build_model_data(const struct cameo_model_data_builder *builder,
                                           struct cameo_model_data **out);

/**
 * Frees a model data builder.
 */
void cameo_delete_model_data_builder(struct cameo_model_data_builder *builder);

/**
 * Creates a builder with no profiles and no output names.
 */
struct cameo_error *cameo_make_profile_table_builder(struct cameo_profile_table_builder **out);

/**
 * Overrides an input's declared rank and dims. A dim of -1 is dynamic. An input that has an initializer is
 * constant unless it has a profile.
 *
 * Errors: ALREADY_EXISTS; INVALID_ARGUMENT for an unknown type, or a dim under -1.
 */
struct cameo_error *cameo_profile_table_builder_add_input_profile(struct cameo_profile_table_builder *builder,
                                                                  const char *name,
                                                                  cameo_dtype dtype,
                                                                  const int64_t *dims,
                                                                  size_t rank);

/**
 * Requests an output, which may be any variable of the main graph. If none is requested, the declared
 * outputs are used. Nodes that no output needs are pruned.
 *
 * Errors: ALREADY_EXISTS.
 */
struct cameo_error *cameo_profile_table_builder_add_output_name(struct cameo_profile_table_builder *builder,
                                                                const char *name);

/**
 * Frees a profile table builder.
 */
void cameo_delete_profile_table_builder(struct cameo_profile_table_builder *builder);

/**
 * Checks every node that the outputs need, and runs type and shape inference. A NULL builder uses the inputs
 * and outputs that the model declares.
 *
 * Errors: NOT_FOUND for a name that the model lacks; INVALID_ARGUMENT if a type, a shape or a node
 * is wrong; UNIMPLEMENTED, listing every operator that Cameo lacks; RESOURCE_EXHAUSTED; those of
 * custom operators.
 */
struct cameo_error *cameo_build_profile_table(const struct cameo_profile_table_builder *builder,
                                              const struct cameo_model_data *data,
                                              struct cameo_profile_table **out);

/**
 * Like cameo_build_profile_table, with cancellation and a timeout from `options`, which may be NULL.
 *
 * Errors: also CANCELLED; DEADLINE_EXCEEDED.
 */
struct cameo_error *cameo_build_profile_table_with_options(const struct cameo_profile_table_builder *builder,
                                                           const struct cameo_model_data *data,
                                                           const struct cameo_run_options *options,
                                                           struct cameo_profile_table **out);

/**
 * Gets the element type of an input, an output or an intermediate variable.
 *
 * Errors: NOT_FOUND.
 */
struct cameo_error *cameo_profile_table_get_dtype(const struct cameo_profile_table *table,
                                                  const char *name,
                                                  cameo_dtype *out);

/**
 * Gets the dims of a variable, with -1 for each dynamic dim.
 *
 * Errors: NOT_FOUND; FAILED_PRECONDITION if its rank is unknown.
 */
struct cameo_error *cameo_profile_table_get_dims(const struct cameo_profile_table *table,
                                                 const char *name,
                                                 const int64_t **dims,
                                                 size_t *rank);

/**
 * Frees a profile table.
 */
void cameo_delete_profile_table(struct cameo_profile_table *table);

/**
 * Gets the opset version that the model imports for the node's domain.
 */
struct cameo_error *cameo_node_get_opset(const struct cameo_node *node, int64_t *out);

/**
 * Gets the number of the node's inputs, not counting omitted ones at the end.
 */
struct cameo_error *cameo_node_get_input_count(const struct cameo_node *node, size_t *out);

/**
 * Gets an input's inferred type and dims; NULL if the input is omitted.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_node_get_input_port(const struct cameo_node *node,
                                              size_t index,
                                              const struct cameo_port **out);

/**
 * Gets the value of an input that is a small constant, such as a shape; NULL for any other input.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_node_get_constant_input(const struct cameo_node *node,
                                                  size_t index,
                                                  const struct cameo_tensor **out);

/**
 * Gets the number of the node's outputs, not counting omitted ones at the end.
 */
struct cameo_error *cameo_node_get_output_count(const struct cameo_node *node, size_t *out);

/**
 * Gets an attribute as a tensor; NULL if the node lacks it. An integer, a float or a string becomes an
 * int64, float32 or string scalar, and a list becomes a 1-D tensor.
 */
struct cameo_error *cameo_node_get_attribute(const struct cameo_node *node,
                                             const char *name,
                                             const struct cameo_tensor **out);

/**
 * Registers a custom operator on tensors, which overrides any built-in operator with the same domain and
 * name. Use "" for the standard domain. The operator's nodes are never constant-folded or merged.
 *
 * If `release` is not NULL, it is called once with `context`, by the call that deletes the last of this
 * builder and the tables, builders and models that use the operator. It is not called if this call fails.
 *
 * Errors: ALREADY_EXISTS.
 */
struct cameo_error *cameo_profile_table_builder_add_operator(struct cameo_profile_table_builder *builder,
                                                             const char *domain,
                                                             const char *op_type,
                                                             cameo_infer_callback infer,
                                                             cameo_run_callback run,
                                                             cameo_release_callback release,
                                                             void *context);

/**
 * Sets an output's element type. This is required for every output.
 *
 * Errors: OUT_OF_RANGE; INVALID_ARGUMENT for an unknown type.
 */
struct cameo_error *cameo_inference_set_dtype(struct cameo_inference *inference,
                                              size_t output,
                                              cameo_dtype dtype);

/**
 * Sets an output's dims. A dim of -1 is dynamic. Without this call the output's rank is unknown.
 *
 * Errors: OUT_OF_RANGE; INVALID_ARGUMENT for a dim under -1.
 */
struct cameo_error *cameo_inference_set_dims(struct cameo_inference *inference,
                                             size_t output,
                                             const int64_t *dims,
                                             size_t rank);

/**
 * Copies a port's type and dims to an output, as far as they are known.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_inference_set_like(struct cameo_inference *inference,
                                             size_t output,
                                             const struct cameo_port *port);

/**
 * Gets an input, in row-major order; NULL if it is omitted. The tensor may be a view of the caller's memory.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_call_get_input(const struct cameo_call *call,
                                         size_t index,
                                         const struct cameo_tensor **out);

/**
 * Allocates a zero-filled output, and gets its address and size in bytes. The callback must write the
 * elements there, in row-major order, before it returns.
 *
 * Errors: OUT_OF_RANGE; ALREADY_EXISTS; INVALID_ARGUMENT for strings, or for dims that are not as
 * they were inferred; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_call_allocate_output(struct cameo_call *call,
                                               size_t output,
                                               const int64_t *dims,
                                               size_t rank,
                                               void **data,
                                               size_t *size);

/**
 * Sets an output to a tensor, which is copied only if it is a view. The caller still owns the handle.
 *
 * Errors: OUT_OF_RANGE; ALREADY_EXISTS; INVALID_ARGUMENT if its type or dims are not as they were
 * inferred; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_call_set_output(struct cameo_call *call,
                                          size_t output,
                                          const struct cameo_tensor *tensor);

/**
 * Checks for cancellation. A long-running callback can stop early by returning the error from this call.
 *
 * Errors: CANCELLED once the run has been cancelled or has passed its timeout.
 */
struct cameo_error *cameo_call_check_interruption(const struct cameo_call *call);

/**
 * Creates a builder with the default options and no buffers.
 */
struct cameo_error *cameo_make_model_builder(const struct cameo_profile_table *table,
                                             struct cameo_model_builder **out);

/**
 * Sets an option:
 *
 * - "threads": "0" (the default) uses every processor that the process may; "1" uses only the calling thread
 * - "backend": "cpu" (the default), "tract" as an independent reference, or "cuda" for an NVIDIA GPU
 *   (experimental)
 * - "device": the GPU's index, "0" by default; see docs/gpu.md
 * - "precision": "f32" (the default); or "bf16" or "int8", to let large GEMMs round their operands where that
 *   is faster
 * - "memory_limit": bytes for a model and all its clones, such as "512M"; with "0" (the default), the only
 *   limit is the memory available to the process
 * - "optimize": "true" (the default), or "false" to run each node as written in the model
 *
 * Errors: INVALID_ARGUMENT for an unknown key or value.
 */
struct cameo_error *cameo_model_builder_set_option(struct cameo_model_builder *builder,
                                                   const char *key,
                                                   const char *value);

/**
 * Makes runs read an input from, or write an output to, the caller's memory, in row-major order. Each model
 * built from this builder borrows the memory until the model is deleted, and accesses it only during a run
 * or when cameo_model_get_output copies it.
 *
 * Errors: NOT_FOUND; ALREADY_EXISTS, also for a state; INVALID_ARGUMENT unless the variable's dims are fixed,
 * `size` is exact and `data` is aligned for the elements, or if an output would overlap another buffer.
 */
struct cameo_error *cameo_model_builder_attach_external_buffer(struct cameo_model_builder *builder,
                                                               const char *name,
                                                               void *data,
                                                               size_t size);

/**
 * Adds a state, such as a KV cache: after each successful run, `output` becomes the next run's `input`,
 * without a copy. The state has the input's name. It starts as `initial`, which is copied if it is a view;
 * the caller still owns that handle. NULL means zeros, and requires an input with fixed dims.
 *
 * The input is still listed among the model's ports, but need not be set. Setting it replaces the state,
 * with a copy if the tensor is a view. A run fails if its output does not fit the input.
 *
 * Errors: NOT_FOUND, also for an input that no output needs; ALREADY_EXISTS; INVALID_ARGUMENT unless
 * both are tensors and the output and `initial` fit the input; FAILED_PRECONDITION if the input has
 * an attached buffer; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_model_builder_add_state(struct cameo_model_builder *builder,
                                                  const char *input,
                                                  const char *output,
                                                  const struct cameo_tensor *initial);

/**
 * Frees a model builder.
 */
void cameo_delete_model_builder(struct cameo_model_builder *builder);

/**
 * Sends the log messages of models built after this call to `log`. Without a callback they are dropped.
 * Errors are returned, not logged.
 *
 * If `release` is not NULL, it is called once with `context`, when neither this builder nor any model uses
 * the callback any more. It is not called if this call fails.
 */
struct cameo_error *cameo_model_builder_set_log_callback(struct cameo_model_builder *builder,
                                                         cameo_log_callback log,
                                                         cameo_release_callback release,
                                                         void *context);

/**
 * Creates options with no timeout.
 */
struct cameo_error *cameo_make_run_options(struct cameo_run_options **out);

/**
 * Sets the timeout of each call that uses these options, measured from the call's start. 0 removes it.
 */
struct cameo_error *cameo_run_options_set_timeout(struct cameo_run_options *options, uint64_t microseconds);

/**
 * Has each call that uses these options ask `should_abort` about every 50 ms, on the calling thread. If it
 * returns true, that call fails with CANCELLED. This suits hosts that must poll for signals.
 *
 * If `release` is not NULL, it is called once with `context`, when the callback is replaced or the options
 * are deleted. It is not called if this call fails.
 */
struct cameo_error *cameo_run_options_set_abort_callback(struct cameo_run_options *options,
                                                         cameo_abort_callback should_abort,
                                                         cameo_release_callback release,
                                                         void *context);

/**
 * Makes every call that uses these options, now or later, fail with CANCELLED. Safe to call from any thread.
 */
struct cameo_error *cameo_run_options_cancel(const struct cameo_run_options *options);

/**
 * Frees run options. No call may still be using them.
 */
void cameo_delete_run_options(struct cameo_run_options *options);

/**
 * Builds a model: optimizes the graph, and reads and packs the weights.
 *
 * Errors: INVALID_ARGUMENT if the builder's table came from other data; DATA_LOSS if a file has
 * changed since; RESOURCE_EXHAUSTED; UNAVAILABLE as for cameo_check_backend, or for a wrong "device";
 * UNIMPLEMENTED if the backend cannot run the model.
 */
struct cameo_error *cameo_build_model(const struct cameo_model_builder *builder,
                                      const struct cameo_model_data *data,
                                      struct cameo_model **out);

/**
 * Like cameo_build_model, with cancellation and a timeout from `options`, which may be NULL.
 *
 * Errors: also CANCELLED; DEADLINE_EXCEEDED.
 */
struct cameo_error *cameo_build_model_with_options(const struct cameo_model_builder *builder,
                                                   const struct cameo_model_data *data,
                                                   const struct cameo_run_options *options,
                                                   struct cameo_model **out);

/**
 * Builds a model from an ONNX file in one call, with its declared inputs and outputs and the
 * default options.
 *
 * Errors: those of cameo_make_model_data_from_onnx, cameo_build_profile_table and cameo_build_model.
 */
struct cameo_error *cameo_make_model_from_onnx(const char *path, struct cameo_model **out);

/**
 * Creates a clone for use on another thread. The clone shares the options, weights and thread pool, but has
 * no buffers, inputs or outputs. It has its own states, which start from their initial values.
 */
struct cameo_error *cameo_model_clone(const struct cameo_model *model, struct cameo_model **out);

/**
 * Gets the number of inputs that a run needs.
 */
struct cameo_error *cameo_model_get_input_count(const struct cameo_model *model, size_t *out);

/**
 * Gets the port of the input at `index`.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_get_input_port(const struct cameo_model *model,
                                               size_t index,
                                               const struct cameo_port **out);

/**
 * Gets the number of outputs that a run produces.
 */
struct cameo_error *cameo_model_get_output_count(const struct cameo_model *model, size_t *out);

/**
 * Gets the port of the output at `index`.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_get_output_port(const struct cameo_model *model,
                                                size_t index,
                                                const struct cameo_port **out);

/**
 * Sets an input, which stays set until it is replaced or the model is reset. Nothing is copied: the model
 * takes a reference, and the caller must still delete the handle. An input that no output needs is checked
 * and then ignored.
 *
 * Errors: NOT_FOUND; INVALID_ARGUMENT if the type or dims do not fit; FAILED_PRECONDITION if the
 * input has an attached buffer.
 */
struct cameo_error *cameo_model_set_input(struct cameo_model *model,
                                          const char *name,
                                          const struct cameo_tensor *tensor);

/**
 * Like cameo_model_set_input, for an input that may be a sequence, a map or an empty optional.
 */
struct cameo_error *cameo_model_set_input_value(struct cameo_model *model,
                                                const char *name,
                                                const struct cameo_value *value);

/**
 * Makes later runs write an output into a writable view, in any layout. The model takes a reference to the
 * view. A run fails if the result's dims differ from the view's. A float32 `present` of GroupQueryAttention
 * may be bound to the very view that is its `past`, which is then updated in place.
 *
 * Errors: NOT_FOUND; INVALID_ARGUMENT if the tensor is not a writable view, does not fit, or
 * overlaps itself or another input or output; FAILED_PRECONDITION if the output has an attached buffer.
 */
struct cameo_error *cameo_model_bind_output(struct cameo_model *model,
                                            const char *name,
                                            const struct cameo_tensor *view);

/**
 * Releases the view that is bound to an output, if any, and the result in it.
 *
 * Errors: NOT_FOUND; FAILED_PRECONDITION if the output has an attached buffer.
 */
struct cameo_error *cameo_model_unbind_output(struct cameo_model *model, const char *name);

/**
 * Computes the outputs. `options` may be NULL. After a failure the model stays usable but has no outputs,
 * its states are unchanged, and the contents of attached and bound outputs are unspecified.
 *
 * Errors: FAILED_PRECONDITION if an input is not set; INVALID_ARGUMENT or OUT_OF_RANGE if the
 * inputs do not suit a node, or overlap an output; CANCELLED; DEADLINE_EXCEEDED; RESOURCE_EXHAUSTED;
 * those of custom operators.
 */
struct cameo_error *cameo_model_run(struct cameo_model *model, const struct cameo_run_options *options);

/**
 * Gets an output of the last run. The caller owns the tensor, and neither later runs nor deleting the model
 * change it. Nothing is copied, unless the output is attached or bound.
 *
 * Errors: NOT_FOUND; FAILED_PRECONDITION if there has been no run, or the last one failed;
 * INVALID_ARGUMENT if the output is not a tensor.
 */
struct cameo_error *cameo_model_get_output(struct cameo_model *model,
                                           const char *name,
                                           struct cameo_tensor **out);

/**
 * Like cameo_model_get_output, for a result that the caller wants to modify in place. The output is removed
 * from the model, and returned as a writable view that owns its elements; `data` receives their address. The
 * elements are copied only if something else shares them, such as a constant or another output.
 *
 * Errors: also INVALID_ARGUMENT for strings; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_model_take_output(struct cameo_model *model,
                                            const char *name,
                                            struct cameo_tensor **out,
                                            void **data);

/**
 * Like cameo_model_get_output, for an output that may be a sequence, a map or an empty optional.
 *
 * Errors: NOT_FOUND; FAILED_PRECONDITION if there has been no run, or the last one failed.
 */
struct cameo_error *cameo_model_get_output_value(struct cameo_model *model,
                                                 const char *name,
                                                 struct cameo_value **out);

/**
 * Gets a state's value. The caller owns the tensor, which is not copied and never changes. Pass it to
 * cameo_model_set_input to restore the state, or to transfer it to a clone.
 *
 * Errors: NOT_FOUND.
 */
struct cameo_error *cameo_model_get_state(const struct cameo_model *model,
                                          const char *name,
                                          struct cameo_tensor **out);

/**
 * Keeps only the first `length` entries along an axis of a state, or of every state if `name` is
 * NULL. A negative axis counts from the end. After a failure no state has changed.
 *
 * Errors: NOT_FOUND; OUT_OF_RANGE if a state is shorter; INVALID_ARGUMENT if it lacks the axis, or
 * its input has a fixed size there; UNIMPLEMENTED for packed elements; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_model_truncate_state(struct cameo_model *model,
                                               const char *name,
                                               int64_t axis,
                                               size_t length);

/**
 * Resets every state to its initial value. Other inputs and the outputs are unchanged.
 */
struct cameo_error *cameo_model_reset_state(struct cameo_model *model);

/**
 * Releases the model's inputs, bound views and outputs, and resets its states. Attached buffers stay
 * attached. Working memory is kept, so this is suitable after every run.
 */
struct cameo_error *cameo_model_clear(struct cameo_model *model);

/**
 * Like cameo_model_clear, and also returns the working memory to the system, unless it is under 4 MiB.
 */
struct cameo_error *cameo_model_reset(struct cameo_model *model);

/**
 * Frees a model. The weights and the thread pool are freed with the last clone.
 */
void cameo_delete_model(struct cameo_model *model);

/**
 * Like cameo_model_run, and also times each step.
 *
 * Errors: those of cameo_model_run; UNIMPLEMENTED if the backend has no steps to time.
 */
struct cameo_error *cameo_model_run_timed(struct cameo_model *model,
                                          const struct cameo_run_options *options,
                                          struct cameo_timeline **out);

/**
 * Gets the number of steps in the timeline.
 */
struct cameo_error *cameo_timeline_get_step_count(const struct cameo_timeline *timeline, size_t *out);

/**
 * Gets the name and operator type of the model's node that a step came from, and the kind of step that ran
 * for it. Kinds may change between versions.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_timeline_get_step_names(const struct cameo_timeline *timeline,
                                                  size_t index,
                                                  const char **node,
                                                  const char **op_type,
                                                  const char **kind);

/**
 * Gets a step's time; the multiplications and additions in its matmuls and convolutions, counted for the
 * naive algorithm; and the total size of its inputs and outputs.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_timeline_get_step_cost(const struct cameo_timeline *timeline,
                                                 size_t index,
                                                 uint64_t *nanoseconds,
                                                 uint64_t *operations,
                                                 uint64_t *bytes);

/**
 * Gets the timeline as JSON in Chrome's trace format, which Perfetto opens.
 */
struct cameo_error *cameo_timeline_get_chrome_trace(const struct cameo_timeline *timeline, const char **out);

/**
 * Frees a timeline.
 */
void cameo_delete_timeline(struct cameo_timeline *timeline);

/**
 * Creates a converter to tensors of `width` by `height` pixels, with the default options. `dtype` is
 * float32, float16, bfloat16 or float64; or uint8 or int32, which hold the raw pixel values.
 *
 * Errors: INVALID_ARGUMENT for another type or a side of 0; RESOURCE_EXHAUSTED for a size over the limits.
 */
struct cameo_error *cameo_make_pixel_converter(cameo_dtype dtype,
                                               size_t width,
                                               size_t height,
                                               struct cameo_pixel_converter **out);

/**
 * Sets an option. The first value listed for each is its default:
 *
 * - "channels": the tensor's channels, "rgb", "bgr" or "grey", whatever the picture's format
 * - "layout": "nchw" or "nhwc"
 * - "fit": "stretch"; or "crop" or "letterbox", which keep the aspect ratio
 * - "shorter_side": the size that "crop" resizes the picture's shorter side to; "0" just covers the tensor
 * - "align": "centre", "centre_even" (which rounds half the excess to even, as torchvision does) or "top_left"
 * - "pad": the padding's pixel value, from 0 to 255; by default 114 for a letterbox, and 0 for a crop
 * - "filter": Pillow's "bilinear", "bicubic" or "lanczos"; or "bilinear_aliased", which matches OpenCV
 * - "white": the float that a pixel value of 255 maps to, "1" or "255"
 *
 * Errors: INVALID_ARGUMENT for an unknown key or value.
 */
struct cameo_error *cameo_pixel_converter_set_option(struct cameo_pixel_converter *converter,
                                                     const char *key,
                                                     const char *value);

/**
 * Normalizes each element to (pixel / 255 * white - mean) / deviation. `count` is 1 to use one value for all
 * channels, or 3 for one value per channel, in the tensor's channel order.
 *
 * Errors: INVALID_ARGUMENT for another count, a value that is not finite, a deviation that is not
 * above zero, or a converter to integers.
 */
struct cameo_error *cameo_pixel_converter_set_normalization(struct cameo_pixel_converter *converter,
                                                            const float *means,
                                                            const float *deviations,
                                                            size_t count);

/**
 * Converts the picture in the `size` bytes at `pixels` to a tensor with a batch size of 1. Rows are stored
 * top to bottom, `stride` bytes apart; the last row needs no padding.
 *
 * Errors: INVALID_ARGUMENT for an unknown format, a side of 0, a stride or `size` that is too small, or
 * options that contradict each other; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_pixel_converter_convert(const struct cameo_pixel_converter *converter,
                                                  cameo_pixel_format format,
                                                  size_t width,
                                                  size_t height,
                                                  size_t stride,
                                                  const void *pixels,
                                                  size_t size,
                                                  struct cameo_tensor **out);

/**
 * Like cameo_pixel_converter_convert, but writes the tensor's bytes to `buffer`, such as an attached buffer
 * or one picture's slice of a batch. On failure the buffer is unchanged.
 *
 * Errors: also INVALID_ARGUMENT unless `buffer_size` is exact, or if `buffer` overlaps `pixels`.
 */
struct cameo_error *cameo_pixel_converter_convert_into(const struct cameo_pixel_converter *converter,
                                                       cameo_pixel_format format,
                                                       size_t width,
                                                       size_t height,
                                                       size_t stride,
                                                       const void *pixels,
                                                       size_t size,
                                                       void *buffer,
                                                       size_t buffer_size);

/**
 * Gets the mapping from tensor coordinates back to a picture of `width` by `height` pixels: the tensor's
 * point (x, y) is the picture's (x * scale_x + offset_x, y * scale_y + offset_y). In both, the origin is the
 * top left corner of the first pixel.
 *
 * Errors: those of cameo_pixel_converter_convert for the size and the options.
 */
struct cameo_error *cameo_pixel_converter_get_mapping(const struct cameo_pixel_converter *converter,
                                                      size_t width,
                                                      size_t height,
                                                      double *scale_x,
                                                      double *scale_y,
                                                      double *offset_x,
                                                      double *offset_y);

/**
 * Frees a pixel converter.
 */
void cameo_delete_pixel_converter(struct cameo_pixel_converter *converter);

/**
 * Reads a Hugging Face tokenizer.json or a SentencePiece .model. The format is detected from the contents.
 *
 * Errors: NOT_FOUND; PERMISSION_DENIED; UNAVAILABLE; INVALID_ARGUMENT for a damaged or foreign file;
 * UNIMPLEMENTED for one with a step that Cameo lacks; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_make_tokenizer_from_file(const char *path, struct cameo_tokenizer **out);

/**
 * Like cameo_make_tokenizer_from_file, from the `size` bytes of such a file.
 */
struct cameo_error *cameo_make_tokenizer_from_bytes(const void *bytes,
                                                    size_t size,
                                                    struct cameo_tokenizer **out);

/**
 * Creates a tokenizer that shares this one's vocabulary and has a copy of its options. This is cheap.
 */
struct cameo_error *cameo_tokenizer_clone(const struct cameo_tokenizer *tokenizer,
                                          struct cameo_tokenizer **out);

/**
 * Sets an option. The first value listed for each is its default, unless a tokenizer.json sets its own
 * truncation or padding.
 *
 * - "add_special_tokens": "true" or "false"; whether to add the tokens that a tokenizer.json puts around a text
 * - "first_token", "last_token": "" or a token to add at that end of each row, such as "<s>"
 * - "literal_special_tokens": "false", or "true" to treat any added token in a text, such as "[SEP]", as
 *   plain text
 * - "max_length": "0" for no limit, or the maximum number of tokens in a row, including special tokens
 * - "truncation": "longest_first", "only_first" or "only_second"; which text of a pair is truncated
 * - "truncation_side", "padding_side": "right" or "left"
 * - "pad_to", "pad_to_multiple_of": "0" or a length; rows are always padded to at least the longest row
 * - "pad_token": a token; by default "[PAD]" or "<pad>" if the vocabulary has one, or else the token of id 0
 * - "skip_special_tokens": "true" or "false"; applies to decoding
 *
 * Errors: INVALID_ARGUMENT for an unknown key or value.
 */
struct cameo_error *cameo_tokenizer_set_option(struct cameo_tokenizer *tokenizer,
                                               const char *key,
                                               const char *value);

/**
 * Gets the size of the vocabulary: one more than the largest id.
 */
struct cameo_error *cameo_tokenizer_get_piece_count(const struct cameo_tokenizer *tokenizer, size_t *out);

/**
 * Gets the token for an id, as it appears in the vocabulary, such as "##ing".
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_tokenizer_get_piece(const struct cameo_tokenizer *tokenizer,
                                              int64_t id,
                                              const char **piece,
                                              size_t *length);

/**
 * Gets the id of the token in the `length` bytes at `piece`.
 *
 * Errors: NOT_FOUND.
 */
struct cameo_error *cameo_tokenizer_get_id(const struct cameo_tokenizer *tokenizer,
                                           const char *piece,
                                           size_t length,
                                           int64_t *out);

/**
 * Frees a tokenizer.
 */
void cameo_delete_tokenizer(struct cameo_tokenizer *tokenizer);

/**
 * Encodes the `length` bytes at `text` as one row. A NUL is ordinary text, and each invalid UTF-8 byte
 * becomes U+FFFD.
 *
 * Errors: INVALID_ARGUMENT if truncation cannot meet "max_length", or if the text needs an unknown
 * token and the vocabulary has none; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_tokenizer_encode(const struct cameo_tokenizer *tokenizer,
                                           const char *text,
                                           size_t length,
                                           struct cameo_encoding **out);

/**
 * Encodes `count` rows on the calling thread. If `seconds` is not NULL, each row is a pair of texts, such as
 * a question and a passage. If a lengths array is NULL, its texts are NUL-terminated.
 *
 * Errors: as cameo_tokenizer_encode.
 */
struct cameo_error *cameo_tokenizer_encode_batch(const struct cameo_tokenizer *tokenizer,
                                                 const char *const *texts,
                                                 const size_t *lengths,
                                                 const char *const *seconds,
                                                 const size_t *second_lengths,
                                                 size_t count,
                                                 struct cameo_encoding **out);

/**
 * Creates one of the encoding's tensors, which are int64 with dims [rows, length]:
 *
 * - "input_ids"
 * - "attention_mask": 1 for a token, and 0 for padding
 * - "token_type_ids": as the tokenizer's file defines them
 * - "sequence_ids": 0 or 1 for a token of the first or second text, and -1 for any other token
 * - "offsets", with dims [rows, length, 2]: each token's start and end in its text, in bytes; 0 and 0 for
 *   a token that comes from neither text
 *
 * Errors: NOT_FOUND; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_encoding_get_tensor(const struct cameo_encoding *encoding,
                                              const char *name,
                                              struct cameo_tensor **out);

/**
 * Gets the number of tokens that "max_length" truncated from each of the `rows` rows. For a pair, the count
 * covers both texts. The array is valid as long as the encoding.
 */
struct cameo_error *cameo_encoding_get_truncated_counts(const struct cameo_encoding *encoding,
                                                        const size_t **counts,
                                                        size_t *rows);

/**
 * Sets whichever of these inputs the model has: "input_ids", "attention_mask" (or "input_mask") and
 * "token_type_ids" (or "segment_ids"). They are converted to int32 if the model takes that. After a failure,
 * some of them may have been set.
 *
 * Errors: NOT_FOUND without "input_ids"; those of cameo_model_set_input.
 */
struct cameo_error *cameo_model_set_encoding(struct cameo_model *model,
                                             const struct cameo_encoding *encoding);

/**
 * Frees an encoding.
 */
void cameo_delete_encoding(struct cameo_encoding *encoding);

/**
 * Decodes ids to a tensor of one string, which cameo_tensor_get_string reads. The text is always valid
 * UTF-8, with U+FFFD for invalid bytes. Ids beyond the vocabulary are skipped.
 *
 * Errors: OUT_OF_RANGE for a negative id; UNIMPLEMENTED if the file's decoder has a step that Cameo lacks.
 */
struct cameo_error *cameo_tokenizer_decode(const struct cameo_tokenizer *tokenizer,
                                           const int64_t *ids,
                                           size_t count,
                                           struct cameo_tensor **out);

/**
 * Creates a streaming decoder with the tokenizer's current options.
 *
 * Errors: UNIMPLEMENTED, as cameo_tokenizer_decode.
 */
struct cameo_error *cameo_make_decoder(const struct cameo_tokenizer *tokenizer, struct cameo_decoder **out);

/**
 * Adds ids, and gets the text that they complete. The text may be empty, never ends in the middle of a
 * character, and is valid until the decoder is next used.
 *
 * Errors: OUT_OF_RANGE for a negative id, and then none is taken.
 */
struct cameo_error *cameo_decoder_push(struct cameo_decoder *decoder,
                                       const int64_t *ids,
                                       size_t count,
                                       const char **text,
                                       size_t *length);

/**
 * Ends the stream, and gets the remaining text: U+FFFD if a character is incomplete. The text is valid until
 * the decoder is next used, which starts a new stream.
 */
struct cameo_error *cameo_decoder_finish(struct cameo_decoder *decoder, const char **text, size_t *length);

/**
 * Frees a decoder.
 */
void cameo_delete_decoder(struct cameo_decoder *decoder);

/**
 * Pools floats with dims [rows, length, width] into a float32 tensor with dims [rows, width]. The mask may
 * be NULL; otherwise it has dims [rows, length], with zeros for the tokens to ignore. A row with no tokens
 * gives zeros.
 *
 * Errors: INVALID_ARGUMENT for other types or dims; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_tensor_pool(const struct cameo_tensor *tensor,
                                      const struct cameo_tensor *mask,
                                      cameo_pooling pooling,
                                      struct cameo_tensor **out);

/**
 * Creates a float32 copy of a float tensor, with each vector along the last axis scaled to an L2 norm of 1.
 * Zero vectors stay zero.
 *
 * Errors: INVALID_ARGUMENT for another type, or a scalar; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_tensor_normalize(const struct cameo_tensor *tensor, struct cameo_tensor **out);

/**
 * Creates a builder with the default options.
 */
struct cameo_error *cameo_make_generator_builder(struct cameo_generator_builder **out);

/**
 * Sets an option:
 *
 * - "threads", "precision", "memory_limit", "optimize": as for cameo_model_builder_set_option
 * - "context_length": the most tokens of a prompt and its answer; "0" (the default) for the folder's
 * - "cache_type": "model" (the default), "f32" or "f16"; the type of the KV cache
 * - "cache_limit": bytes for the KV cache, such as "512M"; with "0" (the default), it is part of "memory_limit"
 * - "chat_template": a Jinja template, in place of the folder's
 *
 * Errors: INVALID_ARGUMENT for an unknown key or value.
 */
struct cameo_error *cameo_generator_builder_set_option(struct cameo_generator_builder *builder,
                                                       const char *key,
                                                       const char *value);

/**
 * Frees a builder.
 */
void cameo_delete_generator_builder(struct cameo_generator_builder *builder);

/**
 * Loads the model in a folder, as ONNX Runtime GenAI's builder, Optimum or transformers.js publish it. `path` may
 * also be one of its ONNX files. `builder` may be NULL, for the default options, and so may `run_options`.
 *
 * Errors: NOT_FOUND and INVALID_ARGUMENT name the file or key that is missing or damaged; UNIMPLEMENTED for a
 * model that is not a decoder; those of cameo_build_model_with_options.
 */
struct cameo_error *cameo_make_generator(const char *path,
                                         const struct cameo_generator_builder *builder,
                                         const struct cameo_run_options *run_options,
                                         struct cameo_generator **out);

/**
 * Gets the most tokens of a prompt and its answer together.
 */
struct cameo_error *cameo_generator_get_context_length(const struct cameo_generator *generator, size_t *out);

/**
 * Gets the ids that a request starts from, as a list of int64.
 *
 * Errors: NOT_FOUND if there are messages and no chat template; INVALID_ARGUMENT if the template is damaged or
 * refuses them; RESOURCE_EXHAUSTED if it takes too long.
 */
struct cameo_error *cameo_generator_encode(const struct cameo_generator *generator,
                                           const struct cameo_request *request,
                                           struct cameo_tensor **out);

/**
 * Frees a generator. Its generations stay valid.
 */
void cameo_delete_generator(struct cameo_generator *generator);

/**
 * Creates a request with an empty prompt, and the settings in the generator's folder as its options.
 */
struct cameo_error *cameo_make_request(const struct cameo_generator *generator, struct cameo_request **out);

/**
 * Makes the prompt the `length` bytes at `text`, for the model to continue.
 */
struct cameo_error *cameo_request_set_text(struct cameo_request *request, const char *text, size_t length);

/**
 * Makes the prompt these tokens, and no others.
 */
struct cameo_error *cameo_request_set_ids(struct cameo_request *request, const int64_t *ids, size_t count);

/**
 * Appends a message to the conversation, with the `length` bytes at `content`. A prompt of another kind is
 * replaced. The role is usually "system", "user" or "assistant".
 *
 * Errors: INVALID_ARGUMENT for text that is not UTF-8.
 */
struct cameo_error *cameo_request_add_message(struct cameo_request *request,
                                              const char *role,
                                              const char *content,
                                              size_t length);

/**
 * Makes the prompt a conversation: a JSON list of objects, each with a "role" and whatever else the chat
 * template reads, such as "content" or "tool_calls".
 *
 * Errors: INVALID_ARGUMENT.
 */
struct cameo_error *cameo_request_set_messages(struct cameo_request *request, const char *json);

/**
 * Sets an option; docs/generation.md describes them.
 *
 * - "max_tokens", "timeout" (seconds), "ignore_eos"; "stop" and "stop_token", which add to a list
 * - "temperature" (0 is greedy), "top_k", "top_p", "min_p", "repetition_penalty", "seed"; "logit_bias", which
 *   adds "ID=NUMBER" to a list
 * - "json_schema", "regex", "grammar": what the output must fit
 * - "tools" and "template_variables" (JSON), "add_generation_prompt": for the chat template
 * - "literal_special_tokens", "logprobs", "draft_tokens"
 *
 * Errors: INVALID_ARGUMENT for an unknown key or value.
 */
struct cameo_error *cameo_request_set_option(struct cameo_request *request,
                                             const char *key,
                                             const char *value);

/**
 * Frees a request. Generations that were started from it stay valid.
 */
void cameo_delete_request(struct cameo_request *request);

/**
 * Starts a request.
 *
 * Errors: OUT_OF_RANGE for a prompt that leaves no room in the context, or an id that the model lacks;
 * INVALID_ARGUMENT for a schema or a grammar that cannot be used; those of cameo_generator_encode.
 */
struct cameo_error *cameo_generate(const struct cameo_generator *generator,
                                   const struct cameo_request *request,
                                   struct cameo_generation **out);

/**
 * Moves to the next token, and gets its id; -1 after the last. The call may also compute tokens of other
 * requests. Any error ends the generation, and only this one. `run_options` may be NULL.
 *
 * Errors: CANCELLED; DEADLINE_EXCEEDED; RESOURCE_EXHAUSTED if the KV cache cannot hold this request even alone.
 */
struct cameo_error *cameo_generation_next(struct cameo_generation *generation,
                                          const struct cameo_run_options *run_options,
                                          int64_t *id);

/**
 * Gets the text that the latest token completes. It may be empty, is whole UTF-8 characters followed by a NUL,
 * and is valid until the next token.
 *
 * Errors: FAILED_PRECONDITION before the first token.
 */
struct cameo_error *cameo_generation_get_text(const struct cameo_generation *generation,
                                              const char **text,
                                              size_t *length);

/**
 * Gets the logarithm of the probability that the model gave the latest token; NaN without the option "logprobs".
 *
 * Errors: FAILED_PRECONDITION before the first token.
 */
struct cameo_error *cameo_generation_get_logprob(const struct cameo_generation *generation,
                                                 float *out);

/**
 * Gets why the latest token is the last, or CAMEO_FINISH_NONE.
 */
struct cameo_error *cameo_generation_get_finish_reason(const struct cameo_generation *generation,
                                                       cameo_finish_reason *out);

/**
 * Gets the number of tokens in the prompt.
 */
struct cameo_error *cameo_generation_get_prompt_length(const struct cameo_generation *generation,
                                                       size_t *out);

/**
 * Frees a generation, and abandons its request if that has not ended.
 */
void cameo_delete_generation(struct cameo_generation *generation);

/**
 * Gets float32 vectors of [texts, width], or scores of [texts]. The tensor may outlive the results.
 */
struct cameo_error *cameo_text_results_get_values(const struct cameo_text_results *results,
                                                  struct cameo_tensor **out);

/**
 * Gets the number of tokens in each whole text, with its prompt or query and its special tokens.
 */
struct cameo_error *cameo_text_results_get_token_counts(const struct cameo_text_results *results,
                                                        const size_t **counts,
                                                        size_t *count);

/**
 * Gets how many tokens were cut from each text, because it is longer than the model takes.
 */
struct cameo_error *cameo_text_results_get_truncated_counts(const struct cameo_text_results *results,
                                                            const size_t **counts,
                                                            size_t *count);

/**
 * Frees results.
 */
void cameo_delete_text_results(struct cameo_text_results *results);

/**
 * Creates a builder with the default options.
 */
struct cameo_error *cameo_make_embedder_builder(struct cameo_embedder_builder **out);

/**
 * Sets an option. The folder's files give the defaults.
 *
 * - "threads", "precision", "memory_limit", "optimize": as for cameo_model_builder_set_option
 * - "pooling": "mean", "cls", "lasttoken", "max", "weightedmean" or "mean_sqrt_len_tokens"
 * - "normalize": "true" or "false"; whether each vector gets a length of 1
 * - "query_prompt", "document_prompt": what is put before each text under those prompt names
 * - "max_length": the most tokens that the model sees at once
 * - "overflow": "truncate" (the default), "error" or "windows"; what becomes of a longer text
 *
 * Errors: INVALID_ARGUMENT for an unknown key or value.
 */
struct cameo_error *cameo_embedder_builder_set_option(struct cameo_embedder_builder *builder,
                                                      const char *key,
                                                      const char *value);

/**
 * Frees a builder.
 */
void cameo_delete_embedder_builder(struct cameo_embedder_builder *builder);

/**
 * Loads the model in a folder, as sentence-transformers, Optimum or transformers.js publish it. `path` may also be
 * one of its ONNX files. `builder` may be NULL, for the default options, and so may `run_options`.
 *
 * Errors: NOT_FOUND and INVALID_ARGUMENT name the file, key or option that is missing or damaged; UNIMPLEMENTED
 * for a model of another kind; those of cameo_build_model_with_options.
 */
struct cameo_error *cameo_make_embedder(const char *path,
                                        const struct cameo_embedder_builder *builder,
                                        const struct cameo_run_options *run_options,
                                        struct cameo_embedder **out);

/**
 * Gets the most tokens that the model sees at once.
 */
struct cameo_error *cameo_embedder_get_max_length(const struct cameo_embedder *embedder, size_t *out);

/**
 * Gets the length of a vector.
 */
struct cameo_error *cameo_embedder_get_width(const struct cameo_embedder *embedder, size_t *out);

/**
 * Embeds any number of texts. If `lengths` is NULL, each ends in a NUL. `prompt_name` is "query", "document", one
 * of the folder's, or NULL for its default. `run_options` may be NULL.
 *
 * Errors: INVALID_ARGUMENT for an unknown prompt; OUT_OF_RANGE for a text that is too long, if "overflow" is
 * "error"; CANCELLED; DEADLINE_EXCEEDED; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_embed(const struct cameo_embedder *embedder,
                                const char *const *texts,
                                const size_t *lengths,
                                size_t count,
                                const char *prompt_name,
                                const struct cameo_run_options *run_options,
                                struct cameo_text_results **out);

/**
 * Frees an embedder.
 */
void cameo_delete_embedder(struct cameo_embedder *embedder);

/**
 * Creates a builder with the default options.
 */
struct cameo_error *cameo_make_reranker_builder(struct cameo_reranker_builder **out);

/**
 * Sets an option. The folder's files give the defaults.
 *
 * - "threads", "precision", "memory_limit", "optimize", "max_length", "overflow": as for an embedder
 * - "activation": "sigmoid" or "identity"; what makes a score of a logit
 *
 * Errors: INVALID_ARGUMENT for an unknown key or value.
 */
struct cameo_error *cameo_reranker_builder_set_option(struct cameo_reranker_builder *builder,
                                                      const char *key,
                                                      const char *value);

/**
 * Frees a builder.
 */
void cameo_delete_reranker_builder(struct cameo_reranker_builder *builder);

/**
 * Loads the model in a folder, as sentence-transformers, Optimum or transformers.js publish it. `path` may also be
 * one of its ONNX files. `builder` may be NULL, for the default options, and so may `run_options`.
 *
 * Errors: NOT_FOUND and INVALID_ARGUMENT name the file, key or option that is missing or damaged; UNIMPLEMENTED
 * for a model of another kind; those of cameo_build_model_with_options.
 */
struct cameo_error *cameo_make_reranker(const char *path,
                                        const struct cameo_reranker_builder *builder,
                                        const struct cameo_run_options *run_options,
                                        struct cameo_reranker **out);

/**
 * Gets the most tokens that the model sees at once.
 */
struct cameo_error *cameo_reranker_get_max_length(const struct cameo_reranker *reranker, size_t *out);

/**
 * Scores how well each passage answers the `query_length` bytes at `query`. Higher is better. If `lengths` is NULL,
 * each passage ends in a NUL. `run_options` may be NULL.
 *
 * Errors: as for cameo_embed.
 */
struct cameo_error *cameo_rerank(const struct cameo_reranker *reranker,
                                 const char *query,
                                 size_t query_length,
                                 const char *const *passages,
                                 const size_t *lengths,
                                 size_t count,
                                 const struct cameo_run_options *run_options,
                                 struct cameo_text_results **out);

/**
 * Frees a reranker.
 */
void cameo_delete_reranker(struct cameo_reranker *reranker);

/**
 * Returns the function table, or NULL if `version` is 0 or newer than the library. Pass CAMEO_API_VERSION.
 * Later versions only append fields. The table is never freed.
 */
const struct cameo_api *cameo_get_api(uint32_t version);

/**
 * Each field is the function of that name with "cameo_" in front.
 */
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

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CAMEO_H */
