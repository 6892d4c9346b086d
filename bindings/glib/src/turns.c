#include "turns.h"

/* All zeros for a caller that blocks. */
typedef struct {
    GTask *task;
    GTaskThreadFunc work;
    GSource *cancellation;
} GCameoTurn;

static void free_turn(GCameoTurn *turn) {
    if (turn->cancellation != NULL) g_source_destroy(turn->cancellation);
    g_clear_pointer(&turn->cancellation, g_source_unref);
    g_clear_object(&turn->task);
    g_free(turn);
}

static void wake(G_GNUC_UNUSED GCancellable *cancellable, GCameoTurns *turns) {
    g_mutex_lock(&turns->lock);
    g_cond_broadcast(&turns->moved);
    g_mutex_unlock(&turns->lock);
}

gboolean _gcameo_turns_wait(GCameoTurns *turns, GCancellable *cancellable, GError **error) {
    GCameoTurn *turn = g_new0(GCameoTurn, 1);
    gulong handler = cancellable != NULL ? g_cancellable_connect(cancellable, G_CALLBACK(wake), turns, NULL) : 0;
    g_mutex_lock(&turns->lock);
    g_queue_push_tail(&turns->queue, turn);
    while (g_queue_peek_head(&turns->queue) != turn && !g_cancellable_set_error_if_cancelled(cancellable, error))
        g_cond_wait(&turns->moved, &turns->lock);
    gboolean served = g_queue_peek_head(&turns->queue) == turn;
    if (!served) g_queue_remove(&turns->queue, turn);
    g_mutex_unlock(&turns->lock);
    g_cancellable_disconnect(cancellable, handler);
    if (!served) free_turn(turn);
    return served;
}

typedef struct {
    GCameoTurns *turns;
    GTask *task;
} Waiter;

static void free_waiter(gpointer waiter) {
    g_object_unref(((Waiter *)waiter)->task);
    g_free(waiter);
}

static int compare_task(gconstpointer turn, gconstpointer task) {
    return ((const GCameoTurn *)turn)->task != task;
}

static gboolean leave_queue(G_GNUC_UNUSED GCancellable *cancellable, Waiter *waiter) {
    GCameoTurns *turns = waiter->turns;
    g_mutex_lock(&turns->lock);
    GList *link = g_queue_find_custom(&turns->queue, waiter->task, compare_task);
    GCameoTurn *turn = link != NULL && link != turns->queue.head ? link->data : NULL;
    if (turn != NULL) g_queue_delete_link(&turns->queue, link);
    g_mutex_unlock(&turns->lock);
    if (turn != NULL) {
        g_task_return_new_error(turn->task, G_IO_ERROR, G_IO_ERROR_CANCELLED, "the run was cancelled");
        free_turn(turn);
    }
    return G_SOURCE_REMOVE;
}

void _gcameo_turns_submit(GCameoTurns *turns, GTask *task, GTaskThreadFunc work) {
    GCameoTurn *turn = g_new(GCameoTurn, 1);
    *turn = (GCameoTurn){task, work, NULL};
    if (g_task_get_cancellable(task) != NULL) {
        Waiter *waiter = g_new(Waiter, 1);
        *waiter = (Waiter){turns, g_object_ref(task)};
        turn->cancellation = g_cancellable_source_new(g_task_get_cancellable(task));
        g_source_set_callback(turn->cancellation, G_SOURCE_FUNC(leave_queue), waiter, free_waiter);
        g_source_attach(turn->cancellation, g_task_get_context(task));
    }
    g_mutex_lock(&turns->lock);
    g_queue_push_tail(&turns->queue, turn);
    gboolean first = turns->queue.length == 1;
    g_mutex_unlock(&turns->lock);
    if (first) g_task_run_in_thread(task, work);
}

void _gcameo_turns_end(GCameoTurns *turns) {
    g_mutex_lock(&turns->lock);
    GCameoTurn *ended = g_queue_pop_head(&turns->queue), *head = g_queue_peek_head(&turns->queue);
    GCameoTurn next = head != NULL ? *head : (GCameoTurn){0};
    g_cond_broadcast(&turns->moved);
    g_mutex_unlock(&turns->lock);
    if (next.task != NULL) g_task_run_in_thread(next.task, next.work);
    free_turn(ended);
}

void _gcameo_turns_clear(GCameoTurns *turns) {
    g_mutex_clear(&turns->lock);
    g_cond_clear(&turns->moved);
}
