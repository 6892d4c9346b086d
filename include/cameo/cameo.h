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

#define CAMEO_VERSION "1.0.0"
#define CAMEO_VERSION_MAJOR 1
#define CAMEO_VERSION_MINOR 0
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
 * The run passed its timeout.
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
 * A file may not be read.
 */
#define CAMEO_PERMISSION_DENIED 7

/**
 * Memory or threads were refused, or a limit was passed.
 */
#define CAMEO_RESOURCE_EXHAUSTED 8

/**
 * The handle is not in a state for this call.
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
 * A pointer to each function, for a host that loads the library at run time.
 */
typedef struct cameo_api cameo_api;

/**
 * One run of a node of a custom operator. It is lent to a callback, with all that it gives, and is not deleted.
 */
typedef struct cameo_call cameo_call;

/**
 * Decodes ids that come a few at a time, as from a language model. What it gives, put together, is
 * what cameo_tokenizer_decode gives for all the ids.
 */
typedef struct cameo_decoder cameo_decoder;

/**
 * The tokens of some texts: a row for each, padded to one length.
 */
typedef struct cameo_encoding cameo_encoding;

/**
 * Why a call failed.
 */
typedef struct cameo_error cameo_error;

/**
 * Takes what a custom operator knows of a node's outputs. It is lent to a callback, and is not deleted.
 */
typedef struct cameo_inference cameo_inference;

/**
 * A model that is ready to run, on one thread at a time. It never touches its file.
 */
typedef struct cameo_model cameo_model;

/**
 * A model's options, and the caller's buffers. It can build any number of models.
 */
typedef struct cameo_model_builder cameo_model_builder;

/**
 * A model's graph and weights. It can be asked about even where Cameo cannot run it.
 */
typedef struct cameo_model_data cameo_model_data;

/**
 * A graph that is being put together, in any order. It copies all that it is given.
 */
typedef struct cameo_model_data_builder cameo_model_data_builder;

/**
 * A node of a custom operator. It is lent to a callback, with all that it gives, and is not deleted.
 */
typedef struct cameo_node cameo_node;

/**
 * How pictures of any size and format become tensors of one type and shape.
 */
typedef struct cameo_pixel_converter cameo_pixel_converter;

/**
 * The description of an input or an output. It belongs to the handle that gave it, and is not deleted.
 */
typedef struct cameo_port cameo_port;

/**
 * The type and dims of each variable that the chosen outputs need.
 */
typedef struct cameo_profile_table cameo_profile_table;

/**
 * Chooses the shapes of a model's inputs, its outputs, and custom operators.
 */
typedef struct cameo_profile_table_builder cameo_profile_table_builder;

/**
 * What can end a run, a load or a build early. Make one for each request, so that a late cancel
 * cannot hit the next.
 */
typedef struct cameo_run_options cameo_run_options;

/**
 * An array of elements of one type. Its memory is counted: a model that has it as an input keeps
 * that alive. One that the library made is row-major, and never changes.
 */
typedef struct cameo_tensor cameo_tensor;

/**
 * Where the time of one run went: a step for each node that is left after optimizing.
 */
typedef struct cameo_timeline cameo_timeline;

/**
 * Turns text into a model's ids, and back.
 */
typedef struct cameo_tokenizer cameo_tokenizer;

/**
 * Anything that an input or an output can be. It never changes, and shares the memory of the
 * tensors that it was made from; their handles stay the caller's.
 */
typedef struct cameo_value cameo_value;

/**
 * The type of a tensor's elements, numbered as in ONNX's TensorProto.DataType.
 *
 * A bool is one byte. Elements of fewer than 8 bits are packed, the first in the lowest bits.
 */
typedef int32_t cameo_dtype;

/**
 * Tells the caller that the library has let go of something of theirs. Any thread may call it.
 */
typedef void (*cameo_release_callback)(void *context);

/**
 * How a value holds its elements.
 */
typedef int32_t cameo_kind;

/**
 * Checks a node, and sets the type of each output and what it knows of their dims. It is called
 * at least once for each node, when a profile table is built.
 *
 * It returns NULL, or an error that becomes the library's: one from cameo_make_error, or from
 * any call that failed. It must not throw or jump out.
 */
typedef struct cameo_error *(*cameo_infer_callback)(void *context,
                                                    const struct cameo_node *node,
                                                    struct cameo_inference *inference);

/**
 * Gives each output of a node once. It is called on the thread that runs the model, so clones
 * may call it at the same time. It returns as cameo_infer_callback does, and must not use the
 * running model.
 */
typedef struct cameo_error *(*cameo_run_callback)(void *context,
                                                  const struct cameo_node *node,
                                                  struct cameo_call *call);

/**
 * How much a message matters: the more, the higher. Later versions may add levels.
 */
typedef int32_t cameo_log_level;

/**
 * Takes one line for people to read, which lives until it returns. It is called on the thread that
 * builds or runs a model, so clones may call it at the same time. It must not throw or jump out.
 */
typedef void (*cameo_log_callback)(void *context, cameo_log_level level, const char *message);

/**
 * The bytes of one pixel, in their order in memory. Alpha is ignored.
 */
typedef int32_t cameo_pixel_format;

/**
 * Which of a text's tokens make its vector. Masked tokens never count.
 */
typedef int32_t cameo_pooling;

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
 * An optional without a value. One with a value is just that value.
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
 * A map from integers or strings to single elements.
 */
#define CAMEO_KIND_MAP 3

/**
 * A sequence of maps of one type.
 */
#define CAMEO_KIND_MAP_SEQUENCE 4

/**
 * What was chosen or done.
 */
#define CAMEO_LOG_INFO 20

/**
 * Something works otherwise than it was asked to.
 */
#define CAMEO_LOG_WARNING 30

#define CAMEO_PIXEL_GREY 1

#define CAMEO_PIXEL_RGB 2

#define CAMEO_PIXEL_BGR 3

#define CAMEO_PIXEL_RGBA 4

#define CAMEO_PIXEL_BGRA 5

/**
 * The mean of all.
 */
#define CAMEO_POOLING_MEAN 0

/**
 * The first, such as "[CLS]".
 */
#define CAMEO_POOLING_FIRST 1

/**
 * The last, for a model that reads only leftwards.
 */
#define CAMEO_POOLING_LAST 2

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Makes an error for a callback to return, with the reason "custom_operator" and a copy of
 * `message`. `code` is any above but INTERNAL; another is taken as INVALID_ARGUMENT. It never gives NULL.
 */
struct cameo_error *cameo_make_error(int32_t code, const char *message);

/**
 * The kind of failure: one of the codes above, or 0 for NULL.
 */
int32_t cameo_error_get_code(const struct cameo_error *error);

/**
 * What went wrong, and where, for people to read; empty for NULL.
 */
const char *cameo_error_get_message(const struct cameo_error *error);

/**
 * A stable name for the cause, such as "output_not_found"; empty for NULL. It is never freed.
 */
const char *cameo_error_get_reason(const struct cameo_error *error);

/**
 * Frees an error.
 */
void cameo_delete_error(struct cameo_error *error);

/**
 * The name of an element type, such as "float32"; NULL if there is no such type. It is never freed.
 */
const char *cameo_get_dtype_name(cameo_dtype dtype);

/**
 * The version of the library that is loaded, as "major.minor.patch". It is never freed.
 */
const char *cameo_get_version(void);

/**
 * The instruction set that the kernels use on this machine: "avx512", "avx2", "neon" or "scalar".
 * It is never freed.
 */
const char *cameo_get_instruction_set(void);

/**
 * The values of the option "backend", usable here or not, from index 0; NULL past the last. They are never freed.
 */
const char *cameo_get_backend_name(size_t index);

/**
 * Succeeds if this build and this machine can use a backend. For "cuda" it loads NVIDIA's driver and
 * libraries, which then stay loaded.
 *
 * Errors: UNAVAILABLE, naming what is missing; INVALID_ARGUMENT for an unknown name.
 */
struct cameo_error *cameo_check_backend(const char *name);

/**
 * Makes a tensor from a copy of the `size` bytes at `data`, which are in row-major order.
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
 * Makes a tensor from copies of `count` strings, which may hold any bytes. With NULL for
 * `lengths`, each ends at its NUL.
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
 * Makes another handle to the same tensor. Nothing is copied.
 */
struct cameo_error *cameo_tensor_clone(const struct cameo_tensor *tensor, struct cameo_tensor **out);

/**
 * Gets the type of its elements.
 */
struct cameo_error *cameo_tensor_get_dtype(const struct cameo_tensor *tensor, cameo_dtype *out);

/**
 * Gets its dims. A scalar has a rank of 0.
 */
struct cameo_error *cameo_tensor_get_dims(const struct cameo_tensor *tensor,
                                          const int64_t **dims,
                                          size_t *rank);

/**
 * Gets the number of its elements.
 */
struct cameo_error *cameo_tensor_get_element_count(const struct cameo_tensor *tensor, size_t *out);

/**
 * Gets its elements, in row-major order, and their size in bytes.
 *
 * Errors: FAILED_PRECONDITION for a view that is not row-major (see cameo_tensor_get_strided_data);
 * INVALID_ARGUMENT for strings.
 */
struct cameo_error *cameo_tensor_get_data(const struct cameo_tensor *tensor, const void **data, size_t *size);

/**
 * Gets one string, by its place in row-major order. `length` leaves out the NUL at its end.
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
 * Frees a handle to a tensor. The memory goes with the last reference to it.
 */
void cameo_delete_tensor(struct cameo_tensor *tensor);

/**
 * Makes a read-only view: a tensor over the `size` bytes at `data`, which are not copied. The
 * caller may write to them between runs.
 *
 * `strides` are in bytes, and not negative; NULL means row-major order, and `size` must then be
 * exact. `dim_names` are copied, and may be NULL. `release`, unless NULL, is called once with
 * `context`, by whichever call drops the last reference; never if this call fails.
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
 * As cameo_make_tensor_view, for a view that may also be bound to an output.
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
 * Gets the first element of a tensor in any layout, the bytes from there to the end of its last,
 * and its strides in bytes, one for each dim. Packed types are row-major, and have strides of 0.
 *
 * Errors: INVALID_ARGUMENT for strings.
 */
struct cameo_error *cameo_tensor_get_strided_data(const struct cameo_tensor *tensor,
                                                  const void **data,
                                                  size_t *size,
                                                  const int64_t **strides);

/**
 * Gets the name that a view gave to one of its dims; empty where there is none.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_tensor_get_dim_name(const struct cameo_tensor *tensor,
                                              size_t axis,
                                              const char **out);

/**
 * Tells whether its elements lie without gaps, the last index running fastest.
 */
struct cameo_error *cameo_tensor_is_row_major(const struct cameo_tensor *tensor, bool *out);

/**
 * Tells whether its elements lie without gaps, the first index running fastest.
 */
struct cameo_error *cameo_tensor_is_column_major(const struct cameo_tensor *tensor, bool *out);

/**
 * Tells whether it is row-major or column-major.
 */
struct cameo_error *cameo_tensor_is_contiguous(const struct cameo_tensor *tensor, bool *out);

/**
 * Tells whether it is a view that may be bound to an output.
 */
struct cameo_error *cameo_tensor_is_writable(const struct cameo_tensor *tensor, bool *out);

/**
 * Makes an optional without a value.
 */
struct cameo_error *cameo_make_none_value(struct cameo_value **out);

/**
 * Makes a value that is a tensor. A view stays a view.
 */
struct cameo_error *cameo_make_tensor_value(const struct cameo_tensor *tensor, struct cameo_value **out);

/**
 * Makes a sequence of `count` tensors, whose dims may differ. Views among them are copied.
 *
 * Errors: INVALID_ARGUMENT if `dtype` is unknown, or not that of every item; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_make_sequence_value(cameo_dtype dtype,
                                              const struct cameo_tensor *const *items,
                                              size_t count,
                                              struct cameo_value **out);

/**
 * Makes a map from two tensors of one dim each: its keys, and the value of each. Views are copied.
 *
 * Errors: INVALID_ARGUMENT if the keys are not integers or strings, or the two are not lists of
 * one length; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_make_map_value(const struct cameo_tensor *keys,
                                         const struct cameo_tensor *values,
                                         struct cameo_value **out);

/**
 * Makes a sequence of `count` maps from `key_dtype` to `dtype`.
 *
 * Errors: INVALID_ARGUMENT if a type is unknown, or an item is not such a map.
 */
struct cameo_error *cameo_make_map_sequence_value(cameo_dtype key_dtype,
                                                  cameo_dtype dtype,
                                                  const struct cameo_value *const *items,
                                                  size_t count,
                                                  struct cameo_value **out);

/**
 * Gets its kind.
 */
struct cameo_error *cameo_value_get_kind(const struct cameo_value *value, cameo_kind *out);

/**
 * Gets the type of the elements of its tensors, or of the values of its maps.
 *
 * Errors: INVALID_ARGUMENT for an empty optional.
 */
struct cameo_error *cameo_value_get_dtype(const struct cameo_value *value, cameo_dtype *out);

/**
 * Gets the type of its keys.
 *
 * Errors: INVALID_ARGUMENT unless it is a map or a sequence of maps.
 */
struct cameo_error *cameo_value_get_key_dtype(const struct cameo_value *value, cameo_dtype *out);

/**
 * Gets the tensor that it is, as a handle that is the caller's. Nothing is copied.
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
 * Gets one of those items, as a handle that is the caller's. Nothing is copied.
 *
 * Errors: INVALID_ARGUMENT if it is not a sequence; OUT_OF_RANGE.
 */
struct cameo_error *cameo_value_get_item(const struct cameo_value *value,
                                         size_t index,
                                         struct cameo_value **out);

/**
 * Gets a map's keys and the value of each, as two tensors of one dim. Both handles are the
 * caller's. Nothing is copied.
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
 * Gets its name.
 */
struct cameo_error *cameo_port_get_name(const struct cameo_port *port, const char **out);

/**
 * Gets its kind. That of an optional is the kind of its value, never CAMEO_KIND_NONE.
 *
 * Errors: UNIMPLEMENTED if the model states no type, or one that Cameo lacks.
 */
struct cameo_error *cameo_port_get_kind(const struct cameo_port *port, cameo_kind *out);

/**
 * Tells whether the model declares it as an optional. Such an input is empty until it is set.
 */
struct cameo_error *cameo_port_is_optional(const struct cameo_port *port, bool *out);

/**
 * Gets the type of its keys.
 *
 * Errors: as cameo_port_get_kind; INVALID_ARGUMENT unless it is a map or a sequence of maps.
 */
struct cameo_error *cameo_port_get_key_dtype(const struct cameo_port *port, cameo_dtype *out);

/**
 * Gets the type of the elements of its tensors, or of the values of its maps.
 *
 * Errors: UNIMPLEMENTED if the model states none, or one that Cameo lacks.
 */
struct cameo_error *cameo_port_get_dtype(const struct cameo_port *port, cameo_dtype *out);

/**
 * Gets its dims, with -1 for each that varies from run to run.
 *
 * Errors: FAILED_PRECONDITION if its rank is unknown, or it is not a tensor.
 */
struct cameo_error *cameo_port_get_dims(const struct cameo_port *port, const int64_t **dims, size_t *rank);

/**
 * Gets the model's name for one of its dims, such as "batch"; empty where there is none.
 *
 * Errors: FAILED_PRECONDITION if its rank is unknown; OUT_OF_RANGE.
 */
struct cameo_error *cameo_port_get_dim_name(const struct cameo_port *port, size_t axis, const char **out);

/**
 * Reads an ONNX file. It stays open, and its large weights are read each time a model is built.
 * External data must lie under the file's folder, or that of the file which it is a link to.
 *
 * Errors: NOT_FOUND; PERMISSION_DENIED; INVALID_ARGUMENT if it is damaged or not a model;
 * RESOURCE_EXHAUSTED if it passes a limit; UNIMPLEMENTED for an unknown element type.
 */
struct cameo_error *cameo_make_model_data_from_onnx(const char *path, struct cameo_model_data **out);

/**
 * As cameo_make_model_data_from_onnx, unless `options`, which may be NULL, end it first.
 *
 * Errors: also CANCELLED; DEADLINE_EXCEEDED.
 */
struct cameo_error *cameo_make_model_data_from_onnx_with_options(const char *path,
                                                                 const struct cameo_run_options *options,
                                                                 struct cameo_model_data **out);

/**
 * Reads an ONNX model from memory, which is copied. `folder` is where its external data lies, and
 * may be NULL if it has none.
 *
 * Errors: as cameo_make_model_data_from_onnx.
 */
struct cameo_error *cameo_make_model_data_from_onnx_bytes(const void *bytes,
                                                          size_t size,
                                                          const char *folder,
                                                          struct cameo_model_data **out);

/**
 * As cameo_make_model_data_from_onnx_bytes, unless `options`, which may be NULL, end it first.
 *
 * Errors: also CANCELLED; DEADLINE_EXCEEDED.
 */
struct cameo_error *cameo_make_model_data_from_onnx_bytes_with_options(const void *bytes,
                                                                       size_t size,
                                                                       const char *folder,
                                                                       const struct cameo_run_options *options,
                                                                       struct cameo_model_data **out);

/**
 * Gets the number of inputs that it declares, without those that have an initializer.
 */
struct cameo_error *cameo_model_data_get_input_count(const struct cameo_model_data *data, size_t *out);

/**
 * Gets one of those inputs.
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
 * Gets one of those inputs.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_data_get_overridable_input_port(const struct cameo_model_data *data,
                                                                size_t index,
                                                                const struct cameo_port **out);

/**
 * Gets the number of outputs that it declares.
 */
struct cameo_error *cameo_model_data_get_output_count(const struct cameo_model_data *data, size_t *out);

/**
 * Gets one of those outputs.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_data_get_output_port(const struct cameo_model_data *data,
                                                     size_t index,
                                                     const struct cameo_port **out);

/**
 * Gets the number of its metadata entries. After the model's own come those of the file's header
 * that are set: "onnx.producer_name", "onnx.producer_version", "onnx.domain", "onnx.model_version",
 * "onnx.doc_string", "onnx.graph_name" and "onnx.graph_doc_string".
 */
struct cameo_error *cameo_model_data_get_metadata_count(const struct cameo_model_data *data, size_t *out);

/**
 * Gets one of its metadata entries.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_data_get_metadata(const struct cameo_model_data *data,
                                                  size_t index,
                                                  const char **key,
                                                  const char **value);

/**
 * Frees model data. Its file is closed once no table or builder that came from it is left.
 */
void cameo_delete_model_data(struct cameo_model_data *data);

/**
 * Makes an empty graph, whose standard operators have the meaning that they had at `opset`.
 *
 * Errors: INVALID_ARGUMENT if `opset` is not positive.
 */
struct cameo_error *cameo_make_model_data_builder(int64_t opset, struct cameo_model_data_builder **out);

/**
 * Sets the version of a domain's operators, which is otherwise 1.
 *
 * Errors: INVALID_ARGUMENT if `opset` is not positive.
 */
struct cameo_error *cameo_model_data_builder_set_opset(struct cameo_model_data_builder *builder,
                                                       const char *domain,
                                                       int64_t opset);

/**
 * Declares the next input, which is a tensor; -1 is a dim that varies from run to run.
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
 * Adds a constant, such as a layer's weights. The tensor stays the caller's.
 *
 * Errors: ALREADY_EXISTS; INVALID_ARGUMENT for an empty name; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_model_data_builder_add_parameter(struct cameo_model_data_builder *builder,
                                                           const char *name,
                                                           const struct cameo_tensor *tensor);

/**
 * Adds a node, with the names of its inputs and outputs. The standard's domain is "", and so is
 * the name of an input or output that is left out. Messages call it by its first output.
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
 * Gives an integer attribute to the node that was added last.
 *
 * Errors: FAILED_PRECONDITION if there is no node yet; ALREADY_EXISTS.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_int(struct cameo_model_data_builder *builder,
                                                               const char *name,
                                                               int64_t value);

/**
 * As cameo_model_data_builder_add_attribute_int, for a float.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_float(struct cameo_model_data_builder *builder,
                                                                 const char *name,
                                                                 float value);

/**
 * As cameo_model_data_builder_add_attribute_int, for a string.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_string(struct cameo_model_data_builder *builder,
                                                                  const char *name,
                                                                  const char *value);

/**
 * As cameo_model_data_builder_add_attribute_int, for a list of integers.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_ints(struct cameo_model_data_builder *builder,
                                                                const char *name,
                                                                const int64_t *values,
                                                                size_t count);

/**
 * As cameo_model_data_builder_add_attribute_int, for a list of floats.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_floats(struct cameo_model_data_builder *builder,
                                                                  const char *name,
                                                                  const float *values,
                                                                  size_t count);

/**
 * As cameo_model_data_builder_add_attribute_int, for a list of strings.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_strings(struct cameo_model_data_builder *builder,
                                                                   const char *name,
                                                                   const char *const *values,
                                                                   size_t count);

/**
 * As cameo_model_data_builder_add_attribute_int, for a tensor, which stays the caller's.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_tensor(struct cameo_model_data_builder *builder,
                                                                  const char *name,
                                                                  const struct cameo_tensor *tensor);

/**
 * As cameo_model_data_builder_add_attribute_int, for a subgraph, whose builder stays the caller's.
 * It may read the variables around it, and has the opsets of the outermost graph.
 *
 * Errors: also INVALID_ARGUMENT if `graph` is `builder`; RESOURCE_EXHAUSTED if graphs nest too deeply.
 */
struct cameo_error *cameo_model_data_builder_add_attribute_graph(struct cameo_model_data_builder *builder,
                                                                 const char *name,
                                                                 const struct cameo_model_data_builder *graph);

/**
 * Makes model data of the graph as it stands. Its nodes are checked when a profile table is built.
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
 * Makes a builder with no profiles and no output names.
 */
struct cameo_error *cameo_make_profile_table_builder(struct cameo_profile_table_builder **out);

/**
 * Overrides an input's declared rank and dims; -1 is a dim that varies from run to run. An input
 * that has an initializer is constant unless it has a profile.
 *
 * Errors: ALREADY_EXISTS; INVALID_ARGUMENT for an unknown type, or a dim under -1.
 */
struct cameo_error *cameo_profile_table_builder_add_input_profile(struct cameo_profile_table_builder *builder,
                                                                  const char *name,
                                                                  cameo_dtype dtype,
                                                                  const int64_t *dims,
                                                                  size_t rank);

/**
 * Names an output, which may be any variable of the main graph. With none named, the declared
 * ones are taken. What no output needs is pruned.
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
 * Checks every node that the outputs need, and infers what can be known before a run. A NULL
 * builder takes the inputs and outputs that the model declares.
 *
 * Errors: NOT_FOUND for a name that the model lacks; INVALID_ARGUMENT if a type, a shape or a node
 * is wrong; UNIMPLEMENTED, listing every operator that Cameo lacks; RESOURCE_EXHAUSTED; those of
 * custom operators.
 */
struct cameo_error *cameo_build_profile_table(const struct cameo_profile_table_builder *builder,
                                              const struct cameo_model_data *data,
                                              struct cameo_profile_table **out);

/**
 * As cameo_build_profile_table, unless `options`, which may be NULL, end it first.
 *
 * Errors: also CANCELLED; DEADLINE_EXCEEDED.
 */
struct cameo_error *cameo_build_profile_table_with_options(const struct cameo_profile_table_builder *builder,
                                                           const struct cameo_model_data *data,
                                                           const struct cameo_run_options *options,
                                                           struct cameo_profile_table **out);

/**
 * Gets the element type of an input, an output, or a variable between them.
 *
 * Errors: NOT_FOUND.
 */
struct cameo_error *cameo_profile_table_get_dtype(const struct cameo_profile_table *table,
                                                  const char *name,
                                                  cameo_dtype *out);

/**
 * Gets the dims of a variable, with -1 for each that varies from run to run.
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
 * Gets the version of its domain that the model imports.
 */
struct cameo_error *cameo_node_get_opset(const struct cameo_node *node, int64_t *out);

/**
 * Gets the number of its inputs, up to the last that is not left out.
 */
struct cameo_error *cameo_node_get_input_count(const struct cameo_node *node, size_t *out);

/**
 * Gets what is known of an input before a run; NULL if it is left out.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_node_get_input_port(const struct cameo_node *node,
                                              size_t index,
                                              const struct cameo_port **out);

/**
 * Gets the value of an input that is a small constant, such as a shape; NULL for any other.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_node_get_constant_input(const struct cameo_node *node,
                                                  size_t index,
                                                  const struct cameo_tensor **out);

/**
 * Gets the number of its outputs, up to the last that is not left out.
 */
struct cameo_error *cameo_node_get_output_count(const struct cameo_node *node, size_t *out);

/**
 * Gets an attribute as a tensor; NULL if the node lacks it. An integer, a float or a string is a
 * scalar of int64, float32 or string, and a list of them has one dim.
 */
struct cameo_error *cameo_node_get_attribute(const struct cameo_node *node,
                                             const char *name,
                                             const struct cameo_tensor **out);

/**
 * Adds an operator on tensors, which takes the place of any that Cameo has under that domain and
 * name. The standard's domain is "". Its nodes are never folded or merged.
 *
 * `release`, unless NULL, is called once with `context`, by whichever call deletes the last of this
 * builder and the tables, builders and models that use the operator; never if this call fails.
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
 * Sets an output's element type, which each output needs.
 *
 * Errors: OUT_OF_RANGE; INVALID_ARGUMENT for an unknown type.
 */
struct cameo_error *cameo_inference_set_dtype(struct cameo_inference *inference,
                                              size_t output,
                                              cameo_dtype dtype);

/**
 * Sets an output's dims; -1 is a dim that varies from run to run. Without this its rank is unknown.
 *
 * Errors: OUT_OF_RANGE; INVALID_ARGUMENT for a dim under -1.
 */
struct cameo_error *cameo_inference_set_dims(struct cameo_inference *inference,
                                             size_t output,
                                             const int64_t *dims,
                                             size_t rank);

/**
 * Gives an output the type and dims of a port, as far as they are known.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_inference_set_like(struct cameo_inference *inference,
                                             size_t output,
                                             const struct cameo_port *port);

/**
 * Gets an input, in row-major order; NULL if it is left out. It may be a view of the caller's memory.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_call_get_input(const struct cameo_call *call,
                                         size_t index,
                                         const struct cameo_tensor **out);

/**
 * Gives an output as zeros, and gets their address and size in bytes. The callback writes the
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
 * Gives an output as a tensor, which is copied only if it is a view. The handle stays the caller's.
 *
 * Errors: OUT_OF_RANGE; ALREADY_EXISTS; INVALID_ARGUMENT if its type or dims are not as they were
 * inferred; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_call_set_output(struct cameo_call *call,
                                          size_t output,
                                          const struct cameo_tensor *tensor);

/**
 * Lets a long callback end early, by returning the error that this gives.
 *
 * Errors: CANCELLED once the run has been cancelled or has passed its timeout.
 */
struct cameo_error *cameo_call_check_interruption(const struct cameo_call *call);

/**
 * Makes a builder with the default options, and no buffers.
 */
struct cameo_error *cameo_make_model_builder(const struct cameo_profile_table *table,
                                             struct cameo_model_builder **out);

/**
 * Sets an option:
 *
 * - "threads": "0" (the default) is as many as the process may use; "1" is the caller's alone
 * - "backend": "cpu" (the default), "tract" for a second opinion, or "cuda" for an NVIDIA GPU (experimental)
 * - "device": the number of the GPU, "0" by default; see docs/gpu.md
 * - "precision": "f32", or "bf16" to let large products round their factors where the processor gains by it
 * - "memory_limit": bytes for a model and all its clones, such as "512M"; "0" (the default) is
 *   only what the process can have
 * - "optimize": "true" (the default), or "false" to run each node as the model states it
 *
 * Errors: INVALID_ARGUMENT for an unknown key or value.
 */
struct cameo_error *cameo_model_builder_set_option(struct cameo_model_builder *builder,
                                                   const char *key,
                                                   const char *value);

/**
 * Has runs read an input from, or write an output to, the caller's memory, in row-major order.
 * Each model that is built from here borrows the memory until it is deleted, and touches it only
 * during a run, or when cameo_model_get_output copies it.
 *
 * Errors: NOT_FOUND; ALREADY_EXISTS, also for a state; INVALID_ARGUMENT unless the variable's dims are fixed,
 * `size` is exact and `data` is aligned for the elements, or if an output would overlap another buffer.
 */
struct cameo_error *cameo_model_builder_attach_external_buffer(struct cameo_model_builder *builder,
                                                               const char *name,
                                                               void *data,
                                                               size_t size);

/**
 * Adds a state: each successful run leaves `output` as the next run's `input`, without a copy.
 * The state has the input's name. It starts as `initial`, which is copied if it is a view, and
 * whose handle stays the caller's. NULL means zeros, and needs an input of fixed dims.
 *
 * The input stays among the model's ports, but need not be set; setting it replaces the state,
 * with a copy if it is given a view. A run whose output does not fit the input fails.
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
 * Sends to `log` the messages of the models that are built from here on, which are otherwise
 * dropped. Errors are returned, not logged.
 *
 * `release`, unless NULL, is called once with `context`, when neither this builder nor any model
 * has the callback any longer; never if this call fails.
 */
struct cameo_error *cameo_model_builder_set_log_callback(struct cameo_model_builder *builder,
                                                         cameo_log_callback log,
                                                         cameo_release_callback release,
                                                         void *context);

/**
 * Makes options with no timeout.
 */
struct cameo_error *cameo_make_run_options(struct cameo_run_options **out);

/**
 * Limits the time of each call that has these options, from its start; 0 lifts the limit.
 */
struct cameo_error *cameo_run_options_set_timeout(struct cameo_run_options *options, uint64_t microseconds);

/**
 * Ends every call that has these options, now or later, with CANCELLED. Any thread may call it.
 */
struct cameo_error *cameo_run_options_cancel(const struct cameo_run_options *options);

/**
 * Frees run options, which no call may be using.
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
 * As cameo_build_model, unless `options`, which may be NULL, end it first.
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
 * Makes a model for another thread. It shares the options, the weights and the thread pool, and
 * has no buffers, inputs or outputs. Its states are its own, and start from their initial values.
 */
struct cameo_error *cameo_model_clone(const struct cameo_model *model, struct cameo_model **out);

/**
 * Gets the number of inputs that a run needs.
 */
struct cameo_error *cameo_model_get_input_count(const struct cameo_model *model, size_t *out);

/**
 * Gets one of those inputs.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_get_input_port(const struct cameo_model *model,
                                               size_t index,
                                               const struct cameo_port **out);

/**
 * Gets the number of outputs that a run gives.
 */
struct cameo_error *cameo_model_get_output_count(const struct cameo_model *model, size_t *out);

/**
 * Gets one of those outputs.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_model_get_output_port(const struct cameo_model *model,
                                                size_t index,
                                                const struct cameo_port **out);

/**
 * Sets an input until it is replaced or the model is reset. Nothing is copied: the model takes a
 * reference, and the caller still deletes the handle. An input that no output needs is checked, and dropped.
 *
 * Errors: NOT_FOUND; INVALID_ARGUMENT if the type or dims do not fit; FAILED_PRECONDITION if the
 * input has an attached buffer.
 */
struct cameo_error *cameo_model_set_input(struct cameo_model *model,
                                          const char *name,
                                          const struct cameo_tensor *tensor);

/**
 * As cameo_model_set_input, for an input that may be a sequence, a map or an empty optional.
 */
struct cameo_error *cameo_model_set_input_value(struct cameo_model *model,
                                                const char *name,
                                                const struct cameo_value *value);

/**
 * Has later runs write an output to a writable view, in any layout. The model takes a reference
 * to it. A run whose result has other dims than the view fails.
 *
 * Errors: NOT_FOUND; INVALID_ARGUMENT if the tensor is not a writable view, does not fit, or
 * overlaps itself or another input or output; FAILED_PRECONDITION if the output has an attached buffer.
 */
struct cameo_error *cameo_model_bind_output(struct cameo_model *model,
                                            const char *name,
                                            const struct cameo_tensor *view);

/**
 * Lets go of the view that is bound to an output, if there is one, and of the result in it.
 *
 * Errors: NOT_FOUND; FAILED_PRECONDITION if the output has an attached buffer.
 */
struct cameo_error *cameo_model_unbind_output(struct cameo_model *model, const char *name);

/**
 * Computes the outputs. `options` may be NULL. After a failure the model stays usable, it has no
 * outputs, its states are as they were, and the contents of attached and bound outputs are
 * unspecified.
 *
 * Errors: FAILED_PRECONDITION if an input is not set; INVALID_ARGUMENT or OUT_OF_RANGE if the
 * inputs do not suit a node, or overlap an output; CANCELLED; DEADLINE_EXCEEDED; RESOURCE_EXHAUSTED;
 * those of custom operators.
 */
struct cameo_error *cameo_model_run(struct cameo_model *model, const struct cameo_run_options *options);

/**
 * Gets an output of the last run. The tensor is the caller's: later runs, and deleting the model,
 * leave it as it is. Nothing is copied, unless the output is attached or bound.
 *
 * Errors: NOT_FOUND; FAILED_PRECONDITION if there has been no run, or the last one failed;
 * INVALID_ARGUMENT if the output is not a tensor.
 */
struct cameo_error *cameo_model_get_output(struct cameo_model *model,
                                           const char *name,
                                           struct cameo_tensor **out);

/**
 * As cameo_model_get_output, for a result that the caller wants to change in place. The model forgets it,
 * and the tensor is a writable view that owns its elements, at `data`. They are copied only if something shares
 * them, such as a constant or another output.
 *
 * Errors: also INVALID_ARGUMENT for strings; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_model_take_output(struct cameo_model *model,
                                            const char *name,
                                            struct cameo_tensor **out,
                                            void **data);

/**
 * As cameo_model_get_output, for an output that may be a sequence, a map or an empty optional.
 *
 * Errors: NOT_FOUND; FAILED_PRECONDITION if there has been no run, or the last one failed.
 */
struct cameo_error *cameo_model_get_output_value(struct cameo_model *model,
                                                 const char *name,
                                                 struct cameo_value **out);

/**
 * Gets a state. The tensor is the caller's: nothing is copied, and nothing ever changes it.
 * cameo_model_set_input brings it back, or gives it to a clone.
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
 * Gives every state its initial value. Other inputs, and the outputs, stay.
 */
struct cameo_error *cameo_model_reset_state(struct cameo_model *model);

/**
 * Lets go of its inputs, bound views and outputs. Attached buffers stay, and states start again.
 * It keeps its working memory, so this suits the end of each run.
 */
struct cameo_error *cameo_model_clear(struct cameo_model *model);

/**
 * As cameo_model_clear, and gives its working memory back to the system, unless that is under 4 MiB.
 */
struct cameo_error *cameo_model_reset(struct cameo_model *model);

/**
 * Frees a model. The weights and the threads go with the last of its clones.
 */
void cameo_delete_model(struct cameo_model *model);

/**
 * As cameo_model_run, and times each step.
 *
 * Errors: those of cameo_model_run; UNIMPLEMENTED if the backend has no steps to time.
 */
struct cameo_error *cameo_model_run_timed(struct cameo_model *model,
                                          const struct cameo_run_options *options,
                                          struct cameo_timeline **out);

/**
 * Gets the number of its steps.
 */
struct cameo_error *cameo_timeline_get_step_count(const struct cameo_timeline *timeline, size_t *out);

/**
 * Gets the name and the operator of the model's node that a step was made from, and the kind of
 * step that ran for it. Kinds may change from version to version.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_timeline_get_step_names(const struct cameo_timeline *timeline,
                                                  size_t index,
                                                  const char **node,
                                                  const char **op_type,
                                                  const char **kind);

/**
 * Gets a step's time; the multiplications and additions of its matrix products and convolutions,
 * done the plain way; and the size of its inputs and outputs.
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_timeline_get_step_cost(const struct cameo_timeline *timeline,
                                                 size_t index,
                                                 uint64_t *nanoseconds,
                                                 uint64_t *operations,
                                                 uint64_t *bytes);

/**
 * Gets all its steps as JSON in Chrome's trace format, which Perfetto opens.
 */
struct cameo_error *cameo_timeline_get_chrome_trace(const struct cameo_timeline *timeline, const char **out);

/**
 * Frees a timeline.
 */
void cameo_delete_timeline(struct cameo_timeline *timeline);

/**
 * Makes a converter to tensors of `width` by `height` pixels, with the default options. `dtype` is
 * float32, float16, bfloat16 or float64; or uint8 or int32, which hold the levels as they are.
 *
 * Errors: INVALID_ARGUMENT for another type or a side of 0; RESOURCE_EXHAUSTED for a size over the limits.
 */
struct cameo_error *cameo_make_pixel_converter(cameo_dtype dtype,
                                               size_t width,
                                               size_t height,
                                               struct cameo_pixel_converter **out);

/**
 * Sets an option. The first value of each is its default:
 *
 * - "channels": the tensor's, "rgb", "bgr" or "grey", whatever the picture's are
 * - "layout": "nchw" or "nhwc"
 * - "fit": "stretch"; or, keeping the picture's proportions, "crop" or "letterbox"
 * - "shorter_side": what "crop" resizes the picture's shorter side to; "0" just covers the tensor
 * - "align": "centre", "centre_even" (which rounds half the excess to even, as torchvision does) or "top_left"
 * - "pad": the level of the padding, from 0 to 255; by default 114 for a letterbox, and 0 for a crop
 * - "filter": Pillow's "bilinear", "bicubic" or "lanczos"; or "bilinear_aliased", which is OpenCV's
 * - "white": the float that level 255 stands for, "1" or "255"
 *
 * Errors: INVALID_ARGUMENT for an unknown key or value.
 */
struct cameo_error *cameo_pixel_converter_set_option(struct cameo_pixel_converter *converter,
                                                     const char *key,
                                                     const char *value);

/**
 * Makes each element (level / 255 * white - mean) / deviation. `count` is 1 for all channels alike,
 * or 3 for each in the tensor's order.
 *
 * Errors: INVALID_ARGUMENT for another count, a value that is not finite, a deviation that is not
 * above zero, or a converter to integers.
 */
struct cameo_error *cameo_pixel_converter_set_normalization(struct cameo_pixel_converter *converter,
                                                            const float *means,
                                                            const float *deviations,
                                                            size_t count);

/**
 * Makes a tensor, a batch of one, from the picture in the `size` bytes at `pixels`. Its rows run from
 * the top, and start `stride` bytes apart; the last needs no padding.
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
 * As cameo_pixel_converter_convert, but writes the tensor's bytes to `buffer`: an attached one, say,
 * or one picture's part of a batch. A failure leaves it as it was.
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
 * Gets the way back to a picture of `width` by `height` pixels: the tensor's point (x, y) is the
 * picture's (x * scale_x + offset_x, y * scale_y + offset_y). In both, the origin is the top left
 * corner of the first pixel.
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
 * Reads Hugging Face's tokenizer.json or SentencePiece's .model, told apart by their contents.
 *
 * Errors: NOT_FOUND; PERMISSION_DENIED; UNAVAILABLE; INVALID_ARGUMENT for a damaged or foreign file;
 * UNIMPLEMENTED for one with a step that Cameo lacks; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_make_tokenizer_from_file(const char *path, struct cameo_tokenizer **out);

/**
 * As cameo_make_tokenizer_from_file, from the `size` bytes of such a file.
 */
struct cameo_error *cameo_make_tokenizer_from_bytes(const void *bytes,
                                                    size_t size,
                                                    struct cameo_tokenizer **out);

/**
 * Makes a tokenizer that shares this one's vocabulary, and has a copy of its options. It is cheap.
 */
struct cameo_error *cameo_tokenizer_clone(const struct cameo_tokenizer *tokenizer,
                                          struct cameo_tokenizer **out);

/**
 * Sets an option. The first value of each is its default, unless a tokenizer.json has its own
 * truncation or padding.
 *
 * - "add_special_tokens": "true" or "false"; those that a tokenizer.json puts around a text
 * - "first_token", "last_token": "" or a piece to put at that end of each row, such as "<s>"
 * - "literal_special_tokens": "false", or "true" to take any added token in a text, such as "[SEP]", as plain text
 * - "max_length": "0" for any, or the most tokens of a row, with its special ones
 * - "truncation": "longest_first", "only_first" or "only_second" of a pair
 * - "truncation_side", "padding_side": "right" or "left"
 * - "pad_to", "pad_to_multiple_of": "0" or a length; rows are always padded to the longest
 * - "pad_token": a piece; "[PAD]" or "<pad>" if there is one, or else that of id 0
 * - "skip_special_tokens": "true" or "false", in decoding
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
 * Gets the piece of an id as the vocabulary spells it, such as "##ing".
 *
 * Errors: OUT_OF_RANGE.
 */
struct cameo_error *cameo_tokenizer_get_piece(const struct cameo_tokenizer *tokenizer,
                                              int64_t id,
                                              const char **piece,
                                              size_t *length);

/**
 * Gets the id of the piece that is the `length` bytes at `piece`.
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
 * Encodes the `length` bytes at `text` as one row. A NUL is text, and each byte that is not UTF-8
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
 * Encodes `count` rows, on the calling thread. Unless `seconds` is NULL, each row is a pair, such as
 * a question and a passage. With NULL for their lengths, texts end at their NUL.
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
 * Makes one of its tensors, which are int64 and have the dims [rows, length]:
 *
 * - "input_ids"
 * - "attention_mask": 1 for a token, and 0 for padding
 * - "token_type_ids": as the tokenizer's file gives them
 * - "sequence_ids": 0 or 1 for a token of the first or the second text, and -1 for any other
 * - "offsets", of [rows, length, 2]: where a token starts and ends in its text, in bytes; 0 and 0 for any other
 *
 * Errors: NOT_FOUND; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_encoding_get_tensor(const struct cameo_encoding *encoding,
                                              const char *name,
                                              struct cameo_tensor **out);

/**
 * Gets, for each of its `rows` rows, how many tokens "max_length" cut from it; for a pair, from both
 * texts together. The array lives as long as the encoding.
 */
struct cameo_error *cameo_encoding_get_truncated_counts(const struct cameo_encoding *encoding,
                                                        const size_t **counts,
                                                        size_t *rows);

/**
 * Sets those that the model has of the inputs "input_ids", "attention_mask" (or "input_mask") and
 * "token_type_ids" (or "segment_ids"), as int32 where it takes that. After a failure, some may be set.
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
 * Makes a tensor of one string, which cameo_tensor_get_string reads: the text that the ids spell.
 * It is always UTF-8, with U+FFFD for bytes that make no character. Ids past the vocabulary
 * are skipped.
 *
 * Errors: OUT_OF_RANGE for a negative id; UNIMPLEMENTED if the file's decoder has a step that Cameo lacks.
 */
struct cameo_error *cameo_tokenizer_decode(const struct cameo_tokenizer *tokenizer,
                                           const int64_t *ids,
                                           size_t count,
                                           struct cameo_tensor **out);

/**
 * Makes a decoder, with the options that the tokenizer has now.
 *
 * Errors: UNIMPLEMENTED, as cameo_tokenizer_decode.
 */
struct cameo_error *cameo_make_decoder(const struct cameo_tokenizer *tokenizer, struct cameo_decoder **out);

/**
 * Takes more ids, and gets the text that they complete. It may be empty, never ends within a
 * character, and lives until the decoder is next used.
 *
 * Errors: OUT_OF_RANGE for a negative id, and then none is taken.
 */
struct cameo_error *cameo_decoder_push(struct cameo_decoder *decoder,
                                       const int64_t *ids,
                                       size_t count,
                                       const char **text,
                                       size_t *length);

/**
 * Ends the text, and gets the rest of it: U+FFFD if a character is incomplete. That lives until the
 * decoder is next used, for a new text.
 */
struct cameo_error *cameo_decoder_finish(struct cameo_decoder *decoder, const char **text, size_t *length);

/**
 * Frees a decoder.
 */
void cameo_delete_decoder(struct cameo_decoder *decoder);

/**
 * Makes a float32 tensor of dims [rows, width] from floats of dims [rows, length, width]. The mask has
 * the dims [rows, length], and zeros for the tokens to leave out; it may be NULL. A row with no tokens
 * gives zeros.
 *
 * Errors: INVALID_ARGUMENT for other types or dims; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_tensor_pool(const struct cameo_tensor *tensor,
                                      const struct cameo_tensor *mask,
                                      cameo_pooling pooling,
                                      struct cameo_tensor **out);

/**
 * Makes a float32 copy of some floats, with each vector along the last axis scaled to an L2 length
 * of 1. Zeros stay zeros.
 *
 * Errors: INVALID_ARGUMENT for another type, or a scalar; RESOURCE_EXHAUSTED.
 */
struct cameo_error *cameo_tensor_normalize(const struct cameo_tensor *tensor, struct cameo_tensor **out);

/**
 * The table of all functions; NULL if `version` is 0 or newer than the library. Pass
 * CAMEO_API_VERSION. Later versions only add fields at the end. It is never freed.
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
};

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CAMEO_H */
