#include "private.h"

/* A cache line. */
enum { ALIGNMENT = 64 };

/* Memory of the model's own, for one variable. */
typedef struct {
    void *data;
    size_t size;
    /* The caller's buffer for this output, if that overlaps another one. It is written after each run. */
    void *copy_to;
} storage;

struct menoh_model {
    cameo_model *engine; /* NULL if there is nothing to compute */
    variables ports;     /* inputs, then outputs */
    storage *storages;   /* one for each port */
};

static menoh_error_code allocate(storage *own) {
    size_t padded = (own->size / ALIGNMENT + 1) * ALIGNMENT;
    own->data = aligned_alloc(ALIGNMENT, padded);
    if (own->data == NULL) return out_of_memory();
    memset(own->data, 0, padded);
    return menoh_error_code_success;
}

static menoh_error_code add_ports(menoh_model_handle model, menoh_model_builder_handle builder) {
    model->storages = calloc(builder->inputs.count + builder->outputs.count + 1, sizeof *model->storages);
    if (model->storages == NULL) return out_of_memory();
    TRY(add_variables(&model->ports, &builder->inputs));
    TRY(add_variables(&model->ports, &builder->outputs));
    for (size_t at = 0; at < model->ports.count; at++) {
        variable *port = &model->ports.items[at], *attached = find_variable(&builder->attached, port->name);
        TRY(measure(port->name, port->dtype, port->rank, port->dims, &model->storages[at].size));
        if (attached == NULL) TRY(allocate(&model->storages[at]));
        port->data = attached != NULL ? attached->data : model->storages[at].data;
    }
    return menoh_error_code_success;
}

/* The data need not be the very one that the table was built from. */
static menoh_error_code check_as_profiled(const variable *port, const cameo_profile_table *table) {
    variables inferred = {0};
    menoh_error_code code = add_inferred(&inferred, table, port->name);
    const variable *found = inferred.count > 0 ? inferred.items : NULL;
    bool is_same = found != NULL && found->dtype == port->dtype && found->rank == port->rank &&
                   memcmp(found->dims, port->dims, (size_t)port->rank * sizeof *port->dims) == 0;
    free_variables(&inferred);
    if (code != 0 || is_same) return code;
    return fail(menoh_error_code_dimension_mismatch, "\"%s\" has another type or other dims in the table", port->name);
}

static menoh_error_code attach(cameo_model_builder *builder, const variable *port, storage *own) {
    cameo_error *error = cameo_model_builder_attach_external_buffer(builder, port->name, port->data, own->size);
    /* Menoh lets an output go where an input came from. */
    if (strcmp(cameo_error_get_reason(error), "overlap") == 0) {
        cameo_delete_error(error);
        TRY(allocate(own));
        own->copy_to = port->data;
        error = cameo_model_builder_attach_external_buffer(builder, port->name, own->data, own->size);
    }
    return from_cameo(error, menoh_error_code_backend_error);
}

static menoh_error_code build_engine(menoh_model_handle model, const translation *made) {
    const menoh_error_code refused = menoh_error_code_backend_error;
    cameo_model_builder *builder = NULL;
    TRY(from_cameo(cameo_make_model_builder(made->table, &builder), refused));
    menoh_error_code code = set_threads(builder);
    for (size_t at = 0; code == 0 && at < model->ports.count; at++) {
        code = check_as_profiled(&model->ports.items[at], made->table);
        if (code == 0) code = attach(builder, &model->ports.items[at], &model->storages[at]);
    }
    if (code == 0) code = from_cameo(cameo_build_model(builder, made->data, &model->engine), refused);
    cameo_delete_model_builder(builder);
    return code;
}

static menoh_error_code prepare(menoh_model_handle model, menoh_model_builder_handle builder,
                                menoh_model_data_handle data) {
    TRY(add_ports(model, builder));
    if (builder->outputs.count == 0) return menoh_error_code_success;
    names defined = {0};
    translation made = {0};
    request asked = {&builder->inputs, &builder->outputs, builder->drops_reshapes};
    menoh_error_code code = resolve_names(data, &builder->inputs, &builder->outputs, &defined);
    if (code == 0) code = translate(data, asked, &made);
    if (code == 0) code = build_engine(model, &made);
    free_translation(&made);
    free(defined.items);
    return code;
}

/** Builds a model, which needs neither the builder nor the data afterwards.
 *
 * `backend` is "mkldnn", "mkldnn_with_generic_fallback" or "composite_backend", and each gives Cameo's
 * processor backend. `config` is a JSON object or empty, and is only checked. The environment variable
 * OMP_NUM_THREADS sets the number of threads. */
menoh_error_code menoh_build_model(menoh_model_builder_handle builder, menoh_model_data_handle data,
                                   const char *backend, const char *config, menoh_model_handle *out) {
    REQUIRE(builder);
    REQUIRE(data);
    REQUIRE(backend);
    REQUIRE(out);
    TRY(check_backend(backend, config != NULL ? config : ""));
    menoh_model_handle model = calloc(1, sizeof *model);
    if (model == NULL) return out_of_memory();
    menoh_error_code code = prepare(model, builder, data);
    if (code == 0) *out = model;
    else menoh_delete_model(model);
    return code;
}

/** Frees a model, and the buffers that were not attached. */
void menoh_delete_model(menoh_model_handle model) {
    if (model == NULL) return;
    cameo_delete_model(model->engine);
    for (size_t at = 0; at < model->ports.count; at++) free(model->storages[at].data);
    free(model->storages);
    free_variables(&model->ports);
    free(model);
}

/** Gets the buffer of an input or an output: the attached one, or else the model's own, which starts as
 * zeros. Its address never changes. */
menoh_error_code menoh_model_get_variable_buffer_handle(menoh_model_handle model, const char *name, void **data) {
    REQUIRE(model);
    return get_data(&model->ports, name, data);
}

/** Gets the element type of an input or an output. */
menoh_error_code menoh_model_get_variable_dtype(menoh_model_handle model, const char *name, menoh_dtype *dtype) {
    REQUIRE(model);
    return get_dtype(&model->ports, name, dtype);
}

/** Gets the number of its dims. */
menoh_error_code menoh_model_get_variable_dims_size(menoh_model_handle model, const char *name, int32_t *rank) {
    return menoh_model_get_variable_dims(model, name, rank, &(const int32_t *){NULL});
}

/** Gets one of its dims. */
menoh_error_code menoh_model_get_variable_dims_at(menoh_model_handle model, const char *name, int32_t index,
                                                  int32_t *dim) {
    REQUIRE(model);
    return get_dim(&model->ports, name, index, dim);
}

/** Gets all its dims, which live as long as the model. */
menoh_error_code menoh_model_get_variable_dims(menoh_model_handle model, const char *name, int32_t *rank,
                                               const int32_t **dims) {
    REQUIRE(model);
    return get_dims(&model->ports, name, rank, dims);
}

/** Computes the outputs' buffers from the inputs'. A model runs on one thread at a time. */
menoh_error_code menoh_model_run(menoh_model_handle model) {
    REQUIRE(model);
    if (model->engine == NULL) return menoh_error_code_success;
    TRY(from_cameo(cameo_model_run(model->engine, NULL), menoh_error_code_backend_error));
    for (size_t at = 0; at < model->ports.count; at++) {
        const storage *own = &model->storages[at];
        if (own->copy_to != NULL) memcpy(own->copy_to, own->data, own->size);
    }
    return menoh_error_code_success;
}
