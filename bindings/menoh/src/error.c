#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "private.h"

/* Clients look for these words in a message. */
static const char *const TITLES[] = {
    [menoh_error_code_std_error] = "std",
    [menoh_error_code_unknown_error] = "unknown",
    [menoh_error_code_invalid_filename] = "invalid filename",
    [menoh_error_code_unsupported_onnx_opset_version] = "unsupported onnx opset version",
    [menoh_error_code_onnx_parse_error] = "onnx parse",
    [menoh_error_code_invalid_dtype] = "invalid dtype",
    [menoh_error_code_invalid_attribute_type] = "invalid attribute type",
    [menoh_error_code_unsupported_operator_attribute] = "unsupported operator attribute",
    [menoh_error_code_dimension_mismatch] = "dimension mismatch",
    [menoh_error_code_variable_not_found] = "variable not found",
    [menoh_error_code_index_out_of_range] = "index out of range",
    [menoh_error_code_json_parse_error] = "json parse",
    [menoh_error_code_invalid_backend_name] = "invalid backend name",
    [menoh_error_code_unsupported_operator] = "unsupported operator",
    [menoh_error_code_failed_to_configure_operator] = "failed to configure operator",
    [menoh_error_code_backend_error] = "backend",
    [menoh_error_code_same_named_variable_already_exist] = "same named variable already exist",
    [menoh_error_code_unsupported_input_dims] = "unsupported input dims",
    [menoh_error_code_same_named_parameter_already_exist] = "same named parameter already exist",
    [menoh_error_code_same_named_attribute_already_exist] = "same named attribute already exist",
    [menoh_error_code_invalid_backend_config_error] = "invalid backend config",
    [menoh_error_code_input_not_found_error] = "input not found",
    [menoh_error_code_output_not_found_error] = "output not found",
};

/* The first row that fits counts. Where Menoh tells more apart than Cameo's reasons do, the message decides. */
static const struct {
    const char *reason, *words;
    menoh_error_code code;
} CAUSES[] = {
    {"shape_mismatch", "", menoh_error_code_dimension_mismatch},
    {"type_mismatch", "", menoh_error_code_invalid_dtype},
    {"index_out_of_range", "", menoh_error_code_index_out_of_range},
    {"unsupported", "past the newest known", menoh_error_code_unsupported_onnx_opset_version},
    {"unsupported", "operators that Cameo does not have", menoh_error_code_unsupported_operator},
    {"unsupported", "the attribute \"", menoh_error_code_unsupported_operator_attribute},
    {"invalid_model", "\" must be a", menoh_error_code_invalid_attribute_type},
    {"out_of_memory", "", menoh_error_code_std_error},
    {"panic", "", menoh_error_code_unknown_error},
};

typedef struct {
    char text[MENOH_ERROR_MESSAGE_MAX_LENGTH];
    uint64_t serial; /* failures are counted from 1, across threads */
} message;

/* A goroutine may fail on one thread and ask on another, so the process's latest message is kept too. */
static _Thread_local message own;
static _Thread_local uint64_t latest_when_asked;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static message latest;
static uint64_t last_answered;

/** Why the last call that failed did so. The text is the library's, and stays until this thread fails
 * or asks again. A thread that has already been told of its own failure gets a newer one of another
 * thread that nobody has asked about, so a goroutine may change threads in between. */
const char *menoh_get_last_error_message(void) {
    pthread_mutex_lock(&lock);
    bool own_is_answered = own.serial <= latest_when_asked || own.serial == last_answered;
    bool latest_is_open = latest.serial > latest_when_asked && latest.serial != last_answered;
    if (own.serial == 0 || (own_is_answered && latest_is_open)) own = latest;
    if (own.serial == latest.serial) last_answered = latest.serial;
    latest_when_asked = latest.serial;
    pthread_mutex_unlock(&lock);
    return own.text;
}

/* Drops the last character of a full message, since that may be only a part of one. */
static void end_between_characters(char *text) {
    size_t end = sizeof own.text - 2;
    while (((unsigned char)text[end] & 0xC0) == 0x80) end--;
    text[end] = '\0';
}

menoh_error_code fail(menoh_error_code code, const char *format, ...) {
    size_t start = (size_t)snprintf(own.text, sizeof own.text, "menoh %s error: ", TITLES[code]);
    va_list arguments;
    va_start(arguments, format);
    size_t size = start + (size_t)vsnprintf(own.text + start, sizeof own.text - start, format, arguments);
    va_end(arguments);
    if (size >= sizeof own.text) end_between_characters(own.text);

    pthread_mutex_lock(&lock);
    own.serial = latest.serial + 1;
    latest = own;
    pthread_mutex_unlock(&lock);
    return code;
}

menoh_error_code out_of_memory(void) {
    return fail(menoh_error_code_std_error, "out of memory");
}

static menoh_error_code code_for(const cameo_error *error, menoh_error_code otherwise) {
    for (size_t at = 0; at < LENGTH(CAUSES); at++) {
        bool same_reason = strcmp(cameo_error_get_reason(error), CAUSES[at].reason) == 0;
        if (same_reason && strstr(cameo_error_get_message(error), CAUSES[at].words)) return CAUSES[at].code;
    }
    return otherwise;
}

menoh_error_code from_cameo(cameo_error *error, menoh_error_code otherwise) {
    if (error == NULL) return menoh_error_code_success;
    menoh_error_code code = fail(code_for(error, otherwise), "%s", cameo_error_get_message(error));
    cameo_delete_error(error);
    return code;
}
