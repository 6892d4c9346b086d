"""If, Loop, Scan, SequenceMap and the model's own functions."""

import threading

import numpy as np
import pytest

from binding import CANCELLED, DEADLINE_EXCEEDED, INVALID_ARGUMENT, OUT_OF_RANGE, RESOURCE_EXHAUSTED, Model, cameo_onnx
from support import assert_agree, noise, parse, refused, run, run_peer

ONE, YES, NO = np.int64(1), np.bool_(True), np.bool_(False)


def expect_as_peer(model, *runs):
    """One model of ours takes all the runs, so that none may leave anything behind for the next."""
    for ours in (Model(model), Model(model, optimize=False)):
        for feeds in runs:
            feeds = {
                name: value if isinstance(value, list | None) else np.asarray(value) for name, value in feeds.items()
            }
            assert_agree(ours.run(feeds), run_peer(model, feeds))


def test_branches_capture_from_any_depth_and_differ_in_rank():
    model = parse(
        """g (bool a, bool[1] b, float[N] x) => (y) {
            d = Add(x, w)
            y = If(a) <then_branch = t () => (r) {
                r = If(b) <then_branch = tt () => (s) { s = Mul(d, w) },
                           else_branch = te () => (s) { s = ReduceSum<keepdims = 0>(x) }>
            }, else_branch = e () => (r) { r = Identity(w) }>
        }""",
        w=noise(1),
    )
    expect_as_peer(model, *({"a": a, "b": [b] * np.ones(1, bool), "x": noise(3)} for a in (YES, NO) for b in (YES, NO)))


def test_a_branch_for_other_shapes_fails_only_when_taken():
    model = Model(
        parse("""g (bool a, float[2, 3] x) => (y) {
            y = If(a) <then_branch = t () => (r) { r = MatMul(x, x) }, else_branch = e () => (r) { r = Neg(x) }>
        }""")
    )
    with refused(INVALID_ARGUMENT, "MatMul"):
        model.run({"a": YES, "x": noise(2, 3)})
    assert_agree(model.run({"a": NO}), [-noise(2, 3)])


def test_carried_values_grow_change_rank_and_swap():
    model = parse(
        """g (int64 n, float[1] x) => (a, b, c, sizes) {
            a, b, c, sizes = Loop(n, "", x, x, x) <body = l (int64 i, bool go, p, q, r) => (go2, p2, q2, r2, size) {
                go2 = Identity(go)
                p2 = Concat<axis = 0>(q, x)
                q2 = Identity(p)
                r2 = Unsqueeze(r, zero)
                size = Size(p2)
            }>
        }""",
        zero=np.int64([0]),
    )
    ours, x = Model(model), noise(1)
    assert_agree(
        ours.run({"n": np.int64(3), "x": x}), [x.repeat(3), x.repeat(2), x[None, None, None], np.int64([2, 2, 3])]
    )
    for count in (0, -5):
        assert_agree(ours.run({"n": np.int64(count)}), [x, x, x, np.int64([])])


@pytest.mark.parametrize("controls", ["n, go", 'n, ""', '"", go'])
@pytest.mark.parametrize("dims", ["", "[1]"])
def test_either_control_may_be_left_out_or_be_a_list_of_one(controls, dims):
    model = parse(
        f"""g (int64{dims} n, bool{dims} go, int64{dims} last) => (turns, held) {{
            turns, held = Loop({controls}) <body = l (int64{dims} i, bool{dims} was) => (on, turn, kept) {{
                on = Less(i, last)
                turn = Identity(i)
                kept = Identity(was)
            }}>
        }}"""
    )
    shape = [1] if dims else []
    cases = [(5, True, 2), (2, True, 9), (0, True, 1), (3, False, 1)]
    expect_as_peer(
        model,
        *({name: np.reshape(x, shape) for name, x in zip(("n", "go", "last"), case, strict=True)} for case in cases),
    )


def test_a_fixed_count_gives_fixed_dims():
    model = Model(
        parse(
            """g (float[2] x) => (y) {
                y = Loop(n, "") <body = l (int64 i, bool go) => (on, r) { on = Identity(go) r = Neg(x) }>
            }""",
            n=np.int64(3),
        )
    )
    assert model.inferred_dims("y") == [3, 2]
    assert_agree(model.run({"x": noise(2)}), [np.tile(-noise(2), (3, 1))])


def test_an_inner_loop_counts_by_the_outer_one():
    model = parse("""g (int64 n, float[2] x) => (y) {
        y = Loop(n, "", x) <body = outer (int64 i, bool go, float[2] a) => (on, a2) {
            on = Identity(go)
            a2 = Loop(i, "", a) <body = inner (int64 j, bool go2, float[2] b) => (on2, b2) {
                on2 = Identity(go2)
                k = Mul(i, j)
                f = Cast<to = 1>(k)
                s = Mul(x, f)
                b2 = Add(b, s)
            }>
        }>
    }""")
    expect_as_peer(model, *({"n": n, "x": noise(2)} for n in (4, 0, 1, 6)))


def test_a_sequence_made_in_a_loop_keeps_its_items_and_their_dims():
    model = parse("""g (int64 n, float[2, 3] x) => (y) {
        empty = SequenceEmpty()
        last, all = Loop(n, "", x, empty) <body = l (int64 i, bool go, float[2, 3] a, seq(float) s) => (on, a2, s2) {
            on = Identity(go)
            a2 = Add(a, x)
            s2 = SequenceInsert(s, a2)
        }>
        y = ConcatFromSequence<axis = 1, new_axis = 1>(all)
    }""")
    assert Model(model).inferred_dims("y") == [2, -1, 3]
    # More items than an arena has slots.
    expect_as_peer(model, {"n": 700, "x": noise(2, 3)}, {"n": 1, "x": noise(2, 3)})


def test_an_optional_is_carried_from_empty_to_full():
    model = Model(
        parse("""g (int64 n, float[2] x) => (y) {
            none = Optional<type = float[2]>()
            y = Loop(n, "", none) <body = l (int64 i, bool go, before) => (on, after) {
                on = Identity(go)
                has = OptionalHasElement(before)
                sum = If(has) <then_branch = t () => (r) { v = OptionalGetElement(before) r = Add(v, x) },
                               else_branch = e () => (r) { r = Identity(x) }>
                after = Optional(sum)
            }>
        }""")
    )
    assert_agree(model.run({"n": np.int64(3), "x": noise(2)}), [3 * noise(2)])
    assert model.run({"n": np.int64(0)}) == [None]


def test_scanned_results_must_keep_their_dims():
    model = parse(
        """g (int64 n) => (y) {
            y = Loop(n, "") <body = l (int64 i, bool go) => (on, r) { on = Identity(go) r = Range(zero, i, one) }>
        }""",
        zero=np.int64(0),
        one=ONE,
    )
    with refused(INVALID_ARGUMENT, r"dims \[0\], and then \[1\]"):
        run(model, n=np.int64(2))


ENDLESS = """g (bool go, float[256] x) => (y) {
    y = Loop("", go, x) <body = l (int64 i, bool was, a) => (was, a) { }>
}"""


def test_an_endless_loop_times_out_or_is_cancelled():
    model, options = Model(parse(ENDLESS)), cameo_onnx.RunOptions()
    model.run({"go": NO, "x": noise(256)})
    model.session.set_inputs({"go": YES})
    with refused(DEADLINE_EXCEEDED, "timeout"):
        model.run({}, cameo_onnx.RunOptions(0.02))
    threading.Timer(0.05, options.cancel).start()
    with refused(CANCELLED, "cancelled"):
        model.run({}, options)
    assert_agree(model.run({"go": NO}), [noise(256)])


def test_an_endless_scan_meets_the_memory_limit():
    model = parse("""g (float[256] x) => (y) { y = Loop("", "") <body = l (int64 i, bool go) => (go, x) { }> }""")
    with refused(RESOURCE_EXHAUSTED, "memory limit"):
        Model(model, memory_limit="1M").run({"x": noise(256)})


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Loop(n, n) <body = l (i, go) => (go, x) { }>", "input 1 is int64"),
        ('Loop(n, "", x) <body = l (i, go) => (go, x) { }>', "has 2 inputs, and must have 3"),
        ('Loop(n, "", x) <body = l (i, go, a) => (go, i) { }>', "turns from float32 into int64"),
        ('Loop(n, "") <body = l (i, go) => (i, x) { }>', "condition is int64"),
        ("Scan(x) <num_scan_inputs = 2, body = l (a) => (a) { }>", "scans 2 inputs, and has 1"),
        ("Scan(x) <num_scan_inputs = 1, scan_input_axes = [0, 0], body = l (a) => (a) { }>", "has 2 items, not 1"),
        ("Scan(x) <num_scan_inputs = 1, scan_input_directions = [2], body = l (a) => (a) { }>", r"cannot be \[2\]"),
        ("Scan(x) <num_scan_inputs = 1, scan_output_axes = [1], body = l (a) => (a) { }>", "axis 1 is out of range"),
        ("SequenceMap(x) <body = l (a) => (a) { }>", "expected a sequence"),
    ],
)
def test_a_damaged_loop_is_refused(node, message):
    with refused(INVALID_ARGUMENT, message):
        Model(parse(f"g (int64 n, float[2] x) => (y) {{ y = {node} }}"))


def test_inputs_that_are_walked_together_must_be_of_one_length():
    body = "body = l (p, q) => (r) { r = Add(p, q) }"
    scan = parse(f"g (float[N] a, float[N] b) => (y) {{ y = Scan(a, b) <num_scan_inputs = 2, {body}> }}")
    with refused(INVALID_ARGUMENT, "lengths 2 and 3"):
        run(scan, a=noise(2), b=noise(3))
    mapped = parse(f"g (seq(float) a, seq(float) b) => (y) {{ y = SequenceMap(a, b) <{body}> }}")
    with refused(INVALID_ARGUMENT, "lengths 0 and 1"):
        run(mapped, a=[], b=[noise(3)])


def test_a_length_past_the_end_of_a_batched_scan_is_refused():
    text = "g (int64[1] n, float[1, 2] x) => (y) { y = Scan(n, x) <num_scan_inputs = 1, body = l (a) => (a) { }> }"
    with refused(OUT_OF_RANGE, "index 2"):
        run(parse(text, opset=8), n=np.int64([3]), x=noise(1, 2))


def test_functions_pass_attributes_and_absent_inputs_down_into_subgraphs():
    model = parse(
        """g (float[4] x, bool go) => (a, b) {
            a = local.Outer<slope = 0.5>(x, go)
            b = local.Outer(a, go, top)
        }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Outer <slope: float = 0.25> (x, go, most) => (y) {
            y = If(go) <then_branch = t () => (r) { r = local.Inner<alpha: float = @slope>(x, most) },
                        else_branch = e () => (r) { r = local.Inner(x) }>
        }
        <domain: "local", opset_import: ["": 21]>
        Inner <alpha> (x, most) => (y) {
            leaky = LeakyRelu<alpha: float = @alpha>(x)
            y = Clip(leaky, "", most)
        }""",
        opsets={"local": 1},
        top=np.float32(1),
    )
    x = np.float32([-8, -4, 0.5, 3])
    assert_agree(run(model, x=x, go=YES), [np.float32([-4, -2, 0.5, 3]), np.float32([-1, -0.5, 0.5, 1])])
    assert_agree(run(model, x=x, go=NO), [np.float32([-0.08, -0.04, 0.5, 3]), np.float32([-8e-4, -4e-4, 0.5, 3])])


def test_a_scan_of_nothing_gives_its_first_state():
    text = """g (float[2] s, float[0, 2] x) => (last, y) {
        last, y = Scan(s, x) <num_scan_inputs = 1, scan_output_axes = [1], body = l (a, b) => (c, b) { c = Add(a, b) }>
    }"""
    assert_agree(run(parse(text), s=noise(2), x=noise(0, 2)), [noise(2), noise(2, 0)])


@pytest.mark.parametrize("handed_on", ["Identity", "Neg"])
def test_weights_may_be_carried_through_a_loop(handed_on):
    text = f"""g (int64 turns, float[1, 40] x) => (y, last) {{
        y, last = Loop(turns, "", x, w) <body = b (int64 i, bool on, float[1, 40] h, float[40, 40] carried)
                => (bool again, float[1, 40] next, float[40, 40] later) {{
            again = Identity(on)  next = MatMul(h, carried)  later = {handed_on}(carried)
        }}>
    }}"""
    expect_as_peer(parse(text, w=noise(40, 40) / 6), *({"turns": turns, "x": noise(1, 40)} for turns in (3, 0, 2)))
