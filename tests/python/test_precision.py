"""Normalizations and exponentials at the ends of their range."""

import numpy as np
import pytest

from binding import Model
from support import noise, parse, run

CONV = "c = Conv(x, identity) "
NORMALIZATIONS = [
    "y = LayerNormalization <axis = 1> (x, one)",
    "y = InstanceNormalization(x, ones, zeros)",
    "y = GroupNormalization <num_groups = 2> (x, ones, zeros)",
    "y = MeanVarianceNormalization <axes = [1, 2, 3]> (x)",
    # Between convolutions, the channels are last.
    CONV + "n = InstanceNormalization(c, ones, zeros) y = Conv(n, identity)",
    CONV + "n = GroupNormalization <num_groups = 2> (c, ones, zeros) y = Conv(n, identity)",
]


def normalized(nodes, x):
    dtype = x.dtype.type
    constants = {"one": dtype([1]), "ones": np.ones(4, dtype), "zeros": np.zeros(4, dtype)}
    text = f"g ({'float' if dtype == np.float32 else 'double'}[1, 4, H, W] x) => (y) {{ {nodes} }}"
    return run(parse(text, identity=np.eye(4, dtype=dtype)[..., None, None], **constants), x=x)[0]


@pytest.mark.parametrize("nodes", NORMALIZATIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [0.1, 1234.567, -1e6 / 3, 1e30 / 7])
def test_a_constant_normalizes_to_zero(nodes, dtype, value):
    assert np.abs(normalized(nodes, np.full((1, 4, 15, 13), value, dtype))).max() < 1e-6


@pytest.mark.parametrize("nodes", NORMALIZATIONS)
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e5), (2.0**80, 0)])
def test_an_offset_or_a_huge_scale_changes_nothing(nodes, scale, offset):
    x = np.round(noise(1, 4, 15, 13) * 64) / 8
    np.testing.assert_allclose(
        normalized(nodes, x * np.float32(scale) + np.float32(offset)), normalized(nodes, x), atol=1e-5
    )


@pytest.mark.parametrize("width", [3, 40, 1000])
def test_the_logarithm_of_a_softmax_is_finite_into_the_subnormal_numbers(width):
    x = np.full((3, width), -200, np.float32)
    x[:, 0], x[:, 1] = 0, [-87, -88, -95]
    [y] = run(parse("g (float[N, W] x) => (y) { p = Softmax(x) y = Log(p) }"), x=x)
    np.testing.assert_allclose(y[:, :2], x[:, :2], atol=1e-3)


@pytest.mark.parametrize("op_type", ["Exp", "Sigmoid", "Softplus"])
def test_tails_go_down_to_the_smallest_number(op_type):
    x = np.float32([-87.5, -90, -100, -103.5, -110])
    [y] = run(parse(f"g (float[N] x) => (y) {{ y = {op_type}(x) }}"), x=x)
    np.testing.assert_allclose(y, np.exp(np.float64(x)), rtol=1e-6, atol=1e-45)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_layer_flushes_subnormals_unless_its_activation_needs_them(threads):
    text = """g (float[N, 64] x, float[N, 64] z) => (y, logarithm, sum) {
        y = MatMul(x, w) h = MatMul(z, w) logarithm = Log(h) sum = Add(x, z) }"""
    tiny = np.full((500, 64), 1e-40, np.float32)
    y, logarithm, total = Model(parse(text, w=np.eye(64, dtype=np.float32)), threads=threads).run(
        {"x": tiny, "z": tiny}
    )
    assert not y.any() and (total == 2 * tiny).all()
    np.testing.assert_allclose(logarithm, np.log(tiny), 1e-6)
