"""How a run shares memory among its variables, and when it gives that back."""

import numpy as np
import pytest

from binding import Model
from c_api import call
from confined import status
from support import assert_agree, noise, parse


def test_an_activation_writes_over_an_input_that_nothing_else_needs():
    x = noise(1 << 16)
    model = parse("g (float[N] x) => (y) { a = Tanh(x) b = Exp(a) c = Sqrt(b) y = ReduceMax <keepdims = 0> (c) }")
    ours = Model(model, optimize=False, memory_limit=x.nbytes * 3 // 2)
    assert_agree(ours.run({"x": x}), [np.sqrt(np.exp(np.tanh(x))).max()])


def test_an_input_is_not_overwritten_while_a_view_a_sequence_or_the_caller_has_it():
    text = """g (float[N, 4] x) => (y) {
        a = Tanh(x)
        view = Flatten <axis = 1> (a)
        b = Exp(a)
        held = SequenceConstruct(b)
        c = Sigmoid(b)
        joined = ConcatFromSequence <axis = 0> (held)
        y = Concat <axis = 0> (view, joined, c)
    }"""
    ours = Model(parse(text), optimize=False)
    for rows in (3, 3, 50, 2):
        x = noise(rows, 4)
        a = np.tanh(x)
        expected = [np.concatenate([a, np.exp(a), 1 / (1 + np.exp(-np.exp(a)))])]
        assert_agree(ours.run({"x": x}), expected)
        assert_agree(ours.run({}), expected)


def test_slots_that_grow_from_run_to_run_keep_their_variables_apart():
    model = parse("g (float[N] x) => (y) { a = Tanh(x) b = Neg(x) c = Concat <axis = 0> (a, b, a) y = Abs(c) }")
    ours = Model(model, optimize=False)
    for count in (10, 200_000, 900_000, 300_000, 1_500_000, 10):
        x = noise(count)
        assert_agree(ours.run({"x": x}), [np.abs(np.concatenate([np.tanh(x), x, np.tanh(x)]))])


FILL = "a = Expand(one, n) y = ReduceMax <keepdims = 0> (a)"
BRANCH = f"z = If(yes) <then_branch = t () => (y) {{ {FILL} }}, else_branch = e () => (w) {{ w = Neg(one) }}>"
LARGE = 200 << 20


@pytest.fixture(params=[f"(y) {{ {FILL} }}", f"(z) {{ {BRANCH} }}"], ids=["graph", "subgraph"])
def after_a_large_run(request):
    """A model, and a function that tells whether the process still has the memory of that run."""
    model, before = Model(parse(f"g (int64[1] n, bool yes) => {request.param}", one=np.float32(1))), status("VmRSS")
    model.run({"n": [LARGE // 4], "yes": True})
    return model, lambda: status("VmRSS") - before > LARGE // 2


def test_an_arena_shrinks_once_runs_stay_small(after_a_large_run):
    model, is_kept = after_a_large_run
    for length in (*[5] * 7, LARGE // 4, *[5] * 7):
        model.run({"n": [length]})
        assert is_kept()
    model.run({})
    assert not is_kept() and model.run({}) == [1]


def test_a_reset_gives_the_memory_back_and_a_clear_keeps_it(after_a_large_run):
    model, is_kept = after_a_large_run
    call("model_clear", model.session._handle)
    assert is_kept()
    model.session.reset()
    assert not is_kept() and model.run({"n": [5], "yes": True}) == [1]
