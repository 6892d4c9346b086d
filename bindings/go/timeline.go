package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"time"
)

// A Timeline says where the time of one run went.
type Timeline struct {
	Steps       []Step // one for each node that is left after optimizing
	ChromeTrace string // the same as JSON, which Perfetto opens
}

// A Step is the work of one node.
type Step struct {
	Node, OpType string // of the model's node that it was made from
	Kind         string // what ran for it; this may change from version to version
	Duration     time.Duration
	Operations   uint64 // the multiplications and additions of its matrix products and convolutions
	Bytes        uint64 // of its inputs and outputs
}

// RunTimed is like [Model.Run], and times each step.
func (m *Model) RunTimed(ctx context.Context, inputs ...Inputs) (Values, *Timeline, error) {
	return runTimed(ctx, m.handle, inputs)
}

// RunTimed is like [Session.Run], and times each step.
func (s *Session) RunTimed(ctx context.Context, inputs ...Inputs) (Values, *Timeline, error) {
	return runTimed(ctx, s.handle, inputs)
}

func runTimed(ctx context.Context, h *handle[*pool], inputs []Inputs) (outputs Values, timeline *Timeline, err error) {
	err = borrow(ctx, h, func(c *clone) error {
		var timed *C.cameo_timeline
		outputs, err = c.runAndRead(ctx, inputs, &timed)
		defer C.cameo_delete_timeline(timed)
		if err == nil {
			timeline, err = readTimeline(timed)
		}
		return err
	})
	return outputs, timeline, err
}

func readTimeline(timeline *C.cameo_timeline) (*Timeline, error) {
	var (
		total                          C.size_t
		trace, node, opType, kind      *C.char
		nanoseconds, operations, bytes C.uint64_t
	)
	if err := check(C.cameo_timeline_get_step_count(timeline, &total)); err != nil {
		return nil, err
	}
	if err := check(C.cameo_timeline_get_chrome_trace(timeline, &trace)); err != nil {
		return nil, err
	}
	steps, err := collect(total, func(i C.size_t) (Step, error) {
		if err := check(C.cameo_timeline_get_step_names(timeline, i, &node, &opType, &kind)); err != nil {
			return Step{}, err
		}
		err := check(C.cameo_timeline_get_step_cost(timeline, i, &nanoseconds, &operations, &bytes))
		return Step{
			Node: C.GoString(node), OpType: C.GoString(opType), Kind: C.GoString(kind),
			Duration: time.Duration(nanoseconds), Operations: uint64(operations), Bytes: uint64(bytes),
		}, err
	})
	if err != nil {
		return nil, err
	}
	return &Timeline{Steps: steps, ChromeTrace: C.GoString(trace)}, nil
}
