"""Python's lists, dicts and None to sequences, maps and empty optionals, and back."""

import ctypes as c
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import STRING, TYPE_NUMBERS, Array, numpy_dtype, to_array, to_tensor
from ._errors import InvalidArgumentError
from ._library import Handle, call, counted, get, make
from ._ports import KINDS, Port


def typed(value: Any, dtype: str | None) -> Any:
    """Gives Python's own numbers, strings and nested lists the port's type, unless that would drop a fraction."""
    if dtype is None or isinstance(value, np.generic) or not isinstance(value, list | tuple | int | float | str):
        return value
    wanted = numpy_dtype(TYPE_NUMBERS[dtype])
    try:
        if TYPE_NUMBERS[dtype] == STRING:
            return np.array(value, object)
        plain: Array = np.array(value)
        lossless_kinds = {"b": "b", "i": "biu", "u": "biu"}.get(wanted.kind, "biuf")
        if plain.size and plain.dtype.kind not in lossless_kinds:
            return plain
        converted = plain.astype(wanted)
    except ValueError as error:
        raise InvalidArgumentError(f"the lists are not a tensor: {error}", "shape_mismatch") from None
    if wanted.kind in "iu" and not np.array_equal(converted, plain):
        raise InvalidArgumentError(f"a number does not fit in {dtype}", "type_mismatch")
    return converted


def to_map(entries: Mapping[Any, Any], port: Port) -> Handle:
    keys, values = typed(list(entries), port.key_dtype), typed(list(entries.values()), port.dtype)
    return make("value", "make_map_value", to_tensor(keys), to_tensor(values))


def to_value(value: Any, port: Port) -> Handle:
    if value is None:
        return make("value", "make_none_value")
    if isinstance(value, Mapping):
        return to_map(value, port)
    if not isinstance(value, list | tuple) or port.kind not in ("sequence", "map_sequence") or not port.dtype:
        return make("value", "make_tensor_value", to_tensor(typed(value, port.dtype)))
    if port.key_dtype:
        items, types = [to_map(item, port) for item in value], [port.key_dtype, port.dtype]
    else:
        items, types = [to_tensor(typed(item, port.dtype)) for item in value], [port.dtype]
    addresses = counted(c.c_void_p, (item.address for item in items))
    return make("value", f"make_{port.kind}_value", *(TYPE_NUMBERS[name] for name in types), *addresses)


def from_value(value: Handle) -> Any:
    kind = KINDS.get(get(c.c_int32, "value_get_kind", value))
    if kind is None:
        return None
    if kind == "tensor":
        return to_array(make("tensor", "value_get_tensor", value))
    if kind == "map":
        columns = c.c_void_p(), c.c_void_p()
        call("value_get_map", value, *map(c.byref, columns))
        keys, values = (Handle("tensor", column.value or 0) for column in columns)
        return dict(zip(to_array(keys).tolist(), to_array(values).tolist(), strict=True))
    count = get(c.c_size_t, "value_get_item_count", value)
    return [from_value(make("value", "value_get_item", value, index)) for index in range(count)]


def writable(value: Any) -> Any:
    """Copies the arrays that share their memory with the model."""
    if isinstance(value, list):
        return [writable(item) for item in value]
    return value.copy() if isinstance(value, np.ndarray) and not value.flags.writeable else value
