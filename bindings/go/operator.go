package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/cgo"
	"slices"
	"sync"
)

// An Operator computes nodes in Go. It takes the place of any that Cameo has under its domain and
// name, and its nodes are never folded or merged.
//
// An error or a panic in either function fails the call that led to it. That call's error wraps
// yours, and has its [Code] if it has one.
type Operator struct {
	Domain string // "" is the standard's
	OpType string

	// Infer checks a node before any run, and returns the DType of each output and, unless the rank
	// is unknown, the Dims. An input that is left out is the zero Port. An output that equals an
	// input's Port is known to have the same dims in every run.
	Infer func(node *OperatorNode, inputs []Port) (outputs []Port, err error)

	// Run computes a node's outputs from copies of its inputs; one that is left out is nil. The
	// context is the run's. Several clones may call it at once.
	Run func(ctx context.Context, node *OperatorNode, inputs []AnyTensor) (outputs []AnyTensor, err error)
}

// WithOperator adds a custom operator.
func WithOperator(operator Operator) ProfileOption {
	return profileOption(func(builder *C.cameo_profile_table_builder) error {
		if operator.Infer == nil || operator.Run == nil {
			return invalid("the operator %q needs both Infer and Run", operator.OpType)
		}
		context := C.uintptr_t(cgo.NewHandle(operator))
		err := check(C.cameo_profile_table_builder_add_operator(builder, cName(operator.Domain), cName(operator.OpType),
			C.cameo_infer_callback(C.cameo_go_infer), C.cameo_run_callback(C.cameo_go_compute),
			C.cameo_release_callback(C.cameo_go_release), context))
		if err != nil {
			cameoGoRelease(context)
		}
		return err
	})
}

// An OperatorNode is a node of a custom operator. Its methods give [ErrClosed] once the function
// that was given it has returned.
type OperatorNode struct {
	Opset       int64 // the version of its domain that the model imports
	OutputCount int

	mutex sync.Mutex
	node  *C.cameo_node
}

// Attribute returns an attribute, or nil if the node lacks it. An integer, a float or a string is a
// scalar of int64, float32 or string, and a list of them has one dim.
func (n *OperatorNode) Attribute(name string) (AnyTensor, error) {
	return n.read(func(out **C.cameo_tensor) *C.cameo_error { return C.cameo_node_get_attribute(n.node, cName(name), out) })
}

// ConstantInput returns an input that is a small constant, such as a shape, or nil for any other.
func (n *OperatorNode) ConstantInput(index int) (AnyTensor, error) {
	return n.read(func(out **C.cameo_tensor) *C.cameo_error {
		return C.cameo_node_get_constant_input(n.node, C.size_t(index), out)
	})
}

func (n *OperatorNode) read(lend func(out **C.cameo_tensor) *C.cameo_error) (AnyTensor, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.node == nil {
		return nil, ErrClosed
	}
	return readLent(lend)
}

func readLent(lend func(out **C.cameo_tensor) *C.cameo_error) (AnyTensor, error) {
	var tensor *C.cameo_tensor
	if err := check(lend(&tensor)); err != nil {
		return nil, err
	}
	return readAnyTensor(tensor)
}

func (n *OperatorNode) expectOutputs(given int) error {
	if given != n.OutputCount {
		return invalid("the operator gave %d outputs, and the node has %d", given, n.OutputCount)
	}
	return nil
}

// callBack lends a node to f, and turns what f returns, or its panic, into an error for the library.
func (c *caller) callBack(node *C.cameo_node, f func(*OperatorNode) error) (failure *C.cameo_error) {
	var (
		opset   C.int64_t
		outputs C.size_t
	)
	known(C.cameo_node_get_opset(node, &opset))
	known(C.cameo_node_get_output_count(node, &outputs))
	lent := &OperatorNode{Opset: int64(opset), OutputCount: int(outputs), node: node}
	defer func() {
		lent.mutex.Lock()
		defer lent.mutex.Unlock()
		lent.node = nil
		// A panic must not unwind through the library.
		if cause := recover(); cause != nil {
			failure = c.fail(fmt.Errorf("panic: %v", cause))
		}
	}()
	if err := f(lent); err != nil {
		return c.fail(err)
	}
	return nil
}

func (c *caller) fail(err error) *C.cameo_error {
	c.failure = err
	code := ErrInvalidArgument
	if ours := (*Error)(nil); errors.As(err, &ours) {
		code = ours.Code
	}
	errors.As(err, &code)
	return C.cameo_make_error(C.int32_t(code), cName(err.Error()))
}

//export cameoGoInfer
func cameoGoInfer(operator, callerID C.uintptr_t, node *C.cameo_node, inference *C.cameo_inference) *C.cameo_error {
	return callerOf(callerID).callBack(node, func(lent *OperatorNode) error {
		portAt := func(i C.size_t, out **C.cameo_port) *C.cameo_error { return C.cameo_node_get_input_port(node, i, out) }
		inputs := readPorts(portAt)
		outputs, err := cgo.Handle(operator).Value().(Operator).Infer(lent, clonePorts(inputs))
		if err != nil {
			return err
		}
		if err := lent.expectOutputs(len(outputs)); err != nil {
			return err
		}
		for i, output := range outputs {
			var like *C.cameo_port
			if same := slices.IndexFunc(inputs, func(input Port) bool { return reflect.DeepEqual(input, output) }); same >= 0 {
				known(portAt(C.size_t(same), &like))
			}
			if err := inferOutput(inference, C.size_t(i), output, like); err != nil {
				return err
			}
		}
		return nil
	})
}

func inferOutput(inference *C.cameo_inference, index C.size_t, output Port, like *C.cameo_port) error {
	if like != nil {
		return check(C.cameo_inference_set_like(inference, index, like))
	}
	if err := check(C.cameo_inference_set_dtype(inference, index, C.cameo_dtype(output.DType))); err != nil || output.Dims == nil {
		return err
	}
	return check(C.cameo_inference_set_dims(inference, index, first[C.int64_t](output.Dims), count(output.Dims)))
}

//export cameoGoCompute
func cameoGoCompute(operator, callerID C.uintptr_t, node *C.cameo_node, call *C.cameo_call) *C.cameo_error {
	caller := callerOf(callerID)
	return caller.callBack(node, func(lent *OperatorNode) error {
		var total C.size_t
		known(C.cameo_node_get_input_count(node, &total))
		inputs, err := collect(total, func(i C.size_t) (AnyTensor, error) {
			return readLent(func(out **C.cameo_tensor) *C.cameo_error { return C.cameo_call_get_input(call, i, out) })
		})
		if err != nil {
			return err
		}
		outputs, err := cgo.Handle(operator).Value().(Operator).Run(caller.ctx, lent, inputs)
		if err != nil {
			return err
		}
		if err := lent.expectOutputs(len(outputs)); err != nil {
			return err
		}
		for i, output := range outputs {
			set := func(tensor *C.cameo_tensor) error { return check(C.cameo_call_set_output(call, C.size_t(i), tensor)) }
			if err := withTensor(output, set); err != nil {
				return err
			}
		}
		return nil
	})
}
