package cameo

// #include "shim.h"
import "C"

// A Pooling says which of a text's tokens make its vector.
type Pooling int32

// The poolings.
const (
	PoolMean  Pooling = C.CAMEO_POOLING_MEAN  // the mean of all
	PoolFirst Pooling = C.CAMEO_POOLING_FIRST // the first, such as "[CLS]"
	PoolLast  Pooling = C.CAMEO_POOLING_LAST  // the last, for a model that reads only leftwards
)

// Pool returns a vector for each text, in the dims [rows, width], from floats of any precision in the
// dims [rows, length, width]. The mask, such as [Encoding.AttentionMask], has zeros for the tokens to
// leave out; it may be nil.
func Pool(tokens AnyTensor, mask *Tensor[int64], pooling Pooling) (pooled *Tensor[float32], err error) {
	err = withTensor(tokens, func(tokens *C.cameo_tensor) error {
		pool := func(mask *C.cameo_tensor) error {
			pooled, err = takeTensor[float32](func(out **C.cameo_tensor) *C.cameo_error {
				return C.cameo_tensor_pool(tokens, mask, C.cameo_pooling(pooling), out)
			})
			return err
		}
		if mask == nil {
			return pool(nil)
		}
		return withTensor(mask, pool)
	})
	return pooled, err
}

// Normalize returns a copy of some floats, with each vector along the last axis scaled to an L2
// length of 1. Zeros stay zeros.
func Normalize(vectors AnyTensor) (normalized *Tensor[float32], err error) {
	err = withTensor(vectors, func(vectors *C.cameo_tensor) error {
		normalized, err = takeTensor[float32](func(out **C.cameo_tensor) *C.cameo_error {
			return C.cameo_tensor_normalize(vectors, out)
		})
		return err
	})
	return normalized, err
}
