"""PNG and JPEG files as the tool's inputs, against what Pillow reads from them."""

import io
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.typing import NDArray
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image

from binding import TOOL
from support import parse

PHOTOGRAPH = Image.fromarray(load_sample_image("flower.jpg")).resize((101, 67))
# Decoders of JPEG may round, and interpolate the colours, in their own ways.
JPEG_LEVELS = 4


def encoded(picture: Image.Image, kind: str, **options: object) -> bytes:
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png_chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def exif(orientation: int) -> bytes:
    fields = Image.Exif()
    fields[0x0112] = orientation
    return fields.tobytes()


def upright(file: bytes) -> NDArray[np.uint8]:
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB"))


class Tool:
    """Gives a file to a model that returns its input."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(self, arguments: str, file: bytes, port: str, status: int) -> str:
        onnx.save(parse(f"g ({port} x) => (y) {{ y = Identity(x) }}"), self.folder / "m.onnx")
        (self.folder / "picture").write_bytes(file)
        command = [*TOOL, *arguments.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert (done.returncode, len(done.stderr.splitlines())) == (status, status), done.stderr
        return done.stderr or done.stdout

    def read(self, file: bytes, port: str = "uint8[H, W, 3]", options: str = "") -> NDArray[np.float64]:
        self.start(f"run m.onnx picture --save . {options}", file, port, 0)
        return np.load(self.folder / "y.npy").astype(np.float64)


@pytest.fixture
def tool(tmp_path: Path) -> Tool:
    return Tool(tmp_path)


@pytest.mark.parametrize(
    ("mode", "options"),
    [(mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [
        ("P", {"bits": 4}),
        ("P", {"transparency": 3}),
        ("L", {"transparency": 3}),
        ("RGB", {"transparency": (0, 0, 0)}),
    ],
)
def test_a_png_is_read_exactly(tool: Tool, mode: str, options: dict[str, object]) -> None:
    file = encoded(PHOTOGRAPH.quantize(16) if mode == "P" else PHOTOGRAPH.convert(mode), "PNG", **options)
    np.testing.assert_array_equal(tool.read(file), upright(file))


def test_sixteen_bits_keep_their_high_byte(tool: Tool) -> None:
    levels = np.random.default_rng(0).integers(0, 1 << 16, (5, 7), np.uint16)
    np.testing.assert_array_equal(tool.read(encoded(Image.fromarray(levels), "PNG"))[..., 1], levels >> 8)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"subsampling": 0}, {"subsampling": 1}, {"restart_marker_rows": 1}], ids=str
)
def test_a_jpeg_is_read_as_by_pillow(tool: Tool, mode: str, options: dict[str, object]) -> None:
    file = encoded(PHOTOGRAPH.convert(mode), "JPEG", **options)
    np.testing.assert_allclose(tool.read(file), upright(file), atol=JPEG_LEVELS)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("kind", "levels"), [("PNG", 0), ("JPEG", JPEG_LEVELS)])
def test_a_picture_is_turned_upright(tool: Tool, kind: str, levels: int, orientation: int) -> None:
    file = encoded(PHOTOGRAPH, kind, exif=exif(orientation))
    np.testing.assert_allclose(tool.read(file), upright(file), atol=levels)


def test_flaws_beside_the_pixels_are_passed_over(tool: Tool) -> None:
    plain = encoded(PHOTOGRAPH, "JPEG")
    stray = plain.replace(b"\xff\xdb", b"\0\0\0\0\xff\xdb", 1)
    for file in stray, plain + b"a video", encoded(PHOTOGRAPH, "JPEG", exif=exif(6)[:12]):
        np.testing.assert_array_equal(tool.read(file), tool.read(plain))


def test_the_port_decides_the_tensor_and_options_do_the_rest(tool: Tool) -> None:
    file = encoded(PHOTOGRAPH, "PNG")
    grey = np.asarray(PHOTOGRAPH.convert("L").resize((28, 20), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(tool.read(file, "float[N, 1, 20, 28]") * 255, grey[None, None], atol=1.001)
    options = " ".join(f"--picture-option {each}" for each in ("size=67x67", "fit=crop", "mean=1,2,3", "deviation=0.5"))
    expected = (np.asarray(PHOTOGRAPH)[None, :, 17:84] / 255 - [1, 2, 3]) * 2
    np.testing.assert_allclose(tool.read(file, "float[1, H, W, 3]", options), expected, atol=1e-6)
    assert "x: float32[1, 3, 67, 101]" in tool.start("bench m.onnx x=picture --runs 1", file, "float[N, C, H, W]", 0)


PNG, JPEG = encoded(PHOTOGRAPH, "PNG"), encoded(PHOTOGRAPH, "JPEG")
FAULTS = {
    "truncated_png": PNG[:2000],
    "truncated_jpeg": JPEG[:-400],
    "truncated_progressive_jpeg": encoded(PHOTOGRAPH, "JPEG", progressive=True)[:-400],
    "huge_png": PNG[:8] + png_chunk(b"IHDR", struct.pack(">II", 60000, 60000) + PNG[24:29]) + PNG[33:],
    "huge_jpeg": JPEG.replace(struct.pack(">HH", 67, 101), struct.pack(">HH", 60000, 60000), 1),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_damaged_picture_is_refused(tool: Tool, fault: str) -> None:
    message = tool.start("run m.onnx picture", FAULTS[fault], "uint8[H, W, 3]", 1)
    assert '"picture": cannot decode this' in message
    assert ("over the limit" in message) == fault.startswith("huge")


@pytest.mark.parametrize(
    ("port", "arguments", "words"),
    [
        ("float[N, 784]", "picture", 'it is a picture, but "x" is float32[N, 784]'),
        ("float[1, 4, 8, 8]", "picture", 'it is a picture, but "x" is'),
        ("float[1, 3, 8, 8]", "z=picture", '"z"'),
        ("float[1, 3, 8, 8]", "picture --picture-option size=8", "WIDTHxHEIGHT"),
        ("float[1, 3, 8, 8]", "picture --picture-option deviation=0", "above zero"),
        ("float[1, 3, 8, 8]", "picture --picture-option std=1", '"white", "size", "mean", "deviation"'),
        ("float[1, 3, 8, 8]", "picture --picture-option mean=a", "must be numbers"),
        ("float[1, 3, 8, 8]", "picture --picture-option fit=squeeze", '"letterbox"'),
    ],
)
def test_a_wrong_use_names_its_cause(tool: Tool, port: str, arguments: str, words: str) -> None:
    assert words in tool.start(f"run m.onnx {arguments}", PNG, port, 1)
