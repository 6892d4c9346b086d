"""Sequences, maps and optionals as inputs and outputs."""

import ctypes as c

import numpy as np
import pytest
from onnx import TensorProto

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, Model
from c_api import call, counted, get, make, to_tensor
from support import assert_agree, noise, parse, refused


def identity(declared):
    return Model(parse(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}"))


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("seq(float)", [noise(2, 3), noise(), noise(0)]),
        ("seq(string)", []),
        ("map(string, float)", {"b": 1.5, "a": 2.0}),
        ("map(int64, double)", {}),
        ("seq(map(int64, float))", [{1: 0.5}, {}]),
        ("optional(float[2])", None),
        ("optional(float[2])", noise(2)),
        ("optional(seq(float))", [noise(1)]),
    ],
)
def test_a_value_comes_back_as_it_went_in(declared, value):
    assert_agree(identity(declared).run({"x": value}), [value])


def test_a_port_tells_its_kind():
    model = identity("optional(map(string, double))")
    for port in (*model.model.inputs, *model.outputs):
        assert (port.kind, port.key_dtype, port.dtype, port.optional) == ("map", "string", "float64", True)


def test_a_value_of_another_kind_is_refused():
    model = identity("seq(float)")
    for value, described in [(noise(2), "float32"), (None, "an empty optional")]:
        with refused(INVALID_ARGUMENT, f"is sequence of float32, but was given {described}"):
            model.session.set_inputs({"x": value})
    with refused(INVALID_ARGUMENT, "cannot hold int64"):
        model.session.set_inputs({"x": [noise(2), np.int64([1])]})
    model.run({"x": []})
    with refused(INVALID_ARGUMENT, "expected a tensor, found sequence"):
        make("tensor", "model_get_output", model.session._handle, "y")


def test_bad_arguments_are_refused():
    floats, ints = to_tensor(noise(2)), to_tensor(np.int64([1, 2, 3]))
    with refused(INVALID_ARGUMENT, "keys are integers or strings"):
        make("value", "make_map_value", floats, floats)
    with refused(INVALID_ARGUMENT, "two lists of one length"):
        make("value", "make_map_value", ints, floats)
    with refused(INVALID_ARGUMENT, "NULL"):
        make("value", "make_sequence_value", TensorProto.FLOAT, (c.c_void_p * 1)(), c.c_size_t(1))
    sequence = make("value", "make_sequence_value", TensorProto.FLOAT, *counted(c.c_void_p, [floats.address]))
    with refused(OUT_OF_RANGE, "no item 1"):
        make("value", "value_get_item", sequence, c.c_size_t(1))
    with refused(INVALID_ARGUMENT, "expected a map"):
        call("value_get_map", sequence, c.byref(c.c_void_p()), c.byref(c.c_void_p()))
    with refused(INVALID_ARGUMENT, "expected maps"):
        get(c.c_int32, "value_get_key_dtype", sequence)
