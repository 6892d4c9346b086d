//go:build cgo

package cameo

import (
	"runtime"
	"sync/atomic"
)

// A handle owns something of the library's, and frees it once it is closed or unreachable and no
// call is using it.
type handle[T any] struct {
	counted *counted[T]
	cleanup runtime.Cleanup
}

func newHandle[T any](value T, free func(T)) *handle[T] {
	h := &handle[T]{counted: newCounted(value, free)}
	h.cleanup = runtime.AddCleanup(h, (*counted[T]).close, h.counted)
	return h
}

// use lends the value to f.
func (h *handle[T]) use(f func(T) error) error {
	if h == nil || !h.counted.acquire() {
		return ErrClosed
	}
	defer h.counted.release()
	runtime.KeepAlive(h)
	return f(h.counted.value)
}

// get lends the value to f, and returns its result.
func get[T, R any](h *handle[T], f func(T) (R, error)) (result R, err error) {
	err = h.use(func(value T) (err error) {
		result, err = f(value)
		return err
	})
	return result, err
}

func (h *handle[T]) close() error {
	if h != nil {
		h.cleanup.Stop()
		h.counted.close()
	}
	return nil
}

// A counted is freed by whichever comes last: its close, or the release of its last user.
type counted[T any] struct {
	value T
	free  func(T)
	state atomic.Int64 // closed, plus oneUser for each user
}

const (
	closed  = 1
	oneUser = 2
)

func newCounted[T any](value T, free func(T)) *counted[T] {
	return &counted[T]{value: value, free: free}
}

// acquire adds a user, unless c is closed.
func (c *counted[T]) acquire() bool {
	for {
		state := c.state.Load()
		if state&closed != 0 {
			return false
		}
		if c.state.CompareAndSwap(state, state+oneUser) {
			return true
		}
	}
}

// share adds a user, for a caller who is one already.
func (c *counted[T]) share() *counted[T] {
	c.state.Add(oneUser)
	return c
}

func (c *counted[T]) release() {
	if c.state.Add(-oneUser) == closed {
		c.free(c.value)
	}
}

func (c *counted[T]) close() {
	for {
		state := c.state.Load()
		if c.state.CompareAndSwap(state, state|closed) {
			if state == 0 {
				c.free(c.value)
			}
			return
		}
	}
}
