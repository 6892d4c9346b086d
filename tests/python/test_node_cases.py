"""The standard's own node tests. The onnx package has only their generators, so they are made once and kept."""

import os
import pickle
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from binding import ROOT, UNIMPLEMENTED, CameoError, Model
from support import refused

# Cameo decodes no pictures.
REFUSED = re.compile("test_image_decoder_")
# These expect the very numbers that NumPy's generator gives, so only the types and dims are checked.
RANDOM = re.compile("test_(bernoulli|training_dropout(?!_zero))")
# These miss the standard's tolerance, so the manual does not count them, and says why.
INEXACT = re.compile(
    "test_logsoftmax_small_log_probability_float(32|64)_.*_expanded(_ver18)?$|test_dft_inverse"
    "|test_attention_4d_causal_fp16_exp"
)


def generate():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    return (
        {case.name: (case.model, case.data_sets) for case in cases},
        {case.name: (case.rtol, case.atol) for case in cases},
    )


def cached_cases():
    path = ROOT / f".tools/node-tests-onnx-{onnx.__version__}-numpy-{np.__version__}.pickle"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(pickle.dumps(generate()))
        unfinished.replace(path)
    return pickle.loads(path.read_bytes())


CASES, TOLERANCES = cached_cases()


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if value is None or isinstance(value, dict):
        return value
    array = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    return array.astype(object) if array.dtype.kind == "U" else array


def near_the_largest(expected):
    """A relative tolerance, and an absolute one that goes with the largest value."""
    rtol, floor = (1.6e-2, 2e-3) if expected.dtype.itemsize < 4 else (1e-3, 1e-5)
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return rtol, min(floor * largest, 5e-2) if largest else 1e-7


def assert_close(actual, expected, tolerances):
    """As the standard's own runner judges, which gives bfloat16 two of its steps."""
    rtol, atol = tolerances(expected) if callable(tolerances) else tolerances
    rtol = max(rtol, 2**-6) if expected.dtype.name == "bfloat16" else rtol
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol, atol)


def assert_as_expected(actual, expected, tolerances):
    """Without `tolerances`, only the types and dims of tensors are checked."""
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_as_expected(*pair, tolerances)
    elif not isinstance(expected, np.ndarray):
        assert actual == expected
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if tolerances and (expected.dtype.kind in "bO" or "int" in expected.dtype.name):
            np.testing.assert_array_equal(actual, expected)
        elif tolerances:
            assert_close(actual, expected, tolerances)


def tolerances_of(name):
    return None if RANDOM.match(name) else near_the_largest if INEXACT.match(name) else TOLERANCES[name]


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    model, data_sets = CASES[name]
    if REFUSED.match(name):
        with refused(UNIMPLEMENTED, model.graph.node[0].op_type):
            Model(model)
        return
    for optimize in (True, False):
        ours = Model(model, optimize=optimize)
        for inputs, outputs in data_sets:
            feeds = {port.name: plain(value) for port, value in zip(model.graph.input, inputs, strict=False)}
            assert_as_expected(ours.run(feeds), plain(list(outputs)), tolerances_of(name))


def test_the_manual_counts_the_cases_that_pass_at_the_standards_tolerance():
    passed = sum(not REFUSED.match(name) and not INEXACT.match(name) for name in CASES)
    assert f"{passed:,} of {len(CASES):,} pass" in (ROOT / "docs/operators.md").read_text()


def test_tract_is_right_wherever_it_answers(backend):
    right, wrong = 0, []
    for name, (model, [(inputs, outputs), *_]) in CASES.items():
        feeds = {port.name: plain(value) for port, value in zip(model.graph.input, inputs, strict=False)}
        try:
            assert_as_expected(Model(model, backend=backend).run(feeds), plain(list(outputs)), near_the_largest)
            right += 1
        except CameoError as error:
            assert error.code == UNIMPLEMENTED, name
        except AssertionError:
            wrong.append(name)
    assert not wrong and right > 500
