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
