package cameo

// #include "shim.h"
import "C"

import (
	"fmt"
	"runtime"
	"unsafe"
)

// A Tensor is a slice with dims. The library reads and writes Data in place, except that it copies
// strings. Change its fields and elements freely between runs, but not during one.
type Tensor[T Element] struct {
	Dims []int64 // empty for a scalar
	Data []T

	// Strides, unless empty, has the distance in elements between neighbours along each dim.
	// Without it, and in every tensor that this package returns, Data is in row-major order.
	Strides []int64
}

// NewTensor returns a tensor over data, which is not copied. With no dims it is a scalar. A length
// that does not match the dims is an error of the call that is given the tensor.
func NewTensor[T Element](data []T, dims ...int64) *Tensor[T] {
	return &Tensor[T]{Dims: dims, Data: data}
}

// A RawTensor is a tensor whose type is chosen at run time, or has no [Element]. Data has the
// layout of ONNX's raw_data, and must be aligned for the elements.
type RawTensor struct {
	DType DType
	Dims  []int64
	Data  []byte
}

// AnyTensor is a *[Tensor] of any element type, or a *[RawTensor].
type AnyTensor interface {
	Value
	// view is where its elements lie; nowhere for strings, or a nil pointer.
	view() view
	// cTensor returns a handle that the caller deletes.
	cTensor() (*C.cameo_tensor, error)
}

func nilTensor() error {
	return newError(ErrInvalidArgument, "null_argument", "the tensor is nil")
}

func (t *Tensor[T]) view() view {
	dtype := dtypeOf[T]()
	if t == nil || dtype == String {
		return view{}
	}
	var element T
	return view{
		dtype: dtype, dims: t.Dims, strides: t.Strides, elementSize: int64(unsafe.Sizeof(element)),
		data: first[C.char](t.Data), size: byteSize(t.Data),
	}
}

func (t *RawTensor) view() view {
	if t == nil {
		return view{}
	}
	return view{dtype: t.DType, dims: t.Dims, data: first[C.char](t.Data), size: count(t.Data)}
}

func (t *Tensor[T]) cTensor() (out *C.cameo_tensor, err error) {
	if t == nil {
		return nil, nilTensor()
	}
	texts, isText := any(t).(*Tensor[string])
	if !isText {
		return t.view().lend(readOnly)
	}
	if len(t.Strides) > 0 {
		return nil, invalid("a tensor of strings cannot have strides")
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	starts, lengths := cTexts(&pins, texts.Data)
	err = check(C.cameo_make_string_tensor(first[C.int64_t](t.Dims), count(t.Dims), starts, lengths, count(t.Data), &out))
	return out, err
}

func (t *RawTensor) cTensor() (*C.cameo_tensor, error) {
	if t == nil {
		return nil, nilTensor()
	}
	return t.view().lend(readOnly)
}

func (t *Tensor[T]) cValue() (*C.cameo_value, error) { return tensorValue(t) }
func (t *RawTensor) cValue() (*C.cameo_value, error) { return tensorValue(t) }

func (t *Tensor[T]) describe() string { return fmt.Sprintf("a tensor of %v", dtypeOf[T]()) }
func (t *RawTensor) describe() string { return fmt.Sprintf("a raw tensor of %v", t.view().dtype) }

func tensorValue(t AnyTensor) (out *C.cameo_value, err error) {
	err = withTensor(t, func(tensor *C.cameo_tensor) error {
		return check(C.cameo_make_tensor_value(tensor, &out))
	})
	return out, err
}

// withTensor lends f a handle to t.
func withTensor(t AnyTensor, f func(*C.cameo_tensor) error) error {
	if t == nil {
		return nilTensor()
	}
	tensor, err := t.cTensor()
	if err != nil {
		return err
	}
	defer C.cameo_delete_tensor(tensor)
	return f(tensor)
}

// takeTensor copies the tensor that a call gives, whose type is known to be T.
func takeTensor[T Element](give func(out **C.cameo_tensor) *C.cameo_error) (*Tensor[T], error) {
	var tensor *C.cameo_tensor
	if err := check(give(&tensor)); err != nil {
		return nil, err
	}
	defer C.cameo_delete_tensor(tensor)
	return readTensor[T](tensor)
}

// readAnyTensor copies a tensor of any type, or returns nil for none.
func readAnyTensor(tensor *C.cameo_tensor) (AnyTensor, error) {
	if tensor == nil {
		return nil, nil
	}
	var dtype C.cameo_dtype
	if err := check(C.cameo_tensor_get_dtype(tensor, &dtype)); err != nil {
		return nil, err
	}
	if reader, typed := readers[DType(dtype)]; typed {
		return reader.tensor(tensor)
	}
	bytes, err := readTensor[byte](tensor)
	if err != nil {
		return nil, err
	}
	return &RawTensor{DType: DType(dtype), Dims: bytes.Dims, Data: bytes.Data}, nil
}

func (readerOf[T]) tensor(tensor *C.cameo_tensor) (AnyTensor, error) {
	read, err := readTensor[T](tensor)
	if err != nil {
		return nil, err
	}
	return read, nil
}

func readTensor[T Element](tensor *C.cameo_tensor) (*Tensor[T], error) {
	var (
		dims       *C.int64_t
		data       unsafe.Pointer
		rank, size C.size_t
		element    T
	)
	err := check(C.cameo_tensor_get_dims(tensor, &dims, &rank))
	if err != nil {
		return nil, err
	}
	read := &Tensor[T]{Dims: copyOf[int64](unsafe.Pointer(dims), rank)}
	if texts, isText := any(read).(*Tensor[string]); isText {
		texts.Data, err = readStrings(tensor)
	} else if err = check(C.cameo_tensor_get_data(tensor, &data, &size)); err == nil {
		read.Data = copyOf[T](data, size/C.size_t(unsafe.Sizeof(element)))
	}
	if err != nil {
		return nil, err
	}
	return read, nil
}

func readStrings(tensor *C.cameo_tensor) ([]string, error) {
	var total C.size_t
	if err := check(C.cameo_tensor_get_element_count(tensor, &total)); err != nil {
		return nil, err
	}
	return collect(total, func(i C.size_t) (string, error) {
		return readText(func(text **C.char, length *C.size_t) *C.cameo_error {
			return C.cameo_tensor_get_string(tensor, i, text, length)
		})
	})
}
