/* What the asynchronous functions share. */
#include "private.h"

G_DEFINE_QUARK(gcameo-task-finished, _gcameo_finished)

GTask *_gcameo_task_new(gpointer source, const char *tag, GCancellable *cancellable, GAsyncReadyCallback callback,
                        gpointer user_data) {
    GTask *task = g_task_new(source, cancellable, callback, user_data);
    g_task_set_name(task, tag);
    g_task_set_source_tag(task, (gpointer)tag);
    return task;
}

gpointer _gcameo_task_finish(gpointer source, const char *tag, GAsyncResult *result, GError **error) {
    if (!g_task_is_valid(result, source) || !g_async_result_is_tagged(result, (gpointer)tag)) {
        _gcameo_fail(error, GCAMEO_ERROR_INVALID_ARGUMENT, "invalid_argument",
                     "the result did not come from the matching call of %s", tag);
        return NULL;
    }
    if (!g_object_replace_qdata(G_OBJECT(result), _gcameo_finished_quark(), NULL, result, NULL, NULL)) {
        _gcameo_fail(error, GCAMEO_ERROR_FAILED_PRECONDITION, "no_result", "the result of %s was taken before", tag);
        return NULL;
    }
    return g_task_propagate_pointer(G_TASK(result), error);
}

static void cancel(G_GNUC_UNUSED GCancellable *cancellable, cameo_run_options *options) {
    cameo_delete_error(cameo_run_options_cancel(options));
}

gulong _gcameo_connect_cancellable(GCancellable *cancellable, cameo_run_options *options) {
    return cancellable != NULL ? g_cancellable_connect(cancellable, G_CALLBACK(cancel), options, NULL) : 0;
}

typedef struct {
    GCameoLoader load;
    char *text;
    GStrv list;
} Loading;

static void free_loading(gpointer data) {
    Loading *loading = data;
    g_free(loading->text);
    g_strfreev(loading->list);
    g_free(loading);
}

gpointer _gcameo_run_cancellable(gpointer source, GCameoLoader load, const char *text, const char *const *list,
                                 GCancellable *cancellable, GError **error) {
    g_autoptr(cameo_run_options) stop = NULL;
    if (!CHECK(cameo_make_run_options(&stop))) return NULL;
    gulong handler = _gcameo_connect_cancellable(cancellable, stop);
    gpointer object = load(source, text, (GStrv)list, stop, error);
    g_cancellable_disconnect(cancellable, handler);
    if (object == NULL && g_cancellable_is_cancelled(cancellable)) {
        g_clear_error(error);
        g_cancellable_set_error_if_cancelled(cancellable, error);
    }
    return object;
}

static void load_on_thread(GTask *task, gpointer source, gpointer data, GCancellable *cancellable) {
    if (g_task_return_error_if_cancelled(task)) return;
    const Loading *loading = data;
    const char *const *list = (const char *const *)loading->list;
    GError *error = NULL;
    gpointer object = _gcameo_run_cancellable(source, loading->load, loading->text, list, cancellable, &error);
    if (object != NULL)
        g_task_return_pointer(task, object, g_object_unref);
    else
        g_task_return_error(task, error);
}

void _gcameo_task_run(GTask *task, GCameoLoader load, const char *text, const char *const *list) {
    Loading *loading = g_new(Loading, 1);
    *loading = (Loading){load, g_strdup(text), g_strdupv((GStrv)list)};
    g_task_set_task_data(task, loading, free_loading);
    /* The caller need not wait for the load to notice. */
    g_task_set_return_on_cancel(task, TRUE);
    g_task_run_in_thread(task, load_on_thread);
    g_object_unref(task);
}

void _gcameo_task_load(GTask *task, GCameoLoader load, const char *path, gpointer options) {
    g_auto(GStrv) settings = _gcameo_options_list(options);
    _gcameo_task_run(task, load, path, (const char *const *)settings);
}
