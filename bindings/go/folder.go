package cameo

// #include "shim.h"
import "C"

import "context"

// A loader has the library's functions that load a handle T from a model's folder, with a builder handle B.
type loader[B, T any] struct {
	makeBuilder   func(out *B) *C.cameo_error
	setOption     func(builder B, key, value *C.char) *C.cameo_error
	deleteBuilder func(builder B)
	load          func(path *C.char, builder B, stop *C.cameo_run_options, out *T) *C.cameo_error
}

func (l loader[B, T]) open(ctx context.Context, path string, settings []Setting) (T, error) {
	var builder B
	var none T
	if err := check(l.makeBuilder(&builder)); err != nil {
		return none, err
	}
	defer l.deleteBuilder(builder)
	for _, setting := range settings {
		if err := check(l.setOption(builder, cName(setting.key), cName(setting.value))); err != nil {
			return none, err
		}
	}
	return stoppable(ctx, func(stop *C.cameo_run_options) (loaded T, err error) {
		err = check(l.load(cName(path), builder, stop, &loaded))
		return loaded, err
	})
}
