#include "private.h"

/**
 * GCameoGeneration:
 *
 * A request that has been started. Running it emits #GCameoGeneration::token for each token.
 */
struct _GCameoGeneration {
    GObject parent;
    cameo_generation *handle;
    gsize prompt_length;
    gint is_started, finish_reason; /* atomic */
};

G_DEFINE_TYPE(GCameoGeneration, gcameo_generation, G_TYPE_OBJECT)

static const char run_tag[] = "gcameo_generation_run_async";
static guint token_signal;

static void gcameo_generation_finalize(GObject *object) {
    cameo_delete_generation(GCAMEO_GENERATION(object)->handle);
    G_OBJECT_CLASS(gcameo_generation_parent_class)->finalize(object);
}

static void gcameo_generation_class_init(GCameoGenerationClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = gcameo_generation_finalize;
    /**
     * GCameoGeneration::token:
     * @self: the generation
     * @text: what the token completes, in whole characters; it may be empty
     * @id: the token's id
     * @logprob: NaN without the option "logprobs"
     */
    token_signal = g_signal_new("token", G_TYPE_FROM_CLASS(klass), G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 3,
                                G_TYPE_STRING, G_TYPE_INT64, G_TYPE_DOUBLE);
}

static void gcameo_generation_init(G_GNUC_UNUSED GCameoGeneration *self) {}

/**
 * gcameo_generator_generate:
 *
 * Returns: (transfer full): a generation that has yet to be run
 */
GCameoGeneration *gcameo_generator_generate(GCameoGenerator *self, GCameoRequest *request, GError **error) {
    READING(request);
    NEW(Generation, generation, generation);
    if (!CHECK(cameo_generate(self->handle, request->handle, &generation->handle)) ||
        !CHECK(cameo_generation_get_prompt_length(generation->handle, &generation->prompt_length)))
        return NULL;
    return g_steal_pointer(&generation);
}

typedef struct {
    GTask *task; /* NULL in a synchronous run */
    char *text;
    gint64 id;
    float logprob;
} Token;

static void free_token(gpointer data) {
    Token *token = data;
    g_clear_object(&token->task);
    g_free(token->text);
    g_free(token);
}

static void emit(gpointer self, const Token *token) {
    g_signal_emit(self, token_signal, 0, token->text, token->id, (double)token->logprob);
}

static gboolean emit_unless_cancelled(gpointer data) {
    const Token *token = data;
    if (!g_cancellable_is_cancelled(g_task_get_cancellable(token->task)))
        emit(g_task_get_source_object(token->task), token);
    return G_SOURCE_REMOVE;
}

/* Takes the token. A source of the task's own priority is dispatched before the task's callback. */
static void deliver(GCameoGeneration *self, Token *token) {
    if (token->task == NULL) {
        emit(self, token);
        free_token(token);
        return;
    }
    g_autoptr(GSource) source = g_idle_source_new();
    g_source_set_priority(source, g_task_get_priority(token->task));
    g_source_set_callback(source, emit_unless_cancelled, token, free_token);
    g_source_attach(source, g_task_get_context(token->task));
}

/* A GCameoLoader of the whole text. The source is the generation, or the task that runs it. */
static gpointer run(gpointer source, G_GNUC_UNUSED const char *text, G_GNUC_UNUSED GStrv list,
                    const cameo_run_options *stop, GError **error) {
    GTask *task = G_IS_TASK(source) ? source : NULL;
    GCameoGeneration *self = task != NULL ? g_task_get_source_object(task) : source;
    if (!g_atomic_int_compare_and_exchange(&self->is_started, FALSE, TRUE)) {
        _gcameo_fail(error, GCAMEO_ERROR_FAILED_PRECONDITION, "no_result", "the generation has been run before");
        return NULL;
    }
    g_autoptr(GString) whole = g_string_new(NULL);
    for (Token token = {0}; CHECK(cameo_generation_next(self->handle, stop, &token.id));) {
        if (token.id < 0) return g_string_free(g_steal_pointer(&whole), FALSE);
        const char *piece;
        gsize length;
        cameo_finish_reason reason;
        if (!CHECK(cameo_generation_get_text(self->handle, &piece, &length)) ||
            !CHECK(cameo_generation_get_logprob(self->handle, &token.logprob)) ||
            !CHECK(cameo_generation_get_finish_reason(self->handle, &reason)))
            break;
        token.task = task != NULL ? g_object_ref(task) : NULL;
        token.text = g_utf8_make_valid(piece, (gssize)length);
        g_string_append(whole, token.text);
        g_atomic_int_set(&self->finish_reason, reason);
        deliver(self, g_memdup2(&token, sizeof token));
    }
    return NULL;
}

/**
 * gcameo_generation_run:
 *
 * Generates to the end, and emits each token on this thread. A generation can be run once.
 *
 * Returns: (transfer full): the whole text
 */
char *gcameo_generation_run(GCameoGeneration *self, GCancellable *cancellable, GError **error) {
    return _gcameo_run_cancellable(self, run, NULL, NULL, cancellable, error);
}

static void run_on_thread(GTask *task, G_GNUC_UNUSED gpointer self, G_GNUC_UNUSED gpointer data,
                          GCancellable *cancellable) {
    GError *error = NULL;
    char *text = _gcameo_run_cancellable(task, run, NULL, NULL, cancellable, &error);
    if (text != NULL)
        g_task_return_pointer(task, text, g_free);
    else
        g_task_return_error(task, error);
}

/**
 * gcameo_generation_run_async:
 *
 * As gcameo_generation_run(), on another thread. The tokens are emitted on the caller's main context, and none after
 * a cancellation.
 */
void gcameo_generation_run_async(GCameoGeneration *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                                 gpointer user_data) {
    g_autoptr(GTask) task = _gcameo_task_new(self, run_tag, cancellable, callback, user_data);
    g_task_run_in_thread(task, run_on_thread);
}

/**
 * gcameo_generation_run_finish:
 *
 * Returns: (transfer full): the whole text
 */
char *gcameo_generation_run_finish(GCameoGeneration *self, GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(self, run_tag, result, error);
}

GCameoFinishReason gcameo_generation_get_finish_reason(GCameoGeneration *self) {
    return (GCameoFinishReason)g_atomic_int_get(&self->finish_reason);
}

/**
 * gcameo_generation_get_prompt_length:
 *
 * Returns: the number of tokens in the prompt
 */
gsize gcameo_generation_get_prompt_length(GCameoGeneration *self) {
    return self->prompt_length;
}
