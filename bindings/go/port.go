package cameo

// #include "shim.h"
import "C"

import (
	"fmt"
	"slices"
	"unsafe"
)

// A Kind is how a [Value] holds its elements.
type Kind int32

// The kinds, each named for its Go type.
const (
	KindTensor      Kind = C.CAMEO_KIND_TENSOR
	KindSequence    Kind = C.CAMEO_KIND_SEQUENCE
	KindMap         Kind = C.CAMEO_KIND_MAP
	KindMapSequence Kind = C.CAMEO_KIND_MAP_SEQUENCE
)

// String returns a name such as "tensor".
func (k Kind) String() string {
	switch k {
	case KindTensor:
		return "tensor"
	case KindSequence:
		return "sequence"
	case KindMap:
		return "map"
	case KindMapSequence:
		return "sequence of maps"
	}
	return fmt.Sprintf("Kind(%d)", int32(k))
}

// A Port describes an input or an output. A field is zero where that is not known, or does not apply.
type Port struct {
	Name     string
	Kind     Kind
	DType    DType    // of its tensors' elements, or its maps' values
	KeyDType DType    // of its maps' keys
	Optional bool     // such an input may be left out
	Dims     []int64  // -1 varies from run to run; nil if the rank is unknown, and empty for a scalar
	DimNames []string // the model's name for each dim, such as "batch", or ""
	ItemDims []int64  // like Dims, for each tensor of a sequence
}

// known tells whether a getter had an answer. Those of ports fail only for what is unknown or does not apply.
func known(failure *C.cameo_error) bool {
	if failure != nil {
		C.cameo_delete_error(failure)
	}
	return failure == nil
}

func readPort(port *C.cameo_port) Port {
	var (
		name            *C.char
		kind            C.cameo_kind
		dtype, keyDType C.cameo_dtype
		optional        C.bool
		dims            *C.int64_t
		rank            C.size_t
	)
	known(C.cameo_port_get_name(port, &name))
	known(C.cameo_port_get_kind(port, &kind))
	known(C.cameo_port_get_dtype(port, &dtype))
	known(C.cameo_port_get_key_dtype(port, &keyDType))
	known(C.cameo_port_is_optional(port, &optional))
	read := Port{Name: C.GoString(name), Kind: Kind(kind), DType: DType(dtype), KeyDType: DType(keyDType), Optional: bool(optional)}
	if known(C.cameo_port_get_dims(port, &dims, &rank)) {
		read.Dims = copyOf[int64](unsafe.Pointer(dims), rank)
	} else if known(C.cameo_port_get_item_dims(port, &dims, &rank)) {
		read.ItemDims = copyOf[int64](unsafe.Pointer(dims), rank)
	} else {
		return read
	}
	read.DimNames = make([]string, rank)
	for axis := range rank {
		if known(C.cameo_port_get_dim_name(port, axis, &name)) {
			read.DimNames[axis] = C.GoString(name)
		}
	}
	return read
}

// readPorts lists the ports that a getter gives, up to the first index that is out of range. One
// that a node leaves out is the zero Port.
func readPorts(portAt func(index C.size_t, out **C.cameo_port) *C.cameo_error) (ports []Port) {
	var port *C.cameo_port
	for known(portAt(count(ports), &port)) {
		if port == nil {
			ports = append(ports, Port{})
		} else {
			ports = append(ports, readPort(port))
		}
	}
	return ports
}

func clonePorts(ports []Port) []Port {
	ports = slices.Clone(ports)
	for i, port := range ports {
		ports[i].Dims, ports[i].DimNames = slices.Clone(port.Dims), slices.Clone(port.DimNames)
	}
	return ports
}
