package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"log/slog"
	"runtime/cgo"
)

// WithLogger sends the library's messages about a model to logger: what it was built for, and
// warnings of options that work otherwise than asked. Without it, or with nil, they are dropped.
func WithLogger(logger *slog.Logger) BuildOption {
	return buildOption(func(all *options) { all.logger = logger })
}

func setLogger(builder *C.cameo_model_builder, logger *slog.Logger) {
	known(C.cameo_model_builder_set_log_callback(builder, C.cameo_log_callback(C.cameo_go_log),
		C.cameo_release_callback(C.cameo_go_release), C.uintptr_t(cgo.NewHandle(logger))))
}

//export cameoGoLog
func cameoGoLog(logger C.uintptr_t, level C.cameo_log_level, message *C.char) {
	// A handler's panic must not pass through the library, and there is nowhere left to report it.
	defer func() { _ = recover() }()
	severity := slog.LevelInfo
	if level >= C.CAMEO_LOG_WARNING {
		severity = slog.LevelWarn
	}
	cgo.Handle(logger).Value().(*slog.Logger).Log(context.Background(), severity, C.GoString(message))
}
