"""A model's file."""

import ctypes as c
import os
from functools import cached_property

import numpy as np

from ._library import Handle, c_string, call, get, make
from ._ports import Port, read_ports
from ._run_options import RunOptions, handle_of

Path = str | os.PathLike[str]
Source = Path | bytes | bytearray | memoryview


def c_path(path: Path) -> bytes:
    return c_string(os.fsencode(path))


def memory_of(data: bytes | bytearray | memoryview) -> tuple[object, int]:
    """The two arguments for a buffer."""
    array = np.frombuffer(data, np.uint8)
    return array.ctypes, array.size


class ModelData:
    """An ONNX file or its bytes. It can be inspected even if Cameo cannot run it, and built several times.

    `folder` has the external data of a model that is given as bytes.
    """

    def __init__(self, source: Source, *, folder: Path | None = None, run_options: RunOptions | None = None) -> None:
        if isinstance(source, bytes | bytearray | memoryview):
            maker, arguments = "onnx_bytes", [*memory_of(source), None if folder is None else c_path(folder)]
        else:
            maker, arguments = "onnx", [c_path(source)]
        options = handle_of(run_options)
        self._handle: Handle = make("model_data", f"make_model_data_from_{maker}_with_options", *arguments, options)

    @cached_property
    def inputs(self) -> tuple[Port, ...]:
        """As declared, without those that have an initializer."""
        return read_ports(self._handle, "model_data_get_input")

    @cached_property
    def overridable_inputs(self) -> tuple[Port, ...]:
        """The inputs that have an initializer. Each is a constant unless `Model` is given a shape for it."""
        return read_ports(self._handle, "model_data_get_overridable_input")

    @cached_property
    def outputs(self) -> tuple[Port, ...]:
        return read_ports(self._handle, "model_data_get_output")

    @cached_property
    def metadata(self) -> dict[str, str]:
        """The model's own entries, and the fields of its header under keys such as "onnx.producer_name"."""
        entries, key, value = {}, c.c_char_p(), c.c_char_p()
        for index in range(get(c.c_size_t, "model_data_get_metadata_count", self._handle)):
            call("model_data_get_metadata", self._handle, index, c.byref(key), c.byref(value))
            entries[(key.value or b"").decode()] = (value.value or b"").decode()
        return entries
