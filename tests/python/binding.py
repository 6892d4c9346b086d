"""The library, through its C API. CAMEO_LIBRARY says which build; build/libcameo.so by default."""

import ctypes as c
import functools
import os
import shlex
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
# The command that starts the tool. That of another platform begins with its emulator.
LIBRARY = Path(os.environ.get("CAMEO_LIBRARY", ROOT / "build/libcameo.so"))
TOOL = shlex.split(os.environ.get("CAMEO_TOOL_COMMAND", "")) or [ROOT / "build/cameo"]


class Library:
    """Opened at its first use, since the tool's tests need none."""

    @functools.cached_property
    def opened(self):
        opened = c.CDLL(str(LIBRARY))
        opened.cameo_error_get_message.restype = opened.cameo_error_get_reason.restype = c.c_char_p
        return opened

    def __getattr__(self, name):
        if not name.startswith("cameo_"):
            raise AttributeError(name)
        return getattr(self.opened, name)


library = Library()

INVALID_ARGUMENT, NOT_FOUND, RESOURCE_EXHAUSTED, OUT_OF_RANGE, UNIMPLEMENTED, INTERNAL = 3, 5, 8, 11, 12, 13
CANCELLED, DEADLINE_EXCEEDED, ALREADY_EXISTS, FAILED_PRECONDITION, UNAVAILABLE = 1, 4, 6, 9, 14
NONE, TENSOR, SEQUENCE, MAP, MAP_SEQUENCE = range(5)
PLAIN_TYPES = {helper.np_dtype_to_tensor_dtype(np.dtype(code)): np.dtype(code) for code in "?bBhHiIlLfd"}


class CameoError(Exception):
    def __init__(self, code, reason, message):
        super().__init__(message)
        self.code, self.reason = code, reason


@functools.cache
def fallible(name):
    function = getattr(library, "cameo_" + name)
    function.restype = c.c_void_p
    return function


def call(name, *arguments):
    if error := fallible(name)(*[a.encode() if isinstance(a, str) else a for a in arguments]):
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
    """Owns what the function `name` makes, or else what is later written to `out`."""

    def __init__(self, kind, name=None, *arguments):
        self._as_parameter_, self.delete = c.c_void_p(), getattr(library, "cameo_delete_" + kind)
        self.out = c.byref(self._as_parameter_)
        if name:
            call(name, *arguments, self.out)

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
    data_type, dims = get(c.c_int32, "tensor_get_dtype", tensor), get_dims("tensor_get_dims", tensor)
    data, size = c.c_void_p(), c.c_size_t()
    # The benchmark times this, so the usual types take the short way.
    if data_type in PLAIN_TYPES:
        call("tensor_get_data", tensor, c.byref(data), c.byref(size))
        return np.frombuffer(c.string_at(data, size.value), PLAIN_TYPES[data_type]).reshape(dims)
    proto = TensorProto(data_type=data_type, dims=dims)
    if proto.data_type == TensorProto.STRING:
        for index in range(int(np.prod(proto.dims))):
            call("tensor_get_string", tensor, c.c_size_t(index), c.byref(data), c.byref(size))
            proto.string_data.append(c.string_at(data, size.value))
    else:
        call("tensor_get_data", tensor, c.byref(data), c.byref(size))
        proto.raw_data = c.string_at(data, size.value)
    return numpy_helper.to_array(proto)


def handles_arguments(handles):
    return (c.c_void_p * len(handles))(*(handle._as_parameter_ for handle in handles)), c.c_size_t(len(handles))


def to_map(entries, key_dtype, dtype):
    def column(items, dtype):
        return to_tensor(np.array(list(items), helper.tensor_dtype_to_np_dtype(dtype)).reshape(len(entries)))

    return Handle("value", "make_map_value", column(entries, key_dtype), column(entries.values(), dtype))


def to_value(value, port):
    """From None, a dict, a list or an array. The port gives the types that Python's containers lack."""
    if value is None:
        return Handle("value", "make_none_value")
    kind, dtype = (get(c.c_int32, f"port_get_{what}", port) for what in ("kind", "dtype"))
    if isinstance(value, dict):
        return to_map(value, get(c.c_int32, "port_get_key_dtype", port), dtype)
    if kind == MAP_SEQUENCE and isinstance(value, list):
        types = get(c.c_int32, "port_get_key_dtype", port), dtype
        maps = [to_map(item, *types) for item in value]
        return Handle("value", "make_map_sequence_value", *types, *handles_arguments(maps))
    if kind == SEQUENCE and isinstance(value, list):
        tensors = [to_tensor(item) for item in value]
        return Handle("value", "make_sequence_value", dtype, *handles_arguments(tensors))
    return Handle("value", "make_tensor_value", to_tensor(value))


def from_value(value):
    kind = get(c.c_int32, "value_get_kind", value)
    if kind == NONE:
        return None
    if kind == TENSOR:
        return to_array(Handle("tensor", "value_get_tensor", value))
    if kind == MAP:
        keys, values = Handle("tensor"), Handle("tensor")
        call("value_get_map", value, keys.out, values.out)
        return dict(zip(to_array(keys).tolist(), to_array(values).tolist(), strict=True))
    count = get(c.c_size_t, "value_get_item_count", value)
    return [from_value(Handle("value", "value_get_item", value, c.c_size_t(index))) for index in range(count)]


def ports(owner, side, handle):
    """The "input" or "output" ports of a "model" or "model_data", by name. They live as long as the handle."""
    count = get(c.c_size_t, f"{owner}_get_{side}_count", handle)
    found = (c.c_void_p(get(c.c_void_p, f"{owner}_get_{side}_port", handle, c.c_size_t(at))) for at in range(count))
    return {get(c.c_char_p, "port_get_name", port).decode(): port for port in found}


def model_data(source):
    """From a ModelProto, its bytes, or a path."""
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    if isinstance(source, bytes):
        return Handle("model_data", "make_model_data_from_onnx_bytes", source, c.c_size_t(len(source)), None)
    return Handle("model_data", "make_model_data_from_onnx", os.fsencode(source))


def run_options(timeout_microseconds=0):
    options = Handle("run_options", "make_run_options")
    call("run_options_set_timeout", options, c.c_uint64(timeout_microseconds))
    return options


# A pass whose replacement is refused only logs that, since the model still runs. No test may get past one.
optimizer_bugs = []


@c.CFUNCTYPE(None, c.c_void_p, c.c_int, c.c_char_p)
def note_optimizer_bug(_context, _level, message):
    if b"by a bug in Cameo" in message:
        optimizer_bugs.append(message.decode())


class Model:
    def __init__(self, source, profiles=None, states=(), **options):
        """`profiles` is a profile table builder. Each state is an input, an output, and an array or None."""
        self.data = data = source if isinstance(source, Handle) else model_data(source)
        self.table = Handle("profile_table", "build_profile_table", profiles, data)
        builder = Handle("model_builder", "make_model_builder", self.table)
        for key, value in {"threads": 1, **options}.items():
            call(
                "model_builder_set_option", builder, key, str(value).lower() if isinstance(value, bool) else str(value)
            )
        for name, output, initial in states:
            call("model_builder_add_state", builder, name, output, None if initial is None else to_tensor(initial))
        call("model_builder_set_log_callback", builder, note_optimizer_bug, None, None)
        self.handle = Handle("model", "build_model", builder, data)
        assert not optimizer_bugs, optimizer_bugs.pop()

    def clone(self):
        clone = object.__new__(Model)
        vars(clone).update(vars(self), handle=Handle("model", "model_clone", self.handle))
        return clone

    def output_names(self):
        return list(ports("model", "output", self.handle))

    def inferred_dims(self, name):
        """What the profile table says, with -1 for a dim that varies; None if the rank does."""
        try:
            return get_dims("profile_table_get_dims", self.table, name)
        except CameoError as error:
            if error.reason != "unknown_rank":
                raise
            return None

    def set_input(self, name, value):
        port = isinstance(value, list | dict | None) and ports("model_data", "input", self.data).get(name)
        if port:
            call("model_set_input_value", self.handle, name, to_value(value, port))
        else:
            call("model_set_input", self.handle, name, to_tensor(value))

    def output(self, name):
        return from_value(Handle("value", "model_get_output_value", self.handle, name))

    def run(self, feeds, options=None):
        for name, value in feeds.items():
            self.set_input(name, value)
        call("model_run", self.handle, options)
        return [self.output(name) for name in self.output_names()]
