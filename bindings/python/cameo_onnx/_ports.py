"""Descriptions of inputs and outputs."""

import ctypes as c
from dataclasses import dataclass
from typing import Any, Literal

from ._arrays import TYPE_NAMES
from ._errors import FailedPreconditionError, InvalidArgumentError, UnimplementedError
from ._library import Handle, get, get_list, get_text

Kind = Literal["tensor", "sequence", "map", "map_sequence"]
KINDS: dict[int, Kind] = {1: "tensor", 2: "sequence", 3: "map", 4: "map_sequence"}


@dataclass(frozen=True)
class Port:
    """An input or an output. What the model does not state is None."""

    name: str
    kind: Kind | None
    dtype: str | None
    """NumPy's name for the elements of its tensors or the values of its maps, or "string"."""
    shape: tuple[int | str | None, ...] | None
    """A dim that varies is its name, such as "batch", or None."""
    key_dtype: str | None = None
    optional: bool = False
    item_shape: tuple[int | str | None, ...] | None = None
    """The shape of each tensor in a sequence."""


def read_port(port: int) -> Port:
    def stated(what: str) -> Any:
        try:
            return get(c.c_int32, f"port_get_{what}", port)
        except (InvalidArgumentError, UnimplementedError):
            return None

    def dim(axis: int, size: int) -> int | str | None:
        return size if size >= 0 else get_text("port_get_dim_name", port, axis) or None

    def shape(what: str) -> tuple[int | str | None, ...] | None:
        try:
            return tuple(dim(*pair) for pair in enumerate(get_list(c.c_int64, f"port_get_{what}", port)))
        except FailedPreconditionError:
            return None

    kind = KINDS.get(stated("kind"))
    key_dtype = TYPE_NAMES.get(stated("key_dtype")) if kind in ("map", "map_sequence") else None
    name, optional = get_text("port_get_name", port), get(c.c_bool, "port_is_optional", port)
    return Port(name, kind, TYPE_NAMES.get(stated("dtype")), shape("dims"), key_dtype, optional, shape("item_dims"))


def read_ports(handle: Handle, getter: str) -> tuple[Port, ...]:
    """`getter` is the start of two functions' names, such as "model_get_input"."""
    count = get(c.c_size_t, f"{getter}_count", handle)
    return tuple(read_port(get(c.c_void_p, f"{getter}_port", handle, index)) for index in range(count))
