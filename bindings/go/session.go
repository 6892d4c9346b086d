package cameo

// #include "shim.h"
import "C"

import "context"

// A Session is one stream of runs, such as a conversation or a recording. It has a clone of its own,
// which carries the states (see [WithState]) from each run to the next. Calls take turns.
//
// An input stays set until a run replaces it, and its slice is read anew by each run. Giving a run
// an input that is a state replaces that state with a copy. A run that fails or is cancelled does
// not advance the states.
type Session struct{ handle *handle[*pool] }

// NewSession starts a session from the initial states. It shares the model's weights and threads,
// and does not count as one of its clones.
func (m *Model) NewSession() (*Session, error) {
	return get(m.handle, func(p *pool) (*Session, error) {
		c, err := newClone(p.origin, p.names)
		if err != nil {
			return nil, err
		}
		c.isSession = true
		own := newPool(nil, p.names, 1)
		own.put(c)
		return &Session{newHandle(own, (*pool).free)}, nil
	})
}

// Run is as [Model.Run], from the states and inputs that the session has.
func (s *Session) Run(ctx context.Context, inputs ...Inputs) (outputs Values, err error) {
	err = borrow(ctx, s.handle, func(c *clone) error {
		outputs, err = c.runAndRead(ctx, inputs, nil)
		return err
	})
	return outputs, err
}

// RunInto is as [Model.RunInto], from the states and inputs that the session has.
func (s *Session) RunInto(ctx context.Context, outputs Values, inputs ...Inputs) error {
	return borrow(ctx, s.handle, func(c *clone) error { return c.run(ctx, inputs, outputs, nil) })
}

// State returns a copy of a state, by its input's name. As an input of a run, here or in another
// session, it brings that state back.
func (s *Session) State(name string) (state AnyTensor, err error) {
	err = s.use(func(c *clone) error {
		var tensor *C.cameo_tensor
		if err := check(C.cameo_model_get_state(c.model, cName(name), &tensor)); err != nil {
			return err
		}
		defer C.cameo_delete_tensor(tensor)
		state, err = readAnyTensor(tensor)
		return err
	})
	return state, err
}

// TruncateState keeps only the first length entries along an axis of a state, or of every state if
// name is "". A negative axis counts from the end.
func (s *Session) TruncateState(name string, axis, length int) error {
	if length < 0 {
		return invalid("a state cannot have the length %d", length)
	}
	var which *C.char
	if name != "" {
		which = cName(name)
	}
	return s.use(func(c *clone) error {
		return check(C.cameo_model_truncate_state(c.model, which, C.int64_t(axis), C.size_t(length)))
	})
}

// ResetState gives every state its initial value. Other inputs stay set.
func (s *Session) ResetState() error {
	return s.use(func(c *clone) error { return check(C.cameo_model_reset_state(c.model)) })
}

// Reset makes the session as new: it also lets go of its inputs.
func (s *Session) Reset() error {
	return s.use((*clone).reset)
}

// Close frees it once the calls that are under way have ended.
func (s *Session) Close() error { return s.handle.close() }

func (s *Session) use(f func(*clone) error) error {
	return borrow(context.Background(), s.handle, f)
}
