package cameo

// #include "shim.h"
import "C"

import (
	"fmt"
	"maps"
	"slices"
)

// A Sequence is a list of tensors, whose dims may differ.
type Sequence[T Element] []*Tensor[T]

// A Key is a type of the keys of a [Map]. ONNX's operators take and give no others.
type Key interface{ int64 | string }

// A Map has a single element for each key.
type Map[K Key, V Element] map[K]V

// A MapSequence is a list of maps, such as one for each row of a batch.
type MapSequence[K Key, V Element] []map[K]V

func (Sequence[T]) describe() string {
	return fmt.Sprintf("a sequence of %v", dtypeOf[T]())
}

func (Map[K, V]) describe() string {
	return fmt.Sprintf("a map from %v to %v", dtypeOf[K](), dtypeOf[V]())
}

func (MapSequence[K, V]) describe() string {
	return fmt.Sprintf("a sequence of maps from %v to %v", dtypeOf[K](), dtypeOf[V]())
}

func (s Sequence[T]) cValue() (out *C.cameo_value, err error) {
	items := make([]*C.cameo_tensor, len(s))
	for i, item := range s {
		if items[i], err = item.cTensor(); err != nil {
			return nil, err
		}
		defer C.cameo_delete_tensor(items[i])
	}
	err = check(C.cameo_make_sequence_value(C.cameo_dtype(dtypeOf[T]()), first[*C.cameo_tensor](items), count(items), &out))
	return out, err
}

func (m Map[K, V]) cValue() (out *C.cameo_value, err error) {
	// In a fixed order, so that the same map always gives the same result.
	keys := slices.Sorted(maps.Keys(m))
	values := make([]V, len(keys))
	for i, key := range keys {
		values[i] = m[key]
	}
	err = withTensor(NewTensor(keys, int64(len(m))), func(keys *C.cameo_tensor) error {
		return withTensor(NewTensor(values, int64(len(m))), func(values *C.cameo_tensor) error {
			return check(C.cameo_make_map_value(keys, values, &out))
		})
	})
	return out, err
}

func (s MapSequence[K, V]) cValue() (out *C.cameo_value, err error) {
	items := make([]*C.cameo_value, len(s))
	for i, item := range s {
		if items[i], err = Map[K, V](item).cValue(); err != nil {
			return nil, err
		}
		defer C.cameo_delete_value(items[i])
	}
	keyDType, dtype := C.cameo_dtype(dtypeOf[K]()), C.cameo_dtype(dtypeOf[V]())
	err = check(C.cameo_make_map_sequence_value(keyDType, dtype, first[*C.cameo_value](items), count(items), &out))
	return out, err
}

func (readerOf[T]) container(value *C.cameo_value, kind Kind) (Value, error) {
	if kind == KindSequence {
		items, err := readItems(value, func(item *C.cameo_value) (*Tensor[T], error) {
			return takeTensor[T](func(out **C.cameo_tensor) *C.cameo_error { return C.cameo_value_get_tensor(item, out) })
		})
		return Sequence[T](items), err
	}
	var key C.cameo_dtype
	if err := check(C.cameo_value_get_key_dtype(value, &key)); err != nil {
		return nil, err
	}
	switch DType(key) {
	case Int64:
		return readMaps[int64, T](value, kind)
	case String:
		return readMaps[string, T](value, kind)
	}
	return nil, newError(ErrUnimplemented, "unsupported", "Go has no type for a map with keys of %v", DType(key))
}

func readMaps[K Key, V Element](value *C.cameo_value, kind Kind) (Value, error) {
	if kind == KindMap {
		single, err := readMap[K, V](value)
		return Map[K, V](single), err
	}
	items, err := readItems(value, readMap[K, V])
	return MapSequence[K, V](items), err
}

func readMap[K Key, V Element](value *C.cameo_value) (map[K]V, error) {
	var keyTensor, valueTensor *C.cameo_tensor
	if err := check(C.cameo_value_get_map(value, &keyTensor, &valueTensor)); err != nil {
		return nil, err
	}
	defer C.cameo_delete_tensor(keyTensor)
	defer C.cameo_delete_tensor(valueTensor)
	keys, err := readTensor[K](keyTensor)
	if err != nil {
		return nil, err
	}
	values, err := readTensor[V](valueTensor)
	if err != nil {
		return nil, err
	}
	read := make(map[K]V, len(keys.Data))
	for i, key := range keys.Data {
		read[key] = values.Data[i]
	}
	return read, nil
}

func readItems[T any](sequence *C.cameo_value, read func(*C.cameo_value) (T, error)) ([]T, error) {
	var total C.size_t
	if err := check(C.cameo_value_get_item_count(sequence, &total)); err != nil {
		return nil, err
	}
	return collect(total, func(i C.size_t) (none T, _ error) {
		var item *C.cameo_value
		if err := check(C.cameo_value_get_item(sequence, i, &item)); err != nil {
			return none, err
		}
		defer C.cameo_delete_value(item)
		return read(item)
	})
}
