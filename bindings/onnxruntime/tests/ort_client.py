"""A client of ONNX Runtime's C API, for either library. It reads the table's layout from the source of ort-sys."""

import contextlib
import ctypes as c
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import peer
from binding import LIBRARY, ROOT

OURS = LIBRARY.parent / "onnxruntime/libcameo-onnxruntime.so"
THEIRS = peer.library()

VERSION = 32
FAIL, INVALID_ARGUMENT, NO_SUCH_FILE, INVALID_PROTOBUF, NOT_IMPLEMENTED, INVALID_GRAPH = 1, 2, 3, 7, 9, 10
TENSOR, SEQUENCE, MAP, OPTIONAL = 1, 2, 3, 6
FLOAT, INT64, STRING = 1, 7, 8


def c_type(rust_type):
    if rust_type.startswith("*") or rust_type.endswith(("Fn", "Function", "Func", "Delegate", "Ptr")):
        return c.c_void_p
    return {"usize": c.c_size_t, "i64": c.c_int64, "u64": c.c_uint64, "bool": c.c_bool}.get(rust_type, c.c_int)


def read_layout():
    """For each entry in order, the Rust types of its parameters and of its result."""
    host = subprocess.check_output(["rustc", "--print=host-tuple"], text=True).strip()
    command = ["cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={host}"]
    packages = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)["packages"]
    crate = next(Path(package["manifest_path"]).parent for package in packages if package["name"] == "ort-sys")
    table = re.search(r"pub struct OrtApi \{.*?\n\}", (crate / "src/lib.rs").read_text(), re.DOTALL)[0]
    table = re.sub(r'unsafe extern "C" fn\(.*?\)', "CallbackFn", table)
    entries = re.findall(r'pub (\w+):\s+unsafe extern "system" fn\(([^)]*)\)(?: -> ([^,\n]+))?', table)
    return {name: (re.findall(r"\w: ([^,\n]+)", parameters), result) for name, parameters, result in entries}


LAYOUT = read_layout()


class Status(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def text(address):
    return c.string_at(address).decode() if address else None


def array(kind, items):
    return (kind * len(items))(*items)


def names(items):
    return array(c.c_char_p, [name.encode() for name in items])


class Client:
    """Each entry is a method. It makes the trailing out parameters that are left out, and returns their values."""

    def __init__(self, path):
        self.is_ours = path == OURS
        self.library = c.CDLL(str(path))
        self.library.OrtGetApiBase.restype = c.POINTER(c.c_void_p)
        self.base = self.library.OrtGetApiBase()
        self.table = dict(zip(LAYOUT, self.get_api(VERSION)[: len(LAYOUT)], strict=True))
        self.allocator, self.cpu = self.GetAllocatorWithDefaultOptions(), self.CreateCpuMemoryInfo(1, 0)
        self.environment = self.CreateEnv(4, "tests")
        self.kept = []

    @contextlib.contextmanager
    def new_environment(self, entry, *arguments):
        """A process has one at a time, so the usual one makes way for it."""
        self.ReleaseEnv(self.environment)
        self.environment = getattr(self, entry)(*arguments)
        try:
            yield
        finally:
            self.ReleaseEnv(self.environment)
            self.environment = self.CreateEnv(4, "tests")

    def get_api(self, version):
        return c.CFUNCTYPE(c.POINTER(c.c_void_p), c.c_uint32)(self.base[0])(version)

    def __getattr__(self, name):
        parameters, result = LAYOUT[name]
        function = c.CFUNCTYPE(c_type(result) if result else None, *map(c_type, parameters))(self.table[name])

        def call(*arguments):
            arguments = [os.fsencode(item) if isinstance(item, str | Path) else item for item in arguments]
            outs = [c_type(out.removeprefix("*mut "))() for out in parameters[len(arguments) :]]
            returned = function(*arguments, *map(c.byref, outs))
            if name == "CreateStatus" or result not in ("", "OrtStatusPtr"):
                return returned
            self.check(returned)
            return outs[0].value if len(outs) == 1 else [out.value for out in outs]

        return call

    def check(self, status):
        if status:
            error = Status(self.GetErrorCode(status), text(self.GetErrorMessage(status)))
            self.ReleaseStatus(status)
            raise error

    def take_text(self, address):
        """Reads a string that came from the default allocator, and frees it."""
        found = text(address)
        self.AllocatorFree(self.allocator, address)
        return found

    def session(self, model, options=None, environment=None):
        data = model.SerializeToString()
        return self.CreateSessionFromArray(environment or self.environment, data, len(data), options)

    def value(self, content):
        """From a list, a dict, or an array. That of an array of numbers lies in its memory."""
        if isinstance(content, list | dict):
            parts = content if isinstance(content, list) else [np.array([*content]), np.float32([*content.values()])]
            handles = array(c.c_void_p, [self.value(part) for part in parts])
            return self.CreateValue(handles, len(parts), SEQUENCE if isinstance(content, list) else MAP)
        dims = array(c.c_int64, content.shape), content.ndim
        if content.dtype.kind in "OU":
            value = self.CreateTensorAsOrtValue(self.allocator, *dims, STRING)
            self.FillStringTensor(value, names(content.ravel()), content.size)
            return value
        self.kept.append(content)
        dtype = helper.np_dtype_to_tensor_dtype(content.dtype)
        return self.CreateTensorWithDataAsOrtValue(self.cpu, content.ctypes.data, content.nbytes, *dims, dtype)

    def dims(self, info):
        dims = (c.c_int64 * self.GetDimensionsCount(info))()
        self.GetDimensions(info, dims, len(dims))
        return dims[:]

    def content(self, value):
        """The reverse of `value`. An empty optional is None."""
        if not self.HasValue(value):
            return None
        if not self.IsTensor(value):
            parts = [self.content(self.GetValue(value, at, self.allocator)) for at in range(self.GetValueCount(value))]
            return parts if self.GetValueType(value) == SEQUENCE else dict(zip(*map(list, parts), strict=True))
        info = self.GetTensorTypeAndShape(value)
        dtype, dims, count = self.GetTensorElementType(info), self.dims(info), self.GetTensorShapeElementCount(info)
        if dtype == STRING:
            joined, starts = c.create_string_buffer(self.GetStringTensorDataLength(value)), (c.c_size_t * count)()
            self.GetStringTensorContent(value, joined, len(joined), starts, count)
            strings = [joined[start:end].decode() for start, end in zip(starts, [*starts[1:], None], strict=True)]
            return np.array(strings, object).reshape(dims)
        memory = (c.c_char * self.GetTensorSizeInBytes(value)).from_address(self.GetTensorMutableData(value) or 0)
        return np.frombuffer(memory if count else b"", helper.tensor_dtype_to_np_dtype(dtype)).reshape(dims)

    def arguments(self, inputs, outputs):
        """Those of Run from the names on. Both are dicts of values; an output's may be None."""
        values, results = array(c.c_void_p, inputs.values()), array(c.c_void_p, outputs.values())
        return names(inputs), values, len(inputs), names(outputs), len(outputs), results

    def run_values(self, session, inputs, outputs, options=None):
        arguments = self.arguments(inputs, outputs)
        self.Run(session, options, *arguments)
        return arguments[-1][:]

    def run(self, session, outputs="y", options=None, **inputs):
        """`outputs` has names with spaces between."""
        inputs = {name: self.value(content) for name, content in inputs.items()}
        return [*map(self.content, self.run_values(session, inputs, dict.fromkeys(outputs.split()), options))]

    def describe(self, info):
        """A type as nested tuples, with a dim's name where it has one."""
        kind = self.GetOnnxTypeFromTypeInfo(info)
        if kind == SEQUENCE:
            return kind, self.describe(self.GetSequenceElementType(self.CastTypeInfoToSequenceTypeInfo(info)))
        if kind == OPTIONAL:
            return kind, self.describe(self.GetOptionalContainedTypeInfo(self.CastTypeInfoToOptionalTypeInfo(info)))
        if kind == MAP:
            entries = self.CastTypeInfoToMapTypeInfo(info)
            return kind, self.GetMapKeyType(entries), self.describe(self.GetMapValueType(entries))
        tensor = self.CastTypeInfoToTensorInfo(info)
        dims = self.dims(tensor)
        symbols = (c.c_char_p * len(dims))()
        self.GetSymbolicDimensions(tensor, symbols, len(dims))
        return self.GetTensorElementType(tensor), [
            name.decode() or dim for dim, name in zip(dims, symbols, strict=True)
        ]

    def ports(self, session, side):
        """`side` is Input, Output or OverridableInitializer."""
        count, name, info = (getattr(self, f"SessionGet{side}{what}") for what in ("Count", "Name", "TypeInfo"))
        found = ((name(session, at, self.allocator), info(session, at)) for at in range(count(session)))
        return {self.take_text(name): self.describe(info) for name, info in found}


@contextlib.contextmanager
def fails(code=None, pattern=None):
    """Expects a status, whose message matches the regular expression."""
    with pytest.raises(Status, match=pattern) as caught:
        yield
    assert code in (None, caught.value.code), caught.value
