"""`import cameo_onnx as ort`. Most tests run on ONNX Runtime too, so that they expect what it does."""

import json
import queue
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import helper

from binding import ROOT, cameo_onnx
from support import assert_agree, noise, parse

X = noise(2, 3)
PAIR = parse("g (float[batch, 3] x) => (float[batch, 3] y, float[2] z) { y = Neg(x) s = Shape(x) z = Cast<to = 1>(s) }")


@pytest.fixture(params=[cameo_onnx, onnxruntime], ids=["cameo", "peer"])
def ort(request):
    return request.param


def session_of(ort, model=PAIR, options=None):
    return ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


def test_outputs_come_as_a_list_of_writable_arrays_in_the_order_asked(ort):
    session, dims = session_of(ort), np.float32([2, 3])
    assert_agree(session.run(None, {"x": X}), [-X, dims])
    outputs = session.run(["z", "y"], input_feed={"x": X.tolist()})
    assert_agree(outputs, [dims, -X])
    assert isinstance(outputs, list) and all(output.flags.writeable for output in outputs)


def test_ports_and_metadata_are_described(ort):
    model = parse(
        """g (double[?, 2] x, seq(int64) items, optional(string[1]) maybe, float[2] w)
        => (seq(map(string, float)) y, bool[N] b, int64 n) {
        f = Cast<to = 1>(x) g = Add(f, w) y = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(g)
        r = ReduceMax<keepdims = 0>(f, one) b = IsNaN(r) n = SequenceLength(items)
    }""",
        w=np.float32([1, 2]),
        one=[1],
    )
    model.producer_name, model.model_version, model.doc_string = "maker", 7, "about"
    helper.set_model_props(model, {"character": "a\nb"})
    session = session_of(ort, model)
    assert described(session.get_inputs()) == [
        ("x", "tensor(double)", [None, 2]),
        ("items", "seq(tensor(int64))", []),
        ("maybe", "optional(tensor(string))", [1]),
    ]
    assert described(session.get_outputs()) == [
        ("y", "seq(map(string,tensor(float)))", []),
        ("b", "tensor(bool)", ["N"]),
        ("n", "tensor(int64)", []),
    ]
    assert described(session.get_overridable_initializers()) == [("w", "tensor(float)", [2])]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.version, meta.description, meta.graph_name) == ("maker", 7, "about", "g")
    assert meta.custom_metadata_map == {"character": "a\nb"}
    feed = {"x": np.float64([[1, 1]]), "items": [np.int64([1])]}
    assert session.run(["y"], feed) == [[{"a": 2.0, "b": 3.0}]]
    assert session.run(["y", "n"], feed | {"w": np.float32([0, 5])}) == [[{"a": 1.0, "b": 6.0}], 1]


def test_a_scalar_input_takes_any_dims(ort):
    session = session_of(ort, parse("g (float rate) => (y) { y = Neg(rate) }"))
    for rate in (np.array(1, np.float32), noise(1), noise(2, 2)):
        assert_agree(session.run(None, {"rate": rate}), [-rate])


def test_the_options_that_scripts_set(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode, options.enable_cpu_mem_arena, options.log_severity_level = (
        ort.ExecutionMode.ORT_PARALLEL,
        False,
        4,
    )
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("batch", 2)
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    session = session_of(ort, options=options)
    assert_agree(session.run(["y"], {"x": X}), [-X])
    with pytest.raises(Exception, match="x"):
        session.run(None, {"x": noise(3, 3)})


def test_a_missing_provider_warns_and_a_missing_input_is_a_value_error(ort):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
        session = ort.InferenceSession(ROOT / "examples-c/digits.onnx", providers=providers)
    assert (
        session.get_providers() == ["CPUExecutionProvider"] and "CPUExecutionProvider" in ort.get_available_providers()
    )
    with pytest.raises(ValueError, match="pixels"):
        session.run(None, {})


def test_terminate_stops_runs_until_it_is_cleared(ort):
    session, options = session_of(ort), ort.RunOptions()
    options.terminate, options.log_severity_level = True, 4
    with pytest.raises(Exception, match="cancelled|terminate"):
        session.run(None, {"x": X}, options)
    options.terminate = False
    assert_agree(session.run(["y"], {"x": X}, options), [-X])


def test_values_and_bindings(ort):
    session, target = session_of(ort), np.zeros_like(X)
    (y,) = session.run_with_ort_values(["y"], {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    assert (y.shape(), y.data_type(), y.device_name(), y.is_tensor()) == ([2, 3], "tensor(float)", "cpu", True)
    assert_agree(session.run(["y"], {"x": y}), [X])
    binding, value = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(target)
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_output("y", value)
    binding.bind_output("z")
    session.run_with_iobinding(binding)
    assert_agree([target, *binding.copy_outputs_to_cpu()], [-X, -X, np.float32([2, 3])])


def test_a_profile_names_the_operators(ort, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = session_of(ort, options=options)
    session.run(None, {"x": X})
    events = json.loads(Path(session.end_profiling()).read_text())
    assert "Neg" in {event["args"]["op_name"] for event in events if event["cat"] == "Node"}


def test_an_asynchronous_run_calls_back():
    answers = queue.Queue()
    for feed in ({"x": X}, {}):
        session_of(cameo_onnx).run_async(["y"], feed, lambda *answer: answers.put(answer), 7)
        results, data, problem = answers.get(timeout=60)
        assert (len(results), data, "is not set" in problem) == (len(feed), 7, not feed)


def test_an_entry_sets_one_of_cameos_options():
    options = cameo_onnx.SessionOptions()
    options.add_session_config_entry("cameo.precision", "f7")
    with pytest.raises(ValueError, match="f7"):
        session_of(cameo_onnx, options=options)


def test_libraries_that_import_onnxruntime_get_cameo():
    program = """
from binding import cameo_onnx
cameo_onnx.install_as_onnxruntime()
cameo_onnx.install_as_onnxruntime()
import importlib.util, onnxruntime
from onnxruntime import InferenceSession, RunOptions
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert InferenceSession is cameo_onnx.InferenceSession and importlib.util.find_spec("onnxruntime")
assert onnxruntime.get_device() == "CPU" and onnxruntime.__version__ >= "1.20"
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT / "tests/python", check=True)
    with pytest.raises(cameo_onnx.FailedPreconditionError, match="already imported"):
        cameo_onnx.install_as_onnxruntime()
