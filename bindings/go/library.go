package cameo

// #include "shim.h"
import "C"

import (
	"cmp"
	"fmt"
)

// Load opens the library at path, in a program built with the tag cameo_dynamic. A bare file name
// is looked for where the system keeps libraries, and "" is the library's usual name. Until Load
// succeeds, everything that needs the library gives [ErrNotLoaded].
//
// After a failure it may be tried again. The reason of its [Error] is "file_not_found",
// "not_loadable", "not_cameo" or "library_too_old"; or "already_loaded" if another copy of Cameo
// is in use.
//
// Without the tag the library is linked: Load("") succeeds, and any path is "already_loaded".
func Load(path string) error {
	return load(path)
}

// Version returns the library's version as "major.minor.patch", or "" if none is loaded.
func Version() string {
	return C.GoString(C.cameo_get_version())
}

// InstructionSet returns what the kernels use on this machine, such as "avx2", or "" if no library is loaded.
func InstructionSet() string {
	return C.GoString(C.cameo_get_instruction_set())
}

// Backends returns the values of the option "backend", usable here or not; none if no library is loaded.
func Backends() []string {
	var names []string
	for {
		name := C.cameo_get_backend_name(count(names))
		if name == nil {
			return names
		}
		names = append(names, C.GoString(name))
	}
}

// CheckBackend returns nil if this build and this machine can use a backend, or else an
// [ErrUnavailable] that names what is missing.
func CheckBackend(name string) error {
	return check(C.cameo_check_backend(cName(name)))
}

// adopt sends all later calls to the library that has getAPI.
func adopt(name string, getAPI C.cameo_go_get_api) error {
	table := C.cameo_go_ask(getAPI, C.CAMEO_API_VERSION)
	if table == nil {
		return newError(ErrFailedPrecondition, "library_too_old",
			"%s is too old: it has %s, and this program needs version %d (Cameo %s)",
			name, describeOlder(getAPI), C.CAMEO_API_VERSION, C.CAMEO_VERSION)
	}
	if !C.cameo_go_adopt(table) {
		return alreadyLoaded(name)
	}
	return nil
}

func describeOlder(getAPI C.cameo_go_get_api) string {
	var found string
	for version := C.uint32_t(1); version < C.CAMEO_API_VERSION; version++ {
		if table := C.cameo_go_ask(getAPI, version); table != nil {
			found = fmt.Sprintf("version %d of the API (Cameo %s)", version, C.GoString(C.cameo_go_version_of(table)))
		}
	}
	return cmp.Or(found, "version 0 of the API")
}

func alreadyLoaded(name string) error {
	return newError(ErrAlreadyExists, "already_loaded", "cannot load %s: this program already has Cameo %s", name, Version())
}
