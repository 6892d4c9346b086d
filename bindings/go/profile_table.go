package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"unsafe"
)

// A ProfileTable has the type and dims of each variable that the chosen outputs need.
type ProfileTable struct{ handle *handle[profile] }

type profile struct {
	table *C.cameo_profile_table
	data  *counted[*C.cameo_model_data] // the table is one of its users
}

// Profile checks every node that the outputs need, and infers what can be known before a run.
func (d *ModelData) Profile(options ...ProfileOption) (*ProfileTable, error) {
	return d.ProfileContext(context.Background(), options...)
}

// ProfileContext is like [ModelData.Profile], but stops when ctx ends.
func (d *ModelData) ProfileContext(ctx context.Context, options ...ProfileOption) (*ProfileTable, error) {
	return d.profile(ctx, gather(options))
}

func (d *ModelData) profile(ctx context.Context, options *options) (*ProfileTable, error) {
	var builder *C.cameo_profile_table_builder
	if err := check(C.cameo_make_profile_table_builder(&builder)); err != nil {
		return nil, err
	}
	defer C.cameo_delete_profile_table_builder(builder)
	for _, add := range options.profile {
		if err := add(builder); err != nil {
			return nil, err
		}
	}
	return get(d.handle, func(data *C.cameo_model_data) (*ProfileTable, error) {
		return stoppable(ctx, func(stop *C.cameo_run_options) (*ProfileTable, error) {
			caller := newCaller()
			defer caller.free()
			caller.begin(ctx)
			var table *C.cameo_profile_table
			if err := caller.end(C.cameo_go_profile(caller.id, builder, data, stop, &table)); err != nil {
				return nil, err
			}
			return &ProfileTable{newHandle(profile{table, d.handle.counted.share()}, profile.free)}, nil
		})
	})
}

func (p profile) free() {
	C.cameo_delete_profile_table(p.table)
	p.data.release()
}

// DType returns the element type of an input, an output, or a variable between them.
func (t *ProfileTable) DType(name string) (DType, error) {
	return get(t.handle, func(p profile) (DType, error) {
		var dtype C.cameo_dtype
		err := check(C.cameo_profile_table_get_dtype(p.table, cName(name), &dtype))
		return DType(dtype), err
	})
}

// Dims returns the dims of a variable, with -1 for each that varies from run to run. An unknown
// rank is [ErrFailedPrecondition].
func (t *ProfileTable) Dims(name string) ([]int64, error) {
	return get(t.handle, func(p profile) ([]int64, error) {
		var (
			dims *C.int64_t
			rank C.size_t
		)
		if err := check(C.cameo_profile_table_get_dims(p.table, cName(name), &dims, &rank)); err != nil {
			return nil, err
		}
		return copyOf[int64](unsafe.Pointer(dims), rank), nil
	})
}

// Build optimizes the graph, and reads and packs the weights. A table can build any number of models.
func (t *ProfileTable) Build(options ...BuildOption) (*Model, error) {
	return t.BuildContext(context.Background(), options...)
}

// BuildContext is like [ProfileTable.Build], but stops when ctx ends.
func (t *ProfileTable) BuildContext(ctx context.Context, options ...BuildOption) (*Model, error) {
	return t.build(ctx, gather(options))
}

func (t *ProfileTable) build(ctx context.Context, options *options) (*Model, error) {
	if options.clones < 1 {
		return nil, newError(ErrInvalidArgument, "invalid_option_value", "a model needs 1 clone or more, not %d", options.clones)
	}
	return get(t.handle, func(p profile) (*Model, error) {
		var builder *C.cameo_model_builder
		if err := check(C.cameo_make_model_builder(p.table, &builder)); err != nil {
			return nil, err
		}
		defer C.cameo_delete_model_builder(builder)
		if options.logger != nil {
			setLogger(builder, options.logger)
		}
		for _, setting := range options.settings {
			if err := check(C.cameo_model_builder_set_option(builder, cName(setting.key), cName(setting.value))); err != nil {
				return nil, err
			}
		}
		for _, state := range options.states {
			if err := state.addTo(builder); err != nil {
				return nil, err
			}
		}
		return stoppable(ctx, func(stop *C.cameo_run_options) (*Model, error) {
			var model *C.cameo_model
			if err := check(C.cameo_build_model_with_options(builder, p.data.value, stop, &model)); err != nil {
				return nil, err
			}
			return newModel(model, options), nil
		})
	})
}

func (s state) addTo(builder *C.cameo_model_builder) error {
	add := func(initial *C.cameo_tensor) error {
		return check(C.cameo_model_builder_add_state(builder, cName(s.input), cName(s.output), initial))
	}
	if s.initial == nil {
		return add(nil)
	}
	return withTensor(s.initial, add)
}

// Close frees it. Models that it built go on working.
func (t *ProfileTable) Close() error { return t.handle.close() }
