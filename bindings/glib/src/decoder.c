#include "private.h"

/**
 * GCameoDecoder:
 *
 * Decodes ids that come a few at a time, as from a language model.
 */
DECLARE_WRAPPER(Decoder, decoder);
DEFINE_WRAPPER(Decoder, decoder)

GCameoDecoder *gcameo_decoder_new(GCameoTokenizer *tokenizer, GError **error) {
    NEW(Decoder, decoder, self);
    return CHECK(cameo_make_decoder(HANDLE(tokenizer), &self->handle)) ? g_steal_pointer(&self) : NULL;
}

/**
 * gcameo_decoder_push:
 * @ids: (array length=n_ids):
 *
 * Returns: (transfer full): the text that these ids complete. It may be empty, and never ends within a character.
 */
char *gcameo_decoder_push(GCameoDecoder *self, const gint64 *ids, gsize n_ids, GError **error) {
    WRITING(self);
    const char *text;
    gsize length;
    if (!CHECK(cameo_decoder_push(self->handle, ids, n_ids, &text, &length))) return NULL;
    return g_utf8_make_valid(text, (gssize)length);
}

/**
 * gcameo_decoder_finish:
 *
 * Ends the text. The decoder is then ready for a new one.
 *
 * Returns: (transfer full): the rest of the text
 */
char *gcameo_decoder_finish(GCameoDecoder *self, GError **error) {
    WRITING(self);
    const char *text;
    gsize length;
    return CHECK(cameo_decoder_finish(self->handle, &text, &length)) ? g_utf8_make_valid(text, (gssize)length) : NULL;
}
