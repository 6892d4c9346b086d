import numpy as np
import pytest

from binding import RESOURCE_EXHAUSTED, Model
from support import noise, parse, refused, run

SHORT = [1, 2, 20, 400, 4099, 1 << 14]
# Two passes, also with a prime radix; three passes; a prime; a multiple of a long prime.
LONG = [1 << 15, 48_000, 3 * 16_381, 131 * 137 * 139, 16_411, 6 * 20_011]


def dft(inverse=0, dtype="float", **options):
    return Model(parse(f"g ({dtype}[B, N, 2] x) => (y) {{ y = DFT<inverse={inverse}>(x) }}"), **options)


def as_complex(parts):
    return np.float64(parts) @ [1, 1j]


@pytest.mark.parametrize("length", SHORT + LONG)
@pytest.mark.parametrize("inverse, dtype, error", [(0, "float", 4e-7), (1, "double", 1e-14)])
def test_a_transform_of_any_length_is_right_to_rounding(length, inverse, dtype, error):
    x = noise(1 if length > 1e6 else 3, length, 2, dtype=np.float32 if dtype == "float" else np.float64)
    [y], expected = dft(inverse, dtype).run({"x": x}), (np.fft.ifft if inverse else np.fft.fft)(as_complex(x))
    assert np.abs(as_complex(y) - expected).max() <= error * np.sqrt(np.mean(np.abs(expected) ** 2))


def test_the_plan_follows_the_length():
    model = dft(threads=2)
    for x in (noise(40, length, 2) for length in (300, 7, 300, 17_000)):
        np.testing.assert_allclose(as_complex(model.run({"x": x})[0]), np.fft.fft(as_complex(x)), atol=1e-4)


@pytest.mark.parametrize("length", [20, 97, 400, 16_411])
def test_a_constant_has_exactly_one_bin(length):
    [y] = dft().run({"x": np.full((1, length, 2), [0.3, 0], np.float32)})
    assert np.flatnonzero(y).tolist() == [0]


def test_a_steady_signal_under_a_hann_window_has_exactly_two_bins():
    model = parse(
        "g (float[8, 60] x) => (y) { y = STFT(x, step, window) }", step=5, window=np.float32(np.hanning(21)[:20])
    )
    [y] = run(model, x=noise(8, 1).repeat(60, 1))
    assert y[:, :, :2, 0].all() and not y[:, :, 2:].any() and not y[..., 1].any()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_spoils_only_its_own_signal(value):
    x = noise(2, 12, 2)
    x[0, 3, 0] = value
    [y] = dft().run({"x": x})
    assert not np.isfinite(y[0]).all(1).any() and np.isfinite(y[1]).all()


@pytest.mark.parametrize("length", [16_381, 16_411])
def test_plans_and_scratch_memory_count_against_the_limit(length):
    """The tensors take 128 KiB each."""
    x = noise(1, length, 2)
    dft(memory_limit="16M").run({"x": x})
    with refused(RESOURCE_EXHAUSTED, "DFT"):
        dft(memory_limit="3M").run({"x": x})
