/* What the classes share. Nothing here is exported.
 *
 * A script can make any object without its constructor, and so without a handle. The library refuses
 * a NULL handle, so such an object gives errors, and getters that cannot fail give zeros.
 */
#pragma once

#include <cameo-glib/cameo-glib.h>

/* Errors */

/* Turns the result of a call into a GError, and frees it. */
gboolean _gcameo_check(cameo_error *failure, GError **error);
#define CHECK(call) _gcameo_check((call), error)

/* Gives an error that only the binding can find, in the form of the library's. Returns FALSE. */
gboolean _gcameo_fail(GError **error, GCameoError code, const char *reason, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Classes */

/* The lock is for handles that can change: scripts have threads too. */
#define DECLARE_WRAPPER(Name, name)                                                                                    \
    struct _GCameo##Name {                                                                                             \
        GObject parent;                                                                                                \
        cameo_##name *handle;                                                                                          \
        GRWLock lock;                                                                                                  \
    }

#define READING(self) G_GNUC_UNUSED g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(&(self)->lock)
#define WRITING(self) G_GNUC_UNUSED g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(&(self)->lock)

/* A class without properties. The arguments after its parent are the statements that free `self`. */
#define DEFINE_CLASS(Name, name, parent_type, ...)                                                                     \
    G_DEFINE_TYPE(GCameo##Name, gcameo_##name, parent_type)                                                            \
    static void gcameo_##name##_finalize(GObject *object) {                                                            \
        GCameo##Name *self = (GCameo##Name *)object;                                                                   \
        __VA_ARGS__;                                                                                                   \
        G_OBJECT_CLASS(gcameo_##name##_parent_class)->finalize(object);                                                \
    }                                                                                                                  \
    static void gcameo_##name##_class_init(GCameo##Name##Class *klass) {                                               \
        G_OBJECT_CLASS(klass)->finalize = gcameo_##name##_finalize;                                                    \
    }                                                                                                                  \
    static void gcameo_##name##_init(G_GNUC_UNUSED GCameo##Name *self) {}

#define DEFINE_WRAPPER(Name, name)                                                                                     \
    DEFINE_CLASS(Name, name, G_TYPE_OBJECT, cameo_delete_##name(self->handle); g_rw_lock_clear(&self->lock))

/* Declares a new `variable`, which is dropped at the end of the block unless it is stolen. */
#define NEW(Name, name, variable) g_autoptr(GCameo##Name) variable = g_object_new(gcameo_##name##_get_type(), NULL)

#define HANDLE(object) ((object) != NULL ? (object)->handle : NULL)

struct _GCameoValue {
    GObject parent;
    cameo_value *handle;
};

struct _GCameoTensor {
    GCameoValue parent;
    cameo_tensor *handle;
    GBytes *bytes; /* those that it was made from, or NULL */
};

struct _GCameoModelData {
    GObject parent;
    cameo_model_data *handle;
    GHashTable *metadata;
};

DECLARE_WRAPPER(Encoding, encoding);
DECLARE_WRAPPER(Generator, generator);
DECLARE_WRAPPER(ProfileTable, profile_table);
DECLARE_WRAPPER(Request, request);
DECLARE_WRAPPER(TextResults, text_results);
DECLARE_WRAPPER(Tokenizer, tokenizer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cameo_run_options, cameo_delete_run_options)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cameo_tensor, cameo_delete_tensor)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cameo_value, cameo_delete_value)

/* Both take the handle. An empty optional gives NULL. */
GCameoTensor *_gcameo_tensor_wrap(cameo_tensor *handle);
GCameoValue *_gcameo_value_wrap(cameo_value *handle);

/* The port keeps its owner alive. */
GCameoPort *_gcameo_port_wrap(const cameo_port *handle, gpointer owner);

/* Options */

/* The options that were set, as the library spells them: key, value, key, value. `options` may be NULL. */
GStrv _gcameo_options_list(gpointer options);

/* Tasks. A tag is the address of a name, and ties a task to the function that finishes it. */

GTask *_gcameo_task_new(gpointer source, const char *tag, GCancellable *cancellable, GAsyncReadyCallback callback,
                        gpointer user_data);

/* Has `cancellable`, which may be NULL, cancel `options` until g_cancellable_disconnect() is given the result. */
gulong _gcameo_connect_cancellable(GCancellable *cancellable, cameo_run_options *options);

/* Makes an object from a task's source, a text and a list of texts, such as a path and options, unless `stop` ends that
 * first. It may be NULL. */
typedef gpointer (*GCameoLoader)(gpointer source, const char *text, GStrv list, const cameo_run_options *stop,
                                 GError **error);

GCameoModelData *_gcameo_model_data_new(const char *path, const cameo_run_options *stop, GError **error);
GCameoProfileTable *_gcameo_profile_table_new(GCameoModelData *data, const cameo_run_options *stop, GError **error);

/* Runs `load` on a thread, with a copy of the path and options, and takes the task. */
void _gcameo_task_load(GTask *task, GCameoLoader load, const char *path, gpointer options);

/* Likewise, with a copy of the text and the list. */
void _gcameo_task_run(GTask *task, GCameoLoader load, const char *text, const char *const *list);

/* Runs `load` on this thread. If `cancellable` stops it, the error is G_IO_ERROR_CANCELLED. */
gpointer _gcameo_run_cancellable(gpointer source, GCameoLoader load, const char *text, const char *const *list,
                                 GCancellable *cancellable, GError **error);

/* Defines `load`, the GCameoLoader of a class that is made from a model's folder, and its `load_tag`. */
#define DEFINE_FOLDER_LOADER(Name, name)                                                                               \
    static const char load_tag[] = "gcameo_" #name "_load_async";                                                      \
    static gpointer load(G_GNUC_UNUSED gpointer source, const char *path, GStrv settings,                              \
                         const cameo_run_options *stop, GError **error) {                                              \
        NEW(Name, name, self);                                                                                         \
        cameo_##name##_builder *builder = NULL;                                                                        \
        gboolean ok = CHECK(cameo_make_##name##_builder(&builder));                                                    \
        for (; ok && *settings != NULL; settings += 2)                                                                 \
            ok = CHECK(cameo_##name##_builder_set_option(builder, settings[0], settings[1]));                          \
        ok = ok && CHECK(cameo_make_##name(path, builder, stop, &self->handle));                                       \
        cameo_delete_##name##_builder(builder);                                                                        \
        return ok ? g_steal_pointer(&self) : NULL;                                                                     \
    }

gpointer _gcameo_task_finish(gpointer source, const char *tag, GAsyncResult *result, GError **error);
