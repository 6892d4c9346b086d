package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"runtime/cgo"
)

// A watch has run options that are cancelled when a context ends. They serve every run of a clone
// with that context and no other, so a late cancel cannot hit the next request.
type watch struct {
	done    <-chan struct{}
	options *counted[*C.cameo_run_options]
	unhook  func() bool
}

// optionsFor returns nil for a context that never ends.
func (w *watch) optionsFor(ctx context.Context) (*C.cameo_run_options, error) {
	if done := ctx.Done(); done != w.done {
		w.stop()
		if done != nil {
			if err := w.start(ctx); err != nil {
				return nil, err
			}
		}
	}
	if w.options == nil {
		return nil, nil
	}
	return w.options.value, nil
}

func (w *watch) start(ctx context.Context) error {
	var made *C.cameo_run_options
	if err := check(C.cameo_make_run_options(&made)); err != nil {
		return err
	}
	options := newCounted(made, func(options *C.cameo_run_options) { C.cameo_delete_run_options(options) })
	*w = watch{ctx.Done(), options, context.AfterFunc(ctx, func() {
		if options.acquire() {
			defer options.release()
			known(C.cameo_run_options_cancel(options.value))
		}
	})}
	return nil
}

func (w *watch) stop() {
	if w.options != nil {
		w.unhook()
		w.options.close()
	}
	*w = watch{}
}

// stoppable calls f with run options that are cancelled when ctx ends.
func stoppable[T any](ctx context.Context, f func(*C.cameo_run_options) (T, error)) (none T, err error) {
	if ctx.Err() != nil {
		return none, interruption(ctx)
	}
	var w watch
	defer w.stop()
	options, err := w.optionsFor(ctx)
	if err != nil {
		return none, err
	}
	result, err := f(options)
	if err != nil && ctx.Err() != nil {
		return none, interruption(ctx)
	}
	return result, err
}

// A caller carries a call's context to custom operators, and their errors back.
type caller struct {
	id      C.uintptr_t
	ctx     context.Context
	failure error
}

func newCaller() *caller {
	c := &caller{}
	c.id = C.uintptr_t(cgo.NewHandle(c))
	return c
}

// callerOf returns the caller with that id, or a stand-in for 0.
func callerOf(id C.uintptr_t) *caller {
	if id == 0 {
		return &caller{ctx: context.Background()}
	}
	return cgo.Handle(id).Value().(*caller)
}

func (c *caller) begin(ctx context.Context) {
	c.ctx = ctx
}

// end takes over what the call returned.
func (c *caller) end(failure *C.cameo_error) error {
	ctx, err := c.ctx, checkWithCause(failure, c.failure)
	c.ctx, c.failure = nil, nil
	if err != nil && ctx.Err() != nil {
		return interruption(ctx)
	}
	return err
}

func (c *caller) free() {
	cgo.Handle(c.id).Delete()
}
