"""The library, through its C API. CAMEO_LIBRARY says which build; build/libcameo.so by default."""

import ctypes as c
import os
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
library = c.CDLL(os.environ.get("CAMEO_LIBRARY", str(ROOT / "build/libcameo.so")))
library.cameo_error_get_message.restype = library.cameo_error_get_reason.restype = c.c_char_p

INVALID_ARGUMENT, NOT_FOUND, RESOURCE_EXHAUSTED, OUT_OF_RANGE, UNIMPLEMENTED, INTERNAL = 3, 5, 8, 11, 12, 13


class CameoError(Exception):
    def __init__(self, code, reason, message):
        super().__init__(message)
        self.code, self.reason = code, reason


def call(name, *arguments):
    function = getattr(library, "cameo_" + name)
    function.restype = c.c_void_p
    if error := function(*(a.encode() if isinstance(a, str) else a for a in arguments)):
        error = c.c_void_p(error)
        code = library.cameo_error_get_code(error)
        reason, message = library.cameo_error_get_reason(error), library.cameo_error_get_message(error)
        library.cameo_delete_error(error)
        # Not a CameoError, so that no test can take a bug of ours for a refusal.
        assert code != INTERNAL, message.decode()
        raise CameoError(code, reason.decode(), message.decode())


def get(kind, name, *arguments):
    """Calls a function whose last parameter is an out parameter of the ctypes type `kind`."""
    out = kind()
    call(name, *arguments, c.byref(out))
    return out.value


class Handle:
    """Owns what the function `name` makes."""

    def __init__(self, kind, name, *arguments):
        self._as_parameter_, self.delete = c.c_void_p(), getattr(library, "cameo_delete_" + kind)
        call(name, *arguments, c.byref(self._as_parameter_))

    def __del__(self):
        self.delete(self._as_parameter_)


def dims_arguments(dims):
    return (c.c_int64 * len(dims))(*dims), c.c_size_t(len(dims))


def get_dims(name, *arguments):
    dims, rank = c.POINTER(c.c_int64)(), c.c_size_t()
    call(name, *arguments, c.byref(dims), c.byref(rank))
    return dims[: rank.value]


def to_tensor(array):
    proto = numpy_helper.from_array(np.asarray(array))
    dims = dims_arguments(proto.dims)
    if proto.data_type == TensorProto.STRING:
        texts, count = list(proto.string_data), len(proto.string_data)
        pointers, lengths = (c.c_char_p * count)(*texts), (c.c_size_t * count)(*map(len, texts))
        return Handle("tensor", "make_string_tensor", *dims, pointers, lengths, c.c_size_t(count))
    return Handle("tensor", "make_tensor", proto.data_type, *dims, proto.raw_data, c.c_size_t(len(proto.raw_data)))


def to_array(tensor):
    proto = TensorProto(data_type=get(c.c_int32, "tensor_get_dtype", tensor), dims=get_dims("tensor_get_dims", tensor))
    data, size = c.c_void_p(), c.c_size_t()
    if proto.data_type == TensorProto.STRING:
        for index in range(int(np.prod(proto.dims))):
            call("tensor_get_string", tensor, c.c_size_t(index), c.byref(data), c.byref(size))
            proto.string_data.append(c.string_at(data, size.value))
    else:
        call("tensor_get_data", tensor, c.byref(data), c.byref(size))
        proto.raw_data = c.string_at(data, size.value)
    return numpy_helper.to_array(proto)


def model_data(source):
    """From a ModelProto, its bytes, or a path."""
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    if isinstance(source, bytes):
        return Handle("model_data", "make_model_data_from_onnx_bytes", source, c.c_size_t(len(source)), None)
    return Handle("model_data", "make_model_data_from_onnx", os.fsencode(source))


class Model:
    def __init__(self, source, **options):
        data = source if isinstance(source, Handle) else model_data(source)
        self.table = Handle("profile_table", "build_profile_table", None, data)
        builder = Handle("model_builder", "make_model_builder", self.table)
        for key, value in {"threads": 1, **options}.items():
            call(
                "model_builder_set_option", builder, key, str(value).lower() if isinstance(value, bool) else str(value)
            )
        self.handle = Handle("model", "build_model", builder, data)

    def output_names(self):
        count = get(c.c_size_t, "model_get_output_count", self.handle)
        ports = (get(c.c_void_p, "model_get_output_port", self.handle, c.c_size_t(index)) for index in range(count))
        return [get(c.c_char_p, "port_get_name", c.c_void_p(port)).decode() for port in ports]

    def inferred_dims(self, name):
        """What the profile table says, with -1 for a dim that varies; None if the rank does."""
        try:
            return get_dims("profile_table_get_dims", self.table, name)
        except CameoError as error:
            if error.reason != "unknown_rank":
                raise
            return None

    def set_input(self, name, value):
        call("model_set_input", self.handle, name, to_tensor(value))

    def output(self, name):
        return to_array(Handle("tensor", "model_get_output", self.handle, name))

    def run(self, feeds):
        for name, value in feeds.items():
            self.set_input(name, value)
        call("model_run", self.handle, None)
        return [self.output(name) for name in self.output_names()]
