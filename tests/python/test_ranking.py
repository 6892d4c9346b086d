import numpy as np
import pytest

from binding import INVALID_ARGUMENT
from support import assert_agree, noise, parse, refused, run

WITH_NAN = np.float32([1, np.nan, -2, np.nan, np.inf])
TOP_K = "g (float[N] x, int64[1] k) => (values, places) { values, places = TopK<largest=%d>(x, k) }"


@pytest.mark.parametrize("op_type", ["ArgMax", "ArgMin"])
def test_nan_is_either_extreme(op_type):
    model = parse(f"g (float[N] x) => (a, b) {{ a = {op_type}(x) b = {op_type}<select_last_index=1>(x) }}")
    assert_agree(run(model, x=WITH_NAN), [np.int64([1]), np.int64([3])])


def test_an_empty_axis_has_no_extreme():
    with refused(INVALID_ARGUMENT, "no extreme"):
        run(parse("g (float[N, 2] x) => (y) { y = ArgMax(x) }"), x=noise(0, 2))


@pytest.mark.parametrize(("largest", "places"), [(1, [1, 3, 4, 0]), (0, [2, 0, 4, 1])])
def test_top_k_ranks_nan_highest(largest, places):
    assert_agree(run(parse(TOP_K % largest), x=WITH_NAN, k=np.int64([4])), [WITH_NAN[places], np.int64(places)])


@pytest.mark.parametrize("k", [-1, 6, 2**62])
def test_a_k_out_of_range_is_refused(k):
    with refused(INVALID_ARGUMENT, f"k is {k}"):
        run(parse(TOP_K % 1), x=WITH_NAN, k=np.int64([k]))


@pytest.mark.parametrize("x", [WITH_NAN, np.float32([]), np.float32(3), np.array([True, False, True])])
def test_unique_is_as_in_numpy(x):
    model = parse("g () => (y, first, group, count) { y, first, group, count = Unique(x) }", x=x)
    assert_agree(run(model), list(np.unique(x.ravel(), True, True, True)))


def test_a_long_log_cum_sum_exp_keeps_growing():
    [y] = run(parse("g (float[N] x) => (y) { y = LogCumSumExp(x) }", opset=29), x=np.full(100_000, 1000, np.float32))
    np.testing.assert_allclose(y, 1000 + np.log(np.arange(1, 100_001)), rtol=2e-7)


def test_the_axis_of_a_running_total_is_checked_in_each_run():
    with refused(INVALID_ARGUMENT, "axis 1 is out of range"):
        run(parse("g (float[3] x, int64 axis) => (y) { y = CumSum(x, axis) }"), x=noise(3), axis=np.int64(1))
