"""Pixels to tensors, against Pillow and the recipes of torchvision, Hugging Face and YOLO."""

import os

import numpy as np
import pytest
from numpy.typing import NDArray
from onnx import TensorProto, helper
from PIL import Image
from sklearn.datasets import load_sample_image

from binding import cameo_onnx
from support import parse, run_peer

Levels = NDArray[np.uint8]
Size = tuple[int, int]

FILTERS = {name: Image.Resampling[name.upper()] for name in ("bilinear", "bicubic", "lanczos")}
PHOTOGRAPH: Levels = load_sample_image("china.jpg")
MEANS, DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def converter_to(size: Size, dtype=np.uint8, layout="nhwc", **options):
    return cameo_onnx.PixelConverter(size, dtype, layout=layout, **options)


def convert(pixels: Levels, size: Size, dtype=np.uint8, pixel_format=None, **options) -> NDArray[np.generic]:
    return converter_to(size, dtype, **options).convert(pixels, pixel_format)[0]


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
    assert_within_one_level(convert(PHOTOGRAPH, size, filter=name), resized(PHOTOGRAPH, size, name))


@pytest.mark.parametrize("name", FILTERS)
def test_so_is_black_and_white_noise_of_any_size(name: str) -> None:
    random = np.random.default_rng(0)
    for _ in range(int(os.environ.get("CAMEO_ROUNDS", 100))):
        own_width, own_height, width, height = random.integers(1, 70, 4).tolist()
        # Not 255, whose half is a tie that the last bit of Pillow's weights decides.
        pixels = random.integers(0, 2, (own_height, own_width, 3), np.uint8) * np.uint8(254)
        assert_within_one_level(convert(pixels, (width, height), filter=name), resized(pixels, (width, height), name))


@pytest.mark.parametrize("size", [(213, 142), (801, 555)])
def test_the_aliased_filter_reads_the_four_nearest_pixels(size: Size) -> None:
    text = 'g (float[H, W, 3] x) => (y) { y = Resize<mode="linear">(x, "", "", sizes) }'
    (expected,) = run_peer(parse(text, sizes=[size[1], size[0], 3]), {"x": PHOTOGRAPH.astype(np.float32)})
    assert_within_one_level(convert(PHOTOGRAPH, size, filter="bilinear_aliased"), expected.round())


@pytest.mark.parametrize("channels", ["rgb", "bgr", "grey"])
@pytest.mark.parametrize(
    ("pixel_format", "order"),
    [("grey", [0]), ("rgb", [0, 1, 2]), ("bgr", [2, 1, 0]), ("rgba", [0, 1, 2, 3]), ("bgra", [2, 1, 0, 3])],
)
def test_any_format_and_stride_gives_any_channels(pixel_format: str, order: list[int], channels: str) -> None:
    rgba = np.random.default_rng(0).integers(0, 256, (11, 13, 4), np.uint8)
    row = 13 * len(order)
    padded = np.full((11, row + 5), 77, np.uint8)
    padded[:, :row] = rgba[..., order].reshape(11, row)
    picture = Image.fromarray(rgba[..., 0] if pixel_format == "grey" else rgba)
    expected = np.atleast_3d(picture.convert("L" if channels == "grey" else "RGB"))
    found = convert(padded[:, :row].reshape(11, 13, -1), (13, 11), pixel_format=pixel_format, channels=channels)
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
    converter = converter_to((224, 224), fit="crop", shorter_side=shorter_side, align=align, filter=name)
    expected = resized(pixels, (width, height), name)[top : top + 224, left : left + 224]
    assert_within_one_level(converter.convert(pixels)[0], expected)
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
    converter = converter_to((224, 224), fit="crop", shorter_side=shorter_side, align="centre_even")
    assert_within_one_level(converter.convert(pixels)[0], padded[top : top + 224, left : left + 224])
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
    converter = converter_to(size, fit="letterbox")
    assert_within_one_level(converter.convert(pixels)[0], expected)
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
        converter = converter_to((width, height), fit=fit, align=align, filter="lanczos", channels="grey", pad=201)
        assert (converter.convert(np.full((own_height, own_width), 201, np.uint8)) == 201).all()


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("name", ["FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE"])
def test_levels_and_padding_are_normalized(name: str, layout: str) -> None:
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    levels = convert(PHOTOGRAPH, (60, 50), fit="letterbox")
    expected = (levels / 255 - np.float32(MEANS)) / np.float32(DEVIATIONS)
    found = convert(PHOTOGRAPH, (60, 50), dtype, layout=layout, fit="letterbox", mean=MEANS, std=DEVIATIONS)
    expected = expected.astype(dtype)
    np.testing.assert_array_equal(found, expected if layout == "nhwc" else expected.transpose(2, 0, 1), strict=True)


def test_levels_can_keep_their_scale() -> None:
    pixels = PHOTOGRAPH[:20, :30]
    np.testing.assert_array_equal(convert(pixels, (30, 20), np.int32), pixels.astype(np.int32), strict=True)
    caffe = convert(pixels, (30, 20), np.float32, channels="bgr", white=255, mean=(104, 117, 123))
    np.testing.assert_array_equal(caffe, pixels[..., ::-1] - np.float32([104, 117, 123]))
