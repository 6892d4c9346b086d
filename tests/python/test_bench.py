"""The benchmark refuses wrong outputs and unsteady rows, and writes only between its markers."""

import itertools
import re

import numpy as np
import onnx
import pytest

import cases
import page
from engines import Cameo
from laps import Lane, load
from steady import MAX_ROUNDS, Ratio, settle
from support import noise, parse


def test_an_engine_with_wrong_outputs_is_not_timed(tmp_path):
    path, lane = tmp_path / "model.onnx", Lane(Cameo(), tmp_path, 1, 1e-4)
    onnx.save(parse("g (float[9] x) => (y) { y = Exp(x) }"), path)
    cases.save(tmp_path, path, [{"x": np.zeros(9, np.float32)}, {"x": noise(9)}])
    assert min(load(lane)) > 0
    onnx.save(parse("g (float[9] x) => (y) { y = Cosh(x) }"), path)  # right on the first inputs only
    with pytest.raises(cases.Wrong, match="Cameo on .* is off by"):
        load(lane)


@pytest.mark.parametrize("found", [[1, np.nan], [[1, 2]]])
def test_nan_and_another_shape_are_wrong(found):
    with pytest.raises(cases.Wrong):
        cases.check("it", [np.array(found)], [np.array([1.0, 2.0])], 0.5)


def test_a_suite_rewrites_only_its_own_section(tmp_path):
    path, text = tmp_path / "page.md", "a <!-- bench:x -->{}<!-- /bench:x --> b <!-- bench:y -->c<!-- /bench:y -->"
    path.write_text(text.format("old\nfigures"))
    page.rewrite(path, "x", "new")
    page.rewrite(path, "z", "only printed")
    assert path.read_text() == text.format("new")


def test_every_section_has_a_suite():
    text = (cases.ROOT / "docs/performance.md").read_text() + (cases.ROOT / "README.md").read_text()
    sections, suites = re.findall(r"<!-- bench:(\w+) -->", text), cases.ROOT.glob("bench/suites/*.py")
    assert sections and set(sections) <= {file.stem for file in suites}


def test_slow_spells_and_outliers_leave_a_ratio_steady():
    rounds = iter([[1, 2], [3, 6], [1, 9], [2, 4], [1, 2], [5, 10], [1, 2], [1, 2], [7, 7]])
    assert settle(rounds, 6)[1].ratio == Ratio(2, 0)
    assert list(rounds) == [[7, 7]]  # the outlier leaves the interval with the eighth round


def test_a_ratio_that_does_not_settle_is_withheld():
    rounds = ([1, 1 + number % 2] for number in itertools.count())
    ratio = settle(rounds, 6)[1].ratio
    assert next(rounds) == [1, 1 + MAX_ROUNDS % 2] and not ratio.is_steady
    table = page.Table("Model", "ms", page.OVER_BEST)
    assert table.add("a", 1.0, Ratio(0.8, 0.02)) and not table.add("b", 1.0, ratio)
    assert str(table).splitlines()[2:] == ["| a | 1.00 | 0.80 ±2% |", "| b | not steady |  |"]
    assert page.speed_ups(str(table)) == {"a": 0.8}
