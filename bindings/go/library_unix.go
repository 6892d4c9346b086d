//go:build cameo_dynamic && unix

package cameo

// #cgo linux LDFLAGS: -ldl
// #include <dlfcn.h>
import "C"

import (
	"errors"
	"runtime"
	"unsafe"
)

type library struct{ handle unsafe.Pointer }

func usualName() string {
	if runtime.GOOS == "darwin" {
		return "libcameo.1.dylib"
	}
	return "libcameo.so.1"
}

func openLibrary(path string) (library, error) {
	// dlerror belongs to the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle := C.dlopen(cName(path), C.RTLD_NOW|C.RTLD_LOCAL)
	if handle == nil {
		return library{}, errors.New(C.GoString(C.dlerror()))
	}
	return library{handle}, nil
}

func (l library) getAPI() unsafe.Pointer {
	return C.dlsym(l.handle, cName("cameo_get_api"))
}

func (l library) close() {
	C.dlclose(l.handle)
}
