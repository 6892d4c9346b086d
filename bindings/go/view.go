package cameo

// #include "shim.h"
import "C"

import (
	"math"
	"runtime"
	"runtime/cgo"
	"slices"
)

// A view says where a tensor's elements lie. The zero view is that of anything that must be copied.
type view struct {
	dtype         DType
	dims, strides []int64
	elementSize   int64
	data          *C.char
	size          C.size_t
}

type access bool

const (
	readOnly access = false
	writable access = true
)

func viewOf(value Value) view {
	if tensor, isTensor := value.(AnyTensor); isTensor {
		return tensor.view()
	}
	return view{}
}

// remembered is a copy that stays as it is when the tensor's dims are changed.
func (v view) remembered() view {
	v.dims, v.strides = slices.Clone(v.dims), slices.Clone(v.strides)
	return v
}

func (v view) isSameAs(other view) bool {
	return v.dtype != 0 && v.dtype == other.dtype && v.data == other.data && v.size == other.size &&
		slices.Equal(v.dims, other.dims) && slices.Equal(v.strides, other.strides)
}

// lend makes a tensor that the caller deletes. The memory stays pinned until the library lets go of it.
func (v view) lend(access access) (out *C.cameo_tensor, err error) {
	if len(v.strides) > 0 && len(v.strides) != len(v.dims) {
		return nil, invalid("there are %d strides for %d dims", len(v.strides), len(v.dims))
	}
	inBytes := make([]int64, len(v.strides))
	for axis, stride := range v.strides {
		if stride < 0 || stride > math.MaxInt64/v.elementSize {
			return nil, invalid("the stride %d is negative or too large", stride)
		}
		inBytes[axis] = stride * v.elementSize
	}

	pins := new(runtime.Pinner)
	pins.Pin(v.data)
	dtype, dims, strides := C.cameo_dtype(v.dtype), first[C.int64_t](v.dims), first[C.int64_t](inBytes)
	release, context := C.cameo_release_callback(C.cameo_go_release), C.uintptr_t(cgo.NewHandle(pins))
	if access == writable {
		err = check(C.cameo_make_writable_tensor_view(dtype, dims, strides, nil, count(v.dims), v.data, v.size, release, context, &out))
	} else {
		err = check(C.cameo_make_tensor_view(dtype, dims, strides, nil, count(v.dims), v.data, v.size, release, context, &out))
	}
	if err != nil {
		cameoGoRelease(context)
	}
	return out, err
}
