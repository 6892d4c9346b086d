/* Who owns what among tokenizers, encodings and decoders. */

#include "support.h"

static const char FILE_TEXT[] =
    "{\"model\": {\"type\": \"BPE\", \"byte_fallback\": true, \"merges\": [\"a b\"],"
    " \"vocab\": {\"<0x00>\": 0, \"a\": 1, \"b\": 2, \"ab\": 3, \"<0xC3>\": 4, \"<0xA9>\": 5}},"
    " \"decoder\": {\"type\": \"ByteFallback\"}}";

static cameo_tokenizer *small(void) {
    cameo_tokenizer *tokenizer;
    OK(cameo_make_tokenizer_from_bytes(FILE_TEXT, strlen(FILE_TEXT), &tokenizer));
    return tokenizer;
}

/* Also deletes the encoding, before the tensor is read. */
static bool has_ids(cameo_encoding *encoding, const int64_t *ids, size_t count) {
    cameo_tensor *tensor;
    const void *data;
    size_t size;
    OK(cameo_encoding_get_tensor(encoding, "input_ids", &tensor));
    cameo_delete_encoding(encoding);
    OK(cameo_tensor_get_data(tensor, &data, &size));
    bool equal = size == count * sizeof *ids && memcmp(data, ids, size) == 0;
    cameo_delete_tensor(tensor);
    return equal;
}

static void a_clone_has_its_own_options_and_outlives_the_original(void) {
    cameo_tokenizer *tokenizer = small(), *clone;
    cameo_encoding *whole, *cut;
    OK(cameo_tokenizer_clone(tokenizer, &clone));
    OK(cameo_tokenizer_set_option(clone, "max_length", "1"));
    OK(cameo_tokenizer_encode(tokenizer, "ab\0b", 4, &whole));
    cameo_delete_tokenizer(tokenizer);
    OK(cameo_tokenizer_encode(clone, "ab\0b", 4, &cut));
    cameo_delete_tokenizer(clone);
    const size_t *counts;
    size_t rows;
    OK(cameo_encoding_get_truncated_counts(cut, &counts, &rows));
    CHECK(rows == 1 && counts[0] == 2);
    CHECK(has_ids(whole, DIMS(3, 0, 2)));
    CHECK(has_ids(cut, DIMS(3)));
}

static void texts_without_lengths_end_at_their_nul(void) {
    cameo_tokenizer *tokenizer = small();
    cameo_encoding *encoding;
    const char *texts[] = {"a\0a", "bb"}, *with_null[] = {"a", NULL};
    OK(cameo_tokenizer_encode_batch(tokenizer, texts, NULL, texts, (size_t[]){3, 1}, 2, &encoding));
    CHECK(has_ids(encoding, DIMS(1, 1, 0, 1, 2, 2, 2, 0)));
    FAILS(cameo_tokenizer_encode_batch(tokenizer, with_null, NULL, NULL, NULL, 2, &encoding), 3, "null_argument", "texts");
    cameo_delete_tokenizer(tokenizer);
}

static void pieces_end_in_nul(void) {
    cameo_tokenizer *tokenizer = small();
    const char *piece;
    size_t length;
    int64_t id;
    OK(cameo_tokenizer_get_piece(tokenizer, 3, &piece, &length));
    CHECK(length == 2 && strcmp(piece, "ab") == 0);
    OK(cameo_tokenizer_get_id(tokenizer, "ba", 1, &id));
    CHECK(id == 2);
    FAILS(cameo_tokenizer_get_id(tokenizer, "ba", 2, &id), 5, "piece_not_found", "\"ba\"");
    cameo_delete_tokenizer(tokenizer);
}

static void a_decoder_survives_its_tokenizer_and_a_bad_id(void) {
    cameo_tokenizer *tokenizer = small();
    cameo_decoder *decoder;
    const char *text;
    size_t length;
    OK(cameo_make_decoder(tokenizer, &decoder));
    cameo_delete_tokenizer(tokenizer);
    OK(cameo_decoder_push(decoder, DIMS(4), &text, &length));
    CHECK(length == 0 && strcmp(text, "") == 0);
    FAILS(cameo_decoder_push(decoder, DIMS(1, -6), &text, &length), 11, "index_out_of_range", "-6");
    OK(cameo_decoder_push(decoder, DIMS(6, 5, 4), &text, &length));
    CHECK(strcmp(text, "\xc3\xa9") == 0);
    OK(cameo_decoder_finish(decoder, &text, &length));
    CHECK(strcmp(text, "\xef\xbf\xbd") == 0);
    OK(cameo_decoder_push(decoder, DIMS(3), &text, &length));
    CHECK(strcmp(text, "ab") == 0);
    cameo_delete_decoder(decoder);
}

int main(void) {
    a_clone_has_its_own_options_and_outlives_the_original();
    texts_without_lengths_end_at_their_nul();
    pieces_end_in_nul();
    a_decoder_survives_its_tokenizer_and_a_bad_id();
    return 0;
}
