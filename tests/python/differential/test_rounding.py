"""`precision=int8` beside ONNX Runtime's float32, on every instruction set."""

import numpy as np
import pytest

from binding import Model
from instruction_sets import packages_by_int8_isa
from support import assert_agree, noise, parse, run_peer

LAYERS = [
    ("y = MatMul(h, w)", [2, 9, 77], [77, 70]),
    ("y = MatMul(h, w)", [1, 1000], [1000, 33]),
    ("p = Gemm <transB = 1, alpha = 0.5> (h, w) q = Add(p, h) y = Relu(q)", [250, 130], [130, 130]),
    ("y = Conv <pads = [1, 2, 0, 1], strides = [2, 1]> (h, w)", [2, 84, 9, 11], [40, 84, 3, 3]),
    ("y = Conv <dilations = [3]> (h, w)", [1, 140, 50], [70, 140, 2]),
    ("p = Conv(h, w) y = Add(p, h)", [1, 96, 20, 21], [96, 96, 1, 1]),
]


def layer(nodes, x, w):
    return parse(f"g (float{list(x.shape)} x) => (y) {{ h = Neg(x) {nodes} }}", w=w)


def on_every_isa(model, x, **options):
    for package in packages_by_int8_isa().values():
        yield Model(model, package=package, threads=3, **options).run({"x": x})[0]


def distance(actual, expected):
    return np.linalg.norm(np.float64(actual) - expected) / np.linalg.norm(np.float64(expected))


@pytest.mark.parametrize(("nodes", "x", "w"), LAYERS)
@pytest.mark.parametrize("size", [1e-20, 1, 1e30])
def test_layers_are_rounded_when_asked_and_stay_close(nodes, x, w, size):
    x, w = noise(*x) * np.float32(size), noise(*w)
    [expected] = run_peer(model := layer(nodes, x, w), {"x": x})
    assert all(1e-4 < distance(y, expected) < 0.015 for y in on_every_isa(model, x, precision="int8"))
    assert all(distance(y, expected) < 1e-5 for y in on_every_isa(model, x))


@pytest.mark.parametrize(("nodes", "x", "w"), LAYERS)
@pytest.mark.parametrize("weight", [1, -1])
def test_the_largest_values_do_not_saturate(nodes, x, w, weight):
    x, w = np.full(x, -3, np.float32), np.full(w, weight, np.float32)
    [expected] = run_peer(model := layer(nodes, x, w), {"x": x})
    for y in on_every_isa(model, x, precision="int8"):
        assert_agree(y, expected, rtol=0.01)


@pytest.mark.parametrize("bad", [1e9, np.inf, np.nan])
def test_a_row_does_not_depend_on_the_others(bad):
    x, w = noise(20, 200), noise(200, 64)
    spoiled, model = x.copy(), layer("y = MatMul(h, w)", x, w)
    spoiled[7, 150] = bad
    for clean, y in zip(*(on_every_isa(model, x, precision="int8") for x in (x, spoiled)), strict=True):
        np.testing.assert_array_equal(np.delete(y, 7, 0), np.delete(clean, 7, 0))
        assert np.isfinite(y[7]).any() == np.isfinite(bad)


def test_weights_with_huge_outliers_stay_in_float32():
    x, w = noise(5, 128), noise(128, 128) + np.eye(128, dtype=np.float32) * 1000
    [expected] = run_peer(model := layer("y = MatMul(h, w)", x, w), {"x": x})
    assert all(distance(y, expected) < 1e-5 for y in on_every_isa(model, x, precision="int8"))


@pytest.mark.parametrize(("gain", "is_rounded"), [(3, True), (20, False)])
def test_a_layer_after_a_normalization_with_outlying_gains_stays_in_float32(gain, is_rounded):
    x, gains = noise(5, 128), np.float32([gain, *[1] * 127])
    text = "g (float[5, 128] x) => (y) { h = LayerNormalization(x, gains) y = MatMul(h, w) }"
    [expected] = run_peer(model := parse(text, gains=gains, w=noise(128, 64)), {"x": x})
    assert all((distance(y, expected) > 1e-5) == is_rounded for y in on_every_isa(model, x, precision="int8"))
