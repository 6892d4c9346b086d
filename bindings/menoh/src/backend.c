/* Each of Menoh's backends is Cameo's processor backend, so a choice among them is only checked. */
#include <stdio.h>

#include "private.h"

static menoh_error_code check_composite(span config) {
    const menoh_error_code invalid = menoh_error_code_invalid_backend_config_error;
    span log = json_member(config, "log_output"), backends = json_member(config, "backends");
    if (log.size > 0 && !span_is(log, "\"stdout\"") && !span_is(log, "\"file\"")) {
        return fail(invalid, "\"log_output\" is \"stdout\" or \"file\", not %.*s", SHOWN(log));
    }
    if (backends.size == 0) return menoh_error_code_success;
    if (*backends.data != '[') return fail(invalid, "\"backends\" is a list, not %.*s", SHOWN(backends));
    for (span each = {0}; next_json_item(backends, &each);) {
        if (json_member(each, "type").size == 0) return fail(invalid, "the backend %.*s has no \"type\"", SHOWN(each));
    }
    return menoh_error_code_success;
}

menoh_error_code check_backend(const char *name, const char *config) {
    bool is_composite = strcmp(name, "mkldnn_with_generic_fallback") == 0 || strcmp(name, "composite_backend") == 0;
    if (!is_composite && strcmp(name, "mkldnn") != 0) {
        return fail(menoh_error_code_invalid_backend_name,
                    "\"%s\" is not mkldnn, mkldnn_with_generic_fallback or composite_backend", name);
    }
    if (*config == '\0') return menoh_error_code_success;
    span value;
    const char *fault = read_json(config, &value);
    if (fault != NULL) return fail(menoh_error_code_json_parse_error, "at byte %td of %s", fault - config, config);
    return is_composite ? check_composite(value) : menoh_error_code_success;
}

/* Menoh's threads are OpenMP's, which takes the first number of a list, and passes over what is none. */
menoh_error_code set_threads(cameo_model_builder *builder) {
    const char *setting = getenv("OMP_NUM_THREADS");
    long count = setting != NULL ? strtol(setting, NULL, 10) : 0;
    if (count <= 0) return menoh_error_code_success;
    char text[24];
    snprintf(text, sizeof text, "%ld", count);
    return from_cameo(cameo_model_builder_set_option(builder, "threads", text), menoh_error_code_backend_error);
}
