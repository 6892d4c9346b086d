"""Outputs that the caller takes, to change them in place."""

import ctypes as c

import numpy as np
import pytest

from binding import INVALID_ARGUMENT, Handle, Model, call, get
from support import parse, refused

X = np.float32([1, 2])
BRANCH = "b () => (z) { z = Neg(x) }"


def take(model, name):
    """The handle, and an array over its memory."""
    tensor, data = Handle("tensor"), c.POINTER(c.c_float)()
    call("model_take_output", model.handle, name, tensor.out, c.byref(data))
    return tensor, np.ctypeslib.as_array(data, [2])


def address(model, name):
    tensor, data = Handle("tensor", "model_get_output", model.handle, name), c.c_void_p()
    get(c.c_size_t, "tensor_get_data", tensor, c.byref(data))
    return data.value


@pytest.mark.parametrize("node", ["Neg(x)", f"If<then_branch = {BRANCH}, else_branch = {BRANCH}>(c)"])
def test_a_computed_output_is_not_copied_and_outlives_later_runs(node):
    model = Model(parse(f"g (float[2] x, bool c) => (y) {{ y = {node} }}"))
    model.run({"x": X, "c": True})
    before = address(model, "y")
    _tensor, y = take(model, "y")
    for _ in range(3):
        model.run({"x": 5 * X})
    assert y.ctypes.data == before and y.tolist() == [-1, -2]


@pytest.mark.parametrize("nodes", ["y = Identity(w)", "y = Identity(x)", "n = Neg(x) y = Neg(n)"])
def test_writing_reaches_no_constant_input_or_other_output(nodes):
    model = Model(parse(f"g (float[2] x) => (y, z) {{ {nodes} z = Identity(y) }}", w=X))
    model.run({"x": X})
    _tensor, y = take(model, "y")
    y[:] = 0
    assert model.output("z").tolist() == [1, 2]
    assert [output.tolist() for output in model.run({})] == [[1, 2], [1, 2]]


def test_strings_are_refused_and_stay():
    model = Model(parse("g (string[1] x) => (y) { y = Identity(x) }"))
    model.run({"x": np.array(["a"], object)})
    with refused(INVALID_ARGUMENT, "strings"):
        take(model, "y")
    assert model.output("y").tolist() == ["a"]
