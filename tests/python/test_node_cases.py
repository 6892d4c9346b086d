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


def generate():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {case.name: (case.model, case.data_sets) for case in collect_testcases(None)}


def cached_cases():
    path = ROOT / f".tools/node-cases-onnx-{onnx.__version__}-numpy-{np.__version__}.pickle"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(pickle.dumps(generate()))
        unfinished.replace(path)
    return pickle.loads(path.read_bytes())


CASES = cached_cases()


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if value is None or isinstance(value, dict):
        return value
    array = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    return array.astype(object) if array.dtype.kind == "U" else array


def assert_close(actual, expected):
    """With the standard's relative tolerance, and an absolute one that goes with the largest value."""
    rtol, floor = (1.6e-2, 2e-3) if expected.dtype.itemsize < 4 else (1e-3, 1e-5)
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol, min(floor * largest, 5e-2) if largest else 1e-7)


def assert_as_expected(actual, expected, values):
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_as_expected(*pair, values)
    elif not isinstance(expected, np.ndarray):
        assert actual == expected
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        exact = expected.dtype.kind in "bO" or "int" in expected.dtype.name
        if values:
            (np.testing.assert_array_equal if exact else assert_close)(actual, expected)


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
            assert_as_expected(ours.run(feeds), plain(list(outputs)), values=not RANDOM.match(name))


def test_tract_is_right_wherever_it_answers(backend):
    right, wrong = 0, []
    for name, (model, [(inputs, outputs), *_]) in CASES.items():
        feeds = {port.name: plain(value) for port, value in zip(model.graph.input, inputs, strict=False)}
        try:
            assert_as_expected(Model(model, backend=backend).run(feeds), plain(list(outputs)), values=True)
            right += 1
        except CameoError as error:
            assert error.code == UNIMPLEMENTED, name
        except AssertionError:
            wrong.append(name)
    assert not wrong and right > 500
