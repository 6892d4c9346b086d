"""Sequences, maps and optionals as inputs and outputs."""

import ctypes as c

import numpy as np
import pytest
from onnx import TensorProto

from binding import (
    INVALID_ARGUMENT,
    MAP,
    OUT_OF_RANGE,
    Handle,
    Model,
    call,
    get,
    handles_arguments,
    ports,
    to_tensor,
)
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
    for port in (ports("model", "input", model.handle)["x"], ports("model", "output", model.handle)["y"]):
        types = [get(c.c_int32, f"port_get_{what}", port) for what in ("kind", "key_dtype", "dtype")]
        assert types == [MAP, TensorProto.STRING, TensorProto.DOUBLE]
        assert get(c.c_bool, "port_is_optional", port)


def test_a_value_of_another_kind_is_refused():
    model = identity("seq(float)")
    for value, described in [(noise(2), "float32"), (None, "an empty optional")]:
        with refused(INVALID_ARGUMENT, f"is sequence of float32, but was given {described}"):
            model.set_input("x", value)
    with refused(INVALID_ARGUMENT, "cannot hold int64"):
        model.set_input("x", [noise(2), np.int64([1])])
    model.run({"x": []})
    with refused(INVALID_ARGUMENT, "expected a tensor, found sequence"):
        Handle("tensor", "model_get_output", model.handle, "y")


def test_bad_arguments_are_refused():
    floats, ints = to_tensor(noise(2)), to_tensor(np.int64([1, 2, 3]))
    with refused(INVALID_ARGUMENT, "keys are integers or strings"):
        Handle("value", "make_map_value", floats, floats)
    with refused(INVALID_ARGUMENT, "two lists of one length"):
        Handle("value", "make_map_value", ints, floats)
    with refused(INVALID_ARGUMENT, "NULL"):
        Handle("value", "make_sequence_value", TensorProto.FLOAT, (c.c_void_p * 1)(), c.c_size_t(1))
    sequence = Handle("value", "make_sequence_value", TensorProto.FLOAT, *handles_arguments([floats]))
    with refused(OUT_OF_RANGE, "no item 1"):
        Handle("value", "value_get_item", sequence, c.c_size_t(1))
    with refused(INVALID_ARGUMENT, "expected a map"):
        call("value_get_map", sequence, Handle("tensor").out, Handle("tensor").out)
    with refused(INVALID_ARGUMENT, "expected maps"):
        get(c.c_int32, "value_get_key_dtype", sequence)
