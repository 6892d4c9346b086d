//go:build !cameo_dynamic

// Package overhead times a model in a loop of C, to tell what the binding adds to a run.
package overhead

/*
#cgo pkg-config: cameo
#include <cameo/cameo.h>
#include <stdlib.h>

static cameo_error *prepare(const char *path, const char *input, void *from, size_t from_size,
                            const char *output, void *to, size_t to_size, cameo_model **model) {
    cameo_model_data *data = NULL;
    cameo_profile_table *table = NULL;
    cameo_model_builder *builder = NULL;
    cameo_error *error = cameo_make_model_data_from_onnx(path, &data);
    if (!error) error = cameo_build_profile_table(NULL, data, &table);
    if (!error) error = cameo_make_model_builder(table, &builder);
    if (!error) error = cameo_model_builder_set_option(builder, "threads", "1");
    if (!error) error = cameo_model_builder_attach_external_buffer(builder, input, from, from_size);
    if (!error) error = cameo_model_builder_attach_external_buffer(builder, output, to, to_size);
    if (!error) error = cameo_build_model(builder, data, model);
    cameo_delete_model_builder(builder);
    cameo_delete_profile_table(table);
    cameo_delete_model_data(data);
    return error;
}

static cameo_error *repeat(cameo_model *model, int runs) {
    cameo_error *error = NULL;
    while (!error && runs-- > 0) error = cameo_model_run(model, NULL);
    return error;
}
*/
import "C"

import (
	"errors"
	"runtime"
	"unsafe"
)

// direct is a model of one input and one output, with attached buffers: the fastest way that C has.
type direct struct {
	model *C.cameo_model
	pins  runtime.Pinner
}

func (d *direct) open(path, input string, from []float32, output string, to []float32) error {
	d.pins.Pin(&from[0])
	d.pins.Pin(&to[0])
	return check(C.prepare(text(path), text(input), unsafe.Pointer(&from[0]), C.size_t(4*len(from)),
		text(output), unsafe.Pointer(&to[0]), C.size_t(4*len(to)), &d.model))
}

func (d *direct) repeat(runs int) error {
	return check(C.repeat(d.model, C.int(runs)))
}

func (d *direct) close() {
	C.cameo_delete_model(d.model)
	d.pins.Unpin()
}

func text(s string) *C.char {
	return (*C.char)(unsafe.Pointer(unsafe.StringData(s + "\x00")))
}

func check(failure *C.cameo_error) error {
	if failure == nil {
		return nil
	}
	defer C.cameo_delete_error(failure)
	return errors.New(C.GoString(C.cameo_error_get_message(failure)))
}
