#include "private.h"

static const struct {
    cameo_dtype cameo;
    int32_t size;
} DTYPES[] = {
    [menoh_dtype_float32] = {CAMEO_FLOAT32, 4}, [menoh_dtype_float16] = {CAMEO_FLOAT16, 2},
    [menoh_dtype_float64] = {CAMEO_FLOAT64, 8}, [menoh_dtype_int8] = {CAMEO_INT8, 1},
    [menoh_dtype_int16] = {CAMEO_INT16, 2},     [menoh_dtype_int32] = {CAMEO_INT32, 4},
    [menoh_dtype_int64] = {CAMEO_INT64, 8},
};

/** Gets the size of one element in bytes. */
menoh_error_code menoh_dtype_size(menoh_dtype dtype, int32_t *size) {
    REQUIRE(size);
    if ((size_t)dtype >= LENGTH(DTYPES)) return fail(menoh_error_code_invalid_dtype, "there is no type %d", dtype);
    *size = DTYPES[dtype].size;
    return menoh_error_code_success;
}

cameo_dtype dtype_to_cameo(menoh_dtype dtype) {
    return DTYPES[dtype].cameo;
}

menoh_dtype dtype_from_cameo(cameo_dtype dtype) {
    for (size_t at = 0; at < LENGTH(DTYPES); at++) {
        if (DTYPES[at].cameo == dtype) return (menoh_dtype)at;
    }
    return NO_DTYPE;
}

menoh_error_code measure(const char *name, menoh_dtype dtype, int32_t rank, const int32_t *dims, size_t *size) {
    const menoh_error_code bad_dims = menoh_error_code_unsupported_input_dims;
    int32_t element_size = 0;
    TRY(menoh_dtype_size(dtype, &element_size));
    if (rank < 0) return fail(bad_dims, "\"%s\" cannot have %d dims", name, rank);
    if (rank > 0) REQUIRE(dims);
    ptrdiff_t product = element_size;
    for (int32_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0) return fail(bad_dims, "\"%s\" cannot have a dim of %d", name, dims[axis]);
        if (__builtin_mul_overflow(product, dims[axis], &product)) return fail(bad_dims, "\"%s\" is too large", name);
    }
    *size = (size_t)product;
    return menoh_error_code_success;
}
