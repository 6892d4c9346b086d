#include "private.h"

/**
 * GCameoGenerator:
 *
 * A language model. All its generations run as one batch.
 */
DEFINE_WRAPPER(Generator, generator)
DEFINE_FOLDER_LOADER(Generator, generator)

/**
 * gcameo_generator_new:
 * @path: (type filename): the model's folder, or one of the ONNX files in it
 * @options: (nullable):
 */
GCameoGenerator *gcameo_generator_new(const char *path, GCameoGeneratorOptions *options, GError **error) {
    g_auto(GStrv) settings = _gcameo_options_list(options);
    return load(NULL, path, settings, NULL, error);
}

/**
 * gcameo_generator_load_async:
 * @path: (type filename):
 * @options: (nullable):
 *
 * As gcameo_generator_new(), on another thread.
 */
void gcameo_generator_load_async(const char *path, GCameoGeneratorOptions *options, GCancellable *cancellable,
                                 GAsyncReadyCallback callback, gpointer user_data) {
    _gcameo_task_load(_gcameo_task_new(NULL, load_tag, cancellable, callback, user_data), load, path, options);
}

/**
 * gcameo_generator_load_finish:
 *
 * Returns: (transfer full):
 */
GCameoGenerator *gcameo_generator_load_finish(GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(NULL, load_tag, result, error);
}

/**
 * gcameo_generator_get_context_length:
 *
 * Returns: the most tokens of a prompt and its answer together
 */
gsize gcameo_generator_get_context_length(GCameoGenerator *self) {
    gsize size = 0;
    cameo_delete_error(cameo_generator_get_context_length(self->handle, &size));
    return size;
}

/**
 * gcameo_generator_encode:
 *
 * Returns: (transfer full): the ids that the request starts from, as a list of int64
 */
GCameoTensor *gcameo_generator_encode(GCameoGenerator *self, GCameoRequest *request, GError **error) {
    READING(request);
    cameo_tensor *ids;
    return CHECK(cameo_generator_encode(self->handle, request->handle, &ids)) ? _gcameo_tensor_wrap(ids) : NULL;
}
