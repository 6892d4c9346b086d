package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"slices"
)

// A Model is ready to run, for any number of goroutines. Each run borrows one of a bounded number
// of clones (see [WithClones]), and is independent of every other run.
type Model struct {
	handle          *handle[*pool]
	inputs, outputs []Port
}

// Inputs are what a run is given: [Values], or an *[Encoding].
type Inputs interface{ setOn(*clone) error }

// Open builds a model from an ONNX file, which is not needed afterwards.
func Open(path string, options ...Option) (*Model, error) {
	return OpenContext(context.Background(), path, options...)
}

// OpenContext is like [Open], but stops when ctx ends. The model does not keep ctx.
func OpenContext(ctx context.Context, path string, options ...Option) (*Model, error) {
	data, err := OpenModelDataContext(ctx, path)
	if err != nil {
		return nil, err
	}
	defer data.Close()
	return data.BuildContext(ctx, options...)
}

func newModel(model *C.cameo_model, options *options) *Model {
	m := &Model{}
	m.inputs = readPorts(func(i C.size_t, out **C.cameo_port) *C.cameo_error {
		return C.cameo_model_get_input_port(model, i, out)
	})
	m.outputs = readPorts(func(i C.size_t, out **C.cameo_port) *C.cameo_error {
		return C.cameo_model_get_output_port(model, i, out)
	})
	var names names
	for _, state := range options.states {
		names.states = append(names.states, state.input)
	}
	for _, port := range m.outputs {
		if !slices.ContainsFunc(options.states, func(s state) bool { return s.output == port.Name }) {
			names.results = append(names.results, port.Name)
		}
	}
	m.handle = newHandle(newPool(model, names, options.clones), (*pool).free)
	return m
}

// Inputs returns the inputs that the outputs need.
func (m *Model) Inputs() []Port { return clonePorts(m.inputs) }

// Outputs returns the outputs that a run computes.
func (m *Model) Outputs() []Port { return clonePorts(m.outputs) }

// Run computes the outputs, and returns copies of all but those that feed a state. It stops when
// ctx ends, even while it waits for a clone. Each run starts from the initial states; a [Session]
// carries them on.
func (m *Model) Run(ctx context.Context, inputs ...Inputs) (outputs Values, err error) {
	err = borrow(ctx, m.handle, func(c *clone) error {
		outputs, err = c.runAndRead(ctx, inputs, nil)
		return err
	})
	return outputs, err
}

// RunInto is like [Model.Run], but writes to the tensors in outputs, and drops any other output. They
// must have exactly the type and dims of the results, hold no strings and overlap nothing else.
// After a failure their elements are unspecified.
//
// With the same tensors and context as the last time, it allocates nothing. To that end, a clone
// keeps both from the garbage collector until its next run.
func (m *Model) RunInto(ctx context.Context, outputs Values, inputs ...Inputs) error {
	return borrow(ctx, m.handle, func(c *clone) error { return c.run(ctx, inputs, outputs, nil) })
}

// Close frees it once the runs that are under way have ended. Its sessions go on working.
func (m *Model) Close() error { return m.handle.close() }
