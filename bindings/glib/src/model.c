/* A model, but for its runs. */
#include "model-private.h"

/**
 * GCameoModel:
 *
 * A model that is ready to run. Any thread may use it: runs, and calls on its states, take turns in
 * the order in which they were made. Clones run side by side.
 */
G_DEFINE_TYPE(GCameoModel, gcameo_model, G_TYPE_OBJECT)

enum { TIMEOUT = 1, RETURN_STATES };

static const char load_tag[] = "gcameo_model_load_async";

static void gcameo_model_init(GCameoModel *self) {
    self->metadata = g_hash_table_new(g_str_hash, g_str_equal);
    self->states = g_hash_table_ref(self->metadata);
    self->return_states = TRUE;
}

static void gcameo_model_finalize(GObject *object) {
    GCameoModel *self = GCAMEO_MODEL(object);
    cameo_delete_model(self->handle);
    cameo_delete_model(self->prototype);
    _gcameo_turns_clear(&self->turns);
    g_hash_table_unref(self->metadata);
    g_hash_table_unref(self->states);
    G_OBJECT_CLASS(gcameo_model_parent_class)->finalize(object);
}

static void set_property(GObject *object, guint id, const GValue *value, G_GNUC_UNUSED GParamSpec *spec) {
    GCameoModel *self = GCAMEO_MODEL(object);
    if (id == TIMEOUT) g_atomic_int_set(&self->timeout, g_value_get_uint(value));
    if (id == RETURN_STATES) g_atomic_int_set(&self->return_states, g_value_get_boolean(value));
}

static void get_property(GObject *object, guint id, GValue *value, G_GNUC_UNUSED GParamSpec *spec) {
    GCameoModel *self = GCAMEO_MODEL(object);
    if (id == TIMEOUT) g_value_set_uint(value, (guint)g_atomic_int_get(&self->timeout));
    if (id == RETURN_STATES) g_value_set_boolean(value, g_atomic_int_get(&self->return_states));
}

static void gcameo_model_class_init(GCameoModelClass *klass) {
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->finalize = gcameo_model_finalize;
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;

    /**
     * GCameoModel:timeout:
     *
     * The milliseconds that each later run may take, from the start of its turn; 0 is any.
     */
    GParamSpec *timeout = g_param_spec_uint("timeout", NULL, NULL, 0, G_MAXUINT, 0, flags);
    g_object_class_install_property(object_class, TIMEOUT, timeout);

    /**
     * GCameoModel:return-states:
     *
     * Whether later runs return the outputs that feed states. Turning it off saves copying a decoder's cache.
     */
    GParamSpec *return_states = g_param_spec_boolean("return-states", NULL, NULL, TRUE, flags);
    g_object_class_install_property(object_class, RETURN_STATES, return_states);
}

static void share(GHashTable **field, GHashTable *table) {
    g_hash_table_unref(*field);
    *field = g_hash_table_ref(table);
}

GCameoModel *_gcameo_model_wrap(cameo_model *handle, GHashTable *metadata, GHashTable *states, GError **error) {
    NEW(Model, model, self);
    self->handle = handle;
    share(&self->metadata, metadata);
    share(&self->states, states);
    return CHECK(cameo_model_clone(handle, &self->prototype)) ? g_steal_pointer(&self) : NULL;
}

static gpointer load(G_GNUC_UNUSED gpointer source, const char *path, GStrv settings, const cameo_run_options *stop,
                     GError **error) {
    g_autoptr(GCameoModelData) data = _gcameo_model_data_new(path, stop, error);
    g_autoptr(GCameoProfileTable) table = data != NULL ? _gcameo_profile_table_new(data, stop, error) : NULL;
    if (table == NULL) return NULL;
    g_autoptr(GCameoModelBuilder) builder = _gcameo_model_builder_new(data, table, settings, error);
    return builder != NULL ? _gcameo_model_builder_build(builder, stop, error) : NULL;
}

/**
 * gcameo_model_new:
 * @path: (type filename):
 * @options: (nullable):
 *
 * Builds a model from an ONNX file, with the inputs and outputs that it declares.
 */
GCameoModel *gcameo_model_new(const char *path, GCameoModelOptions *options, GError **error) {
    g_auto(GStrv) settings = _gcameo_options_list(options);
    return load(NULL, path, settings, NULL, error);
}

/**
 * gcameo_model_load_async:
 * @path: (type filename):
 * @options: (nullable):
 *
 * As gcameo_model_new(), on another thread.
 */
void gcameo_model_load_async(const char *path, GCameoModelOptions *options, GCancellable *cancellable,
                             GAsyncReadyCallback callback, gpointer user_data) {
    _gcameo_task_load(_gcameo_task_new(NULL, load_tag, cancellable, callback, user_data), load, path, options);
}

/**
 * gcameo_model_load_finish:
 *
 * Returns: (transfer full):
 */
GCameoModel *gcameo_model_load_finish(GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(NULL, load_tag, result, error);
}

/**
 * gcameo_model_clone:
 *
 * Returns: (transfer full): a model that shares the weights and threads, and has a copy of the properties. Its states
 *   start from their initial values.
 */
GCameoModel *gcameo_model_clone(GCameoModel *self, GError **error) {
    cameo_model *handle;
    if (!CHECK(cameo_model_clone(self->prototype, &handle))) return NULL;
    GCameoModel *clone = _gcameo_model_wrap(handle, self->metadata, self->states, error);
    if (clone == NULL) return NULL;
    clone->timeout = (guint)g_atomic_int_get(&self->timeout);
    clone->return_states = g_atomic_int_get(&self->return_states);
    return clone;
}

static GList *list_ports(GCameoModel *self, cameo_error *(*get)(const cameo_model *, size_t, const cameo_port **)) {
    GList *ports = NULL;
    const cameo_port *port;
    for (gsize i = 0; _gcameo_check(get(self->prototype, i, &port), NULL); i++)
        ports = g_list_prepend(ports, _gcameo_port_wrap(port, self));
    return g_list_reverse(ports);
}

/**
 * gcameo_model_get_inputs:
 *
 * Returns: (element-type GCameoPort) (transfer full): the inputs that a run needs, and those of its states
 */
GList *gcameo_model_get_inputs(GCameoModel *self) {
    return list_ports(self, cameo_model_get_input_port);
}

/**
 * gcameo_model_get_outputs:
 *
 * Returns: (element-type GCameoPort) (transfer full): the outputs that a run gives
 */
GList *gcameo_model_get_outputs(GCameoModel *self) {
    return list_ports(self, cameo_model_get_output_port);
}

/**
 * gcameo_model_get_metadata:
 *
 * Returns: (element-type utf8 utf8) (transfer none): that of the model data which it was built from
 */
GHashTable *gcameo_model_get_metadata(GCameoModel *self) {
    return self->metadata;
}

static gboolean end_turn(GCameoModel *self, gboolean result) {
    _gcameo_turns_end(&self->turns);
    return result;
}

#define CHECK_IN_TURN(self, call) (_gcameo_turns_wait(&(self)->turns, NULL, NULL), end_turn((self), CHECK(call)))

/**
 * gcameo_model_get_state:
 *
 * Waits for earlier runs. To bring the snapshot back, here or in a clone, give it to a run as an input.
 *
 * Returns: (transfer full): a snapshot of a state
 */
GCameoTensor *gcameo_model_get_state(GCameoModel *self, const char *name, GError **error) {
    cameo_tensor *state;
    return CHECK_IN_TURN(self, cameo_model_get_state(self->handle, name, &state)) ? _gcameo_tensor_wrap(state) : NULL;
}

/**
 * gcameo_model_truncate_state:
 * @name: (nullable): none means every state
 * @axis: a negative one counts from the end
 *
 * Waits for earlier runs, and keeps only the first @length entries along an axis of a state.
 */
gboolean gcameo_model_truncate_state(GCameoModel *self, const char *name, int axis, gsize length, GError **error) {
    return CHECK_IN_TURN(self, cameo_model_truncate_state(self->handle, name, axis, length));
}

/**
 * gcameo_model_reset_state:
 *
 * Waits for earlier runs, gives every state its initial value, and frees the working memory.
 */
gboolean gcameo_model_reset_state(GCameoModel *self, GError **error) {
    return CHECK_IN_TURN(self, cameo_model_reset(self->handle));
}
