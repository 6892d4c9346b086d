//go:build cameo_dynamic

package cameo

// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func load(path string) error {
	if path == "" && Version() != "" {
		return nil
	}
	path = cmp.Or(path, usualName())
	if strings.ContainsRune(path, 0) {
		return newError(ErrInvalidArgument, "invalid_argument", "the path %q has a NUL", path)
	}
	library, err := openLibrary(path)
	if err != nil {
		return whyNotOpened(path, err)
	}
	if getAPI := library.getAPI(); getAPI == nil {
		err = newError(ErrInvalidArgument, "not_cameo", "%s is a library, but not Cameo: it lacks cameo_get_api", path)
	} else {
		err = adopt(path, C.cameo_go_get_api(getAPI))
	}
	if err != nil {
		library.close()
	}
	return err
}

func whyNotOpened(path string, cause error) error {
	_, err := os.Stat(path)
	switch {
	case isBareName(path):
		return newError(ErrNotFound, "file_not_found", "the system finds no library %s: %v", path, cause)
	case errors.Is(err, fs.ErrNotExist):
		return newError(ErrNotFound, "file_not_found", "there is no file %s", path)
	}
	return newError(ErrInvalidArgument, "not_loadable", "%s is not a library that this system can load: %v", path, cause)
}

func isBareName(path string) bool {
	return filepath.Base(path) == path
}

func notLoaded() error {
	return ErrNotLoaded
}
