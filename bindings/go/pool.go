package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"slices"
	"sync"
)

// A clone is freed, with its working memory, once so many runs have done without it.
const maxIdleRuns = 64

// A pool lends clones of a model, to a bounded number of goroutines at once.
type pool struct {
	origin *C.cameo_model // never runs, so that any goroutine may clone it
	names  names
	turns  chan struct{} // has an element for each clone that is lent

	mutex sync.Mutex
	idle  []*clone // the last is the warmest
	runs  uint64
}

func newPool(origin *C.cameo_model, names names, size int) *pool {
	return &pool{origin: origin, names: names, turns: make(chan struct{}, size)}
}

// borrow waits for a clone, and lends it to f.
func borrow(ctx context.Context, h *handle[*pool], f func(*clone) error) error {
	return h.use(func(p *pool) error {
		if !p.takeTurn(ctx) {
			return interruption(ctx)
		}
		defer func() { <-p.turns }()
		c, err := p.take()
		if err != nil {
			return err
		}
		defer p.put(c)
		return f(c)
	})
}

func (p *pool) takeTurn(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	// A select of one case costs a fraction of a select of two.
	select {
	case p.turns <- struct{}{}:
		return true
	default:
	}
	select {
	case p.turns <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *pool) take() (*clone, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) == 0 {
		return newClone(p.origin, p.names)
	}
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return c, nil
}

func (p *pool) put(c *clone) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.runs++
	c.lastRun = p.runs
	p.idle = append(p.idle, c)
	if coldest := p.idle[0]; p.runs-coldest.lastRun > maxIdleRuns {
		coldest.free()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

func (p *pool) free() {
	for _, c := range p.idle {
		c.free()
	}
	p.idle = nil
	C.cameo_delete_model(p.origin)
}
