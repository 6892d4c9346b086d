#include "private.h"

/** Makes a builder of models with the table's inputs and outputs. It does not keep the table. */
menoh_error_code menoh_make_model_builder(menoh_variable_profile_table_handle table, menoh_model_builder_handle *out) {
    REQUIRE(table);
    REQUIRE(out);
    menoh_model_builder_handle builder = calloc(1, sizeof *builder);
    if (builder == NULL) return out_of_memory();
    builder->drops_reshapes = table->drops_reshapes;
    menoh_error_code code = add_variables(&builder->inputs, &table->inputs);
    if (code == 0) code = add_variables(&builder->outputs, &table->outputs);
    if (code == 0) *out = builder;
    else menoh_delete_model_builder(builder);
    return code;
}

/** Frees a model builder. */
void menoh_delete_model_builder(menoh_model_builder_handle builder) {
    if (builder == NULL) return;
    free_variables(&builder->inputs);
    free_variables(&builder->outputs);
    free_variables(&builder->attached);
    free(builder);
}

/** Has models read an input from, or write an output to, the caller's memory. That holds the whole
 * variable in row-major order, is aligned for its elements, and is borrowed until the model is deleted.
 * A name that is neither an input nor an output has no effect. */
menoh_error_code menoh_model_builder_attach_external_buffer(menoh_model_builder_handle builder, const char *name,
                                                            void *elements) {
    REQUIRE(builder);
    REQUIRE(name);
    REQUIRE(elements);
    if (find_variable(&builder->attached, name)) {
        return fail(menoh_error_code_same_named_variable_already_exist, "\"%s\" has a buffer already", name);
    }
    TRY(add_variable(&builder->attached, name, NO_DTYPE, NO_FIXED_DIMS, NULL));
    builder->attached.items[builder->attached.count - 1].data = elements;
    return menoh_error_code_success;
}
