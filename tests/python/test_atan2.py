"""Exporters spell atan2 as Atan(Div(y, x)) with corrections. At the origin it is 0, as in the source model."""

import numpy as np
import pytest

from binding import Model
from support import assert_agree, noise, parse, run

CORRECTED = """
    q = Div(y, x) a = Atan(q) above = Greater(y, zero) left = Less(x, zero)
    up = Add(a, pi) down = Sub(a, pi) turned = Where(above, up, down) phase = Where(left, turned, a)
"""


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("float16", np.float16), ("double", np.float64)])
def test_the_origin_has_the_phase_zero_and_nan_stays_nan(optimize, name, dtype):
    model = parse(f"g ({name}[N] y, {name}[N] x) => (phase) {{ {CORRECTED} }}", zero=dtype(0), pi=dtype(np.pi))
    y, x = dtype([0, 1, -1, 0, 1, np.nan, 0]), dtype([0, 0, -1, 2, -1, 0, np.nan])
    assert_agree(Model(model, optimize=optimize).run({"y": y, "x": x}), [np.arctan2(y, x)])


@pytest.mark.parametrize("phase", [CORRECTED, "q = Div(y, x) phase = Atan(q)"])
def test_the_empty_bins_of_a_spectrum_have_the_phase_zero(phase):
    text = f"""g (float[1, 40] signal) => (phase) {{
        bins = STFT(signal, step, window)
        x = Gather <axis = 3> (bins, real) y = Gather <axis = 3> (bins, imaginary) {phase}
    }}"""
    numbers = {"step": 5, "real": 0, "imaginary": 1, "zero": np.float32(0), "pi": np.float32(np.pi)}
    [phases] = run(parse(text, window=np.float32(np.hanning(21)[:20]), **numbers), signal=np.ones((1, 40), np.float32))
    assert np.isfinite(phases).all() and not phases[..., 2:].any()


def test_any_other_quotient_of_zeros_is_nan():
    model = parse("g (float[N] y, float[N] x) => (a) { q = Div(y, x) a = Atan(q) }")
    assert np.isnan(run(model, y=0 * noise(2), x=0 * noise(2))).all()
