"""Pictures to tensors."""

import ctypes as c
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ._arrays import Array, as_array, dtype_number, to_array
from ._errors import InvalidArgumentError
from ._library import Option, call, counted, make, set_options

Format = Literal["grey", "rgb", "bgr", "rgba", "bgra"]
# Each one's number in the C API, and its channels.
FORMATS = {"grey": (1, 1), "rgb": (2, 3), "bgr": (3, 3), "rgba": (4, 4), "bgra": (5, 4)}


class PixelMapping(NamedTuple):
    """The tensor's point (x, y) is the picture's (x * scale_x + offset_x, y * scale_y + offset_y)."""

    scale_x: float
    scale_y: float
    offset_x: float
    offset_y: float


def levels_of(picture: Any) -> Array:
    """As [height, width, channels], with each row contiguous."""
    mode = getattr(picture, "mode", None)
    if isinstance(mode, str) and mode not in ("L", "RGB", "RGBA", "I", "F") and not mode.startswith("I;"):
        picture = picture.convert("RGB")  # Pillow's arrays of other modes hold palette indices, or other colours
    levels = as_array(picture)
    if levels.dtype != np.uint8 or levels.ndim not in (2, 3):
        found = f"{levels.dtype}{list(levels.shape)}"
        raise InvalidArgumentError(f"a picture is uint8 [height, width, channels], not {found}", "type_mismatch")
    levels = np.atleast_3d(levels)
    has_rows = levels.size and levels[0].flags.c_contiguous and levels.strides[0] >= levels[0].nbytes
    return levels if has_rows else np.ascontiguousarray(levels)


def size_arguments(size: tuple[int, int]) -> tuple[int, int]:
    if min(size) < 0:
        raise InvalidArgumentError(f"the size {size} is negative", "invalid_argument")
    return size


class PixelConverter:
    """Converts pictures of any size to tensors of `size`, a width and a height. Threads may share it.

    `mean` and `std` normalize, with one value or one for each channel. Further keywords are the C API's options,
    such as `fit`, `layout` and `filter`.
    """

    def __init__(
        self,
        size: tuple[int, int],
        dtype: DTypeLike = np.float32,
        *,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        **options: Option,
    ) -> None:
        self._handle = make("pixel_converter", "make_pixel_converter", dtype_number(dtype), *size_arguments(size))
        set_options("pixel_converter", self._handle, options)
        if mean is not None or std is not None:
            pair = np.atleast_1d(0 if mean is None else mean), np.atleast_1d(1 if std is None else std)
            (means, count), (deviations, _) = (counted(c.c_float, side) for side in np.broadcast_arrays(*pair))
            call("pixel_converter_set_normalization", self._handle, means, deviations, count)

    def convert(self, picture: Any, format: Format | None = None) -> Array:
        """From an array or a Pillow image, to a batch of one. Three channels are RGB; OpenCV's need `format="bgr"`."""
        levels = levels_of(picture)
        height, width, channels = levels.shape
        fitting = [number for name, (number, own) in FORMATS.items() if own == channels and format in (None, name)]
        if not fitting:
            raise InvalidArgumentError(f"{channels} channels are not {format or 'grey, RGB or RGBA'}", "shape_mismatch")
        stride = max(levels.strides[0], width * channels)
        memory = levels.ctypes, max(stride * (height - 1) + width * channels, 0)
        tensor = make("tensor", "pixel_converter_convert", self._handle, fitting[0], width, height, stride, *memory)
        return to_array(tensor, writable=True)

    def mapping(self, size: tuple[int, int]) -> PixelMapping:
        """From the tensor back to a picture of this width and height."""
        numbers = [c.c_double() for _ in PixelMapping._fields]
        call("pixel_converter_get_mapping", self._handle, *size_arguments(size), *map(c.byref, numbers))
        return PixelMapping(*(number.value for number in numbers))
