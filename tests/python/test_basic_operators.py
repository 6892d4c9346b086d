"""Corners of the basic operators that random cases do not reach, or where the peers are no guide."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from binding import Model
from support import assert_agree, noise, parse, run

LEAST, MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
INF, NAN = np.inf, np.nan


def result(node, x, opset=29, **initializers):
    model = parse(f"g () => (y) {{ {node} }}", opset, **initializers)
    model.graph.input.append(helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape))
    return run(model, x=x)[0]


def test_dims_follow_a_shape_that_changes_while_its_own_dims_stay():
    model, x = Model(parse("g (float[12] x, int64[2] dims) => (y) { r = Reshape(x, dims) y = Neg(r) }")), noise(12)
    for dims in ([3, 4], [3, 4], [2, 6], [3, 4], [12, 1]):
        assert_agree(model.run({"x": x, "dims": np.int64(dims)}), [-x.reshape(dims)])


def test_floats_become_small_integers_towards_zero():
    y = result(f"y = Cast <to = {TensorProto.INT4}> (x)", np.float32([1.9, -1.9, 7.5, -8.5, 8, NAN]))
    assert y.astype(int).tolist() == [1, -1, 7, -8, 0, 0]


def test_strings_become_numbers():
    texts = np.array(["1E3", "-0.5", "+inf", "-INF", "nAn", " 7 "], object)
    assert_agree(result("y = Cast <to = 1> (x)", texts), np.float32([1000, -0.5, INF, -INF, NAN, 7]))
    texts = np.array([str(MOST), "100.5", "-3"], object)
    assert result("y = Cast <to = 7> (x)", texts).tolist() == [MOST, 100, -3]


def test_floats_become_the_shortest_plain_strings():
    y = result("y = Cast <to = 8> (x)", np.float32([0.1, 2, 1e-7, -INF, NAN]))
    assert y.tolist() == ["0.1", "2", "0.0000001", "-INF", "NaN"]


def test_dims_wrap_when_they_are_cast_as_other_integers_do():
    nodes = "s = Shape(x) t = Concat <axis = 0> (s, far) n = Cast <to = 6> (t) y = Cast <to = 7> (n)"
    model = parse(f"g (float[n] x) => (z) {{ {nodes} z = Gather(y, last) }}", far=[2**32 + 5], last=1)
    assert run(model, x=noise(3))[0] == 5


def test_the_least_integer_divides_without_a_trap():
    x = np.int64([LEAST])
    assert [result(f"y = {op}(x, w)", x, w=[-1])[0] for op in ("Div", "Mod")] == [LEAST, 0]


def test_a_floored_remainder_of_floats_has_the_sign_of_the_divisor():
    y = result("y = Mod(x, w)", np.float32([0, -6, 5, -5, INF, 1]), w=np.float32([-2, 3, INF, INF, 2, 0]))
    assert_agree(y, np.float32([0, 0, 5, INF, NAN, NAN]))
    assert np.signbit(y[:2]).tolist() == [True, False]


@pytest.mark.parametrize("node", ["Max(x, w)", "Min(w, x)", "ReduceMax(x)", "ReduceMin(x)", "Clip(x, w)", "Relu(x)"])
def test_extremes_keep_nan(node):
    assert np.isnan(result(f"y = {node}", np.float32([1] * 20 + [NAN] + [1] * 20), w=np.float32(3))).sum() == 1


def test_powers_of_integers_are_exact():
    assert result("y = Pow(x, w)", np.int64([3, -1, 2]), w=np.int32([39, -3, -1])).tolist() == [3**39, -1, 0]


@pytest.mark.parametrize(
    ("terms", "mean"),
    [
        (np.int64([MOST, MOST, MOST - 1]), MOST - 1),
        (np.uint64([2**64 - 1] * 3), 2**64 - 1),
        (np.int8([-128, -128, -127]), -128),
        (np.float64([2.0**1023] * 4), 2.0**1023),
    ],
)
def test_a_scattered_mean_does_not_overflow_and_rounds_down(terms, mean):
    places = np.zeros([len(terms) - 1, 1], np.int64)
    assert result('y = ScatterND <reduction = "mean"> (x, i, u)', terms[:1], i=places, u=terms[1:]).tolist() == [mean]


def test_log_sum_exp_of_large_and_infinite_terms():
    y = result("y = ReduceLogSumExp <keepdims = 0> (x, a)", np.float32([[1e3, 1e3], [-INF, -INF], [INF, 0]]), a=[1])
    assert_agree(y, np.float32([1e3 + np.log(2), -INF, INF]))


def test_an_empty_batch_keeps_its_other_dims_in_a_reshape():
    assert result("y = Reshape(x, dims)", noise(0, 3, 4), dims=[0, -1]).shape == (0, 12)


def test_a_scalar_has_places_of_no_axes():
    assert result("y = NonZero(x)", np.array(2.0)).shape == (0, 1)


@pytest.mark.parametrize("dims", [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_normalizing_nothing(dims):
    lists = {"s": noise(dims[1])}
    for node in ("InstanceNormalization(x, s, s)", "BatchNormalization(x, s, s, s, s)", "Softmax(x)"):
        assert result(f"y = {node}", noise(*dims), **lists).shape == dims


@pytest.mark.parametrize(
    ("node", "first", "second"),
    [
        ("Reshape(x, w)", [2, 6], [6, 2]),
        ("Expand(x, w)", [2, 1, 1], [5, 1, 1]),
        ("Tile(x, w)", [1, 2], [2, 1]),
        ("Pad(x, w)", [0, 1, 0, 1], [1, 0, -1, 0]),
        ("ReduceSum(x, w)", [0], [1]),
        ("Unsqueeze(x, w)", [0], [2]),
        ("Slice(x, w, end)", [1], [2]),
    ],
)
def test_dims_follow_the_values_of_inputs_from_run_to_run(node, first, second):
    model = parse(f"g (float[3, 4] x, int64[{len(first)}] w) => (y) {{ t = {node} y = Neg(t) }}", end=[3])
    reused = Model(model)
    for w in (first, second, first):
        feeds = {"x": noise(3, 4), "w": np.int64(w)}
        assert_agree(reused.run(feeds), run(model, **feeds))
