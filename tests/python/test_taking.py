"""Outputs that the caller takes, to change them in place."""

import ctypes as c

import numpy as np
import pytest

from binding import INVALID_ARGUMENT, Model
from c_api import call
from support import parse, refused

X = np.float32([1, 2])
BRANCH = "b () => (z) { z = Neg(x) }"


def take(model, name):
    return model.session.run({}, [name])[name]


@pytest.mark.parametrize("node", ["Neg(x)", f"If<then_branch = {BRANCH}, else_branch = {BRANCH}>(c)"])
def test_a_computed_output_is_not_copied_and_outlives_later_runs(node):
    model = Model(parse(f"g (float[2] x, bool c) => (y) {{ y = {node} }}"))
    model.run({"x": X, "c": True})
    before = model.session.output("y").ctypes.data
    y = take(model, "y")
    for _ in range(3):
        model.run({"x": 5 * X})
    assert y.ctypes.data == before and y.tolist() == [-1, -2]


@pytest.mark.parametrize("nodes", ["y = Identity(w)", "y = Identity(x)", "n = Neg(x) y = Neg(n)"])
def test_writing_reaches_no_constant_input_or_other_output(nodes):
    model = Model(parse(f"g (float[2] x) => (y, z) {{ {nodes} z = Identity(y) }}", w=X))
    model.run({"x": X})
    y = take(model, "y")
    y[:] = 0
    assert model.session.output("z").tolist() == [1, 2]
    assert [output.tolist() for output in model.run({})] == [[1, 2], [1, 2]]


def test_strings_are_refused_and_stay():
    model = Model(parse("g (string[1] x) => (y) { y = Identity(x) }"))
    model.run({"x": np.array(["a"], object)})
    with refused(INVALID_ARGUMENT, "strings"):
        call("model_take_output", model.session._handle, "y", c.byref(c.c_void_p()), c.byref(c.c_void_p()))
    assert model.session.output("y").tolist() == ["a"]
