"""Operators as callbacks of the C API."""

import ctypes as c
import gc

import numpy as np
import pytest
from onnx import TensorProto

from binding import (
    ALREADY_EXISTS,
    DEADLINE_EXCEEDED,
    INVALID_ARGUMENT,
    NOT_FOUND,
    OUT_OF_RANGE,
    RESOURCE_EXHAUSTED,
    UNIMPLEMENTED,
    CameoError,
    cameo_onnx,
)
from c_api import RawModel, call, dims_arguments, function, get, get_list, make, to_array, to_tensor
from support import assert_agree, noise, parse, refused

make_error = function("make_error")
Callback, Release = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_void_p, c.c_void_p), c.CFUNCTYPE(None, c.c_void_p)
FIRST, SECOND = c.c_size_t(0), c.c_size_t(1)
# The library may call a callback for as long as any handle lives.
CALLBACKS = []


def wrap(body):
    def callback(_context, node, other):
        try:
            return body(node, other)
        except CameoError as error:
            return make_error(error.code, str(error).encode())

    CALLBACKS.append(Callback(callback))
    return CALLBACKS[-1]


def lent(name, *arguments):
    return get(c.c_void_p, name, *arguments)


def like_input(node, inference):
    call("inference_set_like", inference, FIRST, lent("node_get_input_port", node, FIRST))


def give(run, value):
    call("call_set_output", run, FIRST, to_tensor(value))


def double(_node, run):
    give(run, 2 * to_array(lent("call_get_input", run, FIRST)))


def allocate(run, *dims):
    call("call_allocate_output", run, FIRST, *dims_arguments(dims), c.byref(c.c_void_p()), c.byref(c.c_size_t()))


def with_operator(infer=like_input, run=double, name=("mine", "Op"), release=None):
    profiles = make("profile_table_builder", "make_profile_table_builder")
    call("profile_table_builder_add_operator", profiles, *name, wrap(infer), wrap(run), release, c.c_void_p(7))
    return profiles


SIMPLE = parse("g (float[2, N] x) => (y) { y = mine.Op(x) }")


def test_a_node_is_described_to_its_operator():
    seen = {}

    def infer(node, inference):
        seen["counts"] = [get(c.c_int64, f"node_get_{what}", node) for what in ("opset", "input_count", "output_count")]
        seen["dims"] = get_list(c.c_int64, "port_get_dims", lent("node_get_input_port", node, FIRST))
        seen["absent"] = [
            lent("node_get_input_port", node, SECOND),
            lent("node_get_constant_input", node, FIRST),
            lent("node_get_attribute", node, "other"),
        ]
        seen["values"] = [to_array(lent("node_get_attribute", node, name)) for name in "abc"]
        seen["values"].append(to_array(lent("node_get_constant_input", node, c.c_size_t(2))))
        like_input(node, inference)

    text = 'g (float[2, N] x) => (y) { t = mine.Op<a = 1.5, b = [1, 2], c = "z">(x, "", k) y = Transpose(t) }'
    model = RawModel(parse(text, opsets={"mine": 4}, k=np.int64([5])), with_operator(infer))
    assert_agree(seen.pop("values"), [np.float32(1.5), np.int64([1, 2]), np.array("z", object), np.int64([5])])
    assert seen == {"counts": [4, 3, 1], "dims": [2, -1], "absent": [None] * 3}
    assert model.inferred_dims("y") == [-1, 2]
    for x in (noise(2, 3), noise(2, 0)):
        assert_agree(model.run({"x": x}), [2 * x.T])


def test_it_replaces_a_standard_operator_and_is_neither_folded_nor_merged():
    count = iter(range(100))
    model = RawModel(
        parse(
            """g (int64 n) => (y) { y = Loop(n, "") <body = l (int64 i, bool go) => (go, r) {
                a = Relu(k) b = Relu(k) r = Add(a, b)
            }> }""",
            k=np.float32(1),
        ),
        with_operator(run=lambda _, run: give(run, np.float32(next(count))), name=("ai.onnx", "Relu")),
    )
    assert_agree(model.run({"n": 3}), [np.float32([1, 5, 9])])


def test_it_may_give_strings_of_any_rank():
    words = np.array([["a", "bc"]], object)
    operator = with_operator(
        lambda _, inference: call("inference_set_dtype", inference, FIRST, TensorProto.STRING),
        lambda _, run: give(run, words),
    )
    model = RawModel(SIMPLE, operator)
    assert model.inferred_dims("y") is None
    assert_agree(model.run({"x": noise(2, 1)}), [words])


def infer_huge(node, inference):
    like_input(node, inference)
    call("inference_set_dims", inference, FIRST, *dims_arguments([2**62, 2**62]))


@pytest.mark.parametrize(
    ("callbacks", "code", "message"),
    [
        ({"infer": lambda *_: make_error(UNIMPLEMENTED, b"no")}, UNIMPLEMENTED, r'"y" \(Op\): no'),
        ({"infer": lambda *_: None}, INVALID_ARGUMENT, "gave output 0 no tensor type"),
        ({"infer": lambda _, to: call("inference_set_dtype", to, SECOND, 1)}, OUT_OF_RANGE, "no output 1"),
        ({"infer": infer_huge}, RESOURCE_EXHAUSTED, "large|limit|many"),
        ({"run": lambda *_: make_error(NOT_FOUND, b"lost \xff")}, NOT_FOUND, "lost"),
        ({"run": lambda *_: make_error(13, b"mine")}, INVALID_ARGUMENT, "mine"),
        ({"run": lambda *_: make_error(3, None)}, INVALID_ARGUMENT, "NULL"),
        ({"run": lambda *_: None}, INVALID_ARGUMENT, "did not give output 0"),
        ({"run": lambda _, run: give(run, noise(3, 3))}, INVALID_ARGUMENT, r"inferred as float32\[2, \?\]"),
        ({"run": lambda _, run: give(run, np.ones((2, 3)))}, INVALID_ARGUMENT, "is float64"),
        ({"run": lambda _, run: allocate(run, 2, 1) or allocate(run, 2, 1)}, ALREADY_EXISTS, "already given"),
        ({"run": lambda _, run: allocate(run, 2, 2**30)}, RESOURCE_EXHAUSTED, "memory limit"),
        ({"run": lambda _, run: lent("call_get_input", run, SECOND)}, OUT_OF_RANGE, "no input 1"),
    ],
)
def test_a_failing_or_mistaken_callback_gives_an_error(callbacks, code, message):
    with refused(code, message):
        RawModel(SIMPLE, with_operator(**callbacks), memory_limit="1M").run({"x": noise(2, 3)})


def test_what_it_cannot_take_is_refused():
    with refused(UNIMPLEMENTED, "take only tensors"):
        RawModel(parse("g (seq(float) x) => (y) { y = mine.Op(x) }"), with_operator())
    with refused(UNIMPLEMENTED, "is a graph"):
        RawModel(parse("g (float x) => (y) { y = mine.Op<body = b () => (x) { }>(x) }"), with_operator())
    with refused(UNIMPLEMENTED, 'only the backend "cpu"'):
        RawModel(SIMPLE, with_operator(), backend="tract")


def test_a_long_callback_sees_the_timeout():
    def wait(_node, run):
        while True:
            call("call_check_interruption", run)

    with refused(DEADLINE_EXCEEDED, "timeout"):
        RawModel(SIMPLE, with_operator(run=wait)).run({"x": noise(2, 1)}, cameo_onnx.RunOptions(0.02))


def test_the_context_is_released_once_after_its_last_user_and_not_on_failure():
    released = []
    CALLBACKS.append(release := Release(released.append))
    profiles = with_operator(release=release)
    with refused(ALREADY_EXISTS, "already added"):
        call("profile_table_builder_add_operator", profiles, "mine", "Op", wrap(print), wrap(print), release, None)
    with refused(INVALID_ARGUMENT, "NULL"):
        call("profile_table_builder_add_operator", profiles, "mine", "Other", None, wrap(print), release, None)
    clone = make("model", "model_clone", RawModel(SIMPLE, profiles).handle)
    del profiles
    gc.collect()  # The tracebacks above hold the builder in a cycle.
    assert released == []
    del clone
    assert released == [7]
