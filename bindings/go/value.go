package cameo

// #include "shim.h"
import "C"

import (
	"maps"
	"slices"
)

// A Value is an input or an output: an [AnyTensor], a [Sequence], a [Map] or a [MapSequence].
// An optional without a value is nil.
type Value interface {
	// cValue returns a handle that the caller deletes.
	cValue() (*C.cameo_value, error)
	describe() string
}

// Values are a run's inputs or outputs, by name.
type Values map[string]Value

// GetTensor returns the value of that name, which must be a tensor of T.
func GetTensor[T Element](values Values, name string) (*Tensor[T], error) {
	return getValue[*Tensor[T]](values, name)
}

// GetSequence returns the value of that name, which must be a sequence of tensors of T.
func GetSequence[T Element](values Values, name string) (Sequence[T], error) {
	return getValue[Sequence[T]](values, name)
}

// GetMap returns the value of that name, which must be a map from K to V.
func GetMap[K Key, V Element](values Values, name string) (Map[K, V], error) {
	return getValue[Map[K, V]](values, name)
}

// GetMapSequence returns the value of that name, which must be a sequence of maps from K to V, as
// the probabilities of a scikit-learn classifier are.
func GetMapSequence[K Key, V Element](values Values, name string) (MapSequence[K, V], error) {
	return getValue[MapSequence[K, V]](values, name)
}

func getValue[V Value](values Values, name string) (V, error) {
	value, found := values[name]
	typed, fits := value.(V)
	switch {
	case !found:
		return typed, newError(ErrNotFound, "output_not_found", "there is no value %q, only %q", name, slices.Sorted(maps.Keys(values)))
	case !fits:
		return typed, mismatch("%q is %s, not %s", name, describe(value), typed.describe())
	}
	return typed, nil
}

func describe(value Value) string {
	if value == nil {
		return "an empty optional"
	}
	return value.describe()
}

// cValueOf returns a handle that the caller deletes.
func cValueOf(value Value) (out *C.cameo_value, err error) {
	if value != nil {
		return value.cValue()
	}
	err = check(C.cameo_make_none_value(&out))
	return out, err
}

// readValue copies a value to Go's memory.
func readValue(value *C.cameo_value) (Value, error) {
	var kind C.cameo_kind
	if err := check(C.cameo_value_get_kind(value, &kind)); err != nil || kind == C.CAMEO_KIND_NONE {
		return nil, err
	}
	if Kind(kind) == KindTensor {
		var tensor *C.cameo_tensor
		if err := check(C.cameo_value_get_tensor(value, &tensor)); err != nil {
			return nil, err
		}
		defer C.cameo_delete_tensor(tensor)
		return readAnyTensor(tensor)
	}
	var dtype C.cameo_dtype
	if err := check(C.cameo_value_get_dtype(value, &dtype)); err != nil {
		return nil, err
	}
	if reader, typed := readers[DType(dtype)]; typed {
		return reader.container(value, Kind(kind))
	}
	return nil, newError(ErrUnimplemented, "unsupported", "Go has no type for a %v of %v", Kind(kind), DType(dtype))
}
