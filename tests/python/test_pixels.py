"""Pixels to tensors, against Pillow and the recipes of torchvision, Hugging Face and YOLO."""

import ctypes as c
import os

import numpy as np
import pytest
from numpy.typing import NDArray
from onnx import TensorProto, helper
from PIL import Image
from sklearn.datasets import load_sample_image

from binding import Handle, call, to_array
from support import parse, run_peer

Levels = NDArray[np.uint8]
Size = tuple[int, int]

GREY, RGB, BGR, RGBA, BGRA = range(1, 6)
FILTERS = {name: Image.Resampling[name.upper()] for name in ("bilinear", "bicubic", "lanczos")}
PHOTOGRAPH: Levels = load_sample_image("china.jpg")
MEANS, DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Converter(Handle):
    def __init__(self, size: Size, dtype: int = TensorProto.UINT8, layout: str = "nhwc", **options: object) -> None:
        super().__init__("pixel_converter", "make_pixel_converter", dtype, *map(c.c_size_t, size))
        for key, value in {"layout": layout, **options}.items():
            call("pixel_converter_set_option", self, key, str(value))

    def normalized(self, means: tuple[float, ...], deviations: tuple[float, ...]) -> "Converter":
        floats = c.c_float * len(means)
        call("pixel_converter_set_normalization", self, floats(*means), floats(*deviations), c.c_size_t(len(means)))
        return self

    def __call__(self, pixels: Levels, pixel_format: int = RGB) -> NDArray[np.generic]:
        """The rows of `pixels` may be any distance apart."""
        height, width = pixels.shape[:2]
        stride = pixels.strides[0]
        size = c.c_size_t(stride * (height - 1) + pixels[0].nbytes)
        picture = pixel_format, *map(c.c_size_t, (width, height, stride)), c.c_void_p(pixels.ctypes.data), size
        return to_array(Handle("tensor", "pixel_converter_convert", self, *picture))[0]

    def mapping(self, size: Size) -> list[float]:
        numbers = [c.c_double() for _ in range(4)]
        call("pixel_converter_get_mapping", self, *map(c.c_size_t, size), *map(c.byref, numbers))
        return [number.value for number in numbers]


def resized(pixels: Levels, size: Size, name: str = "bilinear") -> Levels:
    return np.asarray(Image.fromarray(pixels).resize(size, FILTERS[name]))


def assert_within_one_level(found: NDArray[np.generic], expected: NDArray[np.generic]) -> None:
    assert found.shape == expected.shape
    assert np.abs(found.astype(np.float64) - expected).max() <= 1


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(
    "size", [(224, 224), (320, 213), (641, 428), (640, 99), (97, 427), (1280, 854), (1001, 777), (1, 1), (3, 900)]
)
def test_a_resized_photograph_is_within_one_level_of_pillows(name: str, size: Size) -> None:
    assert_within_one_level(Converter(size, filter=name)(PHOTOGRAPH), resized(PHOTOGRAPH, size, name))


@pytest.mark.parametrize("name", FILTERS)
def test_so_is_black_and_white_noise_of_any_size(name: str) -> None:
    random = np.random.default_rng(0)
    for _ in range(int(os.environ.get("CAMEO_ROUNDS", 100))):
        own_width, own_height, width, height = random.integers(1, 70, 4).tolist()
        # Not 255, whose half is a tie that the last bit of Pillow's weights decides.
        pixels = random.integers(0, 2, (own_height, own_width, 3), np.uint8) * np.uint8(254)
        assert_within_one_level(Converter((width, height), filter=name)(pixels), resized(pixels, (width, height), name))


@pytest.mark.parametrize("size", [(213, 142), (801, 555)])
def test_the_aliased_filter_reads_the_four_nearest_pixels(size: Size) -> None:
    text = 'g (float[H, W, 3] x) => (y) { y = Resize<mode="linear">(x, "", "", sizes) }'
    (expected,) = run_peer(parse(text, sizes=[size[1], size[0], 3]), {"x": PHOTOGRAPH.astype(np.float32)})
    assert_within_one_level(Converter(size, filter="bilinear_aliased")(PHOTOGRAPH), expected.round())


@pytest.mark.parametrize("channels", ["rgb", "bgr", "grey"])
@pytest.mark.parametrize(
    ("pixel_format", "order"),
    [(GREY, [0]), (RGB, [0, 1, 2]), (BGR, [2, 1, 0]), (RGBA, [0, 1, 2, 3]), (BGRA, [2, 1, 0, 3])],
)
def test_any_format_and_stride_gives_any_channels(pixel_format: int, order: list[int], channels: str) -> None:
    rgba = np.random.default_rng(0).integers(0, 256, (11, 13, 4), np.uint8)
    row = 13 * len(order)
    padded = np.full((11, row + 5), 77, np.uint8)
    padded[:, :row] = rgba[..., order].reshape(11, row)
    picture = Image.fromarray(rgba[..., 0] if pixel_format == GREY else rgba)
    expected = np.atleast_3d(picture.convert("L" if channels == "grey" else "RGB"))
    found = Converter((13, 11), channels=channels)(padded[:, :row].reshape(11, 13, -1), pixel_format)
    np.testing.assert_array_equal(found, expected[..., ::-1] if channels == "bgr" else expected)


# These leave an excess of each remainder by four, where the two ways to halve it agree and differ.
PARTS = [PHOTOGRAPH[:, :width] for width in (640, 639, 637, 635, 300, 298, 297, 296)]


@pytest.mark.parametrize("pixels", PARTS, ids=lambda pixels: str(pixels.shape[1]))
@pytest.mark.parametrize(
    ("shorter_side", "align", "name"),
    [(256, "centre_even", "bilinear"), (0, "centre", "bicubic"), (500, "centre", "lanczos")],
    ids=["torchvision", "clip", "enlarged"],
)
def test_a_crop_is_the_centre_of_the_resized_picture(pixels: Levels, shorter_side: int, align: str, name: str) -> None:
    own_height, own_width = pixels.shape[:2]
    width, height = (int((shorter_side or 224) * side / min(own_width, own_height)) for side in (own_width, own_height))
    left, top = (round((side - 224) / 2) if align == "centre_even" else (side - 224) // 2 for side in (width, height))
    converter = Converter((224, 224), fit="crop", shorter_side=shorter_side, align=align, filter=name)
    expected = resized(pixels, (width, height), name)[top : top + 224, left : left + 224]
    assert_within_one_level(converter(pixels), expected)
    scale_x, scale_y = own_width / width, own_height / height
    assert converter.mapping((own_width, own_height)) == pytest.approx(
        [scale_x, scale_y, left * scale_x, top * scale_y]
    )


@pytest.mark.parametrize("pixels", PARTS[::3], ids=lambda pixels: str(pixels.shape[1]))
@pytest.mark.parametrize("shorter_side", [100, 101, 102, 103, 200, 201, 202, 203])
def test_a_crop_larger_than_the_resized_picture_is_padded_as_by_torchvision(pixels: Levels, shorter_side: int) -> None:
    """It pads with black, an odd pixel after the picture, and then crops the other axis."""
    own = pixels.shape[:2]
    height, width = (int(shorter_side * side / min(own)) for side in own)
    lacking = [max(224 - side, 0) for side in (height, width)]
    padded = np.pad(resized(pixels, (width, height)), [*((n // 2, (n + 1) // 2) for n in lacking), (0, 0)])
    top, left = (round((side - 224) / 2) for side in padded.shape[:2])
    converter = Converter((224, 224), fit="crop", shorter_side=shorter_side, align="centre_even")
    assert_within_one_level(converter(pixels), padded[top : top + 224, left : left + 224])
    offset = converter.mapping((own[1], own[0]))[3]
    assert offset == pytest.approx((top - lacking[0] // 2) * own[0] / height)


@pytest.mark.parametrize("pixels", PARTS[::2], ids=lambda pixels: str(pixels.shape[1]))
@pytest.mark.parametrize("size", [(320, 320), (160, 96), (700, 701)])
def test_a_letterbox_pads_with_yolos_grey_and_maps_back(pixels: Levels, size: Size) -> None:
    own_height, own_width = pixels.shape[:2]
    ratio = min(size[0] / own_width, size[1] / own_height)
    width, height = round(own_width * ratio), round(own_height * ratio)
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    expected = np.full((size[1], size[0], 3), 114)
    expected[top : top + height, left : left + width] = resized(pixels, (width, height))
    converter = Converter(size, fit="letterbox")
    assert_within_one_level(converter(pixels), expected)
    scale_x, scale_y, offset_x, offset_y = converter.mapping((own_width, own_height))
    corners = np.array([[left, top], [left + width, top + height]]) * [scale_x, scale_y] + [offset_x, offset_y]
    np.testing.assert_allclose(corners, [[0, 0], [own_width, own_height]], atol=1e-9)


@pytest.mark.parametrize("fit", ["stretch", "crop", "letterbox"])
@pytest.mark.parametrize("align", ["centre", "centre_even", "top_left"])
def test_a_plain_picture_of_any_proportions_stays_plain(fit: str, align: str) -> None:
    random = np.random.default_rng(0)
    sizes = [
        (65535, 1, 9, 8),
        (1, 65535, 9, 8),
        (1, 65535, 65535, 1),
        (1, 1, 2, 999),
        *random.integers(1, 50, (100, 4)).tolist(),
    ]
    for own_width, own_height, width, height in sizes:
        converter = Converter((width, height), fit=fit, align=align, filter="lanczos", channels="grey", pad=201)
        assert (converter(np.full((own_height, own_width), 201, np.uint8), GREY) == 201).all()


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("name", ["FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE"])
def test_levels_and_padding_are_normalized(name: str, layout: str) -> None:
    dtype = getattr(TensorProto, name)
    levels = Converter((60, 50), fit="letterbox")(PHOTOGRAPH)
    expected = (levels / 255 - np.float32(MEANS)) / np.float32(DEVIATIONS)
    found = Converter((60, 50), dtype, layout, fit="letterbox").normalized(MEANS, DEVIATIONS)(PHOTOGRAPH)
    expected = expected.astype(helper.tensor_dtype_to_np_dtype(dtype))
    np.testing.assert_array_equal(found, expected if layout == "nhwc" else expected.transpose(2, 0, 1), strict=True)


def test_levels_can_keep_their_scale() -> None:
    pixels = PHOTOGRAPH[:20, :30]
    np.testing.assert_array_equal(Converter((30, 20), TensorProto.INT32)(pixels), pixels.astype(np.int32), strict=True)
    caffe = Converter((30, 20), TensorProto.FLOAT, channels="bgr", white=255).normalized((104, 117, 123), (1, 1, 1))
    np.testing.assert_array_equal(caffe(pixels), pixels[..., ::-1] - np.float32([104, 117, 123]))
