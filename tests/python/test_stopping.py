"""Cancels and timeouts within a node. How soon they act is for the benchmark to say."""

import itertools
import threading

import numpy as np
import pytest

from binding import CANCELLED, DEADLINE_EXCEEDED, FAILED_PRECONDITION, CameoError, Model, call, run_options
from long_runs import LONG_RUNS
from support import noise, parse, refused

ENDLESS = [name for name, run in LONG_RUNS.items() if run.endless]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ENDLESS)
def test_a_run_of_one_long_node_ends_and_the_model_goes_on(name, threads):
    run = LONG_RUNS[name]
    model, options = Model(run.model(), threads=threads), run_options()
    expected = model.run(run.feeds(8))
    with refused(DEADLINE_EXCEEDED, "timeout of 30ms"):
        model.run(run.feeds(run.size), run_options(30_000))
    canceller = threading.Timer(0.03, call, ["run_options_cancel", options])
    canceller.start()
    with refused(CANCELLED, "cancelled"):
        model.run({}, options)
    canceller.join()
    with refused(FAILED_PRECONDITION, "successful run"):
        model.output("y")
    np.testing.assert_array_equal(model.run(run.feeds(8)), expected)


def run_with_ever_more_time(model):
    """The outputs of the first run that ends in time, after runs that were stopped all along its way."""
    for attempt in itertools.count():
        try:
            return model.run({}, run_options(int(1.5**attempt)))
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
    stopped.set_input("x", noise(200, 300))
    for _ in range(4):
        for pair in zip(run_with_ever_more_time(stopped), unhurried.run({"x": noise(200, 300)}), strict=True):
            np.testing.assert_array_equal(*pair)
