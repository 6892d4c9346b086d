/* Text to ids, and back. */
#pragma once

#include <cameo-glib/value.h>

G_BEGIN_DECLS

/**
 * GCameoTruncation:
 *
 * Which text of a pair loses tokens.
 */
typedef enum {
    GCAMEO_TRUNCATION_LONGEST_FIRST,
    GCAMEO_TRUNCATION_ONLY_FIRST,
    GCAMEO_TRUNCATION_ONLY_SECOND,
} GCameoTruncation;

/**
 * GCameoSide:
 *
 * The end of a row that is cut or padded.
 */
typedef enum {
    GCAMEO_SIDE_RIGHT,
    GCAMEO_SIDE_LEFT,
} GCameoSide;

#define GCAMEO_TYPE_TOKENIZER_OPTIONS (gcameo_tokenizer_options_get_type())
G_DECLARE_FINAL_TYPE(GCameoTokenizerOptions, gcameo_tokenizer_options, GCAMEO, TOKENIZER_OPTIONS, GCameoOptions)

GCameoTokenizerOptions *gcameo_tokenizer_options_new(void);

#define GCAMEO_TYPE_ENCODING (gcameo_encoding_get_type())
G_DECLARE_FINAL_TYPE(GCameoEncoding, gcameo_encoding, GCAMEO, ENCODING, GObject)

GCameoTensor *gcameo_encoding_get_tensor(GCameoEncoding *self, const char *name, GError **error);
const gsize *gcameo_encoding_get_truncated_counts(GCameoEncoding *self, gsize *n_rows);

#define GCAMEO_TYPE_TOKENIZER (gcameo_tokenizer_get_type())
G_DECLARE_FINAL_TYPE(GCameoTokenizer, gcameo_tokenizer, GCAMEO, TOKENIZER, GObject)

GCameoTokenizer *gcameo_tokenizer_new(const char *path, GCameoTokenizerOptions *options, GError **error);
void gcameo_tokenizer_load_async(const char *path, GCameoTokenizerOptions *options, GCancellable *cancellable,
                                 GAsyncReadyCallback callback, gpointer user_data);
GCameoTokenizer *gcameo_tokenizer_load_finish(GAsyncResult *result, GError **error);
GCameoTokenizer *gcameo_tokenizer_new_from_bytes(GBytes *bytes, GCameoTokenizerOptions *options, GError **error);
GCameoTokenizer *gcameo_tokenizer_with_options(GCameoTokenizer *self, GCameoTokenizerOptions *options, GError **error);
GCameoEncoding *gcameo_tokenizer_encode(GCameoTokenizer *self, const char *text, GError **error);
GCameoEncoding *gcameo_tokenizer_encode_batch(GCameoTokenizer *self, const char *const *texts, gsize n_texts,
                                              const char *const *seconds, gsize n_seconds, GError **error);
char *gcameo_tokenizer_decode(GCameoTokenizer *self, const gint64 *ids, gsize n_ids, GError **error);
gsize gcameo_tokenizer_get_n_pieces(GCameoTokenizer *self);
char *gcameo_tokenizer_get_piece(GCameoTokenizer *self, gint64 id, GError **error);
gint64 gcameo_tokenizer_get_id(GCameoTokenizer *self, const char *piece, GError **error);

#define GCAMEO_TYPE_DECODER (gcameo_decoder_get_type())
G_DECLARE_FINAL_TYPE(GCameoDecoder, gcameo_decoder, GCAMEO, DECODER, GObject)

GCameoDecoder *gcameo_decoder_new(GCameoTokenizer *tokenizer, GError **error);
char *gcameo_decoder_push(GCameoDecoder *self, const gint64 *ids, gsize n_ids, GError **error);
char *gcameo_decoder_finish(GCameoDecoder *self, GError **error);

G_END_DECLS
