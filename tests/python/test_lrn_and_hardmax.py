import numpy as np
import pytest

from binding import RESOURCE_EXHAUSTED, Model
from support import assert_agree, noise, parse, refused, run


def lrn(size, x, **options):
    declared = f"{'float' if x.dtype == np.float32 else 'double'}{list(x.shape)}"
    model = parse(f"g ({declared} x) => (y) {{ y = LRN<size={size}, alpha=0.5>(x) }}")
    return Model(model, **options).run({"x": x})[0]


def lrn_by_formula(size, x):
    squares = np.float64(x) ** 2
    sums = np.stack([squares[:, max(0, c - (size - 1) // 2) : c + size // 2 + 1].sum(1) for c in range(x.shape[1])], 1)
    with np.errstate(invalid="ignore"):
        return (x / (1 + 0.5 / size * sums) ** 0.75).astype(x.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("dims", [(1, 1, 1), (2, 5, 2, 3), (1, 13, 300), (700, 7, 9)], ids=str)
@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 12, 25, 26, 2**31 - 1])
def test_an_lrn_window_is_cut_at_the_ends_and_an_even_one_reaches_further_forward(size, dims, dtype):
    x = noise(*dims, dtype=dtype)
    np.testing.assert_allclose(lrn(size, x), lrn_by_formula(size, x), 4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("outlier", [1e30, np.inf, np.nan])
def test_an_outlier_stays_in_its_lrn_windows(outlier):
    x = noise(1, 20, 2)
    x[0, 8, 0] = outlier
    np.testing.assert_allclose(lrn(5, x), lrn_by_formula(5, x), 1e-6)


def test_an_lrn_window_of_a_million_channels():
    x = noise(1, 1_000_000, 1)
    expected = x / (1 + 0.5 / 2_000_001 * np.sum(np.float64(x) ** 2)) ** 0.75
    np.testing.assert_allclose(lrn(2_000_001, x), expected, 1e-6)


def test_lrn_counts_its_sums_against_the_memory_limit():
    x = noise(1, 100, 1000)
    lrn(3, x, memory_limit="2M")
    with refused(RESOURCE_EXHAUSTED, "LRN"):
        lrn(3, x, memory_limit="1M")


def test_hardmax_marks_the_first_largest_or_the_first_nan():
    x = np.float32([[1, 3, 3], [-np.inf] * 3, [np.inf, np.nan, np.nan], [-0.0, 0.0, -1]])
    assert_agree(run(parse("g (float[4, 3] x) => (y) { y = Hardmax(x) }"), x=x), [np.float32(np.eye(3)[[1, 0, 1, 0]])])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_hardmax_over_many_tasks_leaves_no_mark_of_an_earlier_run(axis):
    model = Model(parse(f"g (float[A, B, C] x) => (y) {{ y = Hardmax<axis={axis}>(x) }}"), threads=2)
    for x in (noise(50, 41, 60, seed=seed) for seed in range(2)):
        assert_agree(model.run({"x": x}), [np.float32(x == x.max(axis, keepdims=True))])
