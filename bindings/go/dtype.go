package cameo

// #include "shim.h"
import "C"

import "fmt"

// A DType is the type of a tensor's elements, numbered as in ONNX.
type DType int32

// The types that have an [Element].
const (
	Float32    DType = C.CAMEO_FLOAT32
	Float64    DType = C.CAMEO_FLOAT64
	Float16    DType = C.CAMEO_FLOAT16
	BFloat16   DType = C.CAMEO_BFLOAT16
	Int8       DType = C.CAMEO_INT8
	Int16      DType = C.CAMEO_INT16
	Int32      DType = C.CAMEO_INT32
	Int64      DType = C.CAMEO_INT64
	Uint8      DType = C.CAMEO_UINT8
	Uint16     DType = C.CAMEO_UINT16
	Uint32     DType = C.CAMEO_UINT32
	Uint64     DType = C.CAMEO_UINT64
	Complex64  DType = C.CAMEO_COMPLEX64
	Complex128 DType = C.CAMEO_COMPLEX128
	Bool       DType = C.CAMEO_BOOL
	String     DType = C.CAMEO_STRING
)

// The types that only a [RawTensor] holds.
const (
	Float8E4M3FN   DType = C.CAMEO_FLOAT8E4M3FN
	Float8E4M3FNUZ DType = C.CAMEO_FLOAT8E4M3FNUZ
	Float8E5M2     DType = C.CAMEO_FLOAT8E5M2
	Float8E5M2FNUZ DType = C.CAMEO_FLOAT8E5M2FNUZ
	Float8E8M0     DType = C.CAMEO_FLOAT8E8M0
	Float6E2M3     DType = C.CAMEO_FLOAT6E2M3
	Float6E3M2     DType = C.CAMEO_FLOAT6E3M2
	Float4E2M1     DType = C.CAMEO_FLOAT4E2M1
	Int4           DType = C.CAMEO_INT4
	Uint4          DType = C.CAMEO_UINT4
	Int2           DType = C.CAMEO_INT2
	Uint2          DType = C.CAMEO_UINT2
)

// String returns a name such as "float32".
func (d DType) String() string {
	if name := C.cameo_get_dtype_name(C.cameo_dtype(d)); name != nil {
		return C.GoString(name)
	}
	return fmt.Sprintf("DType(%d)", int32(d))
}

// Float16Bits is an IEEE 754 half-precision float, as its bits.
type Float16Bits uint16

// BFloat16Bits is the upper half of the bits of a float32.
type BFloat16Bits uint16

// An Element is a Go type that a [Tensor] can hold.
type Element interface {
	float32 | float64 | Float16Bits | BFloat16Bits | int8 | int16 | int32 | int64 |
		uint8 | uint16 | uint32 | uint64 | complex64 | complex128 | bool | string
}

func dtypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *Float16Bits:
		return Float16
	case *BFloat16Bits:
		return BFloat16
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *complex64:
		return Complex64
	case *complex128:
		return Complex128
	case *bool:
		return Bool
	}
	return String
}

// A reader copies the library's values of one element type to Go's memory.
type reader interface {
	tensor(*C.cameo_tensor) (AnyTensor, error)
	container(*C.cameo_value, Kind) (Value, error)
}

type readerOf[T Element] struct{}

var readers = map[DType]reader{
	Float32: readerOf[float32]{}, Float64: readerOf[float64]{},
	Float16: readerOf[Float16Bits]{}, BFloat16: readerOf[BFloat16Bits]{},
	Int8: readerOf[int8]{}, Int16: readerOf[int16]{}, Int32: readerOf[int32]{}, Int64: readerOf[int64]{},
	Uint8: readerOf[uint8]{}, Uint16: readerOf[uint16]{}, Uint32: readerOf[uint32]{}, Uint64: readerOf[uint64]{},
	Complex64: readerOf[complex64]{}, Complex128: readerOf[complex128]{},
	Bool: readerOf[bool]{}, String: readerOf[string]{},
}
