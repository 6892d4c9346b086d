"""Outputs that feed the inputs of the next run."""

import ctypes as c

import numpy as np
import pytest

from binding import ALREADY_EXISTS, FAILED_PRECONDITION, INVALID_ARGUMENT, NOT_FOUND, OUT_OF_RANGE, Model
from c_api import RawModel, call, make
from support import assert_agree, noise, parse, refused

# The Gather comes last, so that a bad index fails a run whose Concat has already been done.
CACHE = parse("""g (float[B, T, 2] past, float[B, N, 2] new, int64 at) => (present, picked) {
    present = Concat<axis = 1>(past, new)
    picked = Gather<axis = 1>(present, at)
}""")
HEADS = parse("""g (float[B, 3, T, 2] past, float[B, 3, N, 2] new, int64 at) => (present, picked) {
    present = Concat<axis = 2>(past, new)
    picked = Gather<axis = 2>(present, at)
}""")
COUNTER = parse("g (float[2] h, float[N] x, int64 unused) => (h2, z) { h2 = Add(h, x) z = Concat<axis = 0>(h, x) }")


def cache(*stack, **options):
    return Model([CACHE, HEADS][len(stack) - 1], states=[("past", "present", noise(*stack, 0, 2))], **options)


def state(model, name="past"):
    return model.session.state(name)


def truncate(model, name, axis, length):
    model.session.truncate_state(axis, length, name)


def address(array):
    return array.ctypes.data


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("stack", [(1,), (3,), (1, 3), (2, 3)])
def test_any_mix_of_calls_leaves_the_state_right_and_held_tensors_unchanged(stack, optimize):
    random, first = np.random.default_rng(stack), cache(*stack, optimize=optimize)
    models, expected, held = [first, first.clone()], [noise(*stack, 0, 2)] * 2, []
    for step in range(600):
        which, action = random.integers(2), random.integers(20)
        model, new = models[which], noise(*stack, random.integers(1, 3), 2, seed=step)
        if action == 0:
            [model.session.reset, model.session.reset_state][step % 2]()
            expected[which] = noise(*stack, 0, 2)
        elif action < 3:
            length = random.integers(expected[which].shape[-2] + 1)
            truncate(model, [None, "past"][step % 2], -2, length)
            expected[which] = expected[which][..., :length, :]
        elif action < 5:
            with refused(OUT_OF_RANGE, "Gather"):
                model.run({"new": new, "at": 10**6})
        elif action < 7 and held:
            tensor, expected[which] = held[random.integers(len(held))]
            model.session.set_inputs({"past": tensor})
        else:
            expected[which] = np.concatenate([expected[which], new], -2)
            assert_agree(model.run({"new": new, "at": -1}), [expected[which], new[..., -1, :]])
            if action < 10:
                held = [*held[-3:], (model.session.output("present"), expected[which])]
        assert_agree([state(model) for model in models], expected)
        assert_agree([tensor for tensor, _ in held], [value for _, value in held])


def test_a_cache_grows_in_place_even_after_truncating():
    model, feeds, moves = cache(1), {"new": noise(1, 2, 2), "at": 0}, 0
    for _ in range(200):
        before = address(state(model))
        model.run(feeds)
        truncate(model, "past", 1, state(model).shape[1] - 1)
        moves += address(state(model)) != before
    assert moves < 15


def test_a_recurrent_state_starts_as_zeros_and_is_not_copied():
    model, x = Model(COUNTER, states=[("h", "h2", None)]), noise(2)
    for count in (1, 2, 3):
        assert_agree(model.run({"x": x})[0], count * x)
    assert address(state(model, "h")) == address(model.session.output("h2"))
    assert_agree(model.clone().run({"x": x})[0], x)


def test_a_cache_of_heads_is_never_held_twice():
    # Copying it in each run would need twice its 3 MB.
    past, new = noise(1, 3, 2**17, 2), noise(1, 3, 1, 2)
    text = "g (float[1, 3, T, 2] past, float[1, 3, 1, 2] new) => (present) { present = Concat<axis = 2>(past, new) }"
    model = Model(parse(text), states=[("past", "present", past)], memory_limit="5M")
    for _ in range(3):
        model.session.run({"new": new})
    assert_agree(state(model), np.concatenate([past, new, new, new], 2))


def test_a_cache_of_heads_keeps_its_order_in_views_and_errors():
    model, new, bound = cache(1, 3), noise(1, 3, 4, 2), np.zeros([1, 3, 4, 2], np.float32)
    model.session.bind_output("present", bound)
    assert_agree([model.run({"new": new, "at": 0})[0], bound, state(model)], [new] * 3)
    with refused(OUT_OF_RANGE, r"\[1, 3, 4, 2\], and has no 5 entries along axis 2"):
        truncate(model, "past", 2, 5)
    with refused(INVALID_ARGUMENT, r"was given float32\[1, 2, 4, 2\]"):
        truncate(model, "past", 1, 2)


def test_a_state_is_never_the_memory_of_the_caller():
    model, start, bound = Model(COUNTER, states=[("h", "h2", None)]), np.float32([1, 2]), np.float32([0, 0])
    model.session.set_inputs({"h": start})
    model.session.bind_output("h2", bound)
    for count in (1, 2):
        start[:] = bound[:] = 99
        model.run({"x": np.float32([1, 1])})
        assert_agree(bound, np.float32([1, 2]) + count)


def test_an_output_that_does_not_fit_fails_the_run_and_changes_no_state():
    text = "g (float[1] a, float[2] b, float[N] x) => (a2, b2) { a2 = Exp(a) b2 = Concat<axis = 0>(b, x) }"
    model = Model(parse(text), states=[("a", "a2", None), ("b", "b2", None)])
    with refused(INVALID_ARGUMENT, r'the state "b" is float32\[2\], but was given float32\[3\]'):
        model.run({"x": noise(1)})
    assert_agree(state(model, "a"), np.float32([0]))


@pytest.mark.parametrize(
    ("states", "code", "message"),
    [
        ([("nothing", "h2", None)], NOT_FOUND, "nothing"),
        ([("unused", "h2", None)], NOT_FOUND, "no needed input"),
        ([("h", "nothing", None)], NOT_FOUND, "nothing"),
        ([("h", "h2", None), ("h", "z", None)], ALREADY_EXISTS, "already a state"),
        ([("x", "z", None)], INVALID_ARGUMENT, "needs an initial value"),
        ([("h", "h2", noise(3))], INVALID_ARGUMENT, r"was given float32\[3\]"),
        ([("h", "h2", np.int64([1, 2]))], INVALID_ARGUMENT, "was given int64"),
    ],
)
def test_a_bad_state_is_refused(states, code, message):
    with refused(code, message):
        Model(COUNTER, states=states)


def test_an_output_of_another_type_or_rank_is_refused():
    model = parse("g (float[2] h) => (size, sum) { size = Shape(h) sum = ReduceSum<keepdims = 0>(h) }")
    for output in ("size", "sum"):
        with refused(INVALID_ARGUMENT, "cannot feed"):
            Model(model, states=[("h", output, None)])


def test_a_state_and_a_buffer_exclude_each_other():
    table, memory = RawModel(COUNTER).table, (c.c_float * 2)()
    steps = [("attach_external_buffer", "h", memory, c.c_size_t(8)), ("add_state", "h", "h2", None)]
    for (first, second), code in [(steps, FAILED_PRECONDITION), (steps[::-1], ALREADY_EXISTS)]:
        builder = make("model_builder", "make_model_builder", table)
        call(f"model_builder_{first[0]}", builder, *first[1:])
        with refused(code, "buffer"):
            call(f"model_builder_{second[0]}", builder, *second[1:])


def test_a_bad_truncation_changes_no_state():
    model = Model(COUNTER, states=[("x", "z", noise(2)), ("h", "h2", None)])
    for arguments, code, message in [
        (("z", 0, 0), NOT_FOUND, 'no state "z"'),
        (("x", 0, 3), OUT_OF_RANGE, "no 3 entries"),
        (("x", 1, 0), INVALID_ARGUMENT, "axis 1"),
        ((None, 0, 1), INVALID_ARGUMENT, r'"h" is float32\[2\]'),
    ]:
        with refused(code, message):
            truncate(model, *arguments)
    assert_agree(state(model, "x"), noise(2))


def test_a_cache_that_cannot_grow_in_place_takes_turns_in_few_buffers():
    heads = parse("g (float[3, T, 2] past, float[3, 1, 2] new) => (present) { present = Concat<axis = 1>(past, new) }")
    model, addresses = Model(heads, states=[("past", "present", noise(3, 0, 2))]), []
    for _ in range(300):
        model.run({"new": noise(3, 1, 2)})
        addresses.append(address(state(model)))
    assert sum(before != after for before, after in zip(addresses[100:], addresses[102:], strict=False)) < 15
