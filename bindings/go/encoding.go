package cameo

// #include "shim.h"
import "C"

// An Encoding has the tokens of some texts: a row for each, padded to one length.
//
// As the [Inputs] of a run, it sets those that the model has of "input_ids", "attention_mask" (or
// "input_mask") and "token_type_ids" (or "segment_ids"), as int32 where it takes that.
type Encoding struct{ handle *handle[*C.cameo_encoding] }

// IDs returns the id of each token, in the dims [rows, length].
func (e *Encoding) IDs() (*Tensor[int64], error) { return e.tensor("input_ids") }

// AttentionMask returns 1 for each token, and 0 for padding.
func (e *Encoding) AttentionMask() (*Tensor[int64], error) { return e.tensor("attention_mask") }

// TypeIDs returns the type of each token, as the tokenizer's file gives it.
func (e *Encoding) TypeIDs() (*Tensor[int64], error) { return e.tensor("token_type_ids") }

// SequenceIDs returns 0 or 1 for each token of the first or the second text, and -1 for any other.
func (e *Encoding) SequenceIDs() (*Tensor[int64], error) { return e.tensor("sequence_ids") }

// Offsets returns where each token starts and ends in its text, in bytes, in the dims [rows, length, 2].
func (e *Encoding) Offsets() (*Tensor[int64], error) { return e.tensor("offsets") }

// TruncatedCounts returns, for each row, how many tokens "max_length" cut from it.
func (e *Encoding) TruncatedCounts() ([]int, error) {
	return get(e.handle, func(encoding *C.cameo_encoding) ([]int, error) {
		return readCounts(func(start **C.size_t, rows *C.size_t) *C.cameo_error {
			return C.cameo_encoding_get_truncated_counts(encoding, start, rows)
		})
	})
}

// Close frees it.
func (e *Encoding) Close() error { return e.handle.close() }

func (e *Encoding) tensor(name string) (*Tensor[int64], error) {
	return get(e.handle, func(encoding *C.cameo_encoding) (*Tensor[int64], error) {
		return takeTensor[int64](func(out **C.cameo_tensor) *C.cameo_error {
			return C.cameo_encoding_get_tensor(encoding, cName(name), out)
		})
	})
}

func (e *Encoding) setOn(c *clone) error {
	if e == nil {
		return newError(ErrInvalidArgument, "null_argument", "the encoding is nil")
	}
	c.forgetInputs()
	return e.handle.use(func(encoding *C.cameo_encoding) error { return check(C.cameo_model_set_encoding(c.model, encoding)) })
}
