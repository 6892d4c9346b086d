package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"maps"
)

// ModelData is a model's graph and weights. It can be asked about even where Cameo cannot run it.
type ModelData struct {
	handle          *handle[*C.cameo_model_data]
	inputs, outputs []Port
	overridable     []Port
	metadata        map[string]string
}

// OpenModelData reads an ONNX file. The file stays open, and its large weights are read each time a
// model is built. External data must lie in its folder, or below.
func OpenModelData(path string) (*ModelData, error) {
	return OpenModelDataContext(context.Background(), path)
}

// OpenModelDataContext is like [OpenModelData], but stops when ctx ends.
func OpenModelDataContext(ctx context.Context, path string) (*ModelData, error) {
	return stoppable(ctx, func(stop *C.cameo_run_options) (*ModelData, error) {
		var data *C.cameo_model_data
		if err := check(C.cameo_make_model_data_from_onnx_with_options(cName(path), stop, &data)); err != nil {
			return nil, err
		}
		return newModelData(data), nil
	})
}

// ParseModelData reads a copy of the bytes of an ONNX file. Its external data lies in folder, which
// is "" if it has none.
func ParseModelData(onnx []byte, folder string) (*ModelData, error) {
	return ParseModelDataContext(context.Background(), onnx, folder)
}

// ParseModelDataContext is like [ParseModelData], but stops when ctx ends.
func ParseModelDataContext(ctx context.Context, onnx []byte, folder string) (*ModelData, error) {
	var external *C.char
	if folder != "" {
		external = cName(folder)
	}
	return stoppable(ctx, func(stop *C.cameo_run_options) (*ModelData, error) {
		var data *C.cameo_model_data
		failure := C.cameo_make_model_data_from_onnx_bytes_with_options(first[C.char](onnx), count(onnx), external, stop, &data)
		if err := check(failure); err != nil {
			return nil, err
		}
		return newModelData(data), nil
	})
}

func newModelData(data *C.cameo_model_data) *ModelData {
	d := &ModelData{metadata: map[string]string{}}
	d.inputs = readPorts(func(i C.size_t, out **C.cameo_port) *C.cameo_error {
		return C.cameo_model_data_get_input_port(data, i, out)
	})
	d.overridable = readPorts(func(i C.size_t, out **C.cameo_port) *C.cameo_error {
		return C.cameo_model_data_get_overridable_input_port(data, i, out)
	})
	d.outputs = readPorts(func(i C.size_t, out **C.cameo_port) *C.cameo_error {
		return C.cameo_model_data_get_output_port(data, i, out)
	})
	var key, value *C.char
	for i := C.size_t(0); known(C.cameo_model_data_get_metadata(data, i, &key, &value)); i++ {
		d.metadata[C.GoString(key)] = C.GoString(value)
	}
	d.handle = newHandle(data, func(data *C.cameo_model_data) { C.cameo_delete_model_data(data) })
	return d
}

// Inputs returns the inputs that it declares, without those that have an initializer.
func (d *ModelData) Inputs() []Port { return clonePorts(d.inputs) }

// OverridableInputs returns the inputs that have an initializer. Each is a constant, unless [WithInput] names it.
func (d *ModelData) OverridableInputs() []Port { return clonePorts(d.overridable) }

// Outputs returns the outputs that it declares.
func (d *ModelData) Outputs() []Port { return clonePorts(d.outputs) }

// Metadata returns its own entries, and those of the file's header, such as "onnx.producer_name".
func (d *ModelData) Metadata() map[string]string { return maps.Clone(d.metadata) }

// Build takes the remaining steps at once: [ModelData.Profile], then [ProfileTable.Build].
func (d *ModelData) Build(options ...Option) (*Model, error) {
	return d.BuildContext(context.Background(), options...)
}

// BuildContext is like [ModelData.Build], but stops when ctx ends.
func (d *ModelData) BuildContext(ctx context.Context, options ...Option) (*Model, error) {
	all := gather(options)
	table, err := d.profile(ctx, all)
	if err != nil {
		return nil, err
	}
	defer table.Close()
	return table.build(ctx, all)
}

// Close frees it. The file is closed once its profile tables are too.
func (d *ModelData) Close() error { return d.handle.close() }
