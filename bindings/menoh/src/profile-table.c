#include "private.h"

/** Makes a builder with no inputs and no outputs. */
menoh_error_code menoh_make_variable_profile_table_builder(menoh_variable_profile_table_builder_handle *out) {
    REQUIRE(out);
    menoh_variable_profile_table_builder_handle builder = calloc(1, sizeof *builder);
    if (builder == NULL) return out_of_memory();
    *out = builder;
    return menoh_error_code_success;
}

/** Frees a table builder. */
void menoh_delete_variable_profile_table_builder(menoh_variable_profile_table_builder_handle builder) {
    if (builder == NULL) return;
    free_variables(&builder->inputs);
    free_variables(&builder->outputs);
    free(builder);
}

/** Gives an input its type and dims, which every input needs. Of two profiles for one name, the first counts. */
menoh_error_code menoh_variable_profile_table_builder_add_input_profile(
    menoh_variable_profile_table_builder_handle builder, const char *name, menoh_dtype dtype, int32_t rank,
    const int32_t *dims) {
    REQUIRE(builder);
    REQUIRE(name);
    TRY(measure(name, dtype, rank, dims, &(size_t){0}));
    if (find_variable(&builder->inputs, name)) return menoh_error_code_success;
    return add_variable(&builder->inputs, name, dtype, rank, dims);
}

/** Likewise, with two dims.
 * @deprecated menoh_variable_profile_table_builder_add_input_profile */
menoh_error_code menoh_variable_profile_table_builder_add_input_profile_dims_2(
    menoh_variable_profile_table_builder_handle builder, const char *name, menoh_dtype dtype, int32_t batch,
    int32_t size) {
    return menoh_variable_profile_table_builder_add_input_profile(builder, name, dtype, 2, (int32_t[]){batch, size});
}

/** Likewise, with four.
 * @deprecated menoh_variable_profile_table_builder_add_input_profile */
menoh_error_code menoh_variable_profile_table_builder_add_input_profile_dims_4(
    menoh_variable_profile_table_builder_handle builder, const char *name, menoh_dtype dtype, int32_t batch,
    int32_t channels, int32_t height, int32_t width) {
    const int32_t dims[] = {batch, channels, height, width};
    return menoh_variable_profile_table_builder_add_input_profile(builder, name, dtype, 4, dims);
}

/** Asks for a variable as an output. Any variable of the graph will do, once. */
menoh_error_code menoh_variable_profile_table_builder_add_output_name(
    menoh_variable_profile_table_builder_handle builder, const char *name) {
    REQUIRE(builder);
    REQUIRE(name);
    if (find_variable(&builder->outputs, name)) {
        return fail(menoh_error_code_same_named_variable_already_exist, "\"%s\" is an output already", name);
    }
    return add_variable(&builder->outputs, name, NO_DTYPE, NO_FIXED_DIMS, NULL);
}

/** Likewise. `dtype` is ignored, since an output's type is inferred.
 * @deprecated menoh_variable_profile_table_builder_add_output_name */
menoh_error_code menoh_variable_profile_table_builder_add_output_profile(
    menoh_variable_profile_table_builder_handle builder, const char *name, menoh_dtype dtype) {
    (void)dtype;
    return menoh_variable_profile_table_builder_add_output_name(builder, name);
}

static bool succeeds(cameo_error *error) {
    bool is_success = error == NULL;
    cameo_delete_error(error);
    return is_success;
}

menoh_error_code add_inferred(variables *to, const cameo_profile_table *table, const char *name) {
    cameo_dtype dtype;
    const int64_t *wide = NULL;
    size_t rank = 0;
    if (!succeeds(cameo_profile_table_get_dtype(table, name, &dtype))) return menoh_error_code_success;
    bool is_fixed = succeeds(cameo_profile_table_get_dims(table, name, &wide, &rank));
    int32_t *dims = calloc(rank + 1, sizeof *dims);
    if (dims == NULL) return out_of_memory();
    for (size_t axis = 0; axis < rank; axis++) {
        is_fixed &= wide[axis] >= 0 && wide[axis] <= INT32_MAX;
        dims[axis] = (int32_t)wide[axis];
    }
    int32_t known_rank = is_fixed ? (int32_t)rank : NO_FIXED_DIMS;
    menoh_error_code code = add_variable(to, name, dtype_from_cameo(dtype), known_rank, dims);
    free(dims);
    return code;
}

/* Menoh drops every Reshape of a file, so programs run files at other batch sizes than their Reshapes name.
 * Here the Reshapes count, unless only dropping them lets the dims fit. */
static menoh_error_code infer(menoh_variable_profile_table_handle table, menoh_model_data_handle data,
                              translation *made) {
    request asked = {.inputs = &table->inputs};
    menoh_error_code code = translate(data, asked, made);
    if (code != menoh_error_code_dimension_mismatch) return code;
    free_translation(made);
    asked.drops_reshapes = true;
    table->drops_reshapes = translate(data, asked, made) == 0;
    if (table->drops_reshapes) return menoh_error_code_success;
    /* The message must be about the graph as it was written. */
    free_translation(made);
    asked.drops_reshapes = false;
    return translate(data, asked, made);
}

static menoh_error_code add_all(menoh_variable_profile_table_handle table, menoh_model_data_handle data,
                                const names *defined) {
    if (defined->count == 0) return menoh_error_code_success;
    translation made = {0};
    menoh_error_code code = infer(table, data, &made);
    for (size_t at = 0; code == 0 && at < defined->count; at++) {
        char *name = copy_text(defined->items[at]);
        code = name == NULL ? out_of_memory() : add_inferred(&table->all, made.table, name);
        free(name);
    }
    free_translation(&made);
    return code;
}

static menoh_error_code add_outputs(menoh_variable_profile_table_handle table, const variables *asked) {
    for (size_t at = 0; at < asked->count; at++) {
        variable output = asked->items[at];
        const int32_t *dims = NULL;
        /* An input that is also asked for has one buffer, and nothing to compute. */
        if (find_variable(&table->inputs, output.name)) continue;
        TRY(get_dtype(&table->all, output.name, &output.dtype));
        TRY(get_dims(&table->all, output.name, &output.rank, &dims));
        TRY(add_variable(&table->outputs, output.name, output.dtype, output.rank, dims));
    }
    return menoh_error_code_success;
}

/** Checks the whole graph, and infers the type and dims of each of its variables.
 *
 * Errors: input_not_found_error for a profile that no node reads; variable_not_found for an input
 * without one; output_not_found_error; dimension_mismatch; unsupported_operator; those of attributes. */
menoh_error_code menoh_build_variable_profile_table(menoh_variable_profile_table_builder_handle builder,
                                                    menoh_model_data_handle data,
                                                    menoh_variable_profile_table_handle *out) {
    REQUIRE(builder);
    REQUIRE(data);
    REQUIRE(out);
    menoh_variable_profile_table_handle table = calloc(1, sizeof *table);
    if (table == NULL) return out_of_memory();
    names defined = {0};
    menoh_error_code code = resolve_names(data, &builder->inputs, &builder->outputs, &defined);
    if (code == 0) code = add_variables(&table->inputs, &builder->inputs);
    if (code == 0) code = add_all(table, data, &defined);
    if (code == 0) code = add_outputs(table, &builder->outputs);
    free(defined.items);
    if (code == 0) *out = table;
    else menoh_delete_variable_profile_table(table);
    return code;
}

/** Frees a table. */
void menoh_delete_variable_profile_table(menoh_variable_profile_table_handle table) {
    if (table == NULL) return;
    free_variables(&table->inputs);
    free_variables(&table->outputs);
    free_variables(&table->all);
    free(table);
}

/** Gets the element type of any variable: an input, a parameter or a node's output. */
menoh_error_code menoh_variable_profile_table_get_dtype(menoh_variable_profile_table_handle table, const char *name,
                                                        menoh_dtype *dtype) {
    REQUIRE(table);
    return get_dtype(&table->all, name, dtype);
}

/** Gets the number of its dims. */
menoh_error_code menoh_variable_profile_table_get_dims_size(menoh_variable_profile_table_handle table, const char *name,
                                                            int32_t *rank) {
    return menoh_variable_profile_table_get_dims(table, name, rank, &(const int32_t *){NULL});
}

/** Gets one of its dims. */
menoh_error_code menoh_variable_profile_table_get_dims_at(menoh_variable_profile_table_handle table, const char *name,
                                                          int32_t index, int32_t *dim) {
    REQUIRE(table);
    return get_dim(&table->all, name, index, dim);
}

/** Gets all its dims, which live as long as the table. */
menoh_error_code menoh_variable_profile_table_get_dims(menoh_variable_profile_table_handle table, const char *name,
                                                       int32_t *rank, const int32_t **dims) {
    REQUIRE(table);
    return get_dims(&table->all, name, rank, dims);
}
