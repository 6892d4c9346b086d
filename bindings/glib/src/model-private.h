/* What a model shares with its builder and its runs. */
#pragma once

#include "private.h"
#include "turns.h"

/* Inputs and outputs are classes, since the values of a GHashTable leak: in PyGObject 3.42 when it is an
 * argument, and in GJS 1.74 when it is a result. */
struct _GCameoInputs {
    GObject parent;
    GHashTable *values; /* NULL until one is set */
    GHashTable *bound_outputs; /* likewise */
    GCameoEncoding *encoding;
    GRWLock lock;
};

/* The copy always has both tables. */
GCameoInputs *_gcameo_inputs_copy(GCameoInputs *self);

/* Takes the handle. */
void _gcameo_outputs_add(GCameoOutputs *self, const char *name, cameo_value *handle);

/* A table from names to values or NULL, which owns both. */
GHashTable *_gcameo_values_new(void);

struct _GCameoModel {
    GObject parent;
    cameo_model *handle; /* used only in a turn */
    GCameoTurns turns;
    cameo_model *prototype; /* a clone that never runs, so that ports and clones need not wait for a turn */
    GHashTable *metadata;
    GHashTable *states; /* from the name of each state's input to that of its output */
    guint timeout;
    gboolean return_states;
};

/* Takes the handle. Neither table may change afterwards. */
GCameoModel *_gcameo_model_wrap(cameo_model *handle, GHashTable *metadata, GHashTable *states, GError **error);

GCameoModelBuilder *_gcameo_model_builder_new(GCameoModelData *data, GCameoProfileTable *table, GStrv settings,
                                              GError **error);
GCameoModel *_gcameo_model_builder_build(GCameoModelBuilder *self, const cameo_run_options *stop, GError **error);
