/* A queue for what only one thread may use at a time. Callers that block and tasks are served in one
 * order, and a task has no thread until its turn comes. */
#pragma once

#include <gio/gio.h>

/* All zeros is an empty queue. */
typedef struct {
    GMutex lock;
    GCond moved;
    GQueue queue; /* of GCameoTurn; the head is being served */
} GCameoTurns;

/* Blocks until the caller's turn, which it must end. Fails only if it is cancelled first. */
gboolean _gcameo_turns_wait(GCameoTurns *turns, GCancellable *cancellable, GError **error);

/* Takes a task, and in its turn runs `work` on a thread; that must end the turn. A task that is cancelled
 * while it waits returns at once. Its source object must keep `turns` alive. */
void _gcameo_turns_submit(GCameoTurns *turns, GTask *task, GTaskThreadFunc work);

void _gcameo_turns_end(GCameoTurns *turns);

void _gcameo_turns_clear(GCameoTurns *turns);
