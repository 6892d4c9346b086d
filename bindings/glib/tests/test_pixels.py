import numpy as np
import pytest
from gi.repository import Cameo, GdkPixbuf, GLib

from support import FLOAT32, listed, refused


@pytest.mark.parametrize("alpha", [False, True])
def test_a_pixbuf_goes_straight_in(alpha: bool) -> None:
    picture = GdkPixbuf.Pixbuf.new(GdkPixbuf.Colorspace.RGB, alpha, 8, 3, 2)
    picture.fill(0x01020300)
    picture.new_subpixbuf(2, 1, 1, 1).fill(0x07080980)
    assert picture.get_rowstride() == 12  # so RGB has padding
    options = Cameo.PixelOptions(channels=Cameo.Channels.BGR, layout=Cameo.Layout.NHWC)
    converter = Cameo.PixelConverter.new(Cameo.DataType.UINT8, 3, 2, options)
    order = Cameo.PixelFormat.RGBA if alpha else Cameo.PixelFormat.RGB
    made = converter.convert(picture.read_pixel_bytes(), order, 3, 2, picture.get_rowstride())
    assert listed(made) == [[[[3, 2, 1]] * 3, [[3, 2, 1], [3, 2, 1], [9, 8, 7]]]]


def test_a_letterbox_is_normalized_and_mapped_back() -> None:
    options = Cameo.PixelOptions(channels=Cameo.Channels.GREY, fit=Cameo.Fit.LETTERBOX, pad=10, white=255)
    converter = Cameo.PixelConverter.new(FLOAT32, 1, 3, options)
    converter.set_normalization([10], [2])
    made = converter.convert(GLib.Bytes.new(bytes([20] * 4)), Cameo.PixelFormat.GREY, 2, 2, 2)
    assert made.to_numpy().ravel() == pytest.approx(np.array([0, 5, 0]), abs=1e-5)
    assert converter.get_mapping(2, 2)[1:] == (2, 2, 0, -2)


def test_wrong_pictures_and_options_are_refused() -> None:
    converter = Cameo.PixelConverter.new(FLOAT32, 2, 2)
    for width, height, row_stride in [(2, 3, 6), (2, 2, 5), (2, 2, 7), (0, 2, 6), (2, 2, 1 << 63)]:
        with refused(Cameo.Error.INVALID_ARGUMENT):
            converter.convert(GLib.Bytes.new(bytes(12)), Cameo.PixelFormat.RGB, width, height, row_stride)
    with refused(Cameo.Error.INVALID_ARGUMENT, "1 deviations were given for 3"):
        converter.set_normalization([0, 0, 0], [1])
    with refused(Cameo.Error.INVALID_ARGUMENT, "pad"):
        Cameo.PixelConverter.new(FLOAT32, 2, 2, Cameo.PixelOptions(pad=256))
