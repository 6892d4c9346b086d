"""Writing small models, and judging their outputs."""

import contextlib
import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from binding import CameoError, Model, cameo_onnx

OTHER_OPSETS = {"ai.onnx.ml": 3, "com.microsoft": 1}


def parse(text, opset=21, opsets=None, **initializers):
    """A model from a graph in ONNX's text format, such as `g (float[N] x) => (y) { y = Relu(x) }`."""
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 1]>' + text)
    del model.opset_import[:]
    model.opset_import.extend(
        helper.make_opsetid(*pair) for pair in {"": opset, **OTHER_OPSETS, **(opsets or {})}.items()
    )
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in initializers.items())
    return model


def field_head(number, length):
    """The start of a protobuf field of this many bytes."""
    head = bytearray([number << 3 | 2])
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length])


def field(number, content):
    """For what protobuf's own library does not write. Two messages that follow each other are merged."""
    return field_head(number, len(content)) + content


def noise(*dims, seed=0, dtype=np.float32):
    return np.asarray(np.random.default_rng([seed, *dims]).standard_normal(dims)).astype(dtype)


def run(model, **feeds):
    return Model(model).run(feeds)


def on_small_stack(work):
    before = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()
    finally:
        threading.stack_size(before)


def run_peer(model, feeds):
    """ONNX Runtime's outputs, without its optimizer."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, settings, providers=["CPUExecutionProvider"]).run(None, feeds)


def run_reference(model, feeds):
    """The outputs of the standard's own evaluator."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return ReferenceEvaluator(model).run(None, feeds)


def assert_agree(actual, expected, rtol=None):
    """Lists and dicts item by item; floats within a tolerance that fits their width, and all else exactly."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, dict):
        assert sorted(actual) == sorted(expected)
        assert_agree(*(np.float32([side[key] for key in expected]) for side in (actual, expected)), rtol)
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_agree(*pair, rtol)
    else:
        assert_arrays_agree(np.asarray(actual), np.asarray(expected), rtol)


def assert_arrays_agree(actual, expected, rtol):
    expected = expected.astype(object) if expected.dtype.kind == "U" else expected
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "bO" or "int" in expected.dtype.name:
        np.testing.assert_array_equal(actual, expected)
        return
    rtol = rtol or (1.6e-2 if expected.dtype.itemsize < 4 else 1e-4)
    actual, expected = (
        side.astype(np.complex128 if side.dtype.kind == "c" else np.float64) for side in (actual, expected)
    )
    # A sum's error goes with the size of its terms, however near zero it comes out.
    scale = min(np.abs(expected[np.isfinite(expected)]).max(initial=0), 100)
    np.testing.assert_allclose(actual, expected, rtol, rtol * max(scale, 1e-2) / 4)


@contextlib.contextmanager
def refused(code, pattern):
    """Expects an error of this code, whose message matches the regular expression."""
    with pytest.raises(CameoError, match=pattern) as caught:
        yield
    assert caught.value.code == code, caught.value


def why_unusable(backend):
    problem = cameo_onnx.backends()[backend]
    return problem and str(problem)
