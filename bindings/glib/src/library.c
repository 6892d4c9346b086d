/* Errors, and what the library says of itself. */
#include "private.h"

G_DEFINE_QUARK(gcameo-error-quark, gcameo_error)

gboolean _gcameo_fail(GError **error, GCameoError code, const char *reason, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (code == GCAMEO_ERROR_CANCELLED)
        g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_CANCELLED, message);
    else
        g_set_error(error, GCAMEO_ERROR, (int)code, "%s [%s]", message, reason);
    return FALSE;
}

gboolean _gcameo_check(cameo_error *failure, GError **error) {
    if (failure == NULL) return TRUE;
    _gcameo_fail(error, (GCameoError)cameo_error_get_code(failure), cameo_error_get_reason(failure), "%s",
                 cameo_error_get_message(failure));
    cameo_delete_error(failure);
    return FALSE;
}

/**
 * gcameo_get_version:
 *
 * Returns: the version of the library that is loaded, as "major.minor.patch"
 */
const char *gcameo_get_version(void) {
    return cameo_get_version();
}

/**
 * gcameo_get_instruction_set:
 *
 * Returns: the instruction set that the kernels use on this machine, such as "avx2"
 */
const char *gcameo_get_instruction_set(void) {
    return cameo_get_instruction_set();
}

/**
 * gcameo_check_backend:
 * @backend: a backend
 * @error: gets %GCAMEO_ERROR_UNAVAILABLE, naming what is missing
 *
 * Returns: whether this build and this machine can use @backend
 */
gboolean gcameo_check_backend(GCameoBackend backend, GError **error) {
    g_autoptr(GEnumClass) backends = g_type_class_ref(GCAMEO_TYPE_BACKEND);
    const GEnumValue *known = g_enum_get_value(backends, (int)backend);
    g_autofree char *name = known != NULL ? g_strdup(known->value_nick) : g_strdup_printf("%d", (int)backend);
    return _gcameo_check(cameo_check_backend(name), error);
}
