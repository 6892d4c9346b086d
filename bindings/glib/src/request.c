#include "private.h"

/**
 * GCameoRequest:
 *
 * A prompt and its options. It can be used for many generations.
 */
DEFINE_WRAPPER(Request, request)

/**
 * gcameo_request_new:
 *
 * Makes one with an empty prompt, and the settings in the generator's folder as its options.
 */
GCameoRequest *gcameo_request_new(GCameoGenerator *generator, GError **error) {
    NEW(Request, request, self);
    return CHECK(cameo_make_request(generator->handle, &self->handle)) ? g_steal_pointer(&self) : NULL;
}

/**
 * gcameo_request_set_text:
 *
 * Makes the prompt a text to continue.
 */
gboolean gcameo_request_set_text(GCameoRequest *self, const char *text, GError **error) {
    WRITING(self);
    return CHECK(cameo_request_set_text(self->handle, text, strlen(text)));
}

/**
 * gcameo_request_set_ids:
 * @ids: (array length=n_ids):
 *
 * Makes the prompt these tokens, and no others.
 */
gboolean gcameo_request_set_ids(GCameoRequest *self, const gint64 *ids, gsize n_ids, GError **error) {
    WRITING(self);
    return CHECK(cameo_request_set_ids(self->handle, ids, n_ids));
}

/**
 * gcameo_request_add_message:
 * @role: usually "system", "user" or "assistant"
 *
 * Appends a message to the conversation. A prompt of another kind is replaced.
 */
gboolean gcameo_request_add_message(GCameoRequest *self, const char *role, const char *content, GError **error) {
    WRITING(self);
    return CHECK(cameo_request_add_message(self->handle, role, content, strlen(content)));
}

/**
 * gcameo_request_set_messages:
 *
 * Makes the prompt a conversation, given as a JSON list.
 */
gboolean gcameo_request_set_messages(GCameoRequest *self, const char *json, GError **error) {
    WRITING(self);
    return CHECK(cameo_request_set_messages(self->handle, json));
}

/**
 * gcameo_request_set_option:
 * @key: such as "max_tokens", "temperature", "stop" or "json_schema"
 */
gboolean gcameo_request_set_option(GCameoRequest *self, const char *key, const char *value, GError **error) {
    WRITING(self);
    return CHECK(cameo_request_set_option(self->handle, key, value));
}
