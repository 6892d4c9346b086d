"""The optimizer keeps a graph's meaning where its numbers are extreme, or its dims are 0 or huge."""

import numpy as np
import pytest

from binding import INVALID_ARGUMENT, Model
from support import assert_agree, noise, parse, refused, run, run_peer

F = np.float32


def expect_as_peer(model, **feeds):
    assert_agree(run(model, **feeds), run_peer(model, feeds))


@pytest.mark.parametrize("optimize", [True, False])
def test_a_reshape_to_another_count_fails(optimize):
    model = parse("g (float[N] x, float[M] like) => (y) { dims = Shape(like) y = Reshape(x, dims) }")
    model = Model(model, optimize=optimize)
    assert_agree(model.run({"x": noise(2), "like": noise(2)}), [noise(2)])
    with refused(INVALID_ARGUMENT, r"\[2\] cannot be reshaped to \[3\]"):
        model.run({"x": noise(2), "like": noise(3)})


def attention(scores, weights="z = Identity(w)", **constants):
    text = f"""g (float[1, 2, Q, 8] q, float[1, 2, 8, K] k, float[1, 2, K, 8] v, bool[Q, K] seen) => (y) {{
        s = MatMul(q, k) {scores} w = Softmax(m) {weights} y = MatMul(z, v)
    }}"""
    return parse(text, zero=F(0), **constants)


def attention_feeds(queries, keys=200):
    seen = np.broadcast_to(np.arange(keys) < 70, (queries, keys))
    return {"q": noise(1, 2, queries, 8), "k": noise(1, 2, 8, keys), "v": noise(1, 2, keys, 8), "seen": seen}


@pytest.mark.parametrize("queries", [1, 40])
@pytest.mark.parametrize("low", [-np.inf, np.finfo(F).min])
@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("key", [75, 199])
def test_a_key_that_a_where_hides_has_no_effect(queries, low, value, key):
    feeds = attention_feeds(queries)
    model = attention("m = Where(seen, s, low)", low=F(low))
    expected = run(model, **feeds)
    feeds["k"][..., key] = value
    assert_agree(run(model, **feeds), expected)


@pytest.mark.parametrize("queries", [1, 40])
@pytest.mark.parametrize("spoiled", ["q", "k", "v"])
@pytest.mark.parametrize("weights", ["z = Identity(w)", "nan = IsNaN(w) z = Where(nan, zero, w)"])
def test_a_nan_passes_an_added_mask_and_not_a_guard(queries, spoiled, weights):
    feeds = attention_feeds(queries)
    feeds[spoiled][0, 0, -1, -1] = np.nan
    expect_as_peer(attention("mask = Where(seen, zero, low) m = Add(s, mask)", weights, low=F(-np.inf)), **feeds)


PRODUCERS = {"MatMul(x, w)": ([3, 4], [4, 4]), "Conv(x, w)": ([1, 4, 3, 3], [4, 4, 1, 1])}


@pytest.mark.parametrize("producer", PRODUCERS)
@pytest.mark.parametrize(
    ("nodes", "x", "w", "constants"),
    [
        ("a = Add(p, c) y = Add(a, d)", 1, 1, {"c": 12582912, "d": -12582912}),
        ("a = Add(p, c) y = Sub(a, c)", 1, 1, {"c": 12582912}),
        ("y = Mul(p, c)", 1e-30, 1e30, {"c": 1e20}),
        ("y = Div(p, c)", 1e30, 1e-30, {"c": 1e20}),
        ("a = Mul(p, c) y = Mul(a, d)", 1e-30, 1, {"c": 1e25, "d": 1e20}),
        ("y = Mul(p, c)", 1, 1, {"c": np.inf}),
    ],
)
def test_constants_that_cancel_or_overflow_are_not_folded_into_weights(producer, nodes, x, w, constants):
    x, w = (noise(*dims) * F(size) for dims, size in zip(PRODUCERS[producer], (x, w), strict=True))
    text = f"g (float{list(x.shape)} x) => (y) {{ p = {producer} {nodes} }}"
    model = parse(text, w=w, **{name: F(value) for name, value in constants.items()})
    np.testing.assert_allclose(run(model, x=x), run_peer(model, {"x": x}), rtol=1e-4)


def test_zeros_of_both_signs_are_different_attributes():
    text = """g (float[2] x) => (y, z) {
        a = LeakyRelu <alpha = 0.0> (x) b = LeakyRelu <alpha = -0.0> (x) y = Reciprocal(a) z = Reciprocal(b)
    }"""
    assert_agree(run(parse(text), x=F([-1, 2])), [F([-np.inf, 0.5]), F([np.inf, 0.5])])


def test_a_computed_dim_of_zero_copies_that_of_the_input():
    text = """g (float[N, 2] x, float[M] like) => (y, dims, same) {
        m = Shape(like) target = Concat <axis = 0> (m, rest) y = Reshape(x, target)
        dims = Shape(y) same = Equal(dims, target)
    }"""
    for length in (0, 2):
        expect_as_peer(parse(text, rest=[-1]), x=noise(3, 2), like=noise(length))


def test_a_slice_from_the_largest_int32_is_not_empty_on_a_longer_dim():
    text = "g (float[N, 0] x) => (dims) { part = Slice(x, start, end) dims = Shape(part) }"
    model = parse(text, start=[2**31 - 1], end=[2**63 - 1])
    assert_agree(run(model, x=np.empty((2**31 + 4, 0), F)), [np.int64([5, 0])])


def test_a_dim_that_is_cast_to_int32_wraps():
    text = "g (float[N, 0] x) => (y) { dims = Shape(x) narrow = Cast <to = 6> (dims) wide = Cast <to = 7> (narrow) "
    assert_agree(run(parse(text + "y = Equal(dims, wide) }"), x=np.empty((2**32, 0), F)), [np.array([False, True])])
