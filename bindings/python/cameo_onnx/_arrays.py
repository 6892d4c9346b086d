"""NumPy arrays to tensors, and back."""

import ctypes as c
import functools
import importlib
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._errors import InvalidArgumentError, UnimplementedError
from ._library import RELEASE_OBJECT, Handle, call, counted, function, get, get_bytes, get_list, make

Array = NDArray[Any]

# Cameo's names of the element types are NumPy's. Those that NumPy lacks are ml_dtypes', but for its underscores.
TYPE_NAMES: dict[int, str] = {
    number: name.decode()
    for number, name in itertools.takewhile(
        lambda pair: pair[1], ((number, function("get_dtype_name")(number)) for number in itertools.count(1))
    )
}
TYPE_NUMBERS = {name: number for number, name in TYPE_NAMES.items()}
STRING = TYPE_NUMBERS["string"]
NUMPY_TYPES = {number for number in TYPE_NAMES if number < TYPE_NUMBERS["bfloat16"] and number != STRING}
PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4e2m1": 4, "float6e2m3": 6, "float6e3m2": 6}


@functools.cache
def numpy_dtype(number: int) -> np.dtype[Any]:
    name = TYPE_NAMES[number]
    if number in NUMPY_TYPES or number == STRING:
        return np.dtype(object if number == STRING else name)
    try:
        ml_dtypes = importlib.import_module("ml_dtypes")
    except ImportError:
        raise UnimplementedError(f"NumPy has no {name}: install ml_dtypes", "unsupported") from None
    found: type[np.generic] = next(kind for own, kind in vars(ml_dtypes).items() if cameo_name(own) == name)
    return np.dtype(found)


def cameo_name(name: str) -> str:
    """ml_dtypes ends the names of some more types in "fn" or "fnu" than ONNX does."""
    name = name.replace("_", "")
    return name if name in TYPE_NUMBERS else name.removesuffix("fnu").removesuffix("fn")


def dtype_number(dtype: DTypeLike) -> int:
    dtype = np.dtype(dtype)
    if number := STRING if dtype.kind in "OSTU" else TYPE_NUMBERS.get(cameo_name(dtype.name)):
        return number
    raise InvalidArgumentError(f"ONNX has no element type for NumPy's {dtype}", "type_mismatch")


def as_array(value: Any) -> Array:
    """Without a copy, from anything that has DLPack, the buffer protocol or the array interface."""
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError) as error:
            raise InvalidArgumentError(
                f"NumPy cannot view the {type(value).__name__}: {error}", "type_mismatch"
            ) from error
    return np.asarray(value)


def string_arguments(texts: Iterable[object], errors: str) -> tuple[Any, Any]:
    """Their addresses and their lengths."""
    encoded = [text.encode(errors=errors) if isinstance(text, str) else text for text in texts]
    lengths = [len(text) for text in encoded if isinstance(text, bytes)]
    if len(lengths) < len(encoded):
        stranger = next(text for text in encoded if not isinstance(text, bytes))
        raise InvalidArgumentError(f"expected str or bytes, but found {type(stranger).__name__}", "type_mismatch")
    return counted(c.c_char_p, encoded)[0], counted(c.c_size_t, lengths)[0]


def to_tensor(value: Any) -> Handle:
    """A view, unless its type or layout calls for a copy."""
    array = as_array(value)
    if address := _native.view(array, False):
        return Handle("tensor", address)
    number, dims = dtype_number(array.dtype), counted(c.c_int64, array.shape)
    if number == STRING:
        texts = string_arguments(array.ravel().tolist(), "surrogateescape")
        return make("tensor", "make_string_tensor", *dims, *texts, array.size)
    dense = np.require(array, array.dtype.newbyteorder("=") if number in NUMPY_TYPES else array.dtype, ["C", "A"])
    if bits := PACKED_BITS.get(TYPE_NAMES[number]):
        spread = np.unpackbits(dense.reshape(-1, 1).view(np.uint8), axis=1, count=bits, bitorder="little")
        dense = np.packbits(spread, bitorder="little")
    memory = dense.ctypes.data, dense.nbytes
    tensor = make(
        "tensor", "make_tensor_view", number, dims[0], None, None, dims[1], *memory, RELEASE_OBJECT, id(dense)
    )
    _native.retain(dense)
    return tensor


def to_array(tensor: Handle | int, writable: bool = False) -> Array:
    """A view, if NumPy has the type. It may be `writable` only if nothing else shares the tensor's memory."""
    address = tensor if isinstance(tensor, int) else tensor.address
    if (array := _native.to_array(address, writable)) is not None:
        return array
    number, dims = get(c.c_int32, "tensor_get_dtype", address), get_list(c.c_int64, "tensor_get_dims", address)
    count = math.prod(dims)
    if number == STRING:
        texts = [get_bytes("tensor_get_string", address, at).decode(errors="surrogateescape") for at in range(count)]
        return np.array(texts, object).reshape(dims)
    data, size = c.c_void_p(), c.c_size_t()
    call("tensor_get_data", address, c.byref(data), c.byref(size))
    raw = np.empty(size.value, np.uint8)
    c.memmove(raw.ctypes.data, data, size.value)
    if bits := PACKED_BITS.get(TYPE_NAMES[number]):
        spread = np.unpackbits(raw, count=count * bits, bitorder="little").reshape(count, bits)
        raw = np.packbits(spread, axis=1, bitorder="little")
    return raw.view(numpy_dtype(number)).reshape(dims)
