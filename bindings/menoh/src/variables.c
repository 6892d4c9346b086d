/* Lists of named arrays, and the answers that tables and models give about them. */
#include "private.h"

void *with_room(void *items, size_t count, size_t item_size) {
    bool is_full = (count & (count - 1)) == 0;
    return is_full ? realloc(items, (count > 0 ? 2 * count : 1) * item_size) : items;
}

char *copy_text(span text) {
    char *copy = calloc(text.size + 1, 1);
    if (copy != NULL && text.size > 0) memcpy(copy, text.data, text.size);
    return copy;
}

menoh_error_code add_variable(variables *to, const char *name, menoh_dtype dtype, int32_t rank, const int32_t *dims) {
    variable *items = with_room(to->items, to->count, sizeof *items);
    if (items == NULL) return out_of_memory();
    to->items = items;
    /* A scalar's dims have an address too. */
    variable added = {copy_text(span_of(name)), dtype, rank, calloc(rank > 0 ? (size_t)rank : 1, sizeof *dims), NULL};
    if (added.name == NULL || added.dims == NULL) {
        free(added.name);
        free(added.dims);
        return out_of_memory();
    }
    for (int32_t axis = 0; axis < rank; axis++) added.dims[axis] = dims[axis];
    items[to->count++] = added;
    return menoh_error_code_success;
}

menoh_error_code add_variables(variables *to, const variables *from) {
    for (size_t at = 0; at < from->count; at++) {
        const variable *each = &from->items[at];
        TRY(add_variable(to, each->name, each->dtype, each->rank, each->dims));
    }
    return menoh_error_code_success;
}

variable *find_variable(const variables *among, const char *name) {
    for (size_t at = 0; at < among->count; at++) {
        if (strcmp(among->items[at].name, name) == 0) return &among->items[at];
    }
    return NULL;
}

bool has_variable(const variables *among, span name) {
    for (size_t at = 0; at < among->count; at++) {
        if (span_is(name, among->items[at].name)) return true;
    }
    return false;
}

void free_variables(variables *all) {
    for (size_t at = 0; at < all->count; at++) {
        free(all->items[at].name);
        free(all->items[at].dims);
    }
    free(all->items);
}

static menoh_error_code look_up(const variables *among, const char *name, const variable **found) {
    REQUIRE(name);
    *found = find_variable(among, name);
    return *found == NULL ? fail(menoh_error_code_variable_not_found, "%s", name) : menoh_error_code_success;
}

menoh_error_code get_dtype(const variables *among, const char *name, menoh_dtype *dtype) {
    const variable *found = NULL;
    REQUIRE(dtype);
    TRY(look_up(among, name, &found));
    if (found->dtype == NO_DTYPE) return fail(menoh_error_code_invalid_dtype, "Menoh has no type for \"%s\"", name);
    *dtype = found->dtype;
    return menoh_error_code_success;
}

menoh_error_code get_dims(const variables *among, const char *name, int32_t *rank, const int32_t **dims) {
    const variable *found = NULL;
    REQUIRE(rank);
    REQUIRE(dims);
    TRY(look_up(among, name, &found));
    if (found->rank == NO_FIXED_DIMS) {
        return fail(menoh_error_code_failed_to_configure_operator,
                    "the dims of \"%s\" are not known before a run, or do not fit in 32 bits", name);
    }
    *rank = found->rank;
    *dims = found->dims;
    return menoh_error_code_success;
}

menoh_error_code get_dim(const variables *among, const char *name, int32_t index, int32_t *dim) {
    int32_t rank = 0;
    const int32_t *dims = NULL;
    REQUIRE(dim);
    TRY(get_dims(among, name, &rank, &dims));
    if (index < 0 || index >= rank) {
        return fail(menoh_error_code_index_out_of_range, "\"%s\" has %d dims, and none at %d", name, rank, index);
    }
    *dim = dims[index];
    return menoh_error_code_success;
}

menoh_error_code get_data(const variables *among, const char *name, void **data) {
    const variable *found = NULL;
    REQUIRE(data);
    TRY(look_up(among, name, &found));
    *data = found->data;
    return menoh_error_code_success;
}
