import logging

import pytest

from binding import Model
from harness import THREADS
from instruction_sets import packages_by_int8_isa
from support import parse


@pytest.fixture(scope="module", autouse=True)
def worker_threads():
    """Models share a library's worker threads, so while these live, no case has to start its own."""
    model = parse("g (float[1] x) => (y) { y = Relu(x) }")
    yield [Model(model, package=package, threads=max(THREADS)) for package in packages_by_int8_isa().values()]


@pytest.fixture(autouse=True)
def no_warnings(caplog):
    """Every case warns of more threads than cores, which would bury a failure."""
    caplog.set_level(logging.ERROR, "cameo_onnx")
