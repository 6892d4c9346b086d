"""The Python that the manual quotes, where no example has it."""

from pathlib import Path

import numpy as np
import pytest
from gi.repository import Cameo, GdkPixbuf

from support import FLOAT32, INT64, build, graph, tensor


def test_texts_become_vectors(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(Path(__file__).parent)
    builder = graph({"input_ids": (INT64, [-1, -1])}, ["last_hidden_state = Gather table input_ids"], [])
    builder.add_output("last_hidden_state")
    builder.add_parameter("table", tensor([[3, 4]] * 8))
    model = build(builder)

    encoding = Cameo.Tokenizer.new("tokenizer.json").encode_batch(["A cameo", "A carved gem"])
    tokens = model.run(encoding)["last_hidden_state"]
    vectors = tokens.pool(encoding.get_tensor("attention_mask"), Cameo.Pooling.MEAN).normalize()

    assert vectors.to_numpy() == pytest.approx(np.array([[0.6, 0.8]] * 2))


def test_a_classifiers_rows_become_dicts() -> None:
    builder = graph({"X": (FLOAT32, [-1, 2])}, [], ["output_probability"])
    builder.add_node("ai.onnx.ml", "ZipMap", ["X"], ["output_probability"])
    builder.add_attribute_strings("classlabels_strings", ["cat", "dog"])
    model, features = build(builder), np.array([[0.25, 0.75]])

    outputs = model.run({"X": features.astype("float32")})
    rows = [row.to_dict() for row in outputs["output_probability"]]

    assert rows == [{"cat": 0.25, "dog": 0.75}]
    assert repr(model.get_inputs()) == "[<Cameo.Port 'X' float32[-1, 2]>]"


def test_a_pixbuf_becomes_a_tensor() -> None:
    pixbuf = GdkPixbuf.Pixbuf.new(GdkPixbuf.Colorspace.RGB, False, 8, 5, 3)
    pixbuf.fill(0xFF0033FF)

    converter = Cameo.PixelConverter.new(Cameo.DataType.FLOAT32, 224, 224, Cameo.PixelOptions(fit=Cameo.Fit.CROP))
    order = Cameo.PixelFormat.RGBA if pixbuf.get_has_alpha() else Cameo.PixelFormat.RGB
    width, height = pixbuf.get_width(), pixbuf.get_height()
    tensor = converter.convert(pixbuf.read_pixel_bytes(), order, width, height, pixbuf.get_rowstride())

    assert tensor.to_numpy()[0, :, 100, 100] == pytest.approx([1, 0, 0.2])
