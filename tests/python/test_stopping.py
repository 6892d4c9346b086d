"""Cancels and timeouts within a node, a load or a build. How soon they act is for the benchmark to say."""

import ctypes as c
import itertools
import os
import threading

import numpy as np
import pytest

from binding import CANCELLED, DEADLINE_EXCEEDED, FAILED_PRECONDITION, ROOT, CameoError, Model, cameo_onnx
from c_api import RawModel, call, make
from long_runs import LONG_RUNS
from support import noise, parse, refused

ENDLESS = [name for name, run in LONG_RUNS.items() if run.endless]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ENDLESS)
def test_a_run_of_one_long_node_ends_and_the_model_goes_on(name, threads):
    run = LONG_RUNS[name]
    model, options = Model(run.model(), threads=threads), cameo_onnx.RunOptions()
    expected = model.run(run.feeds(8))
    with refused(DEADLINE_EXCEEDED, "timeout of 30ms"):
        model.run(run.feeds(run.size), cameo_onnx.RunOptions(0.03))
    canceller = threading.Timer(0.03, options.cancel)
    canceller.start()
    with refused(CANCELLED, "cancelled"):
        model.run({}, options)
    canceller.join()
    with refused(FAILED_PRECONDITION, "successful run"):
        model.session.output("y")
    np.testing.assert_array_equal(model.run(run.feeds(8)), expected)


def run_with_ever_more_time(model):
    """The outputs of the first run that ends in time, after runs that were stopped all along its way."""
    for attempt in itertools.count():
        try:
            return model.run({}, cameo_onnx.RunOptions(1.5**attempt / 1e6))
        except CameoError as error:
            assert error.code == DEADLINE_EXCEEDED


@pytest.mark.parametrize("name", LONG_RUNS)
def test_a_run_that_is_stopped_at_any_moment_gives_no_result_and_spoils_no_later_one(name):
    run = LONG_RUNS[name]
    model = Model(run.model(), threads=2)
    expected = model.run(run.feeds(run.short))
    np.testing.assert_array_equal(run_with_ever_more_time(model), expected)


def test_a_stopped_run_leaves_its_states_as_they_were():
    text = """g (float[R, 300] x, float[T, 300] cache, float[300, 300] total) => (longer, larger) {
        rows = MatMul(x, total)
        longer = Concat <axis = 0> (cache, rows)
        product = Gemm <transA = 1> (longer, longer)
        larger = Tanh(product)
    }"""
    states = [("cache", "longer", noise(1, 300)), ("total", "larger", noise(300, 300))]
    stopped, unhurried = (Model(parse(text), states=states, threads=2) for _ in range(2))
    stopped.session.set_inputs({"x": noise(200, 300)})
    for _ in range(4):
        for pair in zip(run_with_ever_more_time(stopped), unhurried.run({"x": noise(200, 300)}), strict=True):
            np.testing.assert_array_equal(*pair)


def run_options(microseconds=0):
    options = make("run_options", "make_run_options")
    call("run_options_set_timeout", options, microseconds)
    return options


def stages(source):
    """The calls that load and build a model, each of which makes a handle."""
    model = RawModel(source)
    encoded = source.SerializeToString()
    return {
        "load": ("model_data", "make_model_data_from_onnx_bytes_with_options", encoded, c.c_size_t(len(encoded)), None),
        "table": ("profile_table", "build_profile_table_with_options", None, model.data),
        "model": ("model", "build_model_with_options", model.builder, model.data),
    }


def layers():
    nodes = " ".join(f"t{at} = Transpose(w{at}) x{at + 1} = MatMul(x{at}, t{at})" for at in range(20))
    weights = {f"w{at}": noise(200, 200, seed=at) / 14 for at in range(20)}
    return parse(f"g (float[3, 200] x0) => (x20) {{ {nodes} }}", **weights)


@pytest.mark.parametrize(("stage", "task"), [("load", "load"), ("table", "build"), ("model", "build")])
def test_loading_and_building_take_run_options(stage, task):
    arguments, cancelled = stages(layers())[stage], run_options()
    call("run_options_cancel", cancelled)
    with refused(CANCELLED, f"the {task} was cancelled"):
        make(*arguments, cancelled)
    with refused(DEADLINE_EXCEEDED, f"the {task} passed its timeout of 1µs"):
        make(*arguments, run_options(1))
    make(*arguments, None)


def test_loading_a_file_takes_run_options():
    with refused(DEADLINE_EXCEEDED, "the load passed its timeout"):
        path = os.fsencode(ROOT / "examples-c/digits.onnx")
        make("model_data", "make_model_data_from_onnx_with_options", path, run_options(1))


def test_a_build_that_is_stopped_at_any_moment_gives_no_model():
    model, arguments = RawModel(layers()), stages(layers())["model"]
    expected = model.run({"x0": noise(3, 200)})
    for attempt in itertools.count():
        try:
            model.adopt(make(*arguments, run_options(int(1.2**attempt))))
            break
        except CameoError as error:
            assert error.code == DEADLINE_EXCEEDED
    np.testing.assert_array_equal(model.run({"x0": noise(3, 200)}), expected)
