#include "private.h"

/**
 * GCameoEncoding:
 *
 * The tokens of some texts: a row for each, padded to one length. gcameo_inputs_set_encoding() takes it.
 */
DEFINE_WRAPPER(Encoding, encoding)

/**
 * gcameo_encoding_get_tensor:
 * @name: "input_ids", "attention_mask", "token_type_ids", "sequence_ids" or "offsets"
 *
 * Returns: (transfer full): int64, of shape [rows, length]; offsets, which are in bytes, have [rows, length, 2]
 */
GCameoTensor *gcameo_encoding_get_tensor(GCameoEncoding *self, const char *name, GError **error) {
    cameo_tensor *tensor;
    return CHECK(cameo_encoding_get_tensor(self->handle, name, &tensor)) ? _gcameo_tensor_wrap(tensor) : NULL;
}

/**
 * gcameo_encoding_get_truncated_counts:
 * @n_rows: (out):
 *
 * Returns: (array length=n_rows) (element-type gsize) (transfer none): how many tokens `max-length` cut from each row
 */
const gsize *gcameo_encoding_get_truncated_counts(GCameoEncoding *self, gsize *n_rows) {
    const gsize *counts = NULL;
    *n_rows = 0;
    cameo_delete_error(cameo_encoding_get_truncated_counts(self->handle, &counts, n_rows));
    return counts;
}
