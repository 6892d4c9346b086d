package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"slices"
)

// A clone is a model of the library's, for one goroutine at a time. It remembers which memory the
// library was given, since a run on the same memory needs only the one call to C.
type clone struct {
	model           *C.cameo_model
	names           names
	isSession       bool // so its inputs and states outlast a run
	inputs, outputs map[string]view
	caller          *caller
	watch           watch
	lastRun         uint64 // by its pool's count
}

type names struct {
	states  []string
	results []string // the outputs that feed no state
}

func newClone(origin *C.cameo_model, names names) (*clone, error) {
	var model *C.cameo_model
	if err := check(C.cameo_model_clone(origin, &model)); err != nil {
		return nil, err
	}
	return &clone{model: model, names: names, inputs: map[string]view{}, outputs: map[string]view{}, caller: newCaller()}, nil
}

func (c *clone) free() {
	c.watch.stop()
	c.caller.free()
	C.cameo_delete_model(c.model)
}

// run also makes a timeline, unless that is nil.
func (c *clone) run(ctx context.Context, inputs []Inputs, outputs Values, timeline **C.cameo_timeline) error {
	if !c.isReadyFor(inputs, outputs) {
		if err := c.prepare(inputs, outputs); err != nil {
			return err
		}
	}
	options, err := c.watch.optionsFor(ctx)
	if err != nil {
		return err
	}
	c.caller.begin(ctx)
	return c.caller.end(C.cameo_go_run(c.caller.id, c.model, options, timeline))
}

func (c *clone) runAndRead(ctx context.Context, inputs []Inputs, timeline **C.cameo_timeline) (Values, error) {
	if err := c.run(ctx, inputs, nil, timeline); err != nil {
		return nil, err
	}
	outputs := make(Values, len(c.names.results))
	for _, name := range c.names.results {
		var output *C.cameo_value
		if err := check(C.cameo_model_get_output_value(c.model, cName(name), &output)); err != nil {
			return nil, err
		}
		value, err := readValue(output)
		C.cameo_delete_value(output)
		if err != nil {
			return nil, within("output", name, err)
		}
		outputs[name] = value
	}
	return outputs, nil
}

func (c *clone) isReadyFor(inputs []Inputs, outputs Values) bool {
	if len(inputs) != 1 {
		return false
	}
	values, plain := inputs[0].(Values)
	leavesNothingBehind := len(values) == len(c.inputs) && len(c.names.states) == 0
	return plain && (c.isSession || leavesNothingBehind) &&
		areAmong(values, c.inputs) && len(outputs) == len(c.outputs) && areAmong(outputs, c.outputs)
}

func areAmong(values Values, views map[string]view) bool {
	for name, value := range values {
		if !viewOf(value).isSameAs(views[name]) {
			return false
		}
	}
	return true
}

func (c *clone) prepare(inputs []Inputs, outputs Values) error {
	forget := c.clear
	if c.isSession {
		forget = c.unbindOutputs
	}
	if err := forget(); err != nil {
		return err
	}
	for _, given := range inputs {
		if given == nil {
			continue
		}
		if err := given.setOn(c); err != nil {
			return err
		}
	}
	for name, value := range outputs {
		if err := c.bindOutput(name, value); err != nil {
			return err
		}
	}
	return nil
}

func (c *clone) clear() error {
	clear(c.inputs)
	clear(c.outputs)
	return check(C.cameo_model_clear(c.model))
}

// reset also gives the working memory back.
func (c *clone) reset() error {
	if err := c.clear(); err != nil {
		return err
	}
	return check(C.cameo_model_reset(c.model))
}

func (c *clone) unbindOutputs() error {
	for name := range c.outputs {
		if err := check(C.cameo_model_unbind_output(c.model, cName(name))); err != nil {
			return err
		}
		delete(c.outputs, name)
	}
	return nil
}

func (v Values) setOn(c *clone) error {
	for name, value := range v {
		if err := c.setInput(name, value); err != nil {
			return err
		}
	}
	return nil
}

func (c *clone) setInput(name string, value Value) error {
	input, err := cValueOf(value)
	if err != nil {
		return within("input", name, err)
	}
	defer C.cameo_delete_value(input)
	if err := check(C.cameo_model_set_input_value(c.model, cName(name), input)); err != nil {
		return err
	}
	// A state is a copy, so the same memory must be given again.
	if !slices.Contains(c.names.states, name) {
		c.inputs[name] = viewOf(value).remembered()
	}
	return nil
}

func (c *clone) bindOutput(name string, value Value) error {
	view := viewOf(value)
	if view.dtype == 0 {
		return within("output", name, newError(ErrInvalidArgument, "not_writable", "only a tensor of numbers or bools can be written to"))
	}
	output, err := view.lend(writable)
	if err != nil {
		return within("output", name, err)
	}
	defer C.cameo_delete_tensor(output)
	if err := check(C.cameo_model_bind_output(c.model, cName(name), output)); err != nil {
		return err
	}
	c.outputs[name] = view.remembered()
	return nil
}

// forgetInputs is for when the library has set inputs of its own choosing.
func (c *clone) forgetInputs() {
	clear(c.inputs)
	// No values are the same as this, so a run that could see those inputs clears the clone first.
	c.inputs[""] = view{}
}
