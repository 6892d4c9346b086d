"""The benchmark refuses wrong outputs, and writes only between its markers."""

import numpy as np
import onnx
import pytest

import cases
import page
from engines import Cameo
from laps import Lane, lap
from support import noise, parse


def test_a_lap_fails_on_wrong_outputs(tmp_path, monkeypatch):
    monkeypatch.setattr("laps.LAP_SECONDS", 0)
    path, lane = tmp_path / "model.onnx", Lane(Cameo(), tmp_path, 1, 1e-4)
    onnx.save(parse("g (float[9] x) => (y) { y = Exp(x) }"), path)
    cases.save(tmp_path, path, [{"x": np.zeros(9, np.float32)}, {"x": noise(9)}])
    assert lap(lane).run_ms > 0
    onnx.save(parse("g (float[9] x) => (y) { y = Cosh(x) }"), path)  # right on the first inputs only
    with pytest.raises(cases.Wrong, match="Cameo on .* is off by"):
        lap(lane)


@pytest.mark.parametrize("found", [[1, np.nan], [[1, 2]]])
def test_nan_and_another_shape_are_wrong(found):
    with pytest.raises(cases.Wrong):
        cases.check("it", [np.array(found)], [np.array([1.0, 2.0])], 0.5)


def test_a_suite_rewrites_only_its_own_section(tmp_path):
    path, text = tmp_path / "page.md", "a <!-- bench:x -->{}<!-- /bench:x --> b <!-- bench:y -->c<!-- /bench:y -->"
    path.write_text(text.format("old\nfigures"))
    page.rewrite(path, "x", "new")
    with pytest.raises(ValueError, match="lacks <!-- bench:z -->"):
        page.rewrite(path, "z", "lost")
    assert path.read_text() == text.format("new")


def test_every_suite_has_a_section():
    text = (cases.ROOT / "docs/performance.md").read_text()
    suites = [file.stem for file in cases.ROOT.glob("bench/suites/[a-z]*.py")]
    assert suites and [name for name in suites if f"<!-- /bench:{name} -->" not in text] == []
