#include "private.h"

/**
 * GCameoTokenizer:
 *
 * Turns text into a model's ids, and back. It never changes. In the text that it gives, U+FFFD stands for
 * a NUL, and for bytes that make no character.
 */
DEFINE_WRAPPER(Tokenizer, tokenizer)

static const char load_tag[] = "gcameo_tokenizer_load_async";

/* Returns another reference to `self`, or NULL. */
static GCameoTokenizer *configure(GCameoTokenizer *self, GStrv settings, GError **error) {
    for (; *settings != NULL; settings += 2)
        if (!CHECK(cameo_tokenizer_set_option(self->handle, settings[0], settings[1]))) return NULL;
    return g_object_ref(self);
}

static gpointer load(G_GNUC_UNUSED gpointer source, const char *path, GStrv settings,
                     G_GNUC_UNUSED const cameo_run_options *stop, GError **error) {
    NEW(Tokenizer, tokenizer, self);
    return CHECK(cameo_make_tokenizer_from_file(path, &self->handle)) ? configure(self, settings, error) : NULL;
}

/**
 * gcameo_tokenizer_new:
 * @path: (type filename):
 * @options: (nullable):
 *
 * Reads Hugging Face's tokenizer.json or SentencePiece's .model.
 */
GCameoTokenizer *gcameo_tokenizer_new(const char *path, GCameoTokenizerOptions *options, GError **error) {
    g_auto(GStrv) settings = _gcameo_options_list(options);
    return load(NULL, path, settings, NULL, error);
}

/**
 * gcameo_tokenizer_load_async:
 * @path: (type filename):
 * @options: (nullable):
 *
 * As gcameo_tokenizer_new(), on another thread.
 */
void gcameo_tokenizer_load_async(const char *path, GCameoTokenizerOptions *options, GCancellable *cancellable,
                                 GAsyncReadyCallback callback, gpointer user_data) {
    _gcameo_task_load(_gcameo_task_new(NULL, load_tag, cancellable, callback, user_data), load, path, options);
}

/**
 * gcameo_tokenizer_load_finish:
 *
 * Returns: (transfer full):
 */
GCameoTokenizer *gcameo_tokenizer_load_finish(GAsyncResult *result, GError **error) {
    return _gcameo_task_finish(NULL, load_tag, result, error);
}

/**
 * gcameo_tokenizer_new_from_bytes:
 * @options: (nullable):
 *
 * As gcameo_tokenizer_new(), from the contents of such a file.
 */
GCameoTokenizer *gcameo_tokenizer_new_from_bytes(GBytes *bytes, GCameoTokenizerOptions *options, GError **error) {
    g_auto(GStrv) settings = _gcameo_options_list(options);
    gsize size;
    gconstpointer data = g_bytes_get_data(bytes, &size);
    NEW(Tokenizer, tokenizer, self);
    return CHECK(cameo_make_tokenizer_from_bytes(data, size, &self->handle)) ? configure(self, settings, error) : NULL;
}

/**
 * gcameo_tokenizer_with_options:
 *
 * Returns: (transfer full): a tokenizer that shares the vocabulary, and has these options on top of its own
 */
GCameoTokenizer *gcameo_tokenizer_with_options(GCameoTokenizer *self, GCameoTokenizerOptions *options, GError **error) {
    g_auto(GStrv) settings = _gcameo_options_list(options);
    NEW(Tokenizer, tokenizer, clone);
    return CHECK(cameo_tokenizer_clone(self->handle, &clone->handle)) ? configure(clone, settings, error) : NULL;
}

/**
 * gcameo_tokenizer_encode:
 *
 * Returns: (transfer full): one row
 */
GCameoEncoding *gcameo_tokenizer_encode(GCameoTokenizer *self, const char *text, GError **error) {
    return gcameo_tokenizer_encode_batch(self, &text, 1, NULL, 0, error);
}

/**
 * gcameo_tokenizer_encode_batch:
 * @texts: (array length=n_texts):
 * @seconds: (array length=n_seconds) (nullable): for rows that are pairs, the second text of each
 *
 * Returns: (transfer full): a row for each text
 */
GCameoEncoding *gcameo_tokenizer_encode_batch(GCameoTokenizer *self, const char *const *texts, gsize n_texts,
                                              const char *const *seconds, gsize n_seconds, GError **error) {
    if (n_seconds != 0 && n_seconds != n_texts) {
        _gcameo_fail(error, GCAMEO_ERROR_INVALID_ARGUMENT, "invalid_argument",
                     "%zu second texts were given for %zu texts", n_seconds, n_texts);
        return NULL;
    }
    NEW(Encoding, encoding, encoding);
    if (!CHECK(cameo_tokenizer_encode_batch(self->handle, texts, NULL, n_seconds > 0 ? seconds : NULL, NULL, n_texts,
                                            &encoding->handle)))
        return NULL;
    return g_steal_pointer(&encoding);
}

/**
 * gcameo_tokenizer_decode:
 * @ids: (array length=n_ids):
 *
 * Returns: (transfer full): the text that the ids spell
 */
char *gcameo_tokenizer_decode(GCameoTokenizer *self, const gint64 *ids, gsize n_ids, GError **error) {
    g_autoptr(cameo_tensor) tensor = NULL;
    const char *text;
    gsize length;
    if (!CHECK(cameo_tokenizer_decode(self->handle, ids, n_ids, &tensor)) ||
        !CHECK(cameo_tensor_get_string(tensor, 0, &text, &length)))
        return NULL;
    return g_utf8_make_valid(text, (gssize)length);
}

/**
 * gcameo_tokenizer_get_n_pieces:
 *
 * Returns: the size of the vocabulary: one more than the largest id
 */
gsize gcameo_tokenizer_get_n_pieces(GCameoTokenizer *self) {
    gsize count = 0;
    cameo_delete_error(cameo_tokenizer_get_piece_count(self->handle, &count));
    return count;
}

/**
 * gcameo_tokenizer_get_piece:
 *
 * Returns: (transfer full): the piece of an id, as the vocabulary spells it
 */
char *gcameo_tokenizer_get_piece(GCameoTokenizer *self, gint64 id, GError **error) {
    const char *piece;
    gsize length;
    if (!CHECK(cameo_tokenizer_get_piece(self->handle, id, &piece, &length))) return NULL;
    return g_utf8_make_valid(piece, (gssize)length);
}

/**
 * gcameo_tokenizer_get_id:
 *
 * Returns: the id of a piece, or -1 with an error
 */
gint64 gcameo_tokenizer_get_id(GCameoTokenizer *self, const char *piece, GError **error) {
    gint64 id;
    return CHECK(cameo_tokenizer_get_id(self->handle, piece, strlen(piece), &id)) ? id : -1;
}
