package cameo

// #include "shim.h"
import "C"

import (
	"fmt"
	"log/slog"
	"runtime"
	"slices"
)

// An Option is a [ProfileOption] or a [BuildOption].
type Option interface{ apply(*options) }

// A ProfileOption chooses a model's shapes, outputs or operators.
type ProfileOption interface {
	Option
	forProfile()
}

// A BuildOption chooses how a model runs.
type BuildOption interface {
	Option
	forBuild()
}

type options struct {
	profile  []func(*C.cameo_profile_table_builder) error
	settings []Setting
	states   []state
	clones   int
	logger   *slog.Logger
}

type state struct {
	input, output string
	initial       AnyTensor
}

func gather[O Option](given []O) *options {
	all := &options{clones: runtime.GOMAXPROCS(0)}
	for _, option := range given {
		if Option(option) != nil {
			option.apply(all)
		}
	}
	return all
}

type profileOption func(*C.cameo_profile_table_builder) error

func (o profileOption) apply(all *options) { all.profile = append(all.profile, o) }
func (profileOption) forProfile()          {}

type buildOption func(*options)

func (o buildOption) apply(all *options) { o(all) }
func (buildOption) forBuild()            {}

// WithInput overrides an input's declared rank and dims; -1 is a dim that varies from run to run.
// It also lets runs set an input that has an initializer.
func WithInput(name string, dtype DType, dims ...int64) ProfileOption {
	dims = slices.Clone(dims)
	return profileOption(func(builder *C.cameo_profile_table_builder) error {
		return check(C.cameo_profile_table_builder_add_input_profile(
			builder, cName(name), C.cameo_dtype(dtype), first[C.int64_t](dims), count(dims)))
	})
}

// WithOutputs takes any variables of the graph as the outputs, in place of the declared ones. What
// they do not need is pruned.
func WithOutputs(names ...string) ProfileOption {
	names = slices.Clone(names)
	return profileOption(func(builder *C.cameo_profile_table_builder) error {
		for _, name := range names {
			if err := check(C.cameo_profile_table_builder_add_output_name(builder, cName(name))); err != nil {
				return err
			}
		}
		return nil
	})
}

// WithThreads sets how many threads a model and all its clones compute on. With 0, the default, it
// is as many as the process may use; with 1, each run has only the thread that calls it.
func WithThreads(threads int) BuildOption {
	return With("threads", threads)
}

// WithClones sets how many calls of [Model.Run] go on at once; others wait. Each clone shares the
// weights, has its own working memory, and is made when first needed. The default is GOMAXPROCS.
func WithClones(clones int) BuildOption {
	return buildOption(func(all *options) { all.clones = clones })
}

// WithState has each run of a [Session] leave output as the next run's input, without a copy. The
// state has the input's name. It starts as a copy of initial, or for nil as zeros of the input's fixed dims.
func WithState(input, output string, initial AnyTensor) BuildOption {
	return buildOption(func(all *options) { all.states = append(all.states, state{input, output, initial}) })
}

// A Setting is one of the library's options, for a model, a request or another of its objects. The
// manual lists the keys of each; an unknown key or value is an error of the call that is given it.
type Setting struct{ key, value string }

// With returns a setting whose value is what [fmt.Sprint] prints: With("memory_limit", "512M"),
// With("max_length", 256).
func With(key string, value any) Setting {
	return Setting{key, fmt.Sprint(value)}
}

func (s Setting) apply(all *options) { all.settings = append(all.settings, s) }
func (Setting) forBuild()            {}
