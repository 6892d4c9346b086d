//go:build cameo_dynamic

package cameo

// #include <windows.h>
//
// static HMODULE open_library(const WCHAR *path, DWORD flags, DWORD *code) {
//     HMODULE library = LoadLibraryExW(path, NULL, flags);
//     *code = GetLastError();
//     return library;
// }
import "C"

import (
	"path/filepath"
	"syscall"
	"unsafe"
)

type library struct{ handle C.HMODULE }

func usualName() string {
	return "cameo.dll"
}

func openLibrary(path string) (_ library, err error) {
	// These flags keep the working directory and PATH out of the search.
	flags := C.DWORD(C.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	if !isBareName(path) {
		flags |= C.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR
		if path, err = filepath.Abs(path); err != nil {
			return library{}, err
		}
	}
	wide, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return library{}, err
	}
	var code C.DWORD
	handle := C.open_library((*C.WCHAR)(wide), flags, &code)
	if handle == nil {
		return library{}, syscall.Errno(code)
	}
	return library{handle}, nil
}

func (l library) getAPI() unsafe.Pointer {
	return unsafe.Pointer(C.GetProcAddress(l.handle, cName("cameo_get_api")))
}

func (l library) close() {
	C.FreeLibrary(l.handle)
}
