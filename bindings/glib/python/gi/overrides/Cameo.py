"""Cameo in Python's own terms. NumPy is imported only by the calls that need it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from gi.module import get_introspection_module
from gi.overrides import override
from gi.repository import GLib

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Cameo = get_introspection_module("Cameo")

__all__ = ["Inputs", "Map", "Model", "Outputs", "Port", "Sequence", "Tensor"]

# The element types that NumPy has too, under the same names.
_SHARED_TYPES = {
    *("bool", "float16", "float32", "float64", "complex64", "complex128"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


class _Memory:
    """Shows a tensor's bytes to NumPy, read-only. The array keeps this alive."""

    def __init__(self, tensor: Tensor, typestr: str) -> None:
        self.buffer = tensor.get_buffer()
        self.__array_interface__ = {
            "version": 3,
            "typestr": typestr,
            "shape": tuple(tensor.get_shape()),
            "strides": tuple(tensor.get_strides()),
            "data": (self.buffer.get_region(1, 0, 1), True),
        }


def _as_bytes(element: object) -> GLib.Bytes:
    if not isinstance(element, str | bytes):
        raise TypeError(f"a tensor cannot hold {type(element).__name__} objects")
    return GLib.Bytes.new(element.encode() if isinstance(element, str) else element)


class Tensor(Cameo.Tensor):  # type: ignore[name-defined]
    @staticmethod
    def from_numpy(array: ArrayLike) -> Any:
        """A tensor of a copy of the array, which is therefore free to change during a run."""
        import numpy

        array = numpy.asarray(array)
        if array.dtype.kind in "OSTU":
            return Tensor.new_string_bytes([_as_bytes(element) for element in array.flat], array.shape)
        if array.dtype.name in _SHARED_TYPES:
            data = GLib.Bytes.new(array.astype(array.dtype.name, copy=False).tobytes())
            return Tensor.new(getattr(Cameo.DataType, array.dtype.name.upper()), data, array.shape, None, None)
        raise TypeError(f"a tensor cannot hold {array.dtype}")

    def to_numpy(self) -> NDArray[Any]:
        """A read-only array over the tensor's memory, which it keeps alive. Strings are copied."""
        import numpy

        name = self.get_value_type().value_nick
        if name == "string":
            strings = [self.get_string_bytes(index).get_data().decode() for index in range(self.get_size())]
            return numpy.array(strings, object).reshape(self.get_shape())
        if name not in _SHARED_TYPES:
            raise TypeError(f"NumPy has no {name}: use get_buffer()")
        if self.get_size() == 0:
            return numpy.empty(self.get_shape(), name)
        return numpy.asarray(_Memory(self, numpy.dtype(name).str))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.to_numpy()
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __repr__(self) -> str:
        return f"<Cameo.Tensor {self.get_value_type().value_nick}{self.get_shape()}>"


class Sequence(Cameo.Sequence):  # type: ignore[name-defined]
    def __len__(self) -> int:
        return int(self.get_n_items())

    def __getitem__(self, index: int) -> Any:
        return self.get_item(range(len(self))[index])


class Map(Cameo.Map):  # type: ignore[name-defined]
    def to_dict(self) -> dict[Any, Any]:
        return dict(zip(self.get_keys().to_numpy().tolist(), self.get_values().to_numpy().tolist(), strict=True))


class Port(Cameo.Port):  # type: ignore[name-defined]
    def __repr__(self) -> str:
        shape = self.get_shape() if self.has_shape() else ""
        return f"<Cameo.Port {self.get_name()!r} {self.get_value_type().value_nick}{shape}>"


class Inputs(Cameo.Inputs):  # type: ignore[name-defined]
    def __setitem__(self, name: str, value: Any) -> None:
        self.set(name, Tensor.from_numpy(value) if hasattr(value, "__array_interface__") else value)


class Outputs(Cameo.Outputs):  # type: ignore[name-defined]
    """A read-only mapping from names to values."""

    def __getitem__(self, name: str) -> Any:
        if name not in self.get_names():
            raise KeyError(name)
        return self.get_value(name)

    def __iter__(self) -> Iterator[str]:
        yield from self.get_names()

    def __len__(self) -> int:
        return len(self.get_names())

    keys, values, items, get = Mapping.keys, Mapping.values, Mapping.items, Mapping.get


def _as_inputs(given: Any) -> Any:
    inputs = Inputs()
    if isinstance(given, Cameo.Encoding):
        inputs.set_encoding(given)
    elif isinstance(given, Mapping):
        for name, value in given.items():
            inputs[name] = value
    else:
        return given
    return inputs


class Model(Cameo.Model):  # type: ignore[name-defined]
    """Its inputs may also be an encoding, or a mapping from names to values and arrays."""

    def run(self, inputs: Any, *rest: Any, **named: Any) -> Any:
        return Cameo.Model.run(self, _as_inputs(inputs), *rest, **named)

    def run_async(self, inputs: Any, *rest: Any, **named: Any) -> None:
        Cameo.Model.run_async(self, _as_inputs(inputs), *rest, **named)


for _class in (Inputs, Map, Model, Outputs, Port, Sequence, Tensor):
    override(_class)
