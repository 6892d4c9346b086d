/* The runs of a model. */
#include "model-private.h"

static const char run_tag[] = "gcameo_model_run_async";

/* All that a run takes, as it was at the call. */
typedef struct {
    GCameoInputs *inputs;
    guint timeout;
    gboolean return_states;
} Run;

static Run *new_run(GCameoModel *self, GCameoInputs *inputs) {
    Run *run = g_new(Run, 1);
    run->inputs = _gcameo_inputs_copy(inputs);
    run->timeout = (guint)g_atomic_int_get(&self->timeout);
    run->return_states = g_atomic_int_get(&self->return_states);
    return run;
}

static void free_run(gpointer data) {
    Run *run = data;
    g_object_unref(run->inputs);
    g_free(run);
}

static gboolean has_states(GCameoModel *self) {
    return g_hash_table_size(self->states) > 0;
}

static gboolean set_input(GCameoModel *self, const char *name, GCameoValue *value, GError **error) {
    g_autoptr(cameo_value) none = NULL;
    if (value == NULL && !CHECK(cameo_make_none_value(&none))) return FALSE;
    return CHECK(cameo_model_set_input_value(self->handle, name, value != NULL ? value->handle : none));
}

/* A model with states cannot be cleared between runs, so this keeps a run from using the last one's inputs. */
static gboolean forget_inputs(GCameoModel *self, const GCameoInputs *inputs, GError **error) {
    g_autolist(GCameoPort) ports = gcameo_model_get_inputs(self);
    for (GList *port = ports; port != NULL; port = port->next) {
        const char *name = gcameo_port_get_name(port->data);
        if (g_hash_table_contains(inputs->values, name) || g_hash_table_contains(self->states, name)) continue;
        if (gcameo_port_is_optional(port->data)) {
            if (!set_input(self, name, NULL, error)) return FALSE;
        } else if (inputs->encoding == NULL) {
            return _gcameo_fail(error, GCAMEO_ERROR_FAILED_PRECONDITION, "input_not_set", "the input \"%s\" is not set",
                                name);
        }
    }
    return TRUE;
}

static gboolean set_inputs(GCameoModel *self, const GCameoInputs *inputs, GError **error) {
    if (has_states(self) && !forget_inputs(self, inputs, error)) return FALSE;
    if (inputs->encoding != NULL && !CHECK(cameo_model_set_encoding(self->handle, inputs->encoding->handle)))
        return FALSE;
    GHashTableIter values;
    g_hash_table_iter_init(&values, inputs->values);
    for (gpointer name, value; g_hash_table_iter_next(&values, &name, &value);)
        if (!set_input(self, name, value, error)) return FALSE;
    g_hash_table_iter_init(&values, inputs->bound_outputs);
    for (gpointer name, tensor; g_hash_table_iter_next(&values, &name, &tensor);)
        if (!CHECK(cameo_model_bind_output(self->handle, name, GCAMEO_TENSOR(tensor)->handle))) return FALSE;
    return TRUE;
}

static void unbind_output(gpointer name, G_GNUC_UNUSED gpointer tensor, gpointer model) {
    cameo_delete_error(cameo_model_unbind_output(model, name));
}

static gboolean compute(GCameoModel *self, const Run *run, GCancellable *cancellable, GError **error) {
    g_autoptr(cameo_run_options) options = NULL;
    if (!CHECK(cameo_make_run_options(&options)) ||
        !CHECK(cameo_run_options_set_timeout(options, run->timeout * (guint64)1000)))
        return FALSE;
    gulong handler = _gcameo_connect_cancellable(cancellable, options);
    gboolean done = CHECK(cameo_model_run(self->handle, options));
    g_cancellable_disconnect(cancellable, handler);
    return done;
}

static gboolean is_output_of_state(G_GNUC_UNUSED gpointer input, gpointer output, gpointer name) {
    return g_str_equal(output, name);
}

static GCameoOutputs *get_outputs(GCameoModel *self, const Run *run, GError **error) {
    NEW(Outputs, outputs, outputs);
    g_autolist(GCameoPort) ports = gcameo_model_get_outputs(self);
    for (GList *port = ports; port != NULL; port = port->next) {
        const char *name = gcameo_port_get_name(port->data);
        if (!run->return_states && g_hash_table_find(self->states, is_output_of_state, (gpointer)name)) continue;
        GCameoTensor *bound = g_hash_table_lookup(run->inputs->bound_outputs, name);
        cameo_value *value;
        if (!CHECK(bound != NULL ? cameo_make_tensor_value(bound->handle, &value)
                                 : cameo_model_get_output_value(self->handle, name, &value)))
            return NULL;
        _gcameo_outputs_add(outputs, name, value);
    }
    return g_steal_pointer(&outputs);
}

/* Ends the turn. */
static GCameoOutputs *run_in_turn(GCameoModel *self, const Run *run, GCancellable *cancellable, GError **error) {
    gboolean done = !g_cancellable_set_error_if_cancelled(cancellable, error) && set_inputs(self, run->inputs, error) &&
                    compute(self, run, cancellable, error);
    GCameoOutputs *outputs = done ? get_outputs(self, run, error) : NULL;
    g_hash_table_foreach(run->inputs->bound_outputs, unbind_output, self->handle);
    if (!has_states(self)) cameo_delete_error(cameo_model_clear(self->handle));
    _gcameo_turns_end(&self->turns);
    return outputs;
}

static void run_on_thread(GTask *task, gpointer self, gpointer run, GCancellable *cancellable) {
    GError *error = NULL;
    GCameoOutputs *outputs = run_in_turn(self, run, cancellable, &error);
    /* A script may hold the task until its next collection. */
    g_task_set_task_data(task, NULL, NULL);
    if (outputs != NULL)
        g_task_return_pointer(task, outputs, g_object_unref);
    else
        g_task_return_error(task, error);
}

/**
 * gcameo_model_run:
 * @inputs: all of them, though states and optionals may be left out
 *
 * Waits for earlier runs, and computes the outputs. After a failure the model stays usable.
 *
 * Returns: (transfer full):
 */
GCameoOutputs *gcameo_model_run(GCameoModel *self, GCameoInputs *inputs, GCancellable *cancellable, GError **error) {
    Run *run = new_run(self, inputs);
    gboolean served = _gcameo_turns_wait(&self->turns, cancellable, error);
    GCameoOutputs *outputs = served ? run_in_turn(self, run, cancellable, error) : NULL;
    free_run(run);
    return outputs;
}

/**
 * gcameo_model_run_async:
 *
 * As gcameo_model_run(), on another thread. The run keeps the model and the inputs alive.
 *
 * If it is cancelled, it gives %G_IO_ERROR_CANCELLED; unless it has advanced a state by then, and so gives its outputs.
 */
void gcameo_model_run_async(GCameoModel *self, GCameoInputs *inputs, GCancellable *cancellable,
                            GAsyncReadyCallback callback, gpointer user_data) {
    GTask *task = _gcameo_task_new(self, run_tag, cancellable, callback, user_data);
    g_task_set_task_data(task, new_run(self, inputs), free_run);
    g_task_set_check_cancellable(task, !has_states(self));
    _gcameo_turns_submit(&self->turns, task, run_on_thread);
}

/**
 * gcameo_model_run_finish:
 *
 * Returns: (transfer full):
 */
GCameoOutputs *gcameo_model_run_finish(GCameoModel *self, GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(self, run_tag, result, error);
}
