"""Runs: plain, bound, cancelled, in the background, and from many threads."""

import ctypes as c
import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ort_client import FAIL, FLOAT, INVALID_ARGUMENT, fails
from support import assert_agree, noise, parse, run_peer

TWO = parse("g (float[N] x) => (float[N] y, float[N] z) { y = Neg(x) z = Add(x, x) }")
X = np.float32([1, 2])
CALLBACK = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(c.c_void_p), c.c_size_t, c.c_void_p)


def test_outputs_come_as_asked_for_and_outlive_the_session(ort):
    session = ort.session(TWO)
    outputs = ort.run(session, "z y", x=X) + ort.run(session, "y", x=3 * X) + ort.run(session, "y", x=X[:0])
    ort.ReleaseSession(session)
    assert_agree(outputs, [2 * X, -X, -3 * X, X[:0]])


def test_an_output_may_be_asked_for_twice(ours):
    arguments = list(ours.arguments({"x": ours.value(X)}, {"y": None, "z": None}))
    arguments[3][1] = b"y"
    ours.Run(ours.session(TWO), None, *arguments)
    assert_agree([*map(ours.content, arguments[-1])], [-X, -X])


def test_a_wrong_call_fails_and_the_session_recovers(ort):
    session, x = ort.session(TWO), ort.value(X)
    for inputs, outputs in [
        ({"w": x}, {"y": None}),
        ({"x": x}, {"w": None}),
        ({"x": x}, {}),
        ({"x": ort.value(np.int64([1]))}, {"y": None}),
        ({"x": ort.value(X[None])}, {"y": None}),
        ({"x": ort.value([X])}, {"y": None}),
        ({"x": x}, {"y": ort.value(np.int64([0, 0]))}),
    ]:
        with fails(INVALID_ARGUMENT):
            ort.run_values(session, inputs, outputs)
    for inputs, outputs in ({"x": x}, {"y": ort.value(np.zeros(3, np.float32))}), ({}, {"y": None}):
        with fails():
            ort.run_values(session, inputs, outputs)
    assert_agree(ort.run(session, x=X), [-X])


@pytest.mark.parametrize("offset", [0, 1])
def test_the_callers_tensors_are_read_and_written_in_each_run(ort, offset):
    x, y = (np.frombuffer(bytearray(9), np.float32, 2, offset) for _ in "xy")
    session, inputs, outputs = ort.session(TWO), {"x": ort.value(x)}, {"y": ort.value(y)}
    for scale in 1, 2:
        x[:] = scale * X
        assert ort.run_values(session, inputs, outputs) == [outputs["y"]] and y.tolist() == [-scale, -2 * scale]


def test_one_tensor_is_an_input_and_an_output(ort):
    state, session = X.copy(), ort.session(TWO)
    value = ort.value(state)
    for _ in range(3):
        ort.run_values(session, {"x": value}, {"z": value})
    assert_agree(state, 8 * X)


def test_strings_are_written_to_a_given_tensor(ort):
    session = ort.session(parse("g (string[N] x) => (string[N] y) { y = StringConcat(x, x) }"))
    x, y = (ort.value(np.array([word])) for word in ("ab", ""))
    ort.run_values(session, {"x": x}, {"y": y})
    assert ort.content(y).tolist() == ["abab"]


def test_writing_to_an_output_changes_nothing_else(ours):
    session = ours.session(parse("g (float[2] x) => (a, b, y) { a = Identity(w) b = Neg(x) y = Identity(b) }", w=X))
    for _ in range(2):
        for output, expected in zip(ours.run(session, "a b y", x=X), [X, -X, -X], strict=True):
            assert_agree(output, expected)
            output[:] = 0


def test_an_initializer_is_overridden_for_one_run(ort):
    session = ort.session(parse("g (float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }", w=X))
    assert list(ort.ports(session, "Input")) == ["x"]
    assert ort.ports(session, "OverridableInitializer") == {"w": (FLOAT, [2])}
    for scale in 3, 4:
        assert_agree(ort.run(session, x=X, w=scale * X) + ort.run(session, x=X), [scale * X * X, X * X])
    with fails(INVALID_ARGUMENT):
        ort.run(session, x=X, w=X[:1])


def test_an_input_that_is_declared_a_scalar_takes_any_dims(ort):
    session = ort.session(parse("g (float x) => (float y) { y = Neg(x) }"))
    for x in np.array(1, np.float32), X[:1], X:
        assert_agree(ort.run(session, x=x), [-x])


def test_an_optional_input_may_be_left_out(ort):
    ports = "(optional(float[2]) x) => (bool y, optional(float[2]) z)"
    session = ort.session(parse(f"g {ports} {{ y = OptionalHasElement(x) z = Identity(x) }}"))
    assert_agree(ort.run(session, "y z", x=X), [np.array(True), X])
    assert_agree(ort.run(session, "y z"), [np.array(False), None])


def test_many_threads_run_one_session(ort):
    session = ort.session(TWO)
    inputs = [np.full(1000 * size, size, np.float32) for size in range(1, 100)]
    with ThreadPoolExecutor(8) as pool:
        assert_agree(list(pool.map(lambda x: ort.run(session, x=x)[0], inputs)), [-x for x in inputs])


def test_terminating_holds_until_it_is_unset(ort):
    session, options = ort.session(TWO), ort.CreateRunOptions()
    ort.RunOptionsSetTerminate(options)
    for _ in range(2):
        with fails(FAIL, "Exiting due to terminate flag being set to true"):
            ort.run(session, options=options, x=X)
    ort.RunOptionsUnsetTerminate(options)
    assert_agree(ort.run(session, options=options, x=X), [-X])


def start(ort, model, inputs, run_options=None):
    """Starts a run in the background, and gives a function that waits for its output."""
    options, ends = ort.CreateSessionOptions(), queue.Queue()
    ort.SetIntraOpNumThreads(options, 2)
    callback = CALLBACK(lambda context, outputs, count, status: ends.put((context, outputs[:count], status)))
    arguments = ort.arguments({name: ort.value(content) for name, content in inputs.items()}, {"y": None})
    ort.kept += [callback, arguments]
    ort.RunAsync(ort.session(model, options), run_options, *arguments, callback, 7)

    def wait():
        context, outputs, status = ends.get(timeout=120)
        assert context == 7 and len(outputs) == (0 if status else 1)
        ort.check(status)
        return ort.content(outputs[0])

    return wait


def test_a_run_in_the_background_calls_back(ort):
    assert_agree(start(ort, TWO, {"x": X})(), -X)
    with fails(INVALID_ARGUMENT):
        start(ort, TWO, {"w": X})()


def test_an_endless_run_is_terminated(ort):
    body = "b (int64 i, bool c, float[2] v) => (bool d, float[2] w) { d = Identity(c) w = Neg(v) }"
    model = parse(f'g (bool on, float[2] x) => (float[2] y) {{ y = Loop<body = {body}>("", on, x) }}')
    options = ort.CreateRunOptions()
    wait = start(ort, model, {"on": np.array(True), "x": X}, options)
    ort.RunOptionsUnsetTerminate(options)
    ort.RunOptionsSetTerminate(options)
    with fails(FAIL, "terminate flag"):
        wait()


def test_a_callback_may_release_the_session(ours):
    session, ends = ours.session(TWO), queue.Queue()
    callback = CALLBACK(lambda _, outputs, *__: (ours.ReleaseSession(session), ends.put(outputs[0])))
    arguments = ours.arguments({"x": ours.value(X)}, {"y": None})
    ours.kept += [callback, arguments]
    ours.RunAsync(session, None, *arguments, callback, None)
    assert_agree(ours.content(ends.get(timeout=120)), -X)


def bound_outputs(ort, binding):
    values, count = ort.GetBoundOutputValues(binding, ort.allocator)
    return [*map(ort.content, (c.c_void_p * count).from_address(values))]


def test_a_binding_keeps_its_inputs_and_outputs(ort):
    session, x, y = ort.session(TWO), X.copy(), np.zeros(2, np.float32)
    binding, value = ort.CreateIoBinding(session), ort.value(x)
    ort.BindInput(binding, "x", value)
    ort.ReleaseValue(value)
    ort.BindOutputToDevice(binding, "z", ort.cpu)
    ort.BindOutput(binding, "y", ort.value(y))
    joined, lengths, count = ort.GetBoundOutputNames(binding, ort.allocator)
    assert (c.string_at(joined, 2), (c.c_size_t * count).from_address(lengths)[:]) == (b"zy", [1, 1])
    ort.RunWithBinding(session, None, binding)
    fetched_once = bound_outputs(ort, binding)
    x *= 5
    ort.RunWithBinding(session, None, binding)
    assert_agree([*fetched_once, y], [10 * X, -5 * X, -5 * X])
    with fails():
        ort.BindInput(binding, "w", ort.value(x))
    ort.ClearBoundInputs(binding)
    with fails():
        ort.RunWithBinding(session, None, binding)


def test_a_binding_follows_changing_dims(ours):
    session = ours.session(TWO)
    binding = ours.CreateIoBinding(session)
    ours.BindOutputToDevice(binding, "y", ours.cpu)
    for x in X, X[:1], X:
        ours.BindInput(binding, "x", ours.value(x))
        ours.RunWithBinding(session, None, binding)
        assert_agree(bound_outputs(ours, binding), [-x])


def test_outputs_that_are_fed_back_advance_once_in_each_run(ours):
    text = """g (float[1] count, float[N] past) => (float[1] next, float[M] present) {
        next = Add(count, one) present = Concat <axis = 0> (past, count)
    }"""
    session = ours.session(parse(text, one=np.float32([1])))
    binding, values = ours.CreateIoBinding(session), [ours.value(np.float32([0])), ours.value(np.float32([]))]
    for name in "next", "present":
        ours.BindOutputToDevice(binding, name, ours.cpu)
    for _ in range(4):
        for name, value in zip(["count", "past"], values, strict=True):
            ours.BindInput(binding, name, value)
        ours.RunWithBinding(session, None, binding)
        values = (c.c_void_p * 2).from_address(ours.GetBoundOutputValues(binding, ours.allocator)[0])[:]
    assert_agree([*map(ours.content, values)], [np.float32([4]), np.float32([0, 1, 2, 3])])


def test_a_bound_output_has_no_value_before_a_run(ort):
    binding = ort.CreateIoBinding(ort.session(parse("g (float x) => (float y) { y = Neg(x) }")))
    ort.BindOutputToDevice(binding, "y", ort.cpu)
    values, count = ort.GetBoundOutputValues(binding, ort.allocator)
    assert count == 1 and not ort.HasValue(c.c_void_p.from_address(values))


def test_caches_that_are_both_past_and_present_are_updated_in_place(ort):
    text = """g (float[1, T, 32] q, float[1, 2, P, 16] k, float[1, 2, P, 16] v, int32[1] last, int32 total)
        => (float[1, T, 32] y, float[1, 2, Q, 16] k2, float[1, 2, Q, 16] v2) {
        y, k2, v2 = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 2>
            (q, q, q, k, v, last, total) }"""
    model, tokens = parse(text), noise(1, 5, 32)
    session, empty = ort.session(model), np.zeros((1, 2, 0, 16), np.float32)
    expected = run_peer(
        model, {"q": tokens, "k": empty, "v": empty, "last": np.int32([4]), "total": np.array(5, np.int32)}
    )
    caches, binding = [ort.value(np.full((1, 2, 8, 16), 7, np.float32)) for _ in "kv"], ort.CreateIoBinding(session)
    for name, cache in zip("kv", caches, strict=True):
        ort.BindInput(binding, name, cache)
        ort.BindOutput(binding, f"{name}2", cache)
    for start, end in (0, 3), (3, 4), (4, 5):
        for name, array in (
            ("q", tokens[:, start:end]),
            ("last", np.int32([end - 1])),
            ("total", np.array(end, np.int32)),
        ):
            ort.BindInput(binding, name, ort.value(array.copy()))
        ort.BindOutputToDevice(binding, "y", ort.cpu)
        ort.RunWithBinding(session, None, binding)
        keys, _, y = bound_outputs(ort, binding)
        assert_agree([y, keys[:, :, :end]], [expected[0][:, start:end], expected[1][:, :, :end]])
        # A copy would have zeros there.
        assert (keys[:, :, end:] == 7).all()
