//go:build !cameo_dynamic

package cameo

// #cgo pkg-config: cameo
// #include "shim.h"
// const cameo_api *cameo_get_api(uint32_t version);
import "C"

var linkError = adopt("the linked library", C.cameo_go_get_api(C.cameo_get_api))

func load(path string) error {
	if path != "" && linkError == nil {
		return alreadyLoaded(path)
	}
	return linkError
}

func notLoaded() error {
	return linkError
}
