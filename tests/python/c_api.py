"""The raw C API, for the tests of what the Python package hides or leaves out."""

import ctypes as c

from binding import Model, cameo_onnx, model_data

_library = cameo_onnx._library
call, get, get_list, make, function = _library.call, _library.get, _library.get_list, _library.make, _library.function
Handle, counted = _library.Handle, _library.counted
to_array, to_tensor = cameo_onnx._arrays.to_array, cameo_onnx._arrays.to_tensor


def dims_arguments(dims):
    return counted(c.c_int64, dims)


class RawModel(Model):
    """Keeps the handles that it is built from. `source` may be one of model data, and `profiles` a table builder."""

    def __init__(self, source, profiles=None, **options):
        self.data = source if isinstance(source, Handle) else model_data(source)._handle
        self.table = make("profile_table", "build_profile_table", profiles, self.data)
        self.builder = make("model_builder", "make_model_builder", self.table)
        _library.set_options("model_builder", self.builder, {"threads": 1, **options})
        self.adopt(make("model", "build_model", self.builder, self.data))

    def adopt(self, handle):
        inputs, self.outputs = (
            cameo_onnx._ports.read_ports(handle, f"model_get_{side}") for side in ("input", "output")
        )
        self.handle = handle
        self.session = cameo_onnx.Session(handle, cameo_onnx._signature.Signature(inputs, self.outputs))
